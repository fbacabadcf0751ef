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
from kernelts.base import libraries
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
_SECONDS_BETWEEN_CHECKS = 10
_QUEUED_PER_THREAD = 4
_SAME = "Install the same version everywhere."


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
            _check_versions(client)
            yield Cluster(client)


@dataclass(frozen=True)
class Cluster:
    client: Any

    def run(
        self, tasks: Sequence[Task[Outcome]], sizes: Sequence[int], progress: Progress | None
    ) -> Iterator[Outcome]:
        if not self._threads():
            say(["waiting for the cluster's first worker"])
            self.client.wait_for_workers(1)
            _check_versions(self.client)
        done = 0
        for future in self._submitted(tasks, sizes):
            outcomes = self._outcomes(future)
            done += len(outcomes)
            if progress:
                progress(done / len(tasks))
            yield from outcomes

    def _outcomes(self, future: Any) -> Any:
        while True:
            try:
                return future.result(_SECONDS_BETWEEN_CHECKS)
            except TimeoutError:
                # A worker that joined later may be unable to answer.
                _check_versions(self.client)
            except (ImportError, AttributeError):
                raise DataError(f"a worker cannot load kernelts {VERSION}. {_SAME}") from None

    def _submitted(self, tasks: Sequence[Task[Outcome]], sizes: Sequence[int]) -> Iterator[Any]:
        """Futures in order, of which only so many exist at a time as keep the workers busy."""
        waiting = deque[Any]()
        for batch, _ in batches(tasks, sizes, max(self._threads(), 2)):
            work = _Call(pickle.dumps(partial(run_batch, batch, threads=1)))
            waiting.append(self.client.submit(pickle.loads, pickle.dumps(work), pure=False))
            while len(waiting) > _QUEUED_PER_THREAD * max(self._threads(), 2):
                yield waiting.popleft()
        while waiting:
            yield waiting.popleft()

    def _threads(self) -> int:
        return sum(self.client.nthreads().values())


def _check_versions(client: Any) -> None:
    """By Dask's own call, which runs none of our code. Each task checks that of kernelts."""
    found = client.get_versions()
    workers = (("a worker", own) for own in found["workers"].values())
    for who, versions in (("the scheduler", found["scheduler"]), *workers):
        for name in ("python", "distributed"):
            _check_same(who, name, versions["packages"][name], found["client"]["packages"][name])


def _check_same(who: str, name: str, theirs: str, ours: str) -> None:
    if name == "python":
        theirs, ours = (".".join(version.split(".")[:2]) for version in (theirs, ours))
    if theirs != ours:
        name = {"python": "Python", "distributed": "Dask"}.get(name, name)
        raise DataError(f"{who} has {name} {theirs}, and this is {name} {ours}. {_SAME}")


@dataclass(frozen=True)
class _Call:
    """Does its work when it is unpickled. So no bytecode travels, which would crash a worker of
    another Python, and the scheduler imports nothing of ours."""

    work: bytes

    def __reduce__(self) -> tuple[Callable[[str, bytes], object], tuple[str, bytes]]:
        return _on_a_worker, (VERSION, self.work)


def _on_a_worker(version: str, work: bytes) -> object:
    _check_same("a worker", "kernelts", VERSION, version)
    libraries.load()
    return pickle.loads(work)()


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
