"""The additive model as a member of the blend. The blend imports nothing else of this package."""

from dataclasses import replace

from shoal.additive.estimators import AdditiveClassifier, AdditiveRegressor
from shoal.additive.fitted import FittedTerms
from shoal.additive.settings import Monotony, Structure, monotone_signs
from shoal.additive.training.fitting import hold_out
from shoal.additive.training.widths import intervals_from
from shoal.supervised.examples import Examples
from shoal.supervised.members import Run, Unfinished
from shoal.supervised.splits import Folds

__all__ = [
    "FittedTerms",
    "Monotony",
    "as_estimator",
    "cross_fit",
    "intervals_from",
    "monotone_signs",
]


def cross_fit(
    examples: Examples, folds: Folds, signs: dict[int, int], run: Run
) -> Unfinished[FittedTerms]:
    structure = replace(Structure.of("auto", None, examples.schema), signs=signs)
    return hold_out(examples, folds, structure, run)


def as_estimator(
    terms: FittedTerms, signs: dict[int, int]
) -> AdditiveClassifier | AdditiveRegressor:
    named = {terms.schema.labels[column]: sign for column, sign in signs.items()} or None
    if terms.classes is not None:
        return AdditiveClassifier(monotonic_cst=named)._adopt(terms)
    loss = terms.targets.loss
    model = AdditiveRegressor(loss=loss.name, monotonic_cst=named)
    return model.set_params(**loss.parameters)._adopt(terms)
