"""Reads a table from bytes, whatever its format."""

import re
from collections.abc import Sequence
from typing import Literal

from kernelts.base.errors import DataError
from kernelts.tables.delimited import read_delimited
from kernelts.tables.source import Bytes, decompress, has_prefix
from kernelts.tables.table import Conventions, Table

Kind = Literal["text", "parquet", "Stata", "SPSS", "workbook"]
_MAGIC: dict[Kind, bytes] = {
    # Before version 13: the format's number, the byte order, and a 1.
    "Stata": rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01",
    "SPSS": rb"\$FL[23]",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
}
_OTHER_FORMATS = {
    b"ARROW1": "an Arrow file",
    b"\xfd7zXZ": "compressed with xz",
    b"BZh91AY": "compressed with bzip2",
    bytes(12) + b"\xc2\xea\x81\x60": "a SAS file",
}


def read_table(data: Bytes, label: str, conventions: Conventions, wanted: Sequence[str]) -> Table:
    """`wanted` holds the terms that the user typed. Their names help to find the header."""
    data = decompress(data, label)
    match kind := kind_of(data, label):
        case "parquet":
            from kernelts.tables.parquet import read_parquet

            table = read_parquet(data, label, conventions)
        case "Stata" | "SPSS":
            from kernelts.tables.stata_spss import read_stata_or_spss

            table = read_stata_or_spss(data, label, conventions, kind)
        case "workbook":
            from kernelts.tables.workbook import read_workbook

            table = read_workbook(data, label, conventions, wanted)
        case "text":
            table = read_delimited(data, label, conventions, wanted)
    if table.height == 0:
        raise DataError(f"{table.label} has a header but no rows. Check the step that made it.")
    return table


def kind_of(data: Bytes, label: str) -> Kind:
    for magic, description in _OTHER_FORMATS.items():
        if has_prefix(data, magic):
            raise DataError(f"{label} is {description}. Save or unpack it as CSV or Parquet.")
    binary = (kind for kind, magic in _MAGIC.items() if re.match(magic, data))
    return "parquet" if is_parquet(data) else next(binary, "text")


def is_parquet(data: Bytes) -> bool:
    # After the magic, Parquet has a binary byte where a column named PAR1 would have text.
    return has_prefix(data, b"PAR1") and (data[-4:] == b"PAR1" or data[4:5] == b"\x15")
