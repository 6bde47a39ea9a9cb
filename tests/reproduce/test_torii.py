import numpy as np
import pytest
from scipy.spatial.distance import pdist

from shoal.data import letters as font
from shoal.reproduce import approximations, letters, parity


def test_no_single_flip_turns_one_letter_into_another():
    X, names = font()
    assert "".join(names) == "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    assert X[names == "L"].reshape(5, 5).tolist() == [[1, 0, 0, 0, 0]] * 4 + [[1] * 5]
    assert pdist(X, "cityblock").min() >= 2


@pytest.mark.parametrize("n_flips", [0, 2, 25])
def test_noise_flips_exactly_that_many_pixels(n_flips):
    X = font()[0]
    flipped = letters.add_noise(X, n_flips, np.random.default_rng(0)) != X
    assert (flipped.sum(axis=1) == n_flips).all()


def test_the_defaults_read_letters_with_two_flipped_pixels():
    by_paper, by_default, nearest = (reading.shares.mean(axis=1) for reading in letters.run(100, 0))
    assert by_paper[0] == by_default[0] == 1
    assert by_default[2] >= 0.95
    assert by_default[2] == pytest.approx(nearest[2], abs=0.015)


def test_separation_speeds_up_the_papers_rule():
    cells = {cell.variant: cell for cell in parity.run([3], range(3), max_iter=3000)}
    conventional = cells.pop("conventional")
    assert conventional.paper_updates == 1200
    for cell in cells.values():
        assert np.median(cell.updates) < np.median(conventional.updates) / 5
        assert all(run.all_right for run in cell.runs)


def test_each_approximation_is_an_order_better_at_weak_couplings():
    weak, twice = (approximations.STRENGTHS.index(strength) for strength in (0.05, 0.1))
    for order, result in enumerate(approximations.run(20, 0), start=1):
        growth = np.median(result.errors[twice] / result.errors[weak])
        assert growth == pytest.approx(2**order, rel=0.2)
