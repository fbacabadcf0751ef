from kernelts.commands.intervals import IntervalOptions
from kernelts.commands.job import Outputs
from kernelts.commands.options import FitOptions, TableOptions
from kernelts.commands.smoother_options import CurveOptions, SmootherOptions
from kernelts.commands.smoothing import Smoother, Smoothing


def smooth(
    shared: FitOptions,
    options: SmootherOptions,
    intervals: IntervalOptions,
    curves: CurveOptions,
    tables: TableOptions,
) -> None:
    """Estimate a conditional mean in 1 to 3 continuous regressors.

    Writes every input row, followed by the columns fitted and residual.
    """
    outputs = Outputs.of_fit(tables, options.curve_output())
    Smoothing(shared, options, tables, curves, intervals).write("smooth", Smoother, outputs)
