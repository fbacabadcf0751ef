"""Reads a text file's rows as strings, so that no column is retyped and no row is lost."""

import csv
import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kernelts.base.errors import DataError, counted
from kernelts.base.limits import MAX_CELL_LENGTH
from kernelts.tables.decode import decode, to_utf8
from kernelts.tables.footer import footer_start, second_table_start, totals_start
from kernelts.tables.header import Header, find_header, line_number
from kernelts.tables.source import Bytes, MappedFile
from kernelts.tables.subheader import with_remarks
from kernelts.tables.table import Conventions, Table, named_by_place

_ROWS_PER_BATCH = 50_000
_NEAR_THE_HEADER = 10
_LIKE_ZLIB = (b"x\x01", b"x^", b"x\xda")


def read_delimited(
    data: Bytes, label: str, conventions: Conventions, wanted: Sequence[str]
) -> Table:
    data, notes = to_utf8(data, label, conventions.encoding)
    table, _ = read_rows(data, whole_header(data, label, conventions, wanted), label, conventions)
    return replace(table, notes=notes + table.notes)


def whole_header(
    data: Bytes, label: str, conventions: Conventions, wanted: Sequence[str]
) -> Header:
    return with_remarks(data, find_header(data, label, conventions, wanted), conventions, wanted)


def read_rows(
    data: Bytes,
    header: Header,
    label: str,
    conventions: Conventions,
    least_width: int = 1,
    *,
    is_last: bool = True,
) -> tuple[Table, bool]:
    """With whether the table ends here, though the file may go on."""
    decode(data[: header.end], label)
    notes, whole, noun = _header_notes(data, header, label, conventions), data, header.noun

    def cut(data: Bytes, start_of: Callable[[Bytes, Header, Conventions], int], what: str) -> Bytes:
        if (end := start_of(data, header, conventions)) == len(data):
            return data
        first = len(data) - len(data[end:].lstrip(f" \t\r\n{header.separator}".encode()))
        line = line_number(data, data.rfind(b"\n", 0, first) + 1 or end) + header.lines_passed
        notes.append(f"skipped {what}, from {noun} {line} of {label}")
        return data[:end]

    def trimmed(data: Bytes) -> Bytes:
        data = cut(data, footer_start, "the notes below the table")
        return cut(data, totals_start, "the totals below the table")

    count = len(notes)
    data = trimmed(whole) if is_last else whole
    frame = read_regular_rows(data, header)
    if frame is None and second_table_start(data, header, conventions) < len(data):
        del notes[count:]
        data, is_last = trimmed(cut(whole, second_table_start, "a second table or footnotes")), True
        frame = read_regular_rows(data, header)
    if frame is None:
        empty_lines: list[int] = []
        frame = read_any_rows(data, header, label, empty_lines)
        if empty_lines:
            notes.append(f"skipped {counted(len(empty_lines), f'empty {noun}')} of {label}")

    def locate(row: int) -> str:
        return f"{noun} {next(islice(_records(data, header, label, []), row, None))[0]}"

    # A separator at the end of every line makes a column with no name and no cells.
    columns = frame.get_columns()
    while (
        len(columns) > least_width
        and not header.names[len(columns) - 1].strip()
        and columns[-1].null_count() == frame.height
    ):
        columns.pop()
    names, unnamed = named_by_place(header.names[: len(columns)])
    table = Table(
        label,
        names,
        frame.height,
        columns.__getitem__,
        conventions,
        locate,
        header.separator,
        unnamed=unnamed,
        takes=("separator", "encoding", "skip_rows", "skip_after_header"),
        rows_skipped=header.rows_below,
        notes=notes,
    )
    return table, is_last


def _header_notes(data: Bytes, header: Header, label: str, conventions: Conventions) -> list[str]:
    notes, line = [], line_number(data, header.start)
    if line > 1 + (conventions.skip_rows or 0):
        notes.append(f"took {header.noun} {line} of {label} as its header")
    if header.rows_below and conventions.skip_after_header is None:
        notes.append(
            f"skipped {counted(header.rows_below, 'row')} of codes or remarks under the header of "
            f"{label}; --skip-after-header sets the number"
        )
    return notes


def _schema(header: Header) -> dict[str, type[pl.String]]:
    return {f"column_{index}": pl.String for index in range(len(header.names))}


def read_regular_rows(data: Bytes, header: Header) -> pl.DataFrame | None:
    """The fast path: None unless each line is provably one whole row."""
    if data[header.end - 1] != ord("\n") or header.separator == " ":
        return None
    # polars would decompress it.
    source = b" " + data[:] if data[:2] in _LIKE_ZLIB else data
    try:
        frame = pl.read_csv(
            source.stream if isinstance(source, MappedFile) else source,
            has_header=False,
            skip_lines=data[: header.end].count(b"\n"),
            separator=header.separator,
            schema=_schema(header),
        )
    except pl.exceptions.PolarsError:
        return None
    regular = frame.height and _lines_are_rows(data, header, frame) and _no_row_is_blank(frame)
    return frame if regular else None


def _lines_are_rows(data: Bytes, header: Header, frame: pl.DataFrame) -> bool:
    """polars fills short rows with nulls, passes over stray quotes, and limits no cell's length."""
    body = np.frombuffer(data, np.uint8, offset=header.end)
    if body[-1] == ord(header.separator):
        return False
    starts = range(header.end, len(data) - MAX_CELL_LENGTH // 2, MAX_CELL_LENGTH // 2)
    if any(data.find(b"\n", start, start + MAX_CELL_LENGTH // 2) < 0 for start in starts):
        return False
    has_quotes = data.find(b'"', header.end) >= 0
    if has_quotes:
        lines = _count(body, "\n") + (data[-1] != ord("\n"))
        if lines != frame.height or not _quotes_enclose_cells(body, header.separator):
            return False
    if data.find(b"\r", header.end) >= 0:
        after_returns = body.take(np.flatnonzero(body == ord("\r")) + 1, mode="clip")
        if (after_returns != ord("\n")).any():
            return False
    if not frame[:, -1].has_nulls():
        return True
    inside_cells = pl.all().str.count_matches(header.separator, literal=True).sum()
    quoted_separators = sum(frame.select(inside_cells).row(0)) if has_quotes else 0
    return _count(body, header.separator) - quoted_separators == frame.height * (frame.width - 1)


def _quotes_enclose_cells(body: NDArray[np.uint8], separator: str) -> bool:
    quotes = np.flatnonzero(body == ord('"'))
    is_edge = np.isin(np.arange(256), list(f'{separator}"\r\n'.encode()))
    outside = body.take(quotes[::2] - 1, mode="clip"), body.take(quotes[1::2] + 1, mode="clip")
    return len(quotes) % 2 == 0 and all(is_edge[neighbours].all() for neighbours in outside)


def _no_row_is_blank(frame: pl.DataFrame) -> bool:
    # Only a blank, or a cell that starts with white space, sorts below the first visible character.
    if any(not column.has_nulls() and (column >= "!").all() for column in frame):
        return True
    blank = pl.all().str.strip_chars().fill_null("") == ""
    return not frame.select(pl.all_horizontal(blank).any()).item()


def _count(body: NDArray[np.uint8], character: str) -> int:
    step = 1 << 18
    blocks = (body[start : start + step] for start in range(0, len(body), step))
    return sum(int(np.count_nonzero(block == ord(character))) for block in blocks)


def read_any_rows(data: Bytes, header: Header, label: str, empty_lines: list[int]) -> pl.DataFrame:
    """The slow path: it reads whatever can be read, and otherwise names the line at fault."""
    rows = (cells for _, cells in _records(data, header, label, empty_lines))
    batches = [pl.DataFrame(schema=_schema(header))]
    while batch := list(islice(rows, _ROWS_PER_BATCH)):
        batches.append(pl.DataFrame(list(zip(*batch, strict=True)), _schema(header), orient="col"))
    return pl.concat(batches).select(pl.all().replace("", None))


def _records(
    data: Bytes, header: Header, label: str, empty_lines: list[int]
) -> Iterator[tuple[int, list[str]]]:
    """Each row with its line number. Notes the empty lines that it passes in `empty_lines`."""
    lines = io.StringIO(decode(data, label).removesuffix("\x1a"), newline="")
    for _ in range(line_number(data, header.end) - 1):
        lines.readline()
    first_line = line = line_number(data, header.end) + header.lines_passed
    padded = header.separator == " " or data.find(f'{header.separator} "'.encode(), 0) >= 0
    reader = csv.reader(lines, delimiter=header.separator, strict=True, skipinitialspace=padded)
    width = len(header.names)
    named = max(index + 1 for index, name in enumerate(header.names) if name.strip() or not index)
    try:
        for cells in reader:
            next_line = first_line + reader.line_num
            if next_line > line + 1:
                _check_not_swallowing(cells, header, f"{label}, line {line}")
            if not "".join(cells).strip():
                empty_lines.append(line)
            elif len(cells) == width:
                yield line, cells
            elif len(cells) >= named and not "".join(cells[width:]).strip():
                yield line, (cells + [""] * width)[:width]
            else:
                fix = "Mend or delete the line; a cell that holds the separator needs double quotes"
                if line - first_line - len(empty_lines) < _NEAR_THE_HEADER or width == 1:
                    above = line_number(data, header.start)
                    fix += f". If line {above} is not the header, give --skip-rows"
                    fix += "; if this line is not data, give --skip-after-header" * (width > 1)
                raise DataError(
                    f"{label}, line {line}: {counted(len(cells), 'cell')} where the header has "
                    f"{width}. {fix}."
                )
            line = next_line
    except csv.Error as error:
        if "field limit" in str(error):
            problem = f"a cell is longer than the limit of {MAX_CELL_LENGTH:,} characters, or a"
        else:
            problem = "a"
        raise DataError(f"{label}, line {line}: {problem} {_UNCLOSED_QUOTE}") from None


_UNCLOSED_QUOTE = "quote is not closed where its cell ends. Remove it, or double it inside quotes."


def _check_not_swallowing(cells: Sequence[str], header: Header, place: str) -> None:
    """Two stray quotes make the rows between them look like one cell of several lines."""
    per_row = len(header.names) - 1
    for index, cell in enumerate(cells):
        parts = cell.splitlines() + [""] * cell.endswith(("\r", "\n"))
        separators = [part.count(header.separator) for part in parts]
        as_rows = [per_row - index, *[per_row] * (len(parts) - 2), index]
        numeric_too = any(character.isdigit() for character in cell)
        if len(parts) > 1 and per_row and separators == as_rows and numeric_too:
            raise DataError(f"{place}: a {_UNCLOSED_QUOTE}")
