"""The circuits in plain NumPy. Tests hold the kernel to this, and it runs other activations."""

import numpy as np

from synaprior._checks import Array
from synaprior.circuit.circuit import Circuit
from synaprior.circuit.gains import Gains, tempo_of
from synaprior.circuit.kernel import OVERDRIVE, ROUNDING, STEPS_PER_CHECK, Run

_NOISY_MOMENTS = 6


def widening_of(circuit: Circuit) -> float:
    """How many times its need a saturating range grows to. Width adds to noise, if there is any.

    A damaged precise circuit would widen without end, so it keeps the ranges it had when whole.
    """
    return 1.25 if circuit.integrating else 4.0 if circuit.damage is None else 0.0


def advance(circuit: Circuit, gains: Gains, run: Run, n_steps: int, tolerance: float) -> None:
    """Step each case up to ``n_steps`` times, until its error estimate is within tolerance."""
    for case, pattern in enumerate(run.pattern):
        own = gains.of(pattern)
        rng = np.random.default_rng(run.seed[case] + run.steps[case])
        last = min(run.steps[case] + n_steps, run.step_limit[case])
        while run.steps[case] < last and tolerance < run.error[case]:
            _drive(circuit, own, run, case)
            _fire(circuit, run, case, rng)
            run.decoded[case, np.flatnonzero(own.clamped)] = run.evidence[case, own.clamped]
            run.steps[case] += 1
            if circuit.is_noisy:
                run.totals[case] += run.decoded[case]
            elif run.steps[case] % STEPS_PER_CHECK == 0 or run.steps[case] == last:
                run.error[case] = error_estimate(circuit, own, run, case)


def _drive(circuit: Circuit, gains: Gains, run: Run, case: int) -> None:
    """Every current is a weighted sum of decoded values, and so of firing rates or spikes."""
    tissue, n = circuit.tissue, len(gains.step)
    values, errors = np.split(run.decoded[case], [n])
    surprise = tissue.to_errors @ values
    if circuit.dynamics == "paper":  # Eq. 12
        force = run.probe[case] - tissue.to_values @ (gains.weight * surprise)
    else:
        change = (gains.weight > 0) * (surprise - gains.leak * errors) / (1 + gains.leak)
        errors = errors + change
        feedback = gains.weight * (errors + tempo_of(circuit).lookahead * change)
        force = run.probe[case] / gains.friction - tissue.to_values @ feedback
    memory = run.currents[case, :n] if circuit.integrating else values
    moved = memory + gains.step * force - gains.follow * surprise
    run.currents[case] = np.concatenate(
        [np.where(gains.clamped, run.evidence[case], moved), errors]
    )


def _fire(circuit: Circuit, run: Run, case: int, rng: np.random.Generator) -> None:
    tissue, ranges = circuit.tissue, run.ranges[case]
    currents = run.currents[case, : len(ranges)]
    saturating = (np.abs(currents) > ranges) & (widening_of(circuit) > 0)
    ranges[saturating] = widening_of(circuit) * np.abs(currents[saturating])
    run.widenings[case] += saturating.sum()

    activity = rates(circuit, run, case)
    if circuit.dynamics == "spiking":
        run.voltages[case] += activity.T
        activity = 1.0 * (run.voltages[case].T >= 1)
        run.voltages[case] -= activity.T
        run.spikes[case] += activity.T
    if tissue.rate_noise > 0:
        activity = activity + rng.normal(0, tissue.rate_noise, activity.shape)
    run.decoded[case] = run.currents[case]  # States with no population are synaptic currents.
    run.decoded[case, : len(ranges)] = ranges * (activity * tissue.decoders).sum(axis=1)  # Eq. 7


def rates(circuit: Circuit, run: Run, case: int, chosen: Array | slice = slice(None)) -> Array:
    """Eq. 3, with a row per population."""
    ranges = run.ranges[case]
    coded = (run.currents[case, : len(ranges)] / ranges)[chosen].clip(-OVERDRIVE, OVERDRIVE)
    currents = circuit.tissue.gains[chosen] * coded[:, None] + circuit.population.biases
    return circuit.population.activate(currents)


def error_estimate(circuit: Circuit, gains: Gains, run: Run, case: int) -> float:
    """How far any variable can be from the answer, in posterior sd, judged by the residual.

    A leftover force r leaves the means within ``sqrt(r' J^-1 r)`` posterior sd of the answer,
    which the smallest eigenvalue of J bounds. Violated constraints, and followers that lag
    behind their parents, add to that. The residual is always the undamaged model's.
    """
    model = circuit.model
    n = len(model.names)
    values, errors = np.split(run.decoded[case], [n])
    surprise = model.error_matrix @ values
    constraint = gains.leak < gains.friction
    held: Array = errors if len(errors) else np.zeros(n)
    violation = constraint * (surprise - gains.leak * held)
    pull = gains.weight * np.where(constraint, violation + gains.friction * held, surprise)
    force = run.probe[case] - model.error_matrix.T @ pull
    # An average never meets an exact equation exactly, so there the scale is about a prior sd.
    slack = np.where(model.variances == 0, 0.25 if circuit.is_noisy else ROUNDING, ROUNDING)
    leeway = model.variances + (slack * run.ranges[case, :n]) ** 2
    return np.sqrt(
        _energy_bound(circuit, gains, force, _NOISY_MOMENTS * circuit.is_noisy)
        + gains.weight @ violation**2 / gains.slowest_constraint
        + (gains.follow > 0) @ (surprise**2 / leeway)
    )


def _energy_bound(circuit: Circuit, gains: Gains, force: Array, n_moments: int) -> float:
    """An upper bound on ``r' J^-1 r`` by Gauss-Radau quadrature, which forms no solution.

    With no moments it assumes that all of the force lies in the slowest mode. Noise lies mostly
    in the fast ones, and a few moments show that.
    """
    matrix, root = circuit.model.error_matrix, np.sqrt(gains.step)
    rest = direction = root * force
    explained, worst = 0.0, 1 / gains.slowest
    for _ in range(n_moments):
        pushed = root * (gains.weight * (matrix @ (root * direction)) @ matrix)
        size = rest @ rest
        if not size < worst * (direction @ pushed):
            break
        length = size / (direction @ pushed)
        explained, rest = explained + length * size, rest - length * pushed
        shrink = rest @ rest / size
        direction = rest + shrink * direction
        worst = (worst - length) / (gains.slowest * (worst - length) + shrink)
    return explained + worst * (rest @ rest)
