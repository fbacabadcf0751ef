"""Arrow columns as polars series, with a form for the types that polars lacks."""

import json
import re

import polars as pl
import pyarrow as pa

_OFFSET = re.compile(r"([-+])(\d\d):?(\d\d)")
_WEEK_ENDS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_MICROSECONDS = {"h": 3_600_000_000, "min": 60_000_000, "t": 60_000_000, "s": 1_000_000}


def as_series(field: pa.Field, column: pa.ChunkedArray) -> pl.Series:
    if frequency := _period_frequency(field):
        chunks = [getattr(chunk, "storage", chunk) for chunk in column.chunks]
        return from_periods(pl.Series(pa.chunked_array(chunks, pa.int64())), frequency)
    if isinstance(field.type, pa.UuidType):
        return pl.Series([own and str(own) for own in column.to_pylist()], dtype=pl.String)
    if (plain := _without_extensions(field.type)) != field.type:
        return as_series(pa.field(field.name, plain), column.cast(plain))
    if pa.types.is_timestamp(field.type) and (offset := _OFFSET.fullmatch(field.type.tz or "")):
        universal = pl.Series(column.cast(pa.timestamp(field.type.unit)))
        local = universal.dt.offset_by(f"{offset[1].strip('+')}{offset[2]}h{offset[3]}m")
        return local.dt.to_string(f"%Y-%m-%dT%H:%M:%S%.f{offset[0]}")
    if pa.types.is_decimal256(field.type):
        return pl.Series(column.cast(pa.string()))
    if "decimal256" in str(field.type):
        raise TypeError("polars would panic")
    return pl.Series(column)


def _without_extensions(own: pa.DataType) -> pa.DataType:
    """An extension, such as JSON, is a name on top of an ordinary type."""
    if isinstance(own, pa.BaseExtensionType):
        return _without_extensions(own.storage_type)
    if "extension<" not in str(own):
        return own
    inner = [own.field(at) for at in range(own.num_fields)]
    inner = [it.with_type(_without_extensions(it.type)) for it in inner]
    if pa.types.is_map(own):
        return pa.map_(*inner[0].type)
    return pa.struct(inner) if pa.types.is_struct(own) else pa.large_list(inner[0])


def _period_frequency(field: pa.Field) -> str | None:
    """pandas stores periods as counts since 1970. Unless it is loaded, the type is metadata."""
    if getattr(field.type, "extension_name", None) == "pandas.period":
        return str(field.type.freq)
    metadata = field.metadata or {}
    if metadata.get(b"ARROW:extension:name") != b"pandas.period":
        return None
    try:
        return str(json.loads(metadata[b"ARROW:extension:metadata"])["freq"])
    except (KeyError, ValueError):
        raise TypeError("a period without a frequency") from None


def from_periods(counts: pl.Series, frequency: str) -> pl.Series:
    unit, _, anchor = frequency.lstrip("0123456789").partition("-")
    match unit.lower():
        case "y" | "a":
            return counts + 1970
        case "q":
            return (counts // 4 + 1970).cast(pl.String) + "Q" + (counts % 4 + 1).cast(pl.String)
        case "m":
            month = (counts % 12 + 1).cast(pl.String).str.zfill(2)
            return (counts // 12 + 1970).cast(pl.String) + "-" + month
        case "w" if anchor in _WEEK_ENDS:
            return (counts * 7 - 10 + _WEEK_ENDS.index(anchor)).cast(pl.Date)
        case "b":
            return ((counts + 3) // 5 * 7 + (counts + 3) % 5 - 3).cast(pl.Date)
        case "d":
            return counts.cast(pl.Date)
        case short if short in _MICROSECONDS:
            return (counts * _MICROSECONDS[short]).cast(pl.Datetime("us"))
    raise TypeError("an unknown frequency")
