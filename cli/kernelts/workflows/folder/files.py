"""The files of a folder, each with the values of its Hive partitions. None is passed over."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds

from kernelts.base.errors import DataError, quoted
from kernelts.design.groups import whole_if_possible
from kernelts.tables.parquet import table_of
from kernelts.tables.parquet_batches import read_parquet_batches
from kernelts.tables.read import is_parquet
from kernelts.tables.source import label_of, opened
from kernelts.tables.table import Conventions, Table

# As for Arrow, Spark and Hive, such a name marks what is not data.
_HIDDEN = ("_", ".")
# What shows a table whose log says which of its files count.
_LOGS = {"Delta": "_delta_log", "Iceberg": "metadata/[v0-9]*.metadata.json*", "Hudi": ".hoodie"}
_REASONS = {FileNotFoundError: "its link leads nowhere", NotADirectoryError: "it is no plain file"}


@dataclass(frozen=True, eq=False)
class Part:
    path: str
    # By the name of the column.
    partitions: Mapping[str, pa.Scalar]

    def tables(self, conventions: Conventions) -> Iterator[Table]:
        with opened(self.path) as stream:
            if not is_parquet(os.pread(stream.fileno(), 5, 0)) and not _is_named_parquet(self.path):
                raise DataError(
                    f"{quoted(self.path)} is not Parquet, and every file of a folder is read. "
                    "Convert it, move it away, or begin its name with _ if it holds no data."
                )
            for table in read_parquet_batches(stream, label_of(self.path), conventions):
                yield self._with_partitions(table)

    def _with_partitions(self, table: Table) -> Table:
        """Some writers keep these columns in the files too."""
        arrow = table.arrow
        for name in (own for own in self.partitions if own not in table.names):
            arrow = arrow.append_column(name, pa.repeat(self.partitions[name], table.height))
        if arrow is table.arrow:
            return table
        return replace(table_of(arrow, table.label, table.conventions), locate=table.locate)


@dataclass(frozen=True)
class Listing:
    # In the order of their names, in which part-9 comes before part-10.
    parts: Sequence[Part]
    # With links followed, every folder that is read.
    folders: Sequence[str]

    @classmethod
    def of(cls, path: str) -> Listing:
        root, seen = Path(path).absolute(), dict[str, Path]()
        for above in root.resolve().parents:
            _refuse_logged_table(above)
        paths = sorted(
            map(str, _files(root, seen)),
            key=lambda path: (re.sub("[0-9]+", lambda own: own[0].zfill(30), path), path),
        )
        columns = _partitions(root, paths).items()
        parts = [Part(own, {name: it[at] for name, it in columns}) for at, own in enumerate(paths)]
        return cls(parts, list(filter(os.path.isdir, seen)))


def joined(parts: Sequence[Part]) -> pa.Table:
    return pa.concat_tables(table.arrow for part in parts for table in part.tables(Conventions()))


def _is_named_parquet(path: str) -> bool:
    return path.lower().endswith((".parquet", ".parq", ".pq"))


def _files(path: Path, seen: dict[str, Path]) -> Iterator[Path]:
    """Arrow's own search would skip a broken link, and follow two links to one file twice."""
    if (first := seen.setdefault(os.path.realpath(path), path)) != path:
        raise DataError(
            f"{quoted(path)} and {quoted(first)} are one and the same, so its rows would count "
            "twice. Remove the link."
        )
    try:
        if path.is_file():
            yield path
            return
        names = set(os.listdir(path))
    except OSError as error:
        reason = _REASONS.get(type(error), error.strerror)
        raise DataError(
            f"cannot read {quoted(path)}: {reason}. Mend it, or move it away."
        ) from None
    _refuse_logged_table(path)
    for name in sorted(names):
        is_sidecar = name.endswith(".json") and name.removesuffix(".json") in names
        # A partition's column may have any name.
        is_hidden = name.startswith(_HIDDEN) and not ("=" in name and (path / name).is_dir())
        if not (is_hidden or is_sidecar):
            yield from _files(path / name, seen)


def _refuse_logged_table(folder: Path) -> None:
    for name in (name for name, log in _LOGS.items() if any(folder.glob(log))):
        raise DataError(
            f"{quoted(folder)} is a table of {name}, whose files also hold deleted and replaced "
            "rows. Export its current rows as plain Parquet."
        )


def _partitions(root: Path, paths: Sequence[str]) -> dict[str, pa.Array]:
    """A value for each file. They are read as text, since Arrow would take the code 01 for 1."""
    folders = (own for path in paths for own in Path(path).relative_to(root).parent.parts)
    names = list(dict.fromkeys(unquote(own.partition("=")[0]) for own in folders if "=" in own))
    if not names:
        return {}
    schema = pa.schema([(name, pa.string()) for name in names])
    try:
        dataset = ds.dataset(
            paths,
            schema,
            format="parquet",
            partitioning=ds.partitioning(schema, flavor="hive"),
            partition_base_dir=str(root),
        )
    except (pa.ArrowException, UnicodeError):
        raise DataError(
            f"the names of the partitions in {quoted(root)} are not UTF-8. Rename them."
        ) from None
    keys = [ds.get_partition_keys(own.partition_expression) for own in dataset.get_fragments()]
    columns = {name: pl.Series([own.get(name) for own in keys], dtype=pl.String) for name in names}
    return {name: whole_if_possible(own).to_arrow() for name, own in columns.items()}
