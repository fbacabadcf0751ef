"""`kernelts.table`, which sets results and sidecars side by side."""

import inspect
import os
from typing import Any

from kernelts.api.keywords import function
from kernelts.api.result import Result, Summary, issue_warnings
from kernelts.base.errors import UsageError
from kernelts.base.report import Caution, Report
from kernelts.render.files import Destination
from kernelts.workflows.comparison.earlier import Earlier
from kernelts.workflows.comparison.options import Comparison


def _table_call(given: dict[str, Any]) -> str:
    from kernelts.render.models.write import write_models

    options, fits = Comparison.of(given), given.get("fits", ())
    fits = fits if isinstance(fits, list | tuple) else [fits]
    if not fits or not all(isinstance(own, Result | str | os.PathLike) for own in fits):
        raise UsageError("fits must be a list of results, or of the paths of sidecars.")
    earlier = [
        own.as_earlier(f"fit {place}") if isinstance(own, Result) else Earlier.read(os.fspath(own))
        for place, own in enumerate(fits, 1)
    ]
    to = None if options.output is None else Destination(options.output, "output")
    text, remarks = write_models(earlier, options, to)
    issue_warnings(Report("", {}, [Caution("no_estimates", own) for own in remarks]))
    return Summary(text)


table = function(
    "table",
    f"{inspect.getdoc(Comparison)}\n\nThis is the command `table`. It returns the table's text.",
    _table_call,
    Comparison.declared(),
    {
        "fits": "A list of results, or of the paths of sidecars.",
        "output": "Also write the table here, as .tex, .md, .csv or .txt.",
    },
    ("fits",),
)
