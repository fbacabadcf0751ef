"""Times whole commands, and the reading of a file."""

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from kernelts.tables.read import read_table
from kernelts.tables.source import read_bytes
from kernelts.tables.table import Conventions
from ridge_speed import Row, Run
from smoother_speed import Data, in_own_process, peak_bytes

ENGEL = Path(__file__).resolve().parent.parent / "examples" / "data" / "engel.csv"


def _best(work: Callable[[], object]) -> Run:
    times: list[float] = []
    while sum(times) < 3:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return Run(min(times), peak_bytes(resource.RUSAGE_CHILDREN), np.zeros(0))


def python(*arguments: object) -> Run:
    command = [sys.executable, *map(str, arguments)]
    return in_own_process(_best, partial(subprocess.run, command, check=True, capture_output=True))


def smooth(path: Path, y: str, x: str, output: Path) -> Run:
    return python("-m", "kernelts", "smooth", path, "-y", y, "-x", x, "-o", output)


def table(rows: int) -> pl.DataFrame:
    x, y = Data(rows).draw()
    return pl.DataFrame({"id": np.arange(rows), "x": x[:, 0], "y": y})


def _read(path: Path) -> None:
    read_table(read_bytes(str(path)), "", Conventions(), ["x", "y"])


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        text, parquet = Path(name, "rows.csv"), Path(name, "rows.parquet")
        small = smooth(ENGEL, "foodexp", "income", Path(name, "fit.csv"))
        imports, what = (
            python("-c", "import polars, numpy, typer"),
            "importing polars, numpy, typer",
        )
        yield Row("A small job, whole process", small, what, imports, is_own=True)

        table(10**6).write_csv(text)
        own = in_own_process(_best, partial(_read, text))
        plain = in_own_process(_best, partial(pl.read_csv, text, infer_schema=False))
        what = "`polars.read_csv`, as text"
        yield Row("Reading a CSV of 1,000,000 rows", own, what, plain, is_own=True)

        table(10**6).write_parquet(parquet)
        million = smooth(parquet, "y", "x", Path(name, "million.parquet"))
        table(10**7).write_parquet(parquet)
        large = smooth(parquet, "y", "x", Path(name, "large.parquet"))
        work = "10,000,000 rows of Parquet, whole process"
        yield Row(work, large, "n = 1,000,000", million, is_own=True)
