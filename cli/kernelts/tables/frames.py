"""Data frames as tables, and result tables as frames of the library that the data came in."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
import polars as pl

from kernelts.base.errors import DataError, UsageError, quoted
from kernelts.base.types import Rows
from kernelts.tables.standard import typed_columns
from kernelts.tables.table import Conventions, Table, check_size

Library = Literal["pandas", "polars", "pyarrow"]


def library_of(values: object) -> Library | None:
    """Told from the type, so that no library is loaded for the sake of asking."""
    packages = {own.__module__.partition(".")[0] for own in type(values).__mro__}
    libraries: tuple[Library, ...] = ("pandas", "polars", "pyarrow")
    return next((library for library in libraries if library in packages), None)


def common_index(arguments: Mapping[str, Any]) -> Any:
    """Rows are paired by position, which is not what pandas would do if their labels differed."""
    indexes = [
        (name, own.index)
        for name, own in arguments.items()
        if library_of(own) == "pandas" and hasattr(own, "iloc")
    ]
    for name, index in indexes[1:]:
        if len(index) == len(indexes[0][1]) and not index.equals(indexes[0][1]):
            raise DataError(
                f"{indexes[0][0]} and {name} have different indexes, so their rows may not belong "
                "together. Pass one frame as data and name its columns, or align the two."
            )
    return indexes[0][1] if indexes else None


@dataclass(frozen=True)
class Frame:
    # A frame of any of the libraries, a dict of columns, or a function that reads an Arrow table.
    data: Any
    # The one in which tables come back.
    library: Library
    # For a dict of columns that came from pandas.
    index: Any = None

    @classmethod
    def of(cls, data: Any, argument: str) -> Frame:
        """It is a copy, as far as later changes to the user's frame go."""
        library = library_of(data)
        if isinstance(data, pl.LazyFrame | pl.DataFrame):
            return cls(data.lazy().collect(), "polars")
        if library == "pandas" and hasattr(data, "columns"):
            import pandas

            # From version 3, pandas copies a column when it is written to.
            return cls(data.copy(deep=pandas.__version__.startswith("2.")), library)
        if isinstance(data, Mapping):
            index = common_index({quoted(name): own for name, own in data.items()})
            columns = {name: [own] if np.isscalar(own) else own for name, own in data.items()}
            return cls(columns, "polars" if index is None else "pandas", index)
        if hasattr(data, "__arrow_c_stream__") and not hasattr(data, "dtype"):
            import pyarrow as pa

            return cls(pa.table(data), "pyarrow")
        raise UsageError(
            f"{argument} must be a pandas or polars frame, an Arrow table or a path, "
            f"not of the type {type(data).__name__}."
        )

    @classmethod
    def of_table(cls, table: Table, library: Library) -> Frame:
        """With the types that the table would have in Parquet."""
        import pyarrow as pa

        if table.arrow is not None:
            return cls(table.arrow, library)
        columns = [column.to_arrow() for column in typed_columns(table)]
        return cls(pa.table(columns, names=list(table.names)), library)

    def table(self, label: str, conventions: Conventions) -> Table:
        """The levels of a pandas index are further columns, if they have names or hold dates."""
        from pyarrow.types import is_dictionary

        from kernelts.tables.parquet import table_of

        arrow = self._arrow()
        check_size(label, arrow.num_rows, arrow.num_columns)
        if arrow.num_rows == 0:
            raise DataError(f"{label} has no rows. Check the step that made it.")
        labels = self.data.index if library_of(self.data) == "pandas" else range(arrow.num_rows)
        return replace(
            table_of(arrow, label, conventions),
            locate=lambda row: f"row {labels[row]}",
            categories=[at for at, own in enumerate(arrow.schema.types) if is_dictionary(own)],
        )

    def names(self) -> list[str]:
        own = self.native
        return list(map(str, own.column_names if self.library == "pyarrow" else own.columns))

    def followed_by(
        self, new: Mapping[str, pl.Series], rows: Rows | None, kept: Sequence[int] | None
    ) -> Any:
        """The frame's own columns, or those `kept`, then the new ones."""
        own = self.native
        if self.library == "pandas":
            import pandas

            if kept is not None:
                own = own.iloc[rows, [index for index in kept if index < own.shape[1]]]
            return pandas.concat([own, self.alone(new).set_axis(own.index)], axis=1)
        if self.library == "polars":
            own = own if kept is None else own[rows, list(kept)]
            return pl.DataFrame([*own, *(column.alias(name) for name, column in new.items())])
        own = own if kept is None else own.take(rows).select(kept)
        for name, column in new.items():
            own = own.append_column(name, column.to_arrow())
        return own

    def alone(self, columns: Mapping[str, pl.Series]) -> Any:
        """Other columns, as a frame of the same library."""
        return Frame(pl.DataFrame(dict(columns)), self.library).native

    @cached_property
    def native(self) -> Any:
        if library_of(self.data) == self.library:
            return self.data
        if self.library == "pandas":
            arrow = self._arrow()
            frame = arrow.to_pandas()
            for name, column in zip(arrow.column_names, arrow.columns, strict=True):
                if column.type == "bool" and column.null_count:
                    frame[name] = frame[name].astype("boolean")
            return frame if self.index is None else frame.set_axis(self.index)
        return pl.DataFrame(self._arrow()) if self.library == "polars" else self._arrow()

    def _arrow(self) -> Any:
        import pyarrow as pa

        data, library = self.data, library_of(self.data)
        if isinstance(data, partial):
            return data()
        if library in ("polars", "pyarrow"):
            # Arrow has no integers that long.
            return data.cast({pl.Int128: pl.String}).to_arrow() if library == "polars" else data
        columns = [(str(name), values) for name, values in data.items()]
        for place, name in enumerate(data.index.names if library == "pandas" else ()):
            values = data.index.get_level_values(place)
            is_dated = values.dtype.kind == "M" or str(values.dtype).startswith("period")
            if (name is not None or is_dated) and (name or "index") not in data.columns:
                columns.append((str(name or "index"), values))
        arrays = [_as_arrow(values) for _, values in columns]
        if len(set(map(len, arrays))) > 1:
            raise DataError("the columns of the data differ in length. Give them the same rows.")
        return pa.table(arrays, names=[name for name, _ in columns])


def _as_arrow(values: Any) -> Any:
    import pyarrow as pa

    bins = getattr(getattr(values, "dtype", None), "categories", values)
    if str(getattr(bins, "dtype", "")).startswith("interval"):
        values = values.astype("category").array.rename_categories(str)
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError):
        # Such a column mixes types, and is read as the cells of a text file would be.
        return pa.array([None if cell is None else str(cell) for cell in values], pa.string())
