"""The settings of standard errors and intervals, which every model shares."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from kernelts.errors import UsageError
from kernelts.models.arguments import COMMAND_LINE, Caller
from kernelts.models.engine import Arrays

SE_TYPES = ("auto", "classical", "robust", "hac", "cluster")
DEFAULT_LEVEL = 0.95
BAND_COLUMNS = ("se", "debiased", "debiased_se", "lower", "upper")
PREDICTION_COLUMNS = ("pi_lower", "pi_upper")


@dataclass(frozen=True)
class IntervalSettings:
    bands: bool = False
    prediction_interval: bool = False
    se: str = "auto"
    level: float = DEFAULT_LEVEL

    @classmethod
    def load(cls, saved: Mapping[str, Any]) -> IntervalSettings:
        given = {own.name: saved[own.name] for own in fields(cls)}
        return check_intervals(COMMAND_LINE, **given, has_estimates=True)

    @property
    def columns(self) -> list[str]:
        """What these settings add to each row, in order."""
        return [
            *(BAND_COLUMNS if self.bands else ()),
            *(PREDICTION_COLUMNS if self.prediction_interval else ()),
        ]

    def check_arrangement(self, caller: Caller, arrays: Arrays) -> None:
        """Refuses standard errors that contradict what the caller said of the rows."""
        se, cluster = caller.setting("se", self.se), caller.name("cluster")
        if self.se == "cluster" and arrays.arrangement != "clustered":
            raise UsageError(f"{se} needs {cluster}, to say which rows belong together.")
        if self.se == "hac" and arrays.arrangement in ("independent", "clustered"):
            other = cluster if arrays.arrangement == "clustered" else caller.name("independent")
            raise UsageError(f"{se} needs rows in time order, which {other} denies. Drop one.")


def check_intervals(
    caller: Caller,
    *,
    bands: bool,
    prediction_interval: bool,
    se: str | None,
    level: float | None,
    has_estimates: bool = False,
) -> IntervalSettings:
    """None stands for an argument that was not given. `has_estimates` says that the model
    reports standard errors even without bands."""
    if not has_estimates and not bands:
        if se is not None:
            caller.refuse_unused("se", "a fit without bands", caller.name("bands"))
        if level is not None and not prediction_interval:
            users = f"{caller.name('bands')} or {caller.name('prediction_interval')}"
            caller.refuse_unused("level", "a fit without intervals", users)
    wanted = "a number between 0 and 1, such as 0.95"
    probability = DEFAULT_LEVEL if level is None else caller.number("level", level, wanted)
    if not 0 < probability < 1:
        caller.reject("level", level, wanted)
    return IntervalSettings(
        bands=bool(bands),
        prediction_interval=bool(prediction_interval),
        se="auto" if se is None else caller.choice("se", se, SE_TYPES),
        level=probability,
    )


def interval_fix(code: str, caller: Caller) -> str:
    """The remedy for one of the core's errors about intervals, or nothing for another code."""
    match code:
        case "single_cluster":
            cluster = caller.name("cluster")
            return f"Give {cluster} at least two groups, or drop it."
        case "too_few_rows_for_level":
            return f"Give more rows, or a lower {caller.name('level')}."
    return ""
