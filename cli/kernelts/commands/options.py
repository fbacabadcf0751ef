"""The groups of options that commands share, each declared once."""

from dataclasses import dataclass
from typing import Annotated

import typer

from kernelts.commands.option_groups import option
from kernelts.commands.reading_options import ReadingOptions
from kernelts.errors import UsageError
from kernelts.models.arguments import COMMAND_LINE
from kernelts.tables.formats import FORMATS

MICROSECONDS_PER_UNIT = {"second": 1e6, "hour": 3.6e9, "day": 8.64e10, "year": 365.25 * 8.64e10}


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
class OutputOptions:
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


@dataclass(frozen=True)
class TableOptions(OutputOptions):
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

    def __post_init__(self) -> None:
        super().__post_init__()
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


@dataclass(frozen=True)
class SavingOptions:
    save_model: Annotated[
        str | None,
        option(
            "Output",
            metavar="FILE",
            help="Save the model, with its training rows, for `kernelts predict`.",
        ),
    ] = None


@dataclass(frozen=True)
class PlotOptions:
    plot: Annotated[
        str | None, option("Output", metavar="FILE", help="Draw the result as PNG, SVG or PDF.")
    ] = None


@dataclass(frozen=True)
class GroupOptions:
    by: Annotated[
        list[str] | None,
        option("Groups", metavar="COLS", help="Fit each group that these columns name by itself."),
    ] = None
    summary: Annotated[
        str | None, option("Groups", metavar="FILE", help="Write a row for each group.")
    ] = None
    keep_going: Annotated[
        bool,
        option("Groups", "--keep-going", help="Leave a group that cannot be fitted empty."),
    ] = False

    def __post_init__(self) -> None:
        for name, is_given in (
            ("summary", self.summary is not None),
            ("keep_going", self.keep_going),
        ):
            if is_given and not self.by:
                COMMAND_LINE.refuse_unused(name, "a single fit", "--by")


@dataclass(frozen=True)
class ClusterOptions:
    scheduler: Annotated[
        str | None,
        option(
            "Running",
            metavar="ADDRESS",
            help="Send the fits to a Dask cluster: its scheduler's address, or a scheduler file.",
        ),
    ] = None


@dataclass(frozen=True)
class FitOptions:
    """What every fitting command takes."""

    model: ModelOptions
    sample: SampleOptions
    groups: GroupOptions
    plot: PlotOptions
    reading: ReadingOptions
    run: RunOptions
    cluster: ClusterOptions
