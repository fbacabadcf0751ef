"""How a training file writes its numbers and dates, which settles what new rows leave open."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from kernelts.base.names import name_key
from kernelts.tables.marks import habitual_mark
from kernelts.tables.plain import plain_columns
from kernelts.tables.table import Conventions, Habits, Table
from kernelts.tables.times import habitual_spelling


def habits_of(table: Table) -> Habits:
    return Habits(
        table.separator,
        lambda name: habitual_mark(table, name),
        lambda name, is_time: habitual_spelling(table, name, is_time),
        table.sheet,
    )


def for_new_rows(table: Table) -> Conventions:
    """The options that pick out the table's own rows would pick the wrong ones of another."""
    used: dict[str, Any] = dict.fromkeys({"skip_after_header", "sheet"} & set(table.takes))
    return replace(table.conventions, trained=habits_of(table), **used)


def describe(table: Table, dates: Iterable[tuple[str, bool]]) -> dict[str, object]:
    """For a saved model. `dates` has the columns read as dates, and `is_time` for each."""
    habits = habits_of(table)
    names = table.names if table.separator else ()
    usual = habits.mark("") if table.separator else None
    marks, plain = {}, plain_columns(table)
    for index, name in enumerate(names):
        if index not in plain:
            marks[name_key(name)] = habits.mark(name)
        elif plain[index].dtype.is_float():
            marks[name_key(name)] = "."
    return {
        "separator": table.separator,
        "usual_mark": usual,
        "marks": {name: mark for name, mark in marks.items() if mark != usual},
        "dates": {name_key(name): habits.spelling(name, is_time) for name, is_time in dates},
    }


def as_described(saved: Mapping[str, Any]) -> Habits:
    marks, usual, dates = dict(saved["marks"]), saved["usual_mark"], dict(saved["dates"])
    return Habits(
        saved["separator"],
        lambda name: marks.get(name_key(name), usual),
        lambda name, _: dates.get(name_key(name)),
    )
