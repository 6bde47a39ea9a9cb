"""To and from dimod, whose energy is +h.s + the sum over pairs of J s s, with each pair once."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from shoal.ising.parameters import Parameters


def to_dimod(model: Parameters, offset: float, names: Sequence[Hashable]) -> Any:
    try:
        from dimod import SPIN, BinaryQuadraticModel
    except ImportError:
        raise ImportError("to_dimod needs dimod: pip install 'shoal[dimod]'") from None
    if len(set(names)) < len(names):
        raise ValueError("dimod needs a different name for each column")
    pairs = np.nonzero(np.triu(model.couplings))
    return BinaryQuadraticModel.from_numpy_vectors(
        -model.fields, (*pairs, -model.couplings[pairs]), offset, SPIN, variable_order=list(names)
    )


def from_dimod(bqm: Any) -> tuple[Parameters, float, tuple[Hashable, ...]]:
    """The parameters, the energy's constant, and the variables in dimod's order."""
    if not hasattr(bqm, "to_numpy_vectors"):
        raise ValueError(f"bqm must be a dimod BinaryQuadraticModel, not a {type(bqm).__name__}")
    names = tuple(bqm.variables)
    spins = bqm.change_vartype("SPIN", inplace=False)
    linear, (first, second, biases), offset = spins.to_numpy_vectors(list(names))
    couplings = np.zeros((len(names), len(names)))
    couplings[first, second] = couplings[second, first] = -biases
    return Parameters(-linear.astype(float), couplings), float(offset), names
