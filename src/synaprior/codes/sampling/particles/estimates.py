"""A mean and an sd from weighted particles, and how far each may be from the posterior's."""

from typing import NamedTuple

import numpy as np

from synaprior.support import circular
from synaprior.support.checks import Floats

_STANDARD_ERRORS = 5  # From 16 islands, these are passed about as seldom as 4 known ones.
_FAR = 30  # In sd.
_ROUNDING = 1e-9


class Estimate(NamedTuple):
    """A moment that does not exist is NaN, with no error. The errors are in sd."""

    mean: float
    sd: float
    mean_error: float
    sd_error: float


def estimated(
    values: Floats, variances: Floats | float, weights: Floats, hopeful: Floats, least_sd: float
) -> Estimate:
    """Arrays are [island, particle], and each kind of weight sums to 1. The ``hopeful`` ones give
    unlikely paths the benefit of the doubt, and should change nothing. A variance is infinite if
    its particle has no sd, and NaN if it has no mean either.
    """
    mean = float(np.vdot(weights, values))
    offsets = values - mean
    squares = offsets**2 + variances
    sd = np.sqrt(np.vdot(weights, squares))
    if np.isnan(variances).any():
        return Estimate(np.nan, np.nan, 0.0, 0.0)
    if np.isinf(variances).any():
        return estimated(values, 0.0, weights, hopeful, least_sd)._replace(sd=np.nan, sd_error=0.0)
    if sd <= _ROUNDING * (abs(mean) + _ROUNDING):
        return Estimate(mean, sd, 0.0, 0.0)
    return Estimate(mean, sd, *_errors(offsets, squares, weights, hopeful, max(sd, least_sd), sd))


def estimated_angle(
    values: Floats, variances: Floats, weights: Floats, hopeful: Floats
) -> Estimate:
    """The same on a circle, where each particle's pull on the mean and the variance is bounded."""
    mean, sd = map(float, circular.of_mixture(weights.ravel(), values.ravel(), variances.ravel()))
    if not sd > _ROUNDING:
        return Estimate(mean, sd, 0.0, 0.0)
    scale, own = min(sd, circular.WIDEST), np.exp(-variances / 2)
    offsets, squares = own * np.sin(values - mean), 2 - 2 * own * np.cos(values - mean)
    length = np.exp(-(scale**2) / 2)
    return Estimate(
        mean, sd, *_errors(offsets / length, squares / length, weights, hopeful, scale, scale)
    )


def _errors(
    offsets: Floats, squares: Floats, weights: Floats, hopeful: Floats, scale: float, sd: float
) -> tuple[float, float]:
    """Of the mean and the sd, as shares of ``scale``."""
    near = offsets.clip(-_FAR * scale, _FAR * scale)  # Else the furthest jumps would decide.
    mean_error = _error(offsets, near, weights, hopeful)
    variance_error = _error(squares - np.vdot(weights, squares), near**2, weights, hopeful)
    sd_error = np.sqrt(sd**2 + variance_error + _outermost(offsets, weights, sd)) - sd
    return mean_error / scale, sd_error / scale


def _error(offsets: Floats, near: Floats, weights: Floats, hopeful: Floats) -> float:
    """Of an average. Islands can agree by luck, so the most that one particle adds counts too."""
    terms, masses = offsets * weights, weights.sum(axis=1)
    by_island = (terms.sum(axis=1) ** 2).sum() / (1 - masses @ masses + 1e-12)
    chance = np.sqrt(by_island + (terms**2).max())
    return float(_STANDARD_ERRORS * chance + abs(np.vdot(hopeful - weights, near)))


def _outermost(offsets: Floats, weights: Floats, sd: float) -> float:
    """The variance in the last decade of a long tail, beyond which as much again may lie."""
    far = np.abs(offsets) > _FAR * sd
    distances, parts = np.abs(offsets[far]), offsets[far] ** 2 * weights[far]
    end = distances[parts > 1e-6 * sd**2].max(initial=0)
    last = distances > end / 10
    # A distant mode has nothing leading up to it, and is no sign of a tail.
    return float(min(parts[last].sum(), 10 * parts[last & (distances < end / 3)].sum()))
