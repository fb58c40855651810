"""A table of judgements as arrays, which is what an account is shown."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import count
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy import sparse

from synaprior.errors import InputError
from synaprior.support.checks import Array, check_count

T = TypeVar("T")
STIMULUS = ("prior", "likelihood_h1", "likelihood_h2")
_NEARLY_ZERO = 1e-12
_MANY_TRIALS, _MANY_COLUMNS = 10, 6  # From these, a product for each unit is quicker.


@dataclass(frozen=True, eq=False)
class Trials:
    """What an account is shown: arrays with an entry per trial.

    ``prior`` and ``response`` are probabilities of h1, unless the account has its own likelihood.
    ``unit`` is the position of the person or condition whose parameters apply. ``delay`` is NaN if
    the table has none.

    ``priors`` and ``likelihoods`` have a column for each hypothesis. ``trials["name"]`` is a column
    that the account reads, and ``trials.earlier("name")`` is its value in the person's last trial.
    """

    prior: Array
    likelihood_h1: Array
    likelihood_h2: Array
    response: Array
    delay: Array
    unit: Array
    n_units: int
    extra: Mapping[str, Array] = field(default_factory=dict)

    @classmethod
    def of(cls, table: pd.DataFrame, unit: Array, n_units: int) -> "Trials":
        numbers = table.select_dtypes(["number", "bool"])  # An estimate's "prior" may be a label.
        columns = numbers.reindex(columns=[*STIMULUS, "response", "delay"]).to_numpy(float).T
        prior, first, second, response, delay = np.ascontiguousarray(columns)
        extra = {str(name): column.to_numpy() for name, column in table.items()}
        extra["person"] = units_of(table, "participant")[0]
        return cls(prior, first, second, response, delay, unit, n_units, extra)

    def take(self, rows: Array) -> "Trials":
        arrays = {part.name: getattr(self, part.name)[rows] for part in fields(self)[:-2]}
        return replace(self, **arrays, extra={k: v[rows] for k, v in self.extra.items()})

    def side_by_side(self, unit: Array, copy: Array) -> tuple["Trials", Array]:
        """The trials of each of these units, as a unit of its own, and the rows that they were."""
        order, counts = np.argsort(self.unit, kind="stable"), self.counts[unit]
        firsts = (self.counts.cumsum() - self.counts)[unit]
        rows = order[np.repeat(firsts, counts) + _places_within(counts)]
        copies, owner = self.take(rows), np.repeat(np.arange(len(unit)), counts)
        extra = {**copies.extra, "copy": copy[owner]}
        return replace(copies, unit=owner, n_units=len(unit), extra=extra), rows

    def as_one(self) -> "Trials":
        return replace(self, unit=np.zeros_like(self.unit), n_units=1)

    def __getitem__(self, name: str) -> Array:
        if name == "response":
            return self.response
        if name not in self.extra:
            raise InputError(f"the account asks for column '{name}'; name it in Account(reads=...)")
        return self.extra[name]

    def earlier(self, name: str, lag: int = 1) -> Array:
        """A column's value so many of the person's trials ago, or NaN. It needs ``memory=True``."""
        check_count("lag", lag, 1)
        column, rows = self[name], self.sequences
        found = np.full(len(self.unit), np.nan, object if column.dtype == object else float)
        before, now = rows[:-lag], rows[lag:]
        found[now[now >= 0]] = column[before[now >= 0]]
        return found

    @cached_property
    def sequences(self) -> Array:
        """[place in time, person]: each person's rows in the order of their trials, then -1."""
        if "trial" not in self.extra:
            raise InputError("the account reads earlier trials; give it Account(memory=True)")
        copy = self.extra.get("copy", 0 * self.unit)  # A fit may try several starts side by side.
        person = pd.factorize(self["person"] * (1 + copy.max(initial=0)) + copy)[0]
        order, counts = np.lexsort((self["trial"], person)), np.bincount(person)
        rows = np.full((counts.max(initial=0), len(counts)), -1)
        rows[_places_within(counts), person[order]] = order
        return rows

    @cached_property
    def n_hypotheses(self) -> int:
        return next(k for k in count(3) if f"likelihood_h{k}" not in self.extra) - 1

    @cached_property
    def priors(self) -> Array:
        if self.n_hypotheses == 2:
            return np.column_stack([self.prior, 1 - self.prior])
        return np.column_stack([self[f"prior_h{k + 1}"] for k in range(self.n_hypotheses)])

    @cached_property
    def likelihoods(self) -> Array:
        further = (self[f"likelihood_h{k + 1}"] for k in range(2, self.n_hypotheses))
        return np.column_stack([self.likelihood_h1, self.likelihood_h2, *further])

    @cached_property
    def log_priors(self) -> Array:
        return np.log(self.priors.clip(_NEARLY_ZERO))

    @cached_property
    def log_likelihoods(self) -> Array:
        """Less that of the likeliest hypothesis."""
        shares = self.likelihoods / self.likelihoods.max(axis=1, keepdims=True)
        return np.log(shares.clip(_NEARLY_ZERO))

    def chosen(self, name: str) -> Array:
        """[trial, hypothesis]: 1 for the one that a column names. A blank names none."""
        codes = [1, 0] if self.n_hypotheses == 2 else np.arange(1, self.n_hypotheses + 1)
        return 1.0 * np.equal.outer(self[name], codes)

    @cached_property
    def kept(self) -> dict[Any, Any]:
        """Where an account keeps what it works out once for these trials."""
        return {}

    def once(self, function: Callable[["Trials"], T]) -> T:
        """``function(self)``, kept for later, since a fit goes over its trials many times."""
        if function not in self.kept:
            self.kept[function] = function(self)
        return self.kept[function]

    @cached_property
    def log_terms(self) -> Array:
        """The prior's log odds and each log likelihood, with zeros moved just off zero."""
        likelihoods = np.array([self.likelihood_h1, self.likelihood_h2])
        priors = np.log(np.array([self.prior, 1 - self.prior]).clip(_NEARLY_ZERO))
        logs = np.log(np.maximum(likelihoods, _NEARLY_ZERO * likelihoods.max(axis=0)))
        return np.array([priors[0] - priors[1], *logs])

    @cached_property
    def counts(self) -> Array:
        return np.bincount(self.unit, minlength=self.n_units)

    def totals(self, values: Array) -> Array:
        """Sums over each unit's trials, along the first axis."""
        return (
            self._membership @ values.reshape(len(values), math.prod(values.shape[1:]))
        ).reshape(self.n_units, *values.shape[1:])

    def gram(self, columns: Array) -> Array:
        """``columns' columns`` for each unit."""
        if len(columns) < _MANY_TRIALS * self.n_units or columns.shape[1] < _MANY_COLUMNS:
            return self.totals(columns[:, :, None] * columns[:, None, :])
        blocks = np.split(columns[self._membership.indices], self._membership.indptr[1:-1])
        return np.array([block.T @ block for block in blocks])

    @cached_property
    def _membership(self) -> sparse.csr_array:
        n = len(self.unit)
        return sparse.csr_array((np.ones(n), (self.unit, np.arange(n))), shape=(self.n_units, n))


def _places_within(counts: Array) -> Array:
    """0, 1, 2... along each of several runs of these lengths."""
    return np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)


def units_of(table: pd.DataFrame, by: str) -> tuple[Array, pd.Index]:
    """Each row's unit, and the units' labels."""
    codes, labels = pd.factorize(table[by] if by in table else np.full(len(table), "all"))
    return codes, pd.Index(labels, name=by)
