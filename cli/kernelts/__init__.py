"""Exact, fast kernel regression and kernel ridge."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kernelts._core import VERSION
from kernelts.errors import DataError, KerneltsError, UsageError

if TYPE_CHECKING:
    from kernelts.api import (
        kernel_regression,
        kernel_ridge,
        krls,
        partial_linear,
        single_index,
        varying_coef,
    )

__version__ = VERSION
__all__ = [
    "DataError",
    "KerneltsError",
    "UsageError",
    "kernel_regression",
    "kernel_ridge",
    "krls",
    "partial_linear",
    "single_index",
    "varying_coef",
]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `kernelts --help` does not wait for NumPy.
    if name in __all__:
        return getattr(import_module("kernelts.api"), name)
    raise AttributeError(f"module 'kernelts' has no attribute {name!r}")
