"""The groups in which --help lists the commands, and the example that ends each one's help."""

from typing import Any

# The files are those of examples/data, or what an earlier example wrote. Each example fits in 78
# columns, so that it can be copied as one line.
GROUPS = {
    "Curves and surfaces": {
        "smooth": "nile.csv -y volume -x year --bands --plot fit.png -o fit.csv",
        "select-bandwidth": "engel.csv -y foodexp -x income -o bandwidth.json",
        "additive": "anes96.csv -y PID -x age,educ,income --plot f.png -o f.csv",
    },
    "Effects and coefficients": {
        "krls": "anes96.csv -y PID -x age,educ,income -o effects.csv",
        "partial-linear": "anes96.csv -y PID -x age --linear educ -o fit.csv",
        "varying-coef": "macrodata.csv -y infl -x date --linear unemp -o fit.csv",
        "single-index": "anes96.csv -y PID -x selfLR,age,educ -o fit.csv",
        "rd": "nile.csv -y volume -x year --cutoff 1898.5 --plot jump.png",
    },
    "Distributions": {
        "density": "engel.csv -x income --bands --plot density.png -o fit.csv",
        "density-ratio": "anes96.csv -x age,educ --target vote=1 -o weights.csv",
    },
    "Predictions and forecasts": {
        "ridge": "anes96.csv -y PID -x age,educ --save-model m.parquet -o fit.csv",
        "predict": "m.parquet anes96.csv -o predicted.csv",
        "forecast": "macrodata.csv -y infl -x 'lag(infl,1:4)' --time date",
        "backtest": "nile.csv -y volume -x 'lag(volume,1)' --min-train 80",
    },
    "Results": {
        "table": "effects.csv.json --with-ols --stars -o table.tex",
    },
}
COMMANDS = [name for examples in GROUPS.values() for name in examples]


def example(name: str) -> str:
    return next(f"kernelts {name} {own[name]}" for own in GROUPS.values() if name in own)


def listing(name: str) -> dict[str, Any]:
    """Typer's settings for a command's group and example."""
    for group, examples in GROUPS.items():
        if name in examples:
            return {
                "rich_help_panel": group,
                "epilog": f"Example:\n\n{example(name)}",
            }
    return {}
