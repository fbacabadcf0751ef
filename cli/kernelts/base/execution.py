"""The threads and the progress report of a call into the core."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from kernelts import _core

# Takes the share done, or None if the share cannot be known.
Progress: TypeAlias = Callable[[float | None], None]


@dataclass(frozen=True)
class Execution:
    threads: int
    progress: Progress | None = None


def default_threads() -> int:
    # OpenMP allows a list, with a count for each level of nesting.
    limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    cores = _core.available_cores()
    return min(cores, int(limit)) if limit.isdecimal() and int(limit) > 0 else cores
