"""An earlier fit, as its sidecar or its Python result tells of it."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from kernelts.base.errors import DataError, KerneltsError
from kernelts.base.report import SCHEMA_VERSION, leading_keys
from kernelts.base.types import Record
from kernelts.estimators import ESTIMATORS
from kernelts.tables.frames import Frame
from kernelts.tables.source import label_of, read_bytes


@dataclass(frozen=True)
class Estimate:
    term: str
    kind: str
    # The level of --effects-by.
    subgroup: str | None
    value: float | None
    se: float | None
    p_value: float | None


@dataclass(frozen=True)
class Column:
    """A fit, or one group's."""

    command: str
    # The labels of its group, under --by.
    group: Mapping[str, str]
    response: str
    # effects or coefficients.
    shows: str
    is_debiased: bool
    estimates: Sequence[Estimate]
    # The categories whose levels are 0 and 1.
    dummies: Sequence[str]
    absorbed: Sequence[str]
    family: str
    errors: str
    n_used: int
    # Those within the bandwidths around a cutoff, if there is one.
    n_near: int
    r_squared: float | None
    bandwidth: Sequence[float | None]
    variable_labels: Mapping[str, str]
    # That of a date among the regressors.
    time_unit: str
    # The regressors of its curves, if it shows only the coefficients beside them.
    curves: Sequence[str]


@dataclass(frozen=True)
class Earlier:
    # Its path as it was given, and how messages call it.
    path: str | None
    label: str
    record: Record
    # The frame that it was fitted to, or else the places where its input file may be.
    data: Frame | Sequence[str]

    @classmethod
    def read(cls, path: str) -> Earlier:
        label = label_of(path)
        with understanding(label, beside=f"{path}.json"):
            record = json.loads(read_bytes(path)[:])
            if record["schema_version"] > SCHEMA_VERSION:
                raise DataError(f"{label} was written by a newer kernelts. Upgrade to read it.")
            typed = record["input"]["path"]
            # The path is as it was typed, in a folder that may not be the present one.
            places = [typed, os.path.join(os.path.dirname(path), typed)]
        return cls(path, label, record, [own for own in places if os.path.isfile(own)])

    @property
    def fits(self) -> list[Record]:
        """Those of the groups that were fitted, or the only one."""
        groups = self.record.get("groups") or [{"error": None}]
        return [{**self.record, **own} for own in groups if own["error"] is None]

    def columns(self) -> list[Column]:
        with understanding(self.label):
            if (command := self.record["command"]) not in ESTIMATORS:
                raise DataError(
                    f"{self.label} is from {command}, which estimates no effects. "
                    "Give the sidecar of a fit."
                )
            if "quantiles" in self.record:
                raise DataError(
                    f"{self.label} is from --quantile, which estimates no effects. "
                    "Give the sidecar of a mean."
                )
            return [column_of(own, command) for own in self.fits]


@contextmanager
def understanding(label: str, beside: str = "") -> Iterator[None]:
    try:
        yield
    except KerneltsError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        wanted = "the JSON file beside a fit's output, such as fit.csv.json"
        wanted = label_of(beside) if os.path.isfile(beside) else wanted
        raise DataError(f"{label} is not a sidecar of kernelts. Give {wanted}.") from None


def column_of(fit: Record, command: str) -> Column:
    shows = "effects" if fit.get("effects") else "coefficients"
    rows, by = fit.get(shows) or (), fit.get("effects_by")
    return Column(
        command,
        as_texts(fit.get("group")),
        str(fit["y"] or ", ".join(fit["x"])),
        shows,
        any("debiased" in row for row in rows),
        [_estimate(row, by if isinstance(by, str) else None) for row in rows],
        [name for name, levels in (fit.get("levels") or {}).items() if levels == ["0", "1"]],
        [str(own["name"]) for own in fit.get("absorbed") or ()],
        str(fit.get("family") or "gaussian"),
        _errors(fit),
        int(fit["n_used"]),
        sum(map(int, _of_sides(fit, "n"))),
        as_number(fit.get("r_squared")),
        [as_number(own) for own in fit.get("bandwidth") or _of_sides(fit, "h")],
        as_texts(fit.get("variable_labels")),
        str(fit.get("time_unit") or ""),
        list(map(str, fit.get("x") or ()))
        if command in ("smooth", "additive") and shows == "coefficients"
        else [],
    )


def _of_sides(fit: Record, stem: str) -> list[Any]:
    return [fit[key] for key in (f"{stem}_left", f"{stem}_right") if key in fit]


def _estimate(row: Record, by: str | None) -> Estimate:
    level = row.get("level")
    subgroup = None if level is None else f"{by}={level}" if by else str(level)
    value, se = (as_number(row[key]) for key in leading_keys(row))
    # The first coefficient of an index is fixed.
    p_value = as_number(row.get("p_value")) if se else None
    return Estimate(
        str(row["term"]), str(row.get("type", "coefficient")), subgroup, value, se or None, p_value
    )


def _errors(fit: Record) -> str:
    kind = str(fit.get("se_type") or "")
    if kind == "cluster":
        by = fit.get("cluster") or fit.get("shared_regressor") or fit.get("panel")
        return f"by {by}".replace(",", ", ") if by else "by unit"
    return kind.replace("hac", "HAC")


def as_number(value: Any) -> float | None:
    return None if value is None or not math.isfinite(value) else float(value)


def as_texts(mapping: Mapping[str, Any] | None) -> dict[str, str]:
    return {name: str(own) for name, own in (mapping or {}).items()}
