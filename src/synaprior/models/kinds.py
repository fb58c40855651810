"""Taking a model of any kind, ours or pgmpy's."""

from typing import Any, TypeAlias

from synaprior.models.discrete.network import DiscreteNetwork
from synaprior.models.discrete.pgmpy_objects import from_pgmpy, is_tabular
from synaprior.models.gaussian.network import GaussianNetwork
from synaprior.models.gaussian.pgmpy_objects import as_network

Model: TypeAlias = GaussianNetwork | DiscreteNetwork


def as_model(thing: Any) -> Model:
    if isinstance(thing, Model):
        return thing
    if hasattr(thing, "get_cpds") and (
        any(map(is_tabular, thing.get_cpds())) or "Discrete" in type(thing).__name__
    ):
        return from_pgmpy(thing)
    return as_network(thing)
