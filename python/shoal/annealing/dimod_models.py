"""To and from dimod, whose energy is +h.s + the sum over pairs of J s s, with each pair once."""

from collections.abc import Hashable, Sequence
from typing import Any

from scipy import sparse

from shoal._checks import Arguments, Array
from shoal.boltzmann.weights import Weights


def to_dimod(
    weights: Weights, biases: Array, *, coding: str, offset: float, labels: Sequence[Hashable]
) -> Any:
    try:
        from dimod import BinaryQuadraticModel
    except ImportError:
        raise ImportError("to_dimod needs dimod: pip install 'shoal[dimod]'") from None
    upper = sparse.triu(sparse.coo_array(weights), 1, format="coo")
    pairs = upper.row, upper.col, -upper.data
    return BinaryQuadraticModel.from_numpy_vectors(
        -biases, pairs, offset, coding.upper(), variable_order=list(labels)
    )


def from_dimod(bqm: Any) -> Arguments:
    """The arguments of a sparse machine with the same energies."""
    if not hasattr(bqm, "to_numpy_vectors"):
        raise ValueError(f"bqm must be a dimod BinaryQuadraticModel, not a {type(bqm).__name__}")
    labels = tuple(bqm.variables)
    linear, (first, second, biases), offset = bqm.to_numpy_vectors(list(labels))
    half = sparse.coo_array((-biases.astype(float), (first, second)), (len(labels),) * 2)
    return {
        "weights": half + half.T,
        "biases": -linear.astype(float),
        "coding": bqm.vartype.name.lower(),
        "offset": float(offset),
        "labels": labels,
    }
