"""A question for a nonlinear circuit. Evidence holds some slow currents, and gates some terms."""

from typing import Any

import numpy as np
import pandas as pd

from synaprior.codes.circuit import Circuit
from synaprior.codes.code import code_of
from synaprior.codes.nonlinear.clamping import Clamping
from synaprior.codes.nonlinear.compiler import with_sensors
from synaprior.codes.nonlinear.modes.climbing import Climber
from synaprior.codes.nonlinear.modes.starts import recombined, searching_starts
from synaprior.codes.question import Conditions, Question, Running
from synaprior.errors import InputError
from synaprior.models.graph import are_numbered
from synaprior.models.nonlinear.evidence import prepare_evidence
from synaprior.models.nonlinear.network import states_as_values
from synaprior.run.dynamics import Job
from synaprior.run.run import Run, at_rest
from synaprior.run.stopping import Stopping
from synaprior.support.checks import Floats, Indices, Mask
from synaprior.support.circular import wrapped

_DISTINCT = 1e-3  # Modes differ by more than this share of some variable's range, or by an sd.


class NonlinearQuestion(Question):
    answer_name = "mode"

    def __init__(self, circuit: Circuit, conditions: Conditions) -> None:
        if conditions.likelihood is not None:
            raise InputError(
                "a nonlinear model takes no likelihood; add the measurement to the model, as a "
                "variable of its own"
            )
        self.evidence = evidence = prepare_evidence(circuit.model, *conditions[:3])
        self.circuit, self.index, self.columns = circuit, evidence.index, circuit.model.columns
        if evidence.model is not circuit.model:
            self.circuit = with_sensors(circuit, evidence.model, code_of(circuit))

    def is_small(self, n_runs: int) -> bool:
        return False

    def batches(self, stopping: Stopping) -> tuple[Indices, int]:
        return np.arange(len(self.index)), 1

    def clamping(self, row: int) -> Clamping:
        evidence = self.evidence
        return Clamping(
            self.circuit, evidence.values[row], evidence.intervened[row], evidence.n_own
        )

    def start(self, rows: Indices, job: Job) -> Run:
        clamping = self.clamping(int(rows[0]))
        return self._run_from(clamping, clamping.typical_start(), job)

    def carried_on(self, run: Run, fresh: Run) -> Run:
        clamping, slow = fresh.parameters.clamping, slice(self.circuit.n_populations, None)
        held = ~np.isin(np.arange(len(clamping.owners)), np.r_[clamping.moving, clamping.switching])
        np.copyto(run.state.currents[:, slow], fresh.state.currents[:, slow], where=held)
        return super().carried_on(run, fresh)

    def read(self, run: Run, rows: Indices, settled: Mask) -> Floats:
        """The run takes on the highest mode that it or other starts find, which are counted."""
        row = int(rows[0])
        n_modes = 1 if self.circuit.damage else self._search(run, self.clamping(row))
        given = self.evidence.values[row]
        mode = np.where(np.isnan(given), run.answers(run.state.decoded)[0], given)
        return np.append(wrapped(mode, self.circuit.model.is_angle), n_modes)[None]

    def _search(self, run: Run, clamping: Clamping) -> int:
        rng = np.random.default_rng(self.circuit.seed)
        starts = searching_starts(clamping, rng, run.job.watch)
        others = self._run_from(clamping, starts, run.job)
        self._stopping.finish(others)
        climber, state = run.parameters, run.state
        peaks = np.vstack([state.decoded, others.state.decoded])[:, run.wiring.n_populations :].T
        last = self._run_from(clamping, recombined(clamping, climber.design, peaks, rng), run.job)
        self._stopping.finish(last)
        runs = run, others, last
        decoded = np.vstack([each.state.decoded for each in runs])
        errors = np.concatenate([each.state.error for each in runs])
        currents = decoded[:, run.wiring.n_populations :].T
        heights = climber.design.heights(currents)
        at_rest = errors <= self._stopping.tolerance
        # A start that is still climbing, above every mode, shows that none is the highest.
        best = (heights + 1e-3 * at_rest).argmax()
        state.decoded[0] = decoded[best]
        state.error[0] = np.inf if clamping.holds_a_zero(state.decoded) else errors[best]

        roots = np.vstack([each.parameters.curvature.root for each in runs])[at_rest]
        sds = np.linalg.norm(roots, axis=2) * max(1, 4 * self._stopping.tolerance)
        ranges = run.dynamics.readout_ranges(run.wiring, state.ranges)
        modes, places = run.answers(decoded[at_rest]), currents[climber.moving].T[at_rest]
        margins = np.hstack([np.broadcast_to(_DISTINCT * ranges, modes.shape), sds])
        is_angle = np.r_[self.circuit.model.is_angle, clamping.is_circling]
        n_modes = _count_distinct(np.hstack([modes, places]), margins, is_angle)
        return n_modes * clamping.n_follower_modes(state.decoded)

    def stopping(self, *settings: Any) -> Stopping:
        self._stopping = super().stopping(*settings)
        return self._stopping

    def results(self, read: Floats, sd: Any, running: Running) -> tuple[dict[str, Any], Mask]:
        if sd is not False:
            raise InputError("a nonlinear circuit settles at a mode, which has no sd; use sample")
        mode = pd.DataFrame(read[:, : len(self.columns)], self.index, self.columns)
        for name, equation in zip(self.columns, self.circuit.model.equations, strict=False):
            if equation.is_discrete:
                mode[name] = mode[name].round() + 0.0
            if not are_numbered(equation.states):
                mode[name] = mode[name].map(dict(enumerate(states_as_values(equation.states))))
        fields = {
            "mode": mode,
            "n_modes": pd.Series(read[:, -1].astype(np.int64), self.index),
            "weigh_evidence": _no_evidence,
        }
        return fields, np.ones(len(read), bool)

    def _run_from(self, clamping: Clamping, currents: Floats, job: Job) -> Run:
        circuit, n_starts = self.circuit, currents.shape[1]
        none = np.zeros(n_starts, np.int64)
        state = at_rest(circuit.wiring, circuit.seed, none, none, np.zeros((n_starts, 0)), 1.0)
        state.currents[:, circuit.n_populations :] = currents.T
        climber = Climber(clamping, clamping.landscape(jacobians=False), n_starts)
        state.decoded[:] = climber.landscape.at(currents).copies["states"].T
        return Run(circuit.wiring, circuit.design, circuit.rule, climber, state, job)


def _count_distinct(modes: Floats, margins: Floats, is_angle: Mask) -> int:
    """The first two are [start, coordinate]."""
    count = 0
    while len(modes):
        gaps = abs(wrapped(modes - modes[0], is_angle))
        apart = (gaps > np.maximum(margins, margins[0])).any(axis=1)
        modes, margins, count = modes[apart], margins[apart], count + 1
    return count


def _no_evidence() -> pd.Series:
    raise InputError(
        "a mode says nothing of the evidence's probability; use exact for a small model"
    )
