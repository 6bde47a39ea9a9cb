import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from shoal import BoltzmannClassifier, FourierRegressor

FIXED = {"frequency_penalty": 1, "amplitude_penalty": 1, "tol": 1, "random_state": 0}
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def table(n_rows):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(n_rows, 3)), columns=[*"abc"])
    return X, X.sum(axis=1)


@pytest.mark.parametrize("n_rows", [50, 500, 50_000])
@pytest.mark.parametrize("cells", [[99999], [-999], [99999, -99999], [-9999] * 15])
def test_the_column_of_a_wild_cell_is_named(n_rows, cells):
    X, y = table(n_rows)
    X.loc[: len(cells) - 1, "b"] = cells
    with pytest.warns(UserWarning, match=rf"column 'b' holds -?{abs(cells[0])}, .* about -\d\."):
        FourierRegressor(1, 1, **FIXED).fit(X, y)


def test_so_it_is_in_a_target_a_date_sparse_rows_and_a_boltzmann_machine():
    X, y = table(300)
    outlier = X.mask(X["b"][0] == X, 99999)
    days = pd.date_range("2024-01-01", periods=299).append(pd.DatetimeIndex(["1900-01-01"]))
    network = FourierRegressor(1, 1, **FIXED)
    for model, inputs, targets, message in [
        (network, X, outlier["b"], "the target holds 99999"),
        (network, X.assign(when=days), y, "'when' holds 1900-01-01"),
        (network, sparse.csr_array(outlier), y, "column 1 holds 99999"),
        (BoltzmannClassifier(0, input_penalty=1), outlier, y > 0, "'b' holds 99999"),
    ]:
        with pytest.warns(UserWarning, match=message):
            model.fit(inputs, targets)


@pytest.mark.parametrize("n_rows", [50, 500, 50_000])
def test_long_tails_rare_flags_and_rows_without_weight_are_ordinary(n_rows):
    rng = np.random.default_rng(0)
    tail, is_first = rng.lognormal(0, 2, n_rows), np.arange(n_rows) == 0
    X = np.c_[tail, tail * (rng.random(n_rows) < 0.05), np.roll(is_first, 1), 1e9 * is_first + tail]
    model = FourierRegressor(1, 1, **FIXED).fit(X, np.log(tail), sample_weight=~is_first)
    assert model.n_features_in_ == 4  # Any warning would have been an error.
