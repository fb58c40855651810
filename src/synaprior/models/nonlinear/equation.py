"""One variable's distribution, with expressions for its arguments."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from synaprior.errors import InputError
from synaprior.models.nonlinear.distributions import DISTRIBUTIONS, Distribution
from synaprior.models.nonlinear.expressions import Expression, apply, as_expression, evaluate
from synaprior.support.checks import Floats
from synaprior.support.names import listing


@dataclass(frozen=True, eq=False)
class Equation:
    """``family`` names the distribution. Only bernoulli and categorical variables have ``states``.

    The methods take the arguments' values, and broadcast them.
    """

    family: str
    arguments: tuple[Expression, ...] = ()
    states: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        family, n = self.family, len(self.arguments)
        if family not in DISTRIBUTIONS:
            known = ", ".join(DISTRIBUTIONS)
            raise InputError(f"'{family}' is not a distribution; define it, or choose from {known}")
        wanted = self.distribution.arguments
        if self.support == "category" and not n:
            raise InputError("categorical has no arguments; write categorical(p0, p1, ...)")
        if self.support != "category" and n != len(wanted):
            raise InputError(
                f"{family} takes {len(wanted)} argument{'s' * (len(wanted) != 1)}, not {n}; "
                f"write {family}({', '.join(wanted)})"
            )
        n_states = {"binary": 2, "category": n}.get(self.support, 0)
        states = tuple(map(str, self.states if len(self.states) else range(n_states)))
        if not len(states) == len(set(states)) == n_states:
            raise InputError(
                f"this {family} has {n_states} states, but they are named {listing(states)}; "
                "give each one name of its own"
            )
        object.__setattr__(self, "arguments", tuple(map(as_expression, self.arguments)))
        object.__setattr__(self, "states", states)

    @property
    def distribution(self) -> Distribution:
        return DISTRIBUTIONS[self.family]

    @property
    def support(self) -> str:
        return self.distribution.support

    @property
    def is_discrete(self) -> bool:
        return self.support in ("binary", "category", "count")

    @cached_property
    def evaluated(self) -> tuple[Expression, ...]:
        """The arguments, and for a probit the chance of a miss, since 1 - p is 0 beyond 8 sd."""
        if (
            self.family in ("bernoulli", "binomial")
            and (p := self.arguments[-1]).op == "normal_cdf"
        ):
            return *self.arguments, apply("normal_cdf", -p.args[0])
        return self.arguments

    def arguments_at(self, values: Mapping[str, Floats]) -> list[Floats]:
        return [evaluate(argument, values) for argument in self.evaluated]

    @np.errstate(all="ignore")
    def log_density(self, x: Any, *args: Any) -> Floats:
        """It is -inf outside the support, and where an argument is out of its range."""
        x, *arrays = (np.asarray(item, float) for item in (x, *args))
        result = self.distribution.log_density(x, *arrays)
        allowed = ~np.isnan(result) & self._holds(x, arrays)
        for kind, array in zip(self.distribution.arguments.values(), arrays, strict=False):
            if kind in ("positive", "rate"):
                allowed = allowed & (array > 0 if kind == "positive" else array >= 0)
            elif kind == "whole":
                allowed = allowed & (abs(array - array.round()) < 1e-6)
        return np.where(allowed, result, -np.inf)

    def draw(self, rng: np.random.Generator, *args: Any) -> Floats:
        return _applied(lambda *arrays: self.distribution.draw(rng, *arrays), args)

    def mode(self, *args: Any) -> Floats:
        return _applied(self.distribution.mode, args)

    def quantile(self, share: Any, *args: Any) -> Floats:
        return _applied(self.distribution.quantile, (share, *args))

    def moments(self, *args: Any) -> tuple[Floats, Floats, Floats]:
        """The mean, the deviation and the variance."""
        mean, variance = self.distribution.moments(*args)
        return mean, self.distribution.deviation(*args), variance

    def chances(self, *args: Any) -> Floats:
        """[state, ...], if it has states."""
        return self.distribution.chances(*args)  # type: ignore[attr-defined]

    def _holds(self, x: Floats, args: list[Floats]) -> Any:
        match self.support:
            case "positive":
                return x >= 0
            case "unit":
                return (x >= 0) & (x <= 1)
            case "interval":
                return (args[0] <= x) & (x <= args[1]) & (args[0] < args[1])
            case "count":
                return (x >= 0) & (x % 1 == 0)
        return True


@np.errstate(all="ignore")
def _applied(formula: Callable[..., Any], args: tuple[Any, ...]) -> Floats:
    arrays = np.broadcast_arrays(*(np.asarray(each, float) for each in args))
    return np.array(np.broadcast_arrays(formula(*arrays), *arrays[:1])[0], float)
