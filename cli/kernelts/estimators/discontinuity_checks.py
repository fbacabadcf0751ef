"""The checks of a regression discontinuity: the density test, and which of them all fail."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from kernelts import _core
from kernelts.base.execution import Execution
from kernelts.base.types import Record

if TYPE_CHECKING:
    from kernelts.design.sample import Sample

COLUMNS = (
    *("check", "term", "cutoff", "multiple"),
    *("estimate", "se", "debiased", "debiased_se", "lower", "upper", "p_value"),
    *("h_left", "h_right", "n_left", "n_right", "passed", "note"),
)


def density_test(sample: Sample, cutoff: float, level: float, execution: Execution) -> Record:
    """On every row that has the running variable, be it in the fit or not."""
    from kernelts.design.sample import Arrays, complete_rows

    running = sample.x[complete_rows(sample.x[:, :1]), :1]
    arrays = Arrays(running, running[:, 0], [sample.variables[0].for_core()])
    labels = {"check": "density", "term": sample.names[0], "cutoff": cutoff}
    options = {"cutoff": cutoff, "level": level}
    try:
        return labels | _core.fit("rd-density", options, arrays, False, False, execution)[0]
    except _core.CoreError as error:
        return labels | {"note": error.args[1]}


def judged(rows: Sequence[Record], main: Record, level: float) -> list[Record]:
    """With `passed`. The tests of one kind share the chance of a false alarm, as Bonferroni's
    bound has it, and another bandwidth passes if its interval or the main one holds the other's
    estimate, since the noisier of the two accounts for most of their difference."""
    tests = Counter(row["check"] for row in rows if "note" not in row)

    def passed(row: Record) -> bool | None:
        if "note" in row:
            return None
        if row["check"] == "bandwidth":
            pairs = ((row, main), (main, row))
            return any(own["lower"] <= other["debiased"] <= own["upper"] for own, other in pairs)
        # What neither varies nor jumps has no p-value.
        return row["p_value"] is None or row["p_value"] >= (1 - level) / tests[row["check"]]

    return [{**row, "passed": passed(row)} for row in rows]
