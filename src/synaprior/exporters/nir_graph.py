"""A spiking circuit as a NIR graph: the same neurons and decoders, in a first-order loop.

Simulators that read NIR have no bare integrator for the prediction errors, so the exported loop
has no momentum. Each neuron's slow synapse integrates the force on its variable, which gives the
same fixed point more slowly.
"""

import json
import warnings
from itertools import pairwise
from typing import Any

import nir
import numpy as np

from synaprior.compilers.circuit import Circuit
from synaprior.dynamics.dynamics import rows_of
from synaprior.errors import InputError, SynapriorWarning
from synaprior.exporters.any_mask import parameters_for_any_mask
from synaprior.inference.gaussian.fixed_weights import calibrated, decoders, encoders, started
from synaprior.models.gaussian.evidence import Cases
from synaprior.neurons.neuron import STEP_SECONDS
from synaprior.support.names import listing

_LOOP_GAIN = 0.2
_MEMBRANE_SECONDS = 0.2
_SYNAPSE_SECONDS = 1e7  # So long that the synapse does not leak.
_RESISTANCE = 1e-3  # Norse starts the current at v_leak, which a small resistance hides.
_SILENCING = 10.0  # In thresholds per step.
_LONG_SECONDS = 300


def spiking_graph(circuit: Circuit, case: Cases) -> Any:
    """The input is the evidence (0 where unobserved) and then the mask; the output, the means.

    The mask silences an observed variable's neurons, and its evidence stands in for them.
    Average the output over time.
    """
    wiring, n = circuit.wiring, len(circuit.ranges)
    if "nir" not in wiring.neuron.exports:
        raise InputError(
            "NIR has no rate neuron, nor one of your own; compile with dynamics 'spiking', or "
            "use .onnx"
        )
    parameters = rows_of(parameters_for_any_mask(circuit, case), 0)
    if (exact := (parameters.softness < 1)).any():
        names = listing(circuit.model.names[i] for i in np.flatnonzero(exact))
        raise InputError(
            f"the variance of {names} is zero or nearly, which needs an integrator that NIR's "
            "simulators lack; use to_nengo"
        )
    speed = _LOOP_GAIN / circuit.rule.loop_gain
    duration = float(np.ceil(10 * STEP_SECONDS / (speed * parameters.slowest[0])))
    if duration > _LONG_SECONDS:
        message = (
            f"with little evidence, the exported circuit takes up to {duration:,.0f} s to settle"
        )
        warnings.warn(message, SynapriorWarning, stacklevel=3)

    ranges = circuit.ranges if case is None else calibrated(started(circuit, case)).state.ranges[0]
    descend = -speed * parameters.step[:, None] * (wiring.to_values * parameters.weight).toarray()
    push = encoders(wiring.gains, ranges) @ descend
    couple, steady = push @ wiring.to_errors, push @ wiring.connections["to_errors"].offset
    clamp = np.hstack([np.eye(n), -np.diag(circuit.centres)])
    size = len(circuit.population.gains)
    silence = -_SILENCING * np.repeat(np.eye(n, 2 * n, n), size, axis=0)

    # With these, an input of 1 for one step raises the charge gained in each later step by 1.
    membrane_steps, each = _MEMBRANE_SECONDS / STEP_SECONDS, np.ones(circuit.n_neurons)
    neurons = nir.CubaLIF(
        tau_syn=_SYNAPSE_SECONDS * each,
        tau_mem=_MEMBRANE_SECONDS * each,
        r=_RESISTANCE * each,
        v_leak=membrane_steps * np.tile(circuit.population.biases, n),
        v_threshold=each,
        w_in=membrane_steps / _RESISTANCE * _SYNAPSE_SECONDS / STEP_SECONDS * each,
    )
    # Decoded values are added to the input's evidence, so both stages that follow read the sum.
    nodes = {
        "input": nir.Input(np.array([2 * n])),
        "encode": nir.Affine(couple @ clamp + silence, steady),
        "neurons": neurons,
        "decode": nir.Linear(np.pad(decoders(wiring.decoders, ranges).toarray(), ((0, n), (0, 0)))),
        "readout": nir.Affine(clamp, np.array(circuit.centres)),
        "output": nir.Output(np.array([n])),
    }
    paths = ["input encode neurons decode encode", "decode readout output", "input readout"]
    edges = [edge for path in paths for edge in pairwise(path.split())]
    metadata = {
        "variables": json.dumps(circuit.model.names),
        "dt": STEP_SECONDS,
        "duration": duration,
    }
    return nir.NIRGraph(nodes, edges, metadata=metadata)
