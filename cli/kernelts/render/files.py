"""Outputs that appear whole or not at all."""

import os
import re
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import BinaryIO

from kernelts.base import interrupts
from kernelts.base.errors import DataError, UsageError, quoted
from kernelts.render.privacy import allowed_mode

Writer = Callable[[BinaryIO], object]
_DESCRIPTOR = re.compile(r"-|/dev/stdout|(/dev/stderr)|/(?:dev|proc/self)/fd/([0-9]{1,9})")


@dataclass(frozen=True)
class Destination:
    """A path, with `-` for standard output, and the option that named it."""

    path: str
    option: str

    @property
    def label(self) -> str:
        return "standard output" if self.path == "-" else quoted(self.path)

    @property
    def descriptor(self) -> int | None:
        """Set for an open descriptor, which may lead to a file that is not ours to replace."""
        match = _DESCRIPTOR.fullmatch(self.path)
        return match and int(match[2] or (2 if match[1] else 1))

    @property
    def is_stream(self) -> bool:
        special = os.path.exists(self.path) and not os.path.isfile(self.path)
        return self.descriptor is not None or special


@dataclass(frozen=True)
class Output:
    to: Destination
    write: Writer
    # If set, the file is no more readable than any of these.
    as_private_as: Sequence[str] | None = None


def _identity(path: str | int) -> object:
    """Equal for two names of one file, and None for a device such as /dev/null."""
    try:
        status = os.stat(path)
    except OSError:
        return os.path.realpath(path) if isinstance(path, str) else path
    return None if stat.S_ISCHR(status.st_mode) else (status.st_dev, status.st_ino)


def check_destinations(destinations: Sequence[Destination], inputs: Sequence[str]) -> None:
    """Everything that can be known before the computation."""
    read = {
        _identity(0 if path == "-" else path) for path in inputs if path != "-" or os.path.isfile(0)
    }
    written: dict[object, Destination] = {}
    for destination in destinations:
        name = f"{destination.option} {quoted(destination.path)}"
        if not destination.path:
            raise UsageError(f"{destination.option} is empty. Give it a path.")
        descriptor = destination.descriptor
        identity = _identity(destination.path if descriptor is None else descriptor)
        if identity is not None and identity in read:
            raise UsageError(f"{name} would overwrite an input. Write to another file.")
        if identity is not None and identity in written:
            other = written[identity].option
            raise UsageError(f"{name} is also the destination of {other}. Give each its own file.")
        written[identity] = destination
        if os.path.isdir(destination.path) or destination.path.endswith(os.sep):
            raise DataError(f"{name} is a folder. Name a file in it.")
        if not destination.is_stream:
            _check_writable(destination)


def _check_writable(destination: Destination) -> None:
    temporary = _temporary_beside(destination)
    with _explaining(destination), interrupts.always(lambda: _remove([temporary])):
        open(temporary, "xb").close()
        with suppress(FileNotFoundError):
            os.close(os.open(destination.path, os.O_WRONLY))


def write_all(
    outputs: Sequence[Output], before_renaming: Callable[[], None] = lambda: None
) -> None:
    """Writes every output, then puts the files in place in the order given.

    The sidecar comes first and the main table last. If the run is killed between two renames, the
    old table is older than the new sidecar, and make sees that the job is still to be done.
    """
    files = [(own, _temporary_beside(own.to)) for own in outputs if not own.to.is_stream]
    streams = [own for own in outputs if own.to.is_stream]
    temporaries = [temporary for _, temporary in files]
    with interrupts.always(lambda: _remove(temporaries)):
        # A sidecar may tell of what only the writing of the table has shown.
        for output, temporary in reversed(files):
            with _explaining(output.to), _created(temporary, output) as stream:
                output.write(stream)
                stream.flush()
                os.fsync(stream.fileno())
        for output in streams:
            descriptor = output.to.descriptor
            target = output.to.path if descriptor is None else descriptor
            with _explaining(output.to), open(target, "wb", closefd=descriptor is None) as stream:
                output.write(stream)

        before_renaming()
        _give_one_time(temporaries)
        for output, temporary in files:
            with _explaining(output.to):
                os.replace(temporary, os.path.realpath(output.to.path))


def _created(temporary: str, output: Output) -> BinaryIO:
    """With the group and the permissions of the file that it replaces, or with the usual ones."""
    is_new = not os.path.exists(output.to.path)
    if is_new and output.as_private_as is None:
        return open(temporary, "xb")
    # An empty file shows the usual mode. Someone may hold it open, so it is made anew.
    open(temporary, "xb").close()
    model = os.stat(temporary if is_new else output.to.path)
    os.remove(temporary)
    descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    with suppress(OSError):
        os.fchown(descriptor, -1, model.st_gid)
    mode, group = stat.S_IMODE(model.st_mode), os.fstat(descriptor).st_gid
    if group != model.st_gid:
        # Another group gets no more than everyone has.
        mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    if output.as_private_as is not None:
        mode &= allowed_mode(output.as_private_as, temporary, group)
    # Some network file systems have no modes.
    with suppress(OSError):
        os.fchmod(descriptor, mode)
    return open(descriptor, "wb")


def _give_one_time(paths: Sequence[str]) -> None:
    """So that make finds none of a run's files older than another."""
    latest = max((os.stat(path).st_mtime_ns for path in paths), default=0)
    for path in paths:
        with suppress(OSError):
            os.utime(path, ns=(latest, latest))


def _temporary_beside(destination: Destination) -> str:
    folder = os.path.dirname(os.path.realpath(destination.path))
    return os.path.join(folder, f".kernelts-{os.urandom(8).hex()}.tmp")


def _remove(paths: Sequence[str]) -> None:
    for path in paths:
        with suppress(OSError):
            os.remove(path)


@contextmanager
def _explaining(destination: Destination) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise interrupts.ClosedPipe from None
    except OSError as error:
        reason = (
            "its folder does not exist" if isinstance(error, FileNotFoundError) else error.strerror
        )
        raise DataError(
            f"cannot write {destination.label}: {reason or error}. "
            f"Put that right, or give {destination.option} another place."
        ) from None
