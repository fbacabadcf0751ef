import numpy as np

from kernelts import krls
from support import close


def test_repeated_rows_give_the_fit_of_one_copy():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(150, 2))
    y = np.sin(2 * x[:, 0]) + x[:, 1] / 2 + 0.3 * rng.normal(size=150)
    once, twice = krls(x, y), krls(np.tile(x, (2, 1)), np.tile(y, 2))
    close(twice["lambda"], 2 * once["lambda"])
    # The standard deviations, with divisor n - 1, differ by a sixth of a percent.
    close(twice["fitted"][:150], once["fitted"], 5e-3)
