"""What is remembered of a case's draws as they pass: sums whose size does not grow with them."""

from typing import Any

import numpy as np

from synaprior.inference.sampling.chains import states_of
from synaprior.inference.sampling.diagnostics import (
    FEWEST,
    TAILS,
    UNKNOWN,
    Diagnosis,
    diagnose,
    diagnose_state,
    effective_size,
    r_hat_from,
)
from synaprior.models.graph import are_numbered
from synaprior.support.checks import Floats

_BATCHES, _FEWEST_BATCHES = 1024, 16  # Over all chains; in one chain.


class Measures:
    """What is averaged: each numeric variable, and then whether each state is taken."""

    def __init__(self, model: Any) -> None:
        self.states = states_of(model)
        self.sizes = np.array([len(own) for own in self.states])
        self.numeric = np.flatnonzero([are_numbered(own) for own in self.states])
        self.offsets = np.cumsum(self.sizes) - self.sizes
        self.owners = np.repeat(np.arange(len(self.sizes)), self.sizes)
        self.codes = np.arange(len(self.owners)) - self.offsets[self.owners]
        self.variables = np.r_[self.numeric, self.owners]

    def diagnose(self, draws: Floats) -> Floats:
        """[field of ``Diagnosis``, measure], from all the draws [chain, draw, variable]."""
        series = np.ascontiguousarray(draws.transpose(2, 0, 1))
        found = [diagnose(series[i]) for i in self.numeric]
        found += [
            UNKNOWN if np.isnan(series[i]).any() else diagnose_state(series[i] == code)
            for i, code in zip(self.owners, self.codes, strict=True)
        ]
        return np.array(found).T


class Moments:
    """Each measure's mean and sd. A variable that ever lacks an answer has NaN."""

    def __init__(self, measures: Measures) -> None:
        self.measures, self.n = measures, 0
        self.sums = np.zeros((2, len(measures.numeric)))
        self.counts = np.zeros(len(measures.owners))
        self.lost = np.zeros(len(measures.sizes), bool)

    def add(self, block: Floats) -> None:
        own, draws = self.measures, block.reshape(-1, block.shape[2])
        self.lost |= ~np.isfinite(draws).all(axis=0)
        values = draws[:, own.numeric]
        if not self.n:
            self.origin = values[0]  # Near the mean, so that squares keep their digits.
        values = values - self.origin
        self.sums += values.sum(axis=0), np.einsum("ij,ij->j", values, values)
        counted = (own.sizes > 0) & ~self.lost
        cells = draws[:, counted].astype(np.int64) + own.offsets[counted]
        self.counts += np.bincount(cells.ravel(), minlength=len(self.counts))
        self.n += len(draws)

    def mean_and_sd(self) -> Floats:
        (shift, square), shares = self.sums / self.n, self.counts / self.n
        variances = np.r_[square - shift**2, shares * (1 - shares)].clip(0)
        correction = self.n / (self.n - 1) if self.n > 1 else np.nan
        both = [np.r_[self.origin + shift, shares], np.sqrt(variances * correction)]
        return np.where(self.lost[self.measures.variables], np.nan, both)


class BatchMeans:
    """Diagnostics for draws that are not kept, from a fixed number of stretches of each chain.

    Ranks need all the draws, so the first block's quantiles mark the centre and the tails.
    """

    def __init__(self, measures: Measures, n_chains: int, length: int) -> None:
        self.measures, self.length, self.seen = measures, length, 0
        n_batches = min(length, max(_BATCHES // n_chains, _FEWEST_BATCHES)) // 2 * 2
        n_series = 4 * len(measures.numeric) + len(measures.owners)
        self.lengths = np.zeros(max(n_batches, 2))
        self.sums = np.zeros((2, n_chains, len(self.lengths), n_series))

    def add(self, block: Floats) -> None:
        own, values = self.measures, block[..., self.measures.numeric]
        if not self.seen:
            self.marks = np.quantile(values, (0.5, *TAILS), axis=(0, 1)) if values.size else [0] * 3
        centre, low, high = self.marks
        values, tails = values - centre, (values <= low, values <= high)
        visits = block[..., own.owners] == own.codes
        series = np.concatenate([values, np.abs(values), *tails, visits], axis=2)
        batch = (self.seen + np.arange(block.shape[1])) * len(self.lengths) // self.length
        batches, firsts, lengths = np.unique(batch, return_index=True, return_counts=True)
        for sums, power in zip(self.sums, (series, series**2), strict=True):
            sums[:, batches] += np.add.reduceat(power, firsts, axis=1)
        self.lengths[batches] += lengths
        self.seen += block.shape[1]

    def diagnose(self) -> Floats:
        """As ``Measures.diagnose``."""
        n = len(self.measures.numeric)
        found = np.array([self._diagnose(k) for k in range(self.sums.shape[3])])
        value, spread, low, high = (found[k * n : (k + 1) * n] for k in range(4))
        value[:, 0] = np.maximum(value[:, 0], spread[:, 0])
        value[:, 1] = np.min([value[:, 1], low[:, 1], high[:, 1]], axis=0)
        return np.vstack([value, found[4 * n :]]).T

    def _diagnose(self, k: int) -> Diagnosis:
        sums, n_chains = self.sums[..., k], self.sums.shape[1]
        if self.length < FEWEST or not np.isfinite(sums).all():
            return UNKNOWN
        lengths = np.tile(self.lengths.reshape(2, -1), (n_chains, 1))
        sums, n = sums.reshape(2, *lengths.shape), lengths.sum(axis=1)
        means, squares = sums.sum(axis=2) / n
        r_hat = r_hat_from(means, (squares - means**2) * n / (n - 1), n.mean())
        variance, size = squares.mean() - means.mean() ** 2, n.sum()
        batches = sums[0] / lengths
        if variance > 0 and (scatter := batches.std()) > 0:
            size = effective_size((batches - batches.mean()) / scatter) * variance / scatter**2
        return Diagnosis(r_hat, size, size)
