"""Turns the bytes of a text file into UTF-8."""

import codecs

import numpy as np

from kernelts.base.errors import DataError, quoted
from kernelts.tables.source import Bytes

_CANDIDATES = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_WINDOW = 1 << 18


def to_utf8(data: Bytes, label: str, encoding: str | None) -> tuple[Bytes, list[str]]:
    """With a note for the summary. UTF-8 input passes unchecked, because the parsers check it."""
    encoding = encoding or detect_encoding(data)
    if is_utf8(encoding):
        return data, []
    return decode(data, label, encoding).encode(errors="replace"), [encoding_note(label, encoding)]


def is_utf8(encoding: str) -> bool:
    return codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")


def encoding_note(label: str, encoding: str) -> str:
    name = codecs.lookup(encoding).name.replace("cp125", "Windows-125").replace("utf", "UTF")
    return f"read {label} as {name} text"


def decode(data: Bytes, label: str, encoding: str = "utf-8") -> str:
    try:
        return str(data, encoding)
    except UnicodeError as error:
        line = data[: getattr(error, "start", 0)].count(b"\n") + 1
        fix = "Name the file's encoding with --encoding"
        if is_utf8(encoding) and _is_mostly_utf8(data):
            fix = "The other lines are, so retype the odd character on this one"
        raise DataError(
            f"{label}, line {line}: the bytes are not {quoted(encoding)} text. {fix}."
        ) from None


def detect_encoding(data: Bytes) -> str:
    # Only bytes beyond ASCII tell the candidates apart, and they may come late in a long file.
    values = np.frombuffer(data, np.uint8)
    for start in range(0, len(data), _WINDOW):
        if values[start : start + _WINDOW].max() > 127 or (start == 0 and 0 in data[:_WINDOW]):
            import chardet

            sample = data[start : start + 2 * _WINDOW]
            found = chardet.detect(sample, include_encodings=_CANDIDATES, max_bytes=len(sample))
            encoding = found["encoding"] or "utf-8"
            return (
                "utf-8"
                if codecs.lookup(encoding).name == "cp1252" and _is_mostly_utf8(data)
                else encoding
            )
    return "utf-8"


def _is_mostly_utf8(data: Bytes) -> bool:
    """Any bytes pass for Windows-1252, so one stray byte would have all the others misread."""
    text = str(data, "utf-8", "ignore")
    accented = len(text) - len(text.encode("ascii", "ignore"))
    return accented >= len(data) - len(text.encode())
