from urllib.error import URLError

import numpy as np
import pytest

from shoal import FourierClassifier, recipes
from shoal.data import load_mnist
from shoal.reproduce import image, mnist


@pytest.mark.parametrize("recipe", mnist.RECIPES)
def test_each_recipe_learns_small_digits(small_mnist, recipe):
    trained = mnist.run(load_mnist(small_mnist), recipe, max_iter=40, random_state=0)
    assert trained.test_error < 0.12


@pytest.mark.parametrize("recipe", [recipes.MARGIN_MNIST, recipes.BEST_MNIST])
def test_recipes_stay_within_the_papers_size(recipe):
    X = np.random.default_rng(0).random((100, 784))
    model = FourierClassifier(**recipe | {"max_iter": 0}).fit(X, np.arange(100) % 10)
    assert model.n_parameters_ <= 118_010


def test_the_penalty_lowers_the_pictures_frequencies():
    free, penalised = image.run(image.read_picture(None, 32), 300, random_state=0)
    assert penalised.frequency < free.frequency
    assert max(free.wrong_seen, penalised.wrong_seen) < 0.1


def test_mnist_is_fetched_without_a_folder(monkeypatch):
    pixels, labels = np.arange(70_000)[:, None] % 256, (np.arange(70_000) % 10).astype(str)
    monkeypatch.setattr(
        "sklearn.datasets.fetch_openml", lambda **_: (pixels, labels.astype(object))
    )
    X, y, X_test, y_test = load_mnist(None)
    assert (X.dtype, X.max(), len(y), len(X_test), y_test[3]) == (np.float32, 1, 60_000, 10_000, 3)


def test_with_no_network_the_message_names_the_option(monkeypatch):
    def refuse(**_):
        raise URLError("no route")

    monkeypatch.setattr("sklearn.datasets.fetch_openml", refuse)
    with pytest.raises(OSError, match=r"no route.*--data"):
        load_mnist(None)
