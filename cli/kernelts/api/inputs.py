"""From the Python functions' arguments to a model, and from its result back to the caller."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np

from kernelts.api.columns import Column, columns_of
from kernelts.design.levels import Regressors
from kernelts.design.sample import Layout, Sample, draw_sample
from kernelts.errors import DataError, UsageError, listed, quoted
from kernelts.models.arguments import PYTHON
from kernelts.models.engine import Arrays, Execution, Floats, Result, arrangement_of

# An array, a list, or a series or data frame of polars or pandas.
Data: TypeAlias = Any
# Columns of x, by index or by name.
Selection: TypeAlias = int | str | Sequence[int | str] | None
Settings = TypeVar("Settings")
SomeResult = TypeVar("SomeResult", bound=Result)


@dataclass(frozen=True)
class Inputs:
    sample: Sample
    x_test: Floats | None
    # So many of the last regressors came from `linear`.
    n_linear: int = 0

    def fit(
        self,
        model: Callable[[Arrays, Settings, Execution], SomeResult],
        settings: Settings,
        threads: int | None,
        per_row: Sequence[str] = ("dual_coef",),
    ) -> SomeResult:
        """The result, in the caller's row order. Keys in `per_row` are 0 for a row of no weight."""
        sample, x_test = self.sample, self.x_test
        arrays = sample.arrays(x_test, wants_training_columns=x_test is None)
        raw = model(arrays, settings, Execution(PYTHON, PYTHON.threads(threads)))
        by_target = ("predicted", "extrapolated", "training_columns", "new_columns")
        result = {key: value for key, value in raw.items() if key not in by_target}
        result |= {key: sample.scatter(raw[key], 0.0) for key in per_row if key in raw}
        if x_test is None:
            result |= sample.training_columns(raw, list(raw.get("training_columns") or ()))
        else:
            result |= sample.training_columns(raw, ())
            result |= sample.new_columns(raw, x_test, list(raw.get("new_columns") or ()))
            result["extrapolated"] = result["extrapolated"] == 1
        return cast(SomeResult, result)


def read_inputs(
    x: Data,
    y: Data,
    x_test: Data | None = None,
    *,
    weights: Data | None = None,
    cluster: Data | None = None,
    panel: Data | None = None,
    independent: bool = False,
    categorical: Selection = None,
    ordered: Selection = None,
    linear: Data | None = None,
    linear_test: Data | None = None,
) -> Inputs:
    if independent and cluster is not None:
        raise UsageError("independent=True and cluster contradict each other. Use one of them.")
    columns = columns_of("x", x)
    if not columns:
        raise DataError("x has no columns. Give at least one regressor.")
    names = [column.name or f"x{index + 1}" for index, column in enumerate(columns)]
    added = [] if linear is None else _same_rows("linear", columns_of("linear", linear), columns)
    names += [column.name or f"linear{index + 1}" for index, column in enumerate(added)]
    if added and (x_test is None) != (linear_test is None):
        raise UsageError("x_test and linear_test describe the same rows. Give both, or neither.")
    is_ordered = _find_discrete([*columns, *added], names, categorical, ordered)
    regressors = _regressors([*columns, *added], names, is_ordered, is_new=False)
    rows = len(regressors.values)
    response = _one_column("y", y, rows).numbers()
    units = np.zeros(rows) if panel is None else _one_column("panel", panel, rows).distinct()[0]
    order = np.argsort(units, kind="stable")
    layout = Layout(
        order,
        units[order].astype(np.int64),
        arrangement_of(clustered=cluster is not None, independent=independent),
        None if weights is None else _weights(weights, rows),
        None if cluster is None else _one_column("cluster", cluster, rows).distinct()[0],
    )
    sample = draw_sample(regressors, response, layout)
    if x_test is None:
        return Inputs(sample, None, len(added))
    tests = _matching("x", x_test, columns)
    if added:
        tests += _same_rows("linear_test", _matching("linear", linear_test, added), tests)
    new = _regressors(tests, names, is_ordered, is_new=True)
    return Inputs(sample, sample.code(new, lambda row: f"x_test, row {row}"), len(added))


def _same_rows(argument: str, columns: list[Column], beside: Sequence[Column]) -> list[Column]:
    rows = len(beside[0].cells)
    if columns and len(columns[0].cells) != rows:
        raise DataError(f"{argument} must have {rows} rows, not {len(columns[0].cells)}.")
    return columns


def _one_column(argument: str, values: Data, rows: int) -> Column:
    columns = columns_of(argument, values)
    if len(columns) != 1 or len(columns[0].cells) != rows:
        raise DataError(
            f"{argument} must have one value for each of x's {rows} rows, not {np.shape(values)}."
        )
    return columns[0]


def _weights(values: Data, rows: int) -> Floats:
    weights = _one_column("weights", values, rows).numbers()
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
            PYTHON.reject(argument, item, wanted)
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
