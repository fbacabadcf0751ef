"""Finds a text file's header below any title lines, and the separator that it uses."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, pairwise

from kernelts.base.errors import DataError
from kernelts.base.limits import MAX_CELL_LENGTH, MAX_LINES_ABOVE_HEADER
from kernelts.base.names import name_key
from kernelts.tables.source import Bytes, has_prefix
from kernelts.tables.table import Conventions, check_size

# Commas come last: they are the likeliest to be part of a name or a number.
_SEPARATORS = ["\t", ";", "|", ","]
# A line, which a quoted cell may carry past a line break. A byte-order mark ends in \xbf.
RECORD = re.compile(rb'((?:(?<![^,;\t|\r\n\xbf])"(?:[^"]++|"")*+"|[^\r\n"]++|")*+)(\r\n|\r|\n|\Z)')
_LINE = re.compile(rb"[^\r\n]*+(?:\r\n|\r|\n|\Z)")
_PUNCTUATION = re.compile(r"[(),]")
_COMMENT = re.compile(r"\s*(?:#+|%+|//)\s*")
_COMMENT_LINES = re.compile(rb"\A(?:\s*(?:#|%|//).*\n)+")
_QUOTED = re.compile(r'"[^"]*"')
_NUMBER = re.compile(r"\s*[-+]?[\d.,]*\d[\d.,]*(?:[eE][-+]?\d+)?\s*")
# The rows of numbers that confirm a header with several wanted names, and with one.
_FEW_ROWS, _MANY_ROWS = 3, 20


@dataclass(frozen=True)
class Header:
    names: list[str]
    separator: str
    # The offsets of its first byte, and of the first byte after it.
    start: int
    end: int
    # In a later batch of a long file, the lines between the header and the rows at hand.
    lines_passed: int = 0
    # Rows below the names that are not data count as part of the header.
    rows_below: int = 0
    # What messages call a line.
    noun: str = "line"


def find_header(data: Bytes, label: str, conventions: Conventions, wanted: Sequence[str]) -> Header:
    """The line that names the most wanted columns, unless --skip-rows says which it is."""
    top = start = len(codecs.BOM_UTF8) * has_prefix(data, codecs.BOM_UTF8)
    for skipped in islice(_LINE.finditer(data, start), conventions.skip_rows or 0):
        start = skipped.end()

    def lines(start: int) -> Iterator[_Line]:
        return _lines(data, start, label, conventions, partial(count_named, wanted=wanted))

    stated = None if conventions.skip_rows is None else next(lines(start), None)
    best = stated
    if conventions.skip_rows is None or conventions.trained:
        best = _likeliest(islice(lines(top), MAX_LINES_ABOVE_HEADER + 1))
        best = stated if stated and best and stated.named >= best.named else best
    if best is None:
        after = f" after --skip-rows {conventions.skip_rows}" if conventions.skip_rows else ""
        raise DataError(f"{label} is empty{after}. It needs a header and rows of data.")
    return _with_row_names(best.header, data)


def count_named(names: Sequence[str], wanted: Sequence[str]) -> int:
    """How many of the names stand in the terms that the user typed."""
    terms = _bare(",".join(["", *wanted, ""]))
    keys = (key for key in set(map(_bare, names)) if key and key in terms)
    return sum(any(f"{a}{key}{b}" in terms for a in ",(" for b in ",)") for key in keys)


def _bare(text: str) -> str:
    """Without the spaces around punctuation, or the count in a lag, which is no column."""
    if not _PUNCTUATION.search(text):
        return name_key(text)
    return re.sub(r",[\d :]+\)", ")", re.sub(r" ?([(),]) ?", r"\1", name_key(text)))


@dataclass(frozen=True)
class _Line:
    header: Header
    named: int

    @property
    def width(self) -> int:
        return len(self.header.names)

    @property
    def filled(self) -> int:
        return sum(1 for name in self.header.names if name.strip())

    @property
    def has_numbers(self) -> bool:
        return any(_NUMBER.fullmatch(cell) for cell in self.header.names)


def _likeliest(lines: Iterator[_Line]) -> _Line | None:
    seen: list[_Line] = []
    best, rows_below = None, 0
    for line in lines:
        seen.append(line)
        if best is None or line.named > best.named or _is_nearer(line, best, rows_below):
            best, rows_below = line, 0
        elif line.has_numbers and line.width >= best.width:
            rows_below += 1
        if best.named and rows_below >= (_FEW_ROWS if best.named > 1 else _MANY_ROWS):
            break
    if best is None or best.named:
        return best
    # No name is right. The error should list those of the line that starts the table.
    width = Counter(line.width for line in seen if line.has_numbers or len(seen) < _FEW_ROWS)
    usual = max(width, key=lambda own: (width[own], own), default=0)
    return next((line for line in seen if line.width >= usual <= 2 * line.filled), seen[0])


def _is_nearer(line: _Line, best: _Line, rows_below: int) -> bool:
    """Of two lines that name as many columns, a title comes first. A repeat is not a new header."""
    is_rival = line.named == best.named and not line.has_numbers and line.filled >= best.filled
    is_new = list(map(name_key, line.header.names)) != list(map(name_key, best.header.names))
    return is_rival and is_new and (rows_below < _FEW_ROWS or line.width > best.width)


def _lines(
    data: Bytes,
    start: int,
    label: str,
    conventions: Conventions,
    count_named: Callable[[Sequence[str]], int],
) -> Iterator[_Line]:
    """Each line that is not empty, read as if it were the header."""
    is_below_comment = False
    for record in RECORD.finditer(data, start):
        whole, following = (
            record[1].decode(errors="replace"),
            data[record.end() : record.end() + 4096],
        )
        ways = list(_ways_to_split(whole, following, conventions, is_below_comment))
        is_below_comment = bool(_COMMENT.match(whole))
        readings = []
        for text, separator in ways:
            if separator != " ":
                check_size(label, 1, _QUOTED.sub("", text).count(separator) + 1)
            try:
                names = split_cells(text, separator)
            except csv.Error as error:
                line = line_number(data, record.start())
                raise DataError(
                    f"{label}, line {line}: {error}. Check the file's format."
                ) from None
            readings.append(_Line(Header(names, separator, *record.span()), count_named(names)))
        if readings:
            yield max(readings, key=lambda reading: reading.named)


def _ways_to_split(
    line: str, following: bytes, conventions: Conventions, is_below_comment: bool
) -> Iterator[tuple[str, str]]:
    """The text and a separator, from the likeliest. The last of some comments may be the header,
    but a lone mark may be part of a name, as in "# of children"."""
    texts, mark = [line], _COMMENT.match(line)
    if mark and not line[mark.end() :].startswith(tuple(_SEPARATORS)):
        texts.insert(not is_below_comment, line[mark.end() :])
        following = _COMMENT_LINES.sub(b"", following)
    for text in (own for own in texts if own.strip(' \t,;|"\x1a')):
        for separator in _separators(text, following, conventions):
            if not (separator == " " and text == line and mark and mark[0].endswith(" ")):
                yield text, separator


def split_cells(text: str, separator: str) -> list[str]:
    csv.field_size_limit(MAX_CELL_LENGTH)
    text = text.strip() if separator == " " else text
    return next(csv.reader([text], delimiter=separator, skipinitialspace=True))


def _separators(line: str, following: bytes, conventions: Conventions) -> list[str]:
    """Those that the line may use, from the likeliest."""
    given, trained = conventions.separator, conventions.trained
    if given and (not trained or given in line):
        return [given]
    if any(mark in _QUOTED.sub("", line) for mark in _SEPARATORS):
        return [_sniff(line, following)]
    alone = given or (trained.separator if trained and trained.separator != " " else None) or ","
    return [alone, " "] if _is_spaced(line, following) else [alone]


def _is_spaced(line: str, following: bytes) -> bool:
    """Whether the next line has a word for each of this one's, and perhaps a row name."""
    below = following.decode(errors="replace").splitlines()[:1]
    words, *others = (_QUOTED.sub("x", text).split() for text in (line, *below))
    return len(words) > 1 and any(
        len(own) - len(words) in (0, 1) and any(map(_NUMBER.fullmatch, own)) for own in others
    )


def _with_row_names(header: Header, data: Bytes) -> Header:
    """R's write.table starts each row with its name, and leaves that column out of the header."""
    records = islice(RECORD.finditer(data, header.end), _MANY_ROWS)
    rows = [record[1].decode(errors="replace") for record in records if record[1].strip()]
    try:
        cells = [split_cells(row, header.separator) for row in rows]
    except csv.Error:
        return header
    if not cells or any(len(own) != len(header.names) + 1 for own in cells):
        return header
    firsts = [own[0] for own in cells]
    # Anything less than R's own habits could be a decimal comma or a space within a cell.
    is_quoted = data[header.start] == ord('"') and all(row.startswith('"') for row in rows)
    is_counted = header.separator != "," and firsts == [str(n + 1) for n in range(len(rows))]
    is_whole = len(set(firsts)) == len(firsts) and any(own[-1].strip() for own in cells)
    if is_whole and (is_counted or (is_quoted and not _splits_decimals(header, cells))):
        return replace(header, names=["", *header.names])
    return header


def _splits_decimals(header: Header, cells: Sequence[Sequence[str]]) -> bool:
    """Whether the extra cell could come from an unquoted decimal comma."""
    pairs = (pairwise(own[1:]) for own in cells)
    return header.separator == "," and all(
        any(a.lstrip("-").isdigit() and b.isdigit() for a, b in own) for own in pairs
    )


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
    return len(data[:offset].removeprefix(codecs.BOM_UTF8).splitlines()) + 1
