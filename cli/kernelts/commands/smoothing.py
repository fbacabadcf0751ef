"""The run that `smooth` and `select-bandwidth` share."""

from dataclasses import asdict, dataclass, field, replace

from kernelts.commands.intervals import IntervalOptions, report_intervals
from kernelts.commands.job import Outputs, start
from kernelts.commands.options import (
    ModelOptions,
    ReadingOptions,
    RunOptions,
    SampleOptions,
    TableOptions,
)
from kernelts.commands.saved_bandwidths import read_bandwidths, regressor_types
from kernelts.commands.smoother_options import CurveOptions, SmootherOptions
from kernelts.commands.smoother_report import smoother_report
from kernelts.errors import UsageError
from kernelts.models import smoother
from kernelts.models.arguments import COMMAND_LINE
from kernelts.models.smoother_settings import SEARCHES, SmootherSettings, check_settings, searches


@dataclass(frozen=True)
class Smoothing:
    command: str
    model: ModelOptions
    sample: SampleOptions
    options: SmootherOptions
    reading: ReadingOptions
    run: RunOptions
    tables: TableOptions = field(default_factory=TableOptions)
    curves: CurveOptions = field(default_factory=CurveOptions)
    intervals: IntervalOptions = field(default_factory=IntervalOptions)

    def write(self, outputs: Outputs) -> None:
        model, options, sample = self.model, self.options, self.sample
        if saved := read_bandwidths(options):
            model, options = saved.inherit(model, options)
            options = replace(options, ordered=options.ordered or saved.of_type("ordered"))
            sample = replace(sample, categorical=sample.categorical or saved.of_type("categorical"))
        settings = self._settings(options)
        fitting = start(
            self.command,
            model,
            self.reading,
            self.tables,
            outputs,
            self.run,
            [options.bandwidth_from],
            sample=sample,
            ordered=options.ordered,
        )
        names = fitting.design.names
        types = regressor_types(len(names), fitting.discrete)
        if saved:
            settings = saved.apply(settings, names, types, fitting.time_unit)
        result = fitting.fit(smoother.fit, settings, settings.columns(names, fitting.discrete))
        tried = sorted(result["curve"])
        curve = {f"bandwidth_{name}": [h[at] for h, _ in tried] for at, name in enumerate(names)}
        curve["cv_criterion"] = [value for _, value in tried]
        report = smoother_report(result, settings, names, types)
        report_intervals(report, settings.intervals, result["se_type"])
        fitting.finish(result, report, curve)

    def _settings(self, options: SmootherOptions) -> SmootherSettings:
        settings = check_settings(
            COMMAND_LINE,
            bandwidth=None if options.bandwidth is None else options.bandwidth.split(","),
            kind=options.kind,
            degree=options.degree,
            kernel=options.kernel,
            method=options.method,
            block=options.block,
            search_range=None if options.search_range is None else options.search_range.split(","),
            whiten=options.whiten,
            one_sided=options.one_sided,
            intervals=self.intervals.settings(),
            **asdict(self.curves),
        )
        if options.curve is not None and settings.method not in SEARCHES:
            mode = "a fixed bandwidth" if settings.bandwidth else f"--method {settings.method}"
            COMMAND_LINE.refuse_unused("curve", mode, searches(COMMAND_LINE))
        if settings.one_sided and self.tables.grid is not None:
            raise UsageError(
                "--one-sided needs a time for each point, and --grid has none. "
                "Use --predict, whose rows count as later than the data."
            )
        return settings
