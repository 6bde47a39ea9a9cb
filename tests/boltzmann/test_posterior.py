import numpy as np
import pytest
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning

from reference.classifier import log_probabilities, random_weights, spins
from shoal.boltzmann.learning.weights import Layout
from shoal.boltzmann.posterior import Posterior

pytestmark = pytest.mark.kernel


def posterior(couplings, n_hidden, most_exact_units, coupled=False, n_threads=2):
    layout = Layout(0, n_hidden, len(couplings) - n_hidden, coupled, False)
    return Posterior(layout, couplings, most_exact_units, False, n_threads)


@pytest.mark.parametrize(
    ("n_hidden", "n_outputs", "coupled", "most_exact_units", "error"),
    [
        (0, 1, False, 18, 1e-10),
        (0, 7, False, 18, 1e-10),
        (3, 5, False, 18, 1e-10),
        (3, 5, True, 18, 1e-10),
        (0, 14, False, 0, 0.03),
        (2, 12, False, 0, 0.03),
        (2, 11, True, 0, 0.03),
    ],
)
def test_each_question_against_enumeration(n_hidden, n_outputs, coupled, most_exact_units, error):
    couplings, fields = random_weights(9, n_hidden, n_outputs, 0.4, coupled=coupled)
    known = np.random.default_rng(0).choice([-1, 1, *[0] * 8], (9, n_outputs))
    states = spins(n_outputs)
    logs = log_probabilities(couplings, fields, states)
    agrees = (known[:, None] * states >= 0).all(axis=2)
    given = softmax(np.where(agrees, logs, -np.inf), axis=1)
    model = posterior(couplings, n_hidden, most_exact_units, coupled)
    np.testing.assert_allclose(model.marginals(fields, known), given @ (states > 0), atol=error)
    np.testing.assert_array_equal(model.modes(fields, known), states[given.argmax(axis=1)])
    expected = (np.exp(logs) * agrees).sum(axis=1)
    np.testing.assert_allclose(model.probabilities(fields, known), expected, rtol=2 * error)


def test_a_rows_answer_depends_on_neither_the_other_rows_nor_the_threads():
    couplings, fields = random_weights(20, 2, 30, 0.15)
    known = np.zeros((20, 30))
    whole = posterior(couplings, 2, 12).marginals(fields, known)
    part = posterior(couplings, 2, 12, n_threads=1).marginals(fields[13:], known[13:])
    np.testing.assert_array_equal(part, whole[13:])


def test_estimates_that_disagree_are_reported():
    couplings, fields = random_weights(2, 0, 400, 0.2)
    with pytest.warns(ConvergenceWarning, match="2 of 2 rows are uncertain"):
        posterior(couplings, 0, 12).marginals(0.1 * fields, np.zeros((2, 400)))
