"""From a Bayesian network to a circuit, with no training and no inference."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from synaprior import _limits
from synaprior._checks import Array, Seed, check_choice, check_count, frozen
from synaprior._jit import kernel
from synaprior._names import listing
from synaprior.circuit.population import Population, precise_population
from synaprior.errors import InputError
from synaprior.gaussian.network import GaussianNetwork

DYNAMICS = ("fast", "paper")
_RANGE_IN_SD = 4.0
_SCALE_SAMPLES = 48


class Rows(NamedTuple):
    """A sparse matrix as the kernels see it. Unsigned indices skip Numba's wrap-around test."""

    starts: Array
    columns: Array
    values: Array

    @classmethod
    def of(cls, matrix: sparse.sparray) -> "Rows":
        rows = sparse.csr_array(matrix)
        return cls(
            frozen(rows.indptr, np.uint32), frozen(rows.indices, np.uint32), frozen(rows.data)
        )

    def matrix(self) -> sparse.csr_array:
        shape = (len(self.starts) - 1,) * 2
        return sparse.csr_array((self.values, self.columns, self.starts), shape=shape)


class Wiring(NamedTuple):
    """``M = I - K`` and its transpose: from values to prediction errors, and back."""

    to_errors: Rows
    to_values: Rows


@dataclass(frozen=True, eq=False, repr=False)
class Circuit:
    """A population of neurons for each variable, wired as the model's graph is.

    A variable's population codes its distance from ``centres``, at first out to ``ranges``.
    Except under the paper's dynamics, a second population codes its prediction error.
    """

    model: GaussianNetwork
    dynamics: str
    population: Population
    centres: Array
    ranges: Array
    seed: int

    @property
    def n_populations(self) -> int:
        return len(self.model.names) * (1 if self.dynamics == "paper" else 2)

    @property
    def n_neurons(self) -> int:
        """Neurons in the whole circuit."""
        return self.n_populations * len(self.population.gains)

    @cached_property
    def wiring(self) -> Wiring:
        return Wiring(Rows.of(self.model.error_matrix), Rows.of(self.model.error_matrix.T))

    @cached_property
    def depth(self) -> int:
        """The steps that news takes to run down the longest chain of arcs."""
        return _depth(Rows.of(self.model.slopes), self.model.order)

    def __repr__(self) -> str:
        size = f"{len(self.model.names)} variables, {self.n_neurons} neurons"
        return f"Circuit({size}, dynamics={self.dynamics!r})"


def compile_circuit(
    model: GaussianNetwork, n_neurons: int = 20, dynamics: str = "fast", *, rng: Seed = 0
) -> Circuit:
    """Build the circuit that computes a model's posterior means, for any evidence.

    ``n_neurons`` is the size of each population. ``dynamics="paper"`` is Eq. 13 as it
    stands. ``"fast"`` adds a prediction-error population to each variable.
    """
    if not isinstance(model, GaussianNetwork):
        raise InputError(f"model is a {type(model).__name__}; get a model from read_model")
    check_choice("dynamics", dynamics, DYNAMICS)
    check_count("n_neurons", n_neurons, 2, _limits.NEURONS_PER_POPULATION)
    if 2 * n_neurons * len(model.names) > _limits.NEURONS_PER_CIRCUIT:
        raise InputError(
            f"{len(model.names):,} variables with n_neurons={n_neurons} pass the limit of "
            f"{_limits.NEURONS_PER_CIRCUIT:,} neurons; use fewer neurons"
        )
    if dynamics == "paper" and (model.variances == 0).any():
        names = listing(model.names[i] for i in np.flatnonzero(model.variances == 0))
        raise InputError(
            f"Eq. 12 divides by each variance, which is zero for {names}; use dynamics 'fast'"
        )
    generator = np.random.default_rng(rng)
    seed = int(generator.integers(2**31))
    centres, ranges = _coding_ranges(model, generator)
    population = precise_population(n_neurons)
    return Circuit(model, dynamics, population, frozen(centres), frozen(ranges), seed)


def _coding_ranges(model: GaussianNetwork, rng: np.random.Generator) -> tuple[Array, Array]:
    """Centre each range on the prior mean and size it from prior samples.

    A range that is too narrow widens by itself, while one that is too wide loses digits. So
    a variable whose neighbours pin it far more tightly than its prior starts narrow.
    """
    noisy = np.isfinite(model.variances) & (model.variances > 0)
    variances = np.where(noisy, model.variances, 0)
    signs = rng.integers(0, 2, (len(noisy), 1 + _SCALE_SAMPLES), np.int8) * 2 - 1
    draws = signs * np.sqrt(variances)[:, None]
    draws[:, 0] = model.intercepts
    _pass_down(Rows.of(model.slopes), model.order, draws)
    with np.errstate(over="ignore", divide="ignore"):
        prior_sd = np.sqrt(np.mean(draws[:, 1:] ** 2, axis=1))
        precisions = np.where(noisy, 1 / model.variances, 0)
        sd_given_blanket = (model.error_matrix.power(2).T @ precisions) ** -0.5
    for i in np.flatnonzero(~np.isfinite(draws[:, 0] + prior_sd) | (sd_given_blanket == 0)):
        raise InputError(f"the scale of '{model.names[i]}' overflows; change its units")
    scale = np.where(prior_sd > 0, np.minimum(prior_sd, 100 * sd_given_blanket), sd_given_blanket)
    fallback = 1e-6 * np.min(scale, initial=1.0)
    return draws[:, 0], _RANGE_IN_SD * np.where(np.isfinite(scale), scale, fallback)


@kernel
def _pass_down(slopes: Rows, order: Array, draws: Array) -> None:
    for child in order:
        for arc in range(slopes.starts[child], slopes.starts[child + 1]):
            for k in range(draws.shape[1]):
                draws[child, k] += slopes.values[arc] * draws[slopes.columns[arc], k]


@kernel
def _depth(slopes: Rows, order: Array) -> int:
    depth = np.ones(len(order), np.int64)
    for child in order:
        for arc in range(slopes.starts[child], slopes.starts[child + 1]):
            depth[child] = max(depth[child], depth[slopes.columns[arc]] + 1)
    return depth.max()
