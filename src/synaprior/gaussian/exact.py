"""Exact inference by sparse factorisation: the reference that circuits are judged by."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import splu

from synaprior._checks import Array
from synaprior.errors import ComputationError
from synaprior.gaussian.evidence import Cases, Evidence, gather_evidence
from synaprior.gaussian.network import GaussianNetwork
from synaprior.gaussian.pgmpy_objects import as_network
from synaprior.gaussian.sensors import add_sensors

_VALUES_PER_SOLVE = 4_000_000


class ExactPosterior:
    """Posterior means and sd, a row per case. ``sd`` is worked out when first read."""

    def __init__(self, model: GaussianNetwork, evidence: Evidence, n_shown: int) -> None:
        self._model, self._evidence = model, evidence
        means = np.nan_to_num(evidence.values)
        for rows, system in self._systems():
            drive = model.intercepts[:, None] - model.error_matrix @ means[rows].T
            means[rows] += system.solve(drive, np.zeros_like(drive)).T
        if not np.isfinite(means).all():
            raise ComputationError("the exact means overflow; rescale the model's variables")
        self.mean = pd.DataFrame(means[:, :n_shown], evidence.index, model.columns[:n_shown])

    @cached_property
    def sd(self) -> pd.DataFrame:
        n = self.mean.shape[1]
        variances = np.zeros(self.mean.shape)
        width = max(1, _VALUES_PER_SOLVE // n)
        for rows, system in self._systems():
            for block in np.split(np.arange(n), range(width, n, width)):
                columns = system.covariance_with(block)
                variances[np.ix_(rows, block)] = columns[block, np.arange(len(block))]
        return pd.DataFrame(np.sqrt(variances.clip(0)), self.mean.index, self.mean.columns)

    def _systems(self) -> Iterator[tuple[Array, "_System"]]:
        evidence = self._evidence
        for pattern, clamped in enumerate(evidence.clamped):
            rows = np.flatnonzero(evidence.pattern_of_case == pattern)
            yield rows, _System(self._model, clamped, evidence.in_force[pattern])


def exact(
    model: GaussianNetwork,
    cases: Cases = None,
    *,
    do: Cases = None,
    evidence_sd: Mapping[str, float] | None = None,
) -> ExactPosterior:
    """The exact posterior for each case. NaN, or a missing column, means unobserved.

    ``do`` and ``evidence_sd`` are as in ``settle``.
    """
    model = as_network(model)
    extended, cases, _ = add_sensors(model, cases, evidence_sd)
    return ExactPosterior(extended, gather_evidence(extended, cases, do), len(model.names))


class _System:
    """``M x - V e = drive`` and ``M' e = force`` over the unobserved variables.

    ``e`` is each prediction error over its variance. Solving for it too, instead of forming
    ``M' V^-1 M``, needs no division, so zero variances are no special case. Variables with
    no observed descendant form a triangular block, and substitution keeps them accurate.
    """

    def __init__(self, model: GaussianNetwork, clamped: Array, in_force: Array) -> None:
        self.size = len(model.names)
        matrix = model.error_matrix
        upstream = _ancestors(model, clamped & in_force, in_force)
        self.equations = np.flatnonzero(upstream & in_force)
        self.core = np.flatnonzero(upstream & ~clamped)
        self.tail = model.order[(~upstream & ~clamped)[model.order]]
        self.tail_variances = model.variances[self.tail, None]
        self.tail_on_core = matrix[self.tail][:, self.core]
        within_tail = sparse.csc_array(matrix[self.tail][:, self.tail])
        self.tail_factor = splu(within_tail, permc_spec="NATURAL", diag_pivot_thresh=0)

        block = matrix[self.equations][:, self.core]
        noise = sparse.diags_array(-model.variances[self.equations])
        saddle = sparse.csc_array(sparse.block_array([[None, block.T], [block, noise]]))
        self.saddle, self.scale = _equilibrated(saddle)
        try:
            self.factor = splu(self.saddle)
        except RuntimeError:
            raise ComputationError(
                "the exact equations are singular to working precision; "
                "look for variances that are nearly zero or nearly flat"
            ) from None

    def solve(self, drive: Array, force: Array) -> Array:
        tail_errors = self.tail_factor.solve(force[self.tail], trans="T")
        core_force = force[self.core] - self.tail_on_core.T @ tail_errors
        right = self.scale * np.vstack([core_force, drive[self.equations]])
        solution = self.factor.solve(right)
        solution += self.factor.solve(right - self.saddle @ solution)
        x = np.zeros_like(drive)
        x[self.core] = (self.scale * solution)[: len(self.core)]
        tail_drive = drive[self.tail] + self.tail_variances * tail_errors
        x[self.tail] = self.tail_factor.solve(tail_drive - self.tail_on_core @ x[self.core])
        return x

    def covariance_with(self, variables: Sequence[int] | Array) -> Array:
        force = np.zeros((self.size, len(variables)))
        force[variables, np.arange(len(variables))] = 1
        return self.solve(np.zeros_like(force), force)


def _ancestors(model: GaussianNetwork, start: Array, in_force: Array) -> Array:
    """The starting nodes and all that feed them through equations in force."""
    if not start.any():
        return start
    arcs = sparse.diags_array(in_force.astype(float)) @ abs(model.error_matrix)
    arcs.eliminate_zeros()
    hops = csgraph.dijkstra(arcs, indices=np.flatnonzero(start), unweighted=True, min_only=True)
    return np.isfinite(hops)


def _equilibrated(matrix: sparse.csc_array) -> tuple[sparse.csc_array, Array]:
    """Scale rows and columns alike towards a largest entry of 1, so units do not matter."""
    entries = matrix.tocoo()
    scale = np.ones(matrix.shape[0])
    for _ in range(6):
        largest = np.zeros_like(scale)
        np.maximum.at(largest, entries.row, abs(entries.data) * scale[entries.col])
        scale = np.sqrt(scale / np.where(largest > 0, largest, 1))
    entries.data = entries.data * scale[entries.row] * scale[entries.col]
    return sparse.csc_array(entries), scale[:, None]
