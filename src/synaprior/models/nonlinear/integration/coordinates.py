"""Each continuous family as a function of a coordinate on the whole line.

The coordinate is centred and scaled by the family's own arguments, so a funnel becomes a slab.
Densities are written in the coordinate, which keeps them accurate at the ends of a support.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import betaln, expit, gammaln, log_expit

from synaprior.support.checks import Array

Placed = tuple[Array, Array]  # The value, and the log density of the coordinate.

_LOG_ROOT_TWO_PI = np.log(2 * np.pi) / 2
_FAR = {"student_t": [50, 110, 230], "half_cauchy": [50, 110, 230], "flat": [50]}


def breaks(family: str) -> Array:
    """The first panels. Heavy tails are followed to 1e100 scales."""
    half = [0.9, 1.8, 2.7, 4, 8, 20, *_FAR.get(family, [])]
    # Off centre, so that no node lands on a round value where an expression is singular.
    return np.r_[-np.array(half[::-1]), 0, half] + 0.01371


def _stretch(s: Array) -> Placed:
    return np.sinh(s), np.log(np.cosh(s))


def _normal(s: Array, mean: Array, sd: Array) -> Placed:
    z, log_slope = _stretch(s)
    return mean + sd * z, log_slope - z**2 / 2 - _LOG_ROOT_TWO_PI


def _student_t(s: Array, df: Array, location: Array, scale: Array) -> Placed:
    z, log_slope = _stretch(s)
    logs = -betaln(df / 2, 0.5) - np.log(df) / 2 - (df + 1) / 2 * np.log1p(z**2 / df)
    return location + scale * z, log_slope + logs


def _laplace(s: Array, location: Array, scale: Array) -> Placed:
    z, log_slope = _stretch(s)
    return location + scale * z, log_slope - np.abs(z) - np.log(2)


def _lognormal(s: Array, log_mean: Array, log_sd: Array) -> Placed:
    value, logs = _normal(s, log_mean, log_sd)
    return np.exp(value), logs


def _gamma(s: Array, shape: Array, rate: Array) -> Placed:
    z, log_slope = _stretch(s)
    centre = np.maximum(shape, 1)
    u = np.log(centre) + z / np.sqrt(centre)
    return np.exp(u) / rate, log_slope - np.log(centre) / 2 + shape * u - np.exp(u) - gammaln(shape)


def _beta(s: Array, a: Array, b: Array) -> Placed:
    z, log_slope = _stretch(s)
    width = np.minimum(np.sqrt(1 / a + 1 / b), 1.5)
    u = np.log(a / b) + width * z
    return expit(u), log_slope + np.log(width) + a * log_expit(u) + b * log_expit(-u) - betaln(a, b)


def _uniform(s: Array, low: Array, high: Array) -> Placed:
    value, logs = _beta(s, np.ones(1), np.ones(1))
    return low + (high - low) * value, logs


def _half_normal(s: Array, sd: Array) -> Placed:
    u, log_slope = _stretch(s)
    return sd * np.exp(u), log_slope + u - np.exp(2 * u) / 2 + np.log(2) - _LOG_ROOT_TWO_PI


PLACE: dict[str, Callable[..., Placed]] = {
    "normal": _normal,
    "student_t": _student_t,
    "laplace": _laplace,
    "lognormal": _lognormal,
    "exponential": lambda s, rate: _gamma(s, np.ones(1), rate),
    "gamma": _gamma,
    "beta": _beta,
    "uniform": _uniform,
    "half_normal": _half_normal,
    "half_cauchy": lambda s, scale: (scale * np.exp(s), -np.log(np.pi * np.cosh(s))),
    "flat": _stretch,
}
