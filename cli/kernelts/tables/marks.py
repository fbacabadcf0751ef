"""Which mark is a column's decimal mark. A wrong guess scales it by 1,000, so doubt is kept."""

from collections import Counter
from dataclasses import dataclass
from itertools import compress

import polars as pl

from kernelts.tables.affixes import without_symbols
from kernelts.tables.cells import SPACES, present_cells
from kernelts.tables.table import Table
from kernelts.tables.wide import stacks

EVIDENCE_ROWS = 1000


@dataclass(frozen=True)
class Style:
    decimal: str
    thousands: str

    def fits(self, cells: pl.Series) -> pl.Series:
        group, point = f"[{self.thousands}{SPACES}]", f"[{self.decimal}]"
        lakhs = "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if self.thousands == "," else ""
        whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+{lakhs})"
        number = f"(?:{whole}(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][-+]?[0-9]+)?"
        return cells.str.contains(f"^[-+\N{MINUS SIGN}]?{number}$")

    def standardize(self, cells: pl.Series) -> pl.Series:
        marks = dict.fromkeys(self.thousands + SPACES, "")
        return cells.str.replace_many(marks | {self.decimal: ".", "\N{MINUS SIGN}": "-"})

    @property
    def other(self) -> "Style":
        return Style(self.thousands, self.decimal)


POINT, COMMA = Style(".", ","), Style(",", ".")


def count_with(cells: pl.Series, mark: str) -> int:
    return int(cells.str.contains(mark, literal=True).sum())


def given_style(table: Table) -> Style | None:
    comma = table.conventions.decimal_comma
    return None if comma is None else COMMA if comma else POINT


def column_style(table: Table, index: int, cells: pl.Series) -> Style | None:
    """None if two styles fit the column, read it differently, and nothing settles which."""
    given = given_style(table)
    if given and not table.conventions.trained:
        return given
    as_point, as_comma = POINT.fits(cells), COMMA.fits(cells)
    only = {POINT: cells.filter(as_point & ~as_comma), COMMA: cells.filter(as_comma & ~as_point)}
    own = max(only, key=lambda style: len(only[style]))
    # Cells like 1.234 and 1,234.
    doubtful = cells.filter(as_point & as_comma & cells.str.contains("[.,]"))
    if doubtful.is_empty() or len(only[own.other]):
        return own
    if only[own].is_empty():
        return given or inherited_style(table, index) or _by_other_columns(table, index, cells)
    if count_with(doubtful, own.thousands):
        is_sure = count_with(only[own], own.thousands) > 1 or (own, table.separator) == (POINT, ",")
        is_sure = is_sure or own in (given, inherited_style(table, index))
        return own if is_sure or set(shown_styles(table, but=index)) == {own} else None
    outvoted = len(only[own]) == 1 and set(shown_styles(table, but=index)) == {own.other}
    return None if outvoted and table.separator != own.thousands else own


def _by_other_columns(table: Table, index: int, cells: pl.Series) -> Style | None:
    has_commas = count_with(cells, ",") > 0
    if not has_commas and table.separator in (",", None):
        return POINT
    shown = shown_styles(table, but=index)
    if len(shown) != 1:
        return None if shown or has_commas or table.separator == ";" else POINT
    # Three decimals throughout are commoner than thousands points beside one column like 1,2.
    all_dotted = count_with(cells, ".") == cells.count()
    weak = shown == Counter([COMMA]) and all_dotted and table.separator != ";"
    return None if weak else next(iter(shown))


def inherited_style(table: Table, index: int) -> Style | None:
    """The training file's style, for new rows that were saved in the same way."""
    trained = table.conventions.trained
    if trained is None or table.separator is None or table.separator != trained.separator:
        return None
    return {".": POINT, ",": COMMA, None: None}[trained.mark(table.names[index])]


def habitual_mark(table: Table, name: str) -> str | None:
    """The decimal mark of a text file's column or, if that shows none, of its other columns."""
    for own in table.matches(name)[:1]:
        if (cells := without_symbols(present_cells(table, own))[0]).str.contains("[.,]").any():
            style = column_style(table, own, cells)
            return style.decimal if style else None
    shown = set(shown_styles(table))
    return shown.pop().decimal if len(shown) == 1 else None


def shown_styles(table: Table, but: int | None = None) -> Counter[Style]:
    """How many columns of a text file show each style plainly and often."""
    if table.separator is None:
        return Counter()
    shown = table.findings.shown_marks
    if not shown:
        shown.update({".": set(), ",": set()})
        for stack in stacks(table, range(len(table.names)), EVIDENCE_ROWS):
            cells, present = without_symbols(stack.cells)[0], stack.present
            fitting = {style: style.fits(cells) for style in (POINT, COMMA)}
            for style, fits in fitting.items():
                has_mark = cells.str.contains(style.decimal, literal=True)
                plain = stack.count(has_mark & ~fitting[style.other])
                is_often = (plain >= 2) & (20 * plain >= stack.lengths)
                shows = (stack.count(fits) == present) & is_often & (2 * present >= stack.lengths)
                shown[style.decimal].update(compress(stack.indices, shows))
    places = {style: shown[style.decimal] for style in (POINT, COMMA)}
    return +Counter({style: len(own) - (but in own) for style, own in places.items()})
