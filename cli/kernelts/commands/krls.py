from dataclasses import dataclass, field
from typing import Annotated, Any, cast

from kernelts.commands.intervals import IntervalOptions
from kernelts.commands.job import Outputs, start
from kernelts.commands.options import (
    ModelOptions,
    ReadingOptions,
    RunOptions,
    SampleOptions,
    TableOptions,
    option,
)
from kernelts.commands.solving import (
    BLOCK_HELP,
    METHOD_HELP,
    SolvingOptions,
    how_chosen,
    report_solving,
    warn_of_penalty,
    warn_of_width,
)
from kernelts.errors import UsageError, printable, quoted
from kernelts.models.arguments import COMMAND_LINE
from kernelts.models.krls import (
    Effect,
    KrlsResult,
    KrlsSettings,
    check_settings,
    find_references,
    fit,
    terms_of,
)
from kernelts.output.report import Report, figure

_SHOWN = ("estimate", "se", "q25", "q50", "q75", "debiased", "lower", "upper", "p_value")


@dataclass(frozen=True)
class KrlsOptions:
    lambda_: Annotated[
        str,
        option(
            "KRLS",
            "--lambda",
            metavar="L",
            help="The penalty, or auto (default) to cross-validate it.",
        ),
    ] = "auto"
    lambda_method: Annotated[str, option("KRLS", metavar="NAME", help=METHOD_HELP)] = "auto"
    block: Annotated[int | None, option("KRLS", metavar="N", help=BLOCK_HELP)] = None
    sigma2: Annotated[
        str | None,
        option(
            "KRLS",
            metavar="S",
            help="The kernel's width, or auto to tune it. Default: the number of regressors.",
        ),
    ] = None
    reference: Annotated[
        list[str] | None,
        option(
            "KRLS",
            metavar="COL=LEVEL",
            help="The level that a category's effects are against. Default: its first, sorted.",
        ),
    ] = None

    def references(self) -> dict[str, str]:
        levels: dict[str, str] = {}
        for text in self.reference or ():
            name, sign, level = text.partition("=")
            if not sign:
                COMMAND_LINE.reject("reference", text, "of the form COL=LEVEL")
            if name.strip() in levels:
                raise UsageError(f"--reference names {quoted(name)} twice. Give it one level.")
            levels[name.strip()] = level
        return levels


def krls(
    model: ModelOptions,
    sample: SampleOptions,
    options: KrlsOptions,
    intervals: IntervalOptions,
    solving: SolvingOptions,
    tables: TableOptions,
    reading: ReadingOptions,
    run: RunOptions,
) -> None:
    """Estimate marginal effects, with intervals, by kernel regularized least squares.

    Writes a row for each regressor or category level. --fitted writes each row's own effects.
    """
    settings = check_settings(
        COMMAND_LINE,
        solving.settings(),
        intervals.settings(has_estimates=True),
        lambda_=options.lambda_,
        lambda_method=options.lambda_method,
        block=options.block,
        sigma2=options.sigma2,
        references=options.references(),
    )
    for argument in ("bands", "prediction_interval"):
        if getattr(intervals, argument) and not tables.predicts and tables.fitted is None:
            COMMAND_LINE.refuse_unused(
                argument, "the effects table", "--fitted, --predict or --grid"
            )
    outputs = Outputs.of_fit(tables, own_table=True)
    fitting = start("krls", model, reading, tables, outputs, run, sample=sample)
    names, discrete = fitting.design.names, fitting.discrete
    terms = terms_of(names, discrete, find_references(COMMAND_LINE, settings, names, discrete))
    result = fitting.fit(fit, settings, [f"d_{term}" for term in terms] + settings.ridge.columns)
    effects = cast(list[dict[str, Any]], result["effects"])
    table = {key: [effect[key] for effect in effects] for key in Effect.__annotations__}
    fitting.finish(result, _report(result, settings, effects), own_table=table)


@dataclass
class _EffectsReport(Report):
    effects: list[dict[str, Any]] = field(default_factory=list)

    def summary_lines(self) -> list[str]:
        rows = [["", *_SHOWN]]
        for effect in self.effects:
            term = printable(effect["term"]) + " *" * (effect["type"] == "difference")
            rows.append([term, *(figure(effect[key]) for key in _SHOWN)])
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        lines = [
            "  ".join(["", term.ljust(first), *map(str.rjust, cells, widths)])
            for term, *cells in rows
        ]
        note = "  Average marginal effects. The interval and p-value belong to debiased."
        if any(effect["type"] == "difference" for effect in self.effects):
            note += " * is a difference."
        return [*super().summary_lines(), "", *lines, note]


def _report(result: KrlsResult, settings: KrlsSettings, effects: list[dict[str, Any]]) -> Report:
    is_tuned = settings.ridge.alpha is None
    report = _EffectsReport(
        title="Kernel regularized least squares",
        sidecar={
            "lambda": result["lambda"],
            "lambda_at_boundary": result["lambda_at_boundary"],
            "lambda_method": result["cv_method"] if is_tuned else "fixed",
            "sigma2": result["sigma2"],
            "sigma2_at_boundary": result["sigma2_boundary_side"] is not None,
            "references": result["references"],
            "effects": effects,
        },
        summary=[
            ("lambda", f"{figure(result['lambda'])} ({how_chosen(result, is_tuned=is_tuned)})"),
            ("sigma2", figure(result["sigma2"]) + " (tuned)" * settings.ridge.tunes_gamma),
            *(("reference", f"{name}={level}") for name, level in result["references"].items()),
        ],
        effects=effects,
    )
    report_solving(report, result, settings.ridge)
    warn_of_penalty(report, "lambda", result["lambda_boundary_side"])
    warn_of_width(report, "sigma2", result["sigma2_boundary_side"])
    return report
