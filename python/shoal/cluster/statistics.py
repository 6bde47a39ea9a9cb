"""Column statistics and classes, as sums over blocks."""

from collections import Counter
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.multiclass import check_classification_targets

from shoal._checks import Array
from shoal.cluster.blocks import Block, Blocks
from shoal.fourier.inputs.scaling import Columns, Scaling


def columns_of(blocks: Blocks, part: str = "X") -> tuple[Columns, int, float]:
    """The statistics of X or y, the number of rows, and their total weight."""
    return blocks.sum(_columns, part, join=_merge)


def _columns(block: Block, part: str) -> tuple[Columns, int, float]:
    values = getattr(block, part)
    values = values if sparse.issparse(values) else values.reshape(len(block), -1)
    return Columns.of(values, block.weights), len(block), float(block.counts.sum())


def _merge(
    first: tuple[Columns, int, float], second: tuple[Columns, int, float]
) -> tuple[Columns, int, float]:
    (a, n_a, weight_a), (b, n_b, weight_b) = first, second
    low, high, share = (
        np.minimum(a.low, b.low),
        np.maximum(a.high, b.high),
        weight_b / (weight_a + weight_b),
    )
    within = np.hypot(a.deviation * (1 - share) ** 0.5, b.deviation * share**0.5)
    deviation = np.hypot(within, (b.mean - a.mean) * (share * (1 - share)) ** 0.5)
    deviation *= high - low > 2 * np.finfo(float).eps * abs(high + low)
    density = (a.density * n_a + b.density * n_b) / (n_a + n_b)
    merged = Columns(low, high, a.mean + share * (b.mean - a.mean), deviation, density)
    return merged, n_a + n_b, weight_a + weight_b


def spectrum(blocks: Blocks, scaling: Scaling, mean: Array, total: float) -> tuple[Array, Array]:
    """The scaled columns' principal variances, ascending, and their directions."""
    variances, directions = np.linalg.eigh(blocks.sum(_products, mean, scaling.factor) / total)
    return variances.clip(0), directions


def _products(block: Block, mean: Array, factor: Array) -> Array:
    products, step, roots = np.zeros((len(mean),) * 2), 2**20 // len(mean) + 1, block.counts**0.5
    for first in range(0, len(block), step):
        rows = block.X[first : first + step]
        rows = ((rows.toarray() if sparse.issparse(rows) else rows) - mean) * factor
        rows *= roots[first : first + step, None]
        products += rows.T @ rows
    return products


def classes_of(blocks: Blocks) -> tuple[Array, dict[Any, int]]:
    """The classes, and each one's number of rows."""
    counts, dtype = blocks.sum(
        _classes, join=lambda a, b: (a[0] + b[0], np.promote_types(a[1], b[1]))
    )
    return np.array(sorted(counts), dtype), counts


def _classes(block: Block) -> tuple[Counter[Any], Any]:
    check_classification_targets(block.y)
    labels, counts = np.unique(block.y, return_counts=True)
    return Counter(dict(zip(labels.tolist(), counts.tolist(), strict=True))), labels.dtype
