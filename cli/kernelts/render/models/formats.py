"""A table of models as text, LaTeX, Markdown or CSV. In each, users' names stay text."""

import io
import re
import textwrap
import unicodedata
from collections.abc import Callable, Sequence

import polars as pl
from pylatexenc.latexencode import unicode_to_latex
from rich.cells import cell_len

from kernelts.base.errors import printable
from kernelts.render.models.cells import Cell, ModelTable, Number, Row
from kernelts.tables.formats import format_of
from kernelts.tables.table import Table
from kernelts.tables.write import write_table

_RULES = ("toprule", "midrule", "bottomrule")
_ROOM_FOR_STARS = r"@{\hspace{1.4em}}"
_RESPONSE = "Dependent variable"
# So that notes do not widen a table by much.
_NARROWEST_NOTE = 50


def encoded(table: ModelTable, file_format: str) -> str:
    return {"text": _text, "tex": _latex, "md": _markdown, "csv": _csv}[file_format](table)


def _plain(cell: Cell) -> str:
    if isinstance(cell, Number):
        return f"({cell.digits})" if cell.is_error else cell.digits + "*" * cell.stars
    return printable(cell)


def _numbered(table: ModelTable) -> list[str]:
    return [f"({place}) {own}" for place, own in enumerate(table.headings, 1)]


def _blocks(table: ModelTable, write: Callable[[Cell], str]) -> list[list[list[str]]]:
    """The head, the estimates and the facts, as rows of cells."""
    numbers = [f"({place})" for place in range(1, len(table.headings) + 1)]
    head = [Row("", numbers), Row("", table.headings), Row(_RESPONSE, table.responses)]
    return [
        [
            [write(row.name * (row.statistic not in ("se", "p_value"))), *map(write, row.cells)]
            for row in rows
        ]
        for rows in (head, table.estimates, table.facts)
        if rows
    ]


def _widths(rows: Sequence[Sequence[str]]) -> list[int]:
    return [max(map(cell_len, column)) for column in zip(*rows, strict=True)]


def _padded(row: Sequence[str], widths: Sequence[int]) -> list[str]:
    gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
    return [row[0] + gaps[0], *(gap + cell for gap, cell in zip(gaps[1:], row[1:], strict=True))]


def _width(table: ModelTable) -> int:
    widths = _widths([row for block in _blocks(table, _plain) for row in block])
    return sum(widths) + 2 * len(widths)


def _text(table: ModelTable) -> str:
    cells = (cell for row in table.estimates for cell in row.cells if isinstance(cell, Number))
    room = max((max(cell.stars, cell.is_error) for cell in cells), default=0)

    def write(cell: Cell) -> str:
        # The last digits line up, whatever follows them.
        after = max(cell.stars, cell.is_error) if isinstance(cell, Number) else 0
        return _plain(cell) + " " * (room - after)

    blocks = _blocks(table, write)
    widths = _widths([row for block in blocks for row in block])
    rule = "-" * (sum(widths) + 2 * (len(widths) - 1))
    lines = [rule]
    for block in blocks:
        lines += [*("  ".join(_padded(row, widths)).rstrip() for row in block), rule]
    return "\n".join([*lines, *_wrapped_notes(table, len(rule)), ""])


def _wrapped_notes(table: ModelTable, width: int) -> list[str]:
    # The key to the stars is kept on one line.
    notes = (own.replace(" ", "\0") if own.startswith("*") else own for own in table.notes)
    lines = textwrap.wrap(" ".join(notes), max(width, _NARROWEST_NOTE))
    return [line.replace("\0", " ") for line in lines]


def _in_latex(cell: Cell) -> str:
    if isinstance(cell, Number):
        digits = cell.digits.replace("-", "$-$")
        stars = f"\\rlap{{$^{{{'*' * cell.stars}}}$}}" * bool(cell.stars)
        return f"({digits})" if cell.is_error else digits + stars
    text = unicodedata.normalize("NFC", printable(cell))
    text = unicode_to_latex(text, unknown_char_policy="keep", unknown_char_warning=False)
    # TeX's default font has a dash in the place of |, and joins hyphens and !` into other signs.
    text = re.sub(r"(?<=-)(?=-)|(?<=[!?])(?=`)", "{}", text.replace("|", r"\textbar{}"))
    # The \\ that ends the row above would take either sign for its own.
    return "{}" * text.lstrip().startswith(("[", "*")) + text


def _latex(table: ModelTable) -> str:
    blocks, count = _blocks(table, _in_latex), len(table.headings)
    widths = _widths([row for block in blocks for row in block])
    lines = [
        "% Its rules are finer with \\usepackage{booktabs}.",
        "\\begingroup",
        "".join(f"\\providecommand{{\\{rule}}}{{\\hline}}" for rule in _RULES),
        f"\\begin{{tabular}}{{l{'c' * count}{_ROOM_FOR_STARS}}}",
    ]
    for place, block in enumerate(blocks):
        lines.append("\\midrule" if place else "\\toprule")
        lines += [" & ".join(_padded(row, widths)) + " \\\\" for row in block]
    lines.append("\\bottomrule")
    lines += [
        f"\\multicolumn{{{count + 1}}}{{l}}{{\\footnotesize {_in_latex(note)}}} \\\\"
        for note in _wrapped_notes(table, _width(table))
    ]
    return "\n".join([*lines, "\\end{tabular}", "\\endgroup", ""])


def _in_markdown(cell: Cell) -> str:
    return re.sub(r"[\\`*_\[\]<>|~&$^@]", r"\\\g<0>", _plain(cell))


def _markdown(table: ModelTable) -> str:
    head, *others = _blocks(table, _in_markdown)
    rows = [["", *map(_in_markdown, _numbered(table))], head[-1]]
    rows += [row for block in others for row in block]
    widths = [max(3, own) for own in _widths(rows)]
    rule = [":" + "-" * (widths[0] - 1), *("-" * (own - 1) + ":" for own in widths[1:])]
    lines = [f"| {' | '.join(_padded(row, widths))} |" for row in (rows[0], rule, *rows[1:])]
    notes = ["", _in_markdown(" ".join(table.notes))] * bool(table.notes)
    return "\n".join([*lines, *notes, ""])


def _csv(table: ModelTable) -> str:
    """A spreadsheet reads (0.1) as -0.1, so a column says which rows are standard errors."""

    def write(cell: Cell) -> str | None:
        if isinstance(cell, Number):
            return cell.digits.replace(",", "") + "*" * cell.stars
        return printable(cell) or None

    rows = [Row(_RESPONSE, table.responses), *table.estimates, *table.facts]
    cells = [[write(own) for own in (row.name, row.statistic, *row.cells)] for row in rows]
    columns = [pl.Series(own, dtype=pl.String) for own in zip(*cells, strict=True)]
    names, content = ["term", "statistic", *_numbered(table)], io.BytesIO()
    whole = Table("the table", names, len(rows), columns.__getitem__)
    write_table(content, whole, {}, format_of("-", "-o", "csv", is_stream=True))
    return content.getvalue().decode()
