"""One condition's cells, and their weights and inputs at any parameters."""

from collections.abc import Mapping
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from synaprior.codes.population.tuned.factors import Grid
from synaprior.codes.population.tuned.streams.tables import log_chances
from synaprior.models.nonlinear.equation import Equation
from synaprior.models.nonlinear.numbered_states import state_numbers
from synaprior.studies.observing import placing
from synaprior.studies.observing.conditions import Condition
from synaprior.studies.observing.equations import Values
from synaprior.support.checks import Floats, Indices
from synaprior.support.circular import wrapped

Numbers = Mapping[str, float]
_Shares = tuple[float, float]  # The least and the most spacing, as shares of a density's scale.
_MOST_SENSED = (0, 1500, 400)  # Values of each sensor, by their number.
_VETO = -1e4


class Side(NamedTuple):
    """A pool, with a cell for each group of the hidden variables' joint values."""

    sensor: str | None
    cell_of: Indices  # For each joint value.
    members: Indices  # One joint value of each cell.


class Layout:
    """It is placed for the ``anchor``'s parameters, and serves any that are near."""

    def __init__(self, condition: Condition, anchor: Numbers, report: str, fineness: float) -> None:
        self.condition, self.beliefs = condition, (beliefs := condition.beliefs)
        evidence = condition.sensed + condition.given
        self.needed = beliefs.above([condition.query, *evidence])
        self.hidden = [k for k in self.needed if beliefs.is_drawn(k) and k not in evidence]
        noise = 0.0 if condition.kind == "choice" else anchor["noise_sd"]

        def spacing(shares: _Shares, scale: float, equation: Equation) -> float:
            """No wider than the motor noise, which would otherwise be raised to cover the gaps."""
            is_in_its_units = equation.support in ("real", "interval", "circle")
            return float(np.clip(noise * is_in_its_units, *np.multiply(shares, scale))) / fineness

        sensed, hidden = (partial(spacing, own) for own in self._shares(report))
        most = _MOST_SENSED[len(condition.sensed)]
        self.measured = {
            k: placing.for_sensed(
                beliefs.world[k], self._true_arguments(k, anchor), sensed, most, fineness
            )
            for k in condition.sensed
        }
        shown = {
            k: v for k, v in condition.columns.items() if k in {*self.needed} & {*beliefs.truths}
        }
        known = self.values(anchor)
        self.placed = placing.for_hidden(
            beliefs, self.hidden, evidence, known, shown, hidden, fineness
        )
        self.shape = tuple(len(own.values) for own in self.grids(anchor).values())
        self.sides = self._sides(anchor)

    def values(self, parameters: Numbers, hidden: Mapping[str, Floats] = {}) -> Values:
        return Values(self.beliefs.equations, {**parameters, **self.condition.known, **hidden})

    def grids(self, parameters: Numbers) -> dict[str, Grid]:
        """A uniform variable's cells follow its limits."""
        found: dict[str, Grid] = {}
        for name, own in self.placed.items():
            if isinstance(own, int):
                values = self.values(parameters, {k: grid.values for k, grid in found.items()})
                own = placing.between(self.beliefs.equations[name].arguments_at(values), own)
            found[name] = own
        return found

    def trial_weights(self, parameters: Numbers) -> tuple[Floats, Floats]:
        """For each side, the chance of each sensed value on each trial."""
        found = [np.ones((len(self.condition.rows), 1))] * 2
        for k, (name, _, _) in enumerate(self.sides):
            if name:
                grid, equation = self.measured[name], self.beliefs.world[name]
                arguments = (own[:, None] for own in self._true_arguments(name, parameters))
                chances = np.exp(equation.log_density(grid.values, *arguments) + grid.log_widths)
                found[k] = chances / chances.sum(axis=1, keepdims=True)
        return found[0], found[1]

    @np.errstate(all="ignore")
    def weights(self, parameters: Numbers, with_given: bool = True) -> Floats:
        """[second's cell, first's cell]. Decay raises each root's prior to a power."""
        (grids, values), beliefs = self._joint(parameters), self.beliefs
        retention, logs = values["retention"] if "retention" in beliefs.equations else 1, []

        def swapped(array: Floats, axis: int) -> Floats:
            return np.expand_dims(array, [*range(len(grids) - array.ndim)]).swapaxes(axis, -1)

        for name in self.condition.given * with_given:
            equation = beliefs.equations[name]
            logs.append(equation.log_density(values[name], *equation.arguments_at(values)))
        for axis, (name, grid) in enumerate(grids.items()):
            equation = beliefs.equations[name]
            own = log_chances(
                equation, grid, [swapped(a, axis) for a in equation.arguments_at(values)]
            )
            if retention != 1 and sum(map(beliefs.is_drawn, beliefs.above([name]))) == 1:
                own = np.fmax(retention * (own - grid.log_widths), -np.inf) + grid.log_widths
            logs.append(swapped(own, axis))
        total, (first, second) = np.asarray(sum(sorted(logs, key=np.size))), self.sides
        chances = np.broadcast_to(np.exp(total - total.max()), self.shape).ravel()
        height, width = len(second.members), len(first.members)
        sums = np.bincount(second.cell_of * width + first.cell_of, chances, height * width)
        return sums.reshape(height, width)

    @np.errstate(all="ignore")
    def inputs(self, parameters: Numbers) -> tuple[Floats, Floats, Floats]:
        """Each pool's log likelihoods [sensed value, cell], and the query's value in the second."""
        grids, equations, logs = self.grids(parameters), self.beliefs.equations, []
        for name, _, members in self.sides:
            places = zip(grids, np.unravel_index(members, self.shape) if grids else (), strict=True)
            values = self.values(parameters, {k: grids[k].values[at] for k, at in places})
            own: Any = np.zeros((1, 1))
            if name:
                equation, sensed = equations[name], self.measured[name].values[:, None]
                own = equation.log_density(sensed, *equation.arguments_at(values))
                own = np.maximum(own - own.max(axis=1, keepdims=True).clip(-1e300), _VETO)
            logs.append(own + np.zeros(len(members)))
        asked = values[self.condition.query] + np.zeros(len(members))
        if len(states := equations[self.condition.query].states) > 2:
            asked = state_numbers(states)[asked.astype(int)]
        return logs[0], logs[1], wrapped(asked, self.condition.kind == "angle")

    def _shares(self, report: str) -> tuple[_Shares, _Shares]:
        """For the sensed and the hidden. Whichever the report is read along must be the finer."""
        has_two = len(self.condition.sensed) > 1
        has_several = sum(not self.beliefs.equations[k].is_discrete for k in self.hidden) > 1
        if self.condition.kind == "choice":
            return (1 / 4, 1 / 4) if has_two else (1 / 16, 1 / 16), (0.9, 0.9)
        hidden = (0.9, 0.9) if report == "mean" else (0.35 if has_several else 0.1, 0.7)
        if report == "sample":
            return (0.6, 0.6) if has_two else (0.4, 0.4), hidden
        return (1 / 7, 1 / 2) if has_two else (1 / 16, 1 / 16), hidden

    def _true_arguments(self, name: str, parameters: Numbers) -> list[Floats]:
        values = Values(self.beliefs.world, {**self.condition.columns, **parameters})
        each = np.zeros(len(self.condition.rows))
        return [own + each for own in self.beliefs.world[name].arguments_at(values)]

    def _joint(self, parameters: Numbers) -> tuple[dict[str, Grid], Values]:
        """With each hidden variable's values along an axis of its own."""
        grids = self.grids(parameters)
        laid_out = zip(grids, np.ix_(*(own.values for own in grids.values())), strict=True)
        return grids, self.values(parameters, dict(laid_out))

    @np.errstate(all="ignore")
    def _sides(self, anchor: Numbers) -> list[Side]:
        """Joint values share a cell if a sensor's arguments are the same at both. The parameters
        are moved a little, so that none happens to make two alike.
        """
        moved = {k: v * (1 + 1e-4 * i**0.5) + 1e-7 for i, (k, v) in enumerate(anchor.items(), 2)}
        values, equations = self._joint(moved)[1], self.beliefs.equations
        sensors = [None, None, *self.condition.sensed][-2:]
        causes = [_grouped(*(equations[k].arguments_at(values) if k else ())) for k in sensors]
        asked = [_grouped(own, np.asarray(values[self.condition.query])) for own in causes]
        first = min((0, 1), key=lambda k: (causes[k].max() + 1) * (asked[1 - k].max() + 1))
        found = []
        for sensor, codes in (
            (sensors[first], causes[first]),
            (sensors[1 - first], asked[1 - first]),
        ):
            cell_of = np.broadcast_to(codes, self.shape).ravel()
            members = np.empty(cell_of.max() + 1, np.int64)
            members[cell_of] = np.arange(len(cell_of))
            found.append(Side(sensor, cell_of, members))
        return found


def _grouped(*parts: Floats) -> Indices:
    """A number for each distinct combination of these arrays' values."""
    codes = [pd.factorize(p.ravel(), use_na_sentinel=False)[0].reshape(p.shape) for p in parts]
    keys = reduce(lambda a, b: a * (b.max() + 1) + b, codes, np.zeros((), np.int64))
    return pd.factorize(keys.ravel())[0].reshape(keys.shape)
