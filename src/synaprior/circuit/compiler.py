"""From a Bayesian network to a circuit, with no training and no inference."""

from typing import Any

import numpy as np

from synaprior import _limits
from synaprior._checks import Array, Seed, check_choice, check_count, check_number, frozen
from synaprior._jit import kernel
from synaprior._names import listing
from synaprior.circuit import population as populations
from synaprior.circuit.circuit import DYNAMICS, Circuit, Rows
from synaprior.circuit.population import Activation, Population
from synaprior.errors import InputError
from synaprior.gaussian.network import GaussianNetwork
from synaprior.gaussian.pgmpy_objects import as_network

_PRECISE = 1e-9  # A population that decodes worse than this needs integral feedback.
_RANGE_IN_SD = 4.0
_SCALE_SAMPLES = 48


def compile_circuit(
    model: GaussianNetwork,
    n_neurons: int = 20,
    dynamics: str = "fast",
    *,
    noise: float = 0.0,
    activation: Activation = "logistic",
    tuning: Any = None,
    rng: Seed = 0,
) -> Circuit:
    """Build the circuit that computes a model's posterior means, for any evidence.

    ``n_neurons`` is the size of each population. ``dynamics="paper"`` is Eq. 13 as it
    stands. ``"fast"`` adds a prediction error to each variable, and ``"spiking"`` runs that on
    integrate-and-fire neurons.

    ``noise`` is the sd of the noise on each rate (which spans 0 to 1) that the circuit must
    bear. Above 0, the circuit also bears lesions. ``activation`` is "logistic", "tanh", "relu",
    "softplus" or a function. ``tuning`` gives the curves over [-1, 1] and so the population's
    size: either ``(gains, biases)``, or a function from values to a row of rates for each.
    """
    model = as_network(model)
    check_choice("dynamics", dynamics, DYNAMICS)
    check_count("n_neurons", n_neurons, 2, _limits.NEURONS_PER_POPULATION)
    check_number("noise", noise, 0, 1)
    population, integrating = _population(n_neurons, dynamics, noise, activation, tuning)
    n_neurons = len(population.gains)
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
    return Circuit(model, dynamics, population, frozen(centres), frozen(ranges), seed, integrating)


def _population(
    n_neurons: int, dynamics: str, noise: float, activation: Activation, tuning: Any
) -> tuple[Population, bool]:
    """The tuning curves, and whether they call for integral feedback."""
    custom = activation != "logistic" or tuning is not None
    if dynamics == "spiking":
        if custom:
            raise InputError("spiking neurons have their own tuning; drop activation and tuning")
        return populations.spiking_population(n_neurons), True
    if dynamics == "paper" and noise > 0:
        raise InputError("Eq. 13 has no integral feedback to bear noise with; use dynamics 'fast'")
    if tuning is not None:
        population = populations.tuned_population(tuning, activation, noise)
    elif noise > 0:
        population = populations.tolerant_population(n_neurons, activation, noise)
    else:
        population = populations.precise_population(n_neurons, activation)
    rough = custom and population.decoding_error > _PRECISE
    return population, dynamics == "fast" and (noise > 0 or rough)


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
