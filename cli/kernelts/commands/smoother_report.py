"""What a run of the smoother has to say."""

from collections.abc import Sequence

from kernelts.errors import counted, quoted
from kernelts.models.smoother import Dependence, SmootherResult
from kernelts.models.smoother_settings import SmootherSettings
from kernelts.output.report import Report, figure

_SIDECAR_KEYS = (
    *("kind", "degree", "kernel", "whitening", "one_sided", "bandwidth_method"),
    *("bandwidth_at_boundary", "boundary_sides", "block", "dependence", "n_set_aside", "n_widened"),
)
_TITLES = ("Nadaraya-Watson", "Local-linear", "Local-quadratic", "Local-cubic")
_SHAPES = ("flat", "a straight line", "one parabola", "one cubic")
_CHOSEN = {
    "fixed": "given",
    "auto": "automatic",
    "loo_cv": "by leave-one-out cross-validation",
    "block_cv": "by leave-block-out cross-validation",
    "gcv": "by generalized cross-validation",
    "aicc": "by the corrected AIC",
    "plugin": "by the plug-in rule",
    "silverman": "by Silverman's rule",
    "scott": "by Scott's rule",
}


def smoother_report(
    result: SmootherResult, settings: SmootherSettings, names: Sequence[str], types: Sequence[str]
) -> Report:
    bandwidths, searched = result["bandwidth"].tolist(), result["search_range"]
    report = Report(
        title=f"{_TITLES[settings.degree]} regression",
        sidecar={
            "x_types": list(types),
            "bandwidth": bandwidths,
            "search_range": searched and [float(f"{end:.12g}") for end in searched],
            **{key: value for key, value in result.items() if key in _SIDECAR_KEYS},
        },
        summary=[("bandwidth", f"{', '.join(map(figure, bandwidths))} ({_how(result, settings)})")],
    )
    shape = [settings.kernel] * (settings.kernel != "gaussian")
    shape += ["whitened"] * settings.whiten + ["one-sided"] * settings.one_sided
    if shape:
        report.summary.insert(0, ("kernel", ", ".join(shape)))
    if found := _found(result["dependence"]):
        report.summary.append(("errors", found))
    _add_notes(report, result)
    _add_boundaries(report, result, settings, names)
    _add_warnings(report, result, settings)
    return report


def _how(result: SmootherResult, settings: SmootherSettings) -> str:
    if settings.one_sided and settings.method in ("auto", "loo_cv"):
        return "by one-step-ahead error"
    block = "" if result["block"] is None else f", block {result['block']}"
    return _CHOSEN[settings.method] + block


def _found(dependence: Dependence | None) -> str | None:
    if dependence is None or dependence["kind"] == "not_examined":
        return None
    if dependence["kind"] == "autoregression":
        first = figure(dependence["autocorrelation"])
        return f"serially correlated: AR({dependence['order']}), {first} at lag 1"
    if dependence["kind"] == "clusters":
        return "clustered, so whole clusters were left out"
    return "no serial correlation found"


def _add_notes(report: Report, result: SmootherResult) -> None:
    if count := result["n_set_aside"]:
        rows = counted(count, "repeated or far-out row")
        report.summary.append(
            ("set aside", f"{rows}, in choosing the bandwidth but not in the fit")
        )
    if count := result["n_widened"]:
        windows = counted(count, "window")
        report.summary.append(("widened", f"{windows} with too few rows, to the nearest ones"))


def _add_boundaries(
    report: Report, result: SmootherResult, settings: SmootherSettings, names: Sequence[str]
) -> None:
    for name, side in zip(names, result["boundary_sides"], strict=True):
        where = f"the bandwidth of {quoted(name)} is at the {side} boundary of the search range"
        shape = _SHAPES[settings.degree]
        if side == "upper" and settings.method == "auto":
            text = f"the fit is {shape} in {quoted(name)}, or nearly"
            report.summary.append(("shape", text))
        elif side == "upper":
            advice = f"so the fit is close to {shape} in it. --search-range moves the boundary"
            report.warnings.append(("bandwidth_at_boundary", f"{where}, {advice}."))
        elif side and settings.method == "auto":
            report.warnings.append(("bandwidth_at_boundary", f"{where}. Lower --search-range."))
        elif side:
            advice = "If the errors are correlated, use --method auto; if not, lower --search-range"
            report.warnings.append(("bandwidth_at_boundary", f"{where}. {advice}."))


def _add_warnings(report: Report, result: SmootherResult, settings: SmootherSettings) -> None:
    if result["chased_noise"]:
        message = (
            f"the errors are serially correlated, and {settings.method} has taken their "
            "correlation for signal, so the fit is too rough. Use --method auto."
        )
        report.warnings.append(("correlated_errors", message))
    if settings.kernel == "fourth_order" and (settings.degree or settings.intervals.bands):
        message = (
            "the fourth-order kernel has no variance, so a local slope is barely determined and "
            "its fit can swing wildly. Use it with --degree 0 and without --bands."
        )
        report.warnings.append(("unstable_kernel", message))
