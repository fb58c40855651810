"""A circuit multiplied out into bare neuron-to-neuron weights."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from synaprior import _limits
from synaprior._checks import Array
from synaprior.circuit import engine
from synaprior.circuit.compiler import Circuit
from synaprior.circuit.gains import LOOKAHEAD, Gains
from synaprior.circuit.kernel import Run
from synaprior.circuit.settling import MAX_STEPS, TOLERANCE
from synaprior.errors import InputError
from synaprior.gaussian.evidence import Cases, gather_evidence


@dataclass(frozen=True, eq=False)
class Synapses:
    """Plain neurons: from ``initial_rates``, repeat ``rates = logistic(weights @ rates + bias)``.

    After ``n_steps``, ``readout @ rates + offset`` gives the means in the model's order.
    ``variable`` holds the position of the variable that each neuron belongs to.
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
    gains, run = calibrate(circuit, case)
    n, population = len(circuit.model.names), circuit.population
    loop = population_loop(circuit, gains)
    n_synapses = loop.nnz * len(population.gains) ** 2
    if n_synapses > _limits.SYNAPSES:
        raise InputError(
            f"this circuit has {n_synapses:,} synapses, past the limit of {_limits.SYNAPSES:,}; "
            "use settle, which keeps the weights factored"
        )
    ranges, given = run.ranges[0], np.zeros(circuit.n_populations)
    given[:n] = run.evidence[0]
    clamped = np.isin(np.arange(len(given)), np.flatnonzero(gains.clamped))
    encode = _encoders(circuit, ranges)
    decode = _decoders(circuit, ranges * ~clamped)  # Evidence arrives through the bias.
    return Synapses(
        weights=sparse.csr_array(encode @ (loop @ decode)),
        bias=np.tile(population.biases, len(ranges)) + encode @ (loop @ given + given),
        initial_rates=population.rates(given / ranges).ravel(),
        readout=decode[:n],
        offset=circuit.centres + given[:n],
        variable=np.repeat(np.arange(len(ranges)) % n, len(population.gains)),
        n_steps=int(run.steps[0]),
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
    encode, decode = _encoders(circuit, circuit.ranges), _decoders(circuit, circuit.ranges)
    return {name: sparse.csr_array(encode @ part @ decode) for name, part in couplings.items()}


def calibrate(circuit: Circuit, case: Cases) -> tuple[Gains, Run]:
    """Run one case to its end, which leaves ranges that cover its whole time course."""
    evidence = gather_evidence(circuit.model, case)
    if len(evidence.values) != 1:
        raise InputError(f"there are {len(evidence.values)} cases; give exactly one")
    gains, run = engine.start(circuit, evidence, np.arange(1), MAX_STEPS)
    engine.finish(circuit, gains, run, TOLERANCE)
    return Gains(*(field[0] for field in gains)), run


def population_loop(circuit: Circuit, gains: Gains) -> sparse.csr_array:
    """The matrix from one step's decoded values to the next step's currents."""
    diag, matrix = sparse.diags_array, circuit.model.error_matrix
    stay = diag(1.0 * ~gains.clamped) - diag(gains.follow) @ matrix
    feed_back = diag(gains.step) @ matrix.T @ diag(gains.weight)
    if circuit.dynamics == "paper":
        return sparse.csr_array(stay - feed_back @ matrix)
    kept = (gains.weight > 0) / (1 + gains.leak)
    values_to_errors = diag(kept) @ matrix
    values_to_values = stay - (1 + LOOKAHEAD) * feed_back @ values_to_errors
    errors_to_values = -feed_back @ diag(1 - (1 + LOOKAHEAD) * kept * gains.leak)
    blocks = [[values_to_values, errors_to_values], [values_to_errors, diag(kept)]]
    return sparse.block_array(blocks, format="csr")


def _encoders(circuit: Circuit, ranges: Array) -> sparse.csr_array:
    return sparse.kron(sparse.diags_array(1 / ranges), circuit.population.gains[:, None], "csr")


def _decoders(circuit: Circuit, ranges: Array) -> sparse.csr_array:
    return sparse.kron(sparse.diags_array(ranges), circuit.population.decoders[None], "csr")
