"""`kernelts predict`, which writes its table as it reads."""

import shutil
import tempfile
from collections.abc import Iterator
from typing import BinaryIO

from kernelts.base import interrupts
from kernelts.base.types import Columns
from kernelts.cli.finish import check_new_names, check_strict, named_batches, tell
from kernelts.cli.outputs import Outputs
from kernelts.render.files import Output, Writer, write_all
from kernelts.render.sidecar import encode_sidecar
from kernelts.tables.options import Reading
from kernelts.tables.table import Table
from kernelts.tables.write import write_batches
from kernelts.workflows.request import RowsToPredict, Running
from kernelts.workflows.saved.predict import Prediction
from kernelts.workflows.saved.read import read_model


def predict(
    model: str, path: str, reading: Reading, running: Running, rows: RowsToPredict, outputs: Outputs
) -> None:
    (saved, model_file), main = read_model(model), outputs.tables["predicted"]
    prediction = Prediction(saved, reading.conventions, running, rows)

    def batches() -> Iterator[tuple[Table, Columns]]:
        for table, columns in prediction.of_file(path):
            check_new_names(outputs, "predicted", table, columns)
            yield table, columns

    def write_table(stream: BinaryIO) -> None:
        write_batches(stream, named_batches(batches(), outputs.files.prefix), main.format)
        check_strict(outputs, prediction.report())

    def write_sidecar(stream: BinaryIO) -> None:
        stream.write(encode_sidecar("predict", prediction.report(model_file)))

    table = Output(
        main.destination, _held_back(write_table) if outputs.files.strict else write_table
    )
    sidecar = [Output(outputs.sidecar, write_sidecar)] if outputs.sidecar else []
    # The sidecar tells of the table, and write_all would write a stream after it.
    for written in ([table], sidecar) if main.destination.is_stream else ([*sidecar, table],):
        write_all(written, interrupts.postpone)
    tell(prediction.report(), quiet=running.quiet)


def _held_back(write: Writer) -> Writer:
    """So that a stream gets nothing if the last row raises a warning."""

    def write_at_the_end(stream: BinaryIO) -> None:
        with tempfile.TemporaryFile() as waiting:
            write(waiting)
            waiting.seek(0)
            shutil.copyfileobj(waiting, stream)

    return write_at_the_end
