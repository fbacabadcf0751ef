"""Standard error: lines of text, and a progress bar for work that turns out to be long."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from kernelts.base import interrupts
from kernelts.base.errors import printable
from kernelts.base.execution import Progress

_SHOWN_AFTER_SECONDS = 0.5
_CLEAR_AND_SHOW_CURSOR = b"\r\x1b[2K\x1b[?25h"


def say(lines: list[str]) -> None:
    # A closed standard error must not fail a run whose files are in place.
    with suppress(OSError):
        for line in lines:
            print(printable(line), file=sys.stderr, flush=True)


@contextmanager
def progress_bar(description: str, *, quiet: bool) -> Iterator[Progress | None]:
    """Gives a function that takes the share done, or None if the share cannot be known."""
    if quiet or not sys.stderr.isatty():
        yield None
        return
    started = time.monotonic()
    shown: list[Progress] = []

    def report(fraction: float | None) -> None:
        if not shown and time.monotonic() - started > _SHOWN_AFTER_SECONDS:
            shown.append(_show(description, stack))
        for update in shown:
            update(fraction)

    with ExitStack() as stack:
        yield report


def _show(description: str, stack: ExitStack) -> Progress:
    from rich.console import Console
    from rich.progress import Progress as Bar
    from rich.progress import TimeElapsedColumn

    bar = Bar(
        *Bar.get_default_columns(),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,
    )
    task = bar.add_task(description, total=None)
    # A signal can arrive in the middle of a write, when rich cannot be asked to stop.
    if bar.console.is_interactive:
        stack.enter_context(interrupts.always(partial(os.write, 2, _CLEAR_AND_SHOW_CURSOR)))
    stack.enter_context(bar)

    def update(fraction: float | None) -> None:
        bar.update(task, total=None if fraction is None else 1, completed=fraction, refresh=True)

    return update
