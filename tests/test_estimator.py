"""A fit replaces the whole fitted state, or none of it."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone

from shoal import (
    AdditiveClassifier,
    AdditiveRegressor,
    BoltzmannClassifier,
    FourierClassifier,
    FourierRegressor,
    IsingModel,
    ShoalRegressor,
    SpectralRegressor,
    load,
    save,
)

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(60, 3)), columns=[*"abc"])
y = X["a"] + RNG.normal(size=60) / 2
FIXED = {"frequency_penalty": 1, "amplitude_penalty": 1, "random_state": 0}
FITS = [
    (AdditiveRegressor(monotonic_cst={0: 1}, interactions=[(0, 1)]), X, y),
    (AdditiveClassifier(), X, y > 0),
    (ShoalRegressor(), X, y),
    (FourierRegressor(2, 2, **FIXED), X, y),
    (FourierClassifier(2, 2, **FIXED), X, y > 0),
    (BoltzmannClassifier(0, input_penalty=1, coupling_penalty=1, random_state=0), X, y > 0),
    (IsingModel("pseudolikelihood", l2=1, random_state=0), X > 0, None),
    (SpectralRegressor(1), X[["a"]], np.sin(5 * X["a"]) + y / 20),
]
each_fit = pytest.mark.parametrize(
    ("model", "X", "y"), FITS, ids=[type(fit[0]).__name__ for fit in FITS]
)


@each_fit
def test_a_failed_refit_leaves_the_old_model(model, X, y):
    model = clone(model).fit(X, y)
    score = model.score(X, y)
    other = X.add_prefix("new_")[::2], None if y is None else y[::2]
    with pytest.raises(ValueError, match="sample_weight"):
        model.fit(*other, sample_weight=-np.ones(30))
    settings = model.get_params()
    for name in settings.keys() & {"n_units", "max_iter", "n_terms"}:
        with pytest.raises(ValueError, match=name):
            model.set_params(**{name: -1}).fit(*other)
        model.set_params(**settings)
    if "callback" in model.get_params():
        with pytest.raises(ZeroDivisionError):
            model.set_params(callback=lambda step: 1 / 0).fit(*other)
    assert (model.score(X, y), list(model.feature_names_in_)) == (score, list(X))


@each_fit
def test_a_refit_leaves_nothing_of_the_last_one(model, X, y):
    refitted = clone(model).fit(X, y).fit(X.to_numpy(), y)
    assert vars(refitted).keys() == vars(clone(model).fit(X.to_numpy(), y)).keys()
    assert not hasattr(refitted, "feature_names_in_")


@each_fit
def test_the_state_and_a_pickle_hold_the_whole_model(model, X, y):
    model = clone(model).fit(X, y)
    model.trained_on = "Monday"
    for copy in (type(model).from_state(model.to_state()), pickle.loads(pickle.dumps(model))):
        assert (copy.score(X, y), copy.trained_on) == (model.score(X, y), "Monday")
        assert vars(copy).keys() == vars(model).keys()


@each_fit
def test_scikit_learns_settings_stop_neither_fitting_nor_saving(model, X, y, tmp_path):
    if X.shape[1] > 1:
        X = X.assign(side=np.resize(["left", "right", "right"], len(X)))
    expected = clone(model).fit(X, y).score(X, y)
    with config_context(transform_output="pandas", enable_metadata_routing=True):
        model = clone(model).set_fit_request(sample_weight=True).fit(X, y)
        save(model, tmp_path / "m")
        assert load(tmp_path / "m").score(X, y) == model.score(X, y) == expected
