"""The scores that `shoal fit` reports. Each comes from further fits, without the rows it is on."""

import math
import re
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from sklearn.base import BaseEstimator

from shoal._checks import Array, State
from shoal._warnings import warn
from shoal.cli.problems.problem import Problem
from shoal.losses import Squared
from shoal.optimize.journal import LEFT_THE_PATH, Journal
from shoal.rows.base import Block, Rows, stack_blocks
from shoal.rows.memory import MemoryRows
from shoal.supervised import scores, splits
from shoal.supervised.clusters import as_clusters, count_clusters
from shoal.supervised.copies import input_keys, without_copies
from shoal.supervised.detection import coded_with_dependence
from shoal.supervised.scores import Predicted
from shoal.supervised.weights import write_out_counts
from shoal.tables.targets import as_array

_N_FOLDS = 5
_LEAST_ROWS = 20
# Groups differ widely, so further fifths are held out in turn until so many have been scored.
_ENOUGH_GROUPS, _MOST_POOLED_ROWS = 400, 200_000

Split = tuple[Rows, Rows]  # the rows to fit, and those to score


@dataclass(frozen=True)
class Scores:
    """The scores on held-out rows. All are None if there were too few rows to hold any out."""

    kind: str | None = None  # of those rows: "random rows", "new groups" or "latest rows"
    metric: str | None = None
    score: float | None = None
    baseline: float | None = None
    predicted: Predicted | None = None
    others: dict[str, float | None] = field(default_factory=dict)  # the scores of other kinds

    @cached_property
    def metrics(self) -> dict[str, float | None]:
        return self.predicted.metrics() if self.predicted else {}

    @cached_property
    def n_rows(self) -> int | None:
        return self.predicted.rows.count()[0] if self.predicted else None

    def facts(self) -> dict[str, object]:
        """The entries of the command's report."""
        return {
            "metric": self.metric,
            "held_out": self.kind,
            "held_out_score": self.score,
            "baseline_score": self.baseline,
            "held_out_rows": self.n_rows,
            **self.metrics,
            **{f"{kind.replace(' ', '_')}_score": score for kind, score in self.others.items()},
        }

    def to_state(self) -> State | None:
        """What an additive model saves, for the page of `shoal explain`."""
        if self.predicted is None:
            return None
        return {
            "n_rows": self.n_rows,
            "kind": self.kind,
            "metrics": {self.metric: self.score, **self.metrics},
            "calibration": self.predicted.calibration(),
        }


def held_out_scores(problem: Problem, model: BaseEstimator, journal: Journal | None) -> Scores:
    """Fits the problem again without some rows, and scores those.

    `model` was fitted to all the rows, and its schema names any groups or times that it found. With
    groups or times, the main score is on new groups or on the latest rows, whichever is lower.
    """
    found = {}
    with warnings.catch_warnings():
        # The first fit has given every warning that matters, but for this one.
        warnings.filterwarnings("ignore", message=f"(?!{re.escape(LEFT_THE_PATH)})")
        for kind, parts in _splits(problem, model).items():
            if parts := [split for split in parts if _can_score(problem, *split)]:
                found[kind] = _scores(problem, kind, parts, model, journal)
            elif kind != "random rows":
                break  # A score on random rows alone would flatter the model.
    if not found:
        warn("There are too few rows or groups for a held-out score.")
        return Scores()
    stricter = [each for kind, each in found.items() if kind != "random rows"]
    headline = min(stricter or found.values(), key=lambda each: each.score or 0)
    score, baseline = np.round([headline.score or 0, headline.baseline or 0], 3)
    if score < baseline:
        warn(
            f"The model is worse than a constant: its held-out {headline.metric} is {score:g}, "
            f"and the baseline's {baseline:g}. These columns may say little about the target."
        )
    others = {kind: each.score for kind, each in found.items() if each is not headline}
    return replace(headline, others=others)


def _splits(problem: Problem, model: BaseEstimator) -> dict[str, list[Split]]:
    """Each kind of held-out rows that applies. The rows to fit keep only what the user declared."""
    declared = problem.request.roles.keys() & {"groups", "times"}
    seed, schema = problem.request.seed, model.schema_
    rows = write_out_counts(problem.rows.map(lambda block: block.where(block.counts > 0)))
    dependent = rows.map_with(
        [coded_with_dependence(rows, schema)],
        lambda block, coded: block.having(groups=coded.groups, times=coded.times),
    )
    has_groups, has_times = dependent.sum(lambda b: (b.groups is not None, b.times is not None))
    found = {}
    if has_groups:
        grouped = _merged(dependent)
        n_folds = min(math.ceil(_ENOUGH_GROUPS * _N_FOLDS / count_clusters(grouped)), _N_FOLDS)
        is_small = rows.count()[0] <= _MOST_POOLED_ROWS
        found["new groups"] = [
            _split_off_fold(grouped, fold, seed) for fold in range(n_folds if is_small else 1)
        ]
    if has_times:
        found["latest rows"] = [splits.split_off_latest(dependent, 1 / _N_FOLDS)]
    if declared:
        keyed = rows if "groups" in declared else rows.map(_grouped_by_inputs)
        found["random rows"] = [_split_off_fold(_merged(keyed), 0, seed, _grouped_by_inputs)]
    else:
        found["random rows"] = [_split_off_fold(as_clusters(rows), 0, seed)]
    undeclared = dict.fromkeys({"groups", "times"} - declared)
    return {
        kind: [(kept.map(lambda block: block.having(**undeclared)), held) for kept, held in folds]
        for kind, folds in found.items()
    }


def _merged(rows: Rows) -> Rows:
    """Each group in one block, and without copies. Unlike `as_clusters`, this keeps the times."""
    return rows.mixed(np.random.default_rng(0)).map(without_copies)


def _grouped_by_inputs(block: Block) -> Block:
    return block.having(groups=input_keys(block))


def _split_off_fold(
    rows: Rows, fold: int, seed: int, regroup: Callable[[Block], Block] = lambda block: block
) -> Split:
    """Holds out whole groups: the rows' own, or those that `regroup` gives them for the choice."""
    streams = rows.streams(np.random.default_rng(seed))
    return splits.split_off(rows, 1 / _N_FOLDS, streams, (fold + 1e-6) / _N_FOLDS, regroup)


def _can_score(problem: Problem, kept: Rows, held: Rows) -> bool:
    n_kept, n_held = kept.count()[0], held.count()[0]
    if n_held < 2 or n_kept + n_held < _LEAST_ROWS or not n_kept:
        return False
    for role in ("groups", "times"):  # A fit needs two of each.
        values = kept.sum(_two_values, role, join=lambda *both: np.union1d(*both)[:2])
        if len(values) == 1:
            return False
    return problem.task != "classification" or len(kept.sum(_label_weights)) > 1


def _two_values(block: Block, role: str) -> Array:
    values = getattr(block, role)
    return np.zeros(0) if values is None else np.unique(values)[:2]


def _scores(
    problem: Problem, kind: str, parts: list[Split], whole: BaseEstimator, journal: Journal | None
) -> Scores:
    """The baseline predicts the best constant, or the commonest class or set of labels."""
    loss, each, right = problem.loss, [], np.zeros(3)
    for kept, held in parts:
        model = problem.fit(kept, journal)
        each.append(Predicted.of(model, held, loss, getattr(whole, "classes_", None)))
        if not loss:
            commonest, _ = kept.sum(_label_weights).most_common(1)[0]
            usual = held.sum(_label_weights)[commonest]
            right += held.sum(_weight_right, model), usual, held.count()[1]
    predicted = each[0]
    if len(each) > 1:
        blocks = [block for own in each for block in own.rows.sum(lambda block: [block])]
        predicted = replace(predicted, rows=MemoryRows(stack_blocks(blocks)))
    if not loss:
        metric = "accuracy" if problem.task == "classification" else "subset accuracy"
        return Scores(kind, metric, right[0] / right[2], right[1] / right[2], predicted)
    of_best = scores.constant_losses(predicted.rows, loss)
    of_baseline = sum(
        scores.constant_losses(own.rows, loss, scores.best_constant(scores.per_unit(kept), loss))
        for own, (kept, _) in zip(each, parts, strict=True)
    )
    return Scores(
        kind,
        "R2" if isinstance(loss, Squared) else f"share of {loss.name} loss explained",
        scores.share_of_loss_explained(predicted.summed_losses(), of_best),
        scores.share_of_loss_explained(np.asarray(of_baseline), of_best),
        predicted,
    )


def _as_matrix(block: Block) -> Array:
    return as_array(block.y).reshape(len(block), -1)


def _label_weights(block: Block) -> Counter[tuple[object, ...]]:
    found: Counter[tuple[object, ...]] = Counter()
    for labels, weight in zip(_as_matrix(block).tolist(), block.counts.tolist(), strict=True):
        found[tuple(labels)] += weight
    return found


def _weight_right(block: Block, model: BaseEstimator) -> float:
    is_right = (scores.quiet_answers(block, model, "predict") == _as_matrix(block)).all(axis=1)
    return float(block.counts @ is_right)
