"""Errors for users, and the quoting that keeps their text from breaking a message."""

from collections.abc import Iterable
from itertools import islice

from kernelts.base.spelling import in_python

_LONGEST_QUOTE = 200


class KerneltsError(ValueError):
    """Says what is wrong, the offending value, and the fix."""

    exit_code = 1

    @property
    def text(self) -> str:
        """The message as it was written, with flags for the options."""
        return super().__str__()

    def __str__(self) -> str:
        return in_python(self.text)


class DataError(KerneltsError):
    """The data, a file or a limit prevents the job."""


class UsageError(KerneltsError):
    """The options are wrong or in conflict."""

    exit_code = 2


class StrictError(KerneltsError):
    """A warning was raised under --strict."""

    exit_code = 3


class KerneltsWarning(UserWarning):
    """A fit may not be what was wanted. Its `code` is that of the sidecar."""

    code = ""


def printable(text: str) -> str:
    """The text on one line, with control characters written as escapes."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def quoted(value: object) -> str:
    text = str(value)
    return f"'{printable(text[:_LONGEST_QUOTE])}{'...' if len(text) > _LONGEST_QUOTE else ''}'"


def listed(values: Iterable[object], most: int = 8) -> str:
    shown = [quoted(value) for value in islice(values, most + 1)]
    return ", ".join(shown if len(shown) <= most else [*shown[:most], "..."])


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
