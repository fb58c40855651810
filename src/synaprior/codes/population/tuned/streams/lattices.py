"""The preferred values of a tracker's cells, and moving them along after a belief that wanders."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from synaprior.codes.population.compiling.clusters import ClusterGraph
from synaprior.codes.population.tuned.factors import Grid
from synaprior.codes.population.tuned.placing import off_the_line
from synaprior.codes.population.tuned.streams.stages import Stages
from synaprior.models.nonlinear.functions import ANYTHING, Interval
from synaprior.support.checks import Floats, Indices, Mask

EVEN = 0.35  # The share of a line's cells, on each side of its middle, that are evenly spaced.
_FREE, _MOVED_MASS = 0.2, 0.875  # The pool moves once this much of a belief is past that share.
_FURTHEST_LOG = 300.0


@dataclass(frozen=True, eq=False)
class Lattices(ClusterGraph):
    """One clique, and for each of the model's variables its cells' ``places`` on the whole line,
    the log of each one's step, and which is in the middle. A lag shares its variable's.
    """

    places: tuple[Floats, ...]
    log_steps: tuple[Floats, ...]
    middles: Indices

    def grids(self, stages: Stages) -> dict[int, Grid]:
        found = {}
        for i in stages.joint:
            values, log_slopes = off_the_line(bounds_of(stages, i), self.places[i])
            is_ring = stages.drawn_as(i).support == "circle"
            found[i] = Grid(values, log_slopes + self.log_steps[i], is_ring)
        return found | {lag: found[i] for lag, i in zip(stages.lags, stages.carried, strict=True)}

    def thinned(self, stages: Stages, stride: int) -> "Lattices":
        """With one in so many of each continuous variable's cells, among them the middle one."""
        steps = [1 if stages.drawn_as(i).is_discrete else stride for i in range(stages.n_own)]
        kept = [slice(m % k, None, k) for m, k in zip(self.middles, steps, strict=True)]
        each = zip(self.log_steps, kept, steps, strict=True)
        return replace(
            self,
            places=tuple(own[cells] for own, cells in zip(self.places, kept, strict=True)),
            log_steps=tuple(own[cells] + math.log(k) for own, cells, k in each),
            middles=self.middles // steps,
        )

    def moved(self, origins: Floats) -> "Lattices":
        return replace(self, places=tuple(map(np.add, self.places, origins)))

    def is_even(self, i: int, places: Floats) -> Mask:
        """Whether each place is among a line's evenly spaced cells."""
        own, middle = self.places[i], self.middles[i]
        return abs(places - own[middle]) < EVEN * len(own) * math.exp(self.log_steps[i][middle])

    def strays(self, i: int, rates: Floats) -> Floats:
        """For each row of a line's rates, how far the pool should move: 0, or to the median."""
        places, middle = self.places[i], self.middles[i]
        free, shifts = int(_FREE * len(places)), np.zeros(len(rates))
        sides = rates[:, : middle - free].sum(axis=1), rates[:, middle + free + 1 :].sum(axis=1)
        rows = np.maximum(*sides) > _MOVED_MASS
        medians = places[(rates[rows].cumsum(axis=1) < 0.5).sum(axis=1)]
        pair = 2 * math.exp(self.log_steps[i][middle])  # So that cells land on other cells' places.
        shifts[rows] = pair * np.round((medians - places[middle]) / pair)
        return shifts

    def handing(self, other: "Lattices", i: int) -> sparse.csr_array:
        """[its cell, own cell]: the share of each cell's belief that another lattice's cells take.

        A cell that stands for several of those is spread over them, and any other is split
        between the two on each side of it.
        """
        old, new = self.places[i], other.places[i]
        widths, split = np.exp(other.log_steps[i]), _between(new, old)
        spread = _between(old, new).T * widths[:, None]
        totals = spread.sum(axis=0)
        is_wide = (np.exp(self.log_steps[i]) > 1.5 * (widths @ split)) & (totals > 0)
        return sparse.csr_array(
            split * ~is_wide + spread * (is_wide / np.where(is_wide, totals, 1))
        )


def bounds_of(stages: Stages, i: int) -> Interval:
    """Those of a variable whose cells are placed by its logarithm or its log odds."""
    equation = stages.drawn_as(i)
    if equation.support == "interval":
        return float(equation.arguments[0]), float(equation.arguments[1])
    return {"positive": (0.0, math.inf), "unit": (0.0, 1.0)}.get(equation.support, ANYTHING)


def reach_of(stages: Stages, i: int) -> float:
    """How far its pool may move. Others than lines and half lines hold all of their range."""
    return {"real": math.inf, "positive": _FURTHEST_LOG}.get(stages.drawn_as(i).support, 0.0)


def _between(nodes: Floats, points: Floats) -> sparse.csr_array:
    """[node, point]: the weights of linear interpolation."""
    place = np.interp(points, nodes, np.arange(len(nodes)))
    left, each = np.minimum(place.astype(int), len(nodes) - 2), np.arange(len(points))
    entries = np.r_[left + 1 - place, place - left], (np.r_[left, left + 1], np.r_[each, each])
    return sparse.csr_array(entries, (len(nodes), len(points)))
