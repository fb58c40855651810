"""What tables of cases have in common, whatever the kind of model."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from synaprior.errors import InputError
from synaprior.support import limits
from synaprior.support.checks import Array, Indices, Mask
from synaprior.support.names import listing

Cases: TypeAlias = pd.DataFrame | pd.Series | Mapping[Any, Any] | None


def not_cases(argument: str, value: object) -> InputError:
    return InputError(f"{argument} is a {type(value).__name__}; give a DataFrame or one dict")


def check_size(n_cases: int, width: int, unit: str = "variables") -> None:
    if n_cases * width > limits.RESULT_VALUES:
        raise InputError(
            f"{n_cases:,} cases of {width:,} {unit} pass the limit of "
            f"{limits.RESULT_VALUES:,} values; run the cases in smaller batches"
        )


def repeated(index: pd.Index, values: Array, wanted: pd.Index) -> tuple[pd.Index, Array]:
    """A lone case, once for each row of a longer table."""
    if len(values) != 1 or len(wanted) <= 1:
        return index, values
    check_size(len(wanted), values.shape[1])
    return wanted, np.repeat(values, len(wanted), axis=0)


def check_do_rows(n_rows: int, n_cases: int) -> None:
    if n_rows not in (1, n_cases):
        raise InputError(f"do has {n_rows} rows; give one, or one per case")


def check_apart(names: Sequence[str], both: Mask, roles: str = "observed and set by do") -> None:
    """Refuse the first [case, variable] that is given in two ways."""
    if both.any():
        row, i = np.argwhere(both)[0]
        raise InputError(f"row {row + 1}: '{names[i]}' is both {roles}; keep one")


def aligned(labels: pd.Index, cases: pd.Index, argument: str) -> Indices:
    """For each case, its row in a table with these labels."""
    if len(labels) == 1:
        return np.zeros(len(cases), np.int64)
    if len(labels) != len(cases):
        raise InputError(f"{argument} has {len(labels)} rows; give one, or one per case")
    if labels.equals(cases):
        return np.arange(len(cases))
    if labels.is_unique and cases.is_unique and labels.nlevels == cases.nlevels:
        rows = labels.get_indexer(cases)
        if (rows >= 0).all():
            return rows
    if any(index.equals(pd.RangeIndex(len(cases))) for index in (labels, cases)):
        return np.arange(len(cases))
    raise InputError(
        f"the rows of {argument} ({listing(labels, 4)}) cannot be paired with the cases "
        f"({listing(cases, 4)}); give both the same index, or use reset_index(drop=True) to "
        "pair them by position"
    )


def distinct(rows: Array) -> tuple[Indices, Indices]:
    """A number for each kind of row, in order of appearance, and the first row of each kind."""
    if len(rows) <= 1:
        return np.zeros(len(rows), np.int64), np.zeros(len(rows), np.int64)
    kinds = pd.factorize(np.array([row.tobytes() for row in rows], dtype=object))[0]
    return kinds, np.unique(kinds, return_index=True)[1]
