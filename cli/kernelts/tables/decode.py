"""Turns the bytes of a text file into UTF-8."""

import codecs

import numpy as np

from kernelts.base.errors import DataError, quoted
from kernelts.tables.source import Bytes

_CANDIDATES = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_WINDOW = 1 << 18


def to_utf8(data: Bytes, label: str, encoding: str | None) -> Bytes:
    """UTF-8 input passes unchecked, because the parsers check it."""
    encoding = encoding or detect_encoding(data)
    if codecs.lookup(encoding).name in ("utf-8", "utf-8-sig"):
        return data
    return decode(data, label, encoding).encode(errors="replace")


def decode(data: Bytes, label: str, encoding: str = "utf-8") -> str:
    try:
        return str(data, encoding)
    except UnicodeError as error:
        line = data[: getattr(error, "start", 0)].count(b"\n") + 1
        raise DataError(
            f"{label}, line {line}: the bytes are not {quoted(encoding)} text. "
            "Name the file's encoding with --encoding."
        ) from None


def detect_encoding(data: Bytes) -> str:
    # Only bytes beyond ASCII tell the candidates apart, and they may come late in a long file.
    values = np.frombuffer(data, np.uint8)
    for start in range(0, len(data), _WINDOW):
        if values[start : start + _WINDOW].max() > 127 or (start == 0 and 0 in data[:_WINDOW]):
            import chardet

            sample = data[start : start + 2 * _WINDOW]
            found = chardet.detect(sample, include_encodings=_CANDIDATES, max_bytes=len(sample))
            return found["encoding"] or "utf-8"
    return "utf-8"
