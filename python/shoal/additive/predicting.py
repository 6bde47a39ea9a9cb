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
from shoal.rows.opening import answer
from shoal.supervised.scores import scored_rows
from shoal.supervised.targets import ClassCoding, NumberCoding, TargetCoding
from shoal.supervised.weights import ClassWeight, with_class_weights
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
        self, X: ArrayLike, convert: Callable[[Array], Array], **given: ArrayLike | None
    ) -> Array:
        """Converts the links of X's predictions. For a Dask collection, that is done lazily."""
        fitted = self._fitted

        def converted(block: Block) -> Array:
            return convert(fitted.links(fitted.read(block), block.n_threads))

        empty = convert(np.empty((0, fitted.n_outputs)))
        return answer(converted, X, empty=empty, n_threads=self.n_threads, **given)


class LinkClassifier(ClassifierMixin, LinkEstimator[Result]):
    class_weight: ClassWeight

    def decision_function(self, X: ArrayLike, *, offset: ArrayLike | None = None) -> Array:
        """The second class's log odds, or with more than two classes, each one's score."""
        return self._from_links(X, _decisions, offset=offset)

    def predict(self, X: ArrayLike, *, offset: ArrayLike | None = None) -> Array:
        """The likeliest class for each row."""
        classes = np.asarray(self._fitted.classes)
        return self._from_links(X, lambda links: classes[_likeliest(links)], offset=offset)

    def predict_proba(self, X: ArrayLike, *, offset: ArrayLike | None = None) -> Array:
        """Each class's probability, in the order of `classes_`."""
        return self._from_links(X, _probabilities, offset=offset)

    def score(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> float:
        """The share of the rows whose class is predicted right."""
        fitted, classes = self._fitted, np.asarray(self._fitted.classes)

        def compare(block: Block) -> tuple[Array, Array]:
            links = fitted.links(fitted.read(block), block.n_threads)
            truth = spelt_as_classes(block.y, classes, fitted.schema.source)
            return truth, classes[_likeliest(links)]

        truth, predicted, weights = scored_rows(
            compare, X, y, sample_weight, self.n_threads, offset=offset
        )
        return float(accuracy_score(truth, predicted, sample_weight=weights))

    def _learn_targets(self, rows: Rows) -> tuple[TargetCoding, Rows]:
        coding, rows = ClassCoding.learn(rows, CrossEntropy())
        return coding, with_class_weights(rows, coding.classes, self.class_weight)


class LinkRegressor(RegressorMixin, LinkEstimator[Result]):
    loss: str

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        kind = REGRESSION_LOSSES.get(str(self.loss))
        tags.target_tags.positive_only = kind is not None and kind.link is Link.LOG
        return tags

    def predict(
        self, X: ArrayLike, *, exposure: ArrayLike | None = None, offset: ArrayLike | None = None
    ) -> Array:
        """The target's mean for each row, or its quantile, with the quantile loss."""
        link = self._fitted.targets.loss.link
        return self._from_links(
            X, lambda links: link.predictions(links[:, 0]), exposure=exposure, offset=offset
        )

    def predict_interval(
        self,
        X: ArrayLike,
        coverage: float = 0.95,
        *,
        exposure: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> tuple[Array, Array]:
        """For each row, a lower and an upper bound, between which its target lies this often.

        The width follows noise that varies from row to row, and grows for a new level, a new gap,
        or a value beyond the training range. A count, or an amount that is often 0, lies within
        its bounds at least this often.
        """
        fitted, tail = self._fitted, (1 - check_coverage(coverage)) / 2

        def bounds(block: Block) -> Array:
            return fitted.bounds(fitted.read(block), np.array([tail, 1 - tail]), block.n_threads)

        given = {"exposure": exposure, "offset": offset}
        both = answer(bounds, X, empty=np.empty((0, 2)), n_threads=self.n_threads, **given)
        return both[:, 0], both[:, 1]

    def score(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        exposure: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> float:
        """R squared, whatever the loss, as for scikit-learn's regressors."""
        fitted = self._fitted

        def compare(block: Block) -> tuple[Array, Array]:
            links = fitted.links(fitted.read(block), block.n_threads)
            return as_array(block.y), fitted.targets.loss.link.predictions(links[:, 0])

        truth, predicted, weights = scored_rows(
            compare, X, y, sample_weight, self.n_threads, exposure=exposure, offset=offset
        )
        return float(r2_score(truth, predicted, sample_weight=weights))

    def _learn_targets(self, rows: Rows) -> tuple[TargetCoding, Rows]:
        return NumberCoding.learn(rows.map(_with_one_target), regression_loss(vars(self)))


def _with_one_target(block: Block) -> Block:
    return block.having(y=read_targets("y", block.y, len(block), allow_matrix=False))


def _decisions(links: Array) -> Array:
    return links if links.shape[1] > 1 else links[:, 0]


def _likeliest(links: Array) -> Array:
    return links.argmax(axis=1) if links.shape[1] > 1 else (links[:, 0] > 0).astype(int)


def _probabilities(links: Array) -> Array:
    return softmax(links, axis=1) if links.shape[1] > 1 else expit(np.hstack([-links, links]))
