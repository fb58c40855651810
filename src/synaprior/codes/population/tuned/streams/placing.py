"""Choosing a tracker's cells, from short streams that are drawn from the model.

A line's cells are evenly spaced in the middle, as finely as its noises call for, and then ever
wider apart. A ring's are all evenly spaced.
"""

import math
from typing import NamedTuple

import numpy as np

from synaprior.codes.population.tuned.placing import off_the_line, on_the_line, too_large
from synaprior.codes.population.tuned.streams.lattices import EVEN, bounds_of, reach_of
from synaprior.codes.population.tuned.streams.stages import Stages
from synaprior.models.nonlinear.expressions import variables_in
from synaprior.support import limits
from synaprior.support.checks import Floats
from synaprior.support.circular import TURN, wrapped
from synaprior.support.names import listing

_N_STREAMS, _N_ROWS = 100, 30
_CELLS_PER_SD = 2.5
_USUAL, _RARE = {0.5: 1.2, 0.95: 0.5}, {0.99: 0.4}  # Quantiles, and about 1 over their scores.
_LINE, _SHORT_LINE, _SHORTEST_LINE, _SMALLEST_RING = 769, 257, 129, 48
_FURTHEST = 5e4  # In the middle cells' spacing.
_LONGEST = {"positive": 40.0, "unit": 20.0, "interval": 20.0}  # On the line, from the middle.
_GATED_SHARE = 8  # A transition that is made afresh for each row must be this much smaller.


class Need(NamedTuple):
    """On the whole line."""

    middle: float
    cover: float  # How far from that the streams went.
    finest: float  # The spacing that follows every noise.
    coarsest: float  # One that still follows the belief.
    stride: float  # How far it usually goes in a row.
    sharpest: float  # One over the sd that its sensors give it, in one row of a hundred.


def placed(stages: Stages, room: int) -> list[tuple[Floats, Floats, int]]:
    """For each of the model's variables, as in ``Lattices``. ``room`` is for the joint pool."""
    draws = drawn_streams(stages)
    smooth = [i for i in stages.joint if not stages.drawn_as(i).is_discrete]
    needs = {i: need_of(stages, i, draws) for i in smooth}
    # A lagged variable with no children is itself observed, which changes the transition.
    is_seen = not {*stages.carried} & set().union(*stages.step.parents)
    # So does one that strides so far that its pool must follow at every row.
    strides = (needs[i].stride / needs[i].coarsest for i in stages.carried if reach_of(stages, i))
    is_gated = stages.is_always_gated or is_seen or max(strides, default=0) > EVEN * _LINE / 2
    least, sizes = {}, {}
    for i in stages.joint:
        if i not in needs:
            highest = np.nan_to_num(draws[i]).max()
            least[i] = sizes[i] = len(stages.step.states[i]) or int(min(3 * highest + 50, 1e9))
        elif stages.drawn_as(i).support == "circle":
            least[i] = max(int(0.6 * TURN / needs[i].coarsest), _SMALLEST_RING)
            jumps = stages.jumps_with(i)  # A jump is placed no better than the spacing.
            sizes[i] = max(min(int(TURN / needs[i].finest), _LINE), least[i], 64, _LINE * jumps)
        else:
            covering = 2 * needs[i].cover / needs[i].coarsest * (len(smooth) > 1)
            least[i] = max(int(min(covering, 1e9)), _SHORTEST_LINE)
            is_long = i in stages.carried and not is_gated
            sizes[i] = max(_LINE if is_long else _SHORT_LINE, least[i])

    def fit(counts: dict[int, int]) -> bool:
        n_synapses = math.prod(counts[i] for i in stages.reached + stages.carried)
        is_small = n_synapses * (_GATED_SHARE if is_gated else 1) <= limits.TRANSITION_WEIGHTS
        return is_small and math.prod(counts.values()) <= room

    if not fit(least):
        names = listing(stages.step.names[i] for i in stages.joint)
        raise too_large(
            f"the joint values of {names} pass its limit of {room:,} cells, or of "
            f"{limits.TRANSITION_WEIGHTS:,} weights from each row to the next"
        )
    while not fit(sizes):
        i = max(sizes, key=lambda i: sizes[i] / least[i])
        sizes[i] = max(int(0.97 * sizes[i]), least[i])
    found = [(np.zeros(0), np.zeros(0), 0)] * stages.n_own
    for i, n in sizes.items():
        support = stages.drawn_as(i).support
        if i not in needs:
            found[i] = np.arange(n, dtype=float), np.zeros(n), 0
        else:
            found[i] = (
                _ring(needs[i], n // 2 * 2) if support == "circle" else _line(needs[i], n, support)
            )
    return found


def _ring(need: Need, n: int) -> tuple[Floats, Floats, int]:
    places = wrapped(need.middle + TURN * (np.arange(n) / n))
    return np.sort(places), np.full(n, math.log(TURN / n)), int((places < places[0]).sum())


def _line(need: Need, n: int, support: str) -> tuple[Floats, Floats, int]:
    half, longest = (n - 1) // 4 * 2, _LONGEST.get(support, 1e140)
    even = EVEN * n
    step = np.clip(need.cover / even, need.finest, need.coarsest)
    step = min(step, longest / (2 * half))
    reach = min(max(_FURTHEST, 30 * need.cover / step), longest / step) - half
    t, bend = np.arange(-half, half + 1), 1.0  # The spacing grows e-fold over so many cells.
    for _ in range(20):
        bend = (half - even) / math.log(max(reach / bend, math.e))
    tails = bend * (np.exp((t - even) / bend) - np.exp((-t - even) / bend))
    slopes = np.exp((t - even) / bend) + np.exp((-t - even) / bend)
    middle = np.clip(need.middle, -5, 5) if support in ("unit", "interval") else need.middle
    return middle + step * (t + tails), np.log(step * (1 + slopes)), half


@np.errstate(all="ignore")
def drawn_streams(stages: Stages, size: float = 1.0, n_rows: int = _N_ROWS) -> dict[int, Floats]:
    """[row, stream] for each variable. They are always the same, since a saved state is laid out
    by these cells. A known input is taken to be about this ``size``.
    """
    step, factors, rng = stages.step, stages.factors, np.random.default_rng(0)
    now, rows = dict[int, Floats](), list[dict[int, Floats]]()
    for _ in range(n_rows):
        for i in step.order.tolist():
            if step.is_flat[i]:
                now[i] = size * rng.normal(size=_N_STREAMS)
            elif i not in now and not factors.is_computed[i]:
                given = (
                    np.nan_to_num(own, nan=1).clip(-1e100, 1e100)
                    for own in factors.arguments(i, now)
                )
                now[i] = step.equations[i].draw(rng, *(own + np.zeros(_N_STREAMS) for own in given))
        rows.append(now)
        now = {lag: now[i] for lag, i in zip(stages.lags, stages.carried, strict=True)}
    return {i: np.array([row[i] for row in rows]) for i in rows[0]}


@np.errstate(all="ignore")
def need_of(stages: Stages, i: int, draws: dict[int, Floats]) -> Need:
    """A log density's slope is about a normal score over the sd of the belief that it leads to."""
    factors, equations, bounds = stages.factors, stages.step.equations, bounds_of(stages, i)
    own = [k for k in draws if k < stages.n_own and not stages.step.is_exact[k]]

    def sharpness(moved: int, terms: list[int], shares: dict[float, float] = _USUAL) -> float:
        line = on_the_line(bounds, draws[moved])
        nudge, change = 1e-8 * (abs(line) + np.median(abs(line)) + 1e-100), 0 * line
        for sign in (-1, 1):
            x, log_slope = off_the_line(bounds, line + sign * nudge)
            values = draws | {moved: x}
            logs = [
                equations[k].log_density(values[k], *factors.arguments(k, values)) for k in terms
            ]
            change += sign * (sum(logs) + log_slope * (moved in terms)) / (2 * nudge)
        slopes = abs(change[np.isfinite(change)])
        return float(max(np.quantile(slopes, [*shares]) * [*shares.values()])) if len(slopes) else 0

    sensors = [k for k in own if k != i and i in factors.scopes[k]]
    sensed = sharpness(i, sensors)
    stepping, first = sharpness(i, [i]) if i in own else math.inf, draws[i][0]
    if i in stages.carried:
        lag = stages.lag_of(i)
        hearing = [k for k in own if lag in factors.scopes[k]]
        stepping = max(stepping, sharpness(lag, hearing))
        sensed = max(sensed, sharpness(lag, [k for k in hearing if k not in stages.joint]))
        if not (stages.step.is_exact[lag] and i in own or variables_in(*equations[lag].arguments)):
            first = equations[lag].quantile(0.5, *equations[lag].arguments_at({}))
    middle = float(np.median(on_the_line(bounds, np.ravel(first))))
    cover = float(np.quantile(abs(on_the_line(bounds, draws[i]) - middle), 0.995)) or 1.0
    sensed = max(sensed, 1 / cover) if sensed else min(stepping, 1e4 / cover) / 100 or 1 / cover
    # A belief that moves slowly is as wide as the geometric mean of its step and its evidence.
    stepping = min(stepping, 100 * sensed)
    blurred = min(stepping, 3 * math.sqrt(stepping * sensed)) if i in stages.carried else stepping
    finest, coarsest = (1 / (_CELLS_PER_SD * math.hypot(k, sensed)) for k in (stepping, blurred))
    stride = np.median(abs(np.diff(on_the_line(bounds, draws[i]), axis=0)))
    sharpest = sharpness(i, [k for k in sensors if not equations[k].states], _RARE)
    return Need(middle, cover, finest, coarsest, float(stride), sharpest)
