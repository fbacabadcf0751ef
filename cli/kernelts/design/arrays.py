"""A design from arrays, series and frames that are given one by one, with rows in time order."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from kernelts.base.errors import DataError, UsageError, listed, quoted
from kernelts.base.options import reject
from kernelts.base.types import Floats
from kernelts.design.array_columns import Column, columns_of
from kernelts.design.clues import Clues, TimeColumn
from kernelts.design.design import Dates, Design
from kernelts.design.layout import Layout, layout_of
from kernelts.design.levels import Regressors
from kernelts.design.recipe import NewRows, recipe_of
from kernelts.design.references import with_references
from kernelts.design.roles import LINEAR_ROLES, Roles
from kernelts.design.terms import Term
from kernelts.design.timeline import Timeline
from kernelts.tables.frames import Frame, common_index, library_of

# An array, a list, or a series or data frame of polars or pandas.
Data: TypeAlias = Any
# Columns of x, by index or by name.
Selection: TypeAlias = int | str | Sequence[int | str] | None

_SINGLE_COLUMNS = ("y", "weights", "panel", "time", "effects_by")
_LISTED_COLUMNS = ("cluster", "by", "controls", "absorb")


@dataclass(frozen=True)
class ArrayInput:
    # Its layout awaits the options.
    design: Design
    # All the columns, and the options that would name them if the frame were the data.
    frame: Frame
    roles: dict[str, Any]
    regressors: Sequence[Column]
    weights: Floats | None
    clusters: Sequence[Floats]

    def laid_out(self, roles: Roles) -> Design:
        """The rows stay in their order. A regressor may show that it is the order of time."""
        x = with_references(self.design.x, roles, len(self.regressors) - self.design.n_linear)
        design = replace(self.design, x=x)
        layout = layout_of(roles, design.timeline, len(design.y), self.weights, self.clusters)
        rising = [
            (at, own)
            for at, own in enumerate(x.values.T)
            if at not in x.labels
            and not (at and roles.only_x_may_be_time)
            and layout.arrangement in ("as_found", "in_time")
            and (own[1:8] > own[:7][: len(own) - 1]).all()
        ]
        dates = [TimeColumn(x.names[at], own, own) for at, own in rising if at in design.dates]
        others = [TimeColumn(x.names[at], own) for at, own in rising]
        return replace(design, layout=replace(layout, clues=Clues(dates, others, keeps_order=True)))

    @property
    def dummies(self) -> list[int]:
        return self.design.x.dummies(len(self.regressors) - self.design.n_linear)

    @property
    def is_unnamed(self) -> bool:
        return [column.name for column in self.regressors] != list(self.design.x.names)

    def new_rows(self, x_test: Data, linear_test: Data | None) -> tuple[Frame, NewRows]:
        design, count = self.design, len(self.regressors) - self.design.n_linear
        index = common_index({"x_test": x_test, "linear_test": linear_test})
        columns = _matching("x", x_test, self.regressors[:count])
        if design.n_linear:
            linear = _matching("linear", linear_test, self.regressors[count:])
            columns += _same_rows("linear_test", linear, columns)
        is_ordered = {at: own.scores is not None for at, own in design.x.labels.items()}
        new = _regressors(columns, design.x.names, is_ordered, is_new=True)
        frame = Frame(_cells(columns, new), library_of(x_test) or self.frame.library, index)
        return frame, NewRows(new, [slice(None)], lambda row: f"x_test, row {row}")


def read_arrays(given: Mapping[str, Any]) -> ArrayInput:
    """`given` has the arguments of a call, under the names of the roles."""
    index = common_index(
        {own: given.get(own) for own in ("x", *LINEAR_ROLES, *_LISTED_COLUMNS, *_SINGLE_COLUMNS)}
    )
    x = columns_of("x", given["x"])
    terms = {"x": x} | {
        own: _same_rows(own, columns_of(own, given[own]), x) for own in LINEAR_ROLES if own in given
    }
    names, roles = list[str](), dict[str, Any]()
    for argument, own in terms.items():
        if not own:
            raise UsageError(f"{argument} has no columns. Give at least one.")
        roles[argument] = _names(argument, own, names)
        names += roles[argument]
    columns, rows = [column for own in terms.values() for column in own], len(x[0].cells)
    if "fuzzy" in roles:
        _one_column("fuzzy", given["fuzzy"], rows)
        [roles["fuzzy"]] = roles["fuzzy"]
    is_ordered = _find_discrete(columns, names, given.get("categorical"), given.get("ordered"))
    regressors = _regressors(columns, names, is_ordered, is_new=False)
    single = {own: _one_column(own, given[own], rows) for own in _SINGLE_COLUMNS if own in given}
    y = _response(single["y"]) if "y" in single else np.zeros(rows)

    cells = _cells(columns, regressors)
    for kind, wanted in (("categorical", False), ("ordered", True)):
        roles[kind] = [names[at] for at, own in is_ordered.items() if own == wanted] or None
    lists = {
        own: _same_rows(own, columns_of(own, given[own]), x)
        for own in _LISTED_COLUMNS
        if own in given
    }
    for role, column in [
        *single.items(),
        *((role, it) for role, own in lists.items() for it in own),
    ]:
        place = len(roles.get(role, ())) + 1 if role in ("controls", "absorb") else ""
        name = column.name if column.name and column.name not in cells else f"{role}{place}"
        while name in cells:
            name += "_"
        cells[name] = y if role == "y" else column.cells.copy()
        roles[role] = [*roles.get(role, ()), name] if role in lists else name
        if role == "controls" and column.holds_categories:
            roles["categorical"] = [*(roles["categorical"] or ()), name]
        elif role == "controls":
            cells[name] = column.numbers().copy()

    timeline = _timeline(single.get("panel"), rows)
    weights = _weights(single["weights"]) if "weights" in single else None
    clusters = [own.distinct()[0] for own in lists.get("cluster", ())]
    dates = {
        at: Dates("datetime", None, 1_000_000)
        for at, column in enumerate(columns)
        if column.cells.dtype.kind == "M" and at not in is_ordered
    }
    design = Design(
        None,
        Term(roles["y"]) if "y" in roles else None,
        recipe_of([Term(name) for name in names], regressors, dates.__contains__),
        regressors,
        y,
        Layout(timeline.rows, timeline.units),
        timeline,
        None,
        range(len(names)),
        dates,
        len(columns) - len(x),
    )
    frame = Frame(cells, library_of(given["x"]) or "polars", index)
    return ArrayInput(
        design, frame, {role: own for role, own in roles.items() if own}, columns, weights, clusters
    )


def frame_by_position(rows: Data, names: Sequence[str]) -> Frame:
    """New rows that have the regressors in their order, whatever their names."""
    columns = columns_of("the new rows", rows)
    if len(columns) != len(names):
        raise DataError(
            f"the new rows must have a column for each of {listed(names)}, not {len(columns)}."
        )
    cells = {
        name: column.numbers() if column.cells.dtype.kind == "m" else column.cells
        for name, column in zip(names, columns, strict=True)
    }
    return Frame(cells, library_of(rows) or "polars", common_index({"": rows}))


def _names(argument: str, columns: Sequence[Column], taken: Sequence[str]) -> list[str]:
    """A shifted series keeps its name, so two arguments may have the same one."""
    return [
        column.name if column.name and column.name not in taken else f"{argument}{place}"
        for place, column in enumerate(columns, 1)
    ]


def _cells(columns: Sequence[Column], read: Regressors) -> dict[str, Any]:
    """Copies, so that a result does not change with the caller's arrays."""
    return {
        name: read.values[:, at]
        if column.cells.dtype.kind == "f" and at not in read.labels
        else column.cells.copy()
        for at, (name, column) in enumerate(zip(read.names, columns, strict=True))
    }


def _timeline(panel: Column | None, rows: int) -> Timeline:
    if panel is None:
        return Timeline.as_found(rows)
    units = panel.distinct()[0].astype(np.int64)
    order = np.argsort(units, kind="stable")
    return Timeline(order, units[order], np.zeros(rows, np.int64), None)


def _same_rows(argument: str, columns: list[Column], beside: Sequence[Column]) -> list[Column]:
    if columns and beside and len(columns[0].cells) != (rows := len(beside[0].cells)):
        raise DataError(f"{argument} must have {rows} rows, not {len(columns[0].cells)}.")
    return columns


def _one_column(argument: str, values: Data, rows: int) -> Column:
    columns = columns_of(argument, values)
    if len(columns) != 1 or len(columns[0].cells) != rows:
        raise DataError(
            f"{argument} must have one value for each of x's {rows} rows, not {np.shape(values)}."
        )
    return columns[0]


def _response(column: Column) -> Floats:
    """Of two words, the later one counts as 1."""
    if column.holds_categories and len((found := column.distinct())[1]) == 2:
        return found[0]
    return column.numbers().copy()


def _weights(column: Column) -> Floats:
    weights = column.numbers().copy()
    for row in np.flatnonzero(weights < 0)[:1]:
        raise DataError(f"weights holds {weights[row]:g} in row {row}, and none may be negative.")
    return weights


def _matching(argument: str, test: Data, trained: Sequence[Column]) -> list[Column]:
    """Columns match by name if both sides have names, and otherwise by position."""
    columns = columns_of(f"{argument}_test", test)
    by_name = {column.name: column for column in columns}
    named = all(column.name for column in (*columns, *trained))
    if named and max(len(columns), len(trained)) > 1:
        if absent := [column.name for column in trained if column.name not in by_name]:
            raise DataError(f"{argument}_test lacks {listed(absent)}, which {argument} has.")
        return [by_name[column.name] for column in trained]
    if len(columns) != len(trained):
        raise DataError(
            f"{argument}_test must have the {len(trained)} columns of {argument}, "
            f"not {len(columns)}."
        )
    return columns


def _find_discrete(
    columns: Sequence[Column], names: Sequence[str], categorical: Selection, ordered: Selection
) -> dict[int, bool]:
    unordered = _selected("categorical", categorical, names)
    in_order = _selected("ordered", ordered, names)
    for index in unordered & in_order:
        raise UsageError(
            f"categorical and ordered both name {quoted(names[index])}. Keep it in one."
        )
    return {
        index: index in in_order
        for index, column in enumerate(columns)
        if index in unordered or index in in_order or column.holds_categories
    }


def _selected(argument: str, selection: Selection, names: Sequence[str]) -> set[int]:
    indices = set()
    for item in [] if selection is None else np.ravel(np.array(selection, dtype=object)):
        if isinstance(item, str) and item in names:
            indices.add(names.index(item))
        elif np.issubdtype(type(item), np.integer) and 0 <= item < len(names):
            indices.add(int(item))
        else:
            wanted = f"indices of x from 0 to {len(names) - 1}, or names among {listed(names)}"
            reject(argument, item, wanted)
    return indices


def _regressors(
    columns: Sequence[Column], names: Sequence[str], is_ordered: Mapping[int, bool], *, is_new: bool
) -> Regressors:
    matrix, labels = np.empty((len(columns[0].cells), len(columns)), order="F"), {}
    for index, column in enumerate(columns):
        if index in is_ordered:
            matrix[:, index], labels[index] = column.labels(
                ordered=is_ordered[index], is_new=is_new
            )
        else:
            fix = "" if is_new else " If it holds categories, name it in categorical."
            matrix[:, index] = column.numbers(fix)
    return Regressors(names, matrix, labels)
