"""The option --quantile of `smooth`, and the estimator that takes the mean's place under it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NoReturn, Self, cast

from kernelts.base import values
from kernelts.base.errors import UsageError, counted, listed
from kernelts.base.execution import Execution
from kernelts.base.limits import MAX_QUANTILE_REGRESSORS, MAX_QUANTILES
from kernelts.base.options import option
from kernelts.base.report import MEASURES, Caution, Report
from kernelts.base.spelling import flag, setting
from kernelts.base.types import Columns, Floats, Record
from kernelts.design.roles import Roles
from kernelts.estimators.protocol import Wanted, setting_field
from kernelts.estimators.regression import no_nearby_data
from kernelts.estimators.smooth import Smooth

if TYPE_CHECKING:
    from kernelts.design.design import Design
    from kernelts.design.levels import Variable
    from kernelts.design.sample import Sample

_FOR_A_MEAN = (
    "controls",
    "absorb",
    "effects",
    "effects_by",
    "test",
    "prediction_interval",
    "uniform",
    "derivative",
    "derivative_order",
    "one_sided",
    "seasonal",
    "whiten",
    "curve",
    "common_bandwidth",
    "block",
)
_METHODS = ("auto", "fixed", "df", "silverman", "scott")
# With fewer rows beyond it for each degree of freedom, a curve is mostly their outline.
_ROWS_BEYOND = 0.5


def _levels(value: object) -> object:
    share = values.number("from 0.001 to 0.999, such as 0.1,0.5,0.9", lambda q: 0.001 <= q <= 0.999)
    levels = values.several(share)(value)
    if not 0 < len(levels) == len(set(levels)) <= MAX_QUANTILES:
        raise values.Unsuitable(f"from 1 to {MAX_QUANTILES} different numbers")
    return tuple(sorted(levels))


@dataclass(frozen=True, kw_only=True)
class MeanOrQuantiles(Smooth):
    """Estimate a conditional mean in 1 to 3 continuous regressors, or quantiles in 1 or 2."""

    quantile: Sequence[float] = option(
        "Model",
        "Q[,Q...]",
        "Estimate these quantiles of y instead of its mean, as the columns q_0.1 and so on.",
        _levels,
        (),
        predicts=False,
    )

    @classmethod
    def read(cls, given: Mapping[str, Any]) -> Self:
        return super().read(given)._of_its_kind()

    def with_settings(self, settings: Record) -> Self:
        own = replace(self, quantile=settings.get("quantile", self.quantile))._of_its_kind()
        return super(MeanOrQuantiles, own).with_settings(settings)

    def _of_its_kind(self) -> Self:
        return cast(Self, Quantiles(**vars(self))) if self.quantile else self


@dataclass(frozen=True, kw_only=True)
class Quantiles(MeanOrQuantiles):
    prefers_binomial = False

    # Whether sparse windows grow, and the curves stay within an end of y at which rows are heaped.
    guarded: bool = setting_field(False)

    @property
    def curve_names(self) -> list[str]:
        return [f"q_{level}" for level in self.quantile]

    def with_roles(self, roles: Roles) -> tuple[Self, Roles]:
        for name in (name for name in _FOR_A_MEAN if name in self.given | roles.given):
            _refuse(flag(name))
        if self.family:
            _refuse("--family")
        own, roles = super().with_roles(roles)
        inherited = own.earlier.settings if own.earlier else {}
        if own.earlier and (own.has_link or any(inherited.get(name) for name in _FOR_A_MEAN)):
            raise UsageError(
                f"the bandwidths of {own.earlier.label} are for a fit that --quantile cannot "
                "repeat. Drop --bandwidth-from."
            )
        guarded = inherited.get("guarded", own.bandwidth_method == "auto")
        return replace(own, guarded=guarded), roles

    def checked(self) -> Self:
        for name, value in (("se", "classical"), ("kernel", "fourth_order")):
            if getattr(self, name) == value:
                _refuse(setting(name, value))
        if self.bandwidth_method not in (None, *_METHODS):
            self.refuse_method("judges a mean, and not --quantile")
        return super().checked()

    def refuse_method(self, reason: str) -> NoReturn:
        raise UsageError(f"{self.mode} {reason}. Use auto, or give --bandwidth.")

    def check_roles(self, roles: Roles) -> None:
        for name in ("se", "level") * (not self.bands):
            self.refuse_if_given(name, "a fit without bands", "--bands")

    def for_design(self, design: Design) -> Self:
        continuous = len(design.terms) - len(design.x.labels)
        if continuous > MAX_QUANTILE_REGRESSORS:
            raise UsageError(
                f"--quantile takes at most {MAX_QUANTILE_REGRESSORS} continuous regressors, and -x "
                f"has {continuous}. Leave some out, or split the rows with --by."
            )
        return super().for_design(design)

    def run_core(self, sample: Sample, wanted: Wanted, execution: Execution) -> Any:
        record, columns, *rest = super().run_core(sample, wanted, execution)
        # The core judges a file's order by the middle curve, as it would by a mean.
        del columns["fitted"], columns["residual"]
        of_a_mean = [key for key in MEASURES if key != "effective_df"]
        return {key: own for key, own in record.items() if key not in of_a_mean}, columns, *rest

    def columns(self, variables: Sequence[Variable], *, at_new_rows: bool) -> list[str]:
        first = [*self.curve_names, *["extrapolated"] * at_new_rows]
        return [*first, *self.further_columns(variables)]

    def further_columns(self, variables: Sequence[Variable]) -> list[str]:
        return [own for name in self.curve_names for own in self.band_columns(f"{name}_")]

    def for_unused_rows(self, answer: Columns, y: Floats) -> Mapping[str, Floats | float]:
        return answer

    def report(self, record: Record, variables: Sequence[Variable]) -> Report:
        report = self.describe(record, variables)
        report.title = report.title.replace("Nadaraya-Watson", "Local-constant")
        report.title = report.title.replace("regression", "quantile regression")
        report.entries.update(se_type=record["se_type"], level=self.level if self.bands else None)
        report.entries |= {
            key: record[key] for key in ("quantiles", "n_rearranged", "effective_df")
        }
        report.entries["guarded"] = self.guarded
        report.details["se"] = self.se
        if count := record["n_rearranged"]:
            report.add_notes([f"the curves crossed at {counted(count, 'row')}, and were sorted."])
        return report

    def doubts_of_fit(self, record: Record, sample: Sample) -> list[Caution]:
        return super().doubts_of_fit(record, sample) or list(self._too_far_out(record, sample))

    def _too_far_out(self, record: Record, sample: Sample) -> Iterator[Caution]:
        rows, df = len(sample.used), record["effective_df"]
        each = zip(self.curve_names, self.quantile, strict=True)
        if names := [name for name, it in each if rows * min(it, 1 - it) < _ROWS_BEYOND * df]:
            yield Caution(
                "extreme_quantile",
                f"{listed(names, most=3)}: with {rows:,} rows for {df:.3g} degrees of freedom, too "
                "few lie beyond such a curve to place it, so it is biased towards the median. Give "
                "a quantile nearer 0.5, or a larger bandwidth.",
            )

    def doubts(self, answers: Sequence[Columns], variables: Sequence[Variable]) -> list[Caution]:
        first = self.curve_names[0]
        means = [{**own, "fitted": own[first]} for own in answers if own]
        empty = sum(int((own["fitted"] != own["fitted"]).sum()) for own in means)
        return no_nearby_data(empty) + super().doubts(means, variables)


def _refuse(given: str) -> NoReturn:
    raise UsageError(f"{given} is for a conditional mean, and not --quantile. Drop one.")
