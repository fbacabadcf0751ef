"""The bytes of an input file or stream, decompressed within the limits."""

import gzip
import io
import mmap
import os
import re
import stat
import weakref
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, BinaryIO

from kernelts.base.errors import DataError, quoted
from kernelts.base.limits import FREELY_EXPANDED_BYTES, MAX_EXPANSION, MAX_INPUT_BYTES

_CHUNK = 1 << 22
_GZIP_MAGIC = b"\x1f\x8b"
# A frame of data, or a skippable one such as pzstd starts with.
_ZSTD_MAGIC = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")
_MAGIC_LENGTH = 4


class MappedFile(mmap.mmap):
    """A large file's bytes, uncopied. Its stream lets polars map the same file for itself."""

    stream: BinaryIO


Bytes = bytes | MappedFile
Read = Callable[[int], bytes]


def has_prefix(data: Bytes, prefix: bytes) -> bool:
    return data[: len(prefix)] == prefix


def label_of(path: str) -> str:
    return "standard input" if path == "-" else quoted(path)


@contextmanager
def opened(path: str) -> Iterator[io.BufferedReader]:
    """The path is taken literally, and `-` is standard input."""
    label = label_of(path)
    try:
        with open(0 if path == "-" else path, "rb", closefd=path != "-") as stream:
            if stream.isatty():
                raise DataError(f"{label} is a terminal. Pipe the data in, or name a file.")
            yield stream
    except IsADirectoryError:
        raise DataError(
            f"{label} is a folder. Name a file: only `kernelts ridge` with --landmarks or "
            "--rff-features reads a folder of Parquet files."
        ) from None
    except OSError as error:
        raise DataError(f"cannot read {label}: {error.strerror}. Check the path.") from None


def read_bytes(path: str) -> Bytes:
    with opened(path) as stream:
        status = os.fstat(stream.fileno())
        if stat.S_ISREG(status.st_mode):
            _check_size(status.st_size, label_of(path))
            return _mapped(stream) if status.st_size > _CHUNK and path != "-" else stream.read()
        content = io.BytesIO()
        while chunk := stream.read1(_CHUNK):
            content.write(chunk)
            _check_size(content.tell(), label_of(path))
        return content.getvalue()


def _mapped(stream: BinaryIO) -> Bytes:
    try:
        mapped = MappedFile(stream.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError:
        # Some network and FUSE file systems cannot map.
        return stream.read()
    mapped.stream = open(os.dup(stream.fileno()), "rb")  # noqa: SIM115
    weakref.finalize(mapped, mapped.stream.close)
    return mapped


def _check_size(size: int, label: str) -> None:
    if size > MAX_INPUT_BYTES:
        raise DataError(
            f"{label} is larger than the limit of {MAX_INPUT_BYTES >> 30} GiB. "
            "Keep only the rows and columns that you need."
        )


def decompress(data: Bytes, label: str) -> Bytes:
    if not (has_prefix(data, _GZIP_MAGIC) or _ZSTD_MAGIC.match(data)):
        return data
    compressed, content = io.BytesIO(data), io.BytesIO()
    read = decompressing(compressed.read, label)
    while chunk := read(_CHUNK):
        content.write(chunk)
        check_expansion(content.tell(), compressed.tell(), label, "decompress it first")
    return content.getvalue()


def check_expansion(size: int, compressed: int, label: str, fix: str) -> None:
    _check_size(size, label)
    if size > max(FREELY_EXPANDED_BYTES, MAX_EXPANSION * compressed):
        raise DataError(
            f"{label} expands past {FREELY_EXPANDED_BYTES >> 20} MiB and past the limit "
            f"of {MAX_EXPANSION} times its size. If you trust it, {fix}."
        )


def decompressing(raw: Read, label: str) -> Read:
    """Reads what `raw` reads, decompressed if it is gzip or Zstandard."""
    source: Any = _Peeked(raw(_MAGIC_LENGTH), raw)
    damage: tuple[type[Exception], ...] = (OSError, EOFError, zlib.error)
    inner: Read = source.read
    if source.start.startswith(_GZIP_MAGIC):
        inner = gzip.GzipFile(fileobj=source, mode="rb").read
    elif _ZSTD_MAGIC.match(source.start):
        from kernelts.tables import zstandard

        inner, damage = zstandard.ZstdFile(source).read, (*damage, zstandard.ZstdError)

    def read(size: int) -> bytes:
        try:
            return inner(size)
        except damage as error:
            raise DataError(f"{label} is damaged or cut short ({error}). Fetch it again.") from None

    return read


@dataclass
class _Peeked:
    """A stream whose `start` has been read already."""

    start: bytes
    rest: Read

    def read(self, size: int) -> bytes:
        own, self.start = self.start[:size], self.start[size:]
        return own + self.rest(size - len(own))

    def seekable(self) -> bool:
        return False
