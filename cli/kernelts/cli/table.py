"""`kernelts table`, from its sidecars to its file."""

from collections.abc import Sequence

from kernelts.base.spelling import in_shell
from kernelts.base.terminal import say
from kernelts.render.files import Destination
from kernelts.render.models.write import write_models
from kernelts.workflows.comparison.earlier import Earlier
from kernelts.workflows.comparison.options import Comparison


def table(paths: Sequence[str], options: Comparison, to: Destination) -> None:
    _, remarks = write_models([Earlier.read(path) for path in paths], options, to)
    say([f"note: {in_shell(remark)}" for remark in remarks])
