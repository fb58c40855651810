"""Starting a batch of cases in a rate circuit, and running it to its end."""

from collections.abc import Callable

import numpy as np

from synaprior._checks import Array
from synaprior.circuit import kernel
from synaprior.circuit.compiler import Circuit
from synaprior.circuit.gains import SINGULAR, Gains, set_gains
from synaprior.circuit.kernel import Neurons, Run
from synaprior.gaussian.evidence import Evidence

_UPDATES_PER_SLICE = 200_000_000  # Between slices, progress shows and Ctrl-C is heard.
_TIME_CONSTANTS_ALLOWED = 80


def start(circuit: Circuit, evidence: Evidence, rows: Array, max_steps: int) -> tuple[Gains, Run]:
    """Clamp the evidence of some cases, with every other population at its centre."""
    patterns, pattern = np.unique(evidence.pattern_of_case[rows], return_inverse=True)
    clamped = evidence.clamped[patterns]
    gains = set_gains(circuit, clamped, evidence.in_force[patterns], np.zeros_like(clamped))
    given = np.nan_to_num(evidence.values[rows] - circuit.centres)
    return gains, at_rest(circuit, gains, pattern, given, np.zeros_like(given), max_steps)


def at_rest(
    circuit: Circuit, gains: Gains, pattern: Array, given: Array, probe: Array, max_steps: int
) -> Run:
    n_cases, n = given.shape
    currents = np.zeros((n_cases, circuit.n_populations))
    currents[:, :n] = given
    ranges = np.tile(circuit.ranges, (n_cases, circuit.n_populations // n))
    ranges[:, :n] = np.maximum(ranges[:, :n], np.abs(given))

    # A case that is still off after many of its own time constants will stay off.
    with np.errstate(divide="ignore"):
        patience = _TIME_CONSTANTS_ALLOWED / gains.decay + 4 * circuit.depth
    solvable = np.minimum(gains.slowest, gains.slowest_constraint) > SINGULAR
    step_limit = np.where(solvable, np.minimum(patience, max_steps), 0).astype(np.int64)
    return Run(
        pattern=pattern.astype(np.int64),
        evidence=given,
        probe=probe,
        currents=currents,
        decoded=currents.copy(),
        ranges=ranges,
        steps=np.zeros(n_cases, np.int64),
        step_limit=step_limit[pattern],
        error=np.full(n_cases, np.inf),
        widenings=np.zeros(n_cases, np.int64),
    )


def advance(circuit: Circuit, gains: Gains, run: Run, n_steps: int, tolerance: float) -> None:
    """Take up to ``n_steps`` more steps in each case that is not yet within tolerance."""
    population = circuit.population
    neurons = Neurons(population.gains, population.biases, population.decoders)
    kernel.advance(
        circuit.wiring, circuit.model.variances, neurons, gains, run, n_steps, float(tolerance)
    )


def finish(
    circuit: Circuit,
    gains: Gains,
    run: Run,
    tolerance: float,
    after_slice: Callable[[Run], object] = lambda run: None,
) -> None:
    """Run until every case has settled or used up its steps."""
    while n_running := np.count_nonzero((run.error > tolerance) & (run.steps < run.step_limit)):
        checks = _UPDATES_PER_SLICE // (circuit.n_neurons * n_running * kernel.STEPS_PER_CHECK)
        advance(circuit, gains, run, max(int(checks), 1) * kernel.STEPS_PER_CHECK, tolerance)
        after_slice(run)
