"""A tracker's pool in one place, as it takes some rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from synaprior.codes.population.compiling.clusters import Group
from synaprior.codes.population.dynamics.propagation import at_rest_on
from synaprior.codes.population.tuned.stimulus import Stimulus
from synaprior.codes.population.tuned.streams import tables
from synaprior.codes.population.tuned.streams.compiler import (
    LEAST_WEIGHT,
    blank_row,
    transition,
    with_transition,
)
from synaprior.codes.population.tuned.streams.lattices import Lattices
from synaprior.codes.population.tuned.streams.row import Form, following
from synaprior.codes.population.tuned.streams.stages import Stages, summed
from synaprior.models.cases import distinct
from synaprior.program.wiring import Wiring
from synaprior.run.loop import followed
from synaprior.run.machine import Machine
from synaprior.support.checks import Floats

_FLOOR = 1e-280  # Above all that a prediction loses with its smallest weights.
_HELD = 0.95
_SAMPLED = 16  # One cell in so many shows whether a move changes the weights.


class Shown(NamedTuple):
    """Some rows that run alike. A lag's value is there if its variable's was given."""

    stimulus: Stimulus
    is_gated: bool
    seed: int
    n_steps: int  # For which noisy cells see each row.

    def first(self, n_rows: int) -> "Shown":
        return self._replace(stimulus=self.stimulus.only(slice(n_rows)))


class Outcome(NamedTuple):
    stages: Stages
    stimulus: Stimulus
    log_evidence: Floats
    rates: dict[str, Floats]  # For each home, [row, *its variables].
    machine: Machine

    def rates_of(self, scope: Group) -> Floats:
        """[row, cell]"""
        home = self.stages.home(scope)
        return summed(self.rates[home], getattr(self.stages, home), scope)


@dataclass(frozen=True, eq=False)
class Pool:
    """A ``probing`` one has every doubt go the other way: it sees peaks between its cells, and
    takes no prediction to be 0.
    """

    stages: Stages
    lattices: Lattices
    wiring: Wiring
    efficacy: Any = 1.0  # What damage has made of each of the transition's weights.
    probing: bool = False
    left: Lattices | None = None  # Where it was in the last row, if its lags are still there.

    @cached_property
    def grids(self) -> dict[int, Any]:
        grids = self.lattices.grids(self.stages)
        behind = self.left.grids(self.stages) if self.left else grids
        return grids | {lag: behind[lag] for lag in self.stages.lags}

    def moved(self, origins: Floats) -> "Pool":
        """A random walk has the same weights wherever it is."""
        stages, other = self.stages, replace(self, lattices=self.lattices.moved(origins))
        here, there = (
            transition(stages, own.lattices.thinned(stages, _SAMPLED)) for own in (self, other)
        )
        if stages.is_always_gated or np.allclose(here, there, rtol=1e-6, atol=1e-12):
            return other
        weights = transition(stages, other.lattices) * self.efficacy
        return replace(other, wiring=with_transition(self.wiring, weights))

    def first_belief(self) -> Floats:
        return tables.first_belief(self.stages, blank_row(self.stages, self.lattices))

    def most_rows(self, is_gated: bool) -> int:
        return following(self.wiring, self.form(is_gated))[1]

    def would_blur(self, other: "Pool", belief: Floats) -> bool:
        """Whether a belief that is held finely here would fall among the other's sparse cells."""
        rates = belief.reshape(1, *self._sizes(self.stages.lags))
        for i in self.stages.carried if self is not other else ():
            own, places = summed(rates, self.stages.carried, (i,))[0], self.lattices.places[i]
            if (
                own @ other.lattices.is_even(i, places)
                < _HELD
                < own @ self.lattices.is_even(i, places)
            ):
                return True
        return False

    def handed(self, other: "Pool", belief: Floats, backward: bool = False) -> Floats:
        """A belief in these cells, in the other's; or ``backward``, a likelihood the other way."""
        belief = belief.reshape(self._sizes(self.stages.lags))
        for axis, i in enumerate(() if other.left else self.stages.carried):
            if not np.array_equal(self.lattices.places[i], other.lattices.places[i]):
                shares, own = self.lattices.handing(other.lattices, i), belief.swapaxes(0, axis)
                found = (shares.T if backward else shares) @ own.reshape(len(own), -1)
                belief = found.reshape(own.shape).swapaxes(0, axis)
        return belief.ravel()

    def take(self, shown: Shown, belief: Floats, later: Floats | None = None) -> Outcome:
        """With ``later``, a log likelihood, it goes back through the rows, and changes that."""
        stages, stimulus = self.stages, replace(shown.stimulus, grids=self.grids)
        inputs, offsets = self._inputs(stimulus, shown.is_gated)
        given = {} if later is None else {"later": later}
        if self.wiring.neuron.state:
            given["cells"] = at_rest_on(inputs[:1], self.wiring, shown.seed, np.arange(1)).cells
        program, _ = following(self.wiring, self.form(shown.is_gated), later is not None)
        machine = Machine(program, 1, given, seeds=shown.seed)
        machine["belief"] = belief[:, None]
        if "n_steps" in machine:
            machine["n_steps"] = shown.n_steps
        found, rates, first = followed(machine, inputs), {}, 1
        for home in ("joint", "lags", "pairs")[: 1 + stages.reads_lags + stages.reads_pairs]:
            shape = self._sizes(getattr(stages, home))
            rates[home] = found[:, first : (first := first + int(np.prod(shape)))].reshape(
                -1, *shape
            )
        return Outcome(stages, stimulus, found[:, 0] + offsets, rates, machine)

    def form(self, is_gated: bool) -> Form:
        return Form(
            is_gated, self.stages.reads_lags, self.stages.reads_pairs, _FLOOR * self.probing
        )

    def _sizes(self, group: Group) -> list[int]:
        return [len(self.grids[k].values) for k in group]

    @np.errstate(all="ignore")
    def _inputs(self, stimulus: Stimulus, is_gated: bool) -> tuple[Floats, Floats]:
        """And what was taken from each row's logarithms, to keep their exponentials in range."""
        stages, offsets = self.stages, np.zeros(len(stimulus.values))
        parts = [tables.cell_inputs(stages, stimulus, "joint", self.probing)]
        if stages.reads_lags:
            logs = tables.cell_inputs(stages, stimulus, "lags", self.probing)
            parts.append(logs - (peaks := logs.max(axis=1))[:, None])
            offsets += peaks
        if is_gated:
            kinds, firsts = distinct(
                np.hstack([stimulus.values, stimulus.is_set])[:, self._deciding(stimulus)]
            )
            logs = tables.log_transitions(stages, stimulus.only(firsts), self.probing)
            weights = np.exp(logs - (peaks := logs.max(axis=1).clip(-1e30))[:, None])
            weights[weights < LEAST_WEIGHT] = 0
            parts.append(
                (weights * np.ravel(self.efficacy) if np.ndim(self.efficacy) else weights)[kinds]
            )
            offsets += peaks[kinds]
        return np.hstack(parts) if len(parts) > 1 else parts[0], offsets

    def _deciding(self, stimulus: Stimulus) -> list[int]:
        """The columns of the values, and then of ``is_set``, on which a transition depends."""
        crossing, heard = self.stages.crossing, self.stages.factors.heard
        read = [
            stimulus.sensors[i][0] - k for i in crossing if i in stimulus.sensors for k in (0, 1)
        ]
        own = {k for i in crossing for k in (i, *heard[i])}
        return [*own, *read, *(stimulus.values.shape[1] + i for i in crossing)]


def efficacy_of(wiring: Wiring, design: Wiring) -> Any:
    if (link := wiring.connections["transition"]) is design.connections["transition"]:
        return 1.0
    due = design.connections["transition"].weights.toarray()
    return np.divide(link.weights.toarray(), due, np.ones(due.shape), where=due > 0)
