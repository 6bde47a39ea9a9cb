"""To and from dimod, whose energy is +h.s + the sum over pairs of J s s, with each pair once."""

from typing import TYPE_CHECKING

from scipy import sparse

from shoal._checks import Arguments
from shoal.annealing.quadratic import QuadraticModel

if TYPE_CHECKING:
    from dimod import BinaryQuadraticModel


def to_dimod(model: QuadraticModel) -> "BinaryQuadraticModel":
    try:
        from dimod import BinaryQuadraticModel
    except ImportError:
        raise ImportError("to_dimod needs dimod: pip install 'shoal[dimod]'") from None
    upper = sparse.triu(sparse.coo_array(model.weights), 1, format="coo")
    pairs = upper.row, upper.col, -upper.data
    labels = list(model.labels or range(model.n_units))
    return BinaryQuadraticModel.from_numpy_vectors(
        -model.biases, pairs, model.offset, model.coding.upper(), variable_order=labels
    )


def from_dimod(bqm: "BinaryQuadraticModel") -> Arguments:
    """The arguments of `QuadraticModel.of`, with sparse weights, that give the same energies."""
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
