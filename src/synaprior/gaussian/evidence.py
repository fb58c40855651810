"""Cases of evidence, turned from names into arrays and grouped by what they observe."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from synaprior import _limits
from synaprior._checks import Array, numeric
from synaprior.errors import InputError
from synaprior.gaussian.network import GaussianNetwork
from synaprior.gaussian.solvability import check_determined, redundant_equations

Cases: TypeAlias = pd.DataFrame | pd.Series | Mapping[Any, float | None] | None


@dataclass(frozen=True, eq=False)
class Evidence:
    """Cases that are known to have one answer each.

    ``values`` has a row per case, with NaN where nothing is known. Cases that know the
    same variables share a pattern. For each pattern, ``clamped`` marks those variables and
    ``in_force`` the nodes whose own equation says something: all but the flat, those set
    by intervention, and exact equations that the rest of the evidence already implies.
    """

    index: pd.Index
    values: Array
    pattern_of_case: Array
    clamped: Array
    in_force: Array


def gather_evidence(model: GaussianNetwork, cases: Cases, do: Cases = None) -> Evidence:
    """Check cases, and interventions if any, against a model."""
    table, setting = as_table(cases), as_table(do)
    if len(table) == 1 and len(setting) > 1:
        table = table.iloc[[0] * len(setting)].set_axis(setting.index)
    values = _positioned(model, table)
    intervened = np.zeros(values.shape, bool)
    if do is not None:
        if len(setting) not in (1, len(table)):
            raise InputError(f"do has {len(setting)} rows; give one, or one per case")
        forced = np.broadcast_to(_positioned(model, setting), values.shape)
        intervened = ~np.isnan(forced)
        for row, i in np.argwhere(intervened & ~np.isnan(values)):
            raise InputError(
                f"row {row + 1}: '{model.names[i]}' is both observed and set by do; keep one"
            )
        values = np.where(intervened, forced, values)

    known = ~np.isnan(values)
    keys = [row.tobytes() for row in np.packbits(np.hstack([known, intervened]), axis=1)]
    pattern_of_case = pd.factorize(np.array(keys, dtype=object))[0]
    first_cases = np.unique(pattern_of_case, return_index=True)[1]
    clamped = known[first_cases]
    in_force = np.isfinite(model.variances) & ~intervened[first_cases]

    if np.isinf(model.variances).any() or (model.variances == 0).any():
        for pattern, first in enumerate(first_cases):
            rows = np.flatnonzero(pattern_of_case == pattern)
            check_determined(model, clamped[pattern], in_force[pattern], first)
            implied = redundant_equations(model, clamped[pattern], in_force[pattern], values, rows)
            in_force[pattern, implied] = False
    return Evidence(table.index, values, pattern_of_case, clamped, in_force)


def as_table(cases: Cases) -> pd.DataFrame:
    """One dict, or nothing, as a table of one row."""
    if isinstance(cases, pd.DataFrame):
        return cases
    if cases is None:
        return pd.DataFrame(index=[0])
    if not isinstance(cases, Mapping | pd.Series):
        raise InputError(f"cases is a {type(cases).__name__}; give a DataFrame or one dict")
    return pd.DataFrame([dict(cases.items())], index=[0])


def _positioned(model: GaussianNetwork, table: pd.DataFrame) -> Array:
    shape = len(table), len(model.names)
    if shape[0] * shape[1] > _limits.RESULT_VALUES:
        raise InputError(
            f"{shape[0]:,} cases of {shape[1]:,} variables pass the limit of "
            f"{_limits.RESULT_VALUES:,} values; run the cases in smaller batches"
        )
    values = np.full(shape, np.nan)
    values[:, model.index.find_each(table.columns)] = numeric(table, blanks=True)
    return values
