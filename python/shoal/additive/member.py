"""The additive model as a member of the blend. The blend imports nothing else of this package."""

from shoal.additive.estimators import AdditiveClassifier, AdditiveRegressor
from shoal.additive.fitted import FittedTerms
from shoal.additive.settings import Structure
from shoal.additive.training.fitting import fit_and_hold_out
from shoal.additive.training.widths import intervals_from
from shoal.supervised.examples import Examples
from shoal.supervised.members import CrossFit, Relevance, Run
from shoal.supervised.splits import Folds

__all__ = ["FittedTerms", "as_estimator", "cross_fit", "intervals_from"]


def cross_fit(
    examples: Examples, folds: Folds, run: Run
) -> tuple[CrossFit[FittedTerms], Relevance]:
    return fit_and_hold_out(examples, folds, Structure.of("auto", None, examples.schema), run)


def as_estimator(terms: FittedTerms) -> AdditiveClassifier | AdditiveRegressor:
    if terms.classes is not None:
        return AdditiveClassifier()._adopt(terms)
    loss = terms.targets.loss
    return AdditiveRegressor(loss=loss.name).set_params(**loss.parameters)._adopt(terms)
