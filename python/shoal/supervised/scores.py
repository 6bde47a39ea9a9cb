"""Scores predictions on rows whose targets are known. Every mean is weighted."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score, r2_score, roc_auc_score

from shoal._checks import Array
from shoal.losses import Link, Loss, Quantile, RegressionLoss
from shoal.rows.base import Block, Rows
from shoal.rows.opening import open_rows
from shoal.supervised.clusters import cluster_numbers
from shoal.tables.frames import TableLike
from shoal.tables.targets import as_array

_SAMPLE_ROWS = 200_000  # On a cluster, the best constant is that of a sample of this size.
_MOST_RANKED_ROWS = 1_000_000  # Likewise for the AUC and the calibration.
_MOST_BINS, _ROWS_A_BIN = 10, 20
_LEAST_CHANCE = 1e-15


def score(
    truth_and_predictions: Callable[[Block], tuple[Array, Array]],
    X: TableLike,
    y: TableLike,
    sample_weight: TableLike,
    *,
    has_classes: bool,
    n_threads: int | None,
    **parts: TableLike,
) -> float:
    """What an estimator's `score` gives: the accuracy, or for numbers, R squared."""
    if y is None and not isinstance(X, Rows):
        raise ValueError("a score needs y")
    rows = open_rows(X, y, sample_weight, n_threads=n_threads, **parts)
    found = rows.sum(lambda block: [(*truth_and_predictions(block), block.counts)])
    truth, predicted, weights = (np.concatenate(each) for each in zip(*found, strict=True))
    metric = accuracy_score if has_classes else r2_score
    return float(metric(truth, predicted, sample_weight=weights))


def loss_weights(block: Block) -> Array:
    """Where y is a rate, a row's loss is multiplied by its exposure as well as by its weight."""
    return block.counts if block.exposure is None else block.counts * block.exposure


def row_losses(loss: Loss, targets: Array, outputs: Array) -> Array:
    """Each row's loss. Two classes may have one output, which is the second's log odds."""
    if loss.link is Link.SOFTMAX and outputs.shape[1] == 1:
        return np.logaddexp(0, np.where(targets, -outputs[:, 0], outputs[:, 0]))
    with np.errstate(over="ignore", invalid="ignore"):
        return loss.value(targets, outputs).sum(axis=1)


def best_constant(rows: Rows, loss: Loss) -> Array:
    """The outputs with the least loss on these rows, among those that ignore X."""
    targets_only = rows.map(lambda block: block.having(X=block.y))
    sample = targets_only.gather(_SAMPLE_ROWS / rows.count()[0], np.random.default_rng(0))
    return sample.sum(lambda block: loss.best_constant(block.y, loss_weights(block)))


def constant_losses(rows: Rows, loss: Loss, outputs: Array | None = None) -> Array:
    """Each target's summed loss, if every row gets these outputs, or else the best ones."""
    constant = best_constant(rows, loss) if outputs is None else outputs
    return rows.sum(
        lambda block: loss_weights(block) @ loss.value(block.y, np.tile(constant, (len(block), 1)))
    )


def share_of_loss_explained(losses: Array, of_constant: Array) -> float:
    """The mean over the targets of 1 - loss / the constant's loss. It generalises R squared.

    As in scikit-learn, a constant target scores 1 if it is predicted exactly, and 0 otherwise.
    """
    varies = of_constant > 0
    shares = np.where(varies, 1 - losses / np.where(varies, of_constant, 1), losses <= 0)
    return float(shares.mean())


@dataclass(frozen=True)
class Predicted:
    """The blocks' X is the predictions and their y is the truth, in matrices of one shape.

    For classes these are probabilities, and 0 or 1. With an exposure, both are for one unit of it.
    """

    rows: Rows
    loss: RegressionLoss | None  # None for classes
    is_label_set: bool = False

    @classmethod
    def of(
        cls, model: Any, rows: Rows, loss: RegressionLoss | None, classes: Array | None = None
    ) -> "Predicted":
        """The blocks have the user's X and y, and any exposure and offset.

        `classes` are all that there are, if the model may have seen only some.
        """
        if loss:
            return cls(per_unit(rows).map(_with_predictions, model), loss)
        is_label_set = rows.sum(lambda block: np.ndim(block.y) == 2, join=max)
        return cls(rows.map(_with_chances, model, classes), None, is_label_set)

    def metrics(self) -> dict[str, float | None]:
        """Means over the rows, and over the targets if there are several."""
        _, total = self.rows.count()
        if self.loss is None:
            log_loss = self.rows.sum(_summed_log_loss, self.is_label_set) / total
            return {"log_loss": log_loss, "auc": self._sample().sum(_auc)}
        mean_loss = float(self.summed_losses().mean() / total)
        return {
            "rmse": (self.rows.sum(_summed_squares) / total) ** 0.5,
            self.loss.metric.replace(" ", "_"): self.loss.metric_factor * mean_loss,
        }

    def summed_losses(self) -> Array:
        """For each target of a regression."""
        assert self.loss
        return self.rows.sum(_summed_losses, self.loss)

    def calibration(self) -> dict[str, list[float]]:
        """For bins of like predictions: their mean, the truth's, and the latter's standard error.

        For the quantile loss, the truth is the share of the targets that lie below the prediction.
        """
        return self._sample().sum(_calibration, self.loss)

    def _sample(self) -> Rows:
        return self.rows.gather(_MOST_RANKED_ROWS / self.rows.count()[0], np.random.default_rng(0))


def per_unit(rows: Rows) -> Rows:
    """A regression's y becomes a matrix, for one unit of exposure."""

    def divided(block: Block) -> Block:
        targets = as_array(block.y).reshape(len(block), -1).astype(float)
        if block.exposure is None:
            return block.having(y=targets)
        exposures = as_array(block.exposure).astype(float)
        rates = targets / np.where(exposures > 0, exposures, 1)[:, None]
        return block.having(y=rates, exposure=exposures)

    return rows.map(divided)


def quiet_answers(block: Block, model: Any, method: str) -> Array:
    """The result of one of the model's methods, as a matrix, for one unit of any exposure."""
    parts: dict[str, object] = {} if block.offset is None else {"offset": block.offset}
    if block.exposure is not None:
        parts["exposure"] = 1
    with warnings.catch_warnings(action="ignore"):  # Held-out rows may well be a little new.
        answers = getattr(model.set_params(n_threads=block.n_threads), method)(block.X, **parts)
    return answers.reshape(len(block), -1)


def _with_predictions(block: Block, model: Any) -> Block:
    return block.having(X=quiet_answers(block, model, "predict"))


def _with_chances(block: Block, model: Any, classes: Array | None) -> Block:
    targets, chances = as_array(block.y), quiet_answers(block, model, "predict_proba")
    if targets.ndim == 2:
        return block.having(X=chances, y=targets > 0)
    labels = pd.Index(model.classes_ if classes is None else classes)
    of_all = np.zeros((len(block), len(labels)))
    of_all[:, labels.get_indexer(model.classes_)] = chances
    return block.having(X=of_all, y=labels.get_indexer(targets)[:, None] == np.arange(len(labels)))


def _summed_log_loss(block: Block, is_label_set: bool) -> float:
    if is_label_set:
        chances = np.where(block.y, block.X, 1 - block.X)
    else:
        chances = (block.X * block.y).sum(axis=1, keepdims=True)
    losses = -np.log(np.maximum(chances.astype(float), _LEAST_CHANCE)).mean(axis=1)
    return float(block.counts @ losses)


def _auc(block: Block) -> float | None:
    """The mean over the classes of each against the rest. It needs rows of both."""
    block = block.where(block.counts > 0)
    areas = [
        roc_auc_score(truth, chances, sample_weight=block.weights)
        for truth, chances in zip(block.y.T, block.X.T, strict=True)
        if truth.any() and not truth.all()
    ]
    return float(np.mean(areas)) if areas else None


def _summed_squares(block: Block) -> float:
    """Of the errors in the totals, and not in the rates."""
    weights = block.counts if block.exposure is None else block.counts * block.exposure**2
    return float(weights @ ((block.X - block.y) ** 2).mean(axis=1))


def _summed_losses(block: Block, loss: RegressionLoss) -> Array:
    outputs = np.log(block.X) if loss.link is Link.LOG else block.X
    return loss_weights(block) @ loss.value(block.y, outputs)


def _calibration(block: Block, loss: RegressionLoss | None) -> dict[str, list[float]]:
    """With many classes, a row's prediction is the probability of its likeliest one."""
    block = block.where(loss_weights(block) > 0)
    rows, weights, clusters = np.arange(len(block)), loss_weights(block), cluster_numbers(block)
    output = block.X.argmax(axis=1) if block.X.shape[1] > 2 else -1
    predicted, truth = block.X[rows, output], block.y[rows, output].astype(float)
    if isinstance(loss, Quantile):
        truth = (truth <= predicted).astype(float)
    found: dict[str, list[float]] = {"predicted": [], "observed": [], "error": []}
    n_bins = int(np.clip(len(rows) // _ROWS_A_BIN, 1, _MOST_BINS))
    for own in np.array_split(np.argsort(predicted, kind="stable"), n_bins):
        shares = weights[own] / weights[own].sum()
        observed = float(shares @ truth[own])
        if loss and loss.statistic != "mean" and not isinstance(loss, Quantile):
            observed = loss.link.predictions(loss.best_constant(truth[own, None], shares)).item()
        by_cluster = np.bincount(clusters[own], shares * (truth[own] - observed))
        found["predicted"].append(float(shares @ predicted[own]))
        found["observed"].append(observed)
        found["error"].append(float(np.linalg.norm(by_cluster)))
    return found
