"""From the user's arguments to the rows that an additive model or a blend is trained on."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from shoal._checks import refuse_entries
from shoal.losses import ClassificationLoss, Link, Loss, RegressionLoss
from shoal.rows.base import CodedBlock, RawBlock, Rows, SomeBlock, present
from shoal.rows.coding import code_columns
from shoal.supervised.clusters import as_clusters
from shoal.supervised.deriving import derive_columns
from shoal.supervised.detection import find_dependence
from shoal.supervised.pooling import pool_rare_levels, warn_of_empty_categories
from shoal.supervised.target_coding import ClassCoding, NumberCoding, TargetCoding
from shoal.supervised.weights import (
    ClassWeight,
    with_class_weights,
    with_mean_weight_of_1,
    write_out_counts,
)
from shoal.tables.missing import columns_with_missing
from shoal.tables.schema import Roles, Schema
from shoal.tables.targets import read_targets

MOST_CLASSES = 1000


@dataclass(frozen=True)
class Examples:
    """X is coded, and y is encoded for one unit of exposure. An `offset` is added to the outputs.

    The link of a prediction is the output times `target_scale`, plus `target_shift`, plus the
    user's own offset and the logarithm of the user's own exposure.
    """

    schema: Schema
    targets: TargetCoding
    rows: Rows  # in clusters, and with a mean weight of 1
    given: Rows  # before that, and with the user's own exposure and offset
    mean_exposure: float | None  # The blocks' exposures have been divided by it.
    usual_offset: float | None  # It has been taken off the blocks' offsets.

    @property
    def target_scale(self) -> float:
        if not isinstance(self.targets, NumberCoding):
            return 1.0
        return float(self.targets.scale) or float(self.targets.loss.link is Link.LOG)

    @property
    def target_shift(self) -> float:
        mean = float(self.targets.mean) if isinstance(self.targets, NumberCoding) else 0.0
        return mean - np.log(self.mean_exposure or 1.0) - (self.usual_offset or 0.0)


def read_examples(
    raw: Rows[RawBlock],
    roles: Roles,
    loss: Loss,
    class_weight: ClassWeight = None,
    not_groups: Callable[[Schema], set[int]] = lambda _: set(),
) -> Examples:
    """The rows and the roles are as `open_training_rows` gives them.

    `not_groups` gives the columns that must stay plain inputs, even if they look like groups.
    """
    schema, coded = code_columns(raw.map(_refuse_sparse), roles)
    targets, rows = _learn_targets(write_out_counts(coded.map(_refuse_sparse)), loss, class_weight)
    _check_outputs(targets, rows)
    has_exposure, has_offset = rows.sum(
        lambda block: (block.exposure is not None, block.offset is not None)
    )
    check_link_parts(targets, has_exposure=has_exposure, has_offset=has_offset)
    if has_exposure:
        rows = rows.map(_per_unit_of_exposure).with_weight()
    given = rows.map(lambda block: block.where(block.counts > 0))

    flagged = given.sum(lambda block: columns_with_missing(block.X), join=np.union1d)
    schema = replace(schema, flagged=flagged, fills=np.zeros(schema.n_columns))
    rows, schema = find_dependence(given, schema, not_groups=not_groups(schema))
    unpooled, mean_exposure = _in_units_of_mean_exposure(with_mean_weight_of_1(as_clusters(rows)))
    clusters, pooled = pool_rare_levels(unpooled, schema, counted=rows)
    clusters, schema = derive_columns(unpooled, schema, clusters, pooled, targets.n_outputs)
    warn_of_empty_categories(schema)
    examples = Examples(schema, targets, clusters, given, mean_exposure, usual_offset=None)
    return _with_encoded_offsets(examples) if has_offset else examples


def check_link_parts(targets: TargetCoding, *, has_exposure: bool, has_offset: bool) -> None:
    loss: Loss = targets.loss
    if has_exposure and loss.link is not Link.LOG:
        raise ValueError(f"exposure needs the poisson, gamma or tweedie loss, not {loss.name}")
    if has_offset and targets.n_outputs > 2:
        raise ValueError(f"offset needs two classes, but y has {targets.n_outputs}")


def _in_units_of_mean_exposure(rows: Rows) -> tuple[Rows, float | None]:
    """The rows, and that mean if they have an exposure."""
    if not rows.sum(lambda block: block.exposure is not None):
        return rows, None
    mean = float(rows.sum(lambda block: block.counts @ block.exposure) / rows.count()[1])
    scaled = rows.map(
        lambda block: block.having(y=block.y * mean, exposure=present(block.exposure) / mean)
    )
    return scaled, mean


def refuse_sparse(X: object) -> None:
    if sparse.issparse(X):
        raise TypeError(
            "an additive model does not take sparse data. Pass X.toarray(), or better, give each "
            "category as one column of text."
        )


def _learn_targets(
    rows: Rows[CodedBlock], loss: Loss, class_weight: ClassWeight
) -> tuple[TargetCoding, Rows[CodedBlock]]:
    if isinstance(loss, RegressionLoss):
        return NumberCoding.learn(rows.map(_with_one_target), loss)
    assert isinstance(loss, ClassificationLoss)
    coding, rows = ClassCoding.learn(rows, loss)
    return coding, with_class_weights(rows, coding.classes, class_weight)


def _with_one_target(block: CodedBlock) -> CodedBlock:
    return block.having(y=read_targets("y", block.y, len(block), allow_matrix=False))


def _refuse_sparse(block: SomeBlock) -> SomeBlock:
    refuse_sparse(block.X)
    return block


def _check_outputs(targets: TargetCoding, rows: Rows) -> None:
    if not isinstance(targets, ClassCoding):
        return
    totals = rows.sum(lambda block: np.bincount(block.y, block.counts, targets.n_outputs))
    if np.count_nonzero(totals) < 2:
        raise ValueError("y has only one class with weight, and a classifier needs at least two")
    if targets.n_outputs > MOST_CLASSES:
        raise ValueError(f"y has {targets.n_outputs:,} classes, and the most is {MOST_CLASSES:,}")


def _per_unit_of_exposure(block: CodedBlock) -> CodedBlock:
    """A row with no exposure says nothing, so it loses its weight."""
    is_empty = (exposures := present(block.exposure)) == 0
    is_impossible = is_empty & (block.y[:, 0] > 0) & (block.counts > 0)
    refuse_entries("exposure", exposures, is_impossible, "be above 0 wherever y is")
    weights = block.counts * ~is_empty if is_empty.any() else block.weights
    return block.having(y=block.y / np.where(is_empty, 1, exposures)[:, None], weights=weights)


def _with_encoded_offsets(examples: Examples) -> Examples:
    """Outputs of 0 should still predict about the targets' mean."""
    rows, link, target_scale = (
        examples.rows,
        examples.targets.loss.link,
        examples.target_scale or 1.0,
    )
    usual, total = 0.0, rows.count()[1]  # With the identity link, y's coding has allowed for them.
    if link is Link.SOFTMAX:
        usual = float(rows.sum(lambda block: block.counts @ block.offset) / total)
    elif link is Link.LOG:
        logs = rows.sum(
            lambda block: np.logaddexp.reduce(block.offset + np.log(block.counts)),
            join=np.logaddexp,
        )
        usual = float(logs - np.log(total))
    rows = rows.map(
        lambda block: block.having(offset=(present(block.offset) - usual) / target_scale)
    )
    return replace(examples, rows=rows, usual_offset=usual)
