"""The rate circuit's inner loop. ``twin.py`` says the same in plain NumPy: read that first."""

from typing import NamedTuple

import numpy as np

from synaprior._checks import Array
from synaprior._jit import kernel
from synaprior._logistic import logistic
from synaprior.circuit.compiler import Rows, Wiring
from synaprior.circuit.gains import LOOKAHEAD, Gains

WIDENING = 4.0  # A population that would saturate gets this many times the range it needs.
ROUNDING = 1e-6  # A follower is judged against its noise sd plus this share of its range.
STEPS_PER_CHECK = 4
_TILE = 256  # Populations that are worked on together, to stay in the first-level cache.


class Neurons(NamedTuple):
    """The tuning curves and decoders that every population shares."""

    gains: Array
    biases: Array
    decoders: Array


class Run(NamedTuple):
    """A batch of cases in flight, a row each. Values are distances from the range centres.

    Populations are numbered with the variables' own first, then their error populations.
    """

    pattern: Array
    evidence: Array
    probe: Array  # A steady test input to each variable.
    currents: Array  # The value that drives each population.
    decoded: Array  # The value read back from its rates.
    ranges: Array
    steps: Array
    step_limit: Array
    error: Array
    widenings: Array


@kernel
def advance(
    wiring: Wiring,
    variances: Array,
    neurons: Neurons,
    gains: Gains,
    run: Run,
    n_steps: int,
    tolerance: float,
) -> None:
    """Step each case up to ``n_steps`` times, until its error estimate is within tolerance."""
    n, n_populations = run.evidence.shape[1], run.decoded.shape[1]
    padded = -(-n_populations // 16) * 16
    coded, read, feedback = np.zeros(padded), np.zeros(padded), np.zeros(n)
    for case in range(len(run.pattern)):
        p = run.pattern[case]
        currents, decoded, ranges = run.currents[case], run.decoded[case], run.ranges[case]
        clamped, evidence, probe = gains.clamped[p], run.evidence[case], run.probe[case]
        step, follow, weight, leak = gains.step[p], gains.follow[p], gains.weight[p], gains.leak[p]
        kept = (weight > 0) / (1 + leak)
        push = probe / gains.friction[p] if n_populations > n else probe.copy()
        last = min(run.steps[case] + n_steps, run.step_limit[case])
        while run.steps[case] < last and tolerance < run.error[case]:
            for i in range(n):
                surprise = _row_times(wiring.to_errors, i, decoded)
                currents[i] = decoded[i] - follow[i] * surprise
                if n_populations > n:
                    change = kept[i] * (surprise - leak[i] * decoded[n + i])
                    currents[n + i] = decoded[n + i] + change
                    surprise = decoded[n + i] + (1 + LOOKAHEAD) * change
                feedback[i] = weight[i] * surprise
            for i in range(n):
                if clamped[i]:
                    currents[i] = evidence[i]
                elif step[i] > 0:
                    currents[i] += step[i] * (push[i] - _row_times(wiring.to_values, i, feedback))

            for i in range(n_populations):
                if abs(currents[i]) > ranges[i]:
                    ranges[i] = WIDENING * abs(currents[i])
                    run.widenings[case] += 1
            for i in range(n_populations):
                coded[i] = currents[i] / ranges[i]
            for first in range(0, padded, _TILE):
                _fire(neurons, coded[first : first + _TILE], read[first : first + _TILE])
            for i in range(n_populations):
                decoded[i] = read[i] * ranges[i]
            for i in range(n):
                if clamped[i]:
                    decoded[i] = evidence[i]

            run.steps[case] += 1
            if run.steps[case] % STEPS_PER_CHECK == 0 or run.steps[case] == last:
                run.error[case] = _error_estimate(wiring, variances, gains, run, case, feedback)


@kernel
def _fire(neurons: Neurons, coded: Array, read: Array) -> None:
    """Encode, fire and decode. The inner loop runs across populations, so it vectorises."""
    read[:] = 0.0
    for k in range(len(neurons.gains)):
        gain, bias, decoder = neurons.gains[k], neurons.biases[k], neurons.decoders[k]
        for i in range(len(coded)):
            read[i] += decoder * logistic(gain * coded[i] + bias)


@kernel
def _error_estimate(
    wiring: Wiring, variances: Array, gains: Gains, run: Run, case: int, pull: Array
) -> float:
    p, decoded, n = run.pattern[case], run.decoded[case], len(variances)
    friction = gains.friction[p]
    unbalanced = violated = lagging = 0.0
    for i in range(n):
        surprise = _row_times(wiring.to_errors, i, decoded)
        pull[i] = gains.weight[p, i] * surprise
        if gains.follow[p, i] > 0:
            lagging += surprise**2 / (variances[i] + (ROUNDING * run.ranges[case, i]) ** 2)
        elif gains.leak[p, i] < friction:
            violation = surprise - gains.leak[p, i] * decoded[n + i]
            violated += gains.weight[p, i] * violation**2
            pull[i] = gains.weight[p, i] * (violation + friction * decoded[n + i])
    for i in range(n):
        if gains.step[p, i] > 0:
            force = run.probe[case, i] - _row_times(wiring.to_values, i, pull)
            unbalanced += gains.step[p, i] * force**2
    return np.sqrt(unbalanced / gains.slowest[p] + violated / gains.slowest_constraint[p] + lagging)


@kernel
def _row_times(matrix: Rows, row: int, vector: Array) -> float:
    total = 0.0
    for arc in range(matrix.starts[row], matrix.starts[row + 1]):
        total += matrix.values[arc] * vector[matrix.columns[arc]]
    return total
