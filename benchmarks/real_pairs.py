"""The defaults on real cross-sections, beside mgcv's `s(x, k = 20)` by REML.

Each has its held-out error over five folds: squared error, or deviance under a link.
Usage: real_pairs.py [PLOT]
"""

import sys
import warnings

import numpy as np
from scipy.special import xlogy

import kernelts
import mgcv
import pairs

warnings.simplefilter("ignore", kernelts.KerneltsWarning)
IN_R = """
    k <- min(20, length(unique(d$x)) %/% 2 + 1); p <- numeric(nrow(d))
    fit <- function(rows) gam(y ~ s(x, k = k), data = rows, method = 'REML', family = {})
    for (f in 0:4) p[d$fold == f] <- predict(fit(d[d$fold != f, ]), d[d$fold == f, ], 'response')
    c(sum(fit(d)$edf), p)
"""
LOSSES = {
    "gaussian": lambda y, mean: (y - mean) ** 2,
    "binomial": lambda y, mean: -xlogy(y, mean) - xlogy(1 - y, 1 - mean),
    "poisson": lambda y, mean: xlogy(y, y / mean) - y + mean,
}
LISTINGS = {"gaussian": pairs.MEANS, "binomial": pairs.BINARY, "poisson": pairs.COUNTS}


def in_mgcv(family, rows):
    """Its degrees of freedom, and its held-out predictions."""
    found = mgcv.run(rows, IN_R.format(family))
    return (found[0], np.array(found[1:])) if found else (np.nan, np.nan)


def held_out(family, rows):
    """A row without a prediction gets the mean."""
    predicted = np.empty(len(rows))
    for fold in range(5):
        known, new = rows[rows.fold != fold], rows[rows.fold == fold]
        fit = kernelts.kernel_regression(known.x, known.y, x_test=new.x, family=family)
        predicted[new.index] = np.nan_to_num(fit["predicted"], nan=known.y.mean())
    return predicted


def compare(family, label, rows, peer, axes):
    """Prints a row, and gives the ratio of the errors and whether the fit is much the rougher."""
    grid, loss = np.linspace(rows.x.min(), rows.x.max(), 500), LOSSES[family]
    fit = kernelts.kernel_regression(rows.x, rows.y, x_test=grid, family=family, bands=True)
    ratio = loss(rows.y, held_out(family, rows)).sum() / loss(rows.y, peer[1]).sum(skipna=False)
    notes = ["adaptive"] * bool(fit["adaptation"]) + ["shared"] * bool(fit["shared_regressor"])
    print(
        f"| {label} | {len(rows):,} | {fit['effective_df']:.1f} | {peer[0]:.1f} | {ratio:.3f} "
        f"| {', '.join(notes)} |",
        flush=True,
    )
    if axes is not None:
        shown = np.where(fit["extrapolated"], np.nan, 1)
        axes.plot(rows.x, rows.y, ".", ms=2, alpha=0.4)
        axes.plot(grid, shown * fit["predicted"], scaley=False)
        axes.fill_between(grid, shown * fit["lower"], fit["upper"], alpha=0.3, color="C1")
        axes.set(title=f"{label}: {fit['effective_df']:.1f}", ylim=(rows.y.min(), rows.y.max()))
    return ratio, fit["effective_df"] > 2 * peer[0] + 3


def main(plot=None):
    from matplotlib.figure import Figure

    figure = Figure((28, 24), layout="constrained")
    panels = iter(figure.subplots(10, 8).flat if plot else ())
    for family, listing in LISTINGS.items():
        print(f"\n| {family} | n | df | mgcv's df | Error over mgcv's | |\n{'|---' * 6}|")
        found = [
            compare(family, label, rows, in_mgcv(family, rows), next(panels, None))
            for label, rows in pairs.each(listing)
        ]
        ratios, are_rough = np.transpose(found)
        print(
            f"\n{len(found)} pairs: geometric mean {np.exp(np.log(ratios).mean()):.3f}, median "
            f"{np.median(ratios):.3f}, worst {ratios.max():.2f}; {are_rough.sum():.0f} have over "
            "twice mgcv's df plus 3"
        )
    if plot:
        figure.savefig(plot, dpi=70)


if __name__ == "__main__":
    main(*sys.argv[1:])
