"""Even steps over the range of each regressor, and every level of a discrete one."""

import math

import numpy as np
import polars as pl

from kernelts.design.build import Design
from kernelts.errors import DataError
from kernelts.limits import MAX_GRID_POINTS
from kernelts.models.engine import Floats
from kernelts.tables.spellings import MICROSECONDS_PER_DAY, Times
from kernelts.tables.table import Table


def build_grid(design: Design, steps: int) -> tuple[Table, Floats]:
    """The grid as a table and as regressors. The last regressor varies fastest."""
    sample = design.sample
    sizes = [
        len(sample.codings[axis].codes) if axis in sample.codings else steps
        for axis in range(len(design.regressors))
    ]
    if math.prod(sizes) > MAX_GRID_POINTS:
        raise DataError(
            f"--grid {steps} in {len(sizes)} regressors is past the limit of {MAX_GRID_POINTS:,} "
            "points. Use fewer steps, or give the points with --predict."
        )
    if len(sample.used) == 0:
        raise DataError(f"insufficient data: {design.table.label} has no complete row.")
    columns, x = [], np.empty((math.prod(sizes), len(sizes)), order="F")
    for axis, size in enumerate(sizes):
        labels, values = _axis(design, axis, steps)
        step_of_row = np.arange(len(x)) // math.prod(sizes[axis + 1 :]) % size
        columns.append(labels.gather(step_of_row))
        x[:, axis] = values[step_of_row]
    return Table("the grid", design.names, len(x), columns.__getitem__), x


def _axis(design: Design, axis: int, steps: int) -> tuple[pl.Series, Floats]:
    """One regressor's steps, as they are written and as the core takes them."""
    sample, term = design.sample, design.regressors[axis]
    if coding := sample.codings.get(axis):
        labels = pl.Series(coding.levels.labels)
        whole = labels.cast(pl.Int64, strict=False)
        is_whole = whole.cast(pl.String).equals(labels)
        return whole if is_whole else labels, np.array(coding.codes, np.float64)
    used = sample.x[sample.used, axis]
    values = np.linspace(used.min(), used.max(), steps)
    if (times := design.evaluator.times(term)) and all(f == "lag" for f, _ in term.steps):
        return _as_times(values, times, design.evaluator.microseconds_per_unit)
    return pl.Series(values), values


def _as_times(
    values: Floats, times: Times, microseconds_per_unit: float
) -> tuple[pl.Series, Floats]:
    """Rounds to times that can be written, so that each prediction is for the time beside it."""
    tick = MICROSECONDS_PER_DAY if times.kind == "date" else 1
    if tick == 1 and (times.instants % 1_000_000 == 0).all():
        tick = 1_000_000
    instants = np.rint(values * microseconds_per_unit / tick).astype(np.int64) * tick
    labels = pl.Series(instants).cast(pl.Datetime("us", times.zone))
    if times.kind != "datetime":
        labels = labels.cast(pl.Date if times.kind == "date" else pl.Time)
    return labels, np.clip(instants / microseconds_per_unit, values[0], values[-1])
