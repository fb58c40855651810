"""The report on a circuit's inference."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from synaprior import plot
from synaprior.compilers.circuit import Circuit
from synaprior.dynamics.stopping import stopping_for
from synaprior.inference.comparison import case_tables
from synaprior.inference.settled import Settled
from synaprior.inference.simulation import simulate
from synaprior.models.gaussian.evidence import Evidence, prepare_evidence
from synaprior.models.gaussian.exact import ExactPosterior
from synaprior.plot.canvas import MOST_LABELS, axes
from synaprior.report.page import Page, Section

_CASES_SHOWN = 3
_POINTS_SHOWN = 20_000
_RASTER_STEPS, _RASTER_VARIABLES = 300, 4


def circuit_page(
    circuit: Circuit,
    result: Settled,
    cases: pd.DataFrame,
    labels: pd.DataFrame,
    conditions: Mapping[str, Any],
) -> Page:
    model, evidence = circuit.model, prepare_evidence(circuit.model, cases, **conditions)
    right = ExactPosterior(evidence).mean
    gaps = (result.mean - right).abs().max(axis=1, skipna=False).rename("largest difference")
    shown = list(case_tables(evidence, right, result, labels, _CASES_SHOWN))
    first = shown[0][1].set_index("variable")

    scatter = axes(None, xlabel="exact mean", ylabel="circuit's mean")
    scatter.axline((right.iat[0, 0],) * 2, slope=1, color="0.7", linewidth=1, zorder=0)
    plotted = np.argsort(-gaps.to_numpy())[: max(1, _POINTS_SHOWN // len(model.names))]
    xs, ys = (means.to_numpy()[plotted].ravel() for means in (right, result.mean))
    scatter.scatter(xs, ys, 12, rasterized=True)
    cut = f" The plot shows the {len(plotted):,} that differ most." * (len(plotted) < len(right))
    numbers = pd.Series(range(1, len(right) + 1), right.index, name="case")
    labels = labels.iloc[np.arange(len(right)) % len(labels)].set_axis(right.index)
    sections = [
        Section(
            "The network",
            "Shaded variables are given in case 1. Blue arcs have positive slopes.",
            [plot.graph(model, first.index[first["role"] != "inferred"])],
        ),
        _dynamics(circuit, *_first_question(evidence), first, int(result.steps.iloc[0])),
        Section(
            "Beside exact inference",
            "The error is the circuit's own estimate, in posterior sd. The largest difference "
            f"is in the variables' units. Up to {_CASES_SHOWN} cases follow in full.{cut}",
            [scatter],
            pd.concat([numbers, labels, result.statistics, gaps], axis=1),
        ),
        *(Section(title.rpartition(": ")[0], table=table) for title, table in shown),
    ]
    summary = (
        f"{circuit.n_neurons:,} {'damaged ' * bool(circuit.damage)}neurons with {circuit.dynamics} "
        f"dynamics code {len(model.names):,} variables. Cases settled: "
        f"{(result.status == 'settled').sum():,} of {len(right):,}. The largest difference from "
        f"exact inference is {gaps.max(skipna=False):.2g}."
    )
    return Page("Inference by a neural circuit", summary, sections)


def _first_question(evidence: Evidence) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Case 1 and its own conditions, since those may be tables with a row for each case."""
    names, measured, pattern = evidence.model.names, evidence.measured, evidence.pattern_of_case[0]
    values, n = evidence.values[0], len(names) - len(measured)
    forced, variances = evidence.intervened[pattern], evidence.variances(pattern)
    case = {names[i]: values[i] for i in np.flatnonzero((evidence.clamped[pattern] & ~forced)[:n])}
    sd = {}
    for sensor, i in enumerate(measured, n):
        if evidence.clamped[pattern, sensor]:
            case[names[i]], sd[names[i]] = values[sensor], np.sqrt(variances[sensor])
    do = {names[i]: values[i] for i in np.flatnonzero(forced)}
    return pd.DataFrame([case]), {"do": do, "evidence_sd": sd}


def _dynamics(
    circuit: Circuit,
    case: pd.DataFrame,
    conditions: Mapping[str, Any],
    answers: pd.DataFrame,
    steps: int,
) -> Section:
    inferred = answers["role"].isin(["inferred", "measured"])
    moved = ((answers["exact"] - circuit.centres) / circuit.ranges).abs()
    chosen = list((moved[inferred] if inferred.any() else moved).nlargest(MOST_LABELS).index)
    if not steps:
        return Section("The dynamics", "With case 1 the network is too stiff to simulate.")
    every = -(-steps // stopping_for(circuit.wiring, circuit.rule).records_shown)
    course = simulate(circuit, case, steps=steps, every=every, record=chosen, **conditions)
    figures = [plot.time_course(course)]
    for line, name in zip(list(figures[0].lines), chosen, strict=True):
        figures[0].plot(steps, answers.at[name, "exact"], "<", color=line.get_color())
    if course.spiking:
        few = chosen[:_RASTER_VARIABLES]
        spikes = simulate(circuit, case, steps=_RASTER_STEPS, record=few, rates=True, **conditions)
        figures.append(plot.raster(spikes))
    text = "The variables that move furthest in case 1. Arrowheads mark the exact means."
    return Section("The dynamics", text, figures)
