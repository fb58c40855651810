"""Reading a file of judgements."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from synaprior.io.files import PathLike
from synaprior.io.tables.columns import Table
from synaprior.io.tables.reader import MissingCodes
from synaprior.io.tables.summaries import read_pooled_table
from synaprior.judgements.cells import choice_in_words, truth_as_number
from synaprior.judgements.studies import OF_A_HYPOTHESIS
from synaprior.judgements.tables import LABELS, column_names
from synaprior.judgements.trials import STIMULUS
from synaprior.support.checks import Floats
from synaprior.support.declarations import Declarations
from synaprior.support.names import loosely


def read_judgements(
    path: PathLike,
    columns: Mapping[str, str] | None = None,
    *,
    missing: MissingCodes | Declarations = (),
    reads: Sequence[str] = (),
    groups: str | None = None,
) -> pd.DataFrame:
    """The file's trials, with the columns that play a role read as labels or numbers.

    ``reads`` names any further columns that the accounts read, and ``groups`` one more of labels.
    The index counts the file's rows, so it skips those that were left out.
    """
    columns = dict(columns or {})
    further = {
        role: columns.pop(role, role)
        for role in dict.fromkeys([*reads, *columns])
        if role not in column_names(None) and (role in reads or OF_A_HYPOTHESIS.fullmatch(role))
    }
    names = column_names(columns) | further
    labels = [names[role] for role in LABELS]
    whole = read_pooled_table(path, names.values(), labels=labels, missing=missing)
    roles = {whole.find(name): role for role, name in names.items() if whole.has(name)}
    spare = (name for name in whole.columns if name not in roles)
    more = {name: loosely(name) for name in spare if OF_A_HYPOTHESIS.fullmatch(loosely(name))}
    roles, whole = roles | more, replace(whole, used={*whole.used, *more})
    if groups is not None:
        roles.setdefault(whole.find(names.get(groups, groups)), "condition")
    # An empty column names no hypothesis.
    unused = [
        name for name, role in roles.items() if _is_further(role) and whole.blanks(name).all()
    ]
    roles = {name: role for name, role in roles.items() if name not in unused}
    no_trial = _holds_no_trial(whole, roles)
    table = whole.without(no_trial, "rows with no stimulus or answer")
    found: dict[str, object] = {}
    for name, cells in table.columns.items():
        if name not in roles:
            found[name] = np.full(len(cells), np.nan) if name in unused else cells
        elif roles[name] in LABELS:
            found[name] = replace(table, missing=set()).categories(name)  # 99 may be a person.
        elif roles[name] in ("response", "feedback"):
            found[name] = _answers(table, name, percent=roles[name] == "response")
        else:
            found[name] = table.numbers(name, percent=_is_stimulus(roles[name]))
    return pd.DataFrame(found, index=np.flatnonzero(~no_trial))


def read_estimates(
    path: PathLike,
    columns: Mapping[str, str],
    *,
    missing: MissingCodes | Declarations = (),
    reads: Sequence[str] = (),
    groups: str | None = None,
) -> pd.DataFrame:
    """As ``read_judgements``, where what the accounts read may be blank, or text, or absent."""
    labels = [columns.get(role, role) for role in (*LABELS, groups) if role]
    names = [columns.get(role, role) for role in ("response", *reads)]
    table = read_pooled_table(path, [*labels, *names], labels=labels, missing=missing)
    found: dict[str, object] = dict(table.columns)
    for name in map(table.find, filter(table.has, labels)):
        found[name] = replace(table, missing=set()).categories(name)
    for name in map(table.find, filter(table.has, names)):
        if table.has(names[0]) and name == table.find(names[0]):
            found[name] = _answers(table, name, percent=False)
        else:
            read = table.numbers if table.is_numeric(name) else table.categories
            found[name] = read(name, blanks=True)
    return pd.DataFrame(found)


def _answers(table: Table, name: str, percent: bool) -> Floats:
    cells: list[Any] = list(map(truth_as_number, table.columns[name]))
    table, filled = replace(table, columns={**table.columns, name: cells}), ~table.blanks(name)
    is_text = np.isnan(table.numbers_or_nan(name)).all()
    if is_text and (problem := choice_in_words(compress(cells, filled))):
        raise table.fault(name, int(filled.argmax()), problem)
    return table.numbers(name, blanks=True, percent=percent)


def _is_stimulus(role: str) -> bool:
    return role in STIMULUS or _is_further(role)


def _is_further(role: str) -> bool:
    return role not in STIMULUS and OF_A_HYPOTHESIS.fullmatch(role) is not None


def _holds_no_trial(table: Table, roles: Mapping[str, str]) -> np.ndarray:
    """Experiment software logs instructions and pauses as rows, at times with the key pressed."""
    stimulus = np.array([table.blanks(name) for name in roles if _is_stimulus(roles[name])])
    answer = next((name for name in roles if roles[name] == "response"), None)
    if answer is None or len(stimulus) < 2:
        return np.zeros(len(table.lines), dtype=bool)
    is_key = ~(table.numbers_or_nan(answer) % 1 > 0)  # Text, nothing, or a button's number.
    return (stimulus.all(axis=0) & is_key) | (stimulus.any(axis=0) & table.blanks(answer))
