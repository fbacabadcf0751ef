"""One report for many groups, and a row of --summary for each."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from kernelts.base.errors import counted
from kernelts.base.report import Caution, GroupReport, Report
from kernelts.design.design import Design

_ADDED = (
    "n_used",
    "n_missing",
    "n_lost_to_gaps",
    "n_zero_weight",
    "effective_df",
    "n_criterion_evaluations",
    "n_binned_evaluations",
    "n_fits",
    "n_forecasts",
    "n_scored",
    "n_skipped",
    "n_tunings",
)
_AVERAGED = ("cv_criterion", "r_squared", "residual_autocorrelation")
# The sidecar's lists that have an entry for each regressor.
_BY_REGRESSOR = ("bandwidth", "boundary_sides")


def combined_report(
    design: Design, reports: Mapping[int, Report], failures: Mapping[int, str]
) -> Report:
    groups, codes, own = design.groups, design.group_codes, list(reports.values())
    assert codes is not None
    sizes = np.bincount(codes[codes >= 0]).tolist()

    def of_group(group: int) -> GroupReport:
        report = reports.get(group) or Report("", {"n_rows": sizes[group], "n_used": 0})
        labels = dict(zip(groups.columns, groups.keys[group], strict=True))
        return GroupReport(labels, report, failures.get(group))

    each = [of_group(group) for group in range(len(groups.keys))]
    whole = _for_the_whole([report.entries for report in own])
    unlabelled = len(codes) - sum(sizes) - design.count_excluded(np.flatnonzero(codes < 0))
    whole.update(n_rows=len(codes), n_missing=whole["n_missing"] + unlabelled)
    whole.update(n_excluded=design.count_excluded(slice(None)))
    whole.update(by=list(groups.columns), n_groups=len(each), n_groups_failed=len(failures))
    warnings = {group: report.warnings for group, report in reports.items()}
    warnings |= {at: [Caution("group_failed", f"no fit: {why}")] for at, why in failures.items()}
    counts = count_warnings(
        ((groups.label(group), own) for group, own in sorted(warnings.items()) if own),
        counted(len(each), "group"),
    )
    return Report(own[0].title, whole, counts, {"names": design.names}, each)


def count_warnings(each: Iterable[tuple[str, Sequence[Caution]]], total: str) -> list[Caution]:
    """One warning for each code, from the warnings of many fits, each of which has a label."""
    examples, counts = dict[str, str](), dict[str, int]()
    for label, warnings in each:
        for code, message in dict(reversed(warnings)).items():
            examples.setdefault(code, f"{label}: {message}")
            counts[code] = counts.get(code, 0) + 1
    return [
        Caution(code, f"in {count:,} of {total}, {'such as ' * (count > 1)}{examples[code]}")
        for code, count in counts.items()
    ]


def _for_the_whole(sidecars: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Counts add up, measures of fit are averaged over rows, and the rest is null unless shared."""
    whole = {
        key: value if all(own.get(key) == value for own in sidecars) else None
        for key, value in sidecars[0].items()
    }
    whole |= {key: sum(own[key] for own in sidecars) for key in _ADDED if key in whole}
    for key in (key for key in _AVERAGED if whole.get(key, 0) is None):
        known = [own for own in sidecars if own[key] is not None and math.isfinite(own[key])]
        rows = sum(own["n_used"] for own in known)
        whole[key] = sum(own[key] * own["n_used"] for own in known) / rows if rows else None
    return whole


def group_columns(entries: Sequence[Mapping[str, Any]], names: Sequence[str]) -> dict[str, Any]:
    """The sidecar's groups as columns, but for their keys."""
    rows = [dict(_cells(entry, names)) for entry in entries]
    headings = sorted(
        {heading: None for row in rows for heading in row},
        key=lambda heading: heading in ("warnings", "error"),
    )
    return {heading: [row.get(heading) for row in rows] for heading in headings}


def _cells(entry: Mapping[str, Any], names: Sequence[str]) -> Iterator[tuple[str, object]]:
    for key, value in entry.items():
        if not isinstance(value, (list, dict)):
            yield key, value
        elif key == "warnings":
            yield key, " ".join(dict.fromkeys(warning["code"] for warning in value)) or None
        elif key in _BY_REGRESSOR:
            yield from ((f"{key}_{name}", own) for name, own in zip(names, value, strict=False))
        elif key == "benchmarks":
            for name, scores in entry[key].items():
                yield from ((f"{own}_{name}", score) for own, score in scores.items())
        elif key in ("effects", "coefficients"):
            for row in value:
                name = "_".join(row[own] for own in ("term", "level") if own in row)
                yield from ((f"{own}_{name}", row.get(own)) for own in ("estimate", "se"))
        elif key == "quantiles":
            for row in value:
                yield from ((f"{own}_{row['quantile']}", row[own]) for own in list(row)[1:])
        elif key == "tests":
            yield from ((f"p_{row['null']}_{row['term']}", row["p_value"]) for row in value)
