"""The models that users fit. Their modules load without NumPy, so that --help is quick."""

from kernelts.estimators.additive import Additive
from kernelts.estimators.density import Density
from kernelts.estimators.density_ratio import DensityRatio
from kernelts.estimators.discontinuity import Discontinuity
from kernelts.estimators.krls import Krls
from kernelts.estimators.protocol import Estimator
from kernelts.estimators.quantiles import MeanOrQuantiles
from kernelts.estimators.ridge import Ridge
from kernelts.estimators.semiparametric import PartialLinear, SingleIndex, VaryingCoef
from kernelts.estimators.smooth import SelectBandwidth

ESTIMATORS: dict[str, type[Estimator]] = {
    kind.command: kind
    for kind in (
        MeanOrQuantiles,
        SelectBandwidth,
        Ridge,
        Krls,
        PartialLinear,
        VaryingCoef,
        SingleIndex,
        Additive,
        Discontinuity,
        Density,
        DensityRatio,
    )
}
