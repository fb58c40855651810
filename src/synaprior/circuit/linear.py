"""A circuit's step as matrices, for multiplying out and for export."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from synaprior._checks import Array
from synaprior.circuit import engine
from synaprior.circuit.circuit import Circuit
from synaprior.circuit.gains import Gains, tempo_of
from synaprior.circuit.kernel import Run
from synaprior.circuit.questions import pose_one
from synaprior.errors import InputError, NotSettledError
from synaprior.gaussian.evidence import Cases


class Loop(NamedTuple):
    """``currents <- held @ currents + heard @ decoded + steady``, for one case.

    ``decode`` turns the neurons' outputs into decoded values, and ``encode`` turns currents into
    their inputs. The means are ``offset`` plus the first decoded values.
    """

    held: sparse.csr_array
    heard: sparse.csr_array
    steady: Array
    encode: sparse.csr_array
    decode: sparse.csr_array
    biases: Array
    given: Array
    offset: Array
    n_steps: int


def fixed_loop(circuit: Circuit, case: Cases) -> Loop:
    """The circuit with one case clamped, and ranges that will never saturate."""
    gains, run = calibrate(circuit, case)
    n, n_populations = len(circuit.ranges), circuit.n_populations
    held, heard = step_matrices(circuit, gains)
    given = np.r_[run.evidence[0], np.zeros(circuit.n_states - n)]
    listened = np.r_[~gains.clamped, np.ones(n_populations - n)]  # Evidence comes from outside.
    encode = encoders(circuit, run.ranges[0]) @ sparse.eye_array(n_populations, circuit.n_states)
    return Loop(
        held,
        heard,
        heard @ given[:n_populations] + given,
        sparse.csr_array(encode),
        decoders(circuit, run.ranges[0] * listened),
        np.tile(circuit.population.biases, n_populations),
        given,
        circuit.centres + given[:n],
        int(run.steps[0]),
    )


def calibrate(circuit: Circuit, case: Cases) -> tuple[Gains, Run]:
    """Run one case to its end, which leaves ranges that cover its whole time course."""
    circuit, evidence = pose_one(circuit, case)
    if circuit.tissue.rate_noise > 0:
        raise InputError("rate noise is no part of the weights; add it in the target instead")
    budget = engine.budget_for(circuit)
    gains, run = engine.start(circuit, evidence, np.arange(1), budget.max_steps)
    engine.finish(circuit, gains, run, budget.tolerance)
    if circuit.damage is None and not circuit.is_noisy and not run.error[0] <= budget.tolerance:
        raise NotSettledError("the circuit does not settle on this case; settle will say why")
    return gains.of(0), run


def step_matrices(circuit: Circuit, gains: Gains) -> tuple[sparse.csr_array, sparse.csr_array]:
    """What the next currents take from the last currents, and from the decoded values."""
    diag, tissue, n = sparse.diags_array, circuit.tissue, len(gains.step)
    stay = diag(1.0 * ~gains.clamped)
    feed_back = diag(gains.step) @ tissue.to_values @ diag(gains.weight)
    if circuit.dynamics == "paper":
        return sparse.csr_array((n, n)), sparse.csr_array(stay - feed_back @ tissue.to_errors)
    kept, ahead = (gains.weight > 0) / (1 + gains.leak), 1 + tempo_of(circuit).lookahead
    values_to_errors = diag(kept) @ tissue.to_errors
    values_to_values = -diag(gains.follow) @ tissue.to_errors - ahead * feed_back @ values_to_errors
    errors_to_values = -feed_back @ diag(1 - ahead * kept * gains.leak)
    memory = sparse.block_array([[stay, errors_to_values], [None, diag(kept)]], format="csr")
    coupling = sparse.vstack([values_to_values, values_to_errors], format="csr")
    if circuit.integrating:
        return memory, coupling
    return sparse.csr_array(memory.shape), memory + coupling @ sparse.eye_array(n, 2 * n)


def encoders(circuit: Circuit, ranges: Array) -> sparse.csr_array:
    return sparse.csr_array(_by_population(circuit.tissue.gains / ranges[:, None]).T)


def decoders(circuit: Circuit, ranges: Array) -> sparse.csr_array:
    return _by_population(circuit.tissue.decoders * ranges[:, None])


def _by_population(weights: Array) -> sparse.csr_array:
    starts = np.arange(len(weights) + 1) * weights.shape[1]
    return sparse.csr_array((weights.ravel(), np.arange(weights.size), starts))
