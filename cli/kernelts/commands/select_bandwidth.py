from dataclasses import dataclass
from typing import Annotated

from kernelts.commands.job import Outputs
from kernelts.commands.options import (
    ModelOptions,
    ReadingOptions,
    RunOptions,
    SampleOptions,
    option,
)
from kernelts.commands.smoother_options import SmootherOptions
from kernelts.commands.smoothing import Smoothing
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
    model: ModelOptions,
    sample: SampleOptions,
    options: SmootherOptions,
    json: JsonOptions,
    reading: ReadingOptions,
    run: RunOptions,
) -> None:
    """Choose the smoother's bandwidth, and print it as JSON.

    Give the result to smooth with --bandwidth-from.
    """
    outputs = Outputs(sidecar=Destination(json.output, "-o"), curve=options.curve_output())
    Smoothing("select-bandwidth", model, sample, options, reading, run).write(outputs)
