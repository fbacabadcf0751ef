"""Names for the types that all layers share. They load without NumPy."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Floats: TypeAlias = "NDArray[np.float64]"
Rows: TypeAlias = "NDArray[np.int64]"
Flags: TypeAlias = "NDArray[np.bool_]"
# By name, with a value for each row, and NaN where there is none.
Columns: TypeAlias = "dict[str, Floats]"
# Entries that JSON can hold, named as in the sidecar.
Record: TypeAlias = Mapping[str, Any]
