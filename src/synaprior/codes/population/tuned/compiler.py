"""From a continuous or mixed model to the discrete circuit, with a cell for each preferred value.

This is Barber and Clark's Eq. 6 before they restrict it to means: the rates are a whole density.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from synaprior.codes.compiler import Plan, Request
from synaprior.codes.population.compiling import static
from synaprior.codes.population.compiling.cells import Cells, unit_layer
from synaprior.codes.population.compiling.clusters import ClusterGraph, Group, junction_tree
from synaprior.codes.population.tuned.factors import Factors, Grid
from synaprior.codes.population.tuned.placing import (
    Axis,
    Ring,
    cells_wanted,
    prior_draws,
    too_large,
)
from synaprior.errors import InputError
from synaprior.models.discrete.network import DiscreteNetwork
from synaprior.models.nonlinear.reduction import as_equations
from synaprior.program.connection import Connection
from synaprior.program.wiring import Wiring
from synaprior.support import limits
from synaprior.support.checks import Floats
from synaprior.support.names import listing

_FEWEST_CELLS = 40
# By the most continuous pools in one clique, since a lone one is cheap: how much further than the
# prior the cells reach, and how many there are at least, if they fit.
_GENEROSITY = {1: (6.0, 512), 2: (2.5, 256)}


@dataclass(frozen=True, eq=False)
class TunedTree(ClusterGraph):
    """With each variable's preferred values and their log widths, which are empty with no pool."""

    preferred: tuple[Floats, ...]
    log_widths: tuple[Floats, ...]

    def grids(self, factors: Factors) -> dict[int, Grid]:
        is_ring = (own.support == "circle" for own in factors.model.equations)
        each = enumerate(map(Grid, self.preferred, self.log_widths, is_ring))
        return {i: grid for i, grid in each if len(grid.values)}


def plan(model: Any, rule: Any, request: Request, rng: np.random.Generator) -> Plan:
    factors, n_neurons = Factors(as_equations(model)), request.n_neurons or rule.n_neurons
    equations, n = factors.model.equations, len(model.names)
    if n > limits.TUNED_VARIABLES:
        raise too_large(f"the model has {n:,} variables, past its {limits.TUNED_VARIABLES:,}")
    usual, far = (prior_draws(factors, rng, far) for far in (False, True))
    pooled = np.flatnonzero(factors.is_pooled).tolist()
    counted = {i: _n_counts(equations[i], far[i]) for i in pooled if equations[i].is_discrete}
    smooth = [i for i in pooled if i not in counted]
    room = (limits.TUNED_SPIKING_CELLS if rule.integrating else limits.TUNED_CELLS) // n_neurons
    groups = _cliques(factors, counted | dict.fromkeys(smooth, _FEWEST_CELLS), room)

    axes, sizes = dict[int, Axis | Ring](), dict(counted)
    for i in smooth:
        depth = max(sum(k in smooth for k in group) for group in groups if i in group)
        bounds = factors.model.supports[model.names[i]]
        margin, least = _GENEROSITY.get(depth, (1.0, 64))
        if equations[i].support == "circle":
            axes[i], least = Ring(), least * 3 // 8 + 48
        else:
            axes[i] = Axis.over(bounds, usual[i], far[i], margin)
        sizes[i] = max(least, cells_wanted(factors, i, axes[i], usual))
    while sum(math.prod(map(sizes.__getitem__, group)) for group in groups) > room:
        shrinkable = [
            [k for k in group if sizes[k] > _FEWEST_CELLS and k in axes] for group in groups
        ]
        pairs = (pair for pair in zip(groups, shrinkable, strict=True) if pair[1])
        _, own = max(pairs, key=lambda pair: math.prod(map(sizes.__getitem__, pair[0])))
        most = max(own, key=sizes.__getitem__)
        sizes[most] = max(int(0.97 * sizes[most]), _FEWEST_CELLS)

    grids = {i: Grid(np.arange(size, dtype=float), np.zeros(size)) for i, size in counted.items()}
    grids |= {i: axis.grid(sizes[i]) for i, axis in axes.items()}
    found = static.plan(_outline(factors, grids), rule, request, rng)
    each = [grids.get(i, Grid(np.zeros(0), np.zeros(0))) for i in range(n)]
    preferred, log_widths, _ = zip(*each, strict=True)
    return replace(
        found, layout=TunedTree(**vars(found.layout), preferred=preferred, log_widths=log_widths)
    )


def wire(model: Any, rule: Any, plan: Plan) -> Wiring:
    """Each variable has an input for each joint state of its scope. Its answer is read from those
    too or, if it has a pool, from that.

    A table that depends on a known input has no weights, since it comes with the evidence.
    """
    factors, tree = Factors(as_equations(model)), plan.layout
    grids = tree.grids(factors)
    outline, tables = _outline(factors, grids), []
    for i, table in enumerate(outline.tables):
        logs = np.zeros(1)
        if i in grids and not factors.model.is_flat[list(factors.heard[i])].any():
            logs = factors.log_table(i, grids[i], factors.arguments(i, factors.laid_out(i, grids)))
        tables.append(np.broadcast_to(logs, table.shape))
    wiring, cliques = static.wired(outline, tables, plan), Cells(outline, tree.clusters)

    def ports(groups: list[Group]) -> tuple[Any, Cells]:
        cells = Cells(outline, groups)
        return cliques.matching(zip(tree.homes, groups, strict=True), cells.starts), cells

    read = list(map(factors.read_from, range(len(tables))))
    (heard, _), (told, answers) = ports(factors.scopes), ports(read)
    pools = np.repeat(np.arange(len(read)), answers.sizes)
    return replace(wiring, outputs=unit_layer("marginal", pools)).reconnected(
        evidence=Connection.uncentred("likelihood", "clique", heard),
        readout=Connection.uncentred("clique", "marginal", told.T),
    )


def _outline(factors: Factors, grids: dict[int, Grid]) -> DiscreteNetwork:
    parents = [tuple(k for k in own if k != i) for i, own in enumerate(factors.scopes)]
    # One that hears no pool would get a clique of one cell, whose death would silence the rest.
    parents = [own if own or i in grids else tuple(grids)[:1] for i, own in enumerate(parents)]
    return outline_of(factors.model.names, factors.model.states, parents, grids)


def outline_of(
    names: tuple[str, ...], named: Any, parents: list[Group], grids: dict[int, Grid]
) -> DiscreteNetwork:
    """A discrete network of the same shape. A variable with no pool has one state there, and only
    brings its parents into one clique.
    """
    labels = {i: tuple(map(repr, grid.values.tolist())) for i, grid in grids.items()}
    states = tuple(own or labels[i] if i in grids else ("",) for i, own in enumerate(named))
    shapes = [[len(states[k]) for k in (*own, i)] for i, own in enumerate(parents)]
    tables = tuple(np.broadcast_to(1 / shape[-1], shape) for shape in shapes)
    return DiscreteNetwork(names, states, tuple(parents), tables)


def _cliques(factors: Factors, sizes: dict[int, int], room: int) -> list[Group]:
    """Those of the smallest pools that would do, if they fit."""

    def check(groups: list[Group]) -> list[Group]:
        counts = [math.prod(map(sizes.__getitem__, group)) for group in groups]
        if (largest := max(counts)) > room or (groups is not factors.scopes and sum(counts) > room):
            names = listing(factors.model.names[k] for k in groups[counts.index(largest)])
            raise too_large(
                f"the model needs a cell for each joint value of {names}, and in all over "
                f"{room:,} such values, which is past its limit"
            )
        return groups

    check(factors.scopes)
    grids = {i: Grid(np.arange(size, dtype=float), np.zeros(size)) for i, size in sizes.items()}
    try:
        tree = junction_tree(_outline(factors, grids), 1)
    except InputError:
        raise too_large("the model's loops tie too many pools together") from None
    return check([tuple(k for k in group if k in sizes) for group in tree.clusters])


def _n_counts(equation: Any, far: Floats) -> int:
    return len(equation.states) or int(min(1.5 * np.nan_to_num(far).max() + 20, 1e9))
