"""Splitting a CSV, TSV or xlsx file into cells, and finding its header row."""

import csv
import io
import itertools
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from synaprior.errors import InputError, SynapriorWarning
from synaprior.io.files import ZIP, check_size, decode

Cell = str | float  # Workbooks store numbers as numbers, which leaves nothing to guess.
Line = tuple[int, list[Cell]]
_DELIMITERS = ",;\t| "
_MOST_TITLE_LINES = 30


class Grid(NamedTuple):
    """The header line and all below it, with their line numbers."""

    lines: list[Line]
    delimiter: str


def split_cells(data: bytes, is_expected: Callable[[str], bool]) -> Grid:
    """The header is the line that holds the most expected names. Lines above it are a title."""
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError("this is an old .xls or a protected workbook; save it as .xlsx or CSV")
    if data.startswith(ZIP):
        return _best_sheet(data, is_expected)
    text = decode(data)

    def quality(delimiter: str) -> tuple[float, ...]:
        try:
            sample = list(itertools.islice(_text_lines(text, delimiter, strict=False), 200))
        except InputError:
            return (-1,)
        return _header(sample, is_expected)[0]

    delimiter = max(_DELIMITERS, key=quality)
    lines = list(_text_lines(text, delimiter, strict=True))
    return Grid(lines[_header(lines, is_expected)[1] :], delimiter)


def _header(lines: list[Line], is_expected: Callable[[str], bool]) -> tuple[tuple[float, ...], int]:
    """How well the best candidate heads a table, and its position."""
    candidates = []
    for at, (_, cells) in enumerate(lines[:_MOST_TITLE_LINES]):
        names = [cell for cell in cells if cell != ""]
        if names:
            below = [len(row) == len(cells) for _, row in lines[at + 1 : at + 200] if row]
            fits = sum(below) / len(below) if below else 1.0
            matches = len({name for name in map(cell_text, names) if is_expected(name)})
            is_text = any(re.search(r"[^\W\d]", cell_text(name)) for name in names)
            candidates.append(((matches, is_text, round(fits, 1), len(names)), -at))
    if not candidates:
        raise InputError("there is no header; put the column names on the first line")
    quality, at = max(candidates)
    if quality[0]:  # Of equal matches take the first, or data that repeats a name would win.
        at = max(
            at for other, at in candidates if other[0] == quality[0] and other[3] >= quality[3]
        )
    return quality, -at


def cell_text(cell: Cell) -> str:
    return cell if isinstance(cell, str) else f"{cell:.15g}"


def _text_lines(text: str, delimiter: str, strict: bool) -> Iterator[Line]:
    source = (re.sub(r'"[ ]+(?=[,;\t]|$)', '"', line) for line in io.StringIO(text))
    reader = csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=strict)
    number = 1
    try:
        for cells in reader:
            stripped: list[Cell] = [cell.strip().strip("\ufeff\u200b\x1a") for cell in cells]
            yield number, [] if stripped == [""] else stripped
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {number}: {error}; check its quotation marks") from None


def _best_sheet(data: bytes, is_expected: Callable[[str], bool]) -> Grid:
    sheets = {
        title: (lines, _header(lines, is_expected))
        for title, lines in _sheets(data).items()
        if any(cells for _, cells in lines)
    }
    if not sheets:
        raise InputError("the workbook is empty")
    most = max(quality[0] for _, (quality, _) in sheets.values())
    first, *others = [title for title, (_, (quality, _)) in sheets.items() if quality[0] == most]
    if others:
        message = f"reading only the sheet '{first}', though '{others[0]}' would fit as well"
        warnings.warn(message, SynapriorWarning, stacklevel=2)
    lines, (_, at) = sheets[first]
    return Grid(lines[at:], "")


def _sheets(data: bytes) -> dict[str, list[Line]]:
    import openpyxl

    try:
        members = zipfile.ZipFile(io.BytesIO(data)).infolist()
        check_size(sum(member.file_size for member in members), "once decompressed")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # About styles and extensions, which do not matter.
            values, formulas = (
                openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=only)
                for only in (True, False)
            )
            return {
                sheet.title: _sheet_lines(sheet, formulas[sheet.title])
                for sheet in values.worksheets
                if sheet.sheet_state == "visible"
            }
    except InputError:
        raise
    except Exception as error:  # A damaged workbook fails in the zip, XML or openpyxl layer.
        raise InputError(f"not a readable .xlsx workbook ({error}); save it again") from None


def _sheet_lines(values: Any, formulas: Any) -> list[Line]:
    values.reset_dimensions()  # Some programs record the wrong size.
    formulas.reset_dimensions()
    rows = []
    for stored, typed in zip(values.iter_rows(), formulas.iter_rows(), strict=True):
        cells = [_sheet_cell(*pair) for pair in zip(stored, typed, strict=True)]
        while cells and cells[-1] == "":
            cells.pop()
        rows.append(cells)
    while rows and not rows[-1]:
        rows.pop()
    width = max(map(len, rows), default=0)
    return [(n, row and row + [""] * (width - len(row))) for n, row in enumerate(rows, 1)]


def _sheet_cell(stored: Any, typed: Any) -> Cell:
    if stored.value is None:
        # A formula that was never calculated must not pass for a blank.
        return str(typed.value) if typed.data_type == "f" and stored.data_type == "n" else ""
    return float(stored.value) if type(stored.value) in (int, float) else str(stored.value).strip()
