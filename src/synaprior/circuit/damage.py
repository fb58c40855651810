"""Ways to harm a circuit. Each returns a new one, and nothing is solved again afterwards.

Synapses are kept in three stages: decoding a population, coupling it to its neighbours, and
encoding into theirs. Harm to weights reaches all three.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from synaprior._checks import Array, Seed, check_choice, check_count, check_number
from synaprior.circuit.circuit import Circuit, Tissue, check_circuit


def lesion(
    circuit: Circuit, fraction: float, *, variables: Sequence[str] | None = None, rng: Seed = None
) -> Circuit:
    """Silence a random share of the living neurons, of all variables or of those named.

    Evidence arrives from outside, so the loss of an observed variable's own neurons is not felt.
    """
    tissue = _tissue(circuit)
    check_number("fraction", fraction, 0, 1)
    exposed = np.array(tissue.alive)
    if variables is not None:
        chosen = circuit.model.index.find_each(
            [variables] if isinstance(variables, str) else variables, "variable"
        )
        exposed[~np.isin(np.arange(len(exposed)) % len(circuit.ranges), chosen)] = False
    places = np.random.default_rng(rng).permutation(np.flatnonzero(exposed))
    alive = np.array(tissue.alive)
    alive.flat[places[: round(fraction * len(places))]] = False
    return _with(circuit, alive=alive, decoders=tissue.decoders * alive)


def add_rate_noise(circuit: Circuit, sd: float, *, rng: Seed = None) -> Circuit:
    """Add fresh normal noise to every neuron's output at every step. Rates span 0 to 1."""
    check_number("sd", sd, 0, 10)
    noisy = _with(circuit, rate_noise=float(np.hypot(_tissue(circuit).rate_noise, sd)))
    return replace(noisy, seed=int(np.random.default_rng(rng).integers(2**31)))


def add_weight_noise(circuit: Circuit, sd: float, *, rng: Seed = None) -> Circuit:
    """Multiply every weight, once, by its own normal draw about 1."""
    check_number("sd", sd, 0, 10)
    generator = np.random.default_rng(rng)
    return _reweighted(circuit, lambda weights, _: weights * generator.normal(1, sd, weights.shape))


def quantise(circuit: Circuit, bits: int) -> Circuit:
    """Round every weight to a signed integer of this many bits, with one scale per population."""
    check_count("bits", bits, 2, 64)

    def rounded(weights: Array, largest: Array) -> Array:
        unit = np.where(largest > 0, largest, 1) / (2.0 ** (bits - 1) - 1)
        return np.round(weights / unit) * unit

    return _reweighted(circuit, rounded)


def decay(circuit: Circuit, rate: float, steps: int, *, synapses: str = "priors") -> Circuit:
    """Multiply weights by ``(1 - rate) ** steps``: all of them, or those that carry root priors.

    A root's prior acts through the synapse from its own prediction error. Weakening that one
    raises the prior density to a power, just as decay does in an observer's prior module.
    """
    check_number("rate", rate, 0, 1)
    check_count("steps", steps)
    check_choice("synapses", synapses, ("priors", "all"))
    retention = (1 - rate) ** steps
    if synapses == "all":
        return _reweighted(circuit, lambda weights, _: weights * retention)
    to_values = _tissue(circuit).to_values
    is_root = np.diff(circuit.model.error_matrix.indptr) == 1
    lost = sparse.diags_array(is_root * (1 - retention) * to_values.diagonal())
    return _with(circuit, to_values=sparse.csr_array(to_values - lost))


def damaged(circuit: Circuit, amounts: Mapping[str, Any], rng: Seed) -> Circuit:
    """Several harms at once, named as the command line and sweeps name them. None skips one."""
    generator = np.random.default_rng(rng)
    harms: dict[str, Callable[[Circuit, Any], Circuit]] = {
        "bits": quantise,
        "prior_decay": partial(decay, steps=1),
        "weight_noise": partial(add_weight_noise, rng=generator),
        "lesion": partial(lesion, rng=generator),
        "rate_noise": partial(add_rate_noise, rng=generator),
    }
    for name, harm in harms.items():
        if amounts[name] is not None:
            circuit = harm(circuit, amounts[name])
    return circuit


def _reweighted(circuit: Circuit, change: Callable[[Array, Array], Array]) -> Circuit:
    """``change`` gets weights in units of the coding ranges, and their population's largest."""
    tissue = _tissue(circuit)

    def cells(weights: Array) -> Array:
        return change(weights, np.abs(weights).max(axis=1, keepdims=True))

    def links(matrix: sparse.csr_array, units: Array) -> sparse.csr_array:
        entries, largest = matrix.tocoo(), np.zeros(matrix.shape[0])
        scaled = entries.data * units[entries.col]
        np.maximum.at(largest, entries.row, np.abs(scaled))
        entries.data = change(scaled, largest[entries.row]) / units[entries.col]
        return sparse.csr_array(entries)

    return _with(
        circuit,
        gains=cells(tissue.gains),
        decoders=cells(tissue.decoders),
        to_errors=links(tissue.to_errors, circuit.ranges),
        to_values=links(tissue.to_values, 1 / circuit.ranges),
    )


def _tissue(circuit: Circuit) -> Tissue:
    check_circuit(circuit)
    return circuit.tissue


def _with(circuit: Circuit, **changes: Any) -> Circuit:
    return replace(circuit, damage=replace(_tissue(circuit), **changes))
