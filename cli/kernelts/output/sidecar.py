"""Encodes the sidecar."""

import json
import math

from kernelts import __version__
from kernelts.output.report import Report

SCHEMA_VERSION = 1


def encode_sidecar(command: str, report: Report) -> bytes:
    content = {
        "schema_version": SCHEMA_VERSION,
        "kernelts_version": __version__,
        "command": command,
        **{key: _strict(value) for key, value in report.sidecar.items()},
        "warnings": [{"code": code, "message": message} for code, message in report.warnings],
    }
    text = json.dumps(content, indent=2, allow_nan=False, ensure_ascii=False)
    # A path need not be valid Unicode. Its stray bytes become JSON escapes.
    return f"{text}\n".encode(errors="backslashreplace")


def _strict(value: object) -> object:
    return None if isinstance(value, float) and not math.isfinite(value) else value
