"""What the given values mean to each cell: ``Stimulus``, as operations of a program."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from synaprior.codes.population.compiling.clusters import Group
from synaprior.codes.population.dynamics.propagation import VETO
from synaprior.codes.population.tuned.export.formulas import log_density, lowered, wrapped
from synaprior.codes.population.tuned.factors import Factors, Grid
from synaprior.codes.population.tuned.streams.stages import onto
from synaprior.codes.population.tuned.streams.tables import log_chances
from synaprior.program.assignment import assign
from synaprior.program.operations import Normalise, Operation
from synaprior.program.signals import Signal, Value, constant, project, signal
from synaprior.support.checks import Indices


@dataclass(frozen=True)
class Inputs:
    """Logarithms have a row for each joint value of a variable's scope.

    With ``probing``, they differ wherever a density is too narrow for the cells, or lies beyond.
    """

    factors: Factors
    grids: dict[int, Grid]
    values: Signal
    stage: list[Operation]
    probing: bool
    given: Group = ()  # The pools whose numbers are in every case.

    def held(self, value: Any, rows: Any = 1) -> Signal:
        """So that it is worked out once."""
        self.stage.extend(assign({(kept := signal("", rows)): value}))
        return kept

    def is_seen(self, i: int) -> Any:
        return np.equal(self.values[i], self.values[i])

    def is_told(self, i: int) -> bool:
        return any(self.factors.model.is_flat[k] or k in self.given for k in self.factors.heard[i])

    def is_usable(self) -> Any:
        """Each known input is there, and nothing else is given but leaves and states."""
        model, checks = self.factors.model, list[Any]()
        for i, equation in enumerate(model.equations[: self.values.rows]):
            if model.is_flat[i] or i in self.given:
                checks.append(abs(self.values[i]) < np.inf)
            elif model.is_exact[i] or (i in self.grids and not equation.states):
                checks.append(1 - self.is_seen(i))
            if equation.support in ("positive", "unit"):
                ranges = list(map(model.bounds, equation.arguments))
                ends = range(1 + (equation.support == "unit"))
                closed = (end for end in ends if not equation.distribution.can_be_at(end, *ranges))
                checks += [1 - np.equal(self.values[i], end) for end in closed]
        return self.held(math.prod(checks))

    def clamp(self, i: int, scope: Group) -> Any:
        """The veto on all but a pool's nearest cell, where its value is given."""
        x, grid, cells = self.values[i], self.grids[i], self.sources((i,), scope)
        if self.factors.model.states[i]:
            is_other = 1 - np.equal(x, grid.values[cells])
        elif i in self.given:
            sides = np.r_[-np.inf, (grid.values[1:] + grid.values[:-1]) / 2, np.inf]
            x = wrapped(x) if grid.is_ring else x
            is_other = 1 - (x > sides[cells]) * (x <= sides[cells + 1])
        else:
            return 0.0
        return VETO * self.is_seen(i) * is_other

    def likelihood(self, i: int) -> Any:
        """Of a variable's value, where that is given."""
        equation, x, scope = self.factors.model.equations[i], self.values[i], self.factors.scopes[i]
        if equation.family in ("flat", "equals"):
            return 0.0
        args, is_angle = self._arguments(i), equation.support == "circle"
        logs = log_density(equation, x, args)
        if self.probing and (is_angle or equation.distribution.is_shifted):
            # As in ``Stimulus``, a peak between two cells is worth one over that step.
            is_log = equation.support == "positive"
            peak = log_density(equation, np.exp(args[-2]) if is_log else args[-2], args)
            gap = (np.log(x) if is_log else x) - args[-2] + np.zeros(self._places(scope).size)
            for neighbours in self._neighbours(scope):
                step = _gathered(gap, neighbours) - gap
                own, step = (wrapped(gap), wrapped(step)) if is_angle else (gap, step)
                worth = -np.log(abs(step) * (x if is_log else 1))
                is_missed = (own * (own + step) <= 0) * (peak > worth) * (worth > logs)
                logs = np.where(is_missed, worth, logs)
        return np.where(self.is_seen(i), logs, 0.0)

    def chances(self, i: int) -> Any:
        """Of a pool's cells. For each value of its parents they sum to 1. A probe's sum to less, as
        far as the cells miss the density's mass.
        """
        factors, grid, places = self.factors, self.grids[i], self._places(self.factors.scopes[i])
        equation, n = factors.model.equations[i], len(grid.values)
        if not self.is_told(i):
            args = factors.arguments(i, factors.laid_out(i, self.grids))
            return (
                np.broadcast_to(log_chances(equation, grid, args), places.shape).ravel().clip(VETO)
            )
        widths = np.tile(grid.log_widths, places.size // n)
        logs = log_density(equation, self._laid_out(i)[i], self._arguments(i)) + widths
        logs, totals = self.held(logs, places.size), signal("", places.size // n)
        rates, shares = (signal("", places.size) for _ in range(2))
        starts = np.arange(0, places.size + 1, n)
        self.stage.append(Normalise(rates, shares, totals, logs, constant(1.0), starts))
        missed = _gathered(abs(totals), places.ravel() // n) if self.probing else 0.0
        return np.where(logs > VETO / 2, shares - missed, VETO)

    def spread(self, logs: Any, scope: Group, target: Group) -> Any:
        """Over the joint values of more variables."""
        if scope == target or (logs.rows if isinstance(logs, Value) else np.size(logs)) == 1:
            return logs
        sources = self.sources(scope, target)
        return logs[sources] if isinstance(logs, np.ndarray) else _gathered(logs, sources)

    def sources(self, scope: Group, target: Group) -> Indices:
        """The scope's joint value in each of the target's."""
        places = onto(self._places(scope)[None], scope, target)[0]
        return np.broadcast_to(places, self._places(target).shape).ravel()

    def _places(self, scope: Group) -> Indices:
        shape = [len(self.grids[k].values) for k in scope]
        return np.arange(math.prod(shape)).reshape(shape)

    def _neighbours(self, scope: Group) -> list[Indices]:
        """Of each cell, on each side along each continuous pool."""
        places, found = self._places(scope), []
        for axis, k in enumerate(scope):
            own, mode = np.arange(places.shape[axis]), "wrap" if self.grids[k].is_ring else "clip"
            sides = () if self.factors.model.equations[k].is_discrete else (own - 1, own + 1)
            found += [places.take(side, axis, mode=mode).ravel() for side in sides]  # type: ignore[call-overload]
        return found

    def _laid_out(self, i: int) -> dict[int, Any]:
        scope = self.factors.scopes[i]
        return {
            k: self.grids[k].values[self.sources((k,), scope)] for k in scope if k not in self.given
        }

    def _arguments(self, i: int) -> list[Any]:
        model, pooled, named = self.factors.model, self._laid_out(i), dict[str, Any]()
        for k in self.factors.heard[i]:
            if self.factors.is_computed[k]:
                named[model.names[k]] = lowered(model.equations[k].arguments[0], named)
            else:
                named[model.names[k]] = pooled[k] if k in pooled else self.values[k]
        return [lowered(argument, named) for argument in model.equations[i].evaluated]


def gathering(sources: Indices, n_sources: Any) -> sparse.csr_array:
    n = len(sources)
    return sparse.csr_array((np.ones(n), sources, np.arange(n + 1)), (n, n_sources))


def _gathered(value: Any, sources: Indices) -> Any:
    return project(gathering(sources, value.rows), value)
