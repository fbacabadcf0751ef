"""Parquet through pyarrow, which keeps every column's exact type. Imported only when needed."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, BinaryIO

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from kernelts.base.errors import DataError, quoted
from kernelts.base.limits import MAX_INPUT_BYTES
from kernelts.tables.arrow_types import as_series
from kernelts.tables.source import Bytes
from kernelts.tables.table import Conventions, Table, check_size, named_by_place

_ROWS_PER_GROUP = 1 << 18


def read_parquet(data: Bytes, label: str, conventions: Conventions) -> Table:
    with reading_parquet(label):
        source = pa.BufferReader(data)
        stated = pq.read_metadata(source)
        check_size(label, stated.num_rows, stated.num_columns)
        file = open_parquet(source)
        arrow = pa.Table.from_batches(_batches(file, label), file.schema_arrow)
    return table_of(with_range_index(arrow, arrow.num_rows), label, conventions)


def open_parquet(source: Any, **options: Any) -> pq.ParquetFile:
    """INT96 times keep their nanoseconds, unless one lies beyond the years that those reach."""
    file = pq.ParquetFile(source, page_checksum_verification=True, **options)
    paths = [own.path for own in file.schema if own.physical_type == "INT96"]
    if not paths:
        return file
    coarse = pq.ParquetFile(
        source, page_checksum_verification=True, coerce_int96_timestamp_unit="us", **options
    )
    for fine, own in zip(*(it.iter_batches(columns=paths) for it in (file, coarse)), strict=True):
        try:
            own.cast(fine.schema)
        except pa.ArrowInvalid:
            return coarse
    return file


def with_range_index(arrow: pa.Table, rows_in_file: int, passed: int = 0) -> pa.Table:
    """pandas stores an index in even steps, such as years, only as a remark about the file."""
    with suppress(KeyError, TypeError, ValueError, OverflowError):
        about = arrow.schema.pandas_metadata
        [index] = about["index_columns"]
        name, values = index["name"], range(index["start"], index["stop"], index["step"])
        if isinstance(name, str) and name not in arrow.column_names and len(values) == rows_in_file:
            own = values[passed : passed + arrow.num_rows]
            arrow = arrow.append_column(name, pa.array(np.arange(own.start, own.stop, own.step)))
            about["index_columns"] = [name]
            types = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
            about["columns"].append({"name": name, "field_name": name, **types})
            metadata = arrow.schema.metadata | {b"pandas": json.dumps(about)}
            return arrow.replace_schema_metadata(metadata)
    return arrow


def parquet_writer(stream: BinaryIO, schema: pa.Schema, **options: Any) -> pq.ParquetWriter:
    return pq.ParquetWriter(stream, schema, compression="zstd", write_page_checksum=True, **options)


@contextmanager
def reading_parquet(label: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, UnicodeError) as error:
        fault = "a damaged or truncated Parquet file"
        if "checksum" in str(error):
            fault = "a damaged Parquet file: a page fails its checksum"
        raise DataError(f"{label} is {fault}. Write or fetch it again.") from None


def table_of(arrow: pa.Table, label: str, conventions: Conventions) -> Table:
    @cache
    def column(index: int) -> pl.Series:
        try:
            return as_series(arrow.field(index), arrow.column(index))
        except (
            TypeError,
            pa.ArrowException,
            pl.exceptions.PolarsError,
            pl.exceptions.PanicException,
        ):
            raise DataError(
                f"{label}: column {quoted(names[index])} has the type "
                f"{quoted(arrow.column(index).type)}, which can only be copied to Parquet output."
            ) from None

    names, unnamed = named_by_place(arrow.column_names)
    return Table(label, names, arrow.num_rows, column, conventions, arrow=arrow, unnamed=unnamed)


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
    with parquet_writer(stream, table.schema) as writer:
        for start in range(0, table.num_rows, _ROWS_PER_GROUP):
            writer.write_table(table.slice(start, _ROWS_PER_GROUP))
