"""The groups of options that commands share, each declared once."""

import codecs
import dataclasses
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, get_args, get_origin

import typer

from kernelts.errors import UsageError, listed
from kernelts.models.arguments import COMMAND_LINE
from kernelts.tables.formats import FORMATS
from kernelts.tables.table import Conventions

MICROSECONDS_PER_UNIT = {"second": 1e6, "hour": 3.6e9, "day": 8.64e10, "year": 365.25 * 8.64e10}


def option(panel: str, *names: str, metavar: str | None = None, help: str) -> Any:
    return typer.Option(
        *names, metavar=metavar, help=help, rich_help_panel=panel, show_default=False
    )


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer each dataclass parameter as its fields, and hands the command the dataclass."""
    groups = {name: p.annotation for name, p in inspect.signature(command).parameters.items()}
    declared = [
        p for group in groups.values() for p in inspect.signature(group).parameters.values()
    ]
    parameters = [_collecting_repeats(parameter) for parameter in declared]

    @functools.wraps(command)
    def flattened(**values: Any) -> None:
        for own, shown in zip(declared, parameters, strict=True):
            if shown is not own:
                values[own.name] = _only_value(own, values[own.name])

        def build(group: Any) -> Any:
            return group(**{field.name: values[field.name] for field in dataclasses.fields(group)})

        command(**{name: build(group) for name, group in groups.items()})

    by_keyword = [p.replace(kind=inspect.Parameter.KEYWORD_ONLY) for p in parameters]
    flattened.__signature__ = inspect.Signature(by_keyword)  # type: ignore[attr-defined]
    flattened.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return flattened


def _collecting_repeats(parameter: inspect.Parameter) -> inspect.Parameter:
    """Typer keeps only the last of an option's values, unless it is told to expect a list."""
    if get_origin(parameter.annotation) is Annotated and parameter.default is not parameter.empty:
        kind, info = get_args(parameter.annotation)
        for single in (str, int, float):
            if kind in (single, single | None):
                many = Annotated[list[single] | None, info]  # type: ignore[valid-type]
                return parameter.replace(annotation=many, default=None)
    return parameter


def _only_value(parameter: inspect.Parameter, values: list[object] | None) -> object:
    if values and len(set(values)) > 1:
        # Typer holds the first of an annotated option's names as its default.
        first = get_args(parameter.annotation)[1].default
        name = first if isinstance(first, str) else COMMAND_LINE.name(parameter.name.rstrip("_"))
        raise UsageError(f"{name} is given more than once: {listed(values)}. Keep one.")
    return values[0] if values else parameter.default


@dataclass(frozen=True)
class ModelOptions:
    data: Annotated[
        str,
        typer.Argument(metavar="DATA", help="A CSV, TSV or Parquet file, or - for standard input."),
    ]
    y: Annotated[
        list[str],
        option(
            "Model",
            "-y",
            metavar="TERM",
            help="The response: a column, or log(T), diff(T) or lag(T,2) of one.",
        ),
    ]
    x: Annotated[
        list[str],
        option(
            "Model",
            "-x",
            metavar="TERMS",
            help="The regressors. Repeat -x, or use commas. lag(T,1:4) gives four.",
        ),
    ]
    time: Annotated[
        str | None,
        option(
            "Model",
            metavar="COL",
            help="Order rows by this column, and respect its gaps in lags.",
        ),
    ] = None
    panel: Annotated[
        str | None,
        option(
            "Model",
            metavar="COL",
            help="Keep lags and blocks within each unit that this column names.",
        ),
    ] = None
    time_unit: Annotated[
        str | None,
        option(
            "Model",
            metavar="UNIT",
            help="The unit of a date in -x: second, hour, day (default) or year.",
        ),
    ] = None

    def __post_init__(self) -> None:
        if len(self.y) > 1:
            raise UsageError("-y is given more than once. Fit one response at a time.")
        if self.time_unit is not None:
            COMMAND_LINE.choice("time_unit", self.time_unit, list(MICROSECONDS_PER_UNIT))


@dataclass(frozen=True)
class SampleOptions:
    categorical: Annotated[
        list[str] | None,
        option(
            "Model",
            metavar="COLS",
            help="Regressors whose values are categories. A column without numbers is one anyway.",
        ),
    ] = None
    weights: Annotated[
        str | None,
        option("Model", metavar="COL", help="Observation weights: relative, and not negative."),
    ] = None
    cluster: Annotated[
        str | None,
        option("Model", metavar="COL", help="Rows depend on one another within these groups."),
    ] = None
    independent: Annotated[
        bool,
        option(
            "Model", "--independent", help="Rows are independent, and their order means nothing."
        ),
    ] = False

    def __post_init__(self) -> None:
        if self.independent and self.cluster is not None:
            raise UsageError("--independent and --cluster contradict each other. Use one of them.")


@dataclass(frozen=True)
class ReadingOptions:
    separator: Annotated[
        str | None,
        option(
            "Reading",
            metavar="CHAR",
            help="The character between cells, or tab. Default: detected.",
        ),
    ] = None
    decimal_comma: Annotated[
        bool, option("Reading", "--decimal-comma", help="1,5 is one and a half. Default: detected.")
    ] = False
    decimal_point: Annotated[
        bool, option("Reading", "--decimal-point", help="1.5 is one and a half. Default: detected.")
    ] = False
    encoding: Annotated[
        str | None,
        option(
            "Reading",
            metavar="NAME",
            help="The text encoding. Default: UTF-8, UTF-16 or Windows-1252, detected.",
        ),
    ] = None
    skip_rows: Annotated[
        int | None,
        option(
            "Reading", metavar="N", help="The number of lines above the header. Default: detected."
        ),
    ] = None
    missing: Annotated[
        list[str] | None,
        option(
            "Reading",
            metavar="TOKEN",
            help="A further spelling of missing, such as -999. Repeatable.",
        ),
    ] = None
    date_format: Annotated[
        str | None,
        option(
            "Reading",
            metavar="FORMAT",
            help="How dates are written, such as %d/%m/%Y. Default: detected.",
        ),
    ] = None

    def conventions(self) -> Conventions:
        if self.decimal_comma and self.decimal_point:
            raise UsageError("--decimal-comma and --decimal-point contradict each other. Use one.")
        separator = "\t" if self.separator in ("tab", "\\t") else self.separator
        if separator is not None and (
            len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0'
        ):
            COMMAND_LINE.reject(
                "separator", separator, "one ASCII character other than a quote, or tab"
            )
        if self.skip_rows is not None:
            COMMAND_LINE.whole("skip_rows", self.skip_rows, 0, 10**9)
        if self.date_format is not None and "%" not in self.date_format:
            COMMAND_LINE.reject(
                "date_format", self.date_format, "in strftime codes, such as %d/%m/%Y"
            )
        if self.encoding is not None:
            try:
                "".encode(codecs.lookup(self.encoding).name)
            except (LookupError, ValueError):
                COMMAND_LINE.reject(
                    "encoding", self.encoding, "an encoding, such as latin-2 or shift-jis"
                )
        return Conventions(
            separator,
            self.encoding,
            self.skip_rows,
            self.decimal_comma if self.decimal_comma or self.decimal_point else None,
            self.missing or (),
            self.date_format,
        )


@dataclass(frozen=True)
class TableOptions:
    output: Annotated[
        str,
        option(
            "Output",
            "-o",
            "--output",
            metavar="FILE",
            help="Where the table goes, in the format of its extension. Default: standard output.",
        ),
    ] = "-"
    format: Annotated[
        str | None,
        option(
            "Output",
            "--format",
            metavar="FORMAT",
            help="csv (default), tsv or parquet, where no extension says.",
        ),
    ] = None
    predict: Annotated[
        str | None,
        option(
            "Output",
            metavar="FILE",
            help="Write predictions for this file's rows instead of the fit.",
        ),
    ] = None
    grid: Annotated[
        int | None,
        option(
            "Output",
            metavar="N",
            help="Write predictions at N even steps over each regressor's range.",
        ),
    ] = None
    fitted: Annotated[
        str | None,
        option(
            "Output",
            metavar="FILE",
            help="Also write the training rows here, when -o gets another table.",
        ),
    ] = None
    sidecar: Annotated[
        str | None,
        option(
            "Output",
            metavar="PATH",
            help="Where the JSON record goes. Default: FILE.json beside -o FILE.",
        ),
    ] = None
    prefix: Annotated[
        str, option("Output", metavar="TEXT", help="Put this before the name of each new column.")
    ] = ""

    def __post_init__(self) -> None:
        if self.format is not None:
            COMMAND_LINE.choice("format", self.format, FORMATS)
        if self.grid is not None and self.grid < 2:
            COMMAND_LINE.reject("grid", self.grid, "at least 2")
        if self.predict is not None and self.grid is not None:
            raise UsageError("--predict and --grid both give the rows to predict. Use one of them.")

    @property
    def predicts(self) -> bool:
        return self.predict is not None or self.grid is not None


@dataclass(frozen=True)
class RunOptions:
    threads: Annotated[
        int | None,
        option("Running", metavar="N", help="Default: the cores that this process may use."),
    ] = None
    quiet: Annotated[
        bool, option("Running", "--quiet", "-q", help="Print only warnings and errors.")
    ] = False
    strict: Annotated[
        bool, option("Running", "--strict", help="On a warning, write nothing and exit with 3.")
    ] = False
