"""The ensemble as a member of the blend. The blend imports nothing else of this package."""

import numpy as np

from shoal._checks import Array
from shoal.neural.ensemble import Ensemble
from shoal.neural.recipe import CLASSES, NUMBERS, TWO_CLASSES, Recipe, columns_to_read
from shoal.neural.shapley import n_backgrounds, path_credits
from shoal.neural.training import train_networks
from shoal.optimize.journal import Journal
from shoal.supervised.decoding import initial_intercept
from shoal.supervised.examples import Examples
from shoal.supervised.members import CrossFit, Relevance, Run
from shoal.supervised.splits import Folds
from shoal.supervised.target_coding import ClassCoding

__all__ = ["Ensemble", "cross_fit", "n_backgrounds", "path_credits"]

FEWEST_ROWS = 40  # With fewer, no networks are trained.


def cross_fit(
    examples: Examples,
    folds: Folds,
    relevance: Relevance,
    other_outputs: Array,
    run: Run,
    journal: Journal | None,
) -> CrossFit[Ensemble] | None:
    """`other_outputs` are the other member's, on the held rows. None if the table is too small."""
    scales, importances, (n_rows, _) = relevance.scales, relevance.importances, folds.rows.count()
    is_read = np.array([columns_to_read(scales, own, n_rows) for own in importances])
    if not is_read.any() or n_rows < FEWEST_ROWS or folds.count < 2:
        return None
    loss = examples.targets.training_loss
    intercept = initial_intercept(folds.held, loss, other_outputs.shape[1])
    style = NUMBERS
    if isinstance(examples.targets, ClassCoding):
        style = CLASSES if len(intercept) > 1 else TWO_CLASSES
    recipe = Recipe.of(scales, importances, is_read, intercept, style, n_rows)
    return train_networks(recipe, folds, loss, other_outputs, run=run, journal=journal)
