"""Taking pgmpy's models wherever one of ours is expected, without importing pgmpy."""

from typing import Any

import numpy as np

from synaprior.errors import InputError
from synaprior.models.gaussian.network import GaussianNetwork, Node


def as_network(model: Any) -> GaussianNetwork:
    if isinstance(model, GaussianNetwork):
        return model
    if not hasattr(model, "get_cpds"):
        raise InputError(f"model is a {type(model).__name__}; get a model from read_model")
    cpds, nodes = {cpd.variable: cpd for cpd in model.get_cpds()}, {}
    for name in model.nodes():
        if not hasattr(cpd := cpds.get(name), "beta") or cpd is None:
            raise InputError(f"node '{name}' has no LinearGaussianCPD; add one, or use fit_model")
        beta, sd = np.ravel(cpd.beta).tolist(), float(cpd.std)
        if set(cpd.evidence) != set(model.predecessors(name)) or len(beta) != len(cpd.evidence) + 1:
            raise InputError(f"node '{name}': its CPD does not match its arcs; make them agree")
        slopes = dict(zip(cpd.evidence, beta[1:], strict=True))
        nodes[name] = Node(slopes, beta[0], sd * abs(sd))
    return GaussianNetwork.from_nodes(nodes)
