from kernelts.commands.job import Outputs
from kernelts.commands.options import ModelOptions, ReadingOptions, RunOptions, TableOptions
from kernelts.commands.smoothing import SmootherOptions, run_smoother


def smooth(
    model: ModelOptions,
    options: SmootherOptions,
    tables: TableOptions,
    reading: ReadingOptions,
    run: RunOptions,
) -> None:
    """Estimate a conditional mean in 1 to 3 continuous regressors.

    Writes every input row, followed by the columns fitted and residual.
    """
    outputs = Outputs.of_fit(tables, options.curve_output())
    run_smoother("smooth", model, options, reading, tables, outputs, run)
