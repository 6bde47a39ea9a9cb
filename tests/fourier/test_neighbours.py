import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.neighbors import NearestNeighbors

from shoal import FourierClassifier
from shoal.fourier.training.neighbours import Neighbours
from shoal.rows.base import Block


def test_a_row_moves_along_a_difference_of_its_own_classs_nearest_rows():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(700, 4)), np.r_[np.zeros(696, int), 1, 1, 1, 2]
    factors, used = np.array([1, 5, 0.2, 1]), np.arange(20, 700)
    neighbours = Neighbours(Block(X, y), used, factors, np.dtype(float))
    moves = neighbours.jittered(*neighbours.draw(1.0, rng)) - X
    assert not moves[:20].any()  # They have no weight.
    assert not moves[-1].any()  # It is alone in its class.
    assert np.mean(moves[20:696].any(axis=1)) == pytest.approx(7 / 8, abs=0.05)
    nearest = NearestNeighbors(n_neighbors=8).fit(X[20:696] * factors).kneighbors()[1] + 20
    differences = (X[nearest][:, :, None] - X[nearest][:, None]).reshape(676, 64, 4)
    directions = differences / (np.linalg.norm(differences, axis=2, keepdims=True) + 1e-300)
    along = np.einsum("rkc,rc->rk", directions, moves[20:696]).max(axis=1)
    np.testing.assert_allclose(along, np.linalg.norm(moves[20:696], axis=1), atol=1e-9)


def test_the_classifier_trains_with_it_and_resumes(tmp_path):
    X, y = load_digits(return_X_y=True)
    settings = {"frequency_penalty": 1, "amplitude_penalty": 1, "max_iter": 15, "random_state": 0}
    model = FourierClassifier(**settings, solver="adam", neighbour_noise=0.8, n_components=20)
    expected = model.fit(X, y).network_.parameters
    assert model.score(X, y) > 0.9
    model.set_params(callback=lambda step: step.iteration == 4).fit(X, y, checkpoint=tmp_path / "c")
    model.set_params(callback=None).fit(X, y, checkpoint=tmp_path / "c")
    np.testing.assert_array_equal(model.network_.parameters, expected)
    assert (model.set_params(neighbour_noise=0).fit(X, y).network_.parameters != expected).any()
    with pytest.raises(ValueError, match="needs solver='adam'"):
        FourierClassifier(neighbour_noise=1).fit(X, y)
