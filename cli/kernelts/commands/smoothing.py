"""The smoother as a model, which `smooth`, `select-bandwidth` and `backtest` share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

from kernelts.commands.intervals import IntervalOptions, report_intervals
from kernelts.commands.job import Outputs, run_fit
from kernelts.commands.model import Columns, Fit, Model
from kernelts.commands.options import FitOptions, TableOptions
from kernelts.commands.saved_bandwidths import SavedBandwidths, read_bandwidths, regressor_types
from kernelts.commands.smoother_options import CurveOptions, PoolingOptions, SmootherOptions
from kernelts.commands.smoother_report import smoother_report
from kernelts.errors import UsageError
from kernelts.models import smoother
from kernelts.models.arguments import COMMAND_LINE
from kernelts.models.engine import Arrays, Execution, Result
from kernelts.models.intervals import IntervalSettings
from kernelts.models.smoother_settings import SEARCHES, SmootherSettings, check_settings, searches
from kernelts.output.report import Report

if TYPE_CHECKING:
    from kernelts.design.build import Design
    from kernelts.design.sample import Sample
    from kernelts.plots.figure import Layout


@dataclass(frozen=True)
class Smoother(Model):
    settings: SmootherSettings
    earlier: SavedBandwidths | None = None
    pools: bool = False
    # Thousands of groups' curves take more memory than their rows.
    keeps_curve: bool = False
    # What the search for a common bandwidth found.
    common: Mapping[str, Any] = field(default_factory=dict)

    def fit(self, arrays: Arrays, execution: Execution) -> Result:
        settings = self.settings
        if self.common:
            bandwidth = self.common["bandwidth"].tolist()
            settings = replace(settings, method="fixed", bandwidth=bandwidth, block=None)
        result = {**smoother.fit(arrays, settings, execution), **self.common}
        return result if self.keeps_curve else result | {"curve": []}

    def report(self, result: smoother.SmootherResult, sample: Sample) -> Report:
        types = regressor_types(len(sample.names), sample.discrete)
        report = smoother_report(result, self.settings, sample.names, types)
        report_intervals(report, self.settings.intervals, result["se_type"])
        return report

    def columns(self, sample: Sample) -> Sequence[str]:
        return self.settings.columns(sample.names, sample.discrete)

    def curve(self, result: smoother.SmootherResult, sample: Sample) -> Columns:
        tried, names = sorted(result["curve"]), enumerate(sample.names)
        curve = {f"bandwidth_{name}": [h[at] for h, _ in tried] for at, name in names}
        return curve | {"cv_criterion": [value for _, value in tried]}

    def panels(self, fit: Fit) -> Layout:
        from kernelts.plots.fits import fit_panels, one_sided_panels

        if self.settings.one_sided:
            return one_sided_panels(fit)
        return fit_panels(fit, as_surface=True)

    @property
    def plots_rows(self) -> bool:
        return self.settings.one_sided

    def check(self, design: Design) -> None:
        if self.earlier:
            self.earlier.places(design.names)
        if self.settings.one_sided and design.evaluator.time is None:
            from kernelts.design.file_order import check_file_order

            check_file_order(design.table, design.evaluator.timeline, "one-sided fits")

    def for_group(self, design: Design, group: int, sample: Sample) -> Self:
        if self.earlier is None:
            return self
        types = regressor_types(len(sample.names), sample.discrete)
        earlier = self.earlier.of_group(design.groups.columns, design.groups.keys[group])
        settings = earlier.apply(self.settings, sample.names, types, has_times=design.has_times)
        return replace(self, settings=settings, earlier=None)

    def pooled(self, samples: Sequence[Sample], execution: Execution) -> Self | None:
        if not self.pools:
            return None
        arrays = [sample.arrays(None) for sample in samples]
        return replace(self, common=smoother.select_common(arrays, self.settings, execution))

    def saved(self, result: smoother.SmootherResult) -> dict[str, object]:
        names = ("degree", "kernel", "one_sided", "derivative_order", "uniform")
        return {
            **{name: getattr(self.settings, name) for name in names},
            "bandwidth": result["bandwidth"].tolist(),
            "whitening": result["whitening"],
            **asdict(self.settings.intervals),
        }

    @classmethod
    def load(cls, saved: Mapping[str, Any]) -> Self:
        settings = check_settings(
            COMMAND_LINE,
            **{name: saved[name] for name in ("bandwidth", "degree", "kernel", "one_sided")},
            whiten=saved["whitening"] is not None,
            derivative_order=saved["derivative_order"] or None,
            intervals=IntervalSettings.load(saved),
            uniform=saved["uniform"],
        )
        return cls(replace(settings, correlation=saved["whitening"]))


class Selector(Smoother):
    def panels(self, fit: Fit) -> Layout:
        from kernelts.plots.selection import selection_panels

        return selection_panels(fit)


@dataclass(frozen=True)
class Smoothing:
    """A run of `smooth` or `select-bandwidth`, from its options."""

    shared: FitOptions
    options: SmootherOptions
    pooling: PoolingOptions
    tables: TableOptions = field(default_factory=TableOptions)
    curves: CurveOptions = field(default_factory=CurveOptions)
    intervals: IntervalOptions = field(default_factory=IntervalOptions)

    def write(self, command: str, kind: type[Smoother], outputs: Outputs) -> None:
        shared, options = self.shared, self.options
        if earlier := read_bandwidths(options):
            shared, options = earlier.inherit(shared, options)
        settings = smoother_settings(options, self.intervals, self.curves)
        self._check(settings)
        keeps_curve = options.curve is not None or (kind is Selector and bool(shared.plot.plot))
        model = kind(settings, earlier, self.pooling.common_bandwidth, keeps_curve)
        read = [options.bandwidth_from]
        run_fit(command, model, shared, self.tables, outputs, read, ordered=options.ordered)

    def _check(self, settings: SmootherSettings) -> None:
        if settings.one_sided and self.tables.grid is not None:
            raise UsageError(
                "--one-sided needs a time for each point, and --grid has none. "
                "Use --predict, whose rows count as later than the data."
            )
        if not self.pooling.common_bandwidth:
            return
        if not self.shared.groups.by:
            COMMAND_LINE.refuse_unused("common_bandwidth", "a single fit", "--by")
        _refuse_without_search("common_bandwidth", settings)
        if settings.whiten:
            raise UsageError(
                "--whiten gives each group a kernel of its own shape, so --common-bandwidth would "
                "have nothing to share. Drop one."
            )


def smoother_settings(
    options: SmootherOptions, intervals: IntervalOptions, curves: CurveOptions
) -> SmootherSettings:
    settings = options.settings(
        intervals.settings(), whiten=options.whiten, one_sided=options.one_sided, **asdict(curves)
    )
    if options.curve is not None:
        _refuse_without_search("curve", settings)
    return settings


def _refuse_without_search(argument: str, settings: SmootherSettings) -> None:
    if settings.method not in SEARCHES:
        mode = "a fixed bandwidth" if settings.bandwidth else f"--method {settings.method}"
        COMMAND_LINE.refuse_unused(argument, mode, searches(COMMAND_LINE))
