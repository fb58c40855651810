"""Starting a batch of cases in a circuit, and running it to its end."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from synaprior._checks import Array, check_count, check_number, frozen
from synaprior.circuit import kernel, twin
from synaprior.circuit.circuit import Circuit
from synaprior.circuit.gains import SINGULAR, Gains, set_gains, tempo_of
from synaprior.circuit.kernel import Neurons, Run
from synaprior.circuit.population import STEP_SECONDS
from synaprior.errors import InputError
from synaprior.gaussian.evidence import Evidence

TOLERANCE, NOISY_TOLERANCE = 1e-5, 0.1
MAX_STEPS = 5_000_000
_SECONDS = 5.0
_UPDATES_PER_SLICE = 200_000_000  # Between slices, progress shows and Ctrl-C is heard.
_TIME_CONSTANTS_ALLOWED = 80
_BLOCKS, _BLOCKS_SKIPPED = 200, 60
_SETTLED_BAND = 0.025  # As a share of the coding range, which makes it about 0.1 prior sd.


class Budget(NamedTuple):
    """When a run ends. A noisy circuit always takes ``max_steps``."""

    tolerance: float
    max_steps: int


def budget_for(
    circuit: Circuit,
    tolerance: float | None = None,
    max_steps: int | None = None,
    duration: float | None = None,
) -> Budget:
    if duration is not None:
        if not circuit.is_noisy or max_steps is not None:
            raise InputError("duration is for spiking and noisy circuits, in place of max_steps")
        check_number("duration", duration, _BLOCKS * STEP_SECONDS, MAX_STEPS * STEP_SECONDS)
    if max_steps is None:
        max_steps = round((duration or _SECONDS) / STEP_SECONDS) if circuit.is_noisy else MAX_STEPS
    if tolerance is None:
        tolerance = NOISY_TOLERANCE if circuit.is_noisy else TOLERANCE
    check_number("tolerance", tolerance, positive=True)
    check_count("max_steps", max_steps, _BLOCKS if circuit.is_noisy else 1, 10**12)
    return Budget(float(tolerance), int(max_steps))


def start(circuit: Circuit, evidence: Evidence, rows: Array, max_steps: int) -> tuple[Gains, Run]:
    """Clamp the evidence of some cases, with every other population at its centre."""
    patterns, pattern = np.unique(evidence.pattern_of_case[rows], return_inverse=True)
    clamped = evidence.clamped[patterns]
    gains = set_gains(circuit, clamped, evidence.in_force[patterns], np.zeros_like(clamped))
    given = np.nan_to_num(evidence.values[rows] - circuit.centres)
    return gains, at_rest(circuit, gains, pattern, rows, given, np.zeros_like(given), max_steps)


def at_rest(
    circuit: Circuit,
    gains: Gains,
    pattern: Array,
    rows: Array,
    given: Array,
    probe: Array,
    max_steps: int,
) -> Run:
    n_cases, n = given.shape
    currents = np.zeros((n_cases, circuit.n_states))
    currents[:, :n] = given
    ranges = np.tile(circuit.ranges, (n_cases, circuit.n_populations // n))
    ranges[:, :n] = np.maximum(ranges[:, :n], np.abs(given))
    if twin.widening_of(circuit) == 0:
        whole = replace(circuit, damage=None)
        rehearsal = at_rest(whole, gains, pattern, rows, given, probe, MAX_STEPS)
        finish(whole, gains, rehearsal, TOLERANCE)
        ranges = rehearsal.ranges

    cells = (len(circuit.population.gains), n) if circuit.dynamics == "spiking" else (0, 0)
    return Run(
        pattern=pattern.astype(np.int64),
        seed=circuit.seed + 1_000_000_007 * rows.astype(np.int64),
        evidence=np.ascontiguousarray(given),
        probe=np.ascontiguousarray(probe),
        currents=currents,
        decoded=currents.copy(),
        totals=np.zeros_like(currents),
        ranges=ranges,
        voltages=np.tile(np.random.default_rng(circuit.seed).random(cells), (n_cases, 1, 1)),
        spikes=np.zeros((n_cases, *cells)),
        steps=np.zeros(n_cases, np.int64),
        step_limit=step_limits(circuit, gains, max_steps)[pattern],
        error=np.full(n_cases, np.inf),
        widenings=np.zeros(n_cases, np.int64),
    )


def step_limits(circuit: Circuit, gains: Gains, max_steps: int) -> Array:
    """When to give up: a case that is still off after many time constants will stay off."""
    follow = tempo_of(circuit).follow or 1
    following = (4 * circuit.model.depth + _TIME_CONSTANTS_ALLOWED) / follow
    with np.errstate(divide="ignore"):
        patience = np.inf if circuit.is_noisy else _TIME_CONSTANTS_ALLOWED / gains.decay + following
    solvable = np.minimum(gains.slowest, gains.slowest_constraint) > SINGULAR
    return np.where(solvable, np.minimum(patience, max_steps), 0).astype(np.int64)


def advance(circuit: Circuit, gains: Gains, run: Run, n_steps: int, tolerance: float) -> None:
    """Take up to ``n_steps`` more steps in each case that is not yet within tolerance."""
    neurons = _neurons(circuit)
    if neurons is None:
        with np.errstate(over="ignore", invalid="ignore"):  # The error estimate reports these.
            twin.advance(circuit, gains, run, n_steps, tolerance)
    else:
        wiring = circuit.wiring, circuit.design, circuit.model.variances
        kernel.advance(*wiring, neurons, gains, run, int(n_steps), float(tolerance))


def finish(
    circuit: Circuit,
    gains: Gains,
    run: Run,
    tolerance: float,
    after_slice: Callable[[Run], object] = lambda run: None,
) -> Array:
    """Run every case to its end, leaving its answer in ``decoded``. Returns the steps to settle."""
    if circuit.is_noisy:
        return _average(circuit, gains, run, after_slice)
    while n_running := np.count_nonzero((run.error > tolerance) & (run.steps < run.step_limit)):
        checks = _UPDATES_PER_SLICE // (circuit.n_neurons * n_running * kernel.STEPS_PER_CHECK)
        advance(circuit, gains, run, max(int(checks), 1) * kernel.STEPS_PER_CHECK, tolerance)
        after_slice(run)
    return run.steps


def _average(
    circuit: Circuit, gains: Gains, run: Run, after_slice: Callable[[Run], object]
) -> Array:
    """Average the later part of a noisy run, under a window with no edges to leave half a spike."""
    ends = np.linspace(0, run.step_limit.max(), _BLOCKS + 1).astype(int)
    blocks = np.empty((_BLOCKS, *run.totals.shape))
    for block, length in zip(blocks, np.diff(ends), strict=True):
        run.totals[:] = 0
        advance(circuit, gains, run, length, -1)
        block[:] = run.totals / max(length, 1)
        after_slice(run)
    window = np.hanning(_BLOCKS - _BLOCKS_SKIPPED) * np.diff(ends)[_BLOCKS_SKIPPED:]
    run.decoded[:] = np.einsum("b,bcs->cs", window / (window.sum() or 1), blocks[_BLOCKS_SKIPPED:])
    for case in np.flatnonzero(run.steps).tolist():
        run.error[case] = twin.error_estimate(circuit, gains.of(run.pattern[case]), run, case)

    n = len(circuit.ranges)
    stretches = blocks[..., :n].reshape(_BLOCKS // 5, 5, -1, n).mean(axis=1)
    jitter = np.diff(stretches[len(stretches) // 2 :], axis=0).std(axis=0)
    band = np.maximum(_SETTLED_BAND * run.ranges[:, :n], 5 * jitter)
    astray = (np.abs(stretches - run.decoded[:, :n]) > band).any(axis=2)
    return (astray * ends[5::5, None]).max(axis=0, initial=ends[5])


@lru_cache(maxsize=2)
def _neurons(circuit: Circuit) -> Neurons | None:
    """The kernel's view of the neurons, or None for those that only the twin can run."""
    population, tissue, spiking = circuit.population, circuit.tissue, circuit.dynamics == "spiking"
    own = (
        (tissue.gains.T, tissue.decoders.T) if spiking or circuit.damage else [np.empty((0, 0))] * 2
    )
    steepest = max(np.abs(own[0]).max(initial=0), np.abs(population.gains).max())
    largest_current = kernel.OVERDRIVE * steepest + np.abs(population.biases).max()
    if not spiking and (population.activation != "logistic" or largest_current > 700):
        return None
    return Neurons(
        population.gains,
        population.biases,
        population.decoders,
        frozen(own[0]),
        frozen(own[1]),
        float(tissue.rate_noise),
        spiking,
        circuit.integrating,
        tempo_of(circuit).lookahead,
        twin.widening_of(circuit),
    )
