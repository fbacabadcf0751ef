from dataclasses import dataclass
from typing import Annotated

from kernelts.commands.job import Outputs
from kernelts.commands.option_groups import option
from kernelts.commands.options import FitOptions
from kernelts.commands.smoother_options import PoolingOptions, SmootherOptions
from kernelts.commands.smoothing import Selector, Smoothing
from kernelts.output.files import Destination


@dataclass(frozen=True)
class JsonOptions:
    output: Annotated[
        str,
        option(
            "Output",
            "-o",
            "--output",
            metavar="FILE",
            help="Where the JSON goes. Default: standard output.",
        ),
    ] = "-"


def select_bandwidth(
    shared: FitOptions, options: SmootherOptions, pooling: PoolingOptions, json: JsonOptions
) -> None:
    """Choose the smoother's bandwidth, and print it as JSON.

    Give the result to smooth with --bandwidth-from.
    """
    outputs = Outputs(sidecar=Destination(json.output, "-o"), curve=options.curve_output())
    Smoothing(shared, options, pooling).write("select-bandwidth", Selector, outputs)
