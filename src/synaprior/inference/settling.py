"""Putting questions to a circuit, and saying how far to trust the answers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from synaprior.compilers.circuit import Circuit
from synaprior.dynamics.stopping import stopping_for
from synaprior.inference.batches import Watch, in_batches, thread_count
from synaprior.inference.failures import require_settled
from synaprior.inference.probing import Probing, posterior_sd
from synaprior.inference.questions import answers, ask, positions_of
from synaprior.models.gaussian.evidence import Cases
from synaprior.models.gaussian.sensors import EvidenceSd
from synaprior.neurons.neuron import STEP_SECONDS
from synaprior.support.checks import Indices, check_choice


@dataclass(frozen=True, eq=False)
class Settled:
    """A circuit's answers, a row per case.

    ``error`` bounds the worst distance of any variable from the exact mean, beyond rounding, in
    posterior sd, which is never more than the prior sd. ``status`` is ``"settled"`` when that is
    within the tolerance, and ``"unsettled"`` otherwise. A variable whose population is dead has
    NaN as its mean. ``widenings`` counts the times that a range grew to avoid saturation.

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
    evidence_sd: EvidenceSd = None,
    duration: float | None = None,
    tolerance: float | None = None,
    max_steps: int | None = None,
    on_failure: str = "raise",
    n_jobs: int | None = None,
) -> Settled:
    """Clamp each case's evidence, run the neurons until they settle, and decode the means.

    ``cases`` is a DataFrame, with NaN for unobserved, or one dict. ``do`` sets variables by
    intervention, and ``evidence_sd`` gives the measurement noise of any uncertain evidence:
    a dict, or a table like ``cases``. ``sd`` asks for the posterior sd of all variables, or of
    those named.

    A rate circuit stops at an error estimate of ``tolerance``, by default 1e-5 posterior sd.
    A spiking or noisy one runs for ``duration`` seconds, by default 5, and must come within 0.1.
    A case that does not settle raises ``NotSettledError``, unless ``on_failure="flag"``. Cases
    are shared among ``n_jobs`` threads, one per core by default, which changes no result.
    """
    check_choice("on_failure", on_failure, ("raise", "flag"))
    n_threads, question = thread_count(n_jobs), ask(circuit, cases, do, evidence_sd)
    evidence, wiring, columns = question.evidence, question.circuit.wiring, circuit.model.columns
    if sd is not False:
        chosen = np.arange(len(columns)) if sd is True else positions_of(circuit, sd)
    stopping = stopping_for(wiring, tolerance, max_steps, duration)
    n_cases = len(evidence.values)
    means, (error, output) = np.empty(evidence.values.shape), np.zeros((2, n_cases))
    steps, widenings, settled_at = np.empty((3, n_cases), np.int64)

    def settle_batch(rows: Indices, watch: Watch) -> None:
        run = question.start(rows, question.job(n_cases, watch))
        settled_at[rows], state = stopping.finish(run), run.state
        if on_failure == "raise":
            require_settled(run, stopping, evidence.model.names, lambda k: f"row {rows[k] + 1}")
        means[rows] = answers(run, state.decoded)
        steps[rows], error[rows], widenings[rows] = state.steps, state.error, state.widenings
        if state.output.size:
            output[rows] = (state.output * wiring.alive.T).sum(axis=(1, 2))

    by_pattern = np.argsort(evidence.pattern_of_case, kind="stable")
    in_batches(by_pattern, stopping.batch_size(wiring), settle_batch, n_threads, "settling")

    index = evidence.index
    means = np.where(np.isnan(evidence.values), means, evidence.values)[:, : len(columns)]
    settled, extras = error <= stopping.tolerance, {}
    if sd is not False:
        spreads, sound = posterior_sd(Probing(question, stopping, on_failure), chosen, n_threads)
        extras["sd"], settled = pd.DataFrame(spreads, index, columns[chosen]), settled & sound
    if wiring.neuron.spiking:
        neuron_steps = max(wiring.alive.sum(), 1) * stopping.max_steps
        extras["spike_count"] = pd.Series(output.astype(np.int64), index)
        extras["mean_rate"] = pd.Series(wiring.neuron.in_unit(output / neuron_steps), index)
        extras["settling_time"] = pd.Series(settled_at * STEP_SECONDS, index)
    return Settled(
        mean=pd.DataFrame(means, index, columns),
        status=pd.Series(np.where(settled, "settled", "unsettled"), index),
        steps=pd.Series(steps, index),
        error=pd.Series(error, index),
        widenings=pd.Series(widenings, index),
        **extras,
    )
