"""A compiled circuit, and the choices that go into one."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from synaprior.compilers import gaussian
from synaprior.dynamics.dynamics import Dynamics
from synaprior.dynamics.presets import as_dynamics
from synaprior.errors import InputError
from synaprior.models.gaussian.network import GaussianNetwork
from synaprior.models.gaussian.pgmpy_objects import as_network
from synaprior.neurons.neuron import Neuron
from synaprior.neurons.population import (
    Activation,
    Population,
    as_neuron,
    designed_population,
    given_population,
)
from synaprior.support import limits
from synaprior.support.checks import Floats, Seed, check_count, check_number
from synaprior.wiring.wiring import Wiring

_PRECISE = 1e-9  # A population that decodes worse than this needs integral feedback.


@dataclass(frozen=True, eq=False, repr=False)
class Circuit:
    """A model in neurons. The fields are what the compiler chose, and ``wiring`` lays them out.

    A variable's population codes its distance from ``centres``, at first out to ``ranges``. An
    ``integrating`` circuit runs the tolerant form of its dynamics. ``damage`` is the wiring
    after any harm.
    """

    model: GaussianNetwork
    dynamics: str | Dynamics
    population: Population
    centres: Floats
    ranges: Floats
    seed: int
    integrating: bool = False
    damage: Wiring | None = None

    def __post_init__(self) -> None:
        n = len(self.model.names)
        fits = self.centres.shape == self.ranges.shape == (n,)
        if not fits or self.wiring.shapes != self.design.shapes:
            raise InputError("the circuit's arrays do not fit its model; compile it again")

    @cached_property
    def rule(self) -> Dynamics:
        """The dynamics as they run."""
        chosen = as_dynamics(self.dynamics)
        return (self.integrating and chosen.tolerant()) or chosen

    @cached_property
    def design(self) -> Wiring:
        """The wiring that the model calls for."""
        return gaussian.wire(self.model, self.rule, self.population, self.centres, self.ranges)

    @property
    def wiring(self) -> Wiring:
        """The wiring as it is."""
        return self.damage or self.design

    tissue = wiring

    @property
    def n_states(self) -> int:
        return self.wiring.n_states

    @property
    def n_populations(self) -> int:
        return self.wiring.n_populations

    @property
    def n_neurons(self) -> int:
        """Neurons in the whole circuit."""
        return self.wiring.alive.size

    @property
    def is_noisy(self) -> bool:
        """Whether it never comes to rest, so that its answer is an average over time."""
        return self.wiring.is_noisy

    def __repr__(self) -> str:
        size = f"{len(self.model.names)} variables, {self.n_neurons} neurons"
        return f"Circuit({size}, dynamics={self.dynamics!r}{', damaged' * bool(self.damage)})"


def check_circuit(circuit: object) -> None:
    if not isinstance(circuit, Circuit):
        raise InputError(f"circuit is a {type(circuit).__name__}; get one from compile_circuit")


def compile_circuit(
    model: GaussianNetwork,
    n_neurons: int = 20,
    dynamics: str | Dynamics = "fast",
    *,
    noise: float = 0.0,
    activation: Activation = "logistic",
    tuning: Any = None,
    neuron: Neuron | None = None,
    rng: Seed = 0,
) -> Circuit:
    """Build the circuit that computes a model's posterior means, for any evidence.

    ``n_neurons`` is the size of each population. ``dynamics="paper"`` is Eq. 13 as it
    stands. ``"fast"`` adds a prediction error to each variable, and ``"spiking"`` runs that on
    integrate-and-fire neurons. ``dynamics`` and ``neuron`` also take types of your own.

    ``noise`` is the sd of the noise on each rate (which spans 0 to 1) that the circuit must
    bear. Above 0, the circuit also bears lesions. ``activation`` is "logistic", "tanh", "relu",
    "softplus" or a function. ``tuning`` gives the curves over [-1, 1] and so the population's
    size: either ``(gains, biases)``, or a function from values to a row of rates for each.
    """
    model, rule = as_network(model), as_dynamics(dynamics)
    check_count("n_neurons", n_neurons, 2, limits.NEURONS_PER_POPULATION)
    check_number("noise", noise, 0, 1)
    gaussian.check_runnable(model, rule)
    if noise > 0 and rule.tolerant() is None:
        raise InputError(
            f"dynamics {dynamics!r} has no integral feedback to bear noise with; "
            "use dynamics 'fast'"
        )
    cell_type = _cell_type(rule, activation, tuning, neuron)
    if tuning is None:
        _check_size(model, n_neurons)
        population = designed_population(cell_type, n_neurons, noise)
    else:
        population = given_population(cell_type, tuning, noise)
        _check_size(model, len(population.gains))
    # Too few of the default neurons stay a precise circuit, which shows what too few do.
    custom = cell_type != rule.neuron or tuning is not None
    rough = custom and (bool(population.neuron.state) or population.decoding_error > _PRECISE)
    integrating = rule.integrating or ((noise > 0 or rough) and rule.tolerant() is not None)

    generator = np.random.default_rng(rng)
    seed = int(generator.integers(2**31))
    centres, ranges = gaussian.coding_ranges(model, generator)
    return Circuit(model, dynamics, population, centres, ranges, seed, integrating)


def _cell_type(
    rule: Dynamics, activation: Activation, tuning: Any, neuron: Neuron | None
) -> Activation:
    if neuron is not None:
        if activation != "logistic" or callable(tuning):
            raise InputError("a neuron has its own rate curve; drop activation or tuning")
        return neuron
    if activation == "logistic" and tuning is None:
        return rule.neuron
    if as_neuron(rule.neuron).spiking:
        raise InputError("spiking neurons have their own tuning; drop activation and tuning")
    return activation


def _check_size(model: GaussianNetwork, n_neurons: int) -> None:
    if 2 * n_neurons * len(model.names) > limits.NEURONS_PER_CIRCUIT:
        raise InputError(
            f"{len(model.names):,} variables with n_neurons={n_neurons} pass the limit of "
            f"{limits.NEURONS_PER_CIRCUIT:,} neurons; use fewer neurons"
        )
