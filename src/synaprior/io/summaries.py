"""Spotting the totals and means that people add to a spreadsheet, which would pass for data."""

import math
import re
import warnings
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from synaprior.errors import SynapriorWarning
from synaprior.io.columns import Table
from synaprior.io.files import PathLike
from synaprior.io.tables import read_table
from synaprior.support.checks import Array

_SUMMARY_WORD = re.compile(
    r"\b((sub)?tota+l\w*|sum|summe|somme|suma|gesamt\w*|ergebnis|overall"
    r"|mean|average|avg|mittelwert|moyenne|media|promedio)\b",
    re.IGNORECASE,
)
_SUMMARY_LABEL = re.compile(rf"\W*(grand )?{_SUMMARY_WORD.pattern}\W*", re.IGNORECASE)
_LONGEST_LABEL = 60
_FEWEST_ROWS_FOR_A_BARE_TOTAL = 5  # In fewer, a row is often the sum of the others by chance.


def read_pooled_table(path: PathLike, expected: Iterable[str], **options: Any) -> Table:
    """Read a table whose rows are pooled, where one summary row would shift every result."""
    table = read_table(path, expected, **options)
    values = np.array([table.numbers_or_nan(name) for name in table.used]).T
    if np.isnan(values).all():  # Among labels alone, only the other columns can show a total.
        whole = replace(table, used=list(table.columns))
        values = np.array([whole.numbers_or_nan(name) for name in whole.used]).T
    if values.size:
        _refuse_labelled_summaries(table, values)
        _warn_of_a_bare_total(table, values)
    return table


def _refuse_labelled_summaries(table: Table, values: Array) -> None:
    """A label alone proves nothing, since "average" may be a class. The numbers must agree."""
    labelled = _summary_labels(table)
    if not labelled:
        return
    data = values.copy()
    data[list(labelled)] = np.nan
    sums, counts = np.nancumsum(data, axis=0), np.isfinite(data).cumsum(axis=0)
    for row, (name, label) in labelled.items():
        end = row if counts[row].any() else -1  # It sums up the rows above, unless it comes first.
        means = sums[end] / counts[end].clip(min=1)
        agrees = [
            _rounds_to(total, written) or _rounds_to(mean, written)
            for total, mean, written in zip(sums[end], means, values[row], strict=True)
            if np.isfinite(written)
        ]
        if 2 * sum(agrees) > len(agrees):
            problem = f"holds '{label}', and the row is the sum or mean of the others; remove it"
            raise table.fault(name, row, problem)


def _warn_of_a_bare_total(table: Table, values: Array) -> None:
    last = values[-1]
    filled = np.isfinite(last) & (last != 0)
    if len(values) > _FEWEST_ROWS_FOR_A_BARE_TOTAL and filled.any():
        totals = np.nansum(values[:-1], axis=0)
        if np.allclose(last[filled], totals[filled], rtol=1e-4, atol=0):
            message = f"line {table.lines[-1]} is the sum of the rows above; remove it if a total"
            warnings.warn(f"{table.source}: {message}", SynapriorWarning, stacklevel=3)


def _summary_labels(table: Table) -> dict[int, tuple[str, str]]:
    """The column and text of each row's label, if it is like "Total" and no other row has it."""
    found = {}
    for name, cells in table.columns.items():
        counts = Counter(cells)
        for row, text in enumerate(cells):
            if not isinstance(text, str) or counts[text] > 1 or len(text) > _LONGEST_LABEL:
                continue
            if _SUMMARY_WORD.search(text):
                first = next(other for other, column in table.columns.items() if column[row] != "")
                # Further along the row, "about average" is somebody's comment.
                if name == first or _SUMMARY_LABEL.fullmatch(text):
                    found[row] = name, text
    return found


def _rounds_to(exact: float, written: float) -> bool:
    """A spreadsheet saves a number as it is displayed, with few decimals."""
    decimals = len(np.format_float_positional(written).partition(".")[2])
    return math.isclose(exact, written, rel_tol=1e-6, abs_tol=0.501 / 10**decimals)
