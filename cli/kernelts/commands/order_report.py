"""Warnings that the order of a file's rows may have misled a default."""

import numpy as np

from kernelts.commands.model import Fit
from kernelts.design.file_order import is_time_name
from kernelts.errors import quoted
from kernelts.output.report import Report

# Errors that amount to fewer independent rows than this could as well be the mean.
_FEW_INDEPENDENT_ROWS = 5


def warn_of_order(report: Report, fit: Fit) -> None:
    design, sample = fit.design, fit.sample
    if sample.layout.arrangement != "as_found" or len(sample.unit_sizes) > 1:
        return
    ratio = (fit.result.get("dependence") or {}).get("long_run_variance_ratio") or 0
    is_persistent = len(sample.used) < _FEW_INDEPENDENT_ROWS * ratio
    for column, term in design.continuous.items():
        is_date = design.dates(column) is not None
        if not (is_date or (is_persistent and not is_time_name(term.column))):
            continue
        values, name = sample.x[sample.used, column], quoted(term.name)
        is_sorted = (np.diff(values) >= 0).all() or (np.diff(values) <= 0).all()
        if is_date and not is_sorted and len(np.unique(values)) == len(values):
            message = (
                f"the dates in {name} are out of order, which hides any serial correlation. "
                "Give --time if the rows are a series, and --independent if they are not."
            )
            report.warnings.append(("doubtful_order", message))
        elif is_sorted and not is_date:
            message = (
                f"the rows are sorted by {name}, and most of the variation along it was taken for "
                "persistent errors. Give --independent if the rows are not a series, and --time "
                "if they are."
            )
            report.warnings.append(("doubtful_order", message))
