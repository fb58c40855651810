"""Models that fit in a tracker's cells, but would often be flagged there, and so keep particles."""

import math

import numpy as np

from synaprior.codes.population.tuned.placing import on_the_line, too_large
from synaprior.codes.population.tuned.streams.lattices import EVEN, Lattices, bounds_of
from synaprior.codes.population.tuned.streams.placing import drawn_streams, need_of
from synaprior.codes.population.tuned.streams.stages import Stages
from synaprior.support.checks import Floats
from synaprior.support.circular import wrapped

_INPUT_SIZES = 1 / 30, 30.0
_MOST_NARROWING = 4  # Of a belief, by such inputs.
_WIDEST_CELL = 20  # In the sd of a belief that is unusually narrow.
_MOST_GROWTH = 1e6  # How far streams may go, beside the spread of their first rows.
_ROWS_FOR_COUNTS = 200
_Draws = dict[int, Floats]


@np.errstate(all="ignore")
def check_suited(stages: Stages, lattices: Lattices) -> None:
    step, draws = stages.step, drawn_streams(stages)
    sizes = _INPUT_SIZES if step.is_flat.any() else (1.0,)
    others = [drawn_streams(stages, size) for size in sizes if size != 1]
    for i in (i for i in stages.joint if not step.states[i]):
        if stages.drawn_as(i).is_discrete:
            longer = drawn_streams(stages, max(sizes), _ROWS_FOR_COUNTS)[i]
            cause = "outgrows its cells" if longer.max() >= len(lattices.places[i]) else None
        else:
            cause = _doubt(stages, lattices, i, draws, others)
        if cause:
            raise too_large(f"'{step.names[i]}' {cause}")


def _doubt(
    stages: Stages, lattices: Lattices, i: int, draws: _Draws, others: list[_Draws]
) -> str | None:
    places, line = lattices.places[i], on_the_line(bounds_of(stages, i), draws[i])
    spacing = math.exp(lattices.log_steps[i][lattices.middles[i]])
    if (need := need_of(stages, i, draws)).sharpest * spacing > _WIDEST_CELL:
        return "is now and then too narrow for its cells"
    if any(_MOST_NARROWING * need_of(stages, i, own).coarsest < need.coarsest for own in others):
        return "is as narrow as the known inputs make it"
    if i in stages.carried and _blurs_drift(stages, i, draws, spacing):
        return "drifts with less noise than its cells add"
    if stages.drawn_as(i).support == "circle":
        return None
    if i in stages.carried and {*_hearing(stages, i)} <= {i}:
        return "has no sensor to say how narrow its belief will be"
    apart = abs(line - np.median(line, axis=1, keepdims=True))
    if math.isfinite(bounds_of(stages, i)[0]) and np.mean(apart < 0.4 * np.ptp(places)) < 0.99:
        return "piles up at a bound"
    if np.mean(abs(line[-1] - line[0]) <= _MOST_GROWTH * apart[0].max()) < 0.99:
        return "runs away"
    if np.quantile(apart, 0.9) > 1.5 * EVEN * len(places) * spacing and _folds(stages, i, draws):
        return "may have modes too far apart for its even cells"
    return None


def _hearing(stages: Stages, i: int) -> list[int]:
    """The variables whose equations hear this one, or its lag."""
    own = {i, stages.lag_of(i) if i in stages.carried else i}
    return [k for k in range(stages.n_own) if own & {*stages.factors.heard[k]}]


def _blurs_drift(stages: Stages, i: int, draws: _Draws, spacing: float) -> bool:
    """A step that ends between two cells is split between them, which adds to its variance."""
    equation, bounds = stages.step.equations[i], bounds_of(stages, i)
    if stages.only_walks(i):
        return False
    mode = on_the_line(bounds, equation.mode(*stages.factors.arguments(i, draws)))
    drift, noise = (
        np.median(abs(wrapped(on_the_line(bounds, draws[k]) - mode, equation.support == "circle")))
        for k in (stages.lag_of(i), i)
    )
    return bool(min(2 * drift, spacing) * spacing > (2 * noise) ** 2)


def _folds(stages: Stages, i: int, draws: _Draws) -> bool:
    """Whether its step turns back as its lag grows, or a sensor does so often, as a sine does."""
    values = {k: np.full(draws[i].size, own[0, 0]) for k, own in draws.items()}
    for moved in {i, stages.lag_of(i) if i in stages.carried else i}:
        along = values | {moved: np.sort(draws[i], axis=None)}
        for k in (k for k in _hearing(stages, i) if k in draws):
            for argument in stages.factors.arguments(k, along):
                slopes = np.nan_to_num(np.sign(np.diff(np.ravel(argument))))
                if np.count_nonzero(np.diff(slopes[slopes != 0])) > (0 if k == i else 2):
                    return True
    return False
