"""Ends the program promptly on a signal, leaving no temporary file."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

# Batch systems send the later ones when a job's time is running out.
HANDLED = (
    *(signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT),
    *(signal.SIGXCPU, signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM),
)
_ALWAYS_HANDLED = (signal.SIGINT, signal.SIGTERM)

_clean_ups: list[Callable[[], object]] = []
_postponed: list[int] = []


class ClosedPipe(Exception):
    """The reader of an output has gone. Typer would turn a BrokenPipeError into exit 1."""


def install() -> None:
    """Call again after importing polars, which takes SIGINT for itself."""
    _handle(_leave)


def postpone() -> None:
    """From here the run finishes, so that its files are replaced all together."""
    _handle(_postponed.append)


def leave_if_signalled() -> None:
    for number in _postponed:
        _leave(number)


def _handle(handler: Callable[[int], None]) -> None:
    for number in HANDLED:
        # One that the caller ignores, as nohup does, stays so.
        if number in _ALWAYS_HANDLED or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda number, _frame: handler(number))


def _leave(number: int) -> NoReturn:
    # No exception is raised, because a library could catch it, and workers are not waited for.
    for clean_up in reversed(_clean_ups):
        with suppress(Exception):
            clean_up()
    # A shell goes on with its loop unless the program has died of the signal itself.
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    # The first process of a container cannot die in that way.
    os._exit(128 + number)


@contextmanager
def always(clean_up: Callable[[], object]) -> Iterator[None]:
    """Runs `clean_up` when the block ends, or when a signal ends the program."""
    _clean_ups.append(clean_up)
    try:
        yield
    finally:
        clean_up()
        _clean_ups.remove(clean_up)
