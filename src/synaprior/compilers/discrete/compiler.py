"""From a discrete network to its wiring: a pool of cells for each cluster, a cell per joint state.

A cell's current is a log probability, so a table's weights are its logarithms.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from synaprior.compilers.compiler import Compiler, Plan, Request
from synaprior.compilers.discrete.clusters import ClusterGraph, Group, family_graph, junction_tree
from synaprior.dynamics.discrete.consensus import Consensus
from synaprior.dynamics.discrete.propagation import VETO, Propagation
from synaprior.dynamics.discrete.waves import Waves
from synaprior.dynamics.dynamics import Dynamics
from synaprior.errors import InputError
from synaprior.models.discrete.network import DiscreteNetwork
from synaprior.neurons.population import designed_population
from synaprior.support import limits
from synaprior.support.checks import Floats, Indices
from synaprior.wiring.connection import Connection
from synaprior.wiring.wiring import Layer, Wiring, whole_cells


class DiscreteCompiler(Compiler):
    kind, runs = "discrete", Propagation
    presets = {"fast": Waves(), "spiking": Consensus(), "loopy": Waves(0.7, exact=False)}

    def plan(self, model: Any, rule: Any, request: Request, rng: np.random.Generator) -> Plan:
        if request[1:] != (0, "logistic", None, None):
            raise InputError(
                "a discrete circuit's cells are exponential; drop noise, activation, tuning and "
                "neuron. Dynamics 'spiking' bears noise"
            )
        n_neurons = request.n_neurons or rule.n_neurons
        graph = (junction_tree if rule.exact else family_graph)(model, n_neurons)
        cells = _Cells(model, graph.clusters)
        ends = [*graph.homes, *graph.homes, *(2 * [k for edge in graph.edges for k in edge])]
        if (n_synapses := int(cells.sizes[ends].sum())) > limits.SYNAPSES:
            raise InputError(
                f"the circuit would have {n_synapses:,} synapses, past the limit of "
                f"{limits.SYNAPSES:,}; use dynamics='loopy' (--dynamics loopy)"
            )
        population = designed_population(rule.neuron, n_neurons, 0)
        return Plan(population, np.zeros(0), np.zeros(0), rule.integrating, graph)

    def wire(self, model: Any, rule: Dynamics, plan: Plan) -> Wiring:
        """Each edge has a message up and a message down; all the ups are numbered first."""
        graph: ClusterGraph = plan.layout
        cliques, separators = _Cells(model, graph.clusters), _Cells(model, graph.separators)
        messages = _Cells(model, 2 * graph.separators)
        uppers, lowers = ([edge[end] for edge in graph.edges] for end in (0, 1))

        def links(clusters: list[int]) -> sparse.csr_array:
            return cliques.matching(zip(clusters, messages.groups, strict=True), messages.starts)

        nearest = _smallest_clusters(model, cliques)
        states = cliques.matching(((k, (i,)) for i, k in enumerate(nearest)), model.offsets)
        logs, vetoes = _tables(model, graph, cliques)
        roots = np.flatnonzero([not parents for parents in model.parents])
        connections = {
            "tables": Connection.uncentred("gate", "clique", logs, priors=roots),
            "vetoes": Connection.uncentred("gate", "clique", vetoes, priors=roots),
            "evidence": Connection.uncentred("likelihood", "clique", states),
            "messages": Connection.uncentred("message", "clique", links(uppers + lowers)),
            "sums": Connection.uncentred("clique", "message", links(lowers + uppers).T),
            "readout": Connection.uncentred("clique", "marginal", states.T),
        }
        pools = graph.clusters + graph.separators
        layers = (
            cliques.layer("clique"),
            separators.layer("separator"),
            messages.layer("message"),
            _layer("inhibition", np.arange(len(pools)), pools),
        )
        depths = np.zeros(len(graph.clusters), np.int64)
        for upper, lower in sorted(graph.edges, key=lambda edge: edge[1]):
            depths[lower] = max(depths[lower], depths[upper] + 1)
        depth = int(depths.max())
        cells = whole_cells(plan.population, cliques.starts[-1] + separators.starts[-1])
        return Wiring(
            layers,
            connections,
            np.concatenate([depth - depths[lowers], depth + depths[lowers] - 1]),
            2 * depth,
            plan.population,
            *cells,
            saturation=np.inf,
            outputs=_layer("marginal", np.repeat(np.arange(len(nearest)), np.diff(model.offsets))),
        )


class _Cells:
    """A cell for each joint state of each group, the last variable changing fastest."""

    def __init__(self, model: DiscreteNetwork, groups: Sequence[Group]) -> None:
        self.groups = groups
        self.shapes = [tuple(len(model.states[i]) for i in group) for group in groups]
        self.sizes = np.array([math.prod(shape) for shape in self.shapes], np.int64)
        self.starts = np.concatenate([[0], np.cumsum(self.sizes)])

    def layer(self, role: str) -> Layer:
        return _layer(role, np.repeat(np.arange(len(self.sizes)), self.sizes), tuple(self.groups))

    def within(self, k: int, variables: Sequence[int]) -> Indices:
        """For each cell of group k, the joint state of these of its variables."""
        # Variables with one state take no axis, since NumPy has few and they can be any number.
        group = [i for i, size in zip(self.groups[k], self.shapes[k], strict=True) if size > 1]
        shape = [size for size in self.shapes[k] if size > 1]
        axes = [group.index(i) for i in variables if i in group]
        numbers = np.arange(math.prod(shape[a] for a in axes), dtype=np.int32)
        numbers = numbers.reshape([shape[a] for a in axes]).transpose(np.argsort(axes))
        lean = [size if a in axes else 1 for a, size in enumerate(shape)]
        return np.broadcast_to(numbers.reshape(lean), shape).ravel()

    def matching(self, parts: Iterable[tuple[int, Group]], starts: Indices) -> sparse.csr_array:
        """A weight of 1 to each cell from the state of each part that agrees with it."""
        columns = [
            (k, start + self.within(k, g))
            for (k, g), start in zip(parts, starts[:-1].tolist(), strict=True)
        ]
        return self.gathering([(k, own, 1.0) for k, own in columns], int(starts[-1]))

    def gathering(self, inputs: list[tuple[int, Any, Any]], n_sources: int) -> sparse.csr_array:
        """From each input's group, and its source and weight for each cell of that group."""
        counts = np.bincount([k for k, _, _ in inputs], minlength=len(self.sizes)).astype(np.int64)
        rows = np.concatenate([[0], np.cumsum(np.repeat(counts, self.sizes))]).astype(np.int32)
        sources, weights = np.empty(rows[-1], np.int32), np.empty(rows[-1])
        filled = rows[self.starts].tolist()
        for k, source, weight in inputs:
            places = slice(filled[k], rows[self.starts[k + 1]], counts[k])
            sources[places], weights[places] = source, weight
            filled[k] += 1
        return sparse.csr_array((weights, sources, rows), (len(rows) - 1, n_sources))


def _tables(
    model: DiscreteNetwork, graph: ClusterGraph, cliques: _Cells
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """From each variable's gate: the log of its table, and apart from that, its zeros."""
    entries = [
        (home, i, model.tables[i].ravel()[cliques.within(home, (*model.parents[i], i))])
        for i, home in enumerate(graph.homes)
    ]
    logs = cliques.gathering(entries, len(model.names))
    vetoes = sparse.csr_array(
        (VETO * (logs.data == 0), logs.indices, logs.indptr), logs.shape, copy=True
    )
    np.log(logs.data, out=logs.data, where=logs.data > 0)
    logs.eliminate_zeros()
    vetoes.eliminate_zeros()
    return logs, vetoes


def _smallest_clusters(model: DiscreteNetwork, cliques: _Cells) -> list[int]:
    smallest = {
        i: k for k in np.argsort(-cliques.sizes, kind="stable").tolist() for i in cliques.groups[k]
    }
    return [smallest[i] for i in range(len(model.names))]


def _layer(role: str, pool: Indices, members: tuple[Group, ...] | None = None) -> Layer:
    return Layer(role, pool, _filled(0, len(pool)), _filled(1, len(pool)), members)


def _filled(value: float, length: int) -> Floats:
    return np.broadcast_to(float(value), length)
