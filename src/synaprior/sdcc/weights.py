"""How much evidence each training row is."""

from typing import NamedTuple

import numpy as np

from synaprior.support.checks import Array

_ENOUGH_ROWS = 30  # Under this, a clean curve needs its repeats to be told from noise.
_MOSTLY = 0.9
_MANY_COPIES = 1.25  # The mean count from which repeats are more than chance.


class Rows(NamedTuple):
    """Distinct rows in a fixed order, and how many times each counts."""

    inputs: Array
    targets: Array
    counts: Array

    @classmethod
    def merged(cls, inputs: Array, targets: Array, weights: Array | None = None) -> "Rows":
        """Merge repeats and sort, so that order changes no result and a weight equals copies."""
        weights = np.ones(len(inputs)) if weights is None else weights
        rows, weights = np.hstack([inputs, targets])[weights > 0], weights[weights > 0]
        order = np.arange(len(rows))
        for column in rows.T:  # np.lexsort, in steps that Ctrl-C can come between.
            order = order[np.argsort(column[order], kind="stable")]
        rows = rows[order]
        firsts = np.flatnonzero(np.r_[True, (rows[1:] != rows[:-1]).any(axis=1)])
        distinct_inputs, distinct_targets = np.hsplit(rows[firsts], [inputs.shape[1]])
        return cls(distinct_inputs, distinct_targets, np.add.reduceat(weights[order], firsts))

    @property
    def are_repeated(self) -> bool:
        return bool(self.counts.mean() > _MANY_COPIES)

    def are_copies(self, classes: bool) -> bool:
        """Whether inputs recur with one target only, where fresh noisy draws would give several."""
        if len(self.counts) < _ENOUGH_ROWS or not self.are_repeated:
            return False
        share = 1 if classes else _MOSTLY  # In a table of rare events, few inputs have both.
        return len({row.tobytes() for row in self.inputs}) >= share * len(self.counts)


def relative(weights: Array) -> Array:
    """Scaled so that those above zero average 1."""
    return weights / weights[weights > 0].mean()
