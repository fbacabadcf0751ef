"""Finds a text file's header below any title lines, and the separator that it uses."""

import codecs
import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from kernelts.errors import DataError
from kernelts.limits import MAX_CELL_LENGTH, MAX_LINES_ABOVE_HEADER
from kernelts.tables.source import Bytes, has_prefix
from kernelts.tables.table import Conventions, check_size, name_key

# Commas come last: they are the likeliest to be part of a name or a number.
_SEPARATORS = ["\t", ";", "|", ","]
# A line, which a quoted cell may carry past a line break. A byte-order mark ends in \xbf.
_RECORD = re.compile(rb'((?:(?<![^,;\t|\r\n\xbf])"(?:[^"]++|"")*+"|[^\r\n"]++|")*+)(\r\n|\r|\n|\Z)')
_LINE = re.compile(rb"[^\r\n]*+(?:\r\n|\r|\n|\Z)")
_QUOTED = re.compile(r'"[^"]*"')
_NUMBER = re.compile(r"\s*[-+]?[\d.,]*\d[\d.,]*(?:[eE][-+]?\d+)?\s*")


@dataclass(frozen=True)
class Header:
    names: list[str]
    separator: str
    # The offsets of its first byte, and of the first byte after it.
    start: int
    end: int


def find_header(data: Bytes, label: str, conventions: Conventions, wanted: Sequence[str]) -> Header:
    """The first line that names the most wanted columns, unless --skip-rows says which it is."""
    start = len(codecs.BOM_UTF8) * has_prefix(data, codecs.BOM_UTF8)
    for skipped in islice(_LINE.finditer(data, start), conventions.skip_rows or 0):
        start = skipped.end()
    lines = _lines(data, start, label, conventions.separator)
    best = previous = next(lines, None)
    if best is None or previous is None:
        after = f" after --skip-rows {conventions.skip_rows}" if conventions.skip_rows else ""
        raise DataError(f"{label} is empty{after}. It needs a header and rows of data.")
    if conventions.skip_rows is not None:
        return best

    terms = re.sub(r" ?([(),]) ?", r"\1", name_key(",".join(["", *wanted, ""])))

    def rank(line: Header) -> tuple[int, int]:
        keys = {re.sub(r" ?([(),]) ?", r"\1", name_key(name)) for name in line.names} - {""}
        named = sum(any(f"{a}{key}{b}" in terms for a in ",(" for b in ",)") for key in keys)
        return named, len(keys)

    best_rank = rank(best)
    for line in islice(lines, MAX_LINES_ABOVE_HEADER):
        numbers = sum(1 for cell in line.names if _NUMBER.fullmatch(cell))
        continues_table = len(line.names) == len(previous.names)
        if numbers and continues_table and (best_rank[0] >= 2 or numbers >= 2 <= rank(previous)[1]):
            break
        if rank(line) > best_rank and (rank(line)[0] > best_rank[0] or not numbers):
            best, best_rank = line, rank(line)
        previous = line
    return best


def _lines(data: Bytes, start: int, label: str, separator: str | None) -> Iterator[Header]:
    """Each line that is not empty, read as if it were the header."""
    for record in _RECORD.finditer(data, start):
        text = record[1].decode(errors="replace")
        if not text.strip(' \t,;|"\x1a'):
            continue
        own_separator = separator or _sniff(text, data[record.end() : record.end() + 4096])
        check_size(label, 1, _QUOTED.sub("", text).count(own_separator) + 1)
        csv.field_size_limit(MAX_CELL_LENGTH)
        try:
            names = next(csv.reader([text], delimiter=own_separator, skipinitialspace=True))
        except csv.Error as error:
            line = line_number(data, record.start())
            raise DataError(f"{label}, line {line}: {error}. Check the file's format.") from None
        yield Header(names, own_separator, record.start(), record.end())


def _sniff(line: str, following: bytes) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = sorted(_SEPARATORS, key=lambda mark: mark.encode() not in following)
    # Quotes and apostrophes in names mislead the sniffer, so it sees only the marks outside them.
    marks = re.sub(r"[^\t;|,]+", "x", _QUOTED.sub("x", line))
    try:
        return sniffer.sniff(marks[:10_000], "".join(_SEPARATORS)).delimiter
    except csv.Error:
        return ","


def line_number(data: Bytes, offset: int) -> int:
    return len(data[:offset].splitlines()) + 1
