"""The functions that an expression can use, each with all that is known about it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import numpy as np
from scipy import special

Interval = tuple[float, float]
ANYTHING = (-math.inf, math.inf)
# What an argument may be: "positive" excludes 0, and "rate" and "probability" allow it.
Range = Literal["real", "positive", "rate", "probability", "whole"]


@dataclass(frozen=True)
class Function:
    """``bounds`` takes the function and each argument's ends. ``in_neurons`` takes the compiler's
    graph and signals. ``feature`` is what quadrature must look out for: an argument at which the
    function levels off, or one of 0 or two that are equal, where it bends at every scale.
    """

    of_numbers: Callable[..., Any]
    in_neurons: Callable[..., Any] | None  # None if the compiler takes the argument apart.
    bounds: Callable[..., Interval]
    domain: Range
    feature: Literal["levels off", "bends", "none"]
    n_arguments: int = 1


def _rising(function: Any, *ends: float) -> Interval:
    return function(*ends[::2]), function(*ends[1::2])


def _rising_from_0(function: Any, low: float, high: float) -> Interval:
    return function(max(low, 0.0)), function(high)


def _folded(function: Any, low: float, high: float) -> Interval:
    return max(low, -high, 0.0), max(-low, high)


def _wave(function: Any, low: float, high: float) -> Interval:
    if not high - low < 2 * math.pi:
        return -1.0, 1.0
    turns = np.arange(math.ceil(low / (math.pi / 2)), high / (math.pi / 2)) * math.pi / 2
    values = function(np.r_[low, turns, high])
    return values.min(), values.max()


def _softplus(x: Any) -> Any:
    return np.logaddexp(0.0, x)


@cache
def as_series(function: Callable[[Any], Any], shift: float) -> Callable[[Any, Any], list[Any]]:
    """A smooth function of x >= 0 that grows as a logarithm, in a form that populations can decode.

    With ``t = shift / (x + shift)``, it is a weighted sum of log t and of powers of t. The result
    takes log t, and a way to raise t to a power, and gives each weight with its term.
    """
    t, powers = (1 + np.cos(np.linspace(0, np.pi, 200)[:-1])) / 2, [0.9, *range(13)]
    basis = np.column_stack([np.log(t), t[:, None] ** powers])
    weights = np.linalg.lstsq(basis, function(shift / t - shift))[0].tolist()
    return lambda log, raised: list(zip(weights, [log, *map(raised, powers)], strict=True))


FUNCTIONS = {
    "exp": Function(np.exp, lambda g, x: g.exp(x), _rising, "real", "levels off"),
    "log": Function(np.log, None, _rising_from_0, "positive", "none"),
    "sqrt": Function(np.sqrt, None, _rising_from_0, "rate", "bends"),
    "abs": Function(np.abs, lambda g, x: g.abs(x), _folded, "real", "bends"),
    "tanh": Function(np.tanh, lambda g, x: g.tanh(x), _rising, "real", "levels off"),
    "logistic": Function(special.expit, lambda g, x: g.logistic(x), _rising, "real", "levels off"),
    "softplus": Function(_softplus, lambda g, x: g.softplus(x), _rising, "real", "levels off"),
    "sin": Function(np.sin, lambda g, x: g.sin(x), _wave, "real", "none"),
    "cos": Function(np.cos, lambda g, x: g.cos(x), _wave, "real", "none"),
    "lgamma": Function(
        special.gammaln, lambda g, x: g.log_gamma(x), lambda *_: ANYTHING, "positive", "none"
    ),
    "normal_cdf": Function(
        special.ndtr, lambda g, x: g.normal_cdf(x), _rising, "real", "levels off"
    ),
    "min": Function(np.minimum, lambda g, *x: g.extreme(-1, *x), _rising, "real", "bends", 2),
    "max": Function(np.maximum, lambda g, *x: g.extreme(1, *x), _rising, "real", "bends", 2),
    "atan2": Function(
        np.arctan2, lambda g, *x: g.atan2(*x), lambda *_: (-math.pi, math.pi), "real", "none", 2
    ),
}
