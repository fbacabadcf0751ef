"""Runs independent fits, such as groups or a backtest's windows, on this machine's threads."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from threading import Event
from typing import Protocol, TypeAlias, TypeVar

from kernelts.base.execution import Execution, Progress

Outcome = TypeVar("Outcome")
Task: TypeAlias = Callable[[Execution], Outcome]

# A larger fit keeps every thread busy by itself, and may need all the memory.
_SMALL_ROWS = 1_500
_ROWS_PER_BATCH = 3_000
_SECONDS_BETWEEN_REPORTS = 0.2


class Workers(Protocol):
    def run(
        self, tasks: Sequence[Task[Outcome]], sizes: Sequence[int], progress: Progress | None
    ) -> Iterator[Outcome]:
        """The outcomes in order. `sizes` has each task's number of rows."""


@contextmanager
def open_threads(threads: int) -> Iterator[Workers]:
    pool, closed = ThreadPoolExecutor(threads), Event()
    try:
        yield Threads(pool, threads, closed)
    finally:
        closed.set()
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


def run_batch(
    tasks: Sequence[Task[Outcome]], threads: int, progress: Progress | None = None
) -> list[Outcome]:
    return [task(Execution(threads, progress)) for task in tasks]


@dataclass(frozen=True)
class Threads:
    """Small fits run side by side in the core, which holds no interpreter lock."""

    pool: ThreadPoolExecutor
    count: int
    closed: Event

    def run(
        self, tasks: Sequence[Task[Outcome]], sizes: Sequence[int], progress: Progress | None
    ) -> Iterator[Outcome]:
        if len(tasks) == 1:
            yield tasks[0](Execution(self.count, progress))
            return
        done = 0

        def report(_: float | None = None) -> None:
            if progress:
                progress(done / len(tasks))

        for are_small, run in groupby(batches(tasks, sizes, self.count), lambda own: own[1]):
            alone = (run_batch(own, self.count, report) for own, _ in run)
            for outcomes in (
                self._side_by_side([own for own, _ in run], report) if are_small else alone
            ):
                done += len(outcomes)
                report()
                yield from outcomes

    def _side_by_side(
        self, each: Sequence[Sequence[Task[Outcome]]], report: Callable[[], None]
    ) -> Iterator[list[Outcome]]:
        """One task may be many windows, so it can be stopped, and the wait for it is reported."""
        waiting = [self.pool.submit(run_batch, own, 1, self._stop_if_closed) for own in each][::-1]
        while waiting:
            if wait(waiting[-1:], _SECONDS_BETWEEN_REPORTS).done:
                yield waiting.pop().result()
            report()

    def _stop_if_closed(self, _: float | None) -> None:
        if self.closed.is_set():
            raise CancelledError
