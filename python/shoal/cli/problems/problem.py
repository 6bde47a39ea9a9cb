"""The rows that `shoal fit` has read: it fits a model to them, and scores one on some of them."""

import re
import warnings
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

import shoal
from shoal._checks import Array, State
from shoal._warnings import warn
from shoal.cli.problems.request import Request
from shoal.cli.problems.scores import Predicted, quiet_answers, shares_explained
from shoal.losses import RegressionLoss, Squared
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
    score: float | None = None
    baseline: float | None = None
    n_rows: int | None = None
    predicted: Predicted | None = None

    @cached_property
    def metrics(self) -> dict[str, float | None]:
        return self.predicted.metrics() if self.predicted else {}

    def facts(self) -> dict[str, object]:
        """For the command's report."""
        return {
            "metric": self.metric,
            "held_out_score": self.score,
            "baseline_score": self.baseline,
            "held_out_rows": self.n_rows,
            **self.metrics,
        }

    def to_state(self) -> State | None:
        """What `shoal explain` shows."""
        if self.predicted is None:
            return None
        return {
            "n_rows": self.n_rows,
            "metrics": {self.metric: self.score, **self.metrics},
            "calibration": self.predicted.calibration(),
        }


@dataclass(frozen=True)
class Problem:
    """In `rows`, X is a typed frame. y is a vector for one target, and else a matrix.

    The blocks' `extra` is the exposures, or None.
    """

    task: str  # "regression", "classification" or "labels"
    family: str  # "shoal", "additive", "fourier" or "boltzmann"
    request: Request
    rows: Rows
    source: Source
    data_forms: DataForms

    @property
    def loss(self) -> RegressionLoss | None:
        return (self.request.loss or Squared()) if self.task == "regression" else None

    def fit(self, rows: Rows, effort: Effort, scores: Scores | None = None) -> Any:
        """A model of all the problem's rows, or of a part. An additive one keeps the `scores`."""
        model = self._new_model()
        model.set_params(
            random_state=effort.seed, n_threads=effort.n_threads, verbose=effort.verbose
        )
        source = self.source
        if self.family == "additive":
            model.fit(rows, None)
            source = replace(source, held_out=scores.to_state() if scores else None)
        else:
            model.fit(rows, None, checkpoint=effort.journal)
        if effort.pruning_tolerance is not None:
            tolerance = effort.pruning_tolerance
            model = model.prune(rows, None, tolerance=tolerance, checkpoint=effort.journal)
        return source.attach_to(model.set_params(verbose=False, n_threads=None))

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
        score, baseline = np.round([scores.score or 0, scores.baseline or 0], 3)
        if score < baseline:
            warn(
                f"The model is worse than a constant: its held-out {scores.metric} is {score:g}, "
                f"and the baseline's {baseline:g}. These columns may say little about the target.",
                UserWarning,
            )
        return scores

    def _new_model(self) -> Any:
        loss, structure = self.loss, self.request.structure
        if self.family == "boltzmann":
            return shoal.BoltzmannClassifier()
        model: Any
        if self.family == "shoal":
            model = shoal.ShoalRegressor() if loss else shoal.ShoalClassifier()
        elif self.family == "additive":
            model = shoal.AdditiveRegressor() if loss else shoal.AdditiveClassifier()
        else:
            model = shoal.FourierRegressor() if loss else shoal.FourierClassifier()
        if loss:
            model.set_params(loss=loss.name, **loss.parameters)
        return model.set_params(**structure)

    def _scores(self, model: Any, kept: Rows, held: Rows, n_held: int) -> Scores:
        loss = self.loss
        predicted = Predicted.of(model, held, loss)
        if loss:
            metric = "R2" if isinstance(loss, Squared) else f"share of {loss.name} loss explained"
            return Scores(metric, *shares_explained(predicted, kept), n_held, predicted)
        commonest, _ = kept.sum(_count_labels).most_common(1)[0]
        return Scores(
            metric="accuracy" if self.task == "classification" else "subset accuracy",
            score=held.sum(_count_right, model) / n_held,
            baseline=held.sum(_count_labels)[commonest] / n_held,
            n_rows=n_held,
            predicted=predicted,
        )


def _class_numbers(block: Block) -> Array:
    return pd.factorize(block.y)[0]


def _as_matrix(block: Block) -> Array:
    return as_array(block.y).reshape(len(block), -1)


def _count_labels(block: Block) -> Counter[tuple[object, ...]]:
    return Counter(map(tuple, _as_matrix(block).tolist()))


def _count_right(block: Block, model: Any) -> int:
    return int((quiet_answers(block, model, "predict") == _as_matrix(block)).all(axis=1).sum())
