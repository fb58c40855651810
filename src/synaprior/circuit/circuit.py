"""The compiled circuit: plain data that the kernels run."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from synaprior._checks import Array, check_choice, frozen
from synaprior.circuit.population import Population
from synaprior.errors import InputError
from synaprior.gaussian.network import GaussianNetwork

DYNAMICS = ("fast", "paper", "spiking")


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


class Wiring(NamedTuple):
    """``M = I - K`` and its transpose: from values to prediction errors, and back."""

    to_errors: Rows
    to_values: Rows


@dataclass(frozen=True, eq=False)
class Tissue:
    """Every synapse and neuron on its own, which only damage makes differ from the design.

    ``gains``, ``decoders`` and ``alive`` have a row per population and a column per neuron.
    """

    gains: Array
    decoders: Array
    alive: Array
    to_errors: sparse.csr_array
    to_values: sparse.csr_array
    rate_noise: float = 0.0


@dataclass(frozen=True, eq=False, repr=False)
class Circuit:
    """A population of neurons for each variable, wired as the model's graph is.

    A variable's population codes its distance from ``centres``, at first out to ``ranges``.
    Except under the paper's dynamics, each variable also keeps its prediction error. A precise
    circuit holds both in firing rates, so it has a second population per variable. An
    ``integrating`` circuit holds both in slow synaptic currents, which forgives bad decoders.
    """

    model: GaussianNetwork
    dynamics: str
    population: Population
    centres: Array
    ranges: Array
    seed: int
    integrating: bool = False
    damage: Tissue | None = None

    def __post_init__(self) -> None:
        check_choice("dynamics", self.dynamics, DYNAMICS)
        n, cells = len(self.model.names), (self.n_populations, len(self.population.gains))
        shapes: list[tuple[Any, tuple[int, ...]]] = [(self.centres, (n,)), (self.ranges, (n,))]
        if (tissue := self.damage) is not None:
            shapes += [(part, cells) for part in (tissue.gains, tissue.decoders, tissue.alive)]
            shapes += [(tissue.to_errors, (n, n)), (tissue.to_values, (n, n))]
        if any(part.shape != shape for part, shape in shapes):
            raise InputError("the circuit's arrays do not fit its model; compile it again")

    @property
    def n_states(self) -> int:
        return len(self.model.names) * (1 if self.dynamics == "paper" else 2)

    @property
    def n_populations(self) -> int:
        return len(self.model.names) if self.integrating else self.n_states

    @property
    def n_neurons(self) -> int:
        """Neurons in the whole circuit."""
        return self.n_populations * len(self.population.gains)

    @property
    def is_noisy(self) -> bool:
        """Whether it never comes to rest, so that its answer is an average over time."""
        return self.dynamics == "spiking" or self.tissue.rate_noise > 0

    @cached_property
    def tissue(self) -> Tissue:
        if self.damage is not None:
            return self.damage
        cells = self.n_populations, len(self.population.gains)
        each = [
            np.broadcast_to(part, cells)
            for part in (self.population.gains, self.population.decoders, True)
        ]
        matrix = self.model.error_matrix
        return Tissue(each[0], each[1], each[2], matrix, sparse.csr_array(matrix.T))

    @cached_property
    def design(self) -> Wiring:
        """The wiring that the model calls for. Gains and error estimates come from this."""
        return Wiring(Rows.of(self.model.error_matrix), Rows.of(self.model.error_matrix.T))

    @cached_property
    def wiring(self) -> Wiring:
        """The wiring as it is."""
        if self.damage is None:
            return self.design
        return Wiring(Rows.of(self.damage.to_errors), Rows.of(self.damage.to_values))

    def __repr__(self) -> str:
        size = f"{len(self.model.names)} variables, {self.n_neurons} neurons"
        return f"Circuit({size}, dynamics={self.dynamics!r}{', damaged' * bool(self.damage)})"


def check_circuit(circuit: object) -> None:
    if not isinstance(circuit, Circuit):
        raise InputError(f"circuit is a {type(circuit).__name__}; get one from compile_circuit")
