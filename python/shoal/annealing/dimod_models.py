"""To and from dimod, whose energy is +h.s + the sum over pairs of J s s, with each pair once."""

from collections.abc import Sequence
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import sparse

from shoal._checks import Arguments, Array
from shoal._text import listed
from shoal.annealing.constrained.model import ConstrainedModel, Expressions, Products
from shoal.annealing.quadratic import QuadraticModel

if TYPE_CHECKING:
    from dimod import BinaryQuadraticModel, ConstrainedQuadraticModel
    from dimod import QuadraticModel as Expression

_LARGEST_BIAS = 1e100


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


def from_cqm(cqm: "ConstrainedQuadraticModel") -> ConstrainedModel:
    """Its variables and its constraints keep their order."""
    if not hasattr(cqm, "constraints"):
        raise ValueError(
            f"cqm must be a dimod ConstrainedQuadraticModel, not a {type(cqm).__name__}"
        )
    labels = list(cqm.variables)
    kinds = np.array([cqm.vartype(label).name for label in labels], str)
    least, most = (
        np.array([*map(own, labels)], float) for own in (cqm.lower_bound, cqm.upper_bound)
    )
    lower, upper = np.ceil(least), np.floor(most)
    is_fixed = (least == most) & (lower == upper)  # Some programs write a constant so.
    if real := [labels[place] for place in np.flatnonzero((kinds == "REAL") & ~is_fixed)]:
        raise ValueError(
            "the annealer takes binary, spin and integer variables, but not the real "
            f"{listed(real)}. Count such an amount in small units, as an integer."
        )
    if empty := [labels[place] for place in np.flatnonzero(lower > upper)]:
        raise ValueError(f"no whole number lies between the bounds of {listed(empty)}")
    index, given = (
        pd.Index(labels, dtype=object, tupleize_cols=False),
        list(cqm.constraints.values()),
    )
    sides, senses = (
        [each.lhs for each in given],
        np.array([each.sense.value for each in given], str),
    )
    rights = np.array([each.rhs for each in given], float)
    costs = np.array([side.weight() for side in sides], float)
    powers = np.ones(len(sides))
    for row in np.flatnonzero(np.isfinite(costs)):
        powers[row] = 2 if sides[row].penalty() == "quadratic" else 1
    model = ConstrainedModel(
        lower=lower,
        upper=upper,
        steps=np.where(kinds == "SPIN", 2.0, 1.0),
        objective=_expressions([cqm.objective], index),
        constraints=_expressions(sides, index),
        lows=np.where(senses == "<=", -np.inf, rights),
        highs=np.where(senses == ">=", np.inf, rights),
        costs=costs,
        powers=powers,
    )
    if not ((model.lows < np.inf) & (model.highs > -np.inf)).all():
        raise ValueError("a constraint has a right side that is not finite")
    for title, own in (("the objective", model.objective), ("a constraint", model.constraints)):
        numbers = np.r_[own.constants, own.linear.data, own.products.values]
        if not (abs(numbers) <= _LARGEST_BIAS).all():
            raise ValueError(f"{title} has a number that is not finite, or is over {_LARGEST_BIAS}")
    return model


def given_states(
    samples: object, cqm: "ConstrainedQuadraticModel", model: ConstrainedModel
) -> list[Array]:
    """Anything that `dimod.as_samples` takes, as the values of the model's variables."""
    from dimod import as_samples

    values, labels = as_samples(samples)
    places = {label: place for place, label in enumerate(labels)}
    if lacking := [label for label in cqm.variables if label not in places]:
        raise ValueError(f"initial_states has no value for {listed(lacking)}")
    values = values[:, [places[label] for label in cqm.variables]].astype(float)
    is_wrong = ~((values >= model.lower) & (values <= model.upper))
    is_wrong |= (values - model.lower) % model.steps != 0
    if is_wrong.any():
        label = cqm.variables[is_wrong.any(axis=0).argmax()]
        raise ValueError(f"initial_states gives {label!r} a value that it cannot take")
    return list(values)


def _expressions(given: Sequence["Expression"], index: pd.Index) -> Expressions:
    def columns(name: str, width: int, sizes: list[int]) -> tuple[Array, ...]:
        """The terms' rows, their variables' places, and their biases."""
        terms = chain.from_iterable(
            getattr(own, name)() for own, n in zip(given, sizes, strict=True) if n
        )
        table = np.fromiter(chain.from_iterable(terms), object, width * sum(sizes)).reshape(
            -1, width
        )
        places = (
            index.get_indexer(pd.Index(own, dtype=object, tupleize_cols=False))
            for own in table.T[:-1]
        )
        return (
            np.repeat(np.arange(len(given)), np.array(sizes, int)),
            *places,
            table[:, -1].astype(float),
        )

    rows, places, biases = columns("iter_linear", 2, [own.num_variables for own in given])
    linear = sparse.csr_array((biases, (rows, places)), (len(given), len(index)))
    linear.eliminate_zeros()
    products = Products(*columns("iter_quadratic", 3, [own.num_interactions for own in given]))
    return Expressions(np.array([own.offset for own in given], float), linear, products)
