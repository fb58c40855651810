"""pgmpy's discrete models, without importing pgmpy."""

from typing import Any

import numpy as np

from synaprior.errors import InputError
from synaprior.models.discrete.network import DiscreteNetwork, DiscreteNode
from synaprior.support.names import listing


def is_tabular(cpd: Any) -> bool:
    return hasattr(cpd, "variable_card")


def from_pgmpy(model: Any) -> DiscreteNetwork:
    cpds = {cpd.variable: cpd for cpd in model.get_cpds() if is_tabular(cpd)}
    if bare := [name for name in model.nodes() if name not in cpds]:
        raise InputError(f"node '{bare[0]}' has no TabularCPD; add one, or use fit_model")
    return DiscreteNetwork.from_nodes({name: _node(name, model, cpds) for name in model.nodes()})


def _node(name: Any, model: Any, cpds: dict[Any, Any]) -> DiscreteNode:
    cpd = cpds[name]
    parents = cpd.variables[1:]
    if set(parents) != set(model.predecessors(name)):
        raise InputError(f"node '{name}': its CPD does not match its arcs; make them agree")
    table = np.moveaxis(np.asarray(cpd.values, float), 0, -1)
    for axis, parent in enumerate(parents):
        # Each CPD has its own list of a parent's states, which may be in another order.
        here, own = list(cpd.state_names[parent]), list(cpds[parent].state_names[parent])
        if set(here) != set(own):
            raise InputError(
                f"node '{name}': its CPD gives '{parent}' the states {listing(here)}, but they "
                f"are {listing(own)}; make their state_names agree"
            )
        table = table.take([here.index(state) for state in own], axis)
    return DiscreteNode(cpd.state_names[name], table, parents)
