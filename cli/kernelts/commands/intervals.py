"""The options for standard errors and intervals, and what a report says of them."""

from dataclasses import asdict, dataclass
from typing import Annotated

from kernelts.commands.option_groups import option
from kernelts.models.arguments import COMMAND_LINE
from kernelts.models.intervals import IntervalSettings, check_intervals
from kernelts.output.report import Report

_PANEL = "Intervals"


@dataclass(frozen=True)
class IntervalOptions:
    bands: Annotated[
        bool,
        option(
            _PANEL,
            "--bands",
            help="Add se, and a confidence interval (lower, upper) around a debiased fit.",
        ),
    ] = False
    prediction_interval: Annotated[
        bool,
        option(
            _PANEL,
            "--prediction-interval",
            help="Add pi_lower and pi_upper, which cover a new observation.",
        ),
    ] = False
    se: Annotated[
        str | None,
        option(
            _PANEL,
            metavar="TYPE",
            help="Standard errors: auto (default), classical, robust, hac or cluster.",
        ),
    ] = None
    level: Annotated[
        float | None, option(_PANEL, metavar="P", help="The intervals' coverage. Default: 0.95.")
    ] = None

    def settings(self, *, has_estimates: bool = False) -> IntervalSettings:
        return check_intervals(COMMAND_LINE, **asdict(self), has_estimates=has_estimates)


def report_intervals(report: Report, settings: IntervalSettings, se_type: str | None) -> None:
    """`se_type` is the kind of standard error that was used, if any was."""
    has_level = se_type is not None or settings.prediction_interval
    report.sidecar.update(se_type=se_type, level=settings.level if has_level else None)
    parts = [f"{se_type} standard errors"] if se_type else []
    if se_type == "hac" and settings.se == "auto":
        parts[0] += " (the residuals are serially correlated)"
    if settings.prediction_interval:
        parts.append("conformal prediction intervals")
    if parts:
        report.summary.append(("intervals", f"{100 * settings.level:.10g}%, {', '.join(parts)}"))
