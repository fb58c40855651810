"""The highest peak of a small nonlinear posterior, found without a circuit."""

import itertools
import math
from collections.abc import Callable

import numpy as np

from synaprior.errors import ComputationError
from synaprior.models.cases import distinct, rows_of_each
from synaprior.models.nonlinear.evidence import Evidence
from synaprior.reference.nonlinear.exact import solve
from synaprior.support.checks import Floats, Indices
from synaprior.support.circular import wrapped

_SCATTERED, _KEPT = 512, 24  # Points for each joint state: at first, and in the search.
_AT_REST, _MOST_GENERATIONS = 1e-4, 2_000  # The first is their spread, in posterior sd.
_POINTS_AT_ONCE, _MOST_STATES = 1_000_000, 1_000


def exact_mode(evidence: Evidence) -> Floats:
    """[case, variable], with a state as its position. The peak is that of the hidden variables
    with evidence below them, and each other is at its own mode given its parents.
    """
    n = len(evidence.model.names)
    mean, sd, _ = np.hsplit(solve(evidence, n)[0], [n, 2 * n])
    sd = np.where(is_angle := evidence.model.is_angle, np.minimum(sd, 1), sd)
    marks, modes = np.hstack([np.isnan(evidence.values), evidence.intervened]), np.empty(mean.shape)
    for rows in rows_of_each(distinct(marks)[0]):
        search = _Search(evidence, int(rows[0]))
        size = max(1, _POINTS_AT_ONCE // (_SCATTERED * len(search.states)))
        for own in np.split(rows, range(size, len(rows), size)):
            modes[own] = search.modes(evidence.values[own], mean[own], sd[own])
    return wrapped(modes, is_angle)


class _Search:
    """For the cases with one pattern of evidence."""

    def __init__(self, evidence: Evidence, row: int) -> None:
        self.model = model = evidence.model
        self.known = ~np.isnan(evidence.values[row])
        self.scored = self.known & ~evidence.intervened[row]
        for i in model.order[::-1]:
            for parent in model.parents[i] if self.scored[i] else ():
                self.scored[parent] |= not evidence.intervened[row, parent]
        self.scored &= ~model.is_exact
        hidden = np.flatnonzero(self.scored & ~self.known).tolist()
        self.discrete = [i for i in hidden if model.states[i]]
        self.numeric = [i for i in hidden if i not in self.discrete]
        choices = [range(len(model.states[i])) for i in self.discrete]
        if (n_states := math.prod(map(len, choices))) > _MOST_STATES:
            raise ComputationError(f"{n_states:,} joint states are too many to search for a mode")
        self.states: Indices = np.array(list(itertools.product(*choices)), np.int64)

    @np.errstate(all="ignore")
    def modes(self, given: Floats, mean: Floats, sd: Floats) -> Floats:
        """A point is [case, joint state, member, hidden number], in posterior sd from the mean."""
        centres, scales = (part[:, None, None, self.numeric] for part in (mean, sd))
        if not np.isfinite(centres + scales).all():
            raise ComputationError("the posterior has no sd by which to search for its mode")

        def weighed(points: Floats) -> tuple[Floats, Floats]:
            values = np.tile(given[:, None, None], (1, *points.shape[1:3], 1))
            values[..., self.numeric] = centres + scales * points
            values[..., self.discrete] = self.states[:, None]
            return self._log_density(values), values

        shape = len(given), len(self.states), _SCATTERED, len(self.numeric)
        heights, values = weighed(_evolved(lambda points: weighed(points)[0], shape))
        best = heights.reshape(len(given), -1).argmax(axis=1)
        return values.reshape(len(given), -1, given.shape[1])[np.arange(len(given)), best]

    def _log_density(self, values: Floats) -> Floats:
        """It also fills in the variables that follow from the others."""
        named = dict(zip(self.model.names, np.moveaxis(values, -1, 0), strict=True))
        total = np.zeros(values.shape[:-1])
        for i in self.model.order:
            equation, own = self.model.equations[i], values[..., i]
            arguments = equation.arguments_at(named)
            if self.scored[i]:
                own[:] = own.round() if equation.support == "count" else own
                own[:] = wrapped(own, equation.support == "circle")
                total += equation.log_density(own, *arguments)
            elif not self.known[i]:
                own[:] = equation.mode(*arguments)
        return total


def _evolved(height_of: Callable[[Floats], Floats], shape: tuple[int, ...]) -> Floats:
    """Differential evolution, which needs no gradient and bears kinks and edges."""
    rng = np.random.default_rng(0)
    points = np.broadcast_to(2.5 * rng.standard_normal(shape[2:]), shape)
    kept = np.argsort(-height_of(points), axis=2)[:, :, :_KEPT, None]
    heights = height_of(points := np.take_along_axis(points, kept, 2))
    for _ in range(_MOST_GENERATIONS):
        with np.errstate(invalid="ignore"):  # A joint state may be impossible.
            is_moving = np.ptp(heights, axis=2) > _AT_REST**2
        if not (is_moving & (np.ptp(points, axis=2).max(axis=2, initial=0) > _AT_REST)).any():
            return points
        first, second, third = (points[:, :, rng.permutation(_KEPT)] for _ in range(3))
        offers = first + rng.uniform(0.4, 1, (_KEPT, 1)) * (second - third)
        is_better = (offered := height_of(offers)) >= heights
        points, heights = np.where(is_better[..., None], offers, points), np.fmax(offered, heights)
    raise ComputationError("the search for the posterior's mode did not converge")
