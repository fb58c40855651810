"""What a tracker expected of each row, before it saw it."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from synaprior.codes.circuit import Circuit
from synaprior.codes.question import Conditions, rows_for
from synaprior.codes.tracker import Options, Tracker, only_inputs
from synaprior.models.streams.steps import Steps, inputs_of
from synaprior.verbs.tracking.state import TrackState, advance


class Predictions(NamedTuple):
    mean: pd.DataFrame
    sd: pd.DataFrame
    error: pd.DataFrame


def predictions(
    circuit: Circuit,
    tracker: Tracker,
    options: Options,
    steps: Steps,
    start: TrackState,
    tolerance: float,
) -> Predictions:
    """The stream is run again. Before each row, a copy of the belief is run on with no evidence."""
    model, index = circuit.model, tracker.index
    inputs = only_inputs(model, Conditions(steps.table, steps.conditions[0]), index)
    blind = type(tracker)(circuit, inputs, options)
    streams = steps.streams_for(len(index))
    answers, errors = np.empty((len(index), blind.n_answers)), np.empty(len(index))
    for k in range(len(start.labels)):
        now = start.only([k])
        for row in streams.rows_of(k)[:, None]:
            answers[row], _, errors[row] = advance(circuit, blind, now.only([0]), 0, row)
            advance(circuit, tracker, now, 0, row)
    answers[errors > tolerance] = np.nan
    found = blind.tables(answers)
    mean = pd.DataFrame(found.get("mean"), index)
    table = rows_for(steps.table, index).rename(
        columns=lambda name: model.names[model.index.find(name)]
    )
    seen = table[table.columns.drop(inputs_of(model), errors="ignore").intersection(mean.columns)]
    mean, sd = mean[seen.columns], pd.DataFrame(found.get("sd"), index).reindex_like(seen)
    error = model.differences(seen.apply(pd.to_numeric, errors="coerce").astype(float), mean)
    return Predictions(*map(steps.own_rows, (mean, sd, error)))
