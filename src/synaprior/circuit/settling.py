"""Putting questions to a circuit, and saying how far to trust the answers."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Event

import numpy as np
import pandas as pd

from synaprior._checks import Array, check_choice, check_count, check_number
from synaprior._progress import progress
from synaprior.circuit import engine
from synaprior.circuit.compiler import Circuit
from synaprior.circuit.gains import Gains
from synaprior.circuit.kernel import Run
from synaprior.errors import InputError, NotSettledError
from synaprior.gaussian.evidence import Cases, gather_evidence

TOLERANCE = 1e-5
MAX_STEPS = 5_000_000
_POPULATIONS_PER_BATCH = 12_000


@dataclass(frozen=True, eq=False)
class Settled:
    """A circuit's answers, a row per case.

    ``error`` estimates the worst distance of any variable from the exact mean, in posterior
    sd, which is never more than the prior sd. ``status`` is ``"settled"`` when that is within
    the tolerance, and ``"unsettled"`` otherwise. ``widenings`` counts the times that a
    population's range grew to avoid saturation.
    """

    mean: pd.DataFrame
    status: pd.Series
    steps: pd.Series
    error: pd.Series
    widenings: pd.Series

    def summary(self, row: int = 0) -> str:
        """One case's status in words."""
        return (
            f"{self.status.iloc[row]} after {self.steps.iloc[row]:,} steps, "
            f"error estimate {self.error.iloc[row]:.1e} sd"
        )


def settle(
    circuit: Circuit,
    cases: Cases = None,
    *,
    tolerance: float = TOLERANCE,
    max_steps: int = MAX_STEPS,
    on_failure: str = "raise",
    n_jobs: int | None = None,
) -> Settled:
    """Clamp each case's evidence, run the neurons until they settle, and decode the means.

    ``cases`` is a DataFrame, with NaN for unobserved, or one dict. A case that does not
    settle raises ``NotSettledError``, unless ``on_failure="flag"``. Cases are shared among
    ``n_jobs`` threads, one per core by default, which changes no result.
    """
    if not isinstance(circuit, Circuit):
        raise InputError(f"circuit is a {type(circuit).__name__}; get one from compile_circuit")
    check_number("tolerance", tolerance, positive=True)
    check_count("max_steps", max_steps, 1)
    check_choice("on_failure", on_failure, ("raise", "flag"))
    if n_jobs is not None:
        check_count("n_jobs", n_jobs, 1)
    evidence = gather_evidence(circuit.model, cases)
    n_cases, n = evidence.values.shape
    means, error = np.empty((n_cases, n)), np.empty(n_cases)
    steps, widenings = np.empty(n_cases, np.int64), np.empty(n_cases, np.int64)
    stopped = Event()

    def show(run: Run) -> None:
        if stopped.is_set():
            raise KeyboardInterrupt
        bar.set_postfix_str(f"step {run.steps.max():,}, error {run.error.max():.1e}", False)
        bar.update(0)

    def settle_batch(rows: Array) -> None:
        gains, run = engine.start(circuit, evidence, rows, max_steps)
        engine.finish(circuit, gains, run, tolerance, show)
        if on_failure == "raise":
            require_settled(circuit, gains, run, rows, tolerance, max_steps)
        means[rows] = circuit.centres + run.decoded[:, :n]
        steps[rows], error[rows], widenings[rows] = run.steps, run.error, run.widenings
        bar.update(len(rows))

    size = max(1, _POPULATIONS_PER_BATCH // circuit.n_populations)
    by_pattern = np.argsort(evidence.pattern_of_case, kind="stable")
    batches = [by_pattern[first : first + size] for first in range(0, n_cases, size)]
    with (
        progress("settling", total=n_cases, unit="case", miniters=0) as bar,
        ThreadPoolExecutor(n_jobs or os.cpu_count()) as pool,
    ):
        try:
            list((pool.map if len(batches) > 1 else map)(settle_batch, batches))
        finally:
            stopped.set()

    means = np.where(np.isnan(evidence.values), means, evidence.values)
    index = evidence.index
    return Settled(
        mean=pd.DataFrame(means, index, circuit.model.columns),
        status=pd.Series(np.where(error <= tolerance, "settled", "unsettled"), index),
        steps=pd.Series(steps, index),
        error=pd.Series(error, index),
        widenings=pd.Series(widenings, index),
    )


def require_settled(
    circuit: Circuit, gains: Gains, run: Run, rows: Array, tolerance: float, max_steps: int
) -> None:
    """Raise for the first case that is not within tolerance, giving the likely cause."""
    for case in np.flatnonzero(~(run.error <= tolerance)):
        time_constant = 1 / max(gains.decay[run.pattern[case]], 1e-300)
        if run.step_limit[case] == 0:
            cause = (
                "With this evidence the network is too stiff for float64 neurons: look for "
                "variances that are nearly zero (make them 0) or nearly flat"
            )
        elif run.steps[case] >= max_steps:
            cause = f"It needs about {15 * time_constant:,.0f} steps, so raise max_steps"
        else:
            cause = (
                f"The loop amplifies the neurons' decoding error of "
                f"{circuit.population.decoding_error:.0e}, and more steps would not help: "
                "raise the tolerance, or n_neurons if it is below 20"
            )
        if circuit.dynamics == "paper":
            cause += ", or use dynamics 'fast', since Eq. 13 is slow on stiff networks"
        raise NotSettledError(
            f"row {rows[case] + 1}: the circuit did not settle; after {run.steps[case]:,} steps "
            f"its error estimate is {run.error[case]:.2g} sd, above {tolerance:g}. {cause}"
        )
