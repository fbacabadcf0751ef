"""Stata and SPSS files, through ReadStat. Imported only when needed."""

import io
import re
import subprocess
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import polars as pl
import pyarrow as pa
import pyreadstat

from kernelts.base.errors import DataError
from kernelts.tables.source import Bytes, has_prefix
from kernelts.tables.stored import Stored
from kernelts.tables.stored_dates import from_spss, from_stata
from kernelts.tables.table import Conventions, Table, check_size

# The library gives a Python object for each cell.
_CELLS_AT_ONCE = 10_000_000
_TYPES = {"string": pl.String, "float": pl.Float32, "double": pl.Float64}
_DAMAGE = (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, LookupError)
_TRIAL = (
    "import io, sys, pyreadstat; pyreadstat.read_sav("
    "io.BytesIO(sys.stdin.buffer.read()), metadataonly=True, output_format='dict')"
)
_UNICODE_STATA = re.compile(rb"<stata_dta><header><release>(?!117)")
_TRIED_BYTES = 1 << 26


def read_stata_or_spss(data: Bytes, label: str, conventions: Conventions, program: str) -> Table:
    file = _File(io.BytesIO(data), label, program, conventions.encoding)
    is_cut = has_prefix(data, b"<") and b"</stata_dta>" not in data[-64:]
    if is_cut or (not file.is_stata and _crashes_the_library(data)):
        raise file.damaged()
    _, about = file.read(metadataonly=True)
    if not (names := about.column_names) or not all(names):
        raise file.damaged()
    check_size(label, about.number_rows or 0, len(names))
    parts = list(_parts(file, about))
    stored = [_variable(about, name, [own[name] for own in parts], file.is_stata) for name in names]
    if len({len(own.values) for own in stored}) > 1:
        raise file.damaged()
    table = _table(label, about, stored, conventions, file.is_stata)
    # Before version 14, Stata names no encoding, and the library assumes this one.
    assumed = "Windows-1252" if file.is_stata and not _UNICODE_STATA.match(data) else "UTF-8"
    encoding = conventions.encoding or about.file_encoding or assumed
    if encoding.lower().replace("-", "") != "utf8" and any(map(_has_accents, stored)):
        table.note(f"read {label} as {encoding} text")
    return table


def _has_accents(variable: Stored) -> bool:
    is_text = variable.values.dtype == pl.String
    words = "".join([variable.label or "", *variable.value_labels.values()])
    return not words.isascii() or (is_text and variable.values.str.contains("[^[:ascii:]]").any())


def _crashes_the_library(data: Bytes) -> bool:
    """Some damage to an SPSS file's list of variables does, so another process tries it first."""
    trial = [sys.executable, "-P", "-c", _TRIAL]
    return subprocess.run(trial, input=data[:_TRIED_BYTES], capture_output=True).returncode < 0


@dataclass(frozen=True)
class _File:
    stream: io.BytesIO
    label: str
    program: str
    encoding: str | None

    @property
    def is_stata(self) -> bool:
        return self.program == "Stata"

    def damaged(self) -> DataError:
        return DataError(
            f"{self.label} is a damaged or truncated {self.program} file. Save or fetch it again."
        )

    def read(self, **options: Any) -> Any:
        """The columns, and all else that the file says."""
        self.stream.seek(0)
        reader: Any = pyreadstat.read_dta if self.is_stata else pyreadstat.read_sav
        # Stata's .a to .z come as letters, and the codes that SPSS declares missing as None.
        options.update(user_missing=self.is_stata, encoding=self.encoding, output_format="dict")
        try:
            with warnings.catch_warnings(action="ignore"):
                return reader(self.stream, disable_datetime_conversion=True, **options)
        except (*_DAMAGE, OverflowError, OSError) as error:
            if "encod" in str(error) or "character" in str(error) or "decode" in str(error):
                raise DataError(
                    f"{self.label} has text that cannot be decoded. Name its encoding with "
                    "--encoding, such as --encoding=latin1."
                ) from None
            raise self.damaged() from None


def _parts(file: _File, about: Any) -> Iterator[dict[str, Stored]]:
    """An SPSS file need not say how many rows it has."""
    names, passed = about.column_names, 0
    step = _CELLS_AT_ONCE // len(names)
    while True:
        columns, own = file.read(row_offset=passed, row_limit=step)
        kinds, lettered = about.readstat_variable_types, own.missing_user_values
        yield {name: _cells(columns[name], kinds[name], name in lettered) for name in names}
        count = len(columns[names[0]])
        passed += count
        check_size(file.label, passed, len(names))
        if count < step or passed == about.number_rows:
            return


def _cells(cells: list[Any], kind: str, has_letters: bool) -> Stored:
    letters = None
    if has_letters:
        letters = pl.Series([own if isinstance(own, str) else None for own in cells])
        cells = [None if isinstance(own, str) else own for own in cells]
    return Stored(pl.Series(cells, dtype=_TYPES.get(kind, pl.Int64)), letters=letters)


def _variable(about: Any, name: str, parts: list[Stored], is_stata: bool) -> Stored:
    values, letters = pl.concat([own.values for own in parts]), None
    if any(own.letters is not None for own in parts):
        empty = pl.Series(dtype=pl.String)
        letters = pl.concat(
            [empty.clear(len(own.values)) if own.letters is None else own.letters for own in parts]
        )
    if values.dtype == pl.String:
        values = values.replace("", None)
    elif values.dtype.is_float():
        values = values.fill_nan(None)
        # Codes and years are often kept as floats.
        if ((values == values.floor()) & (values.abs() < 2**53)).all():
            values = values.cast(pl.Int64)
    display = about.original_variable_types[name] if is_stata else None
    labels = about.variable_value_labels.get(name, {})
    return Stored(values, about.column_names_to_labels.get(name), labels, display, letters)


def _table(
    label: str, about: Any, stored: list[Stored], conventions: Conventions, is_stata: bool
) -> Table:
    """A model sees the codes of a category, which are numbers too. Output shows its labels."""
    names, columns, shown, categories = about.column_names, [], [], set()
    for index, (name, own) in enumerate(zip(names, stored, strict=True)):
        display, dates = about.original_variable_types[name] or "", None
        if own.values.dtype.is_numeric():
            dates = (from_stata if is_stata else from_spss)(own.values, display)
        columns.append(own.values if dates is None else dates)
        if dates is not None:
            stored[index] = replace(own, value_labels={})
        if stored[index].is_category:
            categories.add(index)
            levels = pl.Enum(own.levels.values())
            kind = pa.dictionary(pa.int32(), pa.large_string(), ordered=True)
            shown.append(own.labels_of(own.values).cast(levels).to_arrow().cast(kind))
        else:
            shown.append(columns[-1].to_arrow())
    fields = [
        pa.field(name, array.type, metadata={"label": own.label} if own.label else None)
        for name, array, own in zip(names, shown, stored, strict=True)
    ]
    arrow = pa.table(shown, schema=pa.schema(fields))
    return Table(
        label,
        names,
        arrow.num_rows,
        columns.__getitem__,
        conventions,
        arrow=arrow,
        categories=categories,
        stored=stored,
        takes=("encoding",),
    )
