"""What `smooth` and `select-bandwidth` share: their options, their run and their report."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

from kernelts.commands.job import Outputs, TableOutput, start
from kernelts.commands.options import ModelOptions, ReadingOptions, RunOptions, TableOptions, option
from kernelts.errors import UsageError, listed, quoted
from kernelts.models import smoother
from kernelts.models.arguments import COMMAND_LINE
from kernelts.models.smoother import SmootherResult, SmootherSettings
from kernelts.output.report import Report, figure
from kernelts.output.sidecar import SavedBandwidths, read_bandwidths
from kernelts.tables.table import name_key


@dataclass(frozen=True)
class SmootherOptions:
    kind: Annotated[
        str | None,
        option(
            "Smoother", "--kind", metavar="KIND", help="local_linear (default) or nadaraya_watson."
        ),
    ] = None
    kernel: Annotated[str | None, option("Smoother", metavar="NAME", help="gaussian.")] = None
    bandwidth: Annotated[
        str | None,
        option(
            "Bandwidth",
            metavar="H[,H...]",
            help="In the regressors' own units: one value for all, or one for each.",
        ),
    ] = None
    bandwidth_from: Annotated[
        str | None,
        option(
            "Bandwidth",
            metavar="FILE",
            help="Reuse the bandwidths of a sidecar or a select-bandwidth result.",
        ),
    ] = None
    method: Annotated[
        str | None,
        option(
            "Bandwidth",
            "--method",
            "--bandwidth-method",
            metavar="NAME",
            help="block_cv (default), loo_cv, or fixed (default with a bandwidth).",
        ),
    ] = None
    block: Annotated[
        int | None,
        option(
            "Bandwidth",
            metavar="N",
            help="For block_cv, the rows left out on each side. Default: the cube root of n.",
        ),
    ] = None
    search_range: Annotated[
        str | None,
        option(
            "Bandwidth",
            metavar="LO,HI",
            help="The range searched, in multiples of Scott's rule. Default: 0.05,20.",
        ),
    ] = None
    curve: Annotated[
        str | None,
        option("Bandwidth", metavar="FILE", help="Write each bandwidth tried, with its criterion."),
    ] = None

    def curve_output(self) -> TableOutput | None:
        return None if self.curve is None else TableOutput.to(self.curve, "--curve")


def run_smoother(
    command: str,
    model: ModelOptions,
    options: SmootherOptions,
    reading: ReadingOptions,
    tables: TableOptions,
    outputs: Outputs,
    run: RunOptions,
) -> None:
    saved = None
    if options.bandwidth_from is not None:
        if options.bandwidth is not None:
            raise UsageError("--bandwidth and --bandwidth-from both give a bandwidth. Use one.")
        if options.method not in (None, "fixed"):
            COMMAND_LINE.refuse_unused(
                "bandwidth_from", f"--method {options.method}", "--method fixed"
            )
        saved = read_bandwidths(options.bandwidth_from)
        model, options = _inherit(saved, model, options)
    settings = _settings(options)
    fitting = start(command, model, reading, tables, outputs, run, [options.bandwidth_from])
    names = fitting.design.names
    if saved:
        if fitting.time_unit != saved.settings["time_unit"]:
            raise UsageError(
                f"-x has a date, and {saved.label} is for numbers. Select the bandwidth again."
            )
        settings = replace(settings, bandwidth=_matched(saved, names))
    result = fitting.fit(smoother.fit, settings)
    tried = sorted(result["curve"])
    curve = {f"bandwidth_{name}": [h[axis] for h, _ in tried] for axis, name in enumerate(names)}
    curve["cv_criterion"] = [value for _, value in tried]
    fitting.finish(result, _report(result, settings, names), curve)


def _settings(options: SmootherOptions) -> SmootherSettings:
    settings = smoother.check_settings(
        COMMAND_LINE,
        bandwidth=None if options.bandwidth is None else options.bandwidth.split(","),
        kind="local_linear" if options.kind is None else options.kind,
        kernel="gaussian" if options.kernel is None else options.kernel,
        method=options.method,
        block=options.block,
        search_range=None if options.search_range is None else options.search_range.split(","),
    )
    if options.curve is not None and settings.method == "fixed":
        COMMAND_LINE.refuse_unused("curve", "a fixed bandwidth", "--method loo_cv or block_cv")
    return settings


def _inherit(
    saved: SavedBandwidths, model: ModelOptions, options: SmootherOptions
) -> tuple[ModelOptions, SmootherOptions]:
    """Takes over all that gives the saved bandwidths their meaning."""
    inherited = dict(saved.settings)
    for name, value in inherited.items():
        given = getattr(model if name == "time_unit" else options, name)
        if given not in (None, value):
            raise UsageError(
                f"{COMMAND_LINE.setting(name, given)} does not match {saved.label}, whose "
                f"bandwidths are for {quoted(value)}. Drop it, or select them again."
            )
    model = replace(model, time_unit=inherited.pop("time_unit"))
    return model, replace(
        options, bandwidth=",".join(map(repr, saved.by_term.values())), **inherited
    )


def _matched(saved: SavedBandwidths, names: Sequence[str]) -> list[float]:
    if set(names) == set(saved.by_term):
        return [saved.by_term[name] for name in names]
    by_key = {name_key(term): h for term, h in saved.by_term.items()}
    if sorted(by_key) != sorted(map(name_key, names)):
        raise UsageError(
            f"{saved.label} has bandwidths for {listed(saved.by_term)}, and -x is {listed(names)}. "
            "Use the same regressors, or select the bandwidths again."
        )
    return [by_key[name_key(name)] for name in names]


def _report(result: SmootherResult, settings: SmootherSettings, names: Sequence[str]) -> Report:
    bandwidths = result["bandwidth"].tolist()
    chosen = {
        "fixed": "given",
        "loo_cv": "by leave-one-out cross-validation",
        "block_cv": f"by leave-block-out cross-validation, block {result['block']}",
    }[settings.method]
    report = Report(
        title="Local-linear regression" if result["degree"] else "Nadaraya-Watson regression",
        sidecar={
            "kind": result["kind"],
            "degree": result["degree"],
            "kernel": result["kernel"],
            "bandwidth": bandwidths,
            "bandwidth_method": result["bandwidth_method"],
            "bandwidth_at_boundary": result["bandwidth_at_boundary"],
            "boundary_sides": result["boundary_sides"],
            "block": result["block"],
            "search_range": None if settings.method == "fixed" else settings.search_range,
        },
        summary=[("bandwidth", f"{', '.join(map(figure, bandwidths))} ({chosen})")],
    )
    for name, side in zip(names, result["boundary_sides"], strict=True):
        if side:
            message = (
                f"the bandwidth of {quoted(name)} is at the {side} boundary of the search range"
            )
            report.warnings.append(("bandwidth_at_boundary", f"{message}{_advice(side, settings)}"))
    return report


def _advice(side: str, settings: SmootherSettings) -> str:
    if side == "upper":
        shape = "a straight line" if settings.kind == "local_linear" else "flat"
        return f", so the fit is close to {shape} in it. --search-range moves the boundary."
    blocks = "--method block_cv" if settings.method == "loo_cv" else "a larger --block"
    return f". If the errors are correlated, use {blocks}; if not, lower --search-range."
