"""Putting questions to a circuit, and saying how far to trust the answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from synaprior._checks import Array, check_choice
from synaprior.circuit import engine
from synaprior.circuit.batches import Watcher, in_batches, require_settled
from synaprior.circuit.circuit import Circuit
from synaprior.circuit.population import STEP_SECONDS
from synaprior.circuit.probing import posterior_sd
from synaprior.circuit.questions import pose
from synaprior.gaussian.evidence import Cases


@dataclass(frozen=True, eq=False)
class Settled:
    """A circuit's answers, a row per case.

    ``error`` estimates the worst distance of any variable from the exact mean, in posterior
    sd, which is never more than the prior sd. ``status`` is ``"settled"`` when that is within
    the tolerance, and ``"unsettled"`` otherwise. ``widenings`` counts the times that a
    population's range grew to avoid saturation.

    A spiking circuit also gives ``spike_count``, ``mean_rate`` in Hz, and ``settling_time``:
    the seconds until every variable stayed at the answer, to within its own jitter or 2.5% of
    its range, rounded up to a fortieth of the duration.
    """

    mean: pd.DataFrame
    status: pd.Series
    steps: pd.Series
    error: pd.Series
    widenings: pd.Series
    sd: pd.DataFrame | None = None
    spike_count: pd.Series | None = None
    mean_rate: pd.Series | None = None
    settling_time: pd.Series | None = None

    @property
    def statistics(self) -> pd.DataFrame:
        """Everything that is one value per case."""
        return pd.DataFrame({k: v for k, v in vars(self).items() if isinstance(v, pd.Series)})

    def summary(self, row: int = 0) -> str:
        """One case's status in words."""
        case = {k: v.iloc[row] for k, v in vars(self).items() if isinstance(v, pd.Series)}
        text = "{status} after {steps:,} steps, error estimate {error:.1e} sd"
        if self.spike_count is not None:
            text += ", {spike_count:,} spikes at {mean_rate:.0f} Hz, steady by {settling_time:g} s"
        return text.format(**case)


def settle(
    circuit: Circuit,
    cases: Cases = None,
    *,
    sd: bool | Sequence[str] = False,
    do: Cases = None,
    evidence_sd: Mapping[str, float] | None = None,
    duration: float | None = None,
    tolerance: float | None = None,
    max_steps: int | None = None,
    on_failure: str = "raise",
    n_jobs: int | None = None,
) -> Settled:
    """Clamp each case's evidence, run the neurons until they settle, and decode the means.

    ``cases`` is a DataFrame, with NaN for unobserved, or one dict. ``do`` sets variables by
    intervention, and ``evidence_sd`` gives the measurement noise of any uncertain evidence.
    ``sd`` asks for the posterior sd of all variables, or of those named.

    A rate circuit stops at an error estimate of ``tolerance``, by default 1e-5 posterior sd.
    A spiking or noisy one runs for ``duration`` seconds, by default 5, and must come within 0.1.
    A case that does not settle raises ``NotSettledError``, unless ``on_failure="flag"``. Cases
    are shared among ``n_jobs`` threads, one per core by default, which changes no result.
    """
    check_choice("on_failure", on_failure, ("raise", "flag"))
    asked, evidence = pose(circuit, cases, do, evidence_sd)
    budget = engine.budget_for(asked, tolerance, max_steps, duration)
    n_cases, n = evidence.values.shape
    means, error = np.empty((n_cases, n)), np.empty(n_cases)
    steps, widenings, spikes, settled_at = np.empty((4, n_cases), np.int64)

    def settle_batch(rows: Array, watch: Watcher) -> None:
        gains, run = engine.start(asked, evidence, rows, budget.max_steps)
        settled_at[rows] = engine.finish(asked, gains, run, budget.tolerance, watch)
        if on_failure == "raise":
            require_settled(asked, gains, run, budget, lambda case: f"row {rows[case] + 1}")
        means[rows] = asked.centres + run.decoded[:, :n]
        steps[rows], error[rows], widenings[rows] = run.steps, run.error, run.widenings
        if asked.dynamics == "spiking":
            spikes[rows] = (run.spikes * asked.tissue.alive.T).sum(axis=(1, 2))

    by_pattern = np.argsort(evidence.pattern_of_case, kind="stable")
    in_batches(asked, by_pattern, settle_batch, n_jobs, "settling")

    index, columns = evidence.index, circuit.model.columns
    means = np.where(np.isnan(evidence.values), means, evidence.values)[:, : len(columns)]
    settled, extras = error <= budget.tolerance, {}
    if sd is not False:
        names = columns if sd is True else [sd] if isinstance(sd, str) else sd
        chosen = np.array(circuit.model.index.find_each(names, "variable"), int)
        spreads, sound = posterior_sd(asked, evidence, chosen, budget, on_failure, n_jobs)
        extras["sd"], settled = pd.DataFrame(spreads, index, columns[chosen]), settled & sound
    if asked.dynamics == "spiking":
        neuron_seconds = max(asked.tissue.alive.sum(), 1) * budget.max_steps * STEP_SECONDS
        extras["spike_count"] = pd.Series(spikes, index)
        extras["mean_rate"] = pd.Series(spikes / neuron_seconds, index)
        extras["settling_time"] = pd.Series(settled_at * STEP_SECONDS, index)
    return Settled(
        mean=pd.DataFrame(means, index, columns),
        status=pd.Series(np.where(settled, "settled", "unsettled"), index),
        steps=pd.Series(steps, index),
        error=pd.Series(error, index),
        widenings=pd.Series(widenings, index),
        **extras,
    )
