"""The Python functions. Each model's module lists its own in `__all__`."""

from kernelts.api.ridge import *  # noqa: F403
from kernelts.api.semiparametric import *  # noqa: F403
from kernelts.api.smoother import *  # noqa: F403
