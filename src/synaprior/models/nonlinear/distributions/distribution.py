"""What a distribution must know, and what follows from that."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, get_args

import numpy as np
from scipy import special

from synaprior.errors import InputError
from synaprior.models.nonlinear.functions import FUNCTIONS, Interval, Range

Support = Literal["real", "positive", "unit", "count", "interval", "circle", "binary", "category"]
DISTRIBUTIONS: dict[str, "Distribution"] = {}
_PARTS = ("arguments", "support", "log_density", "quantile", "mode", "moments")
_OPEN_SUPPORTS = get_args(Support)[:4]  # Each of the others belongs to one built-in distribution.


class Distribution:
    """Subclass it with a name, as in ``class Gumbel(Distribution, name="gumbel")``.

    ``arguments`` maps each argument's name to its range: "real", "positive", "rate" (0 or more),
    "probability" or "whole". ``support`` is "real", "positive", "unit" or "count". The methods take
    arrays.

    - ``log_density(x, *arguments)`` has every constant. It is also given expressions, to compile,
      so it may use only the arithmetic and functions that ``ModelBuilder`` takes.
    - ``quantile(share, *arguments)`` and ``mode(*arguments)`` give values.
    - ``moments(*arguments)`` gives the mean and the variance, which may be infinite.
    """

    name: str
    arguments: Mapping[str, Range]
    support: Support
    log_density: Callable[..., Any]
    quantile: Callable[..., Any]
    mode: Callable[..., Any]
    moments: Callable[..., tuple[Any, Any]]

    is_shifted = False  # Whether a location and a scale come last, for the value or its logarithm.
    far: tuple[float, ...] = (50, 110, 230)  # Coordinates to which quadrature follows its tails.
    other_names = ""  # What other languages call it, and
    takes = ""  # how its arguments differ from theirs.

    def __init_subclass__(cls, name: str | None = None) -> None:
        if name is None:
            return
        if missing := [part for part in _PARTS if not hasattr(cls, part)]:
            raise InputError(f"distribution '{name}' has no {' and no '.join(missing)}; add each")
        is_taken = name in DISTRIBUTIONS and _is_built_in(type(DISTRIBUTIONS[name]))
        if is_taken or name in FUNCTIONS or not name.isidentifier():
            raise InputError(f"'{name}' cannot name a new distribution; choose one unused word")
        ranges = set(cls.arguments.values()) - set(get_args(Range))
        if ranges or not (cls.support in _OPEN_SUPPORTS or _is_built_in(cls)):
            known = get_args(Range) if ranges else _OPEN_SUPPORTS
            wrong = f"range '{min(ranges)}'" if ranges else f"support '{cls.support}'"
            raise InputError(f"distribution '{name}' has the {wrong}; use {', '.join(known)}")
        cls.name, DISTRIBUTIONS[name] = name, cls()

    def in_neurons(self, error: Callable[[Any], Any], x: Any, *args: Any) -> Any:
        """The log density of expressions. ``error`` marks the one that error cells hold."""
        return self.log_density(x, *args)

    def draw(self, rng: np.random.Generator, *args: Any) -> Any:
        return self.quantile(rng.random(args[0].shape), *args)

    def deviation(self, *args: Any) -> Any:
        """About the mean absolute one: a scale that exists whenever the mean does."""
        return np.sqrt(self.moments(*args)[1])

    def n_modes(self, *args: Any) -> int:
        return 1

    def can_be_at(self, end: int, *ranges: Interval) -> bool:
        """Whether the density is finite and above 0 at the support's first or second end."""
        return False

    def most(self, *args: Any) -> Any:
        """The largest that a count can be."""
        return np.inf

    def beyond(self, count: int, *args: Any) -> Any:
        """At least the chance of a greater count, or 0 if that is negligible."""
        return 1.0 * (self.quantile(1 - 1e-13, *args) > count)

    def placed(self, s: Any, *args: Any) -> tuple[Any, Any]:
        """For quadrature: the value at a coordinate on the whole line, and the coordinate's log
        density. It is centred and scaled by the arguments, so that a funnel becomes a slab.
        """
        link = {"positive": np.log, "unit": special.logit}.get(self.support, np.positive)
        low, high = (link(self.quantile(share, *args)) for share in (0.25, 0.75))
        u, log_slope = stretched(s, (low + high) / 2, high - low)
        if self.support == "positive":
            u, log_slope = np.exp(u), log_slope + u
        elif self.support == "unit":
            u, log_slope = special.expit(u), log_slope + log_logistic_slope(u)
        return u, log_slope + self.log_density(u, *args)


def stretched(s: Any, centre: Any = 0.0, scale: Any = 1.0) -> tuple[Any, Any]:
    """A line whose steps grow with their distance from the centre, and the log of its slope."""
    return centre + scale * np.sinh(s), np.log(scale * np.cosh(s))


def log_logistic_slope(u: Any) -> Any:
    return special.log_expit(u) + special.log_expit(-u)


def _is_built_in(cls: type) -> bool:
    return cls.__module__.startswith(__name__.rpartition(".")[0])
