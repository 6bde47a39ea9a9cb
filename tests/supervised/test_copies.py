import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from shoal import FourierClassifier, FourierRegressor
from shoal.data import parity
from shoal.rows.base import Block
from shoal.supervised.copies import without_copies

RNG = np.random.default_rng(0)
ORIGINALS = RNG.permutation(np.arange(100).repeat(5))
X = RNG.normal(size=(100, 6))
y = X[:, 0] + RNG.normal(size=100)
TABLES = {
    "numbers": X,
    "one column": X[:, :1],
    "float32": X.astype(np.float32),
    "sparse": sparse.csr_array(np.c_[X * (X > 0), X[:, 0]]),
    "bits": RNG.integers(2, size=(100, 40)),
    "frame": pd.DataFrame(X).assign(town=RNG.choice(["Ayr", None], 100), gap=np.nan),
    "text": pd.DataFrame(RNG.choice([*"ACGT"], (100, 20))),
}


@pytest.mark.parametrize("name", TABLES)
def test_copies_are_found(name):
    merged = without_copies(Block(TABLES[name], y).take(ORIGINALS))
    np.testing.assert_array_equal(merged.y, y[pd.unique(ORIGINALS)])
    assert (merged.weights == 5).all()


@pytest.mark.parametrize(
    ("inputs", "targets"),
    [
        [part.repeat(4, axis=0) for part in parity(6)],
        (np.eye(100)[ORIGINALS], y[ORIGINALS]),
        (pd.DataFrame({"code": ORIGINALS.astype(str)}), y[ORIGINALS]),
        (X[ORIGINALS], RNG.normal(size=500)),
        (X * (np.arange(100) < 70)[:, None], np.zeros(100)),
    ],
    ids=["truth table", "indicators", "category", "repeated measurements", "one common row"],
)
def test_rows_that_are_equal_by_chance_are_not_copies(inputs, targets):
    assert len(without_copies(Block(inputs, targets))) == len(targets)


@pytest.mark.parametrize("settings", [{}, {"early_stopping": True, "validation_fraction": 0.3}])
def test_copies_do_not_lead_a_fit_to_learn_the_noise(settings):
    model = FourierRegressor(random_state=0, **settings).fit(X[ORIGINALS], y[ORIGINALS])
    new = np.random.default_rng(1).normal(size=(1000, 6)).clip(-2, 2)
    assert model.score(new, new[:, 0]) > 0.4


def test_pruning_scores_on_rows_that_it_has_not_seen():
    model = FourierRegressor(frequency_penalty=0.1, amplitude_penalty=0.1, random_state=0)
    model.fit(X[ORIGINALS], np.roll(y, 1)[ORIGINALS])
    seen = model.score(X, np.roll(y, 1))
    before, _ = model.prune(X[ORIGINALS], np.roll(y, 1)[ORIGINALS]).pruning_scores_
    assert before < 0.9 < seen


def test_a_lookup_table_is_still_learned():
    codes = pd.DataFrame({"code": pd.Categorical(ORIGINALS)})
    labels = y[ORIGINALS] > 0
    assert FourierClassifier(random_state=0).fit(codes, labels).score(codes, labels) == 1
