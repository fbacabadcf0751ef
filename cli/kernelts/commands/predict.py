from dataclasses import asdict, dataclass
from typing import Annotated

import typer

from kernelts.commands.job import Outputs, prepare
from kernelts.commands.option_groups import option
from kernelts.commands.options import OutputOptions, RunOptions, TableOptions
from kernelts.commands.reading_options import ReadingOptions
from kernelts.models.arguments import COMMAND_LINE


@dataclass(frozen=True)
class PredictOptions:
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A file that --save-model wrote.")]
    data: Annotated[
        str,
        typer.Argument(metavar="DATA", help="A CSV, TSV or Parquet file, or - for standard input."),
    ]
    keep_going: Annotated[
        bool,
        option("Groups", "--keep-going", help="Leave the rows of an unknown group empty."),
    ] = False


def predict(
    options: PredictOptions, output: OutputOptions, reading: ReadingOptions, run: RunOptions
) -> None:
    """Apply a saved model to any number of rows.

    Writes what --predict would have written at the time of the fit.
    """
    outputs = Outputs.of_fit(TableOptions(**asdict(output), predict=options.data))
    paths, given = (options.model, options.data), reading.conventions()
    threads = COMMAND_LINE.threads(run.threads)
    prepare(outputs, paths, threads)
    from kernelts.saved.predict import Prediction
    from kernelts.saved.read import read_model

    saved = read_model(options.model)
    if options.keep_going and not saved.recipe.groups.columns:
        COMMAND_LINE.refuse_unused("keep_going", "a single fit", "a model saved with --by")
    Prediction(saved, paths, given, output.prefix, options.keep_going, run, threads).write(outputs)
