"""Following a stream with a linear-Gaussian circuit."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from synaprior.codes.circuit import Circuit
from synaprior.codes.kalman.ensemble import Filter
from synaprior.codes.kalman.smoother import Smoother
from synaprior.codes.question import Conditions
from synaprior.codes.recording.activity import Activity
from synaprior.codes.tracker import Options, Readings, Stretch, Tracker
from synaprior.errors import InputError
from synaprior.models.gaussian.evidence import read_observations
from synaprior.models.streams.steps import check_inputs
from synaprior.program.assignment import assign
from synaprior.program.operations import Each, Fire, Operation, Repeat, Stage
from synaprior.program.signals import Signal, signal
from synaprior.program.wiring import Wiring
from synaprior.run.loop import followed, streaming_program
from synaprior.run.machine import Machine
from synaprior.support import circular
from synaprior.support.checks import Floats

_PRODUCTS_AT_ONCE = 5_000_000


class GaussianTracker(Tracker):
    tolerance = 1e-3

    def __init__(self, circuit: Circuit, conditions: Conditions, options: Options) -> None:
        options.allow_only("smooth")
        conditions.refuse_likelihood()
        self.model = model = circuit.model
        self.index, values, intervened, noise = read_observations(model, *conditions[:3])
        is_flat = model.is_flat[: len(model.names)]
        check_inputs(model, is_flat, np.where(noise > 0, np.nan, values))
        self.given = values, intervened | is_flat, noise
        self.measured = np.flatnonzero(noise.any(axis=0))
        self.n_answers, k = 2 * len(model.names), len(model.lagged)
        self.belief_size = k * (k + 2)
        self.rows_at_once = 1 + _PRODUCTS_AT_ONCE // (1000 + len(model.step.names) ** 3)
        self.reference = circuit.design if circuit.damage else None

    def follow(self, wiring: Wiring, belief: Floats, stretch: Stretch) -> Readings:
        results = self._run(wiring, belief, stretch, is_watched=False)[0]
        log_evidence, error, conflicts = results[:, -3:].T
        if conflicts.any() and self.reference in (None, wiring):
            row = stretch.rows[np.argmax(conflicts > 0)]
            raise InputError(
                f"row {row + 1}: the evidence contradicts an equation with no "
                "noise, given the rows before; give that equation a variance, or use evidence_sd"
            )
        return Readings(results[:, :-3], log_evidence, error)

    def revise(self, wiring: Wiring, belief: Floats, later: Floats, stretch: Stretch) -> Readings:
        if (key := ("smoother", *self.measured)) not in wiring.prepared:
            own = Smoother(wiring, self.model.step.order, self.measured)
            wiring.prepared[key] = own.program(self.rows_at_once)
        given = {"belief": np.append(belief, stretch.n_before > 0), "later": later}
        machine = Machine(wiring.prepared[key], 1, given, seeds=stretch.seed + stretch.n_before)
        results = followed(machine, self._inputs(stretch))
        return Readings(results[:, :-3], *results[:, -3:-1].T)

    def activity(self, wiring: Wiring, belief: Floats, stretch: Stretch, n_steps: int) -> Activity:
        """Each population as it last fired, in the first copy."""
        return Activity(self._run(wiring, belief, stretch, is_watched=True)[1]["heard"][..., 0])

    def _run(
        self, wiring: Wiring, belief: Floats, stretch: Stretch, is_watched: bool
    ) -> tuple[Floats, Machine]:
        if (key := ("filter", is_watched, *self.measured)) not in wiring.prepared:
            own = Filter(wiring, self.model.step.order, self.measured)
            row = (
                _watched(own.row(), signal("heard", wiring.n_populations))
                if is_watched
                else own.row()
            )
            wiring.prepared[key] = streaming_program(
                row, own.inputs, own.results, self.rows_at_once
            )
        seed = stretch.seed + stretch.n_before
        machine = Machine(wiring.prepared[key], 1, {"carried": belief}, seeds=seed)
        if len(belief):
            machine["started"] = stretch.n_before > 0
        return followed(machine, self._inputs(stretch)), machine

    def _inputs(self, stretch: Stretch) -> Floats:
        values, is_set, noise = (part[stretch.rows] for part in self.given)
        is_seen = ~np.isnan(values) & ~is_set
        return np.hstack([np.nan_to_num(values), is_seen, is_set, np.sqrt(noise)])

    def distance(self, answers: Floats, expected: Floats) -> Floats:
        return gap_in_sd(answers, expected)

    def tables(self, answers: Floats) -> dict[str, Any]:
        mean, sd = (pd.DataFrame(x, self.index, self.model.columns) for x in np.hsplit(answers, 2))
        return {"mean": mean, "sd": sd}

    def remedy(self, error: float) -> str:
        return (
            "The neurons hold 13 digits, and some sd is too small beside its mean or its earlier "
            "sd: move the variable's zero nearer to its values, or narrow the start"
        )


def _watched(stage: Stage, heard: Signal) -> list[Operation]:
    """The same operations, with each population's input copied to ``heard`` as it fires."""
    watched: list[Operation] = []
    for op in stage:
        if isinstance(op, Fire):
            watched += assign({heard[op.first : op.first + op.source.rows]: op.source[:, 0]})
        elif isinstance(op, Each | Repeat):
            op = replace(op, body=_watched(op.body, heard))
        watched.append(op)
    return watched


@np.errstate(all="ignore")
def gap_in_sd(answers: Floats, expected: Floats, is_angle: Any = False) -> Floats:
    """Each row holds means and then sd. A value with no sd is judged against its own size."""
    gaps, sd = circular.gaps(np.hsplit(answers, 2), due := np.hsplit(expected, 2), is_angle)
    scale = np.where(sd > 0, sd, 1e-6 * np.abs(due[0]))
    return np.where(gaps == 0, 0, gaps / scale).max(axis=(0, 2), initial=0)
