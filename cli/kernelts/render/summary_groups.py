"""What a summary says of many groups: the lines of a single fit, with a spread for each figure."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import median
from typing import Any

from kernelts.base.report import Report, leading_keys
from kernelts.base.types import Record
from kernelts.render.summary_tables import (
    MOST_ROWS,
    estimates_tables,
    named_rows,
    table_of,
)
from kernelts.render.text import figure

Lines = Iterator[tuple[str, str]]


def facts_of_groups(report: Report, facts: Record) -> list[tuple[str, Record]]:
    """Those of each group that was fitted, and its name."""
    shared = {key: facts[key] for key in ("variable_labels", "cluster") if key in facts}
    return [
        (
            ", ".join(map("=".join, own.labels.items())),
            shared | own.report.entries | own.report.details,
        )
        for own in report.groups
        if own.failure is None
    ]


def spread(values: Iterable[float | None]) -> str:
    if not (known := _known(values)):
        return figure(None)
    low, middle, high = (figure(of(known)) for of in (min, median, max))
    return low if low == high else f"median {middle}, {low} to {high}"


def _known(values: Iterable[float | None]) -> list[float]:
    return [own for own in values if own is not None and own == own]


def tally(texts: Iterable[str]) -> str:
    """The text that all groups share, or else the commonest ones with their counts."""
    counts = Counter(texts)
    if len(counts) == 1:
        return next(iter(counts))
    return "; ".join(f"{text} in {count:,}" for text, count in counts.most_common(3))


def arrangement_lines(each: Sequence[Record]) -> Lines:
    kinds = Counter(own.get("arrangement") for own in each)
    if taken := [f"{kind.replace('_', '-')} in {count:,}" for kind, count in kinds.items() if kind]:
        from_order = sum(
            own.get("arrangement_source") == "file_order" and own["arrangement"] == "series"
            for own in each
        )
        advice = (
            f"; only the file's order makes {from_order:,} a series, "
            "which --independent or --cluster overrules"
        )
        yield "rows taken as", ", ".join(taken) + advice * bool(from_order)
    if walks := sum(bool(own.get("random_walk")) for own in each):
        yield (
            "trend",
            f"{walks:,} look like random walks, so the data cannot tell how smooth their trends "
            "are; choose that with --df",
        )


def score_lines(each: Sequence[Record]) -> Lines:
    """Those of a backtest."""
    if len(each[0]["scores"]) > 1 + len(each[0]["benchmarks"]):
        first = each[0]["scores"][0]
        yield "scores", f"of {first['forecast']} at horizon {first['horizon']}; the sidecar has all"
    if each[0]["level"]:
        yield "coverage", spread(own["coverage"] for own in each)
    yield from ((key, spread(own[key] for own in each)) for key in ("rmse", "mae"))
    for name in each[0]["benchmarks"]:
        ratios = spread(own["benchmarks"][name]["rmse_ratio"] for own in each)
        yield f"rmse over {name.replace('_', ' ')}", ratios


def tables_of_groups(groups: Sequence[tuple[str, Record]]) -> list[str]:
    """Every group's estimates if they fit, and otherwise their spread."""
    if len(groups) <= MOST_ROWS:
        keys = ("coefficients", "effects", "tests")
        if sum(len(named_rows(own, key)) for _, own in groups for key in keys) <= MOST_ROWS:
            return estimates_tables([(f"{name}: ", own) for name, own in groups])
    lines = []
    for key in ("coefficients", "effects", "tests"):
        by_name: dict[str, list[Record]] = defaultdict(list)
        for name, row in (named for _, own in groups for named in named_rows(own, key)):
            by_name[f"{name} is {row['null']}" if "null" in row else name].append(row)
        rows = [(name, _over_groups(own)) for name, own in by_name.items()]
        if lead := next((row["key"] for _, row in rows if "key" in row), None):
            headings = [key, f"median {lead}", "least", "greatest", "p < 0.05"]
            lines += ["", *table_of(rows, headings, lambda row: list(row["cells"]))]
    return lines


def _over_groups(rows: Sequence[Record]) -> dict[str, Any]:
    if "n_levels" in rows[0]:
        return {"n_levels": max(row.get("n_levels", 0) for row in rows)}
    key = "statistic" if "null" in rows[0] else leading_keys(rows[0])[0]
    values = _known(row.get(key) for row in rows)
    small = sum(own < 0.05 for own in _known(row.get("p_value") for row in rows))
    figures = [figure(of(values) if values else None) for of in (median, min, max)]
    return {"key": key, "cells": [*figures, f"in {small:,} of {len(rows):,}"]}
