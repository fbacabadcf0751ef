"""Finds the rows of codes, units or other remarks between a header and the data."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from kernelts.base.limits import MAX_LINES_ABOVE_HEADER
from kernelts.tables.footer import second_table_start
from kernelts.tables.header import RECORD, Header, count_named, split_cells
from kernelts.tables.sketch import Row, columns_of_values, holds_dates, is_word, rows_from
from kernelts.tables.source import Bytes
from kernelts.tables.table import Conventions

_FEW_ROWS = 20
_DASHES = re.compile(rb"[^\w-]*+-\W*+")


def with_remarks(
    data: Bytes, header: Header, conventions: Conventions, wanted: Sequence[str]
) -> Header:
    """The header, extended down to the first row of data."""
    if (stated := conventions.skip_after_header) is not None:
        records = islice(RECORD.finditer(data, header.end), min(stated, len(data)))
        ends = [header.end, *(record.end() for record in records)]
        return replace(header, end=ends[-1], rows_below=stated)
    rows = _first_rows(data, header, conventions, _FEW_ROWS)
    if len(rows) == _FEW_ROWS and not _is_regular(_body(rows)):
        rows = _first_rows(data, header, conventions, 2 * MAX_LINES_ABOVE_HEADER)
    body, last = _body(rows), None
    typed = columns_of_values(body)
    for row in rows[:-1]:
        if not row.filled:
            # Dashes stand for the units of columns that have none.
            last = row if _DASHES.fullmatch(data, row.start, row.end) else last
            continue
        is_remark = _is_remark(row, body, typed)
        # Figures like the others beside a word: as a model's date, that is for the user to settle.
        name = header.names[row.filled[0] : row.filled[0] + 1]
        if is_remark is False or (_has_decimals(row, typed) and count_named(name, wanted)):
            break
        last = row if is_remark else last
    if last is None:
        return header
    names = header.names
    # Below a header of several rows, pandas names the first column in a row of its own.
    if last.filled == [0] and count_named([last[0]], wanted) > count_named(names[:1], wanted):
        text = data[last.start : last.end].decode(errors="replace")
        names = [split_cells(text, header.separator)[0], *names[1:]]
    return replace(header, names=names, end=last.end, rows_below=rows.index(last) + 1)


def _first_rows(data: Bytes, header: Header, conventions: Conventions, count: int) -> list[Row]:
    rows = list(islice(rows_from(data, header.end, header, conventions), count))
    end = second_table_start(data[: rows[-1].end] if rows else b"", header, conventions)
    return [row for row in rows if row.start < end]


def _body(rows: list[Row]) -> list[Row]:
    """The last of these rows, which show what data look like."""
    filled = [row for row in rows if row.filled]
    return filled[len(filled) // 2 :][-_FEW_ROWS:]


def _is_regular(body: list[Row]) -> bool:
    """If not, the remarks may go on."""
    with_values = {column for row in body for column in row.values}
    return bool(with_values) and with_values == columns_of_values(body)


def _is_remark(row: Row, body: list[Row], typed: set[int]) -> bool | None:
    """None for a row that has nothing where the data have their values."""
    first, label = row.filled[0], row[row.filled[0]]
    # A word that comes again among the data is a level, or a spelling of missing.
    words = {at for at in typed if is_word(row[at]) and all(own[at] != row[at] for own in body)}
    if first in words and holds_dates(body, first):
        return True
    if label.endswith(":") and not any(own[first].endswith(":") for own in body):
        return True
    if not row.values & typed:
        if words:
            return True
        return False if typed & set(row.filled) else None
    is_undated = any(holds_dates(body, at) for at in words)
    lacks_key = is_undated or 0 in words or (not row[0] and holds_dates(body, 0))
    return lacks_key and _are_codes(row, body)


def _are_codes(row: Row, body: list[Row]) -> bool:
    """Whether it has only small whole numbers, above columns that have decimals."""
    are_small = all(re.fullmatch(r"\d\d?", row[column]) for column in row.values)
    counts = (sum(_has_decimals(own, {column}) for own in body) for column in row.values)
    return are_small and sum(2 * count > len(body) for count in counts) >= 2


def _has_decimals(row: Row, columns: set[int]) -> bool:
    return any(re.fullmatch(r"[-+]?\d*[.,]\d*[1-9]\d*", row[column]) for column in columns)
