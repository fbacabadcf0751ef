from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Self, cast

from kernelts.commands.intervals import IntervalOptions
from kernelts.commands.job import Outputs, run_fit
from kernelts.commands.model import Columns, Fit, Model
from kernelts.commands.option_groups import option
from kernelts.commands.options import FitOptions, SavingOptions, TableOptions
from kernelts.commands.penalized import from_coefficients, loaded_settings, saved_settings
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
from kernelts.models.engine import Arrays, Execution, Floats, Predictor, Result
from kernelts.models.krls import (
    Effect,
    KrlsResult,
    KrlsSettings,
    check_settings,
    find_references,
    fit,
    terms_of,
)
from kernelts.output.report import Report, aligned, figure

if TYPE_CHECKING:
    from kernelts.design.sample import Sample
    from kernelts.plots.figure import Layout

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
    shared: FitOptions,
    options: KrlsOptions,
    intervals: IntervalOptions,
    solving: SolvingOptions,
    tables: TableOptions,
    saving: SavingOptions,
) -> None:
    """Estimate marginal effects, with intervals, by kernel regularized least squares.

    Writes a row for each regressor or category level. --fitted writes each row's own effects.
    """
    model = Krls.of(options, solving, intervals)
    has_rows = tables.predicts or tables.fitted is not None or saving.save_model is not None
    for argument in ("bands", "prediction_interval"):
        if getattr(intervals, argument) and not has_rows:
            users = "--fitted, --predict, --grid or --save-model"
            COMMAND_LINE.refuse_unused(argument, "the effects table", users)
    run_fit("krls", model, shared, tables, Outputs.of_fit(tables, own_table=True, saving=saving))


@dataclass(frozen=True)
class Krls(Model):
    settings: KrlsSettings
    # From a saved model.
    coefficients: "Floats | None" = None

    @classmethod
    def of(cls, options: KrlsOptions, solving: SolvingOptions, intervals: IntervalOptions) -> Self:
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
        return cls(settings)

    def fit(self, arrays: Arrays, execution: Execution) -> Result:
        return fit(arrays, self.settings, execution)

    def report(self, result: KrlsResult, sample: "Sample") -> Report:
        return _report(result, self.settings, cast(list[dict[str, Any]], result["effects"]))

    def columns(self, sample: "Sample") -> Sequence[str]:
        return [f"d_{term}" for term in self._effects(sample)[1]] + self.settings.ridge.columns

    def own_table(self, result: Result) -> Columns:
        return {key: [row[key] for row in result["effects"]] for key in Effect.__annotations__}

    def panels(self, fit: Fit) -> "Layout":
        from kernelts.plots.effects import krls_panels

        return krls_panels(fit)

    def saved(self, result: KrlsResult) -> dict[str, object]:
        ridge = saved_settings(self.settings.ridge, result, result["lambda"], 1 / result["sigma2"])
        return ridge | {"references": result["references"]}

    @classmethod
    def load(cls, saved: Mapping[str, Any]) -> Self:
        ridge, coefficients = loaded_settings(saved)
        return cls(KrlsSettings(ridge, 1 / saved["gamma"], dict(saved["references"])), coefficients)

    def predictor(self, sample: "Sample", execution: Execution) -> Predictor:
        if self.coefficients is None:
            return super().predictor(sample, execution)
        ridge, effects = self.settings.ridge, self._effects(sample)
        return from_coefficients(ridge, self.coefficients, sample, execution, *effects)

    def _effects(self, sample: "Sample") -> tuple[dict[int, int], list[str]]:
        references = find_references(COMMAND_LINE, self.settings, sample.names, sample.discrete)
        return references, terms_of(sample.names, sample.discrete, references)


def _table(effects: list[dict[str, Any]]) -> list[str]:
    rows = [["", *_SHOWN]]
    for effect in effects:
        term = printable(effect["term"]) + " *" * (effect["type"] == "difference")
        rows.append([term, *(figure(effect[key]) for key in _SHOWN)])
    note = "  Average marginal effects. The interval and p-value belong to debiased."
    if any(effect["type"] == "difference" for effect in effects):
        note += " * is a difference."
    return [*aligned(rows), note]


def _report(result: KrlsResult, settings: KrlsSettings, effects: list[dict[str, Any]]) -> Report:
    is_tuned = settings.ridge.alpha is None
    report = Report(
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
        table=_table(effects),
    )
    report_solving(report, result, settings.ridge)
    warn_of_penalty(report, "lambda", result["lambda_boundary_side"])
    warn_of_width(report, "sigma2", result["sigma2_boundary_side"])
    return report
