"""Summing one part over its states and coordinates, within a budget."""

import math
from collections.abc import Iterator

import numpy as np

from synaprior.errors import ComputationError
from synaprior.models.nonlinear.equation import Equation
from synaprior.reference.nonlinear.estimates import Estimates, joined, pooled
from synaprior.reference.nonlinear.integrand import Integrand
from synaprior.reference.nonlinear.plan import MOST_DIMENSIONS, Part
from synaprior.reference.nonlinear.quadrature import integrate, roughly
from synaprior.support.checks import Array
from synaprior.support.names import listing

USE_SAMPLE = "use sample on its circuit instead"
_MOST_WORK = 3 * 10**9  # Arithmetic for one case, which takes some tens of seconds.
_POINTS = 600  # In a usual integral.
_AT_ONCE = 4_000_000  # Numbers.
_FIRST_COUNTS = 32
_TAIL = 1e-12


def prepared(part: Part, n_counts: int = _FIRST_COUNTS) -> Integrand:
    """The part's integrand, unless it is too large."""
    names, integrated = part.model.names, part.having("integrated")
    if len(integrated) > MOST_DIMENSIONS:
        raise _too_large(
            f"{listing(names[i] for i in integrated)} need quadrature together, and the limit is "
            f"{MOST_DIMENSIONS} variables"
        )
    integrand = Integrand(part, n_counts)
    if math.prod(integrand.sizes) * _POINTS ** len(integrated) * integrand.cost > _MOST_WORK:
        digits = sum(map(math.log10, integrand.sizes))
        states = f"{math.prod(integrand.sizes):,}" if digits < 12 else f"about 1e{digits:.0f}"
        raise _too_large(
            f"{listing(names[i] for i in part.hidden)} must be solved together (joint states: "
            f"{states}; by quadrature: {len(integrated)}; linear: {len(integrand.rows):,})"
        )
    return integrand


def summed(integrand: Integrand, cases: Array) -> Estimates:
    """A row for each case. Counts are enumerated further until their tails hold nothing."""
    part = integrand.part
    hits = [i for i in part.having("observed") if part.model.equations[i].family == "binomial"]
    if part.counts and (most := cases[:, hits].max(initial=0)) >= integrand.n_counts:
        integrand = prepared(part, int(most) + _FIRST_COUNTS)  # Fewer trials are impossible.
    while True:
        found, n_tails = _Sum(integrand, cases).total(), len(part.counts)
        if not n_tails or (found.mean[:, -n_tails:] < _TAIL).all():
            return found
        integrand = prepared(part, 2 * integrand.n_counts)


def _breaks(equation: Equation) -> Array:
    """The first panels. Heavy tails are followed to 1e100 scales."""
    half = [0.9, 1.8, 2.7, 4, 8, 20, *equation.distribution.far]
    # Off centre, so that no node lands on a round value where an expression is singular.
    return np.r_[-np.array(half[::-1]), 0, half] + 0.01371


def _too_large(reason: str) -> ComputationError:
    return ComputationError(f"the model is too large for exact: {reason}; {USE_SAMPLE}")


class _Sum:
    def __init__(self, integrand: Integrand, cases: Array) -> None:
        part = integrand.part
        self._integrand, self._cases, self._work = integrand, cases, 0
        self._breaks = [_breaks(part.model.equations[i]) for i in part.having("integrated")]

    def total(self) -> Estimates:
        """Each combination of states is integrated alone, so that none can mask another's peak."""
        n_states, pieces, owners = math.prod(self._integrand.sizes), [], []
        for batch in self._batches(len(self._cases) * n_states, len(self._breaks)):
            rows, states = np.divmod(np.arange(batch.start, batch.stop), n_states)
            pieces.append(pooled(self._over_all(rows, states), rows - rows[0]))
            owners.append(np.unique(rows))
        return pooled(joined(pieces), np.concatenate(owners))

    def _batches(self, n: int, n_dimensions: int) -> Iterator[slice]:
        size = max(1, _AT_ONCE // (self._integrand.width * _POINTS**n_dimensions))
        return (slice(start, min(start + size, n)) for start in range(0, n, size))

    def _over_all(self, rows: Array, states: Array) -> Estimates:
        """A rough pass shows which slices lie too far out to be worth refining."""
        self._rows, self._states, every = rows, states, np.arange(len(rows))
        self._rough: Estimates | None = None
        if len(self._breaks) > 1:
            self._rough = self._over(every)
        return self._over(every)

    def _over(self, *fixed: Array) -> Estimates:
        """The integral over the coordinates that follow the integral's number and those given."""
        n_left = len(self._breaks) + 1 - len(fixed)
        batches = self._batches(len(fixed[0]), n_left)
        return joined([self._batch([own[batch] for own in fixed], n_left) for batch in batches])

    def _batch(self, fixed: list[Array], n_left: int) -> Estimates:
        def inner(owner: Array, s: Array) -> Estimates:
            return self._over(*(own[owner] for own in fixed), s)

        which, *coordinates = fixed
        if n_left and len(self._breaks) > 1 and not self._rough:
            return roughly(inner, len(which), self._breaks[-n_left])
        if n_left:
            outer = self._rough.take(which) if self._rough and coordinates else None
            return integrate(inner, len(which), self._breaks[-n_left], outer)
        self._work += len(which) * self._integrand.cost
        if self._work > 2 * _MOST_WORK * (self._rows[which[-1]] + 1):
            part = self._integrand.part
            names = listing(part.model.names[i] for i in part.having("integrated"))
            raise _too_large(f"the quadrature over {names} needs too many points")
        return self._integrand(self._cases, self._rows[which], self._states[which], *coordinates)
