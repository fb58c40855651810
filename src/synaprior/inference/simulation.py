"""Recording a circuit's time course, under evidence that may change."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from synaprior.compilers.circuit import Circuit
from synaprior.dynamics.run import Run
from synaprior.dynamics.stopping import stopping_for
from synaprior.errors import InputError, NotSettledError
from synaprior.inference.questions import answers, ask, for_length, positions_of
from synaprior.inference.settling import settle
from synaprior.models.gaussian.evidence import Cases
from synaprior.models.gaussian.sensors import EvidenceSd
from synaprior.support import limits
from synaprior.support.checks import Floats, Indices, check_count
from synaprior.support.progress import progress
from synaprior.wiring.wiring import Wiring


@dataclass(frozen=True, eq=False)
class TimeCourse:
    """A row per record. ``case`` is the position of the row of evidence then in force.

    ``error`` is the error estimate, which a noisy circuit has only for a whole ``settle``.

    The rest needs ``rates=True``. ``cells[role][variable]`` holds the activity of each neuron of
    that population, in ``unit``, without any added noise. The roles are "value" and, in a precise
    circuit, "error"; ``rates`` is ``cells["value"]``. Spikes are counted since the record before,
    and a step is 1 ms. ``states[role]`` holds the number that each role stands for, in its
    variable's units, also where a synaptic current holds it.
    """

    mean: pd.DataFrame
    case: pd.Series
    error: pd.Series
    rates: dict[str, pd.DataFrame]
    spiking: bool
    cells: dict[str, dict[str, pd.DataFrame]] = field(default_factory=dict)
    states: dict[str, pd.DataFrame] = field(default_factory=dict)
    unit: str = "dimensionless"


def simulate(
    circuit: Circuit,
    cases: Cases = None,
    *,
    steps: int | None = None,
    every: int = 1,
    record: Sequence[str] | None = None,
    rates: bool = False,
    do: Cases = None,
    evidence_sd: EvidenceSd = None,
) -> TimeCourse:
    """Show the circuit each row of ``cases`` in turn, for ``steps`` steps, without resetting it.

    By default each row is held for as long as the slowest needs to settle. Only the variables
    in ``record`` are kept, once in ``every`` steps and at the end of each row. A noisy
    circuit's means are averages since the record before. ``rates=True`` also keeps every neuron
    and state of those variables.
    """
    question = ask(circuit, cases, do, evidence_sd)
    wiring, n_cases = question.circuit.wiring, len(question.evidence.values)
    stopping = stopping_for(wiring)
    if steps is None and (steps := stopping.fixed_steps) is None:
        failure = "flag" if circuit.damage else "raise"
        settled = settle(circuit, cases, do=do, evidence_sd=evidence_sd, on_failure=failure)
        steps = int(settled.steps.to_numpy().max(initial=1))
    check_count("steps", steps, 1, limits.STEPS // max(n_cases, 1))
    check_count("every", every, 1)
    watched = np.arange(len(circuit.ranges)) if record is None else positions_of(circuit, record)
    recorder = _Recorder(wiring, watched, n_cases, -(-steps // every), rates)

    run = None
    with progress("simulating", total=len(recorder.times)) as bar:
        for case in range(n_cases):
            fresh = question.start(np.array([case]), question.job(n_cases, lambda: bar.update(0)))
            if np.isinf(fresh.steps_needed[0]):
                raise NotSettledError(f"row {case + 1}: the network is too stiff to simulate")
            if run is None:
                recorder.keep(fresh, 0, fresh.state.decoded, np.nan)
            run = for_length(fresh if run is None else _carried_on(run, fresh), n_cases * steps)
            run.state.step_limit[:] = end = (case + 1) * steps
            for begun in range(case * steps, end, every):
                states, error = stopping.observe(run, min(every, end - begun))
                run.state.steps[:] = min(begun + every, end)  # Even if it blew up on the way.
                recorder.keep(run, case, states, error[0])
                bar.update()
    return recorder.course(circuit.model.columns[watched])


def _carried_on(run: Run, fresh: Run) -> Run:
    ranges = np.maximum(run.state.ranges, fresh.state.ranges)
    return replace(fresh, state=run.state._replace(evidence=fresh.state.evidence, ranges=ranges))


class _Recorder:
    """Arrays with a row per record, filled in turn."""

    def __init__(
        self, wiring: Wiring, watched: Indices, n_cases: int, records_per_case: int, in_full: bool
    ) -> None:
        n_records, n_neurons = n_cases * records_per_case + 1, len(wiring.population.gains)
        n_values = n_records * (len(watched) * (1 + n_neurons * in_full) + 3)
        if n_cases == 0 or n_values > limits.RESULT_VALUES:
            raise InputError(
                f"{n_cases:,} cases make {n_records:,} records, and there must be from 1 to "
                f"{limits.RESULT_VALUES:,} values in all; record fewer variables, or less often"
            )
        self.wiring, self.watched, self.count = wiring, watched, 0
        self.times, self.cases = np.zeros((2, n_records), np.int64)
        self.errors, self.means = np.empty(n_records), np.empty((n_records, len(watched)))
        spans = wiring.spans if in_full else {}
        self.states: dict[str, Floats] = {role: np.empty_like(self.means) for role in spans}
        self.cells: dict[str, Floats] = {
            role: np.zeros((*self.means.shape, n_neurons))
            for role, span in spans.items()
            if span.start < wiring.n_populations
        }

    def keep(self, run: Run, case: int, states: Floats, error: float) -> None:
        at, state, wiring = self.count, run.state, self.wiring
        self.times[at], self.cases[at], self.errors[at] = state.steps[0], case, error
        self.means[at] = answers(run, states)[0, self.watched]
        if self.states:
            shown = run.dynamics.recorded(run.parameters, wiring.by_role(states))
            for role, kept in self.states.items():
                kept[at] = shown[role][0, self.watched]
            self.states["value"][at] = self.means[at]
        for role, kept in self.cells.items():
            chosen = wiring.spans[role].start + self.watched
            if wiring.neuron.state:
                elapsed = max(self.times[at] - self.times[at - 1], 1)
                output = state.output[0].T[chosen] / elapsed
            else:
                output = wiring.neuron.rate(run.neuron_currents(state, chosen))[0]
            kept[at] = wiring.alive[chosen] * wiring.neuron.in_unit(output)
        state.output[:] = 0
        self.count += 1

    def course(self, columns: pd.Index) -> TimeCourse:
        index, neuron = pd.Index(self.times, name="step"), self.wiring.neuron
        cells = {
            role: {name: pd.DataFrame(kept[:, k], index) for k, name in enumerate(columns)}
            for role, kept in self.cells.items()
        }
        return TimeCourse(
            pd.DataFrame(self.means, index, columns),
            pd.Series(self.cases, index),
            pd.Series(self.errors, index),
            cells.get("value", {}),
            neuron.spiking,
            cells,
            {role: pd.DataFrame(kept, index, columns) for role, kept in self.states.items()},
            neuron.unit,
        )
