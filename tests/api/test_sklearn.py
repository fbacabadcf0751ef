import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from kernelts import KerneltsWarning
from kernelts.sklearn import KernelRegression, KernelRidge
from support import EXAMPLES, close

SPOTS = pd.read_csv(EXAMPLES / "sunspots.csv")["SUNACTIVITY"]
LAGS, LATEST = pd.DataFrame({"a": SPOTS.shift(1), "b": SPOTS.shift(2)})[2:], SPOTS[2:]


def causes(error):
    return f"{error} {causes(error.__cause__ or error.__context__)}" if error else ""


@pytest.mark.parametrize("estimator", [KernelRidge(), KernelRegression()], ids=str)
def test_scikit_learns_own_checks(estimator):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    failed = {own["check_name"]: own["exception"] for own in results if own["status"] == "failed"}
    if isinstance(estimator, KernelRegression):
        limit = "at most 3 continuous regressors"
        failed = {name: error for name, error in failed.items() if limit not in causes(error)}
    assert failed == {}
    assert sum(own["status"] == "passed" for own in results) > 30


@pytest.mark.parametrize(
    ("kind", "command"), [(KernelRidge, "ridge"), (KernelRegression, "smooth")]
)
def test_the_defaults_are_the_commands(run, kind, command):
    engel = pd.read_csv(EXAMPLES / "engel.csv").assign(constant=1.0)
    x = engel[["constant", "income"]]
    expected = run(command, EXAMPLES / "engel.csv", "-y", "foodexp", "-x", "income")
    close(kind().fit(x, engel["foodexp"]).predict(x), expected.numbers("fitted"))


@pytest.mark.parametrize(
    ("kind", "name"), [(KernelRidge, "gamma"), (KernelRegression, "bandwidth")]
)
def test_in_a_pipeline_over_time(kind, name):
    pipeline, folds = make_pipeline(StandardScaler(), kind()), TimeSeriesSplit(4)
    assert cross_val_score(pipeline, LAGS, LATEST, cv=folds).mean() > 0.7
    key = f"{kind.__name__.lower()}__{name}"
    search = GridSearchCV(pipeline, {key: [1e-3, 0.5]}, cv=folds).fit(LAGS, LATEST)
    assert len(set(search.cv_results_["mean_test_score"])) == 2


def test_a_row_out_of_reach_takes_the_nearest_fitted_value():
    model = KernelRegression(bandwidth=0.5).fit(np.arange(20.0)[:, None], np.arange(20.0) * 2)
    with pytest.warns(KerneltsWarning, match="underflows"):
        close(model.predict([[3.5], [1e4]]), [7, 38])
