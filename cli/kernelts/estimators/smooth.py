"""Kernel regression, and the choice of its bandwidth alone."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from kernelts import _core
from kernelts.base import values
from kernelts.base.errors import UsageError, counted
from kernelts.base.execution import Execution
from kernelts.base.limits import MAX_SEASON_ROWS
from kernelts.base.options import option, refuse_unused
from kernelts.base.report import Report
from kernelts.base.spelling import flag, setting
from kernelts.base.types import Record
from kernelts.design.roles import Roles
from kernelts.estimators.curves import Curves
from kernelts.estimators.earlier_bandwidths import EarlierBandwidths, read_bandwidths
from kernelts.estimators.local import ANY_SEARCH, SEARCHES
from kernelts.estimators.protocol import TidyTable, Wanted, setting_field
from kernelts.estimators.regression import Regression, require_time_order

if TYPE_CHECKING:
    from kernelts.design.design import Design
    from kernelts.design.levels import Variable
    from kernelts.design.sample import Arrays, Sample


def _period(value: object) -> object:
    if isinstance(value, str) and (name := value.strip().lower()) in ("year", "week", "day"):
        return name
    try:
        return values.whole(2, MAX_SEASON_ROWS)(value)
    except values.Unsuitable:
        raise values.Unsuitable(f"year, week, day or from 2 to {MAX_SEASON_ROWS:,} rows") from None


@dataclass(frozen=True, kw_only=True)
class Smooth(Curves):
    """Estimate a conditional mean in 1 to 3 continuous regressors."""

    command: ClassVar[str] = "smooth"
    function: ClassVar[str] = "kernel_regression"
    writes: ClassVar[str] = "Writes every input row, followed by the columns fitted and residual."
    tables = ("curve", *Curves.tables)
    table_options: ClassVar[tuple[str, ...]] = ("curve", "effects")
    input_options = ("bandwidth_from",)
    forecasts: ClassVar[bool] = True
    prefers_binomial = True

    whiten: bool = option("Smoother", None, "Shape the kernel by the regressors' correlation.")
    seasonal: Sequence[str | int] = option(
        "Smoother",
        "PERIOD[,PERIOD]",
        "Estimate cycles of a year, a week, a day or so many rows, and add the column seasonal.",
        values.several(_period),
        (),
        predicts=False,
    )
    derivative: bool = option(
        "Smoother", None, "Add d_TERM, the slope in each regressor.", predicts=False
    )
    derivative_order: int | None = option(
        "Smoother",
        "N",
        "2 adds d2_TERM too, and needs --degree=2 or 3.",
        values.whole(1, 2),
        predicts=False,
    )
    bandwidth_from: Any = option(
        "Bandwidth",
        "FILE",
        "Reuse the bandwidths of a sidecar or a select-bandwidth result.",
        values.as_given,
        predicts=False,
    )
    curve: str | None = option(
        "Bandwidth",
        "FILE",
        "Write each bandwidth tried, with its criterion.",
        in_python=False,
        predicts=False,
    )
    common_bandwidth: bool = option(
        "Groups",
        None,
        "With --by, choose one bandwidth for all groups, by their pooled criterion.",
        predicts=False,
    )
    # The correlations to whiten by, in place of the data's own.
    whitening: list[list[float]] | None = setting_field()
    earlier: EarlierBandwidths | None = None
    # What the search for a common bandwidth found.
    common: Record | None = None

    @property
    def core_name(self) -> str:
        return "smooth"

    @property
    def order_needed(self) -> Literal["file_order", "time_order"] | None:
        return super().order_needed or ("time_order" if self.seasonal else None)

    @property
    def needs_least_squares(self) -> list[str]:
        return super().needs_least_squares + ["--seasonal"] * bool(self.seasonal)

    @property
    def needs_whole_sample(self) -> Mapping[str, object]:
        names = ("seasonal", "common_bandwidth")
        return {flag(name): getattr(self, name) for name in names}

    @property
    def smooths_dummies_as_levels(self) -> bool:
        return super().smooths_dummies_as_levels and not (self.derivative_order or self.whiten)

    def with_roles(self, roles: Roles) -> tuple[Self, Roles]:
        if not roles.by:
            self.refuse_if_given("common_bandwidth", "a single fit", "--by")
        if self.bandwidth_from is None:
            return super().with_roles(roles)
        for name in self.given & {"bandwidth", "df"}:
            raise UsageError(f"{flag(name)} and --bandwidth-from both give a bandwidth. Use one.")
        if self.bandwidth_method not in (None, "fixed"):
            mode = setting("method", self.bandwidth_method)
            refuse_unused("bandwidth_from", mode, "--method=fixed")
        earlier = read_bandwidths(self.bandwidth_from)
        own = replace(
            self,
            **earlier.inherited(self),
            bandwidth=earlier.bandwidths,
            bandwidth_from=None,
            earlier=earlier,
        )
        kinds = ("categorical", "ordered")
        discrete: Any = {kind: getattr(roles, kind) or earlier.of_type(kind) for kind in kinds}
        return own.checked(), replace(roles, **earlier.inherited(roles), **discrete)

    def checked(self) -> Self:
        own = super().checked()
        if self.one_sided and self.seasonal:
            raise UsageError(
                "--seasonal learns from later rows, which --one-sided forbids. Drop one."
            )
        for name in ("curve", "common_bandwidth") * (own.bandwidth_method not in SEARCHES):
            mode = setting("method", own.bandwidth_method)
            self.refuse_if_given(name, "a fixed bandwidth" if own.bandwidth else mode, ANY_SEARCH)
        if self.common_bandwidth and self.whiten:
            raise UsageError(
                "--whiten gives each group a kernel of its own shape, so --common-bandwidth would "
                "have nothing to share. Drop one."
            )
        order = self.derivative_order or int(self.derivative)
        if order > own.degree:
            name = flag("derivative_order" if self.derivative_order else "derivative")
            raise UsageError(
                f"{name} needs a local polynomial of degree {order} or more, and this one has "
                f"degree {own.degree}. Give --degree={order} or, with less bias, {order + 1}."
            )
        return replace(own, derivative_order=order)

    def for_design(self, design: Design) -> Self:
        if self.earlier:
            self.earlier.places(design.names)
        return super().for_design(design)

    def for_group(self, design: Design, group: int, sample: Sample) -> Self:
        if self.earlier is None:
            return self
        earlier = self.earlier.of_group(design.groups.columns, design.groups.keys[group])
        own = earlier.settings_for(sample.variables, has_dates=design.time_unit is not None)
        return replace(self, **own, earlier=None)

    def for_sample(self, sample: Sample) -> Self:
        own, continuous = super().for_sample(sample), sum(not it.labels for it in sample.variables)
        if self.one_sided:
            require_time_order("--one-sided", sample.layout.arrangement)
        if self.seasonal:
            require_time_order("--seasonal", sample.layout.arrangement)
        if self.whiten and continuous < 2:
            refuse_unused("whiten", counted(continuous, "continuous regressor"), "two or three")
        if self.derivative_order and not continuous:
            refuse_unused("derivative", "0 continuous regressors", "one or more")
        return own

    def arrays(self, sample: Sample) -> Arrays:
        if not self.seasonal:
            return super().arrays(sample)
        from kernelts.design.cycles import named_cycles

        seasons = named_cycles(self.seasonal, sample.days, sample.places_in_time)
        return replace(super().arrays(sample), seasons=seasons)

    def pooled(self, samples: Sequence[Sample], execution: Execution) -> Self | None:
        if not self.common_bandwidth:
            return None
        arrays = list(map(self.arrays, samples))
        with self.explaining(samples[0].names):
            return replace(self, common=_core.common_bandwidth(self.settings(), arrays, execution))

    def run_core(self, sample: Sample, wanted: Wanted, execution: Execution) -> Any:
        if self.common is None:
            return super().run_core(sample, wanted, execution)
        fixed = {"bandwidth_method": "fixed", "bandwidth": self.common["bandwidth"], "block": None}
        own = replace(self.with_settings(fixed), common=None)
        record, *rest = own.run_core(sample, wanted, execution)
        return record | self.common, *rest

    def further_columns(self, variables: Sequence[Variable]) -> list[str]:
        columns = ["seasonal"] * bool(self.seasonal) + super().further_columns(variables)
        for prefix in ("d", "d2")[: self.derivative_order or 0]:
            for name in (f"{prefix}_{own.name}" for own in variables if own.labels is None):
                columns += [name, *self.band_columns(f"{name}_")]
        return columns

    def describe(self, record: Record, variables: Sequence[Variable]) -> Report:
        report = super().describe(record, variables)
        report.entries["seasonal"] = list(self.seasonal) or None
        return report

    def table(self, name: str, record: Record, variables: Sequence[Variable]) -> TidyTable:
        if name != "curve":
            return super().table(name, record, variables)
        binned = record["n_binned_evaluations"]
        tried = sorted((*own, place >= binned) for place, own in enumerate(record["curve"]))
        each = enumerate(variables)
        curve = {f"bandwidth_{own.name}": [h[at] for h, *_ in tried] for at, own in each}
        values, are_exact = [own[1] for own in tried], [own[2] for own in tried]
        return curve | {"cv_criterion": values, "exact": are_exact}

    def remedy(self, code: str) -> str:
        if code == "invalid_argument" and self.whiten:
            return "Leave one of them out, or drop --whiten."
        return super().remedy(code)


@dataclass(frozen=True, kw_only=True)
class SelectBandwidth(Smooth):
    """Choose the smoother's bandwidth."""

    command = "select-bandwidth"
    function = "select_bandwidth"
    writes = "Prints it as JSON. Give the result to smooth with --bandwidth-from."
    withheld = (
        *Regression.declared().keys() - {"family"},
        "derivative",
        "derivative_order",
        "uniform",
        "test",
    )
    main_table = None
    forecasts = False
