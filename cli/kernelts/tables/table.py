"""A table as it was read, with the means to find a column and to point at a cell."""

from __future__ import annotations

import difflib
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

from kernelts.base.errors import DataError, listed, quoted
from kernelts.base.limits import MAX_CELLS, MAX_COLUMNS
from kernelts.base.names import name_key
from kernelts.base.stata_terms import stata_advice
from kernelts.base.types import Rows

if TYPE_CHECKING:
    import polars as pl

    from kernelts.tables.stored import Stored

# The reading options that only some formats have a use for.
FORMAT_OPTIONS = {
    "separator": "text files",
    "encoding": "text, Stata and SPSS files",
    "skip_rows": "text files and workbooks",
    "skip_after_header": "text files and workbooks",
    "sheet": "workbooks",
}


@dataclass(frozen=True)
class Habits:
    """How a training file is written."""

    separator: str | None
    # By a column's name: its decimal mark and, given whether it is the time, its dates' spelling.
    mark: Callable[[str], str | None]
    spelling: Callable[[str, bool], str | None]
    sheet: str | None = None


@dataclass(frozen=True)
class Conventions:
    """What the user has settled about how text files are written."""

    separator: str | None = None
    encoding: str | None = None
    skip_rows: int | None = None
    decimal_comma: bool | None = None
    missing: Sequence[str] = ()
    date_format: str | None = None
    not_missing: Sequence[str] = ()
    skip_after_header: int | None = None
    sheet: str | None = None
    # For a table of new rows, which may have been saved in another way: the options above, and
    # these habits, then settle only what the new one leaves open.
    trained: Habits | None = None


@dataclass
class Findings:
    """What reading a table's columns has shown so far."""

    # The text columns that were read as numbers.
    numbers: set[int] = field(default_factory=set)
    # Those that were read as labels.
    labels: set[int] = field(default_factory=set)
    # For each decimal mark, the columns that show it.
    shown_marks: dict[str, set[int]] = field(default_factory=dict)
    used_date_format: bool = False


def check_size(label: str, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise DataError(
            f"{label} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Keep only the columns that you need."
        )
    if rows * columns > MAX_CELLS:
        raise DataError(
            f"{label} has {rows * columns:,} cells, and the limit is {MAX_CELLS:,}. "
            "Keep only the rows and columns that you need."
        )


def named_by_place(names: Sequence[str]) -> tuple[list[str], set[int]]:
    """The names with `column_N` for the empty ones, and the places of those."""
    empty = {at for at, name in enumerate(names) if not name.strip()}
    taken = set(names) if empty else set()
    unnamed = {at for at in empty if f"column_{at + 1}" not in taken}
    return [f"column_{at + 1}" if at in unnamed else own for at, own in enumerate(names)], unnamed


@dataclass(frozen=True)
class Table:
    label: str
    names: Sequence[str]
    height: int
    column: Callable[[int], pl.Series]
    conventions: Conventions = field(default_factory=Conventions)
    locate: Callable[[int], str] = lambda row: f"row {row + 1}"
    # Set for a text file or a sheet, whose columns are all strings.
    separator: str | None = None
    # Set for any other input: its columns with their exact types, as output shows them.
    arrow: Any = None
    # The columns that a frame's types, or a file's value labels, make categories.
    categories: Collection[int] = ()
    # Set for a Stata or SPSS file.
    stored: Sequence[Stored] = ()
    # The places of the columns that the input leaves without a name.
    unnamed: Collection[int] = ()
    # Those of FORMAT_OPTIONS that apply to it.
    takes: Collection[str] = ()
    sheet: str | None = None
    # Between the header and the first row.
    rows_skipped: int = 0
    notes: list[str] = field(default_factory=list)
    findings: Findings = field(default_factory=Findings)

    @property
    def is_composed(self) -> bool:
        """Whether kernelts made it, as it does a grid, and did not read it."""
        return self.separator is None and self.arrow is None

    def with_column(self, name: str, values: Rows | pl.Series) -> Table:
        """With a last column of whole numbers, held as the others are."""
        import polars as pl

        from kernelts.tables.stored import Stored

        own = pl.Series(values, dtype=pl.Int64).cast(pl.String if self.separator else pl.Int64)
        return replace(
            self,
            names=[*self.names, name],
            column=lambda index: own if index == len(self.names) else self.column(index),
            arrow=None if self.arrow is None else self.arrow.append_column(name, own.to_arrow()),
            stored=self.stored and [*self.stored, Stored(own)],
        )

    def variable_labels(self, names: Sequence[str]) -> dict[str, str]:
        """Those of these columns, but for any that two of them share."""
        places = {name: at for name in names if self.stored for at in self.matches(name)[:1]}
        labels = {at: (self.stored[at].label or "").strip() for at in places.values()}
        uses = Counter(filter(None, labels.values()))
        return {name: labels[at] for name, at in places.items() if uses[labels[at]] == 1}

    def note(self, text: str) -> None:
        """Records a guess about the file, for the summary."""
        if text not in self.notes:
            self.notes.append(text)

    def matches(self, name: str) -> list[int]:
        """The columns with exactly this name or, if there are none, with nearly this name."""
        near = self._places.get(key := name_key(name), [])
        return [index for index in near if self.names[index] == name] or near * bool(key)

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for index, name in enumerate(self.names):
            places.setdefault(name_key(name), []).append(index)
        return places

    def find(self, name: str) -> int:
        found = self.matches(name)
        if len(found) > 1:
            raise DataError(
                f"{self.label} has more than one column named {quoted(name)} "
                f"(columns {found[0] + 1} and {found[1] + 1}). Rename one of them."
            )
        if found:
            return found[0]
        if advice := stata_advice(name, self.matches):
            raise DataError(f"{self.label} has no column {quoted(name)}. {advice}")
        by_key = {name_key(own)[:100]: own for own in self.names}
        nearest = difflib.get_close_matches(name_key(name)[:100], by_key, n=3, cutoff=0.5)
        if nearest:
            hint = f"The nearest names are {listed(by_key[key] for key in nearest)}."
        else:
            hint = f"Its columns are {listed(self.names, most=12)}."
        if "separator" in self.takes and len(self.names) == 1:
            verb = "correct" if self.conventions.separator else "give"
            hint += f" If that is several columns, {verb} --separator;"
            hint += " if it is not the header, give --skip-rows."
        elif self.separator and all(own.strip()[-1:].isdigit() for own in self.names):
            hint += " If those are values, add a header line that names the columns."
        elif self.separator and not nearest:
            hint += " If that is not the header, give --skip-rows."
            hint += " For another sheet, give --sheet." * bool(self.sheet)
        raise DataError(f"{self.label} has no column {quoted(name)}. {hint}")

    def reject_cell(self, column: int, row: int, problem: str) -> NoReturn:
        raise DataError(
            f"{self.label}, {self.locate(row)}, column {quoted(self.names[column].strip())}: "
            f"{quoted(self.column(column)[row])} {problem}"
        )
