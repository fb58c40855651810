"""The values at which an observer's hidden and sensed variables are weighed.

They are evenly spaced around the stimuli that were shown, and ever wider apart out to the tails. A
sum over them is the trapezoid rule, whose error falls faster than any power of the spacing.
"""

import math
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from synaprior.codes.population.tuned.factors import Grid
from synaprior.codes.population.tuned.placing import Ring, off_the_line, on_the_line
from synaprior.errors import InputError
from synaprior.models.nonlinear.equation import Equation
from synaprior.models.nonlinear.expressions import variables_in
from synaprior.models.nonlinear.functions import ANYTHING, Interval
from synaprior.studies.observing.equations import Beliefs, Values
from synaprior.support.checks import Floats
from synaprior.support.circular import TURN
from synaprior.support.names import listing

_N_DRAWS, _TAIL, _BEND = 128, 1e-11, 3.0  # The spacing grows e-fold over that many cells.
_SENSED_SD, _HIDDEN_SD = 5.5, 8.0  # How far the even cells reach beyond the stimuli.
_JOINT_CELLS, _FEWEST, _MOST = 150_000, 40, 800
_BOUNDS = {"positive": (0.0, math.inf), "unit": (0.0, 1.0)}


class _Zone(NamedTuple):
    """On the whole line."""

    low: float
    high: float
    scale: float  # The narrowest that a density is there.
    reach: float  # How far beyond the zone the tails go.


def for_sensed(
    equation: Equation, arguments: list[Floats], step: Any, most: int, fineness: float
) -> Grid:
    """For these trials' arguments. From a scale and its equation, ``step`` gives the spacing."""
    if equation.is_discrete:
        return _whole(len(equation.states) or equation.quantile(1 - 1e-9, *arguments).max() + 1)
    middles, scales, ends = _shape_of(equation, arguments)
    spacing = step(float(scales.min()), equation)
    if equation.support == "circle":
        return Ring().grid(_count(TURN / spacing, 48, most, fineness))
    low, high = (middles - _SENSED_SD * scales).min(), (middles + _SENSED_SD * scales).max()
    zone = _Zone(low, high, spacing, max(low - ends[0], ends[1] - high))
    return _graded(_bounds(equation), zone, 1.0, most * fineness)


@np.errstate(all="ignore")
def for_hidden(
    beliefs: Beliefs,
    hidden: list[str],
    evidence: list[str],
    known: Mapping[str, float],
    shown: Mapping[str, Floats],
    step: Any,
    fineness: float,
) -> dict[str, Any]:
    """A grid for each, or for a uniform one, its number of cells.

    Variables that stand for the same stimulus share their cells, so that the values that a sensor
    can have as its cause are few.
    """
    equations, draws = beliefs.equations, Values(beliefs.equations, known)
    for name, shares in zip(hidden, _shares(len(hidden)), strict=True):
        draws[name] = equations[name].quantile(shares, *equations[name].arguments_at(draws))
    found: dict[str, Any] = {
        k: _whole(len(equations[k].states) or 1.5 * draws[k].max() + 20)
        for k in hidden
        if equations[k].is_discrete
    }
    smooth = [name for name in hidden if name not in found]
    room = _JOINT_CELLS / math.prod(len(grid.values) for grid in found.values())
    if (most := min(room ** (1 / max(len(smooth), 1)), _MOST)) < (_FEWEST if smooth else 1):
        raise InputError(
            f"the joint values of {listing(hidden)} pass the limit of {_JOINT_CELLS:,} cells; an "
            "observer has room for three hidden numbers, or two and a few states"
        )
    for group, stimuli in _groups(beliefs, smooth, shown):
        zone = _zone(beliefs, group, hidden, evidence, draws, known, stimuli)
        own, share = equations[group[0]], step(zone.scale, equations[group[0]]) / zone.scale
        if own.support == "circle":
            grid: Any = Ring().grid(_count(TURN / zone.scale / share, 48, most, fineness))
        elif own.support == "interval":
            grid = _count(1.6 * np.ptp(draws[group[0]]) / zone.scale / share, 24, most, fineness)
        else:
            grid = _graded(_bounds(own), zone, share, most * fineness)
        found |= dict.fromkeys(group, grid)
    return {name: found[name] for name in hidden}


@np.errstate(all="ignore")
def in_prior_sd(equation: Equation, arguments: list[Floats], values: Floats) -> Floats:
    """How far each value is from the middle, on the whole line."""
    low, middle, high = on_the_line(
        _bounds(equation), equation.quantile(np.array([0.25, 0.5, 0.75]), *arguments)
    )
    apart = 1.35 * abs(on_the_line(_bounds(equation), values) - middle) / (high - low)
    return np.where(np.isnan(values), np.nan, apart * (equation.support != "circle"))


def between(limits: list[Floats], n_cells: int) -> Grid:
    """Gauss and Legendre's nodes, which suit a density that stops short at its ends."""
    low, high = limits
    if np.size(low) * np.size(high) > 1:
        raise InputError("a hidden uniform's limits depend on a hidden variable; fix them")
    nodes, weights = _legendre(n_cells)
    half = (high.item() - low.item()) / 2
    return Grid(low.item() + half * (1 + nodes), np.log(half * weights))


_legendre = cache(special.roots_legendre)


def _groups(
    beliefs: Beliefs, smooth: list[str], shown: Mapping[str, Floats]
) -> list[tuple[list[str], Floats]]:
    """Those that a stimulus is made from, if they are of one kind, with its values."""
    groups = {name: ([name], np.zeros(0)) for name in smooth}
    for name, values in shown.items():
        members = _sources(beliefs, name, smooth)
        kinds = {beliefs.equations[k].support for k in members}
        if len(kinds) == 1 and (len(members) == 1 or kinds != {"interval"}):
            joined = list(dict.fromkeys(k for own in members for k in groups[own][0]))
            stimuli = np.concatenate([values[~np.isnan(values)], *(groups[k][1] for k in members)])
            groups |= dict.fromkeys(joined, (joined, stimuli))
    return list({id(own): own for own in groups.values()}.values())


def _sources(beliefs: Beliefs, name: str, among: list[str]) -> list[str]:
    if beliefs.equations[name].family != "equals":
        return [name] * (name in among)
    parents = variables_in(*beliefs.equations[name].arguments)
    return [source for parent in parents for source in _sources(beliefs, parent, among)]


def _zone(
    beliefs: Beliefs,
    group: list[str],
    hidden: list[str],
    evidence: list[str],
    draws: Values,
    known: Mapping[str, float],
    stimuli: Floats,
) -> _Zone:
    equations, bounds = beliefs.equations, _bounds(beliefs.equations[group[0]])
    shapes = [_shape_of(equations[k], equations[k].arguments_at(draws)) for k in group]
    middles, scales, ends = (np.concatenate([np.ravel(own[k]) for own in shapes]) for k in range(3))
    line = on_the_line(bounds, stimuli if len(stimuli) else np.ravel([draws[k] for k in group]))
    places = line.min() + np.ptp(line) * _shares(1)[0] if len(stimuli) else line[:_N_DRAWS]
    nudge, widths = 1e-6 * scales.min(), []
    here, there = (
        Values(
            equations,
            {**known, **{k: draws[k] for k in hidden}}
            | dict.fromkeys(group, off_the_line(bounds, places + step)[0]),
        )
        for step in (0, nudge)
    )
    # A log density's slope, one sd from its centre, is one over the width that it allows its cause.
    for own in (equations[k] for k in (*hidden, *evidence) if k not in group):
        first, second = own.arguments_at(here), own.arguments_at(there)
        x = own.quantile(np.array([[0.16], [0.84]]), *first)
        slopes = abs(own.log_density(x, *second) - own.log_density(x, *first)).max(axis=0) / nudge
        if len(slopes := slopes[np.isfinite(slopes) & (slopes > 0)]):
            widths.append(1 / np.quantile(slopes, [0.95, 0.05]))
    narrowest, pad = np.min(widths, initial=np.inf), 3 * np.median(scales)
    if widths and len(stimuli):
        pad = min(_HIDDEN_SD * np.max(widths), max(np.ptp(ends), _HIDDEN_SD * narrowest))
    low, high = min(line.min() - pad, np.median(middles)), max(line.max() + pad, np.median(middles))
    scale = min(narrowest, np.quantile(scales, 0.05))
    return _Zone(low, high, scale, max(low - ends.min(), ends.max() - high))


def _shape_of(equation: Equation, arguments: list[Floats]) -> tuple[Floats, Floats, Floats]:
    """On the line: its middles, its scales, and the least and the most that it comes to."""
    if equation.support == "circle":
        return np.zeros(1), np.atleast_1d(1 / np.sqrt(1 + arguments[1])), np.array([-np.pi, np.pi])
    shares = np.array([_TAIL, 0.25, 0.5, 0.75, 1 - _TAIL])[:, None]
    with np.errstate(all="ignore"):
        quantiles = equation.distribution.quantile(shares, *map(np.atleast_1d, arguments))
    least, low, middles, high, most = on_the_line(_bounds(equation), quantiles)
    if not (high > low).all():
        given = ", ".join(
            f"{np.ravel(own)[np.argmin(high > low) % np.size(own)]:g}" for own in arguments
        )
        raise InputError(
            f"{equation.family}({given}) is no distribution; narrow the parameters' limits"
        )
    return middles, (high - low) / 1.35, np.array([least.min(), most.max()])


def _graded(bounds: Interval, zone: _Zone, share: float, most: float) -> Grid:
    """With a spacing of this ``share`` of the zone's scale, if so many cells allow that."""
    half = (zone.high - zone.low) / 2
    step = max(share * zone.scale, 2.4 * half / most)
    even = half / step + 2 * _BEND
    reach = min(max(zone.reach, 0), 30 if math.isfinite(bounds[0]) else 1e6 * half)
    n = math.ceil(max(even + _BEND * math.log(reach / (step * _BEND) + 1e-9), half / step + 2))
    t = np.arange(-n, n + 1)
    right, left = np.exp((t - even) / _BEND), np.exp((-t - even) / _BEND)
    values, log_slopes = off_the_line(bounds, zone.low + half + step * (t + _BEND * (right - left)))
    kept = np.unique(values, return_index=True)[1]  # Rounding can merge those beside a bound.
    return Grid(values[kept], (log_slopes + np.log(step * (1 + right + left)))[kept])


def _count(wanted: float, fewest: int, most: float, fineness: float) -> int:
    """Both limits grow with the fineness, or a finer grid could be the same, and check nothing."""
    return int(np.clip(wanted, fewest * fineness, most * fineness))


def _whole(n: float) -> Grid:
    if not n < 5000:
        raise InputError(f"a count of the observer's reaches {n:,.0f}; make it a normal variable")
    return Grid(np.arange(int(n), dtype=float), np.zeros(int(n)))


def _bounds(equation: Equation) -> Interval:
    return _BOUNDS.get(equation.support, ANYTHING)


@cache
def _shares(n: int) -> Floats:
    """[variable, draw]: evenly spread between 0 and 1, and always the same."""
    rng = np.random.default_rng(0)
    return rng.permuted(np.tile((np.arange(_N_DRAWS) + 0.5) / _N_DRAWS, (n, 1)), axis=1)
