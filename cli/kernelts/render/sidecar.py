"""Encodes the sidecar."""

import json
from functools import partial
from typing import Any

from kernelts._core import VERSION
from kernelts.base.report import SCHEMA_VERSION, Report
from kernelts.base.spelling import in_shell


def encode_sidecar(command: str, report: Report) -> bytes:
    content = {
        "schema_version": SCHEMA_VERSION,
        "kernelts_version": VERSION,
        "command": command,
        **report.record(in_shell),
    }
    encode = partial(json.dumps, allow_nan=False, ensure_ascii=False)
    groups: Any = content.pop("groups", None)
    text = encode(content, indent=2)
    if groups:
        # A line for each suits grep, and is far quicker to encode than an indented block.
        lines = ",\n    ".join(map(encode, groups))
        text = f'{text[:-2]},\n  "groups": [\n    {lines}\n  ]\n}}'
    # A path need not be valid Unicode. Its stray bytes become JSON escapes.
    return f"{text}\n".encode(errors="backslashreplace")
