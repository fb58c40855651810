"""What is measured of a circuit, over repeated trials of some cases."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from synaprior.cells.neuron import STEP_SECONDS
from synaprior.codes.circuit import Circuit
from synaprior.codes.code import code_of
from synaprior.codes.cortical.viewing_time import reading_windows, settling_step
from synaprior.codes.question import positions_of
from synaprior.errors import InputError
from synaprior.reference.exact import exact
from synaprior.support.checks import Floats, Mask
from synaprior.support.circular import WIDEST, of_mixture, wrapped
from synaprior.verbs.comparison import compare
from synaprior.verbs.experiments.psychometric import FAILED
from synaprior.verbs.settling import settle
from synaprior.verbs.simulation import simulate

MEASURES = ("bias", "variability", "settling_time", "mean_rate", "settled", "answered")
_N_RECORDS, _N_PRIOR_DRAWS = 400, 10_000
_BAND = 0.01  # In the answers' unit. An answer this near the final one counts as reached.


class Task(NamedTuple):
    """The cases, and their right answers."""

    cases: pd.DataFrame
    conditions: dict[str, Any]  # The same for every case.
    running: dict[str, Any]  # The other arguments of settle.
    answer: str  # The attribute of a result that holds the answers.
    right: pd.DataFrame
    counted: Mask  # [case, answer]
    scale: Floats  # Of each answer.
    unit: str
    is_angle: Mask

    def gaps(self, result: Any, right: Floats) -> Floats:
        found = getattr(result, self.answer)[self.right.columns].to_numpy(float)
        return wrapped(found.reshape(-1, *right.shape) - right, self.is_angle) / self.scale


def task_for(
    circuit: Circuit, cases: pd.DataFrame, readout: Any, conditions: Any, running: Any
) -> Task:
    """The right answers are the exact ones. Where there are none, they are the intact circuit's."""
    model, given = circuit.model, {k: v for k, v in conditions.items() if v is not None}
    comparison, answer = compare(model, cases, given), code_of(circuit).answer(model)
    known = comparison.posterior or settle(replace(circuit, damage=None), cases, **given, **running)
    right = getattr(known, answer).select_dtypes("number")
    owners = model.columns.get_indexer(right.columns.get_level_values(0))
    roles = np.array([comparison.roles(row)[owners] for row in range(len(cases))])
    counted = np.isin(roles, ("inferred", "measured"))
    if readout is not None:
        counted = counted & np.isin(owners, positions_of(circuit, readout))
    scale, unit = _scale(model, right.columns, answer)
    counted = counted & (scale > 0)
    if not counted.any():
        raise InputError(
            "the cases leave nothing to measure; as readout, name a variable that is inferred"
        )
    scale = np.where(scale > 0, scale, 1)
    return Task(cases, given, running, answer, right, counted, scale, unit, model.is_angle[owners])


def measure(circuit: Circuit, task: Task, trials: int) -> dict[str, float]:
    """A quiet circuit is the same on every trial, and gets one."""
    n = trials if circuit.varies else 1
    cases = pd.concat([task.cases] * n, ignore_index=True)
    result = settle(circuit, cases, **task.conditions, **task.running, on_failure="flag")
    gaps = task.gaps(result, task.right.to_numpy())[:, task.counted]  # [trial, answer]
    answered, bias, variability = np.isfinite(gaps).all(axis=0), np.nan, np.nan
    if answered.any():
        gaps = gaps[:, answered]
        with np.errstate(over="ignore", invalid="ignore"):
            variance = gaps.var(axis=0, ddof=1).mean() if n > 1 else 0.0
            # The mean of a few noisy trials strays even with no bias, so that much is taken off.
            bias = np.sqrt(np.maximum((gaps.mean(axis=0) ** 2).mean() - variance / n, 0))
        variability = np.sqrt(variance)
    is_tuned = circuit.code == "population" and task.answer == "mean"
    # A sampler's first draw is as good as its last, and tuned rate cells have no course of means.
    if circuit.code == "sampling" or (is_tuned and result.settling_time is None):
        seconds = rate = np.nan
    elif result.settling_time is None:
        courses = [
            _time_and_rate(circuit, task, k, result.steps[k]) for k in range(len(task.cases))
        ]
        seconds, rate = pd.DataFrame(courses).mean()
    else:
        seconds, rate = result.settling_time.mean(), result.statistics["mean_rate"].mean()
    settled = 1 - result.status.isin(FAILED).mean()
    seconds = seconds if answered.any() else np.nan
    values = bias, variability, seconds, rate, settled, answered.mean()
    return dict(zip(MEASURES, map(float, values), strict=True))


def _time_and_rate(circuit: Circuit, task: Task, row: int, steps: int) -> tuple[float, float]:
    """Of a circuit with no spikes: when it reached its own answer, right or wrong, and the mean
    activity of its living cells there.
    """
    if not (steps and task.counted[row].any() and circuit.wiring.alive.any()):
        return np.nan, np.nan
    case, every = task.cases.iloc[[row]], -(-int(steps) // _N_RECORDS)
    course = simulate(circuit, case, steps=int(steps), every=every, rates=True, **task.conditions)
    path = task.gaps(course, task.right.to_numpy()[row])[1:, task.counted[row]]
    ends = course.case.index.to_numpy()
    reached = settling_step(path, reading_windows(ends), ends, _BAND)
    pools = [cells for by_pool in course.cells.values() for cells in by_pool.values()]
    rate = np.hstack(pools)[len(ends) // 2 :].mean() / circuit.wiring.alive.mean()
    return reached * STEP_SECONDS, rate


def _scale(model: Any, columns: pd.Index, answer: str) -> tuple[Floats, str]:
    if answer == "probabilities":
        return np.ones(len(columns)), "probability"
    if model.is_flat.any():
        return np.ones(len(columns)), "the variables' units"
    if model.answer == "mean":
        return exact(model).sd[columns].to_numpy()[0], "prior sd"
    draws = model.sample(_N_PRIOR_DRAWS, rng=0)[columns]
    _, circling = of_mixture(np.full(len(draws), 1 / len(draws)), draws.to_numpy(float).T)
    is_angle = model.is_angle[model.columns.get_indexer(columns)]
    return np.where(is_angle, np.minimum(circling, WIDEST), draws.std()), "prior sd"
