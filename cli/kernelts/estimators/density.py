"""The kernel estimate of a density: its options, and what it says of a fit."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias

from kernelts import _core
from kernelts.base import values
from kernelts.base.errors import DataError, UsageError, counted, quoted
from kernelts.base.options import option
from kernelts.base.report import Caution, Report
from kernelts.base.spelling import setting
from kernelts.base.types import Record
from kernelts.estimators.local import for_each, in_own_units, read_width
from kernelts.estimators.protocol import Estimator
from kernelts.estimators.regression import BAND_COLUMNS, check_errors_suit, level_option

if TYPE_CHECKING:
    from kernelts.design.design import Design
    from kernelts.design.levels import Variable
    from kernelts.design.sample import Sample

# An open end is None.
Bounds: TypeAlias = tuple[float | None, float | None]
_WANTED_SUPPORT = "pairs of ascending numbers, such as 0,1 or 0,inf"


def _end(value: Any) -> float | None:
    try:
        return None if value is None or not str(value).strip() else float(value)
    except (TypeError, ValueError):
        raise values.Unsuitable(_WANTED_SUPPORT) from None


def _support(given: object) -> list[Bounds]:
    ends = [end for own in values.several(values.several(_end))(given) for end in own]
    pairs = [
        (-math.inf if low is None else low, math.inf if high is None else high)
        for low, high in zip(ends[::2], ends[1::2], strict=False)
    ]
    if not ends or len(ends) % 2 or not all(low < high for low, high in pairs):
        raise values.Unsuitable(_WANTED_SUPPORT)
    return [
        (None if math.isinf(low) else low, None if math.isinf(high) else high)
        for low, high in pairs
    ]


@dataclass(frozen=True, kw_only=True)
class Density(Estimator):
    """Estimate the density of 1 to 3 continuous variables."""

    command = function = "density"
    writes = "Writes every input row, followed by the column density."

    support: Sequence[Bounds] | None = option(
        "Density",
        "LO,HI",
        "The range that the variables cannot leave, such as 0,1 or 0,inf. The estimate is "
        "corrected near its ends. Give it once for all the variables, or once for each.",
        _support,
        repeats=True,
    )
    bandwidth: Sequence[float] | None = option(
        "Bandwidth",
        "H[,H...]",
        "The Gaussian kernel's standard deviation: one for all variables or one for each, in "
        "their units. For a date it may end in s, h, d, w, m, q or y.",
        values.several(read_width),
    )
    bandwidth_method: str = option(
        "Bandwidth",
        "NAME",
        "plugin (default, also auto), which is Sheather and Jones's rule in one variable; loo_cv, "
        "silverman, scott; or fixed, which --bandwidth implies.",
        values.choice(("auto", "plugin", "loo_cv", "silverman", "scott", "fixed")),
        flags=("--method", "--bandwidth-method"),
    )
    bands: bool = option(
        "Intervals", None, "Add se, and a confidence interval (lower, upper) from a debiased fit."
    )
    se: str = option(
        "Intervals",
        "TYPE",
        "Standard errors: auto (default), robust, hac or cluster.",
        values.choice(("auto", "robust", "hac", "cluster")),
        "auto",
    )
    level: float = level_option()

    @property
    def order_needed(self) -> Literal["file_order"] | None:
        return "file_order" if self.se == "hac" else None

    def checked(self) -> Self:
        method = self.bandwidth_method or ("plugin" if self.bandwidth is None else "fixed")
        mode = setting("bandwidth_method", method)
        if method != "fixed":
            self.refuse_if_given("bandwidth", mode, "--bandwidth-method=fixed")
        elif self.bandwidth is None:
            raise UsageError(f"{mode} needs --bandwidth. Give one, or choose it with plugin.")
        for name in ("se", "level") * (not self.bands):
            self.refuse_if_given(name, "a density without bands", "--bands")
        return replace(self, bandwidth_method="plugin" if method == "auto" else method)

    def for_design(self, design: Design) -> Self:
        count, names = len(design.terms), design.names
        if count > _core.MAX_SMOOTHED_REGRESSORS:
            raise UsageError(
                f"a density takes at most {_core.MAX_SMOOTHED_REGRESSORS} variables, and -x has "
                f"{count}. To compare two samples in more, use `kernelts density-ratio`."
            )
        for name in (names[at] for at in design.x.labels):
            raise DataError(
                f"{quoted(name)} holds categories, and a density needs numbers. Name it in --by, "
                "for a density in each category."
            )
        support = self.support
        if support and len(support) not in (1, count):
            raise UsageError(
                f"--support has {len(support)} ranges for {counted(count, 'variable')}. "
                "Give one for all, or one for each."
            )
        support = support and list(support) * (count // len(support))
        for at in (at for at in design.dates if support and support[at] != (None, None)):
            raise UsageError(f"--support takes numbers, and {quoted(names[at])} holds dates.")
        bandwidth = self.bandwidth and in_own_units(self.bandwidth, design)
        return replace(self, support=support, bandwidth=bandwidth)

    def for_sample(self, sample: Sample) -> Self:
        check_errors_suit(self.se, sample, has_errors=self.bands)
        if self.bandwidth is None:
            return self
        return replace(self, bandwidth=for_each(self.bandwidth, sample.variables))

    def columns(self, variables: Sequence[Variable], *, at_new_rows: bool) -> list[str]:
        return ["density", *BAND_COLUMNS * self.bands]

    def report(self, record: Record, variables: Sequence[Variable]) -> Report:
        entries = {
            "support": [[*own] for own in self.support or ()] or None,
            "bandwidth_method": self.bandwidth_method,
            **{key: record[key] for key in ("bandwidth", "heaps", "effective_n")},
            **{key: record.get(key) for key in ("se_type", "variance_ratio")},
            "level": self.level if self.bands else None,
        }
        if self.bandwidth_method == "loo_cv":
            entries |= {key: record[key] for key in ("cv_criterion", "n_criterion_evaluations")}
        details = {
            "smoothed": [own.name for own in variables],
            "block": None,
            # Rows in time order get hac without a test.
            "se": "hac" if entries["se_type"] == "hac" else self.se,
        }
        return Report("Density", entries, list(self._warnings(record)), details)

    def _warnings(self, record: Record) -> Iterator[Caution]:
        if record["boundary_side"] == "lower":
            yield Caution(
                "bandwidth_at_boundary",
                "cross-validation falls without end as the bandwidth shrinks, as it does when "
                "values repeat, so the plug-in bandwidth was used. Drop --method.",
            )

    def explain(self, code: str, message: str, details: Any, names: Sequence[str]) -> str:
        if code == "outside_support":
            return (
                f"{quoted(names[details['column']])} has the value {details['value']:.10g}, which "
                "is outside --support. Widen that, or leave such rows out with --where."
            )
        if code == "constant_regressor":
            name = quoted(names[details["column"]])
            return f"{name} is constant in the rows used, so it has no density."
        return super().explain(code, message, details, names)

    def remedy(self, code: str) -> str:
        if code == "invalid_argument":
            return "Give another --bandwidth." if self.bandwidth else "Rescale -x."
        return super().remedy(code)
