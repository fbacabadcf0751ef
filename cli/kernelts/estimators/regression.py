"""What the models of a conditional mean share: fitted values, predictions and intervals."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from kernelts.base.errors import DataError, UsageError, counted, listed
from kernelts.base.execution import Execution
from kernelts.base.limits import MAX_LINEAR_TERMS
from kernelts.base.options import option
from kernelts.base.report import MEASURES, Caution, Report
from kernelts.base.spelling import flag
from kernelts.base.types import Columns, Floats, Record
from kernelts.base.values import as_given, choice, number
from kernelts.design.roles import Roles
from kernelts.estimators.joint import why_absorbed
from kernelts.estimators.protocol import Estimator, Wanted, distinct, setting_field

if TYPE_CHECKING:
    from kernelts.design.design import Design
    from kernelts.design.levels import Variable
    from kernelts.design.sample import Sample

FAMILIES = ("gaussian", "binomial", "poisson")
BAND_COLUMNS = ("se", "debiased", "debiased_se", "lower", "upper")
# With this share of the degrees of freedom that a line leaves, a row is mostly its own fit.
_INTERPOLATES = 0.75
# A row with so many times the weight of all the others is the only one that the residuals speak of.
_OUTWEIGHS = 100
_SEPARATION = Caution(
    "separation",
    "the regressors predict some outcomes without error, so the likelihood has no maximum, and "
    "the size of their effect is arbitrary. Leave out the term or level that does so.",
)


def level_option() -> Any:
    return option(
        "Intervals",
        "P",
        "The intervals' coverage. Default: 0.95.",
        number("a number between 0 and 1, such as 0.95", lambda level: 0 < level < 1),
        0.95,
        predicts=False,
    )


@dataclass(frozen=True, kw_only=True)
class Regression(Estimator):
    roles: ClassVar[tuple[str, ...]] = ("y", "controls", "absorb", "effects_by")
    tables: ClassVar[tuple[str, ...]] = ("effects", "coefficients", "tests")
    table_options: ClassVar[tuple[str, ...]] = ("effects",)
    # Whether it reports standard errors even without bands.
    has_estimates: ClassVar[bool] = False

    family: str | None = option(
        "Model",
        "NAME",
        "gaussian; binomial, for a y from 0 to 1; or poisson, for counts. Default: gaussian, but "
        "smooth, additive and single-index take binomial for a two-valued y under the default "
        "bandwidth.",
        choice(FAMILIES),
    )
    effects: object = option(
        "Effects",
        "FILE",
        "Write each term's average slope, contrast or coefficient, with its interval. In Python, "
        "give True.",
        as_given,
        predicts=False,
    )
    bands: bool = option(
        "Intervals",
        None,
        "Add se, and a confidence interval (lower, upper) around a debiased fit.",
        predicts=False,
    )
    prediction_interval: bool = option(
        "Intervals",
        None,
        "Add pi_lower and pi_upper, which cover a new observation.",
        predicts=False,
    )
    se: str = option(
        "Intervals",
        "TYPE",
        "Standard errors: auto (default), classical, robust, hac or cluster.",
        choice(("auto", "classical", "robust", "hac", "cluster")),
        "auto",
        predicts=False,
    )
    level: float = level_option()
    # So many of the last regressors are controls, and then absorbed factors.
    n_controls: int = setting_field(0)
    n_absorbed: int = setting_field(0)
    has_subgroups: bool = False
    # Whether nothing tells how the rows depend on one another, so that a factor's levels may.
    clusters_by_effects: bool = setting_field(False)

    @property
    def averages(self) -> str | None:
        """Which average effects the core is to give."""
        return "all" if self.effects or self.has_subgroups else None

    @property
    def has_errors(self) -> bool:
        """Whether any of its results has a standard error."""
        return bool(self.has_estimates or self.bands or self.averages or self.n_controls)

    @property
    def needs_whole_sample(self) -> Mapping[str, object]:
        """Its options that cannot be had beside fixed effects or controls, and their values."""
        return {}

    @property
    def order_needed(self) -> Literal["file_order", "time_order"] | None:
        return (
            "file_order"
            if self.se == "hac" or self.is_one_sided or self.leaves_out_blocks
            else None
        )

    @property
    def leaves_out_blocks(self) -> bool:
        return False

    @property
    def has_link(self) -> bool:
        return self.family not in (None, "gaussian")

    @property
    def needs_least_squares(self) -> list[str]:
        """The given options that do."""
        given = {
            "--se=classical": self.se == "classical",
            "--prediction-interval": self.prediction_interval,
        }
        return [name for name, is_given in given.items() if is_given]

    def checked(self) -> Self:
        for name in self.needs_least_squares * self.has_link:
            raise UsageError(
                f"{name} is for least squares, and not --family={self.family}. Drop one."
            )
        return self

    def check_roles(self, roles: Roles) -> None:
        beside = [flag(name) for name in ("absorb", "controls") if getattr(roles, name)]
        if roles.absorb and self.has_link:
            raise UsageError(
                f"--absorb is for least squares, and not --family={self.family}. Drop one."
            )
        apart = {"--one-sided": self.is_one_sided, **self.needs_whole_sample}
        for name in (name for name, own in apart.items() if own and beside):
            raise UsageError(f"{name} cannot be combined with {beside[0]}. Drop one.")
        if self.is_one_sided and (self.effects or roles.effects_by):
            raise UsageError("--one-sided has no one curve to take average effects of. Drop one.")
        if not (self.has_errors or roles.controls or roles.effects_by):
            self.refuse_if_given("se", "a fit without bands", "--bands or --effects")
            if not self.prediction_interval:
                users = "--bands, --effects or --prediction-interval"
                self.refuse_if_given("level", "a fit without intervals", users)

    def for_design(self, design: Design) -> Self:
        counts = {name: getattr(design.recipe, name) for name in ("n_controls", "n_absorbed")}
        return replace(self, **counts, has_subgroups=design.subgroups is not None)

    def for_sample(self, sample: Sample) -> Self:
        check_errors_suit(self.se, sample, has_errors=self.has_errors)
        remedy = "Give a category with many levels to --absorb."
        check_control_count(sample.beside[: self.n_controls], remedy)
        is_open = sample.layout.arrangement == "as_found" and self.se == "auto"
        return replace(self, clusters_by_effects=is_open) if self.n_absorbed else self

    def settings(self) -> dict[str, Any]:
        own = {"averages": self.averages, "has_subgroups": self.has_subgroups}
        return super().settings() | own | {"family": self.family or "gaussian"}

    def run_core(self, sample: Sample, wanted: Wanted, execution: Execution) -> Any:
        record, *rest = super().run_core(sample, wanted, execution)
        if (shared := record["shared_regressor"]) is not None:
            record["shared_regressor"] = [*sample.variables, *sample.beside][shared].name
        return record, *rest

    def columns(self, variables: Sequence[Variable], *, at_new_rows: bool) -> list[str]:
        first = ("predicted", "extrapolated") if at_new_rows else ("fitted", "residual")
        return distinct([*first, *self.further_columns(variables)])

    def further_columns(self, variables: Sequence[Variable]) -> list[str]:
        return [*self.band_columns(), *("pi_lower", "pi_upper") * self.prediction_interval]

    def band_columns(self, prefix: str = "") -> list[str]:
        return [prefix + name for name in BAND_COLUMNS * self.bands]

    def for_unused_rows(self, answer: Columns, y: Floats) -> Mapping[str, Floats | float]:
        return {**answer, "fitted": answer["predicted"], "residual": y - answer["predicted"]}

    def describe(self, record: Record, variables: Sequence[Variable]) -> Report:
        """The report, but for the intervals and the measures of fit."""
        raise NotImplementedError

    def estimates(self, record: Record, variables: Sequence[Variable]) -> dict[str, Any]:
        """The entries that follow those of the intervals."""
        return {}

    def report(self, record: Record, variables: Sequence[Variable]) -> Report:
        report = self.describe(record, variables)
        has_level = record["se_type"] is not None or self.prediction_interval
        report.entries.update(se_type=record["se_type"], level=self.level if has_level else None)
        report.entries |= self.estimates(record, variables) | {key: record[key] for key in MEASURES}
        report.entries.update(family=self.family or "gaussian", deviance=record.get("deviance"))
        if record.get("is_separated"):
            report.warnings.append(_SEPARATION)
        report.details.update(se=self.se, prediction_interval=self.prediction_interval)
        return report

    def cause_of_interpolation(self, record: Record) -> str:
        raise NotImplementedError

    def doubts_of_fit(self, record: Record, sample: Sample) -> list[Caution]:
        df, rows = record["effective_df"], len(sample.used)
        own = (*sample.variables, *sample.beside[: self.n_controls])
        line = 1 + sum(len(it.terms()) for it in own)
        if not (rows > line + 2 and df - line > _INTERPOLATES * (rows - line)):
            return []
        message = (
            f"the fit all but interpolates, with {df:,.0f} degrees of freedom for {rows:,} rows."
        )
        return [Caution("interpolates", f"{message} {self.cause_of_interpolation(record)}")]

    def doubts(self, answers: Sequence[Columns], variables: Sequence[Variable]) -> list[Caution]:
        gaps, empty = Counter(dict.fromkeys(self.further_columns(variables), 0)), 0
        for answer in filter(None, answers):
            mean = answer["fitted" if "fitted" in answer else "predicted"]
            has_mean = mean == mean
            empty += int((~has_mean).sum()) * ("predicted" in answer)
            for name in answer.keys() & gaps.keys():
                is_essential = name.endswith(("lower", "upper")) or name.startswith("coef_")
                if self.is_one_sided and not is_essential:
                    continue
                gaps[name] += int(((answer[name] != answer[name]) & has_mean).sum())
        doubts = no_nearby_data(empty)
        if gaps := +gaps:
            message = (
                f"{listed(gaps, most=3)}: no value in up to {counted(max(gaps.values()), 'row')}, "
                "where the nearby rows or clusters are too few. A larger bandwidth reaches more."
            )
            doubts.append(Caution("undetermined", message))
        return doubts

    def explain(self, code: str, message: str, details: Any, names: Sequence[str]) -> str:
        if code == "absorbed_term":
            return why_absorbed(details, names, self.n_absorbed, self.n_controls)
        if code == "collinear_terms":
            terms = listed(names[at] for at in details["columns"])
            return f"the terms {terms} are collinear. Leave one out."
        if code != "impossible_response":
            return super().explain(code, message, details, names)
        allowed = "from 0 to 1" if self.family == "binomial" else "of 0 or more"
        return (
            f"--family={self.family} needs a y {allowed}, and it has {details['value']:g}. "
            "Recode y, or give another family."
        )

    def remedy(self, code: str) -> str:
        remedies = {
            "single_cluster": "Give --cluster at least two groups, or drop it.",
            "too_few_rows_for_level": "Give more rows, or a lower --level.",
            "inseparable_effects": "Give a larger bandwidth or penalty, for a smoother curve.",
        }
        if code == "insufficient_data" and self.n_absorbed:
            return (
                "Each fixed effect uses up one observation. Give more rows for each level, or "
                "fewer columns in --absorb."
            )
        return remedies.get(code) or super().remedy(code)


def no_nearby_data(count: int) -> list[Caution]:
    message = (
        f"no value for {counted(count, 'row')} so far from the data that every kernel weight "
        "is zero or underflows. A larger bandwidth reaches farther."
    )
    return [Caution("no_nearby_data", message)] * bool(count)


def check_errors_suit(se: str, sample: Sample, *, has_errors: bool) -> None:
    if se == "cluster" and sample.layout.arrangement != "clustered":
        raise UsageError("--se=cluster needs --cluster, to say which rows belong together.")
    if se == "hac":
        require_time_order("--se=hac", sample.layout.arrangement)
    if sample.layout.weights is not None and has_errors:
        _check_weights_are_shared(sample.layout.weights[sample.used])


def check_control_count(controls: Sequence[Variable], remedy: str) -> None:
    if (count := sum(len(own.terms()) for own in controls)) > MAX_LINEAR_TERMS:
        raise DataError(
            f"the controls have {count:,} coefficients, with each category's levels, and the "
            f"limit is {MAX_LINEAR_TERMS}. {remedy}"
        )


def _check_weights_are_shared(weights: Floats) -> None:
    if len(weights) > 1 and (largest := weights.max()) > _OUTWEIGHS * (weights.sum() - largest):
        raise DataError(
            f"one row has a weight of {largest:g}, over {_OUTWEIGHS} times that of all the others "
            "together, so no standard error can be estimated. Cap that weight, or drop the row."
        )


def require_time_order(user: str, arrangement: str, fix: str = "Drop one.") -> None:
    if arrangement in ("independent", "clustered"):
        denial = "--cluster" if arrangement == "clustered" else "--independent"
        raise UsageError(f"{user} needs rows in time order, which {denial} denies. {fix}")
