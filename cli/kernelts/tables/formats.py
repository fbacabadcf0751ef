"""The format of an output table, from its name and --format."""

from dataclasses import dataclass
from pathlib import PurePath

from kernelts.base.errors import UsageError, quoted

FORMATS = ("csv", "tsv", "parquet", "dta")
_BY_EXTENSION = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".dta": "dta",
}


@dataclass(frozen=True)
class Format:
    name: str
    compression: str | None = None

    @property
    def is_text(self) -> bool:
        return self.name in ("csv", "tsv")


def format_of(path: str, option: str, given: str | None, *, is_stream: bool) -> Format:
    name = PurePath(path.lower())
    compression = name.suffix[1:] if name.suffix in (".gz", ".zst") else None
    extension = PurePath(name.stem).suffix if compression else name.suffix
    implied = _BY_EXTENSION.get(extension)
    if given and implied and given != implied:
        raise UsageError(
            f"--format {given} contradicts the extension of {quoted(path)}. Drop one of them."
        )
    if not (given or implied or is_stream or extension in ("", ".txt")):
        or_format = ", or give --format" if option == "-o" else ""
        raise UsageError(
            f"{option} {quoted(path)} has the unknown extension {quoted(extension)}. "
            f"Use .csv, .tsv, .parquet or .dta{or_format}."
        )
    chosen = given or implied or "csv"
    if compression and chosen == "parquet":
        raise UsageError(f"Parquet compresses itself. Drop .{compression} from {quoted(path)}.")
    if compression and chosen == "dta":
        raise UsageError(
            f"Stata opens no compressed file. Drop .{compression} from {quoted(path)}."
        )
    return Format(chosen, compression)
