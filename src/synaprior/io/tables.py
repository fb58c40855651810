"""The one table reader behind every command, and the CSV writer."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from synaprior._checks import Array
from synaprior._names import NameIndex, loosely
from synaprior.errors import InputError
from synaprior.io.files import PathLike, naming, read_bytes, write_text
from synaprior.io.grids import Cell, Grid, cell_text, split_cells
from synaprior.io.numerals import read_numbers

_BLANK_NUMBERS = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "."}
_BLANK_LABELS = {"", "NA", "#N/A", "<NA>"}
_FORMULA_START = r"[=+\-@\t\r]"


@dataclass(frozen=True, eq=False)
class Table:
    """A file's cells, still as they were written. The caller says which columns are numbers."""

    source: str
    columns: dict[str, Sequence[Cell]]
    lines: Sequence[int]
    semicolons: bool

    def find(self, name: str) -> str:
        """A column's name as the file spells it."""
        with naming(self.source):
            return self.index.names[self.index.find(name)]

    def has(self, name: str) -> bool:
        return self.index.get(name) is not None

    def labels(self, name: str, *, blanks: bool = False) -> list[str | None]:
        """A column as text."""
        name = self.find(name)
        texts = [_unguarded(cell_text(cell)) for cell in self.columns[name]]
        for row, text in enumerate(texts):
            if text in _BLANK_LABELS and not blanks:
                raise self.fault(name, row, "is blank; fill it in or remove the row")
        return [None if text in _BLANK_LABELS else text for text in texts]

    def categories(self, name: str, *, blanks: bool = False) -> list[str | None]:
        """Labels that group rows, where two spellings of one label would split a group."""
        labels = self.labels(name, blanks=blanks)
        labels = [label and unicodedata.normalize("NFC", label) for label in labels]
        spellings: dict[str, str] = {}
        for label in filter(None, dict.fromkeys(labels)):
            first = spellings.setdefault(loosely(label).rstrip("."), label)
            if first != label and len(label) > 2:  # Short codes such as Aa and AA do differ.
                problem = f"holds '{label}', where other rows have '{first}'; spell them alike"
                raise self.fault(self.find(name), labels.index(label), problem)
        return labels

    def numbers(self, name: str, *, blanks: bool = False, percent: bool = False) -> Array:
        """A column as floats. With ``percent``, 45% is read as 0.45."""
        name = self.find(name)
        values = np.empty(len(self.lines))
        for row, cell in enumerate(self.columns[name]):
            if not isinstance(cell, str):
                values[row] = cell
                continue
            value = self._values.get(_without_percent(cell) if percent else cell, math.inf)
            if value is None:
                raise self.fault(
                    name,
                    row,
                    f"holds '{cell}', whose mark could be decimal or could group thousands; "
                    f"write {cell}0 for a decimal, or leave the mark out",
                )
            if math.isfinite(value):
                values[row] = value / 100 if cell.endswith("%") else value
            elif cell.casefold() not in _BLANK_NUMBERS:
                remedy = "give a finite number" + (", or leave it blank" if blanks else "")
                raise self.fault(name, row, f"holds '{cell}', which is not a number; {remedy}")
            elif blanks:
                values[row] = math.nan
            else:
                raise self.fault(name, row, f"is blank ('{cell}'); fill it in or remove the row")
        if (
            percent
            and (signed := np.array([str(c).endswith("%") for c in self.columns[name]])).any()
        ):
            for row in np.flatnonzero(~signed & (values > 0)).tolist():
                raise self.fault(name, row, "has no % sign, though other rows do; make them alike")
        return values

    def numbers_or_nan(self, name: str) -> Array:
        """A column's numbers, with NaN for every other cell."""
        values = [
            self._values.get(_without_percent(cell)) if isinstance(cell, str) else cell
            for cell in self.columns[name]
        ]
        return np.array(values, dtype=float)

    def require_header(self, name: str, categories: Iterable[object]) -> None:
        """Refuse a column whose name is really its first value."""
        if read_numbers([name], self.semicolons) or loosely(name) in map(loosely, categories):
            raise InputError(f"{self.source}: '{name}' is a value, not a name; add a header line")

    def is_numeric(self, name: str) -> bool:
        """Whether most filled cells are numbers, so that a stray word is a slip, not a category."""
        votes = [
            not isinstance(cell, str) or _without_percent(cell) in self._values
            for cell in self.columns[self.find(name)]
            if cell_text(cell).casefold() not in _BLANK_NUMBERS
        ]
        return 2 * sum(votes) >= len(votes)

    def frame(self, numbers: Iterable[str] = (), *, blanks: bool = False) -> pd.DataFrame:
        """Numeric columns, under the names asked for."""
        columns = {name: self.numbers(name, blanks=blanks) for name in numbers}
        return pd.DataFrame(columns, index=range(len(self.lines)))

    def fault(self, name: str, row: int, problem: str) -> InputError:
        place = f"column '{name}', row {row + 1} (line {self.lines[row]})"
        return InputError(f"{self.source}: {place} {problem}")

    @cached_property
    def index(self) -> NameIndex:
        return NameIndex(self.columns, "the table")

    @cached_property
    def _values(self) -> dict[str, float | None]:
        cells = {cell for column in self.columns.values() for cell in column}
        texts = {_without_percent(cell) for cell in cells if isinstance(cell, str)}
        return read_numbers(texts, self.semicolons)


def read_table(path: PathLike, expected: Iterable[str], *, blank_rows: bool = False) -> Table:
    """Read CSV, TSV or xlsx. ``expected`` holds names that the header may contain.

    ``blank_rows`` keeps rows with no values, which in evidence mean that nothing is observed.
    """
    wanted = {loosely(name) for name in expected}
    data = read_bytes(path)
    with naming(path):
        grid = split_cells(data, lambda name: loosely(_unguarded(name)) in wanted)
        return _table(grid, str(path), blank_rows)


def to_csv(table: pd.DataFrame) -> str:
    """CSV at full precision, with an apostrophe before text that a spreadsheet would run."""

    def guarded(cell: object) -> object:
        is_formula = isinstance(cell, str) and re.match(_FORMULA_START, cell)
        return f"'{cell}" if is_formula else cell

    safe = table.rename(columns=guarded)
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind == "O":
            safe.isetitem(position, table.iloc[:, position].map(guarded))
    return safe.to_csv(index=False, lineterminator="\n")


def write_csv(table: pd.DataFrame, path: PathLike) -> None:
    write_text(path, to_csv(table))


def _table(grid: Grid, source: str, blank_rows: bool) -> Table:
    (header_line, cells), *body = grid.lines
    header = [_unguarded(cell_text(cell)) for cell in cells]
    if blank_rows and sum(map(bool, header)) == 1:  # With one column, an empty line is a row.
        body = [(line, row or [""] * len(header)) for line, row in body]
    body = [(line, row) for line, row in body if row and (blank_rows or set(row) != {""})]
    if not body:
        raise InputError(f"there are no rows below the header on line {header_line}; add some")
    if _lacks_row_name_header(header, [row for _, row in body], grid.delimiter):
        header.insert(0, "")

    width = max(position + 1 for position, name in enumerate(header) if name)
    for line, row in body:
        if len(row) < width or set(row[width:]) - {""}:
            cause = "a missing cell or a file cut short"
            if len(row) > width:
                cause = "a column with no name or a stray decimal comma"
            raise InputError(
                f"line {line} has {len(row)} cells, but the header on line {header_line} has "
                f"{width}; look for {cause}"
            )

    columns: dict[str, Sequence[Cell]] = {}
    by_column = zip(*(row[:width] for _, row in body), strict=True)
    for position, (name, column) in enumerate(zip(header, by_column, strict=False)):
        if name in columns:
            raise InputError(f"column '{name}' appears twice in the header; keep one")
        is_row_names = position == 0 and name in ("", "Unnamed: 0") and _distinct(column)
        if name and not is_row_names:
            columns[name] = column
        elif set(column) != {""} and not is_row_names:
            raise InputError(f"column {position + 1} has values but no name; name it")
    return Table(source, columns, [line for line, _ in body], grid.delimiter == ";")


def _lacks_row_name_header(header: list[str], rows: list[list[Cell]], delimiter: str) -> bool:
    """R's write.table gives its row names no header cell."""
    one_longer = all(len(row) == len(header) + 1 for row in rows) and any(r[-1] for r in rows)
    first = [row[0] for row in rows]
    counts = first == [str(n + 1) for n in range(len(rows))] and (delimiter != "," or len(rows) > 2)
    named = not read_numbers(map(cell_text, first), False) and _distinct(first)
    return one_longer and (counts or named)


def _distinct(cells: Sequence[Cell]) -> bool:
    return len(set(cells) - {""}) == len(cells)


def _without_percent(text: str) -> str:
    return text.removesuffix("%").rstrip()


def _unguarded(text: str) -> str:
    return text[1:] if re.match("'" + _FORMULA_START, text) else text
