"""A table's columns, read as text, labels or numbers when they are asked for."""

import math
import re
import unicodedata
import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd

from synaprior.errors import InputError, SynapriorWarning
from synaprior.io.files import naming
from synaprior.io.grids import Cell, cell_text
from synaprior.io.numerals import choice_pairs, read_numbers, readings
from synaprior.support.checks import Array
from synaprior.support.names import NameIndex, listing, loosely

FORMULA_START = r"[=+\-@\t\r\n]"
_BLANKS = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "."}
_BLANK_LABELS = {"", "NA", "#N/A", "<NA>"}
_BLANK_STATES = _BLANK_LABELS | {"N/A", "NaN", "nan", "."}
_USUAL_MISSING_CODES = (-99, -999, -9999)


@dataclass(frozen=True, eq=False)
class Table:
    """A file's cells, still as they were written. The caller says which columns are numbers."""

    source: str
    columns: Mapping[str, Sequence[Cell]]
    lines: Sequence[int]
    delimiter: str
    used: Collection[str]  # Only these columns have a say in what a comma or a point means.
    flaws: dict[str, str]  # Why a column cannot be read, which matters only if it is asked for.
    missing: set[str]  # In lower case.

    def find(self, name: str) -> str:
        """A column's name as the file spells it."""
        with naming(self.source):
            name = self.index.names[self.index.find(name)]
            if name in self.flaws:
                raise InputError(self.flaws[name])
        return name

    def has(self, name: str) -> bool:
        return self.index.get(name) is not None

    def texts(self, name: str) -> list[str]:
        """A column as it was written, with nothing taken for missing."""
        return [unguarded(cell_text(cell)) for cell in self.columns[self.find(name)]]

    def labels(self, name: str, *, blanks: bool = False) -> list[str | None]:
        """A column as text."""
        texts = self.texts(name)
        absent = _BLANK_LABELS | set(filter(self._is_code, set(texts)))
        labels = [None if text in absent else text for text in texts]
        if None in labels and not blanks:
            raise self._blank_fault(self.find(name), labels.index(None))
        return labels

    def categories(self, name: str, *, blanks: bool = False) -> list[str | None]:
        """Labels that group rows, where two spellings of one label would split a group."""
        return self.spelled_alike(name, self.labels(name, blanks=blanks))

    def states(self, name: str, known: Collection[str]) -> list[str | None]:
        """A column of state names. ``NA`` and the like are missing unless ``known`` has them."""
        texts, own = self.texts(name), set(map(loosely, known))
        absent = {text for text in _BLANK_STATES if loosely(text) not in own} | {""}
        absent.update(filter(self._is_code, set(texts)))
        return [None if text in absent else text for text in texts]

    def state_frame(self, states: Mapping[str, Collection[str]]) -> pd.DataFrame:
        """Columns of state names, under the names asked for, from each one's known states."""
        columns = {name: self.states(name, known) for name, known in states.items()}
        return pd.DataFrame(columns, index=range(len(self.lines)), dtype=object)

    def undeclared(self, texts: Iterable[str]) -> list[str]:
        """The texts that are neither blank nor a missing code."""
        return [text for text in texts if text and not self._is_code(text)]

    def spelled_alike(self, name: str, labels: list[str | None]) -> list[str | None]:
        """A column's labels, unless two of them differ only in case or by a full stop."""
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
        cells, absent = self.columns[name], self.blanks(name)
        values = self.numbers_or_nan(name)
        signed = np.array([isinstance(cell, str) and cell.endswith("%") for cell in cells])
        if (wrong := ~absent & (~np.isfinite(values) | (signed & (not percent)))).any():
            raise self._number_fault(name, int(wrong.argmax()), blanks)
        if absent.any() and not blanks:
            raise self._blank_fault(name, int(absent.argmax()))
        if signed.any() and (bare := ~signed & (values > 0)).any():
            problem = "has no % sign, though other rows do; make them alike"
            raise self.fault(name, int(bare.argmax()), problem)
        self._check_choices(name)
        coded = np.isin(values, _USUAL_MISSING_CODES)
        if coded.any() and (others := values[~coded & ~absent]).size and others.min() >= 0:
            code = f"{values[coded][0]:g}"
            problem = f"holds {code}, which is read as a number; if it is a code, give --missing"
            self._warn(name, int(coded.argmax()), f"{problem} {code} (or missing=)")
        return np.where(signed, values / 100, values)

    def numbers_or_nan(self, name: str) -> Array:
        """A column's numbers, with NaN for every other cell."""
        known = self._values if name in self.used else self._read([*self.used, name])
        cells = self.columns[name]
        values = np.array([known.get(_bare(c)) if isinstance(c, str) else c for c in cells], float)
        return np.where(self.blanks(name), math.nan, values)

    def blanks(self, name: str) -> Array:
        """Which cells of a column of numbers are missing."""
        cells = self.columns[name]
        absent = {c for c in set(cells) if cell_text(c).casefold() in _BLANKS or self._is_code(c)}
        return np.array([cell in absent for cell in cells])

    def require_header(self, name: str, categories: Iterable[object]) -> None:
        """Refuse a column whose name is really its first value."""
        if readings(name) or loosely(name) in map(loosely, categories):
            raise InputError(f"{self.source}: '{name}' is a value, not a name; add a header line")

    def is_numeric(self, name: str) -> bool:
        """Whether most filled cells are numbers, so that a stray word is a slip, not a category."""
        filled = list(compress(self.columns[self.find(name)], ~self.blanks(self.find(name))))
        words = {c for c in set(filled) if isinstance(c, str) and not readings(_bare(c))}
        return 2 * sum(cell in words for cell in filled) <= len(filled)

    def frame(self, numbers: Iterable[str], *, blanks: bool = False) -> pd.DataFrame:
        """Numeric columns, under the names asked for."""
        columns = {name: self.numbers(name, blanks=blanks) for name in numbers}
        return pd.DataFrame(columns, index=range(len(self.lines)))

    def without(self, rows: Array, kind: str) -> "Table":
        """The table less the rows marked True, which a warning counts as rows of this kind."""
        if rows.all():
            raise InputError(f"{self.source}: there are only {kind}; fill them in")
        if not rows.any():
            return self
        lines = listing(compress(self.lines, rows))
        message = f"{self.source}: {rows.sum():,} {kind} were left out (lines {lines})"
        warnings.warn(message, SynapriorWarning, stacklevel=2)
        columns = {name: list(compress(cells, ~rows)) for name, cells in self.columns.items()}
        return replace(self, columns=columns, lines=list(compress(self.lines, ~rows)))

    def without_empty_rows(self, names: Iterable[str]) -> "Table":
        """Less the rows with nothing in these columns, such as an experiment's instructions."""
        empty = [[text in _BLANK_LABELS for text in self.texts(name)] for name in names]
        return self.without(np.all(empty, axis=0), "rows with no values")

    def fault(self, name: str, row: int, problem: str) -> InputError:
        place = f"column '{name}', row {row + 1} (line {self.lines[row]})"
        return InputError(f"{self.source}: {place} {problem}")

    @cached_property
    def index(self) -> NameIndex:
        return NameIndex(self.columns, "the table")

    @cached_property
    def _values(self) -> dict[str, float | None]:
        return self._read(self.used)

    def _read(self, names: Iterable[str]) -> dict[str, float | None]:
        cells = {cell for name in names for cell in self.columns[name]}
        texts = {_bare(cell) for cell in cells if isinstance(cell, str) and not self._is_code(cell)}
        return read_numbers(texts, self.delimiter == ";")

    def _is_code(self, cell: Cell) -> bool:
        """Whether a cell spells a missing code, as -99.0 and -99,00 spell -99."""
        if not self.missing or not isinstance(cell, str):
            return cell in self._code_values
        found, mark = readings(cell), "," if self.delimiter == ";" else "."
        value = found.get(mark, next(iter(found.values()), None))
        return cell.casefold() in self.missing or value in self._code_values

    @cached_property
    def _code_values(self) -> set[float]:
        return {next(iter(found.values())) for found in map(readings, self.missing) if found}

    def _check_choices(self, name: str) -> None:
        """A survey writes two ticked boxes as 1,4, which would pass for a decimal."""
        texts = [cell for cell in self.columns[name] if isinstance(cell, str)]
        if not (pairs := choice_pairs(texts)):
            return
        first = next(iter(pairs))
        row = self.columns[name].index(first)
        problem = f"holds '{first}', which may be a list of choices"
        remedy = f"give each choice a column, or write {first.replace(',', '.')}"
        points = sum("." in text and "," not in text for text in self._values)
        commas = 0 if self.delimiter == "," else sum("," in text for text in self._values)
        if points > commas:
            raise self.fault(name, row, f"{problem}, since other numbers use points; {remedy}")
        is_telling = len(pairs) > 3 or any(cell_text(c).isdigit() for c in self.columns[name])
        if self.delimiter != ";" and is_telling and all(pairs.values()):
            self._warn(name, row, f"{problem}, but is read as a decimal; {remedy}")

    def _number_fault(self, name: str, row: int, blanks: bool) -> InputError:
        cell = cell_text(self.columns[name][row])
        if len(set(readings(_bare(cell)).values())) > 1:
            problem = "whose mark could be decimal or could group thousands"
            remedy = f"write {_bare(cell)}0 for a decimal, or leave the mark out"
        elif re.fullmatch(r"\d+([,;|] ?\d+)+", cell):
            problem, remedy = "which is not a number but a list", "give each choice a column"
        else:
            problem, remedy = "which is not a number", "give a finite number"
            remedy += ", or leave it blank or name it with --missing" if blanks else ""
            remedy += ", or remove the row if it is a second header" if row == 0 else ""
        return self.fault(name, row, f"holds '{cell[:80]}', {problem}; {remedy}")

    def _blank_fault(self, name: str, row: int) -> InputError:
        cell = cell_text(self.columns[name][row])
        return self.fault(name, row, f"is blank ('{cell}'); fill it in or remove the row")

    def _warn(self, name: str, row: int, problem: str) -> None:
        warnings.warn(str(self.fault(name, row, problem)), SynapriorWarning, stacklevel=3)


def unguarded(text: str) -> str:
    """Text without the apostrophe that kept a spreadsheet from running it."""
    return text[1:] if text[:1] == "'" and re.match(FORMULA_START, text[1:]) else text


def _bare(text: str) -> str:
    return text.removesuffix("%").rstrip()
