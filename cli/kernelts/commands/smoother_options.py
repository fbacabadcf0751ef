"""The options of the commands that smooth."""

from dataclasses import dataclass
from typing import Annotated, Any

from kernelts.commands.job import TableOutput
from kernelts.commands.option_groups import option
from kernelts.models.arguments import COMMAND_LINE
from kernelts.models.intervals import IntervalSettings
from kernelts.models.smoother_settings import SmootherSettings, check_settings


@dataclass(frozen=True)
class LocalOptions:
    """The local fit and its bandwidth, in every command that smooths."""

    kind: Annotated[
        str | None,
        option(
            "Smoother", "--kind", metavar="KIND", help="local_linear (default) or nadaraya_watson."
        ),
    ] = None
    degree: Annotated[
        int | None,
        option("Smoother", metavar="N", help="The local polynomial's degree, 0 to 3. Default: 1."),
    ] = None
    kernel: Annotated[
        str | None,
        option(
            "Smoother",
            metavar="NAME",
            help="gaussian (default), epanechnikov, uniform, triangular, quartic or fourth_order.",
        ),
    ] = None
    ordered: Annotated[
        list[str] | None,
        option("Model", metavar="COLS", help="Discrete regressors whose values have an order."),
    ] = None
    bandwidth: Annotated[
        str | None,
        option(
            "Bandwidth",
            metavar="H[,H...]",
            help="One for all regressors or one for each, in their units. 0 to 1 if discrete.",
        ),
    ] = None
    method: Annotated[
        str | None,
        option(
            "Bandwidth",
            "--method",
            "--bandwidth-method",
            metavar="NAME",
            help="auto (default), which allows for dependent errors; loo_cv, block_cv, gcv, aicc, "
            "plugin, silverman, scott; or fixed (default with a bandwidth).",
        ),
    ] = None
    block: Annotated[
        str | None,
        option(
            "Bandwidth",
            metavar="N",
            help="For block_cv, the rows left out on each side, or auto. "
            "Default: the cube root of n.",
        ),
    ] = None
    search_range: Annotated[
        str | None,
        option(
            "Bandwidth",
            metavar="LO,HI",
            help="The range searched, in multiples of Scott's rule. Default: 0.05,20.",
        ),
    ] = None

    def settings(self, intervals: IntervalSettings, **further: Any) -> SmootherSettings:
        return check_settings(
            COMMAND_LINE,
            bandwidth=None if self.bandwidth is None else self.bandwidth.split(","),
            kind=self.kind,
            degree=self.degree,
            kernel=self.kernel,
            method=self.method,
            block=self.block,
            search_range=None if self.search_range is None else self.search_range.split(","),
            intervals=intervals,
            **further,
        )


@dataclass(frozen=True)
class SmootherOptions(LocalOptions):
    whiten: Annotated[
        bool,
        option("Smoother", "--whiten", help="Shape the kernel by the regressors' correlation."),
    ] = False
    one_sided: Annotated[
        bool,
        option("Smoother", "--one-sided", help="Fit each row from itself and earlier rows alone."),
    ] = False
    bandwidth_from: Annotated[
        str | None,
        option(
            "Bandwidth",
            metavar="FILE",
            help="Reuse the bandwidths of a sidecar or a select-bandwidth result.",
        ),
    ] = None
    curve: Annotated[
        str | None,
        option("Bandwidth", metavar="FILE", help="Write each bandwidth tried, with its criterion."),
    ] = None

    def curve_output(self) -> TableOutput | None:
        return None if self.curve is None else TableOutput.to(self.curve, "--curve")


@dataclass(frozen=True)
class PoolingOptions:
    common_bandwidth: Annotated[
        bool,
        option(
            "Groups",
            "--common-bandwidth",
            help="With --by, choose one bandwidth for all groups, by their pooled criterion.",
        ),
    ] = False


@dataclass(frozen=True)
class CurveOptions:
    """What `smooth` can add to the fit."""

    derivative: Annotated[
        bool,
        option("Smoother", "--derivative", help="Add d_TERM, the slope in each regressor."),
    ] = False
    derivative_order: Annotated[
        int | None,
        option("Smoother", metavar="N", help="2 adds d2_TERM too, and needs --degree 2 or 3."),
    ] = None
    uniform: Annotated[
        bool,
        option(
            "Intervals",
            "--uniform",
            help="With --bands, add uniform_lower and uniform_upper, which cover the whole curve.",
        ),
    ] = False
