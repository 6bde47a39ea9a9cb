"""The default fit is never much worse than a constant, and says how it was held back."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

from reference.fourier import forward
from shoal import FourierClassifier, FourierRegressor
from shoal.fourier.network import Network, Shape
from shoal.fourier.settings import Settings

pytestmark = [
    pytest.mark.filterwarnings("ignore:The network has shrunk"),
    pytest.mark.filterwarnings("ignore::shoal.ExtrapolationWarning"),
]


def survey(n_rows, strength, seed):
    """Many categories, of which two say a little about the target."""
    rng = np.random.default_rng(seed)
    answers = rng.integers(5, size=(n_rows + 3000, 15))
    score = strength * (answers[:, 0] - answers[:, 1]) + rng.logistic(size=len(answers))
    X = pd.DataFrame(answers).astype("category")
    return X[:n_rows], score[:n_rows], X[n_rows:], score[n_rows:]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("n_rows", "strength"), [(300, 0), (600, 0.3), (3000, 0.1)])
def test_a_weak_signal_among_many_categories(n_rows, strength, seed):
    X, y, X_test, y_test = survey(n_rows, strength, seed)
    chances = FourierClassifier(random_state=seed).fit(X, y > 0).predict_proba(X_test)
    assert log_loss(y_test > 0, chances) < 1.02 * np.log(2)
    errors = FourierRegressor(random_state=seed).fit(X, y).predict(X_test) - y_test
    assert np.sqrt(np.mean(errors**2)) < 1.02 * y_test.std()


def test_a_network_that_was_drawn_towards_a_constant_reports_its_own_loss():
    X, y, X_test, y_test = survey(600, 0.3, 0)
    model = FourierClassifier(frequency_penalty=0.01, random_state=0).fit(X, y > 0)
    assert model.loss_ != model.history_[-1].loss
    assert log_loss(y_test > 0, model.predict_proba(X_test)) < 1.02 * np.log(2)
    network = model.network_
    sizes = (network.amplitudes**2).sum() + (network.output_weights**2).sum()
    ridge = 0.01 * (network.frequencies**2).sum() + model.amplitude_penalty_ * sizes
    expected = log_loss(y > 0, model.predict_proba(X)) + ridge / 2 / len(y)
    assert model.loss_ == pytest.approx(expected, rel=1e-4)


def test_twenty_rows_are_enough_for_a_line():
    X = np.random.default_rng(0).uniform(-1, 1, (220, 2))
    model = FourierRegressor(random_state=0).fit(X[:20], X[:20].sum(axis=1))
    assert model.score(X[20:], X[20:].sum(axis=1)) > 0.99


def test_the_size_is_linear_in_the_classes():
    arguments = FourierClassifier().get_params()
    sizes = [Settings.of(arguments, 10**5, 10, n).shape.n_parameters for n in (100, 5000)]
    assert sizes[1] < 50 * sizes[0]


def test_the_mean_of_networks_gives_the_mean_of_their_outputs():
    rng = np.random.default_rng(0)
    parts = [Network.random(Shape(4, 2, 3, 2), np.ones(4), rng) for _ in range(3)]
    parts[0].output_biases[:] = 1
    X = rng.normal(size=(9, 4))
    expected = np.mean([forward(part, X)[2] for part in parts], axis=0)
    np.testing.assert_allclose(forward(Network.mean_of(parts), X)[2], expected)
