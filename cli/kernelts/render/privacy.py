"""The permissions of a file that must be no more readable than the data that it was made from."""

import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

_OWNER, _GROUP, _OTHERS = stat.S_IRWXU, stat.S_IRWXG, stat.S_IRWXO


def allowed_mode(sources: Sequence[str], target: str, group: int) -> int:
    """The bits that `target` may have, if it belongs to `group`. Without sources, such as for a
    frame or a pipe, nothing shows who else may read the data."""
    mode = _OWNER | _GROUP | _OTHERS if sources else _OWNER
    for source in sources:
        mode &= _OWNER | _shared_bits(source, target, group)
    return mode


def _shared_bits(source: str, target: str, group: int) -> int:
    path = Path(os.path.realpath("/dev/stdin" if source == "-" else source))
    # A folder that encloses both guards both.
    folders = set(path.parents) - set(Path(os.path.realpath(target)).parents)
    try:
        bits = _open_to(path, stat.S_IRGRP, stat.S_IROTH, group) if path.is_file() else 0
        for folder in folders:
            bits &= _open_to(folder, stat.S_IXGRP, stat.S_IXOTH, group)
    except OSError:
        return 0
    return bits


def _open_to(path: Path, group_bit: int, others_bit: int, group: int) -> int:
    status = path.stat()
    by_group, by_others = bool(status.st_mode & group_bit), bool(status.st_mode & others_bit)
    # An access control list may shut out users whom the mode lets in.
    with suppress(OSError, AttributeError):
        if "system.posix_acl_access" in os.listxattr(path):
            return 0
    if by_group and by_others:
        return _GROUP | _OTHERS
    return _GROUP if by_group and status.st_gid == group else 0
