"""Checking a question against a circuit, and starting its cases."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from synaprior.compilers.circuit import Circuit, check_circuit
from synaprior.dynamics.dynamics import Clamps, Job
from synaprior.dynamics.run import Run, at_rest
from synaprior.dynamics.stopping import stopping_for
from synaprior.errors import InputError
from synaprior.models.gaussian.evidence import Cases, Evidence, prepare_evidence
from synaprior.models.gaussian.sensors import EvidenceSd
from synaprior.support.checks import Floats, Indices, Mask
from synaprior.wiring.damage import grafted

# NumPy finishes a job within all of these in a fraction of a second, so it compiles nothing.
_FEW_VARIABLES, _FEW_VALUES, _FEW_STEPS = 24, 600, 3_000


@dataclass(frozen=True, eq=False)
class Question:
    """Evidence, and the circuit to run on it. Any sensors come after the model's own variables."""

    circuit: Circuit
    evidence: Evidence

    def job(self, n_runs: int, watch: Callable[[], object] = lambda: None) -> Job:
        n = len(self.circuit.ranges)
        return Job(self.circuit.is_noisy or n > _FEW_VARIABLES or n * n_runs > _FEW_VALUES, watch)

    def step_parameters(
        self, patterns: Indices, job: Job, probed: Mask | None = None, any_mask: bool = False
    ) -> Any:
        circuit, evidence = self.circuit, self.evidence
        clamped = evidence.clamped[patterns]
        clamps = Clamps(
            clamped,
            evidence.in_force[patterns],
            np.zeros_like(clamped) if probed is None else probed,
            evidence.variances(patterns),
            any_mask,
        )
        return circuit.rule.step_parameters(circuit.design, clamps, circuit.seed, job)

    def start(self, rows: Indices, job: Job) -> Run:
        """Clamp the evidence of some cases, with every other population at its centre."""
        circuit = self.circuit
        patterns, pattern = np.unique(self.evidence.pattern_of_case[rows], return_inverse=True)
        given = self.evidence.values[rows] - circuit.centres
        given[np.isnan(given)] = 0
        state = at_rest(circuit.wiring, circuit.seed, pattern, rows, given, circuit.wiring.ranges)
        parameters = self.step_parameters(patterns, job)
        return readied(Run(circuit.wiring, circuit.design, circuit.rule, parameters, state, job))


def ask(
    circuit: Circuit, cases: Cases, do: Cases = None, evidence_sd: EvidenceSd = None
) -> Question:
    check_circuit(circuit)
    evidence = prepare_evidence(circuit.model, cases, do, evidence_sd)
    return Question(_with_sensors(circuit, evidence), evidence)


def ask_one(
    circuit: Circuit, case: Cases, do: Cases = None, evidence_sd: EvidenceSd = None
) -> Question:
    question = ask(circuit, case, do, evidence_sd)
    if len(question.evidence.values) != 1:
        raise InputError(f"there are {len(question.evidence.values)} cases; give exactly one")
    return question


def positions_of(circuit: Circuit, names: str | Sequence[str]) -> Indices:
    chosen = [names] if isinstance(names, str) else names
    return np.array(circuit.model.index.find_each(chosen, "variable"), np.int64)


def for_length(run: Run, n_steps: float) -> Run:
    """Compiled, if it will take this many steps and they are too many for NumPy."""
    if run.job.compiled or n_steps <= _FEW_STEPS:
        return run
    return replace(run, job=run.job._replace(compiled=True))


def readied(run: Run) -> Run:
    """Ranges that cannot widen are set to those that the undamaged circuit would reach."""
    run = for_length(run, run.steps_needed.max(initial=0, where=np.isfinite(run.steps_needed)))
    if run.widening == 0:
        copy = type(run.state)(*(np.array(field) for field in run.state))
        stopping_for(run.design).finish(replace(run, wiring=run.design, state=copy))
        run.state.ranges[:] = copy.ranges
    return run


def answers(run: Run, states: Floats) -> Floats:
    """The values among ``states``, uncentred. A dead population has none."""
    values = run.wiring.layers[0]
    dead = (run.needed & run.wiring.dead)[run.state.pattern, : len(values.centres)]
    return np.where(dead, np.nan, values.centres + states[:, : len(values.centres)])


def _with_sensors(circuit: Circuit, evidence: Evidence) -> Circuit:
    measured, model = evidence.measured, evidence.model
    if not len(measured):
        return circuit
    sensor_ranges = 4 * np.sqrt(model.variances[-len(measured) :])
    centres = np.r_[circuit.centres, circuit.centres[measured]]
    ranges = np.r_[circuit.ranges, np.maximum(circuit.ranges[measured], sensor_ranges)]
    whole = replace(circuit, model=model, centres=centres, ranges=ranges, damage=None)
    return replace(whole, damage=grafted(circuit.damage, whole.design)) if circuit.damage else whole
