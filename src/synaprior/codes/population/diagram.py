"""The populations of a discrete circuit, as its diagram shows them."""

import numpy as np
from scipy import sparse

from synaprior.codes.circuit import Circuit
from synaprior.codes.diagram import Diagram, in_layers
from synaprior.support.checks import Array


def diagram(circuit: Circuit, names: list[str]) -> Diagram:
    wiring, tree = circuit.wiring, circuit.layout
    n_cliques, n_pools = len(tree.clusters), len(tree.clusters) + len(tree.separators)
    clique = _members(wiring.layers[0].pool, n_pools)
    separator = _members(n_cliques + wiring.layers[2].pool % max(len(tree.edges), 1), n_pools)
    between = separator @ wiring.connections["sums"].weights @ clique.T
    between += clique @ wiring.connections["messages"].weights @ separator.T
    if is_temporal := bool(circuit.model.lagged):
        names = [*names, "(belief in)", "(belief out)"]
        ends = tree.homes[-2:] if tree.edges else (0, 0)
        way = ([1.0], ([ends[0]], [ends[1]]))
        between += sparse.csr_array(way, between.shape)
    own = sparse.eye_array(n_pools)
    weights = sparse.block_array([[between, -own], [own, None]])
    tuned = getattr(tree, "preferred", getattr(tree, "places", None))  # Empty where it has no pool.
    held = (
        [i for i in g if not tuned or len(tuned[i])] or g for g in tree.clusters + tree.separators
    )
    groups = [[names[i] for i in group] for group in held]
    labels = ["\n".join(g if len(g) < 6 else [*g[:4], f"{len(g) - 4} more"]) for g in groups]

    downward, order = sparse.lil_array((n_pools, n_pools)), list(range(n_cliques))
    for k, (upper, lower) in enumerate(tree.edges, n_cliques):
        downward[k, upper] = downward[lower, k] = 1
    order += range(n_cliques, n_pools)
    order.sort(key=lambda k: (k, 1) if k < n_cliques else (tree.edges[k - n_cliques][1], 0))
    places = in_layers(downward, np.array(order), 1.2, 1.6)
    note = "A pool has a cell for each joint state of its variables."
    note += "\nThe belief passes on to the next row." * is_temporal
    cells = ["excitatory"] * n_pools + ["inhibitory"] * n_pools
    return Diagram(labels + [""] * n_pools, cells, np.r_[places, places - [0, 0.75]], weights, note)


def _members(pool: Array, n_pools: int) -> sparse.csr_array:
    """[pool, state]"""
    n = len(pool)
    return sparse.csr_array((np.ones(n), (pool, np.arange(n))), (n_pools, n))
