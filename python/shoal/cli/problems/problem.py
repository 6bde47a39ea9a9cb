"""The rows that `shoal fit` has read: it fits a model to them, and scores one on some of them."""

import re
import warnings
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

import shoal
from shoal._checks import Array
from shoal._warnings import warn
from shoal.losses import Link, RegressionLoss, Squared
from shoal.optimize.journal import LEFT_THE_PATH, DataForms, Journal
from shoal.rows import holding_out
from shoal.rows.base import Block, Rows
from shoal.tables.source import Source
from shoal.tables.targets import as_array

_HELD_SHARE = 0.2
_LEAST_ROWS = 20


@dataclass(frozen=True)
class Effort:
    """How each of the command's fits is run."""

    seed: int
    n_threads: int | None
    verbose: bool
    pruning_tolerance: float | None
    journal: Journal | None


@dataclass(frozen=True)
class Scores:
    """On the held-out rows. All are None if there were too few."""

    metric: str | None = None
    held_out_score: float | None = None
    baseline_score: float | None = None
    held_out_rows: int | None = None


@dataclass(frozen=True)
class Problem:
    """In `rows`, X is a typed frame. y is a vector for one target, and else a matrix."""

    task: str  # "regression", "classification" or "labels"
    family: str  # "fourier" or "boltzmann"
    loss: RegressionLoss | None  # None if the user chose none
    rows: Rows
    source: Source
    data_forms: DataForms

    def fit(self, rows: Rows, effort: Effort) -> Any:
        """A model of all the problem's rows, or of a part of them."""
        settings: dict[str, Any] = {
            "random_state": effort.seed,
            "n_threads": effort.n_threads,
            "verbose": effort.verbose,
        }
        model: Any
        if self.family == "boltzmann":
            model = shoal.BoltzmannClassifier(**settings)
        elif self.task == "classification":
            model = shoal.FourierClassifier(**settings)
        else:
            loss = self.loss or Squared()
            settings |= loss.parameters
            model = shoal.FourierRegressor(loss=loss.name, **settings)
        model.fit(rows, None, checkpoint=effort.journal)
        if effort.pruning_tolerance is not None:
            tolerance = effort.pruning_tolerance
            model = model.prune(rows, None, tolerance=tolerance, checkpoint=effort.journal)
        return self.source.attach_to(model.set_params(verbose=False, n_threads=None))

    def held_out_scores(self, effort: Effort) -> Scores:
        """The baseline predicts the best constant, or the commonest class or set of labels."""
        streams = self.rows.streams(np.random.default_rng(effort.seed))
        classes = _class_numbers if self.task == "classification" else lambda _: None
        kept, held = holding_out.split_off(self.rows, classes, _HELD_SHARE, streams)
        n_held, _ = held.count()
        if n_held < 2 or self.rows.count()[0] < _LEAST_ROWS:
            warn("There are too few rows for a held-out score.", UserWarning)
            return Scores()
        with warnings.catch_warnings():
            # The final fit repeats every warning that matters, but for this one.
            warnings.filterwarnings("ignore", message=f"(?!{re.escape(LEFT_THE_PATH)})")
            model = self.fit(kept, effort)
        scores = self._scores(model, kept, held, n_held)
        score, baseline = np.round([scores.held_out_score or 0, scores.baseline_score or 0], 3)
        if score < baseline:
            warn(
                f"The model is worse than a constant: its held-out {scores.metric} is {score:g}, "
                f"and the baseline's {baseline:g}. These columns may say little about the target.",
                UserWarning,
            )
        return scores

    def _scores(self, model: Any, kept: Rows, held: Rows, n_held: int) -> Scores:
        if self.task == "regression":
            loss = self.loss or Squared()
            metric = "R2" if isinstance(loss, Squared) else f"share of {loss.name} loss explained"
            return Scores(metric, *_regression_scores(model, loss, kept, held), n_held)
        commonest, _ = kept.sum(_count_labels).most_common(1)[0]
        return Scores(
            metric="accuracy" if self.task == "classification" else "subset accuracy",
            held_out_score=held.sum(_count_right, model) / n_held,
            baseline_score=held.sum(_count_labels)[commonest] / n_held,
            held_out_rows=n_held,
        )


def _class_numbers(block: Block) -> Array:
    return pd.factorize(block.y)[0]


def _as_matrix(block: Block) -> Array:
    return as_array(block.y).reshape(len(block), -1)


def _predictions(block: Block, model: Any) -> Array:
    with warnings.catch_warnings(action="ignore"):  # Held-out rows may well be a little new.
        predictions = model.set_params(n_threads=block.n_threads).predict(block.X)
    return predictions.reshape(len(block), -1)


def _count_labels(block: Block) -> Counter[tuple[object, ...]]:
    return Counter(map(tuple, _as_matrix(block).tolist()))


def _count_right(block: Block, model: Any) -> int:
    return int((_predictions(block, model) == _as_matrix(block)).all(axis=1).sum())


def _regression_scores(
    model: Any, loss: RegressionLoss, kept: Rows, held: Rows
) -> tuple[float, float]:
    """The model's and the baseline's share of the loss that a constant would have."""

    def with_matrix(block: Block) -> Block:
        return block.having(y=_as_matrix(block).astype(float))

    def summed_losses(block: Block) -> Array:
        predictions = _predictions(block, model)
        outputs = np.log(predictions) if loss.link is Link.LOG else predictions
        return loss.value(block.y, outputs).sum(axis=0)

    kept, held = kept.map(with_matrix), held.map(with_matrix)
    of_best_constant = holding_out.constant_losses(held, loss)
    of_baseline = holding_out.constant_losses(held, loss, holding_out.best_constant(kept, loss))
    return (
        holding_out.share_of_loss_explained(held.sum(summed_losses), of_best_constant),
        holding_out.share_of_loss_explained(of_baseline, of_best_constant),
    )
