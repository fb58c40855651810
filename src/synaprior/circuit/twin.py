"""The rate circuit in plain NumPy. Tests hold the compiled kernel to it."""

import numpy as np

from synaprior._checks import Array
from synaprior.circuit.compiler import Circuit
from synaprior.circuit.gains import LOOKAHEAD, Gains
from synaprior.circuit.kernel import ROUNDING, STEPS_PER_CHECK, WIDENING, Run


def advance(circuit: Circuit, gains: Gains, run: Run, n_steps: int, tolerance: float) -> None:
    """Step each case up to ``n_steps`` times, until its error estimate is within tolerance."""
    for case, pattern in enumerate(run.pattern):
        own = Gains(*(field[pattern] for field in gains))
        last = min(run.steps[case] + n_steps, run.step_limit[case])
        while run.steps[case] < last and tolerance < run.error[case]:
            _step(circuit, own, run, case)
            run.steps[case] += 1
            if run.steps[case] % STEPS_PER_CHECK == 0 or run.steps[case] == last:
                run.error[case] = error_estimate(circuit, own, run, case)


def _step(circuit: Circuit, gains: Gains, run: Run, case: int) -> None:
    matrix = circuit.model.error_matrix
    values, errors = np.split(run.decoded[case], [matrix.shape[0]])

    # Every current is a weighted sum of decoded values, and so of firing rates.
    surprise = matrix @ values
    if circuit.dynamics == "paper":  # Eq. 12
        force = run.probe[case] - matrix.T @ (gains.weight * surprise)
    else:
        change = (gains.weight > 0) * (surprise - gains.leak * errors) / (1 + gains.leak)
        feedback = gains.weight * (errors + (1 + LOOKAHEAD) * change)
        force = run.probe[case] / gains.friction - matrix.T @ feedback
        errors = errors + change
    values = values + gains.step * force - gains.follow * surprise
    values = np.where(gains.clamped, run.evidence[case], values)
    currents = run.currents[case] = np.concatenate([values, errors])

    saturating = np.abs(currents) > run.ranges[case]
    run.ranges[case, saturating] = WIDENING * np.abs(currents[saturating])
    run.widenings[case] += saturating.sum()

    rates = circuit.population.rates(currents / run.ranges[case])  # Eq. 3
    run.decoded[case] = run.ranges[case] * (rates @ circuit.population.decoders)  # Eq. 7
    run.decoded[case, np.flatnonzero(gains.clamped)] = run.evidence[case, gains.clamped]


def error_estimate(circuit: Circuit, gains: Gains, run: Run, case: int) -> float:
    """How far any variable can be from the answer, in posterior sd, judged by the residual.

    A leftover force r leaves the means within ``sqrt(r' J^-1 r)`` posterior sd of the answer,
    which the smallest eigenvalue of J bounds. Violated constraints, and followers that lag
    behind their parents, add to that.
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
    leeway = model.variances + (ROUNDING * run.ranges[case, :n]) ** 2
    return np.sqrt(
        gains.step @ force**2 / gains.slowest
        + gains.weight @ violation**2 / gains.slowest_constraint
        + (gains.follow > 0) @ (surprise**2 / leeway)
    )
