"""Runs tasks on a Dask cluster. Only --scheduler imports this."""

import logging
import os
import pickle
import re
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from kernelts._core import VERSION
from kernelts.base.errors import DataError, KerneltsError, UsageError, quoted
from kernelts.base.execution import Progress
from kernelts.base.terminal import say
from kernelts.workflows.workers.threads import Outcome, Task, batches, run_batch

try:
    import distributed
except ImportError:
    raise DataError(
        "--scheduler needs Dask. Install it with: pip install 'dask[distributed]'"
    ) from None

_SECONDS_TO_CONNECT = 5
_QUEUED_PER_THREAD = 4


@contextmanager
def connect(scheduler: str) -> Iterator["Cluster"]:
    if os.path.isfile(scheduler):
        place = {"scheduler_file": scheduler}
    elif re.search(r".:[0-9]{1,5}$", scheduler):
        place = {"address": scheduler}
    else:
        raise UsageError(
            f"--scheduler {quoted(scheduler)} is neither an address, such as tcp://host:8786, "
            "nor a file. If the scheduler is still starting, wait for its file."
        )
    for name in ("distributed", "tornado"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    dask: Any = distributed
    with warnings.catch_warnings(action="ignore"):
        try:
            client = dask.Client(**place, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
        except (OSError, ValueError, LookupError, TypeError, RuntimeError, AssertionError):
            raise DataError(
                f"cannot reach a Dask scheduler through {quoted(scheduler)}. Check the address "
                "and that it runs, or drop --scheduler to work on this machine."
            ) from None
        with client, _explaining():
            for outcome in client.run(_guarded(), VERSION, None, on_error="ignore").values():
                _unpacked(outcome)
            yield Cluster(client)


@dataclass(frozen=True)
class Cluster:
    client: Any

    def run(
        self, tasks: Sequence[Task[Outcome]], sizes: Sequence[int], progress: Progress | None
    ) -> Iterator[Outcome]:
        if not self._threads():
            say(["waiting for the cluster's first worker"])
        done = 0
        for future in self._submitted(tasks, sizes):
            outcomes = _unpacked(future.result())
            done += len(outcomes)
            if progress:
                progress(done / len(tasks))
            yield from outcomes

    def _submitted(self, tasks: Sequence[Task[Outcome]], sizes: Sequence[int]) -> Iterator[Any]:
        """Futures in order, of which only so many exist at a time as keep the workers busy."""
        waiting = deque[Any]()
        for batch, _ in batches(tasks, sizes, max(self._threads(), 2)):
            work = pickle.dumps(partial(run_batch, batch, threads=1))
            waiting.append(self.client.submit(_guarded(), VERSION, work, pure=False))
            while len(waiting) > _QUEUED_PER_THREAD * max(self._threads(), 2):
                yield waiting.popleft()
        while waiting:
            yield waiting.popleft()

    def _threads(self) -> int:
        return sum(self.client.nthreads().values())


def _guarded() -> Callable[[str, bytes | None], tuple[str | None, object]]:
    # A nested function travels as its code, so it runs even where kernelts differs or is absent.
    def kernelts_task(version: str, work: bytes | None) -> tuple[str | None, object]:
        try:
            from kernelts._core import VERSION as own
        except ImportError:
            return None, None
        return own, pickle.loads(work)() if work and own == version else None

    return kernelts_task


def _unpacked(outcome: tuple[str | None, Any]) -> Any:
    version, value = outcome
    if version != VERSION:
        found = "no kernelts" if version is None else f"kernelts {version}"
        raise DataError(
            f"a worker has {found}, and this is kernelts {VERSION}. "
            "Install the same version everywhere."
        )
    return value


@contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except KerneltsError:
        raise
    except distributed.KilledWorker:
        raise DataError(
            "the same task ended several workers in turn. Give the workers more memory."
        ) from None
    except (CancelledError, OSError, distributed.client.ClosedClientError) as error:
        raise DataError(
            f"lost the Dask scheduler ({type(error).__name__}). Start it again, and rerun."
        ) from None
