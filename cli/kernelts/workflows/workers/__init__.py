"""Where independent fits run: on threads here, or on a Dask cluster."""

from contextlib import AbstractContextManager

from kernelts.workflows.workers.threads import Workers, open_threads

__all__ = ["Workers", "open_workers"]


def open_workers(scheduler: str | None, threads: int) -> AbstractContextManager[Workers]:
    if scheduler is None:
        return open_threads(threads)
    from kernelts.workflows.workers.dask import connect

    return connect(scheduler)
