"""`BoltzmannMachine.sample` on models whose wells plain chains do not cross."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from shoal import BoltzmannMachine

WELLS = BoltzmannMachine(0.2 * (1 - np.eye(20)), np.full(20, 0.1), coding="spin")


@pytest.mark.parametrize("coding", ["spin", "binary"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_two_wells_get_their_shares(coding, form):
    own = WELLS.to_coding(coding)
    machine = BoltzmannMachine(form(2 * own.weights), 2 * own.biases, coding=coding, temperature=2)
    found = machine.sample(4000, random_state=0)
    assert found.mean() == pytest.approx(own.moments().means.mean(), abs=0.02)
    assert machine.sample(4000, tempering=False, random_state=0).mean() < found.mean() - 0.2


def test_each_clamped_pattern_gets_its_own():
    clamp = {0: [1, -1]}
    found = WELLS.sample(4000, clamp=clamp, random_state=0).mean(axis=(1, 2))
    np.testing.assert_allclose(found, WELLS.moments(clamp=clamp).means.mean(axis=1), atol=0.04)


def test_a_machine_too_large_to_temper_warns():
    ring = sparse.eye_array(40, k=1) + sparse.eye_array(40, k=-39)
    half = sparse.kronsum(ring, ring)
    with pytest.warns(ConvergenceWarning, match="have not mixed"):
        BoltzmannMachine(half + half.T, coding="spin").sample(8, random_state=0)
