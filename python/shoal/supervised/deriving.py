"""Learns the columns of `tables/derived.py`: scores of words and crosses, and numbers in text.

The words' weights come from one ridge regression, together with coarse curves of the other columns.
A training row gets its scores from a fit without its own fold, so that the model can tell how far
to trust them.
"""

import re
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from shoal._checks import Array
from shoal.rows.base import Block, Rows, present
from shoal.supervised.crosses import crossable, find_crosses
from shoal.supervised.keys import keys_of, own_keys
from shoal.supervised.knots import choose_scales
from shoal.supervised.ridge import N_FOLDS, FoldedTargets, design_of, out_of_fold
from shoal.supervised.splits import sample_of
from shoal.tables import words
from shoal.tables.axes import NumberAxis
from shoal.tables.derived import Derived, FirstNumber, WordScore
from shoal.tables.meaning import MOST_RARE_ROWS
from shoal.tables.schema import Schema

_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 50, 200_000, 10**7
# A category is text if this share of its rows have a rare value, so that new ones keep coming.
_LEAST_RARE_SHARE = 0.01
_MOST_TOKENS = 50_000  # the commonest, in one column
_KNOTS = 16  # of each other column's curve
_NODE_PENALTY, _WORD_PENALTIES = 3, (10, 3, 1, 0.3, 0.1)
_LEAST_SIGNIFICANCE = 2  # of a column's gain on rows that were left out, in standard errors
_AMOUNT = re.compile(r"(?<![\w/.-])[0-9][0-9,.]* ?[^\W\d]")  # A unit follows, and no code leads.


@dataclass(frozen=True)
class _Text:
    """One column's tokens. The last row of `by_level` is for a missing value."""

    column: int
    tokens: list[str]
    by_level: sparse.csr_array  # the levels before pooling, by tokens

    def design(self, unpooled: Array) -> sparse.csr_array:
        return self.by_level[_levels(unpooled, self.column)]


def derive_columns(
    unpooled: Rows, every_level: Schema, rows: Rows, schema: Schema, n_outputs: int
) -> tuple[Rows, Schema]:
    """The rows with the derived columns after their own, and the schema that makes those.

    The first two arguments are the rows and the schema before their rare levels were pooled.
    """
    texts = [column for column in schema.categories if _is_text(schema, every_level, column)]
    if not (texts or crossable(schema)) or rows.count()[0] < _FEWEST_ROWS:
        return rows, schema
    n_columns = schema.n_columns
    both = rows.map_with(
        [unpooled], lambda a, b: a.having(X=np.hstack([a.X, b.X]), folds=_folds(a))
    )
    n_wanted = int(np.clip(_MOST_CELLS // n_columns, 10_000, _MOST_ROWS))
    sample = sample_of(both, n_wanted, np.random.default_rng(0)).block
    coded, of_levels = np.hsplit(sample.X, 2)
    folded = FoldedTargets.of(sample, n_outputs)

    levels = {column: [*map(str, every_level.categories[column]), ""] for column in texts}
    candidates = [_tokens(column, levels[column], of_levels) for column in texts]
    scales = choose_scales(coded, sample.counts, schema, len(coded), steady=set())
    axes = [
        scale.axis if scale.places is None else scale.coarse(_KNOTS)
        for scale in scales
        if scale.axis.column != schema.group_column
    ]
    candidates = [own for own in candidates if own.tokens]
    curves, numbers = design_of(axes, coded), {}
    for column in texts:
        codes = _levels(of_levels, column)
        if _holds_amounts([levels[column][code] for code in codes[:1000]]):
            by_level = FirstNumber(column).of_texts(levels[column])
            if (wider := _with_number(curves, by_level[codes], folded)) is not None:
                curves, numbers[column] = wider, by_level
    scores, residuals = _fit_words(curves, candidates, of_levels, folded)
    crosses = find_crosses(coded, schema, folded, residuals)

    def extended(block: Block) -> Block:
        own, unpooled = np.hsplit(block.X, 2)
        folds, parts = present(block.folds), [own]
        parts += [by_level[_levels(unpooled, column)] for column, by_level in numbers.items()]
        parts += [out_of_fold(text.design(unpooled), by_fold, folds) for text, _, by_fold in scores]
        for cross, by_fold in crosses:
            parts.append(np.pad(by_fold, [(0, 1), (0, 0), (0, 0)])[cross.places_of(own), folds])
        return block.having(X=np.hstack(parts), folds=None)

    derived: list[Derived] = [*map(FirstNumber, numbers), *(score for _, score, _ in scores)]
    derived += [cross for cross, _ in crosses]
    if not derived:
        return rows, schema
    return both.map(extended), replace(schema, derived=tuple(derived))


def _is_text(schema: Schema, every_level: Schema, column: int) -> bool:
    """An ordered category has no rare levels, and so is never text."""
    is_open = schema.meaning(column).pooled_share >= _LEAST_RARE_SHARE
    return is_open and all(isinstance(level, str) for level in every_level.categories[column])


def _folds(block: Block) -> Array:
    """A cluster stays in one."""
    keys = own_keys(block) if block.groups is None else keys_of(block.groups)
    return (keys % np.uint64(N_FOLDS)).astype(np.intp)


def _levels(unpooled: Array, column: int) -> Array:
    return np.nan_to_num(unpooled[:, column], nan=-1).astype(np.intp)


def _holds_amounts(texts: list[str]) -> bool:
    known = list(filter(None, texts))
    return 2 * sum(bool(_AMOUNT.search(text)) for text in known) > len(known)


def _tokens(column: int, levels: list[str], unpooled: Array) -> _Text:
    """Those that are not rare, and that tell more than one level would."""
    codes, sizes = np.unique(_levels(unpooled, column), return_counts=True)
    places: dict[str, int] = {}
    seen = words.presence((levels[code] for code in codes), places, grows=True)
    n_rows, n_levels = sizes @ seen, seen.sum(axis=0)
    is_usable = (n_rows > MOST_RARE_ROWS) & (n_levels > 1)
    ranked = sorted((-n_rows[place], token) for token, place in places.items() if is_usable[place])
    tokens = [token for _, token in ranked[:_MOST_TOKENS]]
    present = words.presence(levels if tokens else [], {token: k for k, token in enumerate(tokens)})
    return _Text(column, tokens, words.shares(present))


def _with_number(
    curves: sparse.csr_array, numbers: Array, folded: FoldedTargets
) -> sparse.csr_array | None:
    """The design with a curve of this column too, or None if that does not help."""
    known = numbers[~np.isnan(numbers)]
    knots = np.unique(np.quantile(known, np.linspace(0, 1, _KNOTS))) if known.size else np.zeros(1)
    wider = sparse.hstack([curves, design_of([NumberAxis(0, knots)], numbers)], format="csr")
    errors = []
    for design in (curves, wider):
        weights = folded.solve(design, np.full(design.shape[1], _NODE_PENALTY))
        errors.append(folded.squares(folded.targets - out_of_fold(design, weights, folded.folds)))
    return wider if _is_clear(errors[0] - errors[1]) else None


def _is_clear(gains: Array) -> bool:
    return bool(gains.sum() > _LEAST_SIGNIFICANCE * np.sqrt(len(gains)) * gains.std())


def _fit_words(
    curves: sparse.csr_array, texts: list[_Text], unpooled: Array, folded: FoldedTargets
) -> tuple[list[tuple[_Text, WordScore, Array]], Array]:
    """The columns whose words help, with their weights without each fold, and the residuals."""
    parts = [text.design(unpooled) for text in texts]
    design = sparse.hstack([curves, *parts], format="csr")
    is_word = np.arange(design.shape[1]) >= curves.shape[1]
    best, weights = None, None
    for penalty in _WORD_PENALTIES if texts else [1]:
        weights = folded.solve(design, np.where(is_word, penalty, _NODE_PENALTY), weights)
        residuals = folded.targets - out_of_fold(design, weights, folded.folds)
        loss = float(folded.squares(residuals).mean())
        if best and loss > best[0]:
            break
        best = loss, penalty, weights, residuals
    assert best
    loss, penalty, weights, residuals = best
    ends = np.cumsum([curves.shape[1], *(part.shape[1] for part in parts)])
    found = []
    for text, part, by_fold in zip(texts, parts, np.split(weights, ends)[1:], strict=False):
        scores = out_of_fold(part, by_fold, folded.folds)
        gains = folded.squares(residuals + scores - scores.mean(axis=0)) - folded.squares(residuals)
        if _is_clear(gains):
            errors = np.sqrt(loss / residuals.shape[1] / (folded.weights @ part.power(2) + penalty))
            shares = np.bincount(part.indices, minlength=part.shape[1]) / len(gains)
            score = WordScore(text.column, text.tokens, by_fold.mean(axis=1), shares, errors)
            found.append((text, score, by_fold))
    fitted = design @ weights.reshape(len(weights), -1)
    return found, folded.targets[:, None] - fitted.reshape(-1, *weights.shape[1:])
