"""Recording a circuit's time course, under evidence that may change."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from synaprior import _limits
from synaprior._checks import Array, check_count
from synaprior._progress import progress
from synaprior.circuit import engine, twin
from synaprior.circuit.circuit import Circuit
from synaprior.circuit.kernel import Run
from synaprior.circuit.population import STEP_SECONDS
from synaprior.circuit.questions import pose
from synaprior.circuit.settling import settle
from synaprior.errors import InputError, NotSettledError
from synaprior.gaussian.evidence import Cases

_NOISY_STEPS = 1000


@dataclass(frozen=True, eq=False)
class TimeCourse:
    """A row per record. ``case`` is the position of the row of evidence then in force.

    ``error`` is the error estimate, which a noisy circuit has only for a whole ``settle``.
    ``rates`` maps each recorded variable to its neurons' rates, without any added noise. For
    spiking neurons they are in Hz, counted since the record before, and a step is 1 ms.
    """

    mean: pd.DataFrame
    case: pd.Series
    error: pd.Series
    rates: dict[str, pd.DataFrame]
    spiking: bool


def simulate(
    circuit: Circuit,
    cases: Cases = None,
    *,
    steps: int | None = None,
    every: int = 1,
    record: Sequence[str] | None = None,
    rates: bool = False,
    do: Cases = None,
    evidence_sd: Mapping[str, float] | None = None,
) -> TimeCourse:
    """Show the circuit each row of ``cases`` in turn, for ``steps`` steps, without resetting it.

    By default each row is held for as long as the slowest needs to settle. Only the variables
    in ``record`` are kept, once in ``every`` steps and at the end of each row. A noisy
    circuit's means are averages since the record before.
    """
    asked, evidence = pose(circuit, cases, do, evidence_sd)
    if steps is None and circuit.is_noisy:
        steps = _NOISY_STEPS
    elif steps is None:
        failure = "flag" if circuit.damage else "raise"
        settled = settle(circuit, cases, do=do, evidence_sd=evidence_sd, on_failure=failure)
        steps = int(settled.steps.to_numpy().max(initial=1))
    check_count("steps", steps, 1)
    check_count("every", every, 1)
    names = (
        circuit.model.names if record is None else [record] if isinstance(record, str) else record
    )
    watched = np.array(circuit.model.index.find_each(names, "variable"), int)
    n_cases, n_records = len(evidence.values), len(evidence.values) * -(-steps // every) + 1
    size = len(circuit.population.gains) * rates
    if n_cases == 0 or n_records * (len(watched) * (1 + size) + 3) > _limits.RESULT_VALUES:
        raise InputError(
            f"{n_cases:,} cases make {n_records:,} records, and there must be from 1 to "
            f"{_limits.RESULT_VALUES:,} values in all; record fewer variables, or less often"
        )

    means, activity = np.empty((n_records, len(watched))), np.zeros((n_records, len(watched), size))
    times, shown, errors = (
        np.zeros(n_records, int),
        np.zeros(n_records, int),
        np.full(n_records, np.nan),
    )
    at, run = 0, None
    with progress("simulating", total=n_records) as bar:
        for case in range(n_cases):
            gains, fresh = engine.start(asked, evidence, np.array([case]), engine.MAX_STEPS)
            if fresh.step_limit[0] == 0:
                raise NotSettledError(f"row {case + 1}: the network is too stiff to simulate")
            if run is None:
                means[0] = fresh.decoded[0, watched]
                if rates and asked.dynamics != "spiking":
                    activity[0] = _activity(asked, fresh, watched, 0)
            run = fresh if run is None else _carried_on(run, fresh)
            run.step_limit[:] = (case + 1) * steps
            while length := min(every, int(run.step_limit[0] - run.steps[0])):
                run.totals[:], run.spikes[:], run.error[:] = 0, 0, np.inf
                engine.advance(asked, gains, run, length, -1)
                run.steps[:] = times[at] + length  # Even if it blew up on the way.
                at += 1
                means[at] = (run.totals / length if asked.is_noisy else run.decoded)[0, watched]
                times[at], shown[at] = run.steps[0], case
                errors[at] = np.nan if asked.is_noisy else run.error[0]
                if rates:
                    activity[at] = _activity(asked, run, watched, length)
                bar.update()

    index, columns = pd.Index(times, name="step"), circuit.model.columns[watched]
    return TimeCourse(
        pd.DataFrame(asked.centres[watched] + means, index, columns),
        pd.Series(shown, index),
        pd.Series(errors, index),
        {name: pd.DataFrame(activity[:, k], index) for k, name in enumerate(columns) if rates},
        circuit.dynamics == "spiking",
    )


def _carried_on(run: Run, fresh: Run) -> Run:
    return run._replace(evidence=fresh.evidence, ranges=np.maximum(run.ranges, fresh.ranges))


def _activity(circuit: Circuit, run: Run, watched: Array, n_steps: int) -> Array:
    alive = circuit.tissue.alive[watched]
    if circuit.dynamics == "spiking":
        return alive * run.spikes[0].T[watched] / (n_steps * STEP_SECONDS)
    return alive * twin.rates(circuit, run, 0, watched)
