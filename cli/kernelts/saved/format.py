"""What the writer and the reader of a model file agree on. The manual describes the format."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

FORMAT = 1
DESCRIPTION, CHECKSUM = b"kernelts", b"kernelts_sha256"
# The reading options, which apply to new rows as they would at the time of the fit.
READING = ("separator", "encoding", "skip_rows", "decimal_comma", "missing", "date_format")


def checksum(description: bytes, columns: Mapping[str, NDArray[Any]]) -> bytes:
    digest = hashlib.sha256(description)
    for name, values in columns.items():
        digest.update(name.encode() + np.asarray(values, "<f8").tobytes())
    return digest.hexdigest().encode()
