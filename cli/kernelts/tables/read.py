"""Reads a table from bytes, whatever its format."""

from collections.abc import Sequence

from kernelts.base.errors import DataError
from kernelts.tables.delimited import read_delimited
from kernelts.tables.source import Bytes, decompress, has_prefix
from kernelts.tables.table import Conventions, Table

_OTHER_FORMATS = {
    b"PK\x03\x04": "an Excel workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"<stata_dta>": "a Stata file",
    b"ARROW1": "an Arrow file",
    b"\xfd7zXZ": "compressed with xz",
    b"BZh91AY": "compressed with bzip2",
}


def read_table(data: Bytes, label: str, conventions: Conventions, wanted: Sequence[str]) -> Table:
    """`wanted` holds the terms that the user typed. Their names help to find the header."""
    data = decompress(data, label)
    refuse_other_formats(data, label)
    if is_parquet(data):
        from kernelts.tables.parquet import read_parquet

        table = read_parquet(data, label, conventions)
    else:
        table = read_delimited(data, label, conventions, wanted)
    if table.height == 0:
        raise DataError(f"{label} has a header but no rows. Check the step that made it.")
    return table


def refuse_other_formats(data: Bytes, label: str) -> None:
    for magic, description in _OTHER_FORMATS.items():
        if has_prefix(data, magic):
            raise DataError(f"{label} is {description}. Save or unpack it as CSV or Parquet.")


def is_parquet(data: Bytes) -> bool:
    # After the magic, Parquet has a binary byte where a column named PAR1 would have text.
    return has_prefix(data, b"PAR1") and (data[-4:] == b"PAR1" or data[4:5] == b"\x15")
