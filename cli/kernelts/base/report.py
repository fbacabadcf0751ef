"""What a run has found, as data. The sidecar, the summary and Python's results all come from it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from kernelts.base.spelling import Spell

SCHEMA_VERSION = 1
# The measures of fit, which end a sidecar's entries.
MEASURES = (
    "effective_df",
    "cv_criterion",
    "n_criterion_evaluations",
    "r_squared",
    "residual_autocorrelation",
)


class Caution(NamedTuple):
    """A warning. Its code is stable, and its message names options by their flags."""

    code: str
    message: str


@dataclass
class Report:
    title: str
    entries: dict[str, Any]
    warnings: list[Caution] = field(default_factory=list)
    # What only the summary tells.
    details: dict[str, Any] = field(default_factory=dict)
    groups: Sequence[GroupReport] = ()

    def add_notes(self, notes: Iterable[str]) -> None:
        """Remarks for the summary."""
        self.details["notes"] = [*self.details.get("notes", ()), *notes]

    def record(self, spell: Spell) -> dict[str, Any]:
        """The sidecar's content, as strict JSON allows it."""
        record = {key: strict(value) for key, value in self.entries.items()}
        if self.groups:
            record["groups"] = [group.record(spell) for group in self.groups]
        record["warnings"] = [
            {"code": code, "message": spell(message)} for code, message in self.warnings
        ]
        return record


class GroupReport(NamedTuple):
    labels: Mapping[str, str]
    report: Report
    failure: str | None

    def record(self, spell: Spell) -> dict[str, Any]:
        error = self.failure and spell(self.failure)
        return {"group": self.labels, **self.report.record(spell), "error": error}


def leading_keys(row: Mapping[str, Any]) -> tuple[str, str]:
    """Those of the estimate that a row's interval surrounds, and of its standard error."""
    return ("debiased", "debiased_se") if "debiased" in row else ("estimate", "se")


def strict(value: object) -> object:
    return None if isinstance(value, float) and not math.isfinite(value) else value
