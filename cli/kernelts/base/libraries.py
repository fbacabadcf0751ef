"""Loads polars, and refuses a machine on which it or Arrow would crash."""

import os
import resource
import warnings
from contextlib import suppress

from kernelts.base.errors import DataError

# In bytes of address space: what the libraries take when all are loaded, with one thread.
_NEEDED = 750e6
# So much more buys a thread, or an arena for malloc. Either takes about 70 MB; data need the rest.
_PER_THREAD, _PER_ARENA = 200e6, 1e9
_M_ARENA_MAX = -8


def affordable_threads(wanted: int) -> int:
    spare = _spare_address_space()
    return wanted if spare is None else min(wanted, 1 + int(spare // _PER_THREAD))


def load_for_command(threads: int) -> None:
    if (spare := _spare_address_space()) is not None:
        _limit_arenas(1 + int(spare // _PER_ARENA))
    # NumPy does no linear algebra here, and its idle threads would spin beside ours.
    os.environ.update(
        OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS=str(threads), POLARS_MAX_THREADS=str(threads)
    )
    # The user's choice of a window system does not concern a file.
    os.environ.pop("MPLBACKEND", None)
    load()


def load() -> None:
    if _spare_address_space() is not None:
        # Arrow's own allocator reserves a gigabyte at once.
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Missing required CPU features", RuntimeWarning)
        try:
            import polars  # noqa: F401
        except RuntimeWarning:
            raise DataError(
                "this processor lacks instructions that polars needs, such as AVX2. "
                "Install its build for older ones with: pip install 'polars[rtcompat]'"
            ) from None


def _spare_address_space() -> float | None:
    """None without `ulimit -v`."""
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    if limit == resource.RLIM_INFINITY:
        return None
    if limit < _NEEDED:
        raise DataError(
            f"ulimit -v allows {limit / 1e6:,.0f} MB, and kernelts needs {_NEEDED / 1e6:,.0f} MB "
            "before it reads any data. Raise the limit."
        )
    return limit - _NEEDED


def _limit_arenas(count: int) -> None:
    """glibc would reserve 64 MiB for each thread. Other C libraries have no such setting."""
    import ctypes

    with suppress(AttributeError):
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, min(count, 1024))
