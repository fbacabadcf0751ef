"""Parquet through pyarrow, which keeps every column's exact type. Imported only when needed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import BinaryIO

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from kernelts.base.errors import DataError, quoted
from kernelts.base.limits import MAX_INPUT_BYTES
from kernelts.tables.arrow_types import as_series
from kernelts.tables.source import Bytes
from kernelts.tables.table import Conventions, Table, check_size

_ROWS_PER_GROUP = 1 << 18


def read_parquet(data: Bytes, label: str, conventions: Conventions) -> Table:
    with reading_parquet(label):
        file = pq.ParquetFile(pa.BufferReader(data))
        check_size(label, file.metadata.num_rows, file.metadata.num_columns)
        arrow = pa.Table.from_batches(_batches(file, label), file.schema_arrow)
    return table_of(arrow, label, conventions)


@contextmanager
def reading_parquet(label: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, UnicodeError):
        raise DataError(
            f"{label} is a damaged or truncated Parquet file. Write or fetch it again."
        ) from None


def table_of(arrow: pa.Table, label: str, conventions: Conventions) -> Table:
    @cache
    def column(index: int) -> pl.Series:
        try:
            return as_series(arrow.schema.field(index), arrow.column(index))
        except (
            TypeError,
            pa.ArrowException,
            pl.exceptions.PolarsError,
            pl.exceptions.PanicException,
        ):
            raise DataError(
                f"{label}: column {quoted(arrow.column_names[index])} has the type "
                f"{quoted(arrow.column(index).type)}, which can only be copied to Parquet output."
            ) from None

    return Table(label, arrow.column_names, arrow.num_rows, column, conventions, arrow=arrow)


def _batches(file: pq.ParquetFile, label: str) -> Iterator[pa.RecordBatch]:
    size = 0
    for batch in file.iter_batches():
        size += batch.nbytes
        if size > MAX_INPUT_BYTES:
            raise DataError(f"{label} expands past the limit of {MAX_INPUT_BYTES >> 30} GiB.")
        yield batch


def write_parquet(
    stream: BinaryIO, kept: pa.Table | None, names: Sequence[str], columns: Sequence[pl.Series]
) -> None:
    """Writes the columns of `kept`, then the named ones."""
    arrays = [column.to_arrow() for column in columns]
    table = pa.Table.from_arrays(arrays, names=list(names)) if kept is None else kept
    if kept is not None:
        for name, array in zip(names, arrays, strict=True):
            table = table.append_column(name, pa.chunked_array([array]))
    with pq.ParquetWriter(stream, table.schema, compression="zstd") as writer:
        for start in range(0, table.num_rows, _ROWS_PER_GROUP):
            writer.write_table(table.slice(start, _ROWS_PER_GROUP))
