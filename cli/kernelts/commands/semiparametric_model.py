"""The semiparametric models as their commands run them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING, Any, Self

from kernelts.commands.intervals import report_intervals
from kernelts.commands.model import Fit, Model
from kernelts.commands.saved_bandwidths import regressor_types
from kernelts.commands.smoother_report import smoother_report
from kernelts.errors import DataError, counted, printable, quoted
from kernelts.models import semiparametric
from kernelts.models.engine import Arrays, Execution, Result
from kernelts.models.semiparametric import COEFFICIENT_KEYS, SemiparametricSettings
from kernelts.output.report import Report, aligned, figure

if TYPE_CHECKING:
    from kernelts.design.build import Design
    from kernelts.design.sample import Sample
    from kernelts.plots.figure import Layout

_OF_ONE_CURVE = ("errors", "shape", "set aside")
_TITLES = {
    "partial_linear": "Partially linear regression",
    "varying_coef": "Varying-coefficient regression",
    "single_index": "Single-index regression",
}


@dataclass(frozen=True)
class Semiparametric(Model):
    settings: SemiparametricSettings

    def check(self, design: Design) -> None:
        """The core looks for smooth functions of -x, and a logarithm may be too steep for that."""
        first, find = len(design.regressors) - design.n_linear, design.table.find
        for smoothed, linear in product(design.regressors[:first], design.regressors[first:]):
            is_current = not (smoothed.looks_back or linear.looks_back)
            if is_current and find(smoothed.column) == find(linear.column):
                raise DataError(
                    f"{quoted(linear.name)} is a function of {quoted(smoothed.name)}, so its "
                    "coefficient cannot be told from the curve. Leave it out."
                )

    def for_group(self, design: Design, group: int, sample: Sample) -> Self:
        return replace(self, settings=replace(self.settings, n_linear=design.n_linear))

    def fit(self, arrays: Arrays, execution: Execution) -> Result:
        return semiparametric.fit(arrays, self.settings, execution) | {"curve": []}

    def columns(self, sample: Sample) -> Sequence[str]:
        return self.settings.columns(sample.names, sample.discrete)

    def report(self, result: Any, sample: Sample) -> Report:
        settings = self.settings
        names, discrete = settings.smoothed(sample.names, sample.discrete)
        types = regressor_types(len(names), discrete)
        report = smoother_report(result, settings.smoother, names, types)
        report.title = _TITLES[settings.model]
        # These lines are worded for a single curve.
        report.summary = [line for line in report.summary if line[0] not in _OF_ONE_CURVE]
        if count := result["n_set_aside"]:
            report.summary.append(("set aside", f"{counted(count, 'row')}, in the search alone"))
        report_intervals(report, settings.smoother.intervals, result["se_type"])
        if settings.n_linear:
            report.sidecar.update(x=list(names), linear=list(sample.names[len(names) :]))
        report.sidecar |= {
            key: result[key] for key in ("coefficients", "converged") if key in result
        }
        if rows := result.get("coefficients"):
            cells = [
                [printable(row["term"]), *(figure(row[key]) for key in COEFFICIENT_KEYS)]
                for row in rows
            ]
            if settings.model == "single_index":
                cells[0][2:] = ["fixed", "", "", ""]
            report.table = aligned([["", *COEFFICIENT_KEYS], *cells])
        if not result.get("converged", True):
            message = (
                "the search for the index did not converge. Put first a continuous regressor that "
                "surely matters, or give a larger --bandwidth."
            )
            report.warnings.append(("not_converged", message))
        return report

    def panels(self, fit: Fit) -> Layout:
        from kernelts.plots.semiparametric import semiparametric_panels

        return semiparametric_panels(fit, self.settings)

    @property
    def plots_rows(self) -> bool:
        return self.settings.model != "varying_coef"
