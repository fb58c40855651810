"""The report on a circuit's inference."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

import pandas as pd

from synaprior import plot
from synaprior.circuit.circuit import Circuit
from synaprior.circuit.comparison import beside_exact
from synaprior.circuit.settling import Settled
from synaprior.circuit.simulation import simulate
from synaprior.gaussian.exact import exact
from synaprior.plot.canvas import MOST_LABELS, axes
from synaprior.report.page import Page, Section

_CASES_SHOWN = 3
_RECORDS, _NOISY_RECORDS = 200, 40
_RASTER_STEPS, _RASTER_VARIABLES = 300, 4


def circuit_page(
    circuit: Circuit,
    result: Settled,
    cases: pd.DataFrame,
    labels: pd.DataFrame,
    conditions: Mapping[str, Any],
) -> Page:
    model, right = circuit.model, exact(circuit.model, cases, **conditions).mean
    gaps = (result.mean - right).abs().max(axis=1, skipna=False).rename("largest difference")
    shown = list(islice(beside_exact(model, result, cases, labels, conditions), _CASES_SHOWN))
    first = shown[0][1].set_index("variable")

    scatter = axes(None, xlabel="exact mean", ylabel="circuit's mean")
    scatter.axline((right.iat[0, 0],) * 2, slope=1, color="0.7", linewidth=1, zorder=0)
    scatter.scatter(right.to_numpy().ravel(), result.mean.to_numpy().ravel(), 12, rasterized=True)
    numbers = pd.Series(range(1, len(cases) + 1), name="case")
    sections = [
        Section(
            "The network",
            "Shaded variables are given in case 1. Blue arcs have positive slopes.",
            [plot.graph(model, first.index[first["role"] != "inferred"])],
        ),
        _dynamics(circuit, cases[:1], conditions, first, int(result.steps.iloc[0])),
        Section(
            "Beside exact inference",
            "The error is the circuit's own estimate, in posterior sd. The largest difference "
            f"is in the variables' units. Up to {_CASES_SHOWN} cases follow in full.",
            [scatter],
            pd.concat([numbers, labels, result.statistics, gaps], axis=1),
        ),
        *(Section(title.rpartition(": ")[0], table=table) for title, table in shown),
    ]
    summary = (
        f"{circuit.n_neurons:,} {'damaged ' * bool(circuit.damage)}neurons with {circuit.dynamics} "
        f"dynamics code {len(model.names):,} variables. Cases settled: "
        f"{(result.status == 'settled').sum():,} of {len(cases):,}. The largest difference from "
        f"exact inference is {gaps.max(skipna=False):.2g}."
    )
    return Page("Inference by a neural circuit", summary, sections)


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
    every = -(-steps // (_NOISY_RECORDS if circuit.is_noisy else _RECORDS))
    course = simulate(circuit, case, steps=steps, every=every, record=chosen, **conditions)
    figures = [plot.time_course(course)]
    for line, name in zip(list(figures[0].lines), chosen, strict=True):
        figures[0].plot(steps, answers.at[name, "exact"], "<", color=line.get_color())
    if circuit.dynamics == "spiking":
        few = chosen[:_RASTER_VARIABLES]
        spikes = simulate(circuit, case, steps=_RASTER_STEPS, record=few, rates=True, **conditions)
        figures.append(plot.raster(spikes))
    text = "The variables that move furthest in case 1. Arrowheads mark the exact means."
    return Section("The dynamics", text, figures)
