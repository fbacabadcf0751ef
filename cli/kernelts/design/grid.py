"""Even steps over the range of each regressor, and every level of a discrete one."""

import math
from collections.abc import Mapping
from itertools import accumulate, pairwise

import numpy as np
import polars as pl

from kernelts.base.errors import DataError, counted
from kernelts.base.limits import MAX_GRID_POINTS
from kernelts.base.types import Floats
from kernelts.design.design import Dates, Design
from kernelts.design.groups import whole_if_possible
from kernelts.design.levels import Regressors
from kernelts.design.recipe import NewRows
from kernelts.design.sample import AVERAGE, Sample
from kernelts.tables.table import Table


def build_grid(
    design: Design, samples: Mapping[int, Sample], steps: int, *, in_turn: bool
) -> tuple[Table, NewRows]:
    """A grid for each group that has a sample. The last regressor varies fastest, or else each
    takes its steps in turn while the others are averaged."""
    shapes = {group: _shape(design, sample, steps) for group, sample in samples.items()}
    size = sum if in_turn else math.prod
    counts = [size(shapes.get(group, [0])) for group in range(len(design.groups.keys))]
    if sum(counts) > MAX_GRID_POINTS:
        raise DataError(
            f"--grid {steps} in {counted(len(design.terms), 'regressor')} is past the limit "
            f"of {MAX_GRID_POINTS:,} points. Use fewer steps, or give the points with --predict."
        )
    rows = [slice(start, stop) for start, stop in pairwise([0, *accumulate(counts)])]
    columns = design.groups.labels(np.repeat(np.arange(len(counts)), counts))
    x = np.empty((sum(counts), len(design.names)), order="F")
    for axis in range(len(design.names)):
        parts = []
        for group, shape in shapes.items():
            labels, values = _axis(design, samples[group], axis, steps)
            step_of_row = np.arange(counts[group])
            if axis >= len(shape):
                step_of_row[:] = 0
            elif in_turn:
                labels, values = labels.extend_constant(None, 1), np.append(values, AVERAGE)
                step_of_row = (step_of_row - sum(shape[:axis])).clip(-1, shape[axis])
            else:
                step_of_row = step_of_row // math.prod(shape[axis + 1 :]) % shape[axis]
            parts.append(labels.gather(step_of_row))
            x[rows[group], axis] = values[step_of_row]
        column = pl.concat(parts, rechunk=True)
        columns.append(
            whole_if_possible(column) if axis in design.x.labels and column.count() else column
        )
    table = Table("the grid", [*design.groups.columns, *design.names], len(x), columns.__getitem__)
    return table, NewRows(Regressors(design.names, x, {}), rows, table.locate)


def _shape(design: Design, sample: Sample, steps: int) -> list[int]:
    smoothed = sample.variables[: len(sample.variables) - design.n_linear]
    return [len(own.codes) or steps for own in smoothed]


def _axis(design: Design, sample: Sample, axis: int, steps: int) -> tuple[pl.Series, Floats]:
    """One regressor's steps, as they are written and as the core takes them. A linear term stays
    at its mean, and a category among those is averaged over its levels."""
    variable, is_linear = sample.variables[axis], axis >= len(sample.names) - design.n_linear
    if variable.labels and is_linear:
        return pl.Series([None], dtype=pl.String), np.array([AVERAGE])
    if variable.labels:
        return pl.Series(variable.labels), np.array(variable.codes, np.float64)
    used = sample.x[sample.used, axis]
    weights = None if sample.layout.weights is None else sample.layout.weights[sample.used]
    values = np.linspace(used.min(), used.max(), steps)
    values = np.average(used, weights=weights, keepdims=True) if is_linear else values
    if times := design.dates.get(axis):
        return _as_times(values, times, design.recipe.microseconds_per_unit)
    return pl.Series(values), values


def _as_times(
    values: Floats, times: Dates, microseconds_per_unit: float
) -> tuple[pl.Series, Floats]:
    """Rounds to times that can be written, so that each prediction is for the time beside it."""
    instants = times.rounded(values * microseconds_per_unit)
    return times.labels(instants), np.clip(instants / microseconds_per_unit, values[0], values[-1])
