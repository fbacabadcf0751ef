"""The additive model: a curve in each regressor, and their sum."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from kernelts.base import values
from kernelts.base.errors import DataError, UsageError, counted, listed, quoted
from kernelts.base.execution import Execution
from kernelts.base.limits import MAX_ADDITIVE_TERMS, MAX_LINEAR_TERMS
from kernelts.base.options import option, reject
from kernelts.base.report import Report
from kernelts.base.types import Record
from kernelts.estimators.local import Local, read_width
from kernelts.estimators.protocol import Wanted
from kernelts.estimators.regression import Regression

if TYPE_CHECKING:
    from kernelts.design.levels import Variable
    from kernelts.design.sample import Sample

# What the summary asks of every smoother, and this one never has.
_PLAIN = {"kernel": "gaussian", "one_sided": False, "shapes": {}} | dict.fromkeys(
    ("whitening", "is_restrained", "random_walk", "n_set_aside", "n_widened"), False
)


@dataclass(frozen=True, kw_only=True)
class Additive(Local):
    """Estimate a mean as a sum of curves, one in each of any number of regressors."""

    command = "additive"
    function = "additive"
    writes = "Writes every input row, followed by fitted, residual and f_TERM for each regressor."
    tables = ("terms", *Local.tables)
    withheld = (
        *("kind", "kernel", "df", "bandwidth_method", "block", "search_range"),
        "prediction_interval",
    )
    prefers_binomial = True
    has_separate_curves = True

    degree: int = option(
        "Smoother", "N", "The local polynomials' degree, 1 to 3. Default: 1.", values.whole(1, 3)
    )
    bandwidth: Sequence[float] | None = option(
        "Bandwidth",
        "H[,H...]",
        "One for all curves or one for each, in their units. For a date it may end in s, h, d, w, "
        "m, q or y. Default: chosen from the data, allowing for dependent errors.",
        values.several(read_width),
    )

    @property
    def smooths_dummies_as_levels(self) -> bool:
        return True

    @property
    def has_errors(self) -> bool:
        # Only the data show whether there are categories, whose contrasts have intervals.
        return True

    def for_sample(self, sample: Sample) -> Self:
        variables = sample.variables
        if len(variables) > MAX_ADDITIVE_TERMS:
            raise UsageError(
                f"an additive model takes at most {MAX_ADDITIVE_TERMS} regressors, and -x has "
                f"{len(variables):,}. Give those that need no curve to --controls."
            )
        if (count := sum(len(own.terms()) for own in variables if _is_category(own))) > (
            MAX_LINEAR_TERMS
        ):
            raise DataError(
                f"the categories have {count:,} coefficients, and the limit is "
                f"{MAX_LINEAR_TERMS}. Give one with many levels to --absorb."
            )
        has_contrasts = any(map(_is_category, variables))
        if not (super().has_errors or has_contrasts):
            for name in ("se", "level"):
                self.refuse_if_given(name, "a fit without intervals", "--bands or --effects")
        own = Regression.for_sample(self, sample)
        return replace(own, bandwidth=self.bandwidth and _for_each(self.bandwidth, variables))

    def run_core(self, sample: Sample, wanted: Wanted, execution: Execution) -> Any:
        record, *rest = Regression.run_core(self, sample, wanted, execution)
        record["dependence"] = record["dependence"] and self.dependence(
            record["dependence"], sample
        )
        each = zip(sample.variables, record["bandwidth"], record["term_df"], strict=True)
        record["terms"] = [
            {"term": own.name, "bandwidth": width or None, "df": df} for own, width, df in each
        ]
        if rows := [*record.get("contrasts", ()), *record.pop("coefficients", ())]:
            record["coefficients"] = rows
        return record, *rest

    def further_columns(self, variables: Sequence[Variable]) -> list[str]:
        columns = [] if self.n_absorbed else self.band_columns()
        for own in variables:
            columns += [f"f_{own.name}", *self.band_columns(f"f_{own.name}_")]
        return columns

    def describe(self, record: Record, variables: Sequence[Variable]) -> Report:
        keys = ("bandwidth", "bias_bandwidth", "adaptation", "dependence", "shared_regressor")
        entries = {
            "x_types": [own.kind for own in variables],
            "degree": self.degree,
            "bandwidth_method": self.bandwidth_method,
            **{key: record[key] for key in (*keys, "constant", "terms")},
        }
        details = _PLAIN | {"block": None, "smoothed": [own.name for own in variables]}
        return Report("Additive regression", entries, [], details)

    def estimates(self, record: Record, variables: Sequence[Variable]) -> dict[str, Any]:
        return {"coefficients": record.get("coefficients")}

    def cause_of_interpolation(self, record: Record) -> str:
        return "Give larger bandwidths, or fewer terms."

    def explain(self, code: str, message: str, details: Any, names: Sequence[str]) -> str:
        if code == "narrow_bandwidth":
            return (
                f"the bandwidth of {quoted(names[details['column']])} is less than a thousandth "
                f"of its range. Give at least {1.001 * details['least']:.4g}, or use "
                "`kernelts smooth`."
            )
        if code not in ("dependent_terms", "unsettled_terms"):
            return super().explain(code, message, details, names)
        terms = listed(names[at] for at in details["columns"])
        if code == "dependent_terms":
            return (
                f"the terms {terms} determine one another, so their curves cannot be told apart. "
                "Leave one out."
            )
        return (
            f"the fit did not converge in {terms}, where some outcomes are predicted without "
            "error. Leave out a term that does so, or give --family=gaussian."
        )


def _is_category(variable: Variable) -> bool:
    return variable.labels is not None and not variable.ordered


def _for_each(given: Sequence[float], variables: Sequence[Variable]) -> list[float]:
    """A category has no bandwidth, and where every regressor is given one its own is 0."""
    curves = [own.name for own in variables if not _is_category(own)]
    if not curves:
        raise UsageError("--bandwidth is for curves, and every regressor is a category. Drop it.")
    if len(given) == len(variables):
        for width, own in zip(given, variables, strict=True):
            if width and _is_category(own):
                reject("bandwidth", f"{width:g}", f"0 for the category {quoted(own.name)}")
        return list(given)
    if len(given) not in (1, len(curves)):
        raise UsageError(
            f"--bandwidth has {len(given)} values for {counted(len(curves), 'curve')}. "
            "Give one for all, or one for each."
        )
    each = dict(zip(curves, list(given) * (len(curves) // len(given)), strict=True))
    return [each.get(own.name, 0.0) for own in variables]
