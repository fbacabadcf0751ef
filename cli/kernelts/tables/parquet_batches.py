"""Parquet, read and written a batch at a time. Imported only when needed."""

import io
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain, compress
from typing import IO, BinaryIO

import numpy as np
import polars as pl
import pyarrow as pa

from kernelts.tables.parquet import (
    open_parquet,
    parquet_writer,
    reading_parquet,
    table_of,
    with_range_index,
)
from kernelts.tables.standard import typed_columns
from kernelts.tables.table import Conventions, Table, check_size
from kernelts.tables.wide import stacks

CELLS_PER_BATCH = 1 << 19
_MOST_ROWS, _WIDEST = 1 << 16, 1 << 10


def read_parquet_batches(
    stream: IO[bytes] | str, label: str, conventions: Conventions
) -> Iterator[Table]:
    passed = 0
    with reading_parquet(label):
        file = open_parquet(stream, buffer_size=1 << 16, pre_buffer=False)
        check_size(label, 1, file.metadata.num_columns)
        width = max(file.metadata.num_columns, 1)
        # Each batch costs some work for each column, however few its rows.
        rows = min(CELLS_PER_BATCH // min(width, _WIDEST) + 1, _MOST_ROWS)
        schema = file.schema_arrow
        for batch in file.iter_batches(rows, use_threads=False):
            arrow = pa.Table.from_batches([batch], schema)
            arrow = with_range_index(arrow, file.metadata.num_rows, passed)
            table = table_of(arrow, label, conventions)
            yield replace(table, locate=partial(_locate, passed))
            passed += table.height


def _locate(passed: int, row: int) -> str:
    return f"row {passed + row + 1}"


def concatenated(above: Table, table: Table) -> Table:
    return table_of(pa.concat_tables([above.arrow, table.arrow]), table.label, table.conventions)


def write_parquet_batches(
    stream: BinaryIO, batches: Iterator[tuple[Table, Mapping[str, pl.Series]]]
) -> None:
    first = next(batches)
    every = chain([first], batches)
    parts = _typed(every) if first[0].arrow is None else (_with(t.arrow, new) for t, new in every)
    part = next(parts)
    with parquet_writer(stream, part.schema) as writer:
        for own in chain([part], parts):
            writer.write_table(own)


def _with(own: pa.Table, new: Mapping[str, pl.Series]) -> pa.Table:
    for name, column in new.items():
        own = own.append_column(name, pa.chunked_array([column.to_arrow()]))
    return own


def _typed(batches: Iterable[tuple[Table, Mapping[str, pl.Series]]]) -> Iterator[pa.Table]:
    """A text column's type depends on its last cell too, so the batches wait in a file."""
    ends, seen = [0], defaultdict[int, set[object]](set)
    with tempfile.TemporaryFile() as waiting:
        for table, new in batches:
            own = [*map(table.column, range(len(table.names)))]
            numbers = typed_columns(table)
            texts = [index for index, column in enumerate(numbers) if column.dtype == pl.String]
            parts = stacks(table, texts, table.height)
            empty = {index for it in parts for index in compress(it.indices, it.present == 0)}
            for index, column in enumerate(numbers):
                if index in empty:
                    numbers[index] = column.clear(len(column))
                else:
                    seen[index].add(column.dtype)
            columns = {str(at): it for at, it in enumerate([*own, *numbers, *new.values()])}
            content = io.BytesIO()
            pl.DataFrame(columns).write_ipc(content, compression="lz4")
            ends.append(ends[-1] + waiting.write(content.getvalue()))
        width = len(table.names)
        waiting.seek(0)
        for size in np.diff(ends).tolist():
            kept = pl.read_ipc(waiting.read(size)).get_columns()
            own = [_as_one_of(seen[at], kept[at], kept[width + at]) for at in range(width)]
            arrays = [column.to_arrow() for column in (*own, *kept[2 * width :])]
            yield pa.Table.from_arrays(arrays, names=[*table.names, *new])


def _as_one_of(kinds: set[object], text: pl.Series, numbers: pl.Series) -> pl.Series:
    if not kinds or pl.String() in kinds:
        return text
    return numbers.cast(pl.Float64 if pl.Float64() in kinds else pl.Int64)
