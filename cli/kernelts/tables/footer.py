"""Finds the notes that downloads and spreadsheets put below a table."""

import re

from kernelts.tables.header import Header
from kernelts.tables.source import Bytes

_LONGEST = 1 << 14
_NOTE = re.compile(r"""["']?(?:(?:data )?(?:sources?|notes?|quelle|fuente) ?:|[#*©])""", re.I)
_SENTENCE = re.compile(r"[^\W\d_]: +\w|[^\W\d_]{2}(?:,? +\S+){4}")


def footer_start(data: Bytes, header: Header) -> int:
    """The offset of the last lines that hold one cell of text each, or else the data's length.

    A row may have only its label, so a footer must also say that it is a note, or be a sentence
    below an empty line.
    """
    start = offset = len(data)
    lines = data[max(header.end, offset - _LONGEST) :].splitlines(keepends=True)
    below, below_offset = "", offset
    for line in reversed(lines[1:]) if len(header.names) > 1 else ():
        offset -= len(line)
        text = line.decode(errors="replace").rstrip(f"{header.separator} \r\n\x1a")
        if header.separator in re.sub(r'^"(?:[^"]|"")*"', "", text):
            break
        if _NOTE.match(text):
            start = offset
        elif not text and _SENTENCE.search(below):
            start = below_offset
        below, below_offset = text, offset
    return start
