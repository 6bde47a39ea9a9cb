"""Scores a model's predictions on rows whose targets are known."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from shoal._checks import Array
from shoal.losses import Link, Quantile, RegressionLoss
from shoal.rows import holding_out
from shoal.rows.base import Block, Rows
from shoal.tables.targets import as_array

_MOST_RANKED_ROWS = 1_000_000  # On a cluster, AUC and calibration come from a sample of this size.
_MOST_BINS, _ROWS_A_BIN = 10, 20
_LEAST_CHANCE = 1e-15


@dataclass(frozen=True)
class Predicted:
    """The blocks' X is the predictions and their y is the truth, in matrices of one shape.

    For classes these are probabilities, and 0 or 1. With an exposure, both are for one unit of it,
    and the exposures are the weights.
    """

    rows: Rows
    loss: RegressionLoss | None  # None for classes
    is_label_set: bool = False

    @classmethod
    def of(cls, model: Any, rows: Rows, loss: RegressionLoss | None) -> "Predicted":
        """The blocks' `extra` is the exposures, or None."""
        if loss:
            return cls(per_unit(rows).map(_with_predictions, model), loss)
        is_label_set = rows.sum(lambda block: np.ndim(block.y) == 2, join=max)
        return cls(rows.map(_with_chances, model), None, is_label_set)

    def metrics(self) -> dict[str, float | None]:
        """Means over the rows, and over the targets if there are several."""
        n_rows, _ = self.rows.count()
        if self.loss is None:
            log_loss = self.rows.sum(_summed_log_loss, self.is_label_set) / n_rows
            return {"log_loss": log_loss, "auc": self._sample().sum(_auc)}
        mean_loss = float(self.summed_losses().mean() / n_rows)
        found: dict[str, float | None] = {"rmse": (self.rows.sum(_summed_squares) / n_rows) ** 0.5}
        if isinstance(self.loss, Quantile):
            return found | {"pinball_loss": mean_loss}
        return found | {"deviance": 2 * mean_loss}

    def summed_losses(self) -> Array:
        """For each target of a regression."""
        return self.rows.sum(_summed_losses, self.loss)

    def calibration(self) -> dict[str, list[float]]:
        """For bins of like predictions: their mean, the truth's, and the latter's standard error.

        For the quantile loss, the truth is the share of the targets that lie below the prediction.
        """
        return self._sample().sum(_calibration, self.loss)

    def _sample(self) -> Rows:
        return self.rows.gather(_MOST_RANKED_ROWS / self.rows.count()[0], np.random.default_rng(0))


def per_unit(rows: Rows) -> Rows:
    """A regression's y becomes a matrix, for one unit of exposure. The exposure is the weight."""

    def divided(block: Block) -> Block:
        targets = as_array(block.y).reshape(len(block), -1).astype(float)
        if block.extra is None:
            return block.having(y=targets)
        exposures = as_array(block.extra).astype(float)
        rates = targets / np.where(exposures > 0, exposures, 1)[:, None]
        return block.having(y=rates, weights=exposures, extra=None)

    return rows.map(divided)


def shares_explained(predicted: Predicted, training: Rows) -> tuple[float, float]:
    """The share of the best constant's loss that the model removes, and that the baseline does."""
    loss, rows = predicted.loss, predicted.rows
    assert loss is not None
    of_best_constant = holding_out.constant_losses(rows, loss)
    baseline = holding_out.best_constant(per_unit(training), loss)
    of_baseline = holding_out.constant_losses(rows, loss, baseline)
    return (
        holding_out.share_of_loss_explained(predicted.summed_losses(), of_best_constant),
        holding_out.share_of_loss_explained(of_baseline, of_best_constant),
    )


def quiet_answers(block: Block, model: Any, method: str) -> Array:
    """The result of one of the model's methods, as a matrix."""
    with warnings.catch_warnings(action="ignore"):  # Held-out rows may well be a little new.
        answers = getattr(model.set_params(n_threads=block.n_threads), method)(block.X)
    return answers.reshape(len(block), -1)


def _with_predictions(block: Block, model: Any) -> Block:
    return block.having(X=quiet_answers(block, model, "predict"))


def _with_chances(block: Block, model: Any) -> Block:
    targets = as_array(block.y)
    if targets.ndim == 1:
        places = pd.Index(model.classes_).get_indexer(targets)
        truth = places[:, None] == np.arange(len(model.classes_))
    else:
        truth = targets > 0
    return block.having(X=quiet_answers(block, model, "predict_proba"), y=truth, extra=None)


def _summed_log_loss(block: Block, is_label_set: bool) -> float:
    if is_label_set:
        chances = np.where(block.y, block.X, 1 - block.X)
    else:
        chances = (block.X * block.y).sum(axis=1, keepdims=True)
    return float(-np.log(np.maximum(chances.astype(float), _LEAST_CHANCE)).mean(axis=1).sum())


def _auc(block: Block) -> float | None:
    """The mean over the classes of each against the rest. It needs rows of both."""
    areas = [
        roc_auc_score(truth, chances)
        for truth, chances in zip(block.y.T, block.X.T, strict=True)
        if truth.any() and not truth.all()
    ]
    return float(np.mean(areas)) if areas else None


def _summed_squares(block: Block) -> float:
    return float(block.counts**2 @ ((block.X - block.y) ** 2).mean(axis=1))


def _summed_losses(block: Block, loss: RegressionLoss) -> Array:
    outputs = np.log(block.X) if loss.link is Link.LOG else block.X
    return block.counts @ loss.value(block.y, outputs)


def _calibration(block: Block, loss: RegressionLoss | None) -> dict[str, list[float]]:
    """With many classes, a row's prediction is the probability of its likeliest one."""
    rows = np.flatnonzero(block.counts)
    output = block.X[rows].argmax(axis=1) if block.X.shape[1] > 2 else -1
    predicted, truth = block.X[rows, output], block.y[rows, output].astype(float)
    if isinstance(loss, Quantile):
        truth = (truth <= predicted).astype(float)
    found: dict[str, list[float]] = {"predicted": [], "observed": [], "error": []}
    n_bins = int(np.clip(len(rows) // _ROWS_A_BIN, 1, _MOST_BINS))
    for own in np.array_split(np.argsort(predicted, kind="stable"), n_bins):
        shares = block.counts[rows[own]] / block.counts[rows[own]].sum()
        observed = float(shares @ truth[own])
        found["predicted"].append(float(shares @ predicted[own]))
        found["observed"].append(observed)
        found["error"].append(float(np.linalg.norm(shares * (truth[own] - observed))))
    return found
