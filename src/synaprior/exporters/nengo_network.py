"""A circuit as a Nengo network, neuron for neuron."""

from typing import Any

import numpy as np
from scipy import sparse

from synaprior._extras import require
from synaprior.circuit.circuit import Circuit, check_circuit
from synaprior.circuit.linear import fixed_loop
from synaprior.circuit.population import STEP_SECONDS
from synaprior.errors import InputError
from synaprior.gaussian.evidence import Cases

_SMOOTHING_SECONDS = 0.3


def to_nengo(circuit: Circuit, case: Cases = None) -> Any:
    """A ``nengo.Network`` with one case clamped. Simulate it at Nengo's default step of 1 ms.

    Its ``output`` node gives the means in the model's order, and ``probe`` records them,
    smoothed if the neurons spike. They are ready after ``duration`` seconds. ``ensemble`` holds
    every neuron, population by population.
    """
    check_circuit(circuit)
    nengo = require("nengo", "nengo")
    spiking = circuit.dynamics == "spiking"
    neuron_type = nengo.SpikingRectifiedLinear() if spiking else _rate_neurons(nengo, circuit)
    loop = fixed_loop(circuit, case)
    per_step = STEP_SECONDS if spiking else 1.0  # Nengo counts spikes per second.

    def connect(source: Any, target: Any, weights: sparse.sparray, delayed: bool = False) -> None:
        if weights.count_nonzero():
            transform = nengo.Sparse(weights.shape, init=sparse.csr_matrix(weights))
            nengo.Connection(source, target, transform=transform, synapse=0 if delayed else None)

    with nengo.Network("synaprior circuit", seed=circuit.seed) as network:
        size = len(loop.biases)
        network.ensemble = nengo.Ensemble(
            size, 1, gain=np.ones(size), bias=loop.biases / per_step, neuron_type=neuron_type
        )
        currents = nengo.Node(size_in=circuit.n_states, label="currents")
        decoded = nengo.Node(size_in=circuit.n_populations, label="decoded")
        network.output = nengo.Node(size_in=len(loop.offset), label="means")
        nengo.Connection(nengo.Node(loop.steady, label="evidence"), currents, synapse=None)
        connect(currents, currents, loop.held, delayed=True)
        connect(decoded, currents, loop.heard, delayed=True)
        connect(currents, network.ensemble.neurons, loop.encode / per_step)
        connect(network.ensemble.neurons, decoded, loop.decode * per_step)
        nengo.Connection(decoded[: len(loop.offset)], network.output, synapse=None)
        nengo.Connection(nengo.Node(loop.offset, label="offsets"), network.output, synapse=None)
        smoothing = nengo.Alpha(_SMOOTHING_SECONDS) if spiking else None
        network.probe = nengo.Probe(network.output, synapse=smoothing)
    network.duration = loop.n_steps * STEP_SECONDS
    return network


def _rate_neurons(nengo: Any, circuit: Circuit) -> Any:
    # With a refractory period of 1, Nengo's rates peak at 1 as ours do.
    types = {
        "logistic": nengo.Sigmoid(tau_ref=1),
        "tanh": nengo.Tanh(tau_ref=1),
        "relu": nengo.RectifiedLinear(),
    }
    activation = circuit.population.activation
    if callable(activation) or activation not in types:
        raise InputError("Nengo has no such neuron; compile with logistic, tanh or relu")
    return types[activation]
