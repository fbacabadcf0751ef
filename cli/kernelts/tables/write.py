"""Writes a table's own columns, unchanged, followed by new ones."""

import gzip
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from itertools import chain, islice
from typing import BinaryIO, cast

import polars as pl

from kernelts.base.errors import DataError, listed, quoted
from kernelts.tables.formats import Format
from kernelts.tables.standard import text_columns, typed_columns
from kernelts.tables.stored import Stored
from kernelts.tables.table import Table

# Some rows of a table, with the new columns for them.
Batch = tuple[Table, Mapping[str, pl.Series]]
# Signals are handled between slices.
_CELLS_PER_SLICE, _FEWEST_ROWS = 1_000_000, 500


def check_names(label: str, own: Sequence[str], new_names: Sequence[str], is_typed: bool) -> None:
    """A typed table, such as one in Parquet, cannot have two columns of one name."""
    taken = {name.strip() for name in own}
    for name in new_names:
        if name in taken:
            raise DataError(
                f"{label} already has a column {quoted(name)}. "
                "Give the new columns other names with --prefix, such as --prefix=new_."
            )
    for name, uses in Counter(own).most_common(1):
        if uses > 1 and is_typed:
            raise DataError(
                f"{label} has {uses} columns named {quoted(name)}, which Parquet cannot hold. "
                "Rename them, or write CSV."
            )


def write_batches(stream: BinaryIO, batches: Iterator[Batch], table_format: Format) -> None:
    """Writes a long table from its parts, each of which has the same columns."""
    if table_format.name == "parquet":
        _write_parquet(stream, batches)
        return
    if table_format.name == "dta":
        _write_stata(stream, list(batches))
        return
    first = next(batches)
    with _compressing(stream, table_format.compression) as out:
        _write_text(out, *first, table_format, has_header=True)
        del first
        for table, new in batches:
            _write_text(out, table, new, table_format, has_header=False)


def write_table(
    stream: BinaryIO, table: Table, new: Mapping[str, pl.Series], table_format: Format
) -> None:
    write_batches(stream, iter([(table, new)]), table_format)


def _write_parquet(stream: BinaryIO, batches: Iterator[Batch]) -> None:
    from kernelts.tables.parquet import write_parquet
    from kernelts.tables.parquet_batches import write_parquet_batches

    (table, new), *second = islice(batches, 2)
    if second:
        write_parquet_batches(stream, chain([(table, new)], second, batches))
    elif table.arrow is not None:
        write_parquet(stream, table.arrow, list(new), list(new.values()))
    else:
        write_parquet(stream, None, [*table.names, *new], [*typed_columns(table), *new.values()])


def _write_stata(stream: BinaryIO, batches: list[Batch]) -> None:
    """The format states its rows and widths first, so the batches are put together."""
    from kernelts.tables.stata_output import write_stata

    tables, news = zip(*batches, strict=True)
    first, indices = tables[0], range(len(tables[0].names))
    table = first
    if len(tables) > 1:
        whole = cache(lambda index: pl.concat([own.column(index) for own in tables]))
        table = replace(first, height=sum(own.height for own in tables), column=whole)
    own = typed_columns(table) if table.separator else [_flat(table.column(i)) for i in indices]
    added = [Stored(pl.concat([new[name] for new in news])) for name in news[0]]
    variables = [*map(Stored, own), *added]
    for index, stored in enumerate(table.stored):
        # The dates of SPSS have another origin.
        is_foreign = own[index].dtype.is_temporal() and not stored.stata_format
        variables[index] = replace(stored, values=own[index]) if is_foreign else stored
    for note in write_stata(stream, [*table.names, *news[0]], variables):
        first.note(note)


def _write_text(
    out: BinaryIO,
    table: Table,
    new: Mapping[str, pl.Series],
    text_format: Format,
    *,
    has_header: bool,
) -> None:
    indices = range(len(table.names))
    own = text_columns(table) if table.separator else [_flat(_shown(table, i)) for i in indices]
    if rewritten := [
        table.names[i] for i in indices if table.separator and own[i] is not table.column(i)
    ]:
        table.note(f"wrote the numbers in {listed(rewritten)} with decimal points and no grouping")
    headings = ("" if at in table.unnamed else name for at, name in enumerate(table.names))
    names, columns = [*headings, *new], [*own, *new.values()]
    copied = 0 if table.is_composed else len(own)
    names[copied:] = _inert(pl.Series(names[copied:], dtype=pl.String))
    columns[copied:] = map(_inert, columns[copied:])
    frame = pl.DataFrame({str(i): column for i, column in enumerate(columns)})
    # The names are written as a row, because a header of polars' cannot repeat one.
    header = [pl.DataFrame([names], orient="row")] if has_header else []
    separator = "\t" if text_format.name == "tsv" else ","
    for part in (*header, *frame.iter_slices(max(_FEWEST_ROWS, _CELLS_PER_SLICE // frame.width))):
        out.write(part.write_csv(include_header=False, separator=separator).encode())


def _shown(table: Table, index: int) -> pl.Series:
    is_coded = table.stored and index in table.categories
    return table.stored[index].labels_of(table.column(index)) if is_coded else table.column(index)


def _inert(column: pl.Series) -> pl.Series:
    """A spreadsheet would run `=1+2`, and shows it as text if an apostrophe comes first."""
    if column.dtype != pl.String:
        return column
    is_live = (
        column.str.contains(r"(?s)^\s*[-+=@].") & column.cast(pl.Float64, strict=False).is_null()
    )
    return ("'" + column).zip_with(is_live.fill_null(False), column)


def _flat(column: pl.Series) -> pl.Series:
    """Text for the Parquet types that CSV has no form for."""
    if column.dtype == pl.Binary:
        return column.bin.encode("hex")
    if column.dtype == pl.Duration:
        return column.dt.to_string("iso")
    if column.dtype.is_nested():
        cells = (
            None if v is None else json.dumps(v, default=str, ensure_ascii=False)
            for v in column.to_list()
        )
        return pl.Series(cells, dtype=pl.String)
    return column


@contextmanager
def _compressing(stream: BinaryIO, compression: str | None) -> Iterator[BinaryIO]:
    if compression == "gz":
        # Neither a name nor a time goes into the gzip header, so that reruns give the same bytes.
        with gzip.GzipFile("", "wb", 4, stream, mtime=0) as packed:
            yield cast(BinaryIO, packed)
    elif compression == "zst":
        from kernelts.tables import zstandard

        checked: dict[int, int] = {zstandard.CompressionParameter.checksum_flag: 1}
        with zstandard.ZstdFile(stream, "wb", options=checked) as squeezed:
            yield cast(BinaryIO, squeezed)
    else:
        yield stream
