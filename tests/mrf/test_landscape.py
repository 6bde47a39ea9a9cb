import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import connected_components

from reference import ising


@pytest.mark.parametrize("seed", range(6))
def test_minima_basins_and_barriers_equal_a_plain_search(seed):
    h, J = ising.random_model(8, 1.0, seed)
    model, (states, p) = ising.estimator(h, J), ising.distribution(h, J)
    landscape, energies = model.landscape(), -ising.features(states) @ ising.pack(h, J)
    is_near = states @ states.T >= 6
    ends = np.arange(256)
    for _ in range(256):
        ends = np.where(is_near, energies, np.inf).argmin(axis=1)[ends]
    minima = sorted(set(ends), key=energies.__getitem__)
    assert_array_equal(landscape.minima, states[minima])
    assert_array_equal(landscape.minima[landscape.basin_of(states)], states[ends])
    assert_array_equal(model.descend(states), states[ends])
    assert_allclose(landscape.probabilities, [p[ends == end].sum() for end in minima])
    assert_array_equal(landscape.to_frame()["size"], [(ends == end).sum() for end in minima])
    saddles = np.zeros((len(minima),) * 2)
    for level in np.sort(energies)[::-1]:
        is_low = energies <= level
        groups = connected_components(is_near & is_low & is_low[:, None])[1][minima]
        saddles[(groups[:, None] == groups) & is_low[minima]] = level
    assert_allclose(landscape.barriers, saddles - energies[minima, None], atol=1e-12)


@pytest.mark.parametrize(("coupling", "sizes"), [(0, [32]), (0.1, [16, 16]), (-0.1, [32])])
def test_a_plateau_is_one_minimum(coupling, sizes):
    J = np.zeros((5, 5))
    J[:3, :3] = coupling * (1 - np.eye(3))
    assert list(ising.estimator(np.zeros(5), J).landscape().sizes) == sizes


def test_limits():
    with pytest.raises(ValueError, match="at most 24 units"):
        ising.estimator(*ising.random_model(25)).landscape()
    with pytest.raises(ValueError, match="row 0 has no value in column 1"):
        ising.estimator(*ising.random_model(2)).descend([[1, np.nan]])
