"""A circuit multiplied out into bare neuron-to-neuron weights."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from synaprior import _limits
from synaprior._checks import Array
from synaprior.circuit.circuit import Circuit, check_circuit
from synaprior.circuit.linear import decoders, encoders, fixed_loop
from synaprior.errors import InputError
from synaprior.gaussian.evidence import Cases


@dataclass(frozen=True, eq=False)
class Synapses:
    """Plain neurons: from ``initial_rates``, repeat ``rates = logistic(weights @ rates + bias)``.

    After ``n_steps``, ``readout @ rates + offset`` gives the means in the model's order.
    ``variable`` holds the position of the variable that each neuron belongs to. A circuit
    compiled with another activation takes that in place of the logistic.
    """

    weights: sparse.csr_array
    bias: Array
    initial_rates: Array
    readout: sparse.csr_array
    offset: Array
    variable: Array
    n_steps: int


def synapses(circuit: Circuit, case: Cases = None) -> Synapses:
    """The weights of a rate circuit with one case's evidence clamped.

    The circuit is run once to see how wide its ranges must be, so that these fixed weights
    never saturate. The neurons still start from the prior, and find the answer themselves.
    """
    check_circuit(circuit)
    if circuit.integrating:
        raise InputError(
            "this circuit keeps its state in slow synaptic currents, which bare weights cannot "
            "express; use to_nengo or export, or compile with no noise"
        )
    loop, size = fixed_loop(circuit, case), len(circuit.population.gains)
    if (n_synapses := loop.heard.nnz * size**2) > _limits.SYNAPSES:
        raise InputError(
            f"this circuit has {n_synapses:,} synapses, past the limit of {_limits.SYNAPSES:,}; "
            "use settle, which keeps the weights factored"
        )
    n = len(circuit.model.names)
    return Synapses(
        weights=sparse.csr_array(loop.encode @ (loop.heard @ loop.decode)),
        bias=loop.biases + loop.encode @ loop.steady,
        initial_rates=circuit.population.activate(
            (loop.biases + loop.encode @ loop.given).reshape(-1, size)
        ).ravel(),
        readout=loop.decode[:n],
        offset=loop.offset,
        variable=np.repeat(np.arange(circuit.n_populations) % n, size),
        n_steps=loop.n_steps,
    )


def paper_weights(circuit: Circuit) -> dict[str, sparse.csr_array]:
    """S, T, U, V and W of Eqs. 13-19, derived afresh from Eq. 12 since the printed ones err.

    Each is a neuron-to-neuron matrix, with ``h = (T + U + V + W) @ rates`` as in Eq. 14.
    T draws a variable to zero, U to its parents, V to its children, and W takes off what
    the children's parents, itself included, already explain.
    """
    if circuit.dynamics != "paper":
        raise InputError("S, T, U, V and W describe Eq. 13; compile with dynamics 'paper'")
    slopes, precision = circuit.model.slopes, sparse.diags_array(1 / circuit.model.variances)
    couplings = {
        "S": sparse.eye_array(len(circuit.ranges)),
        "T": -precision,
        "U": precision @ slopes,
        "V": slopes.T @ precision,
        "W": -slopes.T @ precision @ slopes,
    }
    encode, decode = encoders(circuit, circuit.ranges), decoders(circuit, circuit.ranges)
    return {name: sparse.csr_array(encode @ part @ decode) for name, part in couplings.items()}
