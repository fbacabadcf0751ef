"""The partially linear, varying-coefficient and single-index models."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

from kernelts.base.errors import DataError, UsageError, listed, quoted
from kernelts.base.limits import MAX_LINEAR_TERMS, MAX_VARYING_TERMS
from kernelts.base.options import reject
from kernelts.base.report import Caution, Report
from kernelts.base.types import Record
from kernelts.estimators.curves import Curves
from kernelts.estimators.local import Local

if TYPE_CHECKING:
    from kernelts.design.levels import Variable
    from kernelts.design.sample import Sample


@dataclass(frozen=True, kw_only=True)
class Semiparametric(Local):
    title: ClassVar[str]
    roles: ClassVar[tuple[str, ...]] = ("y", "linear", "ordered", "absorb", "effects_by")
    has_estimates: ClassVar[bool] = True
    most_terms: ClassVar[int] = MAX_LINEAR_TERMS

    def smoothed(self, variables: Sequence[Variable]) -> Sequence[Variable]:
        return variables[: -self.n_linear]

    def terms(self, variables: Sequence[Variable]) -> list[str]:
        """Those with a coefficient. Without --linear, every regressor has one."""
        return [term for variable in variables[-self.n_linear :] for term in variable.terms()]

    def for_sample(self, sample: Sample) -> Self:
        if (count := len(self.terms(sample.variables))) > self.most_terms:
            absorb = ", or give a category to --absorb" * ("absorb" in self.roles)
            raise DataError(
                f"the model has {count:,} coefficients, with each category's levels, and the "
                f"limit is {self.most_terms}. Use fewer terms{absorb}."
            )
        return super().for_sample(sample)

    def describe(self, record: Record, variables: Sequence[Variable]) -> Report:
        report = replace(super().describe(record, variables), title=self.title)
        report.details["is_semiparametric"] = True
        return report

    def estimates(self, record: Record, variables: Sequence[Variable]) -> dict[str, Any]:
        names, first = [variable.name for variable in variables], -self.n_linear
        terms = {"x": names[:first], "linear": names[first:]} if first else {}
        return terms | {key: record[key] for key in ("coefficients", "converged") if key in record}

    def explain(self, code: str, message: str, details: Any, names: Sequence[str]) -> str:
        if code == "discrete_index":
            return (
                f"an index needs a continuous regressor, and none of {listed(names)} has more "
                "than five numeric values. Add one, and put it first."
            )
        return super().explain(code, message, details, names)


@dataclass(frozen=True, kw_only=True)
class PartialLinear(Semiparametric):
    """Estimate linear coefficients while controlling for a curve in -x."""

    command = "partial-linear"
    function = "partial_linear"
    title = "Partially linear regression"
    writes = (
        "Writes every input row, followed by fitted, residual and curve. The coefficients go to "
        "the summary and the sidecar."
    )

    def further_columns(self, variables: Sequence[Variable]) -> list[str]:
        return ["curve", *super().further_columns(variables)]


@dataclass(frozen=True, kw_only=True)
class VaryingCoef(Semiparametric, Curves):
    """Estimate linear coefficients that change smoothly with -x, such as with time."""

    command = "varying-coef"
    function = "varying_coef"
    title = "Varying-coefficient regression"
    writes = "Writes every input row, followed by fitted, residual, coef_intercept and coef_TERM."
    roles = (*Semiparametric.roles, "controls")
    withheld = ("family",)
    most_terms = MAX_VARYING_TERMS

    @property
    def averages(self) -> str | None:
        return super().averages or (None if self.is_one_sided else "coefficients")

    def checked(self) -> Self:
        if self.bandwidth_method in ("gcv", "aicc", "plugin"):
            raise UsageError(
                f"{self.mode} is not for varying coefficients. Use auto, loo_cv or block_cv."
            )
        return super().checked()

    def further_columns(self, variables: Sequence[Variable]) -> list[str]:
        columns = []
        for term in ("intercept", *self.terms(variables)):
            columns += [f"coef_{term}", *self.band_columns(f"coef_{term}_")]
        return [*columns, *("pi_lower", "pi_upper") * self.prediction_interval]

    def dependence(self, process: Record | None, sample: Sample) -> Record | None:
        return super().dependence(process, sample) if process else None


@dataclass(frozen=True, kw_only=True)
class SingleIndex(Semiparametric):
    """Estimate a curve in one linear index of -x, whose first coefficient is 1."""

    command = "single-index"
    function = "single_index"
    title = "Single-index regression"
    writes = (
        "Writes every input row, followed by fitted, residual and index. The coefficients go to "
        "the summary and the sidecar."
    )
    roles = ("y", "ordered", "effects_by")
    withheld = ("test",)
    prefers_binomial = True

    @property
    def smooths_dummies_as_levels(self) -> bool:
        return False

    def smoothed(self, variables: Sequence[Variable]) -> Sequence[Variable]:
        return [replace(variables[0], name="index", labels=None)]

    def for_sample(self, sample: Sample) -> Self:
        first, *others = sample.variables
        if len(bandwidth := self.bandwidth or ()) > 1:
            reject("bandwidth", ",".join(map(str, bandwidth)), "one value, for the index")
        if not others:
            raise UsageError(
                "an index needs two regressors or more. "
                f"For a curve in {quoted(first.name)} alone, use smooth."
            )
        if first.labels and not all(own.labels for own in others):
            raise UsageError(
                f"the first regressor sets the index's scale, and {quoted(first.name)} is "
                "discrete. Put a continuous one first."
            )
        return super().for_sample(sample)

    def further_columns(self, variables: Sequence[Variable]) -> list[str]:
        return ["index", *super().further_columns(variables)]

    def describe(self, record: Record, variables: Sequence[Variable]) -> Report:
        report = super().describe(record, variables)
        if not record["converged"]:
            message = (
                "the search for the index did not converge. Put first a continuous regressor that "
                "surely matters, or give a larger --bandwidth."
            )
            report.warnings.append(Caution("not_converged", message))
        return report
