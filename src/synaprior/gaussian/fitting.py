"""Fitting a structure's free parameters to a table by least squares, as bnlearn does."""

import numpy as np
import pandas as pd

from synaprior._checks import Array, numeric
from synaprior._names import NameIndex, listing
from synaprior.errors import InputError
from synaprior.gaussian.network import GaussianNetwork, Node
from synaprior.gaussian.structure import Equation, Structure

_COLLINEAR = 1e-7  # As in R's lm.
_ROUNDING = 1e-14


def fit_structure(structure: Structure, table: pd.DataFrame) -> GaussianNetwork:
    """Each node uses the rows in which it and its parents are all present."""
    positions = NameIndex(table.columns, "the table").find_each(structure, "variable")
    for name in table.columns[positions].intersection(table.columns[table.columns.duplicated()]):
        raise InputError(f"column '{name}' appears twice in the table; keep one")
    values = numeric(table.iloc[:, positions], blanks=True)
    columns = dict(zip(structure, values.T, strict=True))
    return GaussianNetwork.from_nodes(
        {name: _fit_node(name, equation, columns) for name, equation in structure.items()}
    )


def _fit_node(name: str, equation: Equation, columns: dict[str, Array]) -> Node:
    fixed = {parent: slope for parent, slope in equation.parents.items() if slope is not None}
    free = [parent for parent in equation.parents if parent not in fixed]
    explained = sum(slope * columns[parent] for parent, slope in fixed.items())
    unexplained = columns[name] - explained - (equation.intercept or 0)
    data = np.column_stack([unexplained, *(columns[parent] for parent in free)])
    data = data[~np.isnan(data).any(axis=1)]
    n_coefficients = len(free) + (equation.intercept is None)
    if len(data) < (needed := max(n_coefficients + (equation.variance is None), 1)):
        raise InputError(
            f"node '{name}': {len(data)} rows hold it and all its parents, and it needs {needed}; "
            "add rows, or drop parents"
        )

    means = data.mean(axis=0) * (equation.intercept is None)
    centred = data - means
    spreads, sizes = np.linalg.norm(centred, axis=0), np.linalg.norm(data, axis=0)
    for k in np.flatnonzero(spreads[1:] <= _ROUNDING * sizes[1:]):
        raise InputError(
            f"node '{name}': its parent '{free[k]}' is constant, and so collinear with the "
            "intercept; drop that arc"
        )
    left, singular, right = np.linalg.svd(centred[:, 1:] / spreads[1:], full_matrices=False)
    if (involved := (np.abs(right[singular < _COLLINEAR]) > 1e-4).any(axis=0)).any():
        raise InputError(
            f"node '{name}': its parents {listing(np.array(free)[involved])} are collinear, so "
            "their slopes cannot be told apart; drop one of them"
        )
    slopes = (centred[:, 0] @ left / singular) @ right / spreads[1:]
    residual = np.linalg.norm(centred[:, 0] - centred[:, 1:] @ slopes)
    variance = equation.variance
    if variance is None:
        is_exact = residual <= _ROUNDING * sizes[0]
        variance = 0.0 if is_exact else float(residual**2 / (len(data) - n_coefficients))
    intercept = (equation.intercept or 0) + float(means[0] - means[1:] @ slopes)
    return Node(fixed | dict(zip(free, slopes.tolist(), strict=True)), intercept, variance)
