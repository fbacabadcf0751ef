from kernelts.commands.intervals import IntervalOptions
from kernelts.commands.job import Outputs
from kernelts.commands.options import (
    ModelOptions,
    ReadingOptions,
    RunOptions,
    SampleOptions,
    TableOptions,
)
from kernelts.commands.smoother_options import CurveOptions, SmootherOptions
from kernelts.commands.smoothing import Smoothing


def smooth(
    model: ModelOptions,
    sample: SampleOptions,
    options: SmootherOptions,
    intervals: IntervalOptions,
    curves: CurveOptions,
    tables: TableOptions,
    reading: ReadingOptions,
    run: RunOptions,
) -> None:
    """Estimate a conditional mean in 1 to 3 continuous regressors.

    Writes every input row, followed by the columns fitted and residual.
    """
    job = Smoothing("smooth", model, sample, options, reading, run, tables, curves, intervals)
    job.write(Outputs.of_fit(tables, options.curve_output()))
