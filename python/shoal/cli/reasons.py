"""Each row's prediction and the reasons for it, for `shoal explain` and its page."""

from typing import TypeAlias

import numpy as np

from shoal import AdditiveClassifier, AdditiveRegressor, ShoalClassifier, ShoalRegressor
from shoal._checks import Array
from shoal.additive import explaining
from shoal.cli.output import Columns
from shoal.cli.problems.new_rows import read_inputs
from shoal.tables.derived import WordScore
from shoal.tables.text.sheet import Sheet

Additive: TypeAlias = AdditiveClassifier | AdditiveRegressor
Explainable: TypeAlias = Additive | ShoalClassifier | ShoalRegressor

_N_REASONS = 3


def additive_part(model: Explainable) -> Additive:
    return model if isinstance(model, Additive) else model.additive_


def reasons(model: Explainable, sheet: Sheet, n_rows: int | None = None) -> tuple[Columns, Columns]:
    """The prediction, any probability and the largest effects in words; and then all the effects.

    With two classes, the probability and the effects are the second's. With more, they are the
    predicted class's.
    """
    X, known = read_inputs(model, sheet)
    X, known = X[:n_rows], {role: values[:n_rows] for role, values in known.items()}
    explanation = model.explain(X, **known)
    parts = explanation.to_numpy().reshape(len(X), -1, explanation.shape[1])
    parts = parts[np.arange(len(X)), parts.sum(axis=2).argmax(axis=1)]
    columns = [("prediction", model.predict(X, **known))]
    if isinstance(model, AdditiveClassifier | ShoalClassifier):
        chances, classes = model.predict_proba(X, **known), model.classes_
        is_binary = len(classes) == 2
        name = f"P({classes[1]})" if is_binary else "probability"
        columns.append((name, chances[:, 1] if is_binary else chances.max(axis=1)))
    columns.append(("reasons", _in_words(model, model.schema_.code(X), parts[:, 1:])))
    named = []
    for name, values in columns:  # One of the user's columns may have the same name.
        while name in explanation.columns:
            name = f"model's {name}"
        named.append((name, values))
    return named, list(zip(explanation.columns, parts.T, strict=True))


def _in_words(model: Explainable, coded: Array, effects: Array) -> Array:
    """An additive model's effects are by term, and a blend's by column."""
    terms = additive_part(model)._fitted
    names, schema = terms.names, terms.schema
    if not isinstance(model, Additive):
        by_column = {}
        for name, (place, *_) in terms.parts.items():
            axis, *others = terms.terms[place].axes
            is_own = axis.column < schema.n_columns and not (others or axis.cycle)
            if is_own or isinstance(terms.score_of(place), WordScore):  # Words come later.
                by_column[schema.sources_of(axis.column)[0]] = name
        names = [by_column[column] for column in range(schema.n_columns)]
    largest = np.argsort(-abs(effects[:, : len(names)]), axis=1, kind="stable")[:, :_N_REASONS]
    texts = np.empty(largest.shape, object)
    for place, name in enumerate(names):
        rows, ranks = np.nonzero(largest == place)
        words = explaining.reasons(terms, name, coded[rows])
        texts[rows, ranks] = [*map("{} ({:+.3g})".format, words, effects[rows, place].tolist())]
    return np.array([*map("; ".join, texts)], object)
