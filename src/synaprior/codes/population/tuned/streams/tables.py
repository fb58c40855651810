"""A row's log probabilities, for the cells and the synapses on which they act."""

import math
from collections.abc import Iterable

import numpy as np

from synaprior.codes.population.compiling.clusters import Group
from synaprior.codes.population.tuned.factors import Grid
from synaprior.codes.population.tuned.stimulus import Stimulus, as_input
from synaprior.codes.population.tuned.streams.stages import Stages, onto
from synaprior.models.nonlinear.equation import Equation
from synaprior.support.checks import Floats
from synaprior.support.circular import TURN, wrapped

_NARROW = 0.6  # A density is too narrow for its cells if one of them would get this much of it.
_MOST_TURNS = 20  # Over which a start on the line is wrapped onto a ring.


@np.errstate(all="ignore")
def cell_inputs(stages: Stages, stimulus: Stimulus, home: str, probing: bool) -> Floats:
    """[row, cell], for the "joint" pool or the "lags": all that is not in the transition."""
    factors, by_scope = stages.factors, dict[Group, Floats]()
    for i, scope in enumerate(factors.scopes[: stages.n_own]):
        terms = {}
        if i not in stages.crossing and stages.home(scope) == home:
            terms[scope] = _own_term(stimulus, i, probing)
        if i in stimulus.grids and home == "joint":
            own = stimulus.clamp(i) + stimulus.reading(i, [], probing)[0]
            terms[(i,)] = terms.get((i,), 0.0) + onto(own, scope, (i,))
        for key, logs in terms.items():
            by_scope[key] = by_scope[key] + logs if key in by_scope else logs
    return as_input(_product(stimulus, by_scope.items(), getattr(stages, home)))


@np.errstate(all="ignore")
def log_transitions(stages: Stages, stimulus: Stimulus, probing: bool = False) -> Floats:
    """[row, synapse], with the lags changing fastest."""
    terms = ((stages.factors.scopes[i], _own_term(stimulus, i, probing)) for i in stages.crossing)
    return _product(stimulus, terms, stages.pairs)


@np.errstate(all="ignore")
def first_belief(stages: Stages, blank: Stimulus) -> Floats:
    terms = ((stages.factors.scopes[i], _own_term(blank, i, False)) for i in stages.lags)
    return np.exp(_product(blank, terms, stages.lags)[0])


def _product(stimulus: Stimulus, terms: Iterable[tuple[Group, Floats]], target: Group) -> Floats:
    parts = sorted((onto(logs, scope, target) for scope, logs in terms), key=np.size)
    shape = len(stimulus.values), *(len(stimulus.grids[k].values) for k in target)
    return np.broadcast_to(sum(parts[1:], *parts[:1]), shape).reshape(shape[0], -1)


def _own_term(stimulus: Stimulus, i: int, probing: bool) -> Floats:
    arguments, is_hidden = stimulus.arguments(i), np.isnan(stimulus.column(i, i))
    logs = stimulus.observed(i, arguments, probing)
    if i not in stimulus.grids:
        return logs + stimulus.reading(i, arguments, probing)[0] if i in stimulus.sensors else logs
    if not is_hidden.any():
        return logs
    table = log_chances(stimulus.factors.model.equations[i], stimulus.grids[i], arguments)
    return table if is_hidden.all() else np.where(is_hidden, table, logs)


def log_chances(equation: Equation, grid: Grid, arguments: list[Floats]) -> Floats:
    """Of each of a pool's cells, along the last axis. They sum to 1.

    A density that is too narrow for the spacing goes to its three nearest cells, in the shares
    that keep its mean and variance, as in a finite-difference scheme for diffusion.
    """
    if grid.is_ring and equation.support != "circle":
        turns = TURN * np.arange(-_MOST_TURNS, _MOST_TURNS + 1) + 1e-9
        logs = np.logaddexp.reduce(
            [equation.log_density(grid.values + k, *arguments) for k in turns]
        )
    else:
        logs = equation.log_density(grid.values, *arguments)
    if equation.states:
        return logs
    shape, logs = logs.shape, (logs + grid.log_widths).reshape(-1, len(grid.values))
    chances = np.exp(logs)
    if equation.is_discrete:  # The last cell stands for every count from there on.
        logs[:, -1] = np.log(np.maximum(1 - chances[:, :-1].sum(axis=1) - 1e-12, chances[:, -1]))
        return logs.reshape(shape)
    mean, variance = equation.distribution.moments(*arguments)
    scale = np.where(variance == 0, 0.0, np.exp(-equation.log_density(mean, *arguments)))
    mean, variance, scale = (
        np.broadcast_to(p, (*shape[:-1], 1)).ravel() for p in (mean, variance, scale)
    )
    is_beyond = ((mean < grid.values[0]) | (mean > grid.values[-1])) & (not grid.is_ring)
    is_narrow = np.exp(grid.log_widths[grid.nearest(mean)]) > _NARROW * scale
    if len(rows := np.flatnonzero(is_narrow | is_beyond)):
        cells, shares = _stencil(grid, chances[rows], mean[rows], variance[rows], scale[rows])
        chances[rows[:, None], cells], logs[rows[:, None], cells] = shares, np.log(shares)
    totals = chances.sum(axis=1, keepdims=True)
    logs -= np.log(np.where(totals > 0, totals, 1))
    return logs.reshape(shape)


def _stencil(
    grid: Grid, chances: Floats, mean: Floats, variance: Floats, scale: Floats
) -> tuple[Floats, Floats]:
    """Three cells for each row, and their chances. A heavy tail keeps what it gave the others."""
    n, rows, nearest = len(grid.values), np.arange(len(mean))[:, None], grid.nearest(mean)
    cells = ((nearest if grid.is_ring else nearest.clip(1, n - 2))[:, None] + np.arange(-1, 2)) % n
    offsets = wrapped(grid.values - mean[:, None], grid.is_ring)
    (low, middle, high), chances[rows, cells] = offsets[rows, cells].T, 0
    rest = (1 - chances.sum(axis=1)).clip(0)
    left = np.fmin(
        (variance - np.vecdot(chances, offsets**2)) / rest, scale * (high - low) / math.pi
    )
    left = np.minimum(np.maximum(left, np.maximum(-low * middle, -middle * high)), -low * high)
    each = (low, middle, high), (middle, low, high), (high, low, middle)
    shares = np.array([(left + a * b) / ((own - a) * (own - b)) for own, a, b in each]).T.clip(0)
    shares[low > 0], shares[high < 0] = (1, 0, 0), (0, 0, 1)
    return cells, np.nan_to_num(shares * (rest / shares.sum(axis=1))[:, None])
