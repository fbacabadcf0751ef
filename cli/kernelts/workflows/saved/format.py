"""What the writer and the reader of a model file agree on. The manual describes the format."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

FORMAT = 2
DESCRIPTION, CHECKSUM = b"kernelts", b"kernelts_sha256"


def checksum(description: bytes, columns: Mapping[str, NDArray[Any]]) -> bytes:
    digest = hashlib.sha256(description)
    for name, values in columns.items():
        digest.update(name.encode() + np.asarray(values, "<f8").tobytes())
    return digest.hexdigest().encode()
