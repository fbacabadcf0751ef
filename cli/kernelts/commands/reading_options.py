"""The options that settle what a text file leaves ambiguous."""

import codecs
from dataclasses import dataclass
from typing import Annotated

from kernelts.commands.option_groups import option
from kernelts.errors import UsageError
from kernelts.models.arguments import COMMAND_LINE
from kernelts.tables.table import Conventions


@dataclass(frozen=True)
class ReadingOptions:
    separator: Annotated[
        str | None,
        option(
            "Reading",
            metavar="CHAR",
            help="The character between cells, or tab. Default: detected.",
        ),
    ] = None
    decimal_comma: Annotated[
        bool, option("Reading", "--decimal-comma", help="1,5 is one and a half. Default: detected.")
    ] = False
    decimal_point: Annotated[
        bool, option("Reading", "--decimal-point", help="1.5 is one and a half. Default: detected.")
    ] = False
    encoding: Annotated[
        str | None,
        option(
            "Reading",
            metavar="NAME",
            help="The text encoding. Default: UTF-8, UTF-16 or Windows-1252, detected.",
        ),
    ] = None
    skip_rows: Annotated[
        int | None,
        option(
            "Reading", metavar="N", help="The number of lines above the header. Default: detected."
        ),
    ] = None
    missing: Annotated[
        list[str] | None,
        option(
            "Reading",
            metavar="TOKEN",
            help="A further spelling of missing, such as -999. Repeatable.",
        ),
    ] = None
    date_format: Annotated[
        str | None,
        option(
            "Reading",
            metavar="FORMAT",
            help="How dates are written, such as %d/%m/%Y. Default: detected.",
        ),
    ] = None

    def conventions(self) -> Conventions:
        if self.decimal_comma and self.decimal_point:
            raise UsageError("--decimal-comma and --decimal-point contradict each other. Use one.")
        separator = "\t" if self.separator in ("tab", "\\t") else self.separator
        if separator is not None and (
            len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0'
        ):
            COMMAND_LINE.reject(
                "separator", separator, "one ASCII character other than a quote, or tab"
            )
        if self.skip_rows is not None:
            COMMAND_LINE.whole("skip_rows", self.skip_rows, 0, 10**9)
        if self.date_format is not None and "%" not in self.date_format:
            COMMAND_LINE.reject(
                "date_format", self.date_format, "in strftime codes, such as %d/%m/%Y"
            )
        if self.encoding is not None:
            try:
                "".encode(codecs.lookup(self.encoding).name)
            except (LookupError, ValueError):
                COMMAND_LINE.reject(
                    "encoding", self.encoding, "an encoding, such as latin-2 or shift-jis"
                )
        return Conventions(
            separator,
            self.encoding,
            self.skip_rows,
            self.decimal_comma if self.decimal_comma or self.decimal_point else None,
            self.missing or (),
            self.date_format,
        )
