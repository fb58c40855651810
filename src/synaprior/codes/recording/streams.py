"""Recording a circuit as it follows a stream. A trial is the whole stream, and a case is a row."""

import numpy as np
import pandas as pd

from synaprior.cells.neuron import STEP_SECONDS
from synaprior.codes.circuit import Circuit
from synaprior.codes.question import Conditions, Fields
from synaprior.codes.recording.activity import Electrodes
from synaprior.codes.recording.labels import neuron_table
from synaprior.codes.recording.trials import Trials
from synaprior.codes.tracker import Options, Readings, Stretch, Tracker, only_inputs
from synaprior.support.batches import Watch, in_batches
from synaprior.support.checks import Indices

_SECONDS, _SPIKING_SECONDS = 0.1, 5.0


def recorded_stream(
    kind: type[Tracker], circuit: Circuit, conditions: Conditions, trials: Trials
) -> Fields:
    """Before each row's onset, the cells run on the last row's belief and any known inputs."""
    wiring, spikes = circuit.wiring, circuit.wiring.neuron.spiking
    before, after = trials.lasting(_SPIKING_SECONDS if spikes else _SECONDS)
    options = Options(duration=len(after) * STEP_SECONDS if spikes else None)
    tracker = kind(circuit, conditions, options)
    n_rows, n_runs = len(tracker.index), trials.n_trials if circuit.varies else 1
    trials.index(n_rows, tracker.n_answers)
    stretches = [(after, tracker)]
    if before:
        inputs = only_inputs(circuit.model, conditions, tracker.index)
        stretches.insert(0, (before, kind(circuit, inputs, options)))
    electrodes = Electrodes(
        wiring, neuron_table(circuit, trials.variables), n_rows, trials.n_trials
    )
    electrodes.check_room(n_rows * n_runs * after.stop)
    found = Readings(np.empty((n_runs, n_rows, tracker.n_answers)), *np.empty((2, n_runs, n_rows)))
    seeds = np.random.default_rng(trials.seed).integers(2**31, size=1 + n_runs).tolist()

    def follow(runs: Indices, watch: Watch) -> None:
        (trial,), (belief, reference) = runs, np.zeros((2, tracker.belief_size))
        for row in range(n_rows):
            stretch = Stretch(np.array([row]), row, seeds[1 + trial])
            for steps, shown in stretches:
                activity = shown.activity(wiring, belief.copy(), stretch, len(steps))
                electrodes.keep(row, trial, steps, activity)
            for whole, part in zip(
                found, tracker.judged(wiring, belief, reference, stretch), strict=True
            ):
                whole[trial, row] = part[0]
            watch()

    in_batches(np.arange(n_runs), 1, follow, trials.n_threads, "recording")
    whole = Stretch(np.arange(n_rows), 0, seeds[0])
    right = tracker.follow(tracker.reference or wiring, np.zeros(tracker.belief_size), whole)
    tables, errors = [tracker.tables(own) for own in found.answers], found.error.T.ravel()
    by_case = np.arange(n_runs * n_rows).reshape(n_runs, n_rows).T.ravel()

    def stacked(each: list[Fields]) -> Fields:
        names = (name for name, table in each[0].items() if isinstance(table, pd.DataFrame))
        return {name: pd.concat([own[name] for own in each]).iloc[by_case] for name in names}

    answers = stacked(tables) | {
        "densities": stacked([own.get("densities", {}) for own in tables]),
        "status": pd.Series(tracker.grades(errors, tracker.tolerance)),
        "error": pd.Series(errors),
    }
    return trials.results(electrodes, after.stop, tracker.tables(right.answers)["mean"], answers)
