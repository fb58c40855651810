"""Posterior covariances, read from the circuit's response to a small steady input.

An input f to variable i moves the fixed point by ``f J^-1 e_i``, which is a column of the
posterior covariance. The shift depends on which variables are clamped and not on their values,
so it is measured with them clamped at their centres, where the circuit otherwise rests.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from synaprior._checks import Array
from synaprior.circuit import engine
from synaprior.circuit.batches import Watcher, in_batches, require_settled
from synaprior.circuit.circuit import Circuit
from synaprior.circuit.engine import Budget
from synaprior.circuit.gains import set_gains, tempo_of
from synaprior.circuit.questions import pose_one
from synaprior.gaussian.evidence import Cases, Evidence


def covariance(
    circuit: Circuit,
    case: Cases,
    variables: Sequence[str],
    *,
    do: Cases = None,
    evidence_sd: Mapping[str, float] | None = None,
) -> pd.DataFrame:
    """The posterior covariance among some variables, for one case."""
    asked, evidence = pose_one(circuit, case, do, evidence_sd)
    chosen = np.array(circuit.model.index.find_each(variables, "variable"), int)
    matrix, budget = np.zeros((len(chosen),) * 2), engine.budget_for(asked)

    def probe(items: Array, watch: Watcher) -> None:
        patterns = np.zeros_like(items)
        shifts, _ = _responses(asked, evidence, patterns, chosen[items], budget, "raise", watch)
        matrix[items] = shifts[:, chosen]

    in_batches(asked, np.flatnonzero(~evidence.clamped[0, chosen]), probe, None, "probing")
    names = circuit.model.columns[chosen]
    return pd.DataFrame((matrix + matrix.T) / 2, names, names)


def posterior_sd(
    circuit: Circuit,
    evidence: Evidence,
    chosen: Array,
    budget: Budget,
    on_failure: str,
    n_jobs: int | None,
) -> tuple[Array, Array]:
    """The chosen variables' sd in each case, and whether all of that case's probes settled."""
    variances = np.zeros((len(evidence.clamped), len(chosen)))
    settled = np.ones(variances.shape, bool)

    def probe(items: Array, watch: Watcher) -> None:
        patterns, places = items.T
        shifts, settled[patterns, places] = _responses(
            circuit, evidence, patterns, chosen[places], budget, on_failure, watch
        )
        variances[patterns, places] = shifts[np.arange(len(items)), chosen[places]]

    in_batches(circuit, np.argwhere(~evidence.clamped[:, chosen]), probe, n_jobs, "probing")
    sd = np.sqrt(np.where(variances >= 0, variances, np.nan))
    return sd[evidence.pattern_of_case], np.all(settled[evidence.pattern_of_case], axis=1)


def _responses(
    circuit: Circuit,
    evidence: Evidence,
    patterns: Array,
    variables: Array,
    budget: Budget,
    on_failure: str,
    watch: Watcher,
) -> tuple[Array, Array]:
    """Every variable's shift per unit of input to each of ``variables``, a row for each."""
    each, probed = np.arange(len(variables)), np.zeros((len(variables), len(circuit.ranges)), bool)
    probed[each, variables] = True
    gains = set_gains(circuit, evidence.clamped[patterns], evidence.in_force[patterns], probed)
    # An input that would move the variable by about one sd if its neighbours held still.
    stiff_sd = np.sqrt(gains.step[probed] / tempo_of(circuit).loop_gain)
    inputs = probed / stiff_sd[:, None]
    run = engine.at_rest(circuit, gains, each, variables, 0 * inputs, inputs, budget.max_steps)
    engine.finish(circuit, gains, run, budget.tolerance, watch)
    if on_failure == "raise":
        names = circuit.model.names
        require_settled(circuit, gains, run, budget, lambda k: f"the sd of '{names[variables[k]]}'")
    shifts = run.decoded[:, : probed.shape[1]]
    # A variable that exact equations pin down does not respond, to within the tolerance.
    pinned = np.abs(shifts[probed]) < np.minimum(2 * run.error, budget.tolerance) * stiff_sd
    return shifts * (stiff_sd * ~pinned)[:, None], run.error <= budget.tolerance
