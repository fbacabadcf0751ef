"""A quick look at some rows of a text file, to tell data from what stands around them."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from kernelts.tables.header import RECORD, Header, split_cells
from kernelts.tables.missing import missing_tokens
from kernelts.tables.source import Bytes
from kernelts.tables.spellings import MONTH_NUMBERS
from kernelts.tables.table import Conventions

_MOST_COLUMNS = 100
_PARTS_OF_DATES = "|".join([*MONTH_NUMBERS, "mon|tue|wed|thu|fri|sat|sun|utc|gmt|[ap]m|[ehmqstwz]"])
_VALUE = re.compile(rf"(?=.*\d)(?!.*=)(?:[\W\d_]|(?:{_PARTS_OF_DATES})(?![a-z]))+|true|false|-?inf")
_DATE = re.compile(
    r"(?:1[6-9]|20)\d\d(?:\d\d){0,2}|.*\d[-/.]\d+[-/.]\d.*|(?=.*[a-z/:-].).*(?<![\d.,])(?:1[6-9]|20)\d\d(?!\d).*"
    r"|(?:\d\d?\W?)?[a-z]{3}\W?\d\d|(?:1[6-9]|20)\d\d\.\d\d?"
)


def is_value(cell: str) -> bool:
    """Whether it is, roughly, a number or a date."""
    return len(cell) < 50 and bool(_VALUE.fullmatch(cell))


def is_word(cell: str) -> bool:
    """A cell that starts like a number, such as `1187.2 p`, is neither a value nor a word."""
    return bool(cell) and not is_value(cell) and not re.match(r"[-+<>~]?\s?\d", cell)


def is_date(cell: str) -> bool:
    return is_value(cell) and bool(_DATE.fullmatch(cell))


@dataclass(frozen=True)
class Row:
    # In lower case, and empty where a value is missing.
    cells: list[str]
    start: int
    end: int

    def __getitem__(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    @cached_property
    def filled(self) -> list[int]:
        return [column for column, cell in enumerate(self.cells) if cell]

    @cached_property
    def values(self) -> set[int]:
        return {column for column in self.filled if is_value(self.cells[column])}


def rows_from(data: Bytes, start: int, header: Header, conventions: Conventions) -> Iterator[Row]:
    """Empty ones too. It ends where a row cannot be read, which is for the reader to report."""
    missing = set(missing_tokens(conventions))
    for record in RECORD.finditer(data, start):
        if record.start() == len(data):
            return
        try:
            cells = split_cells(record[1].decode(errors="replace"), header.separator)
        except csv.Error:
            return
        keys = (cell.strip(" \t\x1a").lower() for cell in cells[:_MOST_COLUMNS])
        yield Row(["" if key in missing else key for key in keys], *record.span())


def columns_of_values(rows: list[Row]) -> set[int]:
    """Those in which these rows have next to nothing but numbers or dates."""
    columns = {column for row in rows for column in row.values}
    return {
        column
        for column in columns
        if (count := sum(column in row.values for row in rows)) >= 2
        and count >= 0.8 * sum(bool(row[column]) for row in rows)
    }


def holds_dates(rows: list[Row], column: int) -> bool:
    """Whether every one of these rows has a date there."""
    return len(rows) > 1 and all(is_date(row[column]) for row in rows)
