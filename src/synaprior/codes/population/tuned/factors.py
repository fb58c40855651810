"""Which variables need pools of their own, and each equation over its pools' preferred values."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from synaprior.codes.population.compiling.clusters import Group
from synaprior.models.nonlinear.network import NonlinearNetwork
from synaprior.support.checks import Floats, Indices
from synaprior.support.circular import TURN, wrapped


class Grid(NamedTuple):
    """A pool's preferred values, and the log of the width that each stands for."""

    values: Floats
    log_widths: Floats
    is_ring: bool = False

    def nearest(self, x: Floats) -> Indices:
        if self.is_ring:
            steps = np.nan_to_num(x - self.values[0]) % TURN * (len(self.values) / TURN)
            return steps.round().astype(int) % len(self.values)
        return np.searchsorted((self.values[1:] + self.values[:-1]) / 2, x)

    def peaks(self, rates: Floats, is_smooth: bool) -> Floats:
        """Of the density, for rates [case, cell]. A parabola places one between the cells."""
        logs, cases, n = np.log(rates) - self.log_widths, np.arange(len(rates)), len(self.values)
        top = logs.argmax(axis=1)
        around = (top if self.is_ring else top.clip(1, n - 2)) + np.arange(-1, 2)[:, None]
        x, y = self.values[around % n] + TURN * (around // n), logs[cases, around % n]
        (left, right), middles = np.diff(y, axis=0) / np.diff(x, axis=0), (x[1:] + x[:-1]) / 2
        between = middles[0] + (middles[1] - middles[0]) * left / (left - right)
        is_inside = is_smooth & (top == around[1]) & np.isfinite(between)
        return wrapped(np.where(is_inside, between, self.values[top]), self.is_ring)


@dataclass(frozen=True, eq=False)
class Factors:
    """A known input, a variable with no noise, and one with parents but no children have no pool.

    Each variable's ``scope`` is the pools on which its equation depends, with any of its own last.
    """

    model: NonlinearNetwork
    kept: frozenset[int] = frozenset()  # Lags and their variables, which always have pools.

    @cached_property
    def is_pooled(self) -> list[bool]:
        model = self.model
        needed, is_drawn = set().union(*model.parents), ~(model.is_flat | model.is_exact)
        needed |= {i for i, own in enumerate(model.parents) if not (own or self.kept)}
        return [i in self.kept or bool(own and i in needed) for i, own in enumerate(is_drawn)]

    @cached_property
    def is_computed(self) -> list[bool]:
        return [bool(own) and i not in self.kept for i, own in enumerate(self.model.is_exact)]

    @cached_property
    def heard(self) -> list[Group]:
        """Each variable's parents, and those of any that have no noise, parents first."""
        model, found = self.model, dict[int, set[int]]()
        rank = np.argsort(model.order).tolist()
        for i in model.order.tolist():
            through = (found[k] for k in model.parents[i] if self.is_computed[k])
            found[i] = set(model.parents[i]).union(*through)
        return [tuple(sorted(found[i], key=rank.__getitem__)) for i in range(len(rank))]

    @cached_property
    def scopes(self) -> list[Group]:
        return [
            tuple(k for k in (*own, i) if self.is_pooled[k]) for i, own in enumerate(self.heard)
        ]

    def read_from(self, i: int) -> Group:
        return (i,) if self.is_pooled[i] else self.scopes[i]

    def arguments(self, i: int, values: Mapping[int, Floats]) -> list[Floats]:
        """Of variable i's equation, from the values of the pools and inputs that it hears."""
        model, named = self.model, dict[str, Floats]()
        for k in self.heard[i]:
            is_exact = self.is_computed[k]
            named[model.names[k]] = (
                model.equations[k].arguments_at(named)[0] if is_exact else values[k]
            )
        return model.equations[i].arguments_at(named)

    def laid_out(self, i: int, grids: Mapping[int, Grid]) -> dict[int, Floats]:
        """The preferred values of variable i's scope, each along its own axis."""
        scope = self.scopes[i]
        return dict(zip(scope, np.ix_(*(grids[k].values for k in scope)), strict=True))

    @np.errstate(all="ignore")
    def log_table(self, i: int, grid: Grid, arguments: list[Floats]) -> Floats:
        """The log density at each of a pool's cells, along the last axis.

        Where most of it lies beyond the pool, the cell at that edge stands for it, and so shows it.
        """
        equation = self.model.equations[i]
        logs = equation.log_density(grid.values, *arguments)
        if equation.states or grid.is_ring:
            return logs
        median, places = equation.quantile(0.5, *arguments), np.arange(len(grid.values))
        is_beyond = (median < grid.values[0]) | (median > grid.values[-1])
        return np.where(is_beyond & (places == grid.nearest(median)), -grid.log_widths, logs)
