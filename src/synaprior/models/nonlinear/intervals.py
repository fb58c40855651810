"""Interval arithmetic: bounds that an expression cannot pass, though it may not reach them."""

import math
from collections.abc import Mapping
from functools import reduce

import numpy as np

from synaprior.models.nonlinear.expressions import Expression
from synaprior.models.nonlinear.functions import ANYTHING, FUNCTIONS, Interval


def bounds(expression: Expression, known: Mapping[str, Interval]) -> Interval:
    """The bounds, wherever the expression is defined, given those of its variables."""
    with np.errstate(all="ignore"):
        return _bounds(expression, known)


def _bounds(expression: Expression, known: Mapping[str, Interval]) -> Interval:
    op, args = expression.op, expression.args
    if op == "number":
        return expression.value, expression.value
    if op == "variable":
        return known[expression.value]
    parts = [_bounds(arg, known) for arg in args]
    if op == "table":
        cells = expression.value[tuple(slice(int(low), int(high) + 1) for low, high in parts)]
        low, high = cells.min(), cells.max()
    elif op == "+":
        low, high = map(sum, zip(*parts, strict=True))
    elif op == "*":
        low, high = reduce(_times, _squared(args, parts))
    elif op == "/":
        low, high = _times(parts[0], _reciprocal(parts[1]))
    elif op == "^":
        low, high = _power(*parts)
    else:
        low, high = _function(op, *parts)
    low, high = float(low), float(high)
    return -math.inf if math.isnan(low) else low, math.inf if math.isnan(high) else high


def _squared(args: tuple[Expression, ...], parts: list[Interval]) -> list[Interval]:
    """The factors, with ``x*x`` as a power, which cannot be negative."""
    groups: dict[object, list[Interval]] = {}
    for arg, part in zip(args, parts, strict=True):
        groups.setdefault(arg.value if arg.op == "variable" else id(arg), []).append(part)
    return [g[0] if len(g) == 1 else _power(g[0], (len(g), len(g))) for g in groups.values()]


def _times(a: Interval, b: Interval) -> Interval:
    corners = [x * y if x and y else 0.0 for x in a for y in b]
    return min(corners), max(corners)


def _reciprocal(a: Interval) -> Interval:
    low, high = a
    if low < 0 < high or low == high == 0:
        return ANYTHING
    return 1 / high if high else -math.inf, 1 / low if low else math.inf


def _power(base: Interval, exponent: Interval) -> Interval:
    low, high = exponent
    if low == high and low % 1 == 0:
        if low < 0:
            return _reciprocal(_power(base, (-low, -low)))
        ends = np.power(_function("abs", base) if low % 2 == 0 else base, float(low))
        return float(ends[0]), float(ends[1])
    if base[0] < 0 and low != high:  # The exponent may be a count.
        return ANYTHING
    corners = np.power.outer(np.maximum(base, 0.0), exponent)
    return float(corners.min()), float(corners.max())


def _function(name: str, *arguments: Interval) -> Interval:
    function = FUNCTIONS[name]
    return function.bounds(function.of_numbers, *sum(arguments, ()))
