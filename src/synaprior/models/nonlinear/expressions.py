"""Arithmetic on variables, held as data."""

import math
import numbers
import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from synaprior.errors import InputError
from synaprior.models.nonlinear.functions import FUNCTIONS
from synaprior.support.checks import Floats, frozen

_DEEPEST = 100
MOST_TERMS = 2_000_000  # In one expression or one model, with every repeat counted.
_N_ARGS = {"number": 0, "variable": 0, "/": 2, "^": 2}
_N_ARGS |= {name: own.n_arguments for name, own in FUNCTIONS.items()}
Operand: TypeAlias = "Expression | float"


def _operators(op: str) -> tuple[Callable[..., "Expression"], Callable[..., "Expression"]]:
    """The methods for an expression on the left and on the right."""

    def on_left(self: "Expression", other: Any) -> Any:
        # An array is left to apply the operation to each of its items.
        return NotImplemented if isinstance(other, np.ndarray) else apply(op, self, other)

    return on_left, lambda self, other: apply(op, other, self)


@dataclass(frozen=True, eq=False, repr=False)
class Expression:
    """A "number", a "variable", ``+`` or ``*`` of any count, ``/``, ``^``, a function or a "table".

    A table's ``value`` has an axis for each of its ``args``, which are variables with states.
    """

    op: str
    args: tuple["Expression", ...] = ()
    value: Any = None
    # These are set once, so that no check has to recurse.
    depth: int = field(init=False)
    n_terms: int = field(init=False)

    def __post_init__(self) -> None:
        op, args = self.op, self.args
        if not (bool(args) if op in ("+", "*", "table") else len(args) == _N_ARGS.get(op)):
            raise InputError(f"'{op}' of {len(args)} arguments is not an expression")
        if op == "number" and not math.isfinite(self.value):
            raise InputError(f"{self.value} is not a finite number; correct it")
        if op == "table":
            vars(self)["value"] = frozen(self.value)
        depth, n_terms = 0, 1
        for arg in args:
            n_terms += arg.n_terms
            if arg.depth > depth:
                depth = arg.depth
        if depth >= _DEEPEST or n_terms > MOST_TERMS:
            fault = f"{_DEEPEST} levels" if depth >= _DEEPEST else f"{MOST_TERMS:,} terms"
            raise InputError(
                f"the expression passes the limit of {fault}; make its parts variables of their own"
            )
        vars(self).update(depth=depth + 1, n_terms=n_terms)

    __add__, __radd__ = _operators("+")
    __mul__, __rmul__ = _operators("*")
    __truediv__, __rtruediv__ = _operators("/")
    __pow__, __rpow__ = _operators("^")

    def __sub__(self, other: Operand) -> "Expression":
        return self + -1.0 * other

    def __rsub__(self, other: Operand) -> "Expression":
        return apply("+", other, -self)

    def __neg__(self) -> "Expression":
        return apply("*", -1.0, self)

    def __pos__(self) -> "Expression":
        return self

    def __abs__(self) -> "Expression":
        return apply("abs", self)

    def __eq__(self, other: object) -> bool:
        # Python's False for ``k == 1`` would pass as the number 0.
        if isinstance(other, numbers.Real | str):
            raise InputError(_NO_VALUE)
        return self is other

    __hash__ = object.__hash__

    def __float__(self) -> float:
        if self.op != "number":
            raise TypeError("a variable is not a number yet; use NumPy's functions, not math's")
        return float(self.value)

    def __bool__(self) -> bool:
        raise InputError(_NO_VALUE)

    def __getattr__(self, name: str) -> Callable[[], "Expression"]:
        """NumPy applies a function to an array of objects by calling a method of that name."""
        if name not in FUNCTIONS:
            raise AttributeError(name)
        return lambda: apply(name, self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options or ufunc.__name__ not in _UFUNCS:
            raise InputError(
                f"{ufunc.__name__} cannot stand in a model; use + - * / ** and NumPy's exp, log, "
                "log1p, sqrt, abs, tanh, sin, cos, arctan2, minimum and maximum, SciPy's expit, "
                "ndtr, gammaln, betaln and xlogy, or logaddexp(0, x) for softplus"
            )
        build = _UFUNCS[ufunc.__name__]
        if any(isinstance(item, np.ndarray | list | tuple) for item in inputs):
            each = np.frompyfunc(lambda *items: build(*map(as_expression, items)), len(inputs), 1)
            return each(*(np.asarray(item, object) for item in inputs))
        return build(*map(as_expression, inputs))

    def __repr__(self) -> str:
        if not self.args:
            return str(self.value)
        parts = list(map(repr, self.args))
        if self.op in "+*/^":
            return "(" + f" {self.op} ".join(parts) + ")"
        return f"{self.op}({', '.join(parts)})"


_NO_VALUE = (
    "a variable has no value to test while the model is built; "
    "choose with a bernoulli variable, as in k*a + (1 - k)*b"
)


def _function(name: str) -> Callable[..., Expression]:
    return lambda *operands: apply(name, *operands)


_UFUNCS: dict[str, Callable[..., Expression]] = {
    **{name: _function(name) for name in ("exp", "log", "sqrt", "tanh", "sin", "cos")},
    "absolute": _function("abs"),
    "fabs": _function("abs"),
    "expit": _function("logistic"),
    "ndtr": _function("normal_cdf"),
    "arctan2": _function("atan2"),
    "minimum": _function("min"),
    "maximum": _function("max"),
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "power": operator.pow,
    "negative": operator.neg,
    "positive": operator.pos,
    "square": lambda x: x**2,
    "reciprocal": lambda x: 1 / x,
    "log1p": lambda x: apply("log", 1 + x),
    "gammaln": _function("lgamma"),
    "betaln": lambda a, b: apply("lgamma", a) + apply("lgamma", b) - apply("lgamma", a + b),
    "xlogy": lambda a, b: a * Expression("log", (b,)),  # Not worked out, since b may be 0.
    "xlog1py": lambda a, b: a * Expression("log", (1 + b,)),
    "logaddexp": lambda a, b: a + apply("softplus", b - a),
}


def number(value: float) -> Expression:
    return Expression("number", (), float(value))


def variable(name: str) -> Expression:
    return Expression("variable", (), name)


def as_expression(thing: Any) -> Expression:
    if isinstance(thing, Expression):
        return thing
    if isinstance(thing, float | int | numbers.Real):
        return number(float(thing))
    raise InputError(f"{thing!r:.60} is a {type(thing).__name__}; give one number or expression")


def apply(op: str, *operands: Operand) -> Expression:
    """An operation, with sums and products flattened and arithmetic on numbers done."""
    args = [as_expression(operand) for operand in operands]
    if op in ("+", "*"):
        args = [part for arg in args for part in (arg.args if arg.op == op else (arg,))]
        constants = [arg.value for arg in args if arg.op == "number"]
        if constants:
            neutral, total = (0, sum(constants)) if op == "+" else (1, math.prod(constants))
            args = [arg for arg in args if arg.op != "number"]
            if total != neutral or not args:
                args.insert(0, _finite(total, op, constants))
        return args[0] if len(args) == 1 else Expression(op, tuple(args))
    built = Expression(op, tuple(args))
    if all(arg.op == "number" for arg in args):
        return _finite(float(evaluate(built, {})), op, [arg.value for arg in args])
    return built


def _finite(result: float, op: str, given: list[float]) -> Expression:
    if not math.isfinite(result):
        shown = ", ".join(f"{value:g}" for value in given[:8])
        raise InputError(f"'{op}' of {shown} gives no finite number; correct it")
    return number(result)


def evaluate(expression: Expression, values: Mapping[str, Floats]) -> Floats:
    """The value, broadcast over the variables' arrays. Outside a function's domain it is NaN."""
    with np.errstate(all="ignore"):
        return np.asarray(_evaluate(expression, values), float)


def _evaluate(expression: Expression, values: Mapping[str, Floats]) -> Any:
    op = expression.op
    if op == "number":
        return expression.value
    if op == "variable":
        return np.asarray(values[expression.value], float)
    args = (_evaluate(arg, values) for arg in expression.args)
    if op in ("+", "*"):
        return reduce(operator.add if op == "+" else operator.mul, args)
    if op in ("/", "^"):
        return (np.divide if op == "/" else np.power)(*args)
    if op == "table":
        return expression.value[tuple(arg.astype(np.intp) for arg in args)]
    return FUNCTIONS[op].of_numbers(*args)


def walk(*expressions: Expression) -> Iterator[Expression]:
    """Every part, from left to right, with each operation before its arguments."""
    stack = list(reversed(expressions))
    while stack:
        part = stack.pop()
        yield part
        if part.args:
            stack += part.args[::-1]


def variables_in(*expressions: Expression) -> tuple[str, ...]:
    """The names that are used, each once, in order of appearance."""
    return tuple({part.value: None for part in walk(*expressions) if part.op == "variable"})
