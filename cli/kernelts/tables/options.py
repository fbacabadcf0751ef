"""The options that settle what a file leaves ambiguous."""

import codecs
from dataclasses import dataclass
from typing import Self

from kernelts.base.errors import UsageError, quoted
from kernelts.base.options import Options, option
from kernelts.base.values import Unsuitable, text, whole
from kernelts.tables.table import Conventions


def _separator(value: object) -> str:
    own = "\t" if value in ("tab", "\\t") else text(value)
    if len(own) != 1 or not own.isascii() or own in '"\r\n\0':
        raise Unsuitable("one ASCII character other than a quote, or tab")
    return own


def _encoding(value: object) -> str:
    try:
        "".encode(codecs.lookup(text(value)).name)
    except (LookupError, ValueError):
        raise Unsuitable("an encoding, such as latin-2 or shift-jis") from None
    return text(value)


def _sheet(value: object) -> str:
    return str(value) if isinstance(value, int) else text(value)


def _date_format(value: object) -> str:
    if "%" not in text(value):
        raise Unsuitable("in strftime codes, such as %d/%m/%Y")
    return text(value)


@dataclass(frozen=True, kw_only=True)
class Reading(Options):
    separator: str | None = option(
        "Reading", "CHAR", "The character between cells, or tab. Default: detected.", _separator
    )
    decimal_comma: bool = option("Reading", None, "1,5 is one and a half. Default: detected.")
    decimal_point: bool = option("Reading", None, "1.5 is one and a half. Default: detected.")
    encoding: str | None = option(
        "Reading",
        "NAME",
        "The text encoding. Default: UTF-8, UTF-16 or Windows-1252, detected.",
        _encoding,
    )
    skip_rows: int | None = option(
        "Reading", "N", "The number of lines above the header. Default: detected.", whole(0)
    )
    skip_after_header: int | None = option(
        "Reading",
        "N",
        "The number of rows between the header and the data. Default: detected.",
        whole(0),
    )
    sheet: str | None = option(
        "Reading",
        "NAME",
        "A workbook's sheet, by name or number. Default: the first with the model's columns.",
        _sheet,
    )
    missing: tuple[str, ...] = option(
        "Reading", "TOKEN", "A further spelling of missing, such as -999.", repeats=True
    )
    not_missing: tuple[str, ...] = option(
        "Reading", "TOKEN", "A value that only looks missing, such as NA or 999.", repeats=True
    )
    date_format: str | None = option(
        "Reading",
        "FORMAT",
        "How dates are written, such as %d/%m/%Y. Default: detected.",
        _date_format,
    )

    def checked(self) -> Self:
        if self.decimal_comma and self.decimal_point:
            raise UsageError("--decimal-comma and --decimal-point contradict each other. Use one.")
        for token in sorted(set(self.missing) & set(self.not_missing)):
            raise UsageError(f"--missing and --not-missing both name {quoted(token)}. Keep one.")
        return self

    @property
    def conventions(self) -> Conventions:
        is_comma = self.decimal_comma if self.decimal_comma or self.decimal_point else None
        return Conventions(
            self.separator,
            self.encoding,
            self.skip_rows,
            is_comma,
            self.missing,
            self.date_format,
            self.not_missing,
            self.skip_after_header,
            self.sheet,
        )
