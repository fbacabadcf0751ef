"""Exact, fast kernel regression and kernel ridge."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kernelts._core import VERSION
from kernelts.base.errors import DataError, KerneltsError, KerneltsWarning, UsageError
from kernelts.estimators import ESTIMATORS

if TYPE_CHECKING:
    from kernelts.api.functions import *  # noqa: F403

__version__ = VERSION
__all__ = ["DataError", "KerneltsError", "KerneltsWarning", "UsageError"]
__all__ += ["Result", "backtest", "forecast", "load", "table"]  # noqa: F405
__all__ += [kind.function for kind in ESTIMATORS.values()]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        # Loaded on first use, so that `kernelts --help` does not wait for NumPy.
        if name in __all__:
            return getattr(import_module("kernelts.api.functions"), name)
        if name == "sklearn":
            return import_module("kernelts.sklearn")
        raise AttributeError(f"module 'kernelts' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
