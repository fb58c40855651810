"""Where each equation of a step acts: on the lags, on the way from them, or on the row's pool."""

from typing import Any

import numpy as np

from synaprior.codes.population.compiling.clusters import Group
from synaprior.codes.population.tuned.factors import Factors
from synaprior.models.nonlinear.angles import Angles
from synaprior.models.nonlinear.equation import Equation
from synaprior.models.nonlinear.reduction import as_equations
from synaprior.support.checks import Floats


class Stages:
    """The row's pool has a cell for each joint value of the variables in ``joint``. Its rates,
    summed, are the next row's belief about the ``lags``.

    The ``crossing`` equations tie the lags to the variables that are ``reached``. Their product is
    the transition: a synapse for each of the ``pairs``, and no cell.
    """

    def __init__(self, model: Any) -> None:
        self.n_own, self.step = len(model.names), as_equations(model.step)
        self.lags: Group = tuple(model.past.tolist())
        self.carried: Group = tuple(model.present.tolist())
        self.factors = factors = Factors(self.step, frozenset(self.lags + self.carried))
        lags, scopes = set(self.lags), factors.scopes[: self.n_own]
        self.crossing = [i for i, own in enumerate(scopes) if lags & {*own} and {*own} - lags]
        self.reached: Group = tuple(sorted({k for i in self.crossing for k in scopes[i]} - lags))
        others = (i for i in range(self.n_own) if factors.is_pooled[i] and i not in self.reached)
        self.joint, self.pairs = (*self.reached, *others), self.reached + self.lags
        # A number that is given to one of these changes the transition.
        heard = {k for i in self.crossing for k in (i, *factors.heard[i])}
        self.gating = sorted(k for k in heard if not self.step.states[k])
        homes = {self.home(factors.read_from(i)) for i in range(self.n_own)}
        self.reads_pairs, self.reads_lags = "pairs" in homes, bool(homes - {"joint"})
        self.is_always_gated = self.reads_pairs or bool(self.step.is_flat[self.gating].any())

    def home(self, scope: Group) -> str:
        """The first of "joint", "lags" and "pairs" that has all these variables."""
        return next(k for k in ("joint", "lags", "pairs") if {*scope} <= {*getattr(self, k)})

    def lag_of(self, i: int) -> int:
        return self.lags[self.carried.index(i)]

    def only_walks(self, i: int) -> bool:
        """Whether a lagged variable is its lag, with nothing added but noise."""
        own, lag = self.step.equations[i], self.step.names[self.lag_of(i)]
        centre = own.arguments[own.family == "student_t" :][:1]
        return [(part.op, part.value) for part in centre] == [("variable", lag)]

    def jumps_with(self, i: int) -> bool:
        """Whether any equation jumps as this angle, or its lag, passes pi."""
        names = {self.step.names[k] for k in (i, self.lag_of(i) if i in self.carried else i)}
        return bool(names & Angles(self.step.parents_first, names).seen_wrapped)

    def drawn_as(self, i: int) -> Equation:
        """A variable that only repeats its lag has the values of its start."""
        is_copy = self.step.is_exact[i] and i in self.carried
        return self.step.equations[self.lag_of(i) if is_copy else i]


def onto(values: Any, scope: Group, target: Group) -> Floats:
    """From [row, *scope] to [row, *target]. Any axis that is added or lost has a length of 1."""
    shape = (1,) * (1 + len(scope) - np.ndim(values)) + np.shape(values)
    order = (1 + scope.index(k) for k in sorted(scope, key=(*target, *scope).index))
    sizes = (shape[1 + scope.index(k)] if k in scope else 1 for k in target)
    return np.reshape(values, shape).transpose(0, *order).reshape(shape[0], *sizes)


def summed(rates: Floats, source: Group, scope: Group) -> Floats:
    """From [row, *source] to [row, joint value of the scope]."""
    kept = [0, *(1 + source.index(k) for k in scope)]
    return np.einsum(rates, [*range(rates.ndim)], kept).reshape(len(rates), -1)
