"""What a user asks of an estimator, whether by a command or by a Python function."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from kernelts.base.errors import UsageError
from kernelts.base.execution import default_threads
from kernelts.base.libraries import affordable_threads
from kernelts.base.limits import MAX_THREADS
from kernelts.base.options import Option, Options, option
from kernelts.base.values import as_given, whole
from kernelts.design.roles import OPTIONAL_ROLES, Roles, where_option
from kernelts.estimators.protocol import Estimator
from kernelts.tables.options import Reading


@dataclass(frozen=True, kw_only=True)
class Targets(Options):
    predict: Any = option(
        "Output", "FILE", "Give predictions for this table's rows instead of the fit.", as_given
    )
    grid: int | None = option(
        "Output",
        "N",
        "Give predictions at N even steps over each regressor's range.",
        whole(2, 10**18),
    )

    def checked(self) -> Self:
        if self.given >= {"predict", "grid"}:
            raise UsageError("--predict and --grid both give the rows to predict. Use one of them.")
        return self


@dataclass(frozen=True, kw_only=True)
class RowsToPredict(Options):
    where: tuple[str, ...] = where_option("Predict")


@dataclass(frozen=True, kw_only=True)
class Running(Options):
    keep_going: bool = option(
        "Groups", None, "Leave empty a group that cannot be fitted, or that the fit has not seen."
    )
    threads: int | None = option(
        "Running", "N", "Default: the cores that this process may use.", whole(1, MAX_THREADS)
    )
    scheduler: str | None = option(
        "Running",
        "ADDRESS",
        "Send the fits to a Dask cluster: its scheduler's address, or a scheduler file.",
    )
    quiet: bool = option(
        "Running", None, "Print only warnings and errors.", flags=("--quiet", "-q"), in_python=False
    )

    @cached_property
    def thread_count(self) -> int:
        return affordable_threads(self.threads or default_threads())


@dataclass(frozen=True)
class Request:
    estimator: Estimator
    roles: Roles
    targets: Targets
    reading: Reading
    running: Running

    @classmethod
    def of(cls, kind: type[Estimator], given: Mapping[str, Any]) -> Request:
        """Refuses all that can be refused before any data are read."""
        estimator, roles = kind.read(given).with_roles(Roles.of(given))
        estimator.check_roles(roles)
        roles = replace(roles, needs=estimator.order_needed)
        request = cls(estimator, roles, Targets.of(given), Reading.of(given), Running.of(given))
        if not roles.by:
            request.running.refuse_if_given("keep_going", "a single fit", "--by")
        if estimator.is_one_sided and request.targets.grid:
            raise UsageError(
                "--one-sided needs a time for each point, and --grid has none. "
                "Use --predict, whose rows count as later than the data."
            )
        return request


def options_of(kind: type[Estimator]) -> dict[str, Option]:
    """All that `Request.of` takes for this estimator."""
    absent = set(OPTIONAL_ROLES) - set(kind.roles)
    # Without a table, or a model, there are no contrasts.
    absent |= set() if kind.main_table else {"controls", "absorb", "effects_by"}
    absent |= set() if kind.main_table and kind.has_model else {"reference"}
    roles = {name: own for name, own in Roles.declared().items() if name not in absent}
    targets = Targets.declared() if kind.main_table and kind.has_model else {}
    return {**roles, **kind.declared(), **targets, **Reading.declared(), **Running.declared()}
