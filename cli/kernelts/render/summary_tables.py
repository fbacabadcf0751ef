"""The tables that end a summary."""

from collections.abc import Sequence
from typing import Any

from kernelts.base.errors import printable
from kernelts.base.names import with_labels
from kernelts.base.types import Record
from kernelts.render.text import aligned, figure

_EFFECTS = ("estimate", "se", "q25", "q50", "q75", "debiased", "lower", "upper", "p_value")


def scores_table(facts: Record) -> list[str]:
    keys = list(next(iter(facts["benchmarks"].values())))
    rows = [["", *keys], ["predicted", figure(facts["rmse"]), figure(facts["mae"]), *[""] * 4]]
    rows += [[name, *map(figure, own.values())] for name, own in facts["benchmarks"].items()]
    note = "  A ratio below 1, or a negative Diebold-Mariano statistic, favours the model."
    return [*aligned(rows), note]


def _row_name(row: Record, facts: Record) -> str:
    return printable(with_labels(row["term"], facts.get("variable_labels", {})))


def effects_table(effects: Sequence[Any] | None, facts: Record) -> list[str]:
    if not effects:
        return []
    rows = [["", *_EFFECTS]]
    for effect in effects:
        term = _row_name(effect, facts) + " *" * (effect["type"] == "difference")
        rows.append([term, *(figure(effect[key]) for key in _EFFECTS)])
    note = "  Average marginal effects. The interval and p-value belong to debiased."
    if any(effect["type"] == "difference" for effect in effects):
        note += " * is a difference."
    return [*aligned(rows), note]


def coefficients_table(facts: Record) -> list[str]:
    if not (rows := facts.get("coefficients")):
        return []
    keys = list(rows[0])[1:]
    cells = [[_row_name(row, facts), *(figure(row[key]) for key in keys)] for row in rows]
    if "converged" in facts:
        cells[0][2:6] = ["fixed", "", "", ""]
    note = "  average_effect is on the scale of y, and the other columns are not."
    return aligned([["", *keys], *cells]) + [note] * ("average_effect" in keys)
