"""Settling at a mode: the slow currents follow the force that the populations decode."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from synaprior.dynamics.dynamics import Dynamics
from synaprior.dynamics.landscape import Curvature, Landscape
from synaprior.dynamics.run import Run, State
from synaprior.support.checks import Floats, Mask
from synaprior.wiring.wiring import Wiring

_BOLDEST = 0.6  # The share of the way to the top, as the curvature places it, taken in a step.
_LEVEL = 1e-6  # A smaller fall in the decoded log density is rounding.


class Gates(NamedTuple):
    """One case's, as one row. The masks are over the slow currents."""

    clamped: Mask  # No columns: an observed variable's currents are simply left alone.
    terms: Floats
    moving: Mask
    switching: Mask


@dataclass(frozen=True)
class Ascent(Dynamics):
    """Each row of a run is one start on the same case."""

    # Sets the currents of variables that have no evidence below them, from their parents'.
    follow: Callable[[Wiring, Floats], None] = lambda wiring, currents: None
    coded, synaptic = ("value", "error", "function"), ("state",)
    integrating, widening, error_unit = True, 0.0, "local sd"

    def advance(self, run: Run, n_steps: int, tolerance: float) -> None:
        state, n = run.state, run.wiring.n_populations
        last = np.minimum(state.steps + n_steps, state.step_limit)
        if "climber" not in run.workspace:
            run.workspace["climber"] = Climber(run.wiring, run.design, run.parameters, len(last))
        climber = run.workspace["climber"]
        while len(rows := np.flatnonzero((state.steps < last) & (state.error > tolerance))):
            currents = np.ascontiguousarray(state.currents[rows, n:].T)
            climber.step(currents, rows, state.steps[rows[0]] % 4 == 0)
            state.steps[rows] += 1
            state.error[rows] = climber.distance(currents, rows)
            ended = (state.steps[rows] == last[rows]) | (state.error[rows] <= tolerance)
            if run.wiring.is_noisy or ended.any():
                self.follow(run.wiring, currents)
                activity = climber.landscape.feel(currents).activity
                state.currents[rows, :n] = activity.coded.T * run.state.ranges[rows]
                state.decoded[rows] = activity.outputs.T
                state.totals[rows] += activity.outputs.T
            state.currents[rows, n:] = currents.T
            run.job.watch()

    def error(self, run: Run, state: State) -> Floats:
        currents = np.ascontiguousarray(state.decoded[:, run.wiring.n_populations :].T)
        climber, rows = (
            Climber(run.wiring, run.design, run.parameters, currents.shape[1]),
            np.arange(currents.shape[1]),
        )
        for _ in range(2):  # The first measurement finds the scale for the second.
            climber.measure(currents, rows)
        return climber.distance(currents, rows)

    error_of_average = error

    def readout(self, wiring: Wiring, states: Floats) -> Floats:
        return wiring.connections["values"].carry(states)

    def readout_ranges(self, wiring: Wiring, ranges: Floats) -> Floats:
        link = wiring.connections["values"]
        return 4 * (abs(link.weights) @ link.scale)

    def steps_needed(self, design: Wiring, parameters: Any) -> Floats:
        return np.array([60.0])

    def needed_states(self, design: Wiring, parameters: Any) -> Mask:
        """A dead population gives NaN, which reaches whatever depends on it."""
        return np.zeros((1, design.n_states), bool)

    def diagnosis(self, wiring: Wiring) -> str:
        return "The density may have no peak, as in a funnel or along a ridge; use sample"


class Climber:
    """The step sizes come from the undamaged circuit's curvature, measured as it goes."""

    def __init__(self, wiring: Wiring, design: Wiring, gates: Gates, n_lanes: int) -> None:
        self.moving, states = np.flatnonzero(gates.moving[0]), wiring.layers[-1]
        self.landscape = Landscape(wiring, gates.terms[0], self.moving)
        self.design = self.landscape._replace(wiring=design)
        self.switches = [
            np.flatnonzero(states.pool == variable)
            for variable in np.unique(states.pool[gates.switching[0]])
        ]
        self.reach = states.ranges[self.moving]
        self.curvatures = [Curvature(np.diag(self.reach), self.reach / 16, None)] * n_lanes
        self.boldness = np.full(n_lanes, _BOLDEST)
        self.switched = np.zeros(n_lanes, bool)

    def measure(self, currents: Floats, rows: Any) -> None:
        for lane, row in enumerate(rows):
            self.curvatures[row] = self.design.curvature(currents[:, lane], self.curvatures[row].sd)

    def step(self, currents: Floats, rows: Any, afresh: bool) -> None:
        """Change ``currents`` [slow current, lane], unless that would lower the density."""
        self._switch(currents, rows)
        if afresh or self.switched[rows].any():
            self.measure(currents, rows)
        before, tried = self.landscape.feel(currents), currents.copy()
        for lane, row in enumerate(rows):
            root, _, downhill = self.curvatures[row]
            move = root @ (root.T @ before.force[:, lane])
            if downhill is not None:
                move = move + downhill * np.copysign(0.1, downhill @ before.force[:, lane])
            room = np.maximum(self.reach, np.abs(currents[self.moving, lane]))
            too_far = (np.abs(move) / room).max(initial=1)
            tried[self.moving, lane] += self.boldness[row] * move / too_far
        after = self.landscape.feel(tried).log_density
        is_damaged = self.landscape.wiring is not self.design.wiring
        better = np.isfinite(after) & (is_damaged | (after > before.log_density - _LEVEL))
        currents[:, better] = tried[:, better]
        self.boldness[rows] = np.minimum(self.boldness[rows] * np.where(better, 2, 0.25), _BOLDEST)

    def distance(self, currents: Floats, rows: Any) -> Floats:
        """From the nearest peak of the undamaged density, in local sd."""
        felt, distances = self.design.feel(currents), np.full(len(rows), np.inf)
        answered = np.isfinite(felt.log_density + self.landscape.feel(currents).log_density)
        for lane, row in enumerate(rows):
            root, _, downhill = self.curvatures[row]
            if answered[lane] and downhill is None and not self.switched[row]:
                distances[lane] = np.linalg.norm(root.T @ felt.force[:, lane])
        return np.nan_to_num(distances, nan=np.inf, posinf=np.inf)

    def _switch(self, currents: Floats, rows: Any) -> None:
        """Each discrete variable in turn takes its best state, or a count its best neighbour."""
        self.switched[rows] = False
        for slots in self.switches:
            own = currents[slots]
            others = [np.roll(own, turn, axis=0) for turn in range(1, len(slots))]
            options = np.array([own, *(others or [np.abs(own + k) for k in (-8, -1, 1, 8)])])
            tried = np.tile(currents, len(options))
            tried[slots] = np.hstack(list(options))
            densities = self.landscape.feel(tried).log_density.reshape(len(options), -1)
            densities[0] += _LEVEL
            best = np.nan_to_num(densities, nan=-np.inf).argmax(axis=0)
            currents[slots] = options[best, :, np.arange(len(best))].T
            self.switched[rows] |= best > 0
