"""A model as equation text, at full precision."""

import math

from synaprior.errors import InputError
from synaprior.io.equations import quoted
from synaprior.models.gaussian.network import GaussianNetwork


def to_equations(model: GaussianNetwork) -> str:
    """The variances come first, so that reading the text back keeps the variables' order."""
    variances, means = ["# Noise variances"], ["# Intercepts and slopes"]
    for name, node in model.to_nodes().items():
        if not name or set(name) & set("\r\n\0"):
            raise InputError(f"the name {name!r} cannot stand in equation text; write JSON instead")
        own = quoted(name)
        is_flat = math.isinf(node.variance)
        variances.append(f"{own} ~~ flat" if is_flat else f"{own} ~~ {node.variance!r}*{own}")
        terms = [f"{slope!r}*{quoted(parent)}" for parent, slope in node.parents.items()]
        means.append(" + ".join([f"{own} ~ {node.intercept!r}*1", *terms]))
    return "\n".join([*variances, "", *means, ""])
