"""Ends the program promptly on a signal, leaving no temporary file."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

_clean_ups: list[Callable[[], object]] = []


class ClosedPipe(Exception):
    """The reader of an output has gone. Typer would turn a BrokenPipeError into exit 1."""


def install() -> None:
    """Call again after importing polars, which takes SIGINT for itself."""
    handled = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        handled.append(signal.SIGHUP)
    for number in handled:
        signal.signal(number, lambda number, _frame: _leave(number))


def ignore() -> None:
    """From here the run finishes, so that its files are replaced all together."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)


def _leave(signal_number: int) -> NoReturn:
    # No exception is raised, because a library could catch it, and workers are not waited for.
    for clean_up in reversed(_clean_ups):
        with suppress(Exception):
            clean_up()
    os._exit(128 + signal_number)


@contextmanager
def always(clean_up: Callable[[], object]) -> Iterator[None]:
    """Runs `clean_up` when the block ends, or when a signal ends the program."""
    _clean_ups.append(clean_up)
    try:
        yield
    finally:
        clean_up()
        _clean_ups.remove(clean_up)
