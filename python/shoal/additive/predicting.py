"""From a fitted model's links to its predictions. Additive and blended models share this."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, softmax
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags

from shoal._checks import Array, Seed, check_coverage
from shoal._estimator import Estimator
from shoal.additive.fitted import FittedLinks
from shoal.exporting.plan import TablePlan
from shoal.losses import REGRESSION_LOSSES, CrossEntropy, Link, regression_loss
from shoal.rows.base import Block, Rows
from shoal.rows.opening import answer, open_rows, scored_rows
from shoal.rows.targets import ClassCoding, ClassWeight, NumberCoding, TargetCoding
from shoal.tables.targets import as_array, read_targets, spelt_as_classes

Result = TypeVar("Result", bound=FittedLinks)


class LinkEstimator(Estimator[Result]):
    random_state: Seed
    n_threads: int | None
    verbose: bool

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def to_plan(self) -> TablePlan:
        """The description from which `shoal.export` writes each format."""
        return self._fitted.plan()

    def _learn_targets(self, rows: Rows) -> tuple[TargetCoding, Rows]:
        """The coding of these training rows' targets, and the rows with y encoded."""
        raise NotImplementedError

    def _from_links(
        self, X: ArrayLike, exposure: ArrayLike | None, convert: Callable[[Array], Array]
    ) -> Array:
        """Converts the links of X's predictions. For a Dask collection, that is done lazily."""
        fitted = self._fitted

        def converted(block: Block) -> Array:
            return convert(fitted.links(*fitted.read(block), block.n_threads))

        empty = convert(np.empty((0, fitted.n_outputs)))
        return answer(converted, X, exposure, empty=empty, n_threads=self.n_threads)


class LinkClassifier(ClassifierMixin, LinkEstimator[Result]):
    class_weight: ClassWeight

    def decision_function(self, X: ArrayLike) -> Array:
        """The second class's log odds, or with more than two classes, each one's score."""
        return self._from_links(X, None, lambda links: links if links.shape[1] > 1 else links[:, 0])

    def predict(self, X: ArrayLike) -> Array:
        """The likeliest class for each row."""
        classes = np.asarray(self._fitted.classes)
        return self._from_links(X, None, lambda links: classes[_likeliest(links)])

    def predict_proba(self, X: ArrayLike) -> Array:
        """Each class's probability, in the order of `classes_`."""
        return self._from_links(X, None, _probabilities)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of the rows whose class is predicted right."""
        fitted, classes = self._fitted, np.asarray(self._fitted.classes)

        def compare(block: Block) -> tuple[Array, Array]:
            links = fitted.links(fitted.code(block.X), None, block.n_threads)
            truth = spelt_as_classes(block.y, classes, fitted.schema.source)
            return truth, classes[_likeliest(links)]

        truth, predicted, weights = scored_rows(compare, X, y, sample_weight, self.n_threads)
        return float(accuracy_score(truth, predicted, sample_weight=weights))

    def _learn_targets(self, rows: Rows) -> tuple[TargetCoding, Rows]:
        return ClassCoding.learn(rows, CrossEntropy(), self.class_weight)


class LinkRegressor(RegressorMixin, LinkEstimator[Result]):
    loss: str

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        kind = REGRESSION_LOSSES.get(str(self.loss))
        tags.target_tags.positive_only = kind is not None and kind.link is Link.LOG
        return tags

    def predict(self, X: ArrayLike, *, exposure: ArrayLike | None = None) -> Array:
        """The target's mean for each row, or its quantile, with the quantile loss."""
        link = self._fitted.targets.loss.link
        return self._from_links(X, exposure, lambda links: link.predictions(links[:, 0]))

    def predict_interval(
        self, X: ArrayLike, coverage: float = 0.95, *, exposure: ArrayLike | None = None
    ) -> tuple[Array, Array]:
        """For each row, a lower and an upper bound, between which its target lies this often.

        The width follows noise that varies from row to row. A count, or an amount that is often 0,
        lies within its bounds at least this often.
        """
        fitted, tail = self._fitted, (1 - check_coverage(coverage)) / 2

        def bounds(block: Block) -> Array:
            assert fitted.scatter
            coded, exposures = fitted.read(block)
            links = fitted.links(coded, exposures, block.n_threads)[:, 0]
            exposures = np.ones(len(coded)) if exposures is None else exposures
            return fitted.scatter.bounds(coded, links, exposures, np.array([tail, 1 - tail]))

        both = answer(bounds, X, exposure, empty=np.empty((0, 2)), n_threads=self.n_threads)
        return both[:, 0], both[:, 1]

    def score(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        exposure: ArrayLike | None = None,
    ) -> float:
        """R squared, whatever the loss, as for scikit-learn's regressors."""
        fitted = self._fitted

        def compare(block: Block) -> tuple[Array, Array]:
            links = fitted.links(*fitted.read(block.having(y=block.extra)), block.n_threads)
            return as_array(block.y), fitted.targets.loss.link.predictions(links[:, 0])

        rows = open_rows(X, y, sample_weight, extra=exposure, n_threads=self.n_threads)
        given = X if y is None else rows
        truth, predicted, weights = scored_rows(compare, given, y, sample_weight, self.n_threads)
        return float(r2_score(truth, predicted, sample_weight=weights))

    def _learn_targets(self, rows: Rows) -> tuple[TargetCoding, Rows]:
        return NumberCoding.learn(rows.map(_with_one_target), regression_loss(vars(self)))


def _with_one_target(block: Block) -> Block:
    return block.having(y=read_targets("y", block.y, len(block), allow_matrix=False))


def _likeliest(links: Array) -> Array:
    return links.argmax(axis=1) if links.shape[1] > 1 else (links[:, 0] > 0).astype(int)


def _probabilities(links: Array) -> Array:
    return softmax(links, axis=1) if links.shape[1] > 1 else expit(np.hstack([-links, links]))
