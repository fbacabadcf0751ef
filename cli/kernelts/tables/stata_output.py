"""Writes Stata files, through ReadStat. Imported only when needed."""

import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, BinaryIO

import polars as pl
import pyreadstat

from kernelts.base.errors import DataError, listed, quoted
from kernelts.tables.stored import Stored

_LONGEST_NAME, _LONGEST_LABEL = 32, 80
# Stata keeps the numbers above these for its missing values.
_LARGEST_LONG, _LARGEST_DOUBLE = 2_147_483_620, 8.98e307
_RESERVED = re.compile(
    r"_(?:all|b|coef|cons|[nN]|pi|pred|rc|se|skip|r_(?:b|ci|df|lb|p|se|ub|z))"
    r"|byte|double|float|if|in|int|long|strL|str\d.*|using|with"
)


def write_stata(stream: BinaryIO, names: Sequence[str], variables: Sequence[Stored]) -> list[str]:
    """In the format of Stata 14. Gives notes for the summary."""
    legal, columns = legal_names(names), {}
    labels, value_labels, letters, formats = {}, {}, {}, {}
    for name, old, own in zip(legal, names, variables, strict=True):
        own = _storable(own, old)
        columns[name] = own.values
        if label := own.label or (old if old != name else None):
            labels[name] = label[:_LONGEST_LABEL]
        if own.stata_format and own.values.dtype != pl.String:
            formats[name] = own.stata_format
        if own.value_labels:
            value_labels[name] = dict(own.value_labels)
        tags = {key for key in own.value_labels if isinstance(key, str)}
        if own.letters is not None and own.letters.count():
            tags |= set(own.letters.drop_nulls().unique())
            cells = zip(own.values, own.letters, strict=True)
            columns[name] = pl.Series([tag or value for value, tag in cells], dtype=pl.Object)
        if tags:
            letters[name] = sorted(tags)
    options: dict[str, Any] = {"variable_value_labels": value_labels, "variable_format": formats}
    options.update(column_labels=labels, missing_user_values=letters, version=14)
    # The library writes only to a path.
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "table.dta")
        try:
            pyreadstat.write_dta(pl.DataFrame(columns), path, **options)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
            raise DataError(f"cannot write a Stata file: {error}. Write Parquet or CSV.") from None
        with open(path, "rb") as written:
            # Without the time of day, a rerun gives the same bytes.
            head = written.read(300)
            stream.write(re.sub(rb"(?s)(?<=<timestamp>\x11).{17}", b"01 Jan 1960 00:00", head))
            shutil.copyfileobj(written, stream)
    renamed = [name for name, old in zip(legal, names, strict=True) if name != old]
    return [f"gave columns names that Stata allows: {listed(renamed)}"] * bool(renamed)


def legal_names(names: Sequence[str]) -> list[str]:
    """A name that Stata allows stays as it is, at its first use."""

    def mended(name: str) -> str:
        if not re.fullmatch(r"\w+", name):
            name = re.sub(r"\W+", "_", name).strip("_")
        name = "".join(own if own.isalpha() or own.isascii() else "_" for own in name)
        is_barred = not name or name[0].isdigit() or _RESERVED.fullmatch(name)
        return ("v_" * bool(is_barred) + name)[:_LONGEST_NAME]

    kept, taken, legal = {name for name in names if mended(name) == name}, set(), []
    for name in names:
        own, count = mended(name), 1
        while own in taken or (own in kept and own != name):
            count += 1
            own = f"{mended(name)[: _LONGEST_NAME - len(str(count)) - 1]}_{count}"
        taken.add(own)
        legal.append(own)
    return legal


def _storable(variable: Stored, name: str) -> Stored:
    """In one of Stata's types, or else as text, so that no digit is lost."""
    values = variable.values
    if values.dtype.is_integer():
        largest = values.cast(pl.Float64).abs().fill_null(0).to_numpy().max(initial=0)
        fitting = pl.Int32 if largest <= _LARGEST_LONG else pl.Float64
        values = values.cast(fitting if largest < 2**53 else pl.String)
    elif values.dtype.is_float() or values.dtype == pl.Null:
        values = values.cast(pl.Float64).fill_nan(None)
        for value in values.filter(values.abs() > _LARGEST_DOUBLE).head(1):
            raise DataError(
                f"column {quoted(name)} holds {value}, which Stata cannot. Write Parquet or CSV."
            )
    elif isinstance(values.dtype, pl.Datetime) and values.dtype.time_zone:
        values = values.dt.to_string("%Y-%m-%dT%H:%M:%S%.f%:z")
    elif values.dtype.is_decimal() and (values.cast(pl.String).str.len_bytes() <= 16).all():
        values = values.cast(pl.Float64)
    elif values.dtype not in (pl.Boolean, pl.Date, pl.Datetime, pl.Time):
        values = values.cast(pl.String)
    if values.dtype == pl.String:
        # Stata has no labels for text.
        text = variable.labels_of(variable.values) if variable.is_category else values
        return replace(variable, values=text.fill_null(""), value_labels={}, letters=None)
    labels = {
        key if isinstance(key, str) else int(key): text
        for key, text in variable.value_labels.items()
        if isinstance(key, str) or (float(key).is_integer() and abs(key) <= _LARGEST_LONG)
    }
    return replace(variable, values=values, value_labels=labels)
