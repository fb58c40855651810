"""The tables of a question to a circuit: its cases, and their measurement noise."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from synaprior.cli.common import identifiers
from synaprior.errors import InputError, SynapriorWarning
from synaprior.io.columns import Table
from synaprior.io.files import naming
from synaprior.io.tables import read_table
from synaprior.models.gaussian.network import GaussianNetwork


def read_cases(
    model: GaussianNetwork, path: Path, ids: Sequence[str], missing: Sequence[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The cases, and their identifier columns."""
    table = read_table(path, model.names, labels=ids, blank_rows=True, missing=missing)
    labels = identifiers(table, ids)
    if len(both := labels.columns.intersection(model.columns)):
        raise InputError(f"--id {both[0]} is a variable of the model, and is in the output anyway")
    cases = _variables(model, table, labels)
    if len(cases) > 1 and cases.iloc[-1].isna().all():
        message = f"{path}: line {table.lines[-1]} observes nothing, so its answer is the prior"
        warnings.warn(message, SynapriorWarning, stacklevel=1)
    return cases, labels


def read_sd(
    model: GaussianNetwork,
    path: Path,
    labels: pd.DataFrame,
    missing: Sequence[str],
    constant: Mapping[str, float],
) -> pd.DataFrame:
    """The noise on the cases with these identifiers. The index gives each row's case."""
    table = read_table(path, model.names, labels=list(labels), blank_rows=True, missing=missing)
    ids = list(filter(table.has, labels))
    own = identifiers(table, ids)
    sd = _variables(model, table, own)
    if len(labels) > 1 and len(sd) != len(labels) and (ids or len(sd) > 1):
        raise InputError(
            f"{path}: it has {len(sd)} rows for {len(labels)} cases; give one per case"
        )
    in_table = model.index.find_each(sd.columns)
    if twice := [name for name in constant if model.index.find(name) in in_table]:
        raise InputError(f"--evidence-sd {twice[0]}: it is also a column of {path}; keep one")
    if ids:
        sd.index = _case_numbers(table, own, labels[ids])
    return pd.concat([sd, pd.DataFrame(constant, sd.index)], axis=1)


def _variables(model: GaussianNetwork, table: Table, labels: pd.DataFrame) -> pd.DataFrame:
    columns = [table.find(column) for column in table.columns if column not in labels]
    with naming(table.source):
        try:
            model.index.find_each(columns)
        except InputError as error:
            raise InputError(f"{error} (an identifier column needs --id)") from None
    return table.frame(columns, blanks=True)


def _case_numbers(table: Table, own: pd.DataFrame, labels: pd.DataFrame) -> pd.Index:
    """Rows go to the cases with their identifiers, and rows that share one go in turn."""
    keys = list(map(tuple, labels.to_numpy())) * (len(own) // len(labels))  # A lone case repeats.
    waiting: dict[tuple[str, ...], list[int]] = {}
    for case, key in reversed(list(enumerate(keys))):
        waiting.setdefault(key, []).append(case)
    numbers = []
    for row, key in enumerate(map(tuple, own.to_numpy())):
        if not waiting.get(key):
            fault = "has more rows than cases" if key in waiting else "names no case"
            problem = f"holds '{', '.join(key)}', which {fault}; use the evidence's identifiers"
            raise table.fault(own.columns[0], row, problem)
        numbers.append(waiting[key].pop())
    return pd.Index(numbers)
