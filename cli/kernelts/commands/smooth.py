from kernelts.commands.intervals import IntervalOptions
from kernelts.commands.job import Outputs
from kernelts.commands.options import FitOptions, SavingOptions, TableOptions
from kernelts.commands.smoother_options import CurveOptions, PoolingOptions, SmootherOptions
from kernelts.commands.smoothing import Smoother, Smoothing


def smooth(
    shared: FitOptions,
    options: SmootherOptions,
    pooling: PoolingOptions,
    intervals: IntervalOptions,
    curves: CurveOptions,
    tables: TableOptions,
    saving: SavingOptions,
) -> None:
    """Estimate a conditional mean in 1 to 3 continuous regressors.

    Writes every input row, followed by the columns fitted and residual.
    """
    outputs = Outputs.of_fit(tables, options.curve_output(), saving=saving)
    Smoothing(shared, options, pooling, tables, curves, intervals).write(
        "smooth", Smoother, outputs
    )
