"""A model's expressions and log densities, in the arithmetic that signals have.

A value is a signal or an array, with one row or a row for each cell. NumPy works out any part that
has no signal in it.
"""

import math
import operator
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np
from scipy import special

from synaprior.codes.population.dynamics.propagation import VETO
from synaprior.models.nonlinear.equation import Equation
from synaprior.models.nonlinear.expressions import Expression, evaluate, variable, variables_in
from synaprior.models.nonlinear.functions import as_series
from synaprior.program.signals import Value
from synaprior.support.circular import TURN


def lowered(expression: Expression, values: Mapping[str, Any]) -> Any:
    if expression.op == "variable":
        return values[expression.value]
    if not any(isinstance(values[name], Value) for name in variables_in(expression)):
        found = evaluate(expression, values)
        return (np.maximum(found, VETO) if expression.op == "log" else found)[()]
    args = [lowered(arg, values) for arg in expression.args]
    if expression.op in "+*":
        args.sort(key=lambda arg: isinstance(arg, Value))
        return reduce(operator.add if expression.op == "+" else operator.mul, args)
    return _FUNCTIONS[expression.op](*args)


def log_density(equation: Equation, x: Any, args: list[Any]) -> Any:
    """As the equation's own, with a veto for minus infinity."""
    kinds, support = equation.distribution.arguments.values(), equation.support
    checks = [_RANGES[kind](arg) for kind, arg in zip(kinds, args, strict=False)]
    if equation.states:
        chances = [(*args, 1 - args[0])[1], args[0]] if support == "binary" else args
        chances = [_larger(own, 0.0) for own in chances]
        logs = _log(sum(np.equal(x, k) * own for k, own in enumerate(chances)) / sum(chances))
        checks *= support == "binary"
    else:
        each = enumerate(equation.arguments)
        names = [own if own.op == "number" else variable(str(k)) for k, own in each]
        formula = equation.distribution.in_neurons(lambda z: z, variable("x"), *names)
        named = {"x": x} | {str(k): arg for k, arg in enumerate(args)}
        if len(args) > len(names):  # A probit's binomial has the chance of a miss too.
            odds = x * _log(2 * args[1]) + (args[0] - x) * _log(2 * args[2])
            logs = lowered(formula, named | {"1": 0.5}) + odds
        else:
            logs = lowered(formula, named)
        low, high = args if support == "interval" else _ENDS.get(support, (-np.inf, np.inf))
        checks += [x >= low, x <= high] + [np.equal(x, np.floor(x))] * equation.is_discrete
    return np.where(math.prod(checks) * (logs > VETO) * (logs < -VETO / 1e10), logs, VETO)


def wrapped(x: Any) -> Any:
    return x - TURN * np.floor(x / TURN + 0.5)


def atan2(y: Any, x: Any) -> Any:
    """An acute angle is halved three times, which makes its series short."""
    near = abs(x) + 1e-150
    for _ in range(3):
        near = near + np.sqrt(near * near + y * y)
    acute = 8 * _odd_series(y / near, [1 / (2 * k + 1) for k in range(10)])
    return np.where(x < 0, np.where(y < 0, -np.pi, np.pi) - acute, acute)


def _sin(x: Any) -> Any:
    return _odd_series(wrapped(x), [1 / math.factorial(2 * k + 1) for k in range(14)])


def _odd_series(x: Any, weights: list[float]) -> Any:
    """With signs that alternate."""
    square = x * x
    return x * reduce(lambda total, weight: weight - square * total, weights[::-1])


def _log(x: Any) -> Any:
    """That of 0 is finite, so that 0 times it is 0."""
    return np.where(np.equal(x, 0), VETO, np.log(x))


def _larger(a: Any, b: Any) -> Any:
    """Runtimes differ in whether a maximum keeps NaN."""
    return np.where(a > b, a, np.where(a <= b, b, np.nan))


def _power(x: Any, power: Any) -> Any:
    if isinstance(power, float) and power == 2:
        return x * x
    odd = power - 2 * np.floor(power / 2)
    sign = np.where(np.equal(odd, 0), 1.0, np.where(np.equal(odd, 1), -1.0, np.nan))
    return np.where(x < 0, sign, 1.0) * np.exp(power * _log(abs(x)))


def _log_gamma(x: Any) -> Any:
    """Stirling's series, from 8 further up."""
    z = x + 8
    series = _odd_series(1 / z, [1 / 12, 1 / 360, 1 / 1260, 1 / 1680, 1 / 1188])
    rising = np.log(math.prod(x + k for k in range(8)))
    found = (z - 0.5) * np.log(z) - z + math.log(TURN) / 2 + series - rising
    return np.where(x > 0, found, np.nan)


def _log_scaled_tail(x: Any) -> Any:
    return np.log(special.erfcx(x / math.sqrt(2)) / 2)


def _normal_cdf(x: Any) -> Any:
    log = -np.log(1 + abs(x) / 3)
    terms = as_series(_log_scaled_tail, 3.0)(log, lambda power: np.exp(power * log))
    tail = np.exp(sum(weight * term for weight, term in terms) - x * x / 2)
    return np.where(x > 0, 1 - tail, tail)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "/": operator.truediv,
    "^": _power,
    "exp": np.exp,
    "log": _log,
    "sqrt": np.sqrt,
    "abs": abs,
    "tanh": lambda x: 1 - 2 / (1 + np.exp(2 * x)),
    "logistic": lambda x: 1 / (1 + np.exp(-x)),
    "softplus": lambda x: np.where(x < -20, np.exp(x), _larger(x, 0) + np.log(1 + np.exp(-abs(x)))),
    "sin": _sin,
    "cos": lambda x: _sin(x + math.pi / 2),
    "lgamma": _log_gamma,
    "normal_cdf": _normal_cdf,
    "min": lambda a, b: -_larger(-a, -b),
    "max": _larger,
    "atan2": atan2,
}
_ENDS = {"positive": (0.0, np.inf), "count": (0.0, np.inf), "unit": (0.0, 1.0)}
_RANGES: dict[str, Callable[[Any], Any]] = {
    "real": lambda x: 1.0,
    "positive": lambda x: x > 0,
    "rate": lambda x: x >= 0,
    "probability": lambda x: abs(x - 0.5) < 0.5 + 1e-9,
    "whole": lambda x: abs(x - np.floor(x + 0.5)) < 1e-6,
}
