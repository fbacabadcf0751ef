"""Finds what downloads and spreadsheets put below a table: notes, totals, and further tables."""

import re
from collections.abc import Iterator
from itertools import islice

from kernelts.tables.header import RECORD, Header
from kernelts.tables.sketch import Row, holds_dates, is_word, rows_from
from kernelts.tables.source import Bytes
from kernelts.tables.table import Conventions

_LONGEST = 1 << 14
_NOTE = re.compile(
    r"""["']?(?:(?:data )?(?:sources?|(?:foot)?notes?|legend|quelle|fuente) ?:|[#*©]|```)""", re.I
)
_SENTENCE = re.compile(r"[^\W\d_]: +\w|[^\W\d_]{2}(?:,? +\S+){4}")
_TOTAL = re.compile(r"(?:grand )?totals?:?")
_STATISTIC = re.compile(
    r"\b(?:totale?s?|sum|summe|(?:ins)?gesamt|mean|average|avg|median|min|max|m(?:in|ax)imum|count|ytd)\b"
)
_FEWEST_ROWS, _MOST_NOTES = 3, 1000
_MOST_TITLES, _MOST_TOTALS, _ROWS_ABOVE = 10, 5, 10


def footer_start(data: Bytes, header: Header, conventions: Conventions) -> int:
    """The offset of the last lines that hold one cell of text each, or else the data's length.

    A row may have only its label, so a footer must also say that it is a note, be a sentence
    below an empty line, or have words where the rows above have values or nothing.
    """
    start, rows = len(data), _last_rows(data, header, conventions)
    last = max((at for at, row in enumerate(rows) if len(row.filled) > 1), default=0)
    if len(header.names) == 1:
        last = max((at for at, row in enumerate(rows) if row.values), default=len(rows))
    for at in range(len(rows) - 1, last, -1):
        row, above = rows[at], rows[at - 1]
        if row.filled:
            column, text = row.filled[0], row[row.filled[0]]
            is_prose = bool(_SENTENCE.search(text))
            if (
                (column == 0 and _NOTE.match(text))
                or (is_prose and (column > 0 or not above.filled))
                or (column in rows[last].values and is_word(text) and " " in text)
            ):
                start = row.start
    return start


def totals_start(data: Bytes, header: Header, conventions: Conventions) -> int:
    """The offset of the last rows if they say `Total`, or name a statistic in place of a date."""
    rows = [row for row in _last_rows(data, header, conventions) if row.filled]
    start = len(data)
    for at in range(len(rows) - 1, max(len(rows) - 1 - _MOST_TOTALS, 1), -1):
        row, above = rows[at], rows[max(at - _ROWS_ABOVE, 0) : at]
        column, label = row.filled[0], row[row.filled[0]]
        if not is_word(label):
            break
        # A level of that name would come more than once.
        is_total = _TOTAL.fullmatch(label) and not re.search(
            rb"(?i)total", data[header.end : row.start]
        )
        if is_total or (
            _STATISTIC.search(label)
            and holds_dates([own for own in above if own.values >= {column}], column)
        ):
            start = row.start
    return start


def _last_rows(data: Bytes, header: Header, conventions: Conventions) -> list[Row]:
    """A line each, since the quotes above them are not known."""
    start = max(header.end, len(data) - max(_LONGEST, 200 * len(header.names)))
    lines = data[start:].splitlines(keepends=True)[start > header.end :]
    rows, end, wanted = [], len(data), _MOST_TOTALS + _ROWS_ABOVE
    for line in reversed(lines):
        row = next(rows_from(line, 0, header, conventions), None)
        rows.append(Row(row.cells if row else [], end - len(line), end))
        end -= len(line)
        wanted -= len(rows[-1].filled) >= min(2, len(header.names))
        if not wanted:
            break
    return rows[::-1]


def second_table_start(data: Bytes, header: Header, conventions: Conventions) -> int:
    """The offset of an empty line or a title after which the table does not go on."""
    mark, end = re.escape(header.separator.encode()), rb"(?:\r\n|\r|\n)"
    blank = rb"[ \t%b]*+%b" % (mark, end)
    title = rb"(?=[ \t\"]*[A-Za-z][^%b\r\n]*+%b)" % (mark, blank)
    after = rb"(?:%b)++" % blank + (b"|" + title) * (len(header.names) > 1)
    gaps = re.compile(rb"(?<![^\r\n])([^\r\n]++%b)(?:%b)" % (end, after))
    names = next(rows_from(data, header.start, header, conventions), Row([], 0, 0))
    has_figure = re.compile(rb"[^\r\n]*%b[ \"]*-?\d[\d.]*[ \"]*(?:%b|%b)" % (mark, mark, end))
    for gap in gaps.finditer(data, header.end):
        # This spares a file with an empty line after each row the closer look.
        if not names.values and has_figure.match(data, gap.end()):
            continue
        above = next(rows_from(gap[1], 0, header, conventions), None)
        rows_above = islice(RECORD.finditer(data, header.end, gap.start()), _FEWEST_ROWS)
        below = (row for row in rows_from(data, gap.end(), header, conventions) if row.filled)
        if (
            above
            and above.values
            and len([*rows_above]) == _FEWEST_ROWS
            and _is_another_table(below, above, names)
            and data[header.end : gap.end()].count(b'"') % 2 == 0
        ):
            return gap.end(1)
    return len(data)


def _is_another_table(below: Iterator[Row], above: Row, names: Row) -> bool:
    """One with a header, or a list of notes. `above` is the first table's last row."""
    least, titles = min(2, len(names.cells)), []
    for heading in islice(below, _MOST_TITLES):
        if len(heading.filled) >= least:
            break
        titles.append(heading[heading.filled[0]])
    else:
        return False
    if titles and _NOTE.match(titles[0]) and len(heading.values) < len(above.values):
        return not any(row.values >= above.values for row in islice(below, _MOST_NOTES))
    are_words = not heading.values and any(is_word(heading[at]) for at in above.values)
    is_header = are_words or heading.cells[1:] == names.cells[1:] != []
    return is_header and any(row.values for row in islice(below, _MOST_TITLES))
