"""Writes the sidecar, and reads the bandwidths back from one."""

import json
import math
from dataclasses import dataclass
from typing import Any

from kernelts import __version__
from kernelts.errors import DataError
from kernelts.output.report import Report
from kernelts.tables.source import label_of, read_bytes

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


@dataclass(frozen=True)
class SavedBandwidths:
    label: str
    by_term: dict[str, float]
    # The settings that give the bandwidths their meaning, by option name.
    settings: dict[str, Any]


def read_bandwidths(path: str) -> SavedBandwidths:
    label = label_of(path)
    data = read_bytes(path)
    try:
        saved = json.loads(data[:])
        if saved["schema_version"] > SCHEMA_VERSION:
            raise DataError(f"{label} was written by a newer kernelts. Upgrade to read it.")
        by_term = {
            str(term): float(h) for term, h in zip(saved["x"], saved["bandwidth"], strict=True)
        }
        if not all(0 < h < math.inf for h in by_term.values()):
            raise ValueError
        settings = {
            "kind": saved["kind"],
            "kernel": saved["kernel"],
            "time_unit": saved.get("time_unit"),
        }
    except DataError:
        raise
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        raise DataError(
            f"{label} holds no usable bandwidths. --bandwidth-from takes the JSON that "
            "`kernelts smooth` or `kernelts select-bandwidth` wrote."
        ) from None
    return SavedBandwidths(label, by_term, settings)
