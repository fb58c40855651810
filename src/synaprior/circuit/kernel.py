"""The circuits' inner loop. ``twin.py`` says the same in plain NumPy: read that first."""

from typing import NamedTuple

import numpy as np

from synaprior._checks import Array
from synaprior._jit import kernel
from synaprior._logistic import logistic
from synaprior.circuit.circuit import Rows, Wiring
from synaprior.circuit.gains import Gains

ROUNDING = 1e-6  # A follower is judged against its noise sd plus this share of its range.
STEPS_PER_CHECK = 4
OVERDRIVE = 4.0  # A population whose range is fixed saturates at this many times that range.
_TILE = 256  # Populations that are worked on together, to stay in the first-level cache.


class Neurons(NamedTuple):
    """How the populations behave. ``own_*`` have a row per neuron and a column per population,
    and are empty while all populations are alike.
    """

    gains: Array
    biases: Array
    decoders: Array
    own_gains: Array
    own_decoders: Array
    rate_noise: float
    spiking: bool
    integrating: bool
    lookahead: float
    widening: float  # A range that would saturate grows to this many times its need; 0 never.


class Run(NamedTuple):
    """A batch of cases in flight, a row each. Values are distances from the range centres.

    States are numbered with the variables first, then their prediction errors.
    """

    pattern: Array
    seed: Array
    evidence: Array
    probe: Array  # A steady test input to each variable.
    currents: Array  # The value that drives each population.
    decoded: Array  # The value read back from its activity.
    totals: Array  # Decoded values summed over steps, in a noisy circuit.
    ranges: Array
    voltages: Array  # By neuron, then population. Empty unless the neurons spike.
    spikes: Array
    steps: Array
    step_limit: Array
    error: Array
    widenings: Array


@kernel
def advance(
    wiring: Wiring,
    design: Wiring,
    variances: Array,
    neurons: Neurons,
    gains: Gains,
    run: Run,
    n_steps: int,
    tolerance: float,
) -> None:
    """Step each case up to ``n_steps`` times, until its error estimate is within tolerance."""
    n, n_states, n_populations = len(variances), run.decoded.shape[1], run.ranges.shape[1]
    padded = -(-n_populations // 16) * 16
    coded, read, feedback = np.zeros(padded), np.zeros(padded), np.zeros(n)
    noisy = neurons.spiking or neurons.rate_noise > 0
    for case in range(len(run.pattern)):
        if neurons.rate_noise > 0:
            np.random.seed((run.seed[case] + run.steps[case]) % 2**32)  # Numba's own generator.
        p = run.pattern[case]
        currents, decoded, ranges = run.currents[case], run.decoded[case], run.ranges[case]
        clamped, evidence, probe = gains.clamped[p], run.evidence[case], run.probe[case]
        step, follow, weight, leak = gains.step[p], gains.follow[p], gains.weight[p], gains.leak[p]
        memory = currents if neurons.integrating else decoded
        kept = (weight > 0) / (1 + leak)
        push = 1 / gains.friction[p] if n_states > n else 1.0
        last = min(run.steps[case] + n_steps, run.step_limit[case])
        while run.steps[case] < last and tolerance < run.error[case]:
            for i in range(n):
                surprise = _row_times(wiring.to_errors, i, decoded)
                currents[i] = memory[i] - follow[i] * surprise
                if n_states > n:
                    change = kept[i] * (surprise - leak[i] * decoded[n + i])
                    currents[n + i] = decoded[n + i] + change
                    surprise = currents[n + i] + neurons.lookahead * change
                feedback[i] = weight[i] * surprise
            for i in range(n):
                if clamped[i]:
                    currents[i] = evidence[i]
                elif step[i] > 0:
                    force = push * probe[i] - _row_times(wiring.to_values, i, feedback)
                    currents[i] += step[i] * force

            for i in range(n_populations):
                if abs(currents[i]) > ranges[i] and neurons.widening > 0:
                    ranges[i] = neurons.widening * abs(currents[i])
                    run.widenings[case] += 1
            for i in range(n_populations):
                coded[i] = currents[i] / ranges[i]
            if len(neurons.own_gains):
                _fire_each(
                    neurons, coded[:n_populations], read, run.voltages[case], run.spikes[case]
                )
            else:
                for first in range(0, padded, _TILE):
                    _fire_alike(neurons, coded[first : first + _TILE], read[first : first + _TILE])
            for i in range(n_populations):
                decoded[i] = read[i] * ranges[i]
            for i in range(n_populations, n_states):
                decoded[i] = currents[i]
            for i in range(n):
                if clamped[i]:
                    decoded[i] = evidence[i]

            run.steps[case] += 1
            if noisy:
                for i in range(n_states):
                    run.totals[case, i] += decoded[i]
            elif run.steps[case] % STEPS_PER_CHECK == 0 or run.steps[case] == last:
                run.error[case] = _error_estimate(design, variances, gains, run, case, feedback)


@kernel
def _fire_alike(neurons: Neurons, coded: Array, read: Array) -> None:
    """Encode, fire and decode. The inner loop runs across populations, so it vectorises."""
    read[:] = 0.0
    for k in range(len(neurons.gains)):
        gain, bias, decoder = neurons.gains[k], neurons.biases[k], neurons.decoders[k]
        for i in range(len(coded)):
            read[i] += decoder * logistic(gain * coded[i] + bias)


@kernel
def _fire_each(neurons: Neurons, coded: Array, read: Array, voltages: Array, spikes: Array) -> None:
    """The same for neurons that spike, or that differ through damage."""
    read[:] = 0.0
    for i in range(len(coded)):
        coded[i] = min(max(coded[i], -OVERDRIVE), OVERDRIVE)
    for k in range(len(neurons.biases)):
        gains, bias, decoders = neurons.own_gains[k], neurons.biases[k], neurons.own_decoders[k]
        if neurons.spiking:
            voltage, count = voltages[k], spikes[k]
            for i in range(len(coded)):
                drive = gains[i] * coded[i] + bias
                charged = voltage[i] + (drive if drive > 0 else 0.0)
                spike = 1.0 if charged >= 1 else 0.0
                voltage[i] = charged - spike
                count[i] += spike
                read[i] += decoders[i] * spike
        else:
            for i in range(len(coded)):
                read[i] += decoders[i] * logistic(gains[i] * coded[i] + bias)
        if neurons.rate_noise > 0:
            for i in range(len(coded)):
                read[i] += decoders[i] * neurons.rate_noise * np.random.standard_normal()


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
