"""A table of models, from the fits to its text and its file."""

from collections.abc import Sequence

from kernelts.render.files import Destination, Output, check_destinations, write_all
from kernelts.render.models.cells import model_table
from kernelts.render.models.formats import encoded
from kernelts.render.models.race import race_table
from kernelts.tables.frames import Frame
from kernelts.workflows.comparison.earlier import Earlier
from kernelts.workflows.comparison.entrants import is_backtest
from kernelts.workflows.comparison.options import Comparison


def write_models(
    fits: Sequence[Earlier], options: Comparison, to: Destination | None
) -> tuple[str, Sequence[str]]:
    """Gives the text, and any remarks on it."""
    file_format = options.chosen_format(is_stream=to is None or to.is_stream)
    data = [path for fit in fits if not isinstance(fit.data, Frame) for path in fit.data]
    check_destinations([to] if to else [], [*filter(None, (fit.path for fit in fits)), *data])
    table = (race_table if any(map(is_backtest, fits)) else model_table)(fits, options)
    text = encoded(table, file_format)
    if to:
        write_all([Output(to, lambda stream: stream.write(text.encode()))])
    return text, table.remarks
