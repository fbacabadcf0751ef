"""Times kernelts beside its peers, with accuracy and peak memory, and prints Markdown tables.

Run `make benchmark` with nothing else running, or name the sections that you want. A peer that is
not installed is shown as not run.
"""

import argparse
import timeit
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import command_speed
import default_speed
import ridge_speed
import semiparametric_speed
import smoother_speed

SECTIONS: dict[str, Callable[[], Iterator[ridge_speed.Row]]] = {
    "defaults": default_speed.peer_rows,
    "dependent": default_speed.dependent_rows,
    "many-regressors": default_speed.many_regressor_rows,
    "many-rows": default_speed.many_row_rows,
    "smoother": smoother_speed.peer_rows,
    "ridge": ridge_speed.rows,
    "commands": command_speed.rows,
    "auto": smoother_speed.auto_rows,
    "bands": smoother_speed.band_rows,
    "semiparametric": semiparametric_speed.rows,
    **{f"growth-{k}": partial(smoother_speed.growth_rows, k) for k in (1, 2, 3)},
}
HEADER = "| Work | kernelts | Against | Its cost | Ratio | Accuracy |\n" + "|---" * 6 + "|"


def matrix_product_rate(size: int = 2000) -> float:
    matrix = np.random.default_rng(0).standard_normal((size, size))
    return 2 * size**3 / min(timeit.repeat(lambda: matrix @ matrix.copy(), number=1)) / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="|".join(SECTIONS))
    sections = parser.parse_args().sections or list(SECTIONS)
    if unknown := set(sections) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(sorted(unknown))}")
    for section in sections:
        print(f"{section}\n\n{HEADER}")
        for row in SECTIONS[section]():
            print(f"| {' | '.join(row.cells())} |", flush=True)
        print()
    print(f"NumPy multiplies matrices at {matrix_product_rate():.0f} GFLOP/s here.")


if __name__ == "__main__":
    main()
