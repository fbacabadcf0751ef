"""A table of any length as a series of short ones, so that memory does not grow with its rows."""

from __future__ import annotations

import codecs
import os
import re
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from itertools import chain, pairwise

import polars as pl

from kernelts.base.errors import DataError, quoted
from kernelts.base.limits import MAX_CELL_LENGTH
from kernelts.base.types import Rows
from kernelts.tables.decode import detect_encoding, encoding_note, is_utf8, to_utf8
from kernelts.tables.delimited import read_rows, whole_header
from kernelts.tables.habits import habits_of
from kernelts.tables.header import RECORD, line_number
from kernelts.tables.read import kind_of, read_table
from kernelts.tables.source import Read, check_expansion, decompressing, label_of, opened
from kernelts.tables.table import Conventions, Findings, Table

BYTES_PER_BATCH = 3 << 20
_LONG_LINE, _MOST_GROWTH = 4096, 16
_LINE_END = re.compile(rb"\r\n|\r|\n")


def read_batches(
    path: str, conventions: Conventions, wanted: Sequence[str], seen: Callable[[bytes], object]
) -> Iterator[Table]:
    """`seen` gets every byte of the input, in order."""
    label, enough, passed = label_of(path), BYTES_PER_BATCH + MAX_CELL_LENGTH, 0
    with ExitStack() as stack:
        stream = stack.enter_context(opened(path))

        def raw(size: int) -> bytes:
            nonlocal passed
            seen(chunk := stream.read(size))
            passed += len(chunk)
            return chunk

        read = decompressing(raw, label)
        head = read(enough)
        if (kind := kind_of(head, label)) == "parquet":
            from kernelts.tables.parquet_batches import read_parquet_batches

            # Its index is at its end, so a pipe has to go through a file.
            is_direct = stream.seekable() and os.pread(stream.fileno(), 8, 0) == head[:8]
            copy = stream if is_direct else stack.enter_context(tempfile.TemporaryFile())
            while head:
                if not is_direct:
                    copy.write(head)
                head = read(enough)
            tables = read_parquet_batches(copy, label, conventions)
            if (first := next(tables, None)) is None:
                raise DataError(f"{label} has a header but no rows. Check the step that made it.")
            yield from chain([first], tables)
        elif kind != "text" or len(head) < enough:
            content = bytearray(head)
            while chunk := read(enough):
                content += chunk
                check_expansion(len(content), passed, label, "decompress it first")
            yield read_table(bytes(content), label, conventions, wanted)
        else:
            encoding = conventions.encoding or detect_encoding(head)
            chunks = _utf8(head, read, label, encoding)
            for table in _text_batches(chunks, label, conventions, wanted):
                if not is_utf8(encoding):
                    table.note(encoding_note(label, encoding))
                yield table


def _utf8(head: bytes, read: Read, label: str, encoding: str) -> Iterator[bytes]:
    """Text that begins as ASCII may turn out to be anything, so that is left to each batch."""
    is_open = is_utf8(encoding)
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        while head:
            yield head if is_open else decoder.decode(head).encode(errors="replace")
            head = read(BYTES_PER_BATCH // 4)
        decoder.decode(b"", final=True)
    except UnicodeError:
        raise DataError(
            f"{label} is not {quoted(encoding)} text. Name the file's encoding with --encoding."
        ) from None


def _whole_rows(chunks: Iterator[bytes]) -> Iterator[bytes]:
    buffer, size = b"", 0
    for chunk in chunks:
        buffer += chunk
        if not size:
            # Each batch costs some work for each column, so that of a wide table is larger.
            line = len(buffer) // (buffer.count(b"\n") + buffer.count(b"\r") + 1)
            size = BYTES_PER_BATCH * min(1 + line // _LONG_LINE, _MOST_GROWTH)
        # The margin shows where a quoted cell that spans the cut really ends.
        while len(buffer) >= size + MAX_CELL_LENGTH:
            finder, start = (RECORD, 0) if b'"' in buffer else (_LINE_END, size)
            ends = (match.end() for match in finder.finditer(buffer, start))
            cut = next((end for end in ends if end > size), len(buffer))
            yield buffer[:cut]
            buffer = buffer[cut:]
    yield buffer


def _text_batches(
    chunks: Iterator[bytes], label: str, conventions: Conventions, wanted: Sequence[str]
) -> Iterator[Table]:
    given = conventions.encoding and "utf-8"
    parts = pairwise(chain(filter(None, _whole_rows(chunks)), [b""]))
    part, following = next(parts)
    data, notes = to_utf8(part, label, given)
    header = whole_header(data, label, conventions, wanted)
    first, has_ended = read_rows(data, header, label, conventions, is_last=not following)
    yield replace(first, notes=notes + first.notes)
    top, conventions = data[: header.end], replace(conventions, trained=habits_of(first))
    for part, following in parts:
        if has_ended:
            continue
        passed = line_number(data, len(data)) - line_number(data, header.end)
        text, notes = to_utf8(part, label, given)
        data, header = top + text[:], replace(header, lines_passed=header.lines_passed + passed)
        table, has_ended = read_rows(
            data, header, label, conventions, len(first.names), is_last=not following
        )
        if len(table.names) > len(first.names):
            raise DataError(f"{label} has cells in a last column without a name. Name it.")
        if table.height:
            yield replace(table, notes=notes + table.notes)


def part_of(table: Table, rows: Rows | list[int], columns: Sequence[int]) -> Table:
    names = [table.names[index] for index in columns]
    places = pl.Series(rows, dtype=pl.Int64)

    def among(indices: Collection[int]) -> set[int]:
        return {at for at, index in enumerate(columns) if index in indices}

    if table.arrow is None:
        # Taken at once, so that the rest of a long table can be freed.
        kept = pl.DataFrame({str(at): table.column(index) for at, index in enumerate(columns)})
        own = kept[places].get_columns() if columns else []
        part = Table(table.label, names, len(rows), own.__getitem__, table.conventions)
    else:
        from kernelts.tables.parquet import table_of

        arrow = table.arrow.select(columns).take(places.to_arrow())
        part = replace(table_of(arrow, table.label, table.conventions), names=names)
    if table.stored:
        part = replace(
            part,
            column=cache(lambda at: table.column(columns[at]).gather(places)),
            stored=[table.stored[index].part(rows) for index in columns],
        )
    return replace(
        part,
        separator=table.separator,
        categories=among(table.categories),
        unnamed=among(table.unnamed),
        findings=Findings(among(table.findings.numbers), among(table.findings.labels)),
    )


def stacked(above: Table, table: Table) -> Table:
    """The table, after some rows of an earlier batch."""

    def locate(row: int) -> str:
        return table.locate(row - above.height) if row >= above.height else "an earlier row"

    if table.arrow is not None:
        from kernelts.tables.parquet_batches import concatenated

        return replace(concatenated(above, table), locate=locate, findings=table.findings)
    column = cache(lambda index: pl.concat([above.column(index), table.column(index)]))
    return replace(table, height=above.height + table.height, column=column, locate=locate)
