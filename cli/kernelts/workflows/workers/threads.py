"""Runs independent fits, such as groups or a backtest's windows, on this machine's threads."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Protocol, TypeAlias, TypeVar

from kernelts.base.execution import Execution, Progress

Outcome = TypeVar("Outcome")
Task: TypeAlias = Callable[[Execution], Outcome]

# A larger fit keeps every thread busy by itself, and may need all the memory.
_SMALL_ROWS = 1_500
_ROWS_PER_BATCH = 3_000


class Workers(Protocol):
    def run(
        self, tasks: Sequence[Task[Outcome]], sizes: Sequence[int], progress: Progress | None
    ) -> Iterator[Outcome]:
        """The outcomes in order. `sizes` has each task's number of rows."""


@contextmanager
def open_threads(threads: int) -> Iterator[Workers]:
    pool = ThreadPoolExecutor(threads)
    try:
        yield Threads(pool, threads)
    finally:
        pool.shutdown(cancel_futures=True)


def batches(
    tasks: Sequence[Task[Outcome]], sizes: Sequence[int], workers: int
) -> Iterator[tuple[Sequence[Task[Outcome]], bool]]:
    """Runs of tasks that are worth handing to a worker, and whether each holds only small ones."""
    enough = min(_ROWS_PER_BATCH, sum(sizes) // (4 * workers))
    start = rows = 0
    for stop, size in enumerate(sizes, 1):
        rows += size
        if rows >= enough or size > _SMALL_ROWS or stop == len(sizes) or sizes[stop] > _SMALL_ROWS:
            yield tasks[start:stop], size <= _SMALL_ROWS
            start, rows = stop, 0


def run_batch(tasks: Sequence[Task[Outcome]], threads: int) -> list[Outcome]:
    return [task(Execution(threads)) for task in tasks]


@dataclass(frozen=True)
class Threads:
    """Small fits run side by side in the core, which holds no interpreter lock."""

    pool: ThreadPoolExecutor
    count: int

    def run(
        self, tasks: Sequence[Task[Outcome]], sizes: Sequence[int], progress: Progress | None
    ) -> Iterator[Outcome]:
        if len(tasks) == 1:
            yield tasks[0](Execution(self.count, progress))
            return
        done = 0
        for are_small, run in groupby(batches(tasks, sizes, self.count), lambda own: own[1]):
            each, threads = (self.pool.map, 1) if are_small else (map, self.count)
            for outcomes in each(partial(run_batch, threads=threads), (own for own, _ in run)):
                done += len(outcomes)
                if progress:
                    progress(done / len(tasks))
                yield from outcomes
