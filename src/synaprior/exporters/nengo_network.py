"""A circuit as a Nengo network, neuron for neuron."""

from typing import Any

import numpy as np
from scipy import sparse

from synaprior.compilers.circuit import Circuit
from synaprior.errors import InputError
from synaprior.exporters.nengo_nonlinear import climbing_network
from synaprior.inference.gaussian.fixed_weights import calibrated, fixed_loop, linear_step, started
from synaprior.models.gaussian.evidence import Cases
from synaprior.neurons.neuron import STEP_SECONDS
from synaprior.support.extras import require

_SMOOTHING_SECONDS = 0.3


def to_nengo(circuit: Circuit, case: Cases = None) -> Any:
    """A ``nengo.Network`` with one case clamped. Simulate it at Nengo's default step of 1 ms.

    Its ``output`` node gives the means in the model's order, and ``probe`` records them,
    smoothed if the neurons spike. They are ready after ``duration`` seconds. ``ensemble`` holds
    every neuron, population by population.

    A nonlinear circuit gives the mode, and its neurons are in ``ensembles``, in firing order.
    """
    if isinstance(circuit, Circuit) and circuit.compiler.kind == "nonlinear":
        return climbing_network(circuit, case)
    if isinstance(circuit, Circuit) and circuit.compiler.kind == "discrete":
        raise InputError(
            "to_nengo is for linear-Gaussian and nonlinear circuits, and this one is discrete; "
            "export one with dynamics 'fast' or 'loopy' to .onnx"
        )
    run = started(circuit, case, "to_nengo")
    nengo = require("nengo", "nengo")
    neuron = circuit.wiring.neuron
    if "nengo" not in neuron.exports:
        raise InputError("Nengo has no such neuron; compile with logistic, tanh or relu")
    name, arguments = neuron.exports["nengo"]
    neuron_type, run = getattr(nengo, name)(**arguments), calibrated(run)
    loop = fixed_loop(linear_step(circuit, run.parameters), run)
    per_step = 1 / neuron.in_unit(np.ones(1))[0]  # Nengo counts spikes per second.

    def connect(source: Any, target: Any, weights: sparse.sparray, delayed: bool = False) -> None:
        if weights.count_nonzero():
            transform = nengo.Sparse(weights.shape, init=sparse.csr_matrix(weights))
            nengo.Connection(source, target, transform=transform, synapse=0 if delayed else None)

    with nengo.Network("synaprior circuit", seed=circuit.seed) as network:
        size = len(loop.biases)
        network.ensemble = nengo.Ensemble(
            size, 1, gain=np.ones(size), bias=loop.biases / per_step, neuron_type=neuron_type
        )
        currents = nengo.Node(size_in=len(loop.given), label="currents")
        decoded = nengo.Node(size_in=circuit.n_populations, label="decoded")
        network.output = nengo.Node(size_in=len(loop.offset), label="means")
        nengo.Connection(nengo.Node(loop.step.steady, label="evidence"), currents, synapse=None)
        connect(currents, currents, loop.step.held, delayed=True)
        connect(decoded, currents, loop.step.heard, delayed=True)
        connect(currents, network.ensemble.neurons, loop.encode / per_step)
        connect(network.ensemble.neurons, decoded, loop.decode * per_step)
        nengo.Connection(decoded[: len(loop.offset)], network.output, synapse=None)
        nengo.Connection(nengo.Node(loop.offset, label="offsets"), network.output, synapse=None)
        smoothing = nengo.Alpha(_SMOOTHING_SECONDS) if neuron.spiking else None
        network.probe = nengo.Probe(network.output, synapse=smoothing)
    network.duration = loop.n_steps * STEP_SECONDS
    return network
