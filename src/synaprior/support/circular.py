"""Statistics of angles, in radians (Mardia and Jupp 2000).

The mean of an angle's cosine and sine is its *resultant*. The circular mean is that vector's
direction, and with R its length the circular sd is ``sqrt(-2 log R)``.
"""

import math
from typing import Any

import numpy as np

TURN = 2 * math.pi
_NO_LENGTH = 1e-6  # A shorter resultant is rounding. Its mean is 0, and its sd infinite.
# No draws can place the direction of a resultant that is all but 0. So one that is shorter than
# this is judged as if it had this length.
LEAST_LENGTH = 0.1
WIDEST = math.sqrt(-2 * math.log(LEAST_LENGTH))


@np.errstate(invalid="ignore")
def wrapped(angles: Any, where: Any = True) -> Any:
    """Into (-pi, pi]. One that is there already keeps every digit."""
    is_outside = where & ((angles <= -math.pi) | (angles > math.pi))
    return np.where(is_outside, math.pi - (math.pi - angles) % TURN, angles)


@np.errstate(all="ignore")
def from_resultant(cosine: Any, sine: Any, spread: Any) -> tuple[Any, Any]:
    """The mean and sd. ``spread`` is the cosine's variance plus the sine's. That is 1 - R^2, and
    keeps the digits of a small sd.
    """
    length = np.hypot(cosine, sine)
    variance = np.where(spread < 0.5, -np.log1p(-spread), -2 * np.log(length))
    is_even = length < _NO_LENGTH
    mean = wrapped(np.arctan2(sine + 1e-15 * (abs(sine) < 1e-15) * (cosine < 0), cosine))
    return np.where(is_even, 0.0, mean), np.sqrt(np.where(is_even, np.inf, variance))


def of_mixture(weights: Any, angles: Any, variances: Any = 0.0) -> tuple[Any, Any]:
    """The mean and sd, from the parts' own means and squared sds along the last axis."""
    lengths = np.exp(-variances / 2)
    parts = lengths * np.cos(angles), lengths * np.sin(angles)
    means = [np.vecdot(weights, own) for own in parts]
    squares = sum((own - mean[..., None]) ** 2 for own, mean in zip(parts, means, strict=True))
    return from_resultant(means[0], means[1], np.vecdot(weights, squares - np.expm1(-variances)))


@np.errstate(all="ignore")
def gaps(found: Any, due: Any, is_angle: Any) -> tuple[Any, Any]:
    """Both are [mean or sd, ..., variable]. Returns their distances, and the sd to judge those by.
    Variables that are not angles are on a line.
    """
    apart = abs(np.array([wrapped(found[0] - due[0], is_angle), found[1] - due[1]]))
    if not np.any(is_vague := is_angle & (due[1] > WIDEST)):
        return apart, due[1]
    first, second = (np.exp(1j * mean - sd**2 / 2) for mean, sd in (found, due))
    apart = np.where(is_vague, abs(first - second) / LEAST_LENGTH, apart)
    return apart, np.where(is_vague, WIDEST, due[1])
