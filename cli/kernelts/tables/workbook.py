"""Excel workbooks, through calamine. Imported only when needed.

A sheet is read as the text file that it could be saved as, with every digit, so that titles, rows
of units and notes have one set of rules.
"""

import csv
import datetime as dt
import io
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from typing import Any

import polars as pl
import python_calamine as calamine

from kernelts.base.errors import DataError, listed, quoted
from kernelts.base.limits import MAX_LINES_ABOVE_HEADER, MAX_SHEET_CELLS
from kernelts.base.names import name_key
from kernelts.tables.delimited import read_rows, whole_header
from kernelts.tables.header import count_named
from kernelts.tables.source import Bytes, check_expansion, has_prefix
from kernelts.tables.table import Conventions, Table

# Stands for a line break within a cell, so that each row is one line.
_BREAK = "\N{LINE SEPARATOR}"
_CHUNK = 1 << 22
_FILLED_CELL = r"""<(?:\w+:)?c\s(?:[^>]*\s)?r=["']([A-Za-z]+)([0-9]+)["'](?:[^>]*[^/>])?>\s*<\w"""


def read_workbook(
    data: Bytes, label: str, conventions: Conventions, wanted: Sequence[str]
) -> Table:
    with _reading(label):
        if has_prefix(data, b"PK"):
            _check_archive(data, label)
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheet, notes = _chosen_sheet(book, label, conventions, wanted)
        text = _as_text(sheet, "," if conventions.decimal_comma else ".")
    label, as_text = f"{label}, sheet {quoted(sheet.name)}", replace(conventions, separator=",")
    header = whole_header(text, label, as_text, wanted)
    table, _ = read_rows(text, replace(header, noun="row"), label, as_text)
    return replace(
        table,
        names=[name.replace(_BREAK, "\n") for name in table.names],
        column=cache(lambda at: table.column(at).str.replace_all(_BREAK, "\n", literal=True))
        if _BREAK.encode() in text
        else table.column,
        conventions=conventions,
        takes=("sheet", "skip_rows", "skip_after_header"),
        sheet=sheet.name,
        notes=notes + table.notes,
    )


@contextmanager
def _reading(label: str) -> Iterator[None]:
    try:
        yield
    except calamine.PasswordError:
        raise DataError(f"{label} is locked with a password. Save it without one.") from None
    except BaseException as error:
        damage = (calamine.CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)
        faults = (*damage, OverflowError, OSError, ValueError, pl.exceptions.PolarsError)
        is_damage = isinstance(error, faults) or type(error).__name__ == "PanicException"
        if isinstance(error, DataError) or not is_damage:
            raise
        raise DataError(
            f"{label} is a damaged or truncated Excel workbook. Save or fetch it again."
        ) from None


def _check_archive(data: Bytes, label: str) -> None:
    """calamine limits no size, and sets aside memory for the whole rectangle around the cells."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = archive.infolist()
        if not any(own.filename.lower().endswith("workbook.xml") for own in members):
            raise DataError(
                f"{label} is a zip archive, not an Excel workbook. Unpack it, or save it as .xlsx."
            )
        size = sum(own.file_size for own in members)
        check_expansion(size, len(data), label, "save the sheet as CSV")
        for member in members:
            height, width, rest = 0, 0, b""
            # Reading to the end verifies the stated size and the checksum.
            with archive.open(member) as stream:
                while chunk := stream.read(_CHUNK):
                    rows, columns = _last_cell((rest + chunk).decode(errors="replace"))
                    height, width, rest = max(height, rows), max(width, columns), chunk[-1000:]
            if height * width > MAX_SHEET_CELLS:
                raise DataError(
                    f"{label} has a sheet whose cells reach row {height:,} and column {width:,}, "
                    f"and the limit is {MAX_SHEET_CELLS:,} cells. Delete any stray cells far from "
                    "the table, or save its sheet as CSV."
                )


def _last_cell(xml: str) -> tuple[int, int]:
    tags = pl.Series([xml]).str.extract_all(_FILLED_CELL).explode().drop_nulls()
    if tags.is_empty():
        return 0, 0
    letters, rows = tags.str.extract_groups(_FILLED_CELL).struct.unnest()
    last = max(letters.unique().str.to_uppercase(), key=lambda own: (len(own), own))
    column = sum((ord(letter) - 64) * 26**place for place, letter in enumerate(last[::-1][:9]))
    return int(rows.cast(pl.Int64).to_numpy().max()), column


def _chosen_sheet(
    book: Any, label: str, conventions: Conventions, wanted: Sequence[str]
) -> tuple[Any, list[str]]:
    """With a note if there was a choice."""
    sheets = [own for own in book.sheets_metadata if own.typ == calamine.SheetTypeEnum.WorkSheet]
    names = [own.name for own in sheets]
    load = partial(book.get_sheet_by_name, load_merged_cells=True, load_hyperlinks=False)
    if (given := conventions.sheet) is not None:
        by_number = {str(number): name for number, name in enumerate(book.sheet_names, start=1)}
        found = [name for name in names if name_key(name) == name_key(given)]
        if not (name := given if given in names else next(iter(found), by_number.get(given))):
            raise DataError(
                f"{label} has no sheet {quoted(given)}. Its sheets are {listed(names, 20)}."
            )
        return load(name), []
    shown = [
        own.name for own in sheets if own.visible == calamine.SheetVisibleEnum.Visible
    ] or names
    if not shown:
        raise DataError(f"{label} has no sheet of cells. Check the step that made it.")
    if len(shown) == 1:
        return load(shown[0]), []
    scores = {name: _promise(load(name), wanted) for name in shown}
    best = [name for name in shown if scores[name] == max(scores.values())]
    trained = conventions.trained and conventions.trained.sheet
    name = trained if trained in best else best[0]
    note = f"read the sheet {quoted(name)} of {label}"
    if others := [own for own in best if own != name]:
        note += f"; the columns are also in {listed(others)}, so check it or give --sheet"
    return load(name), [note]


def _promise(sheet: Any, wanted: Sequence[str]) -> tuple[int, bool]:
    """The most wanted names in one row, and whether numbers follow, unlike in a list of them."""
    rows = list(islice(sheet.iter_rows(), MAX_LINES_ABOVE_HEADER + 3)) if sheet.height else []
    named = [count_named([_spelled(cell, ".") for cell in row], wanted) for row in rows]
    below = rows[named.index(max(named)) + 1 :] if rows else []
    counts = sum(any(isinstance(cell, int | float) for cell in row) for row in below)
    return max(named, default=-1), 2 * counts > len(below)


def _as_text(sheet: Any, mark: str) -> bytes:
    """From the first cell on, so that rows and columns keep their numbers."""
    rows = sheet.to_python(skip_empty_area=False) if sheet.height else []
    # A label that is merged down several rows belongs to each.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row):
                row[left] = rows[top][left]
    while rows and not any(str(cell).strip() for cell in rows[-1]):
        rows.pop()
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [_spelled(cell, mark) for cell in row] for row in rows
    )
    return text.getvalue().encode(errors="replace")


def _spelled(cell: object, mark: str) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", mark)
    if isinstance(cell, str):
        return re.sub(r"\r\n?|\n", _BREAK, cell) if "\n" in cell or "\r" in cell else cell
    if isinstance(cell, dt.timedelta):
        return _spelled(cell / dt.timedelta(days=1), mark)
    return str(cell).lower()
