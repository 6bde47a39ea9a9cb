"""Brings a `BoltzmannClassifier`'s rows into the form of `learning/examples.py`."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from shoal.boltzmann.fitting import MOST_TABLE_INPUTS, two_valued
from shoal.boltzmann.inputs import InputCoding
from shoal.boltzmann.labels import LabelCoding
from shoal.boltzmann.separation import MOST_COLUMNS
from shoal.boltzmann.truth_tables import as_bits, distinct_rows
from shoal.rows import coding
from shoal.rows.base import Block, RawBlock, Rows
from shoal.rows.coding import code_columns
from shoal.supervised.detection import find_dependence
from shoal.supervised.pooling import pool_rare_levels, warn_of_empty_categories
from shoal.supervised.weights import write_out_counts
from shoal.tables.schema import Roles, Schema


@dataclass(frozen=True)
class Prepared:
    schema: Schema
    labels: LabelCoding
    inputs: InputCoding
    expanded: Rows  # X after the schema, and y as the user's classes or labels
    examples: Rows


def prepare(
    raw: Rows[RawBlock], roles: Roles, *, is_validated: bool, separation: str | None = None
) -> Prepared:
    """`separation` names the method that will choose the hidden units' values, if one will.

    `is_validated` says whether any rows will be held out.
    """
    # Categories that are numbers have an order, which a machine with few hidden units needs.
    schema, rows = code_columns(raw, roles, prefer_numbers=True)
    labels, rows = LabelCoding.learn(write_out_counts(rows) if is_validated else rows)
    rows = rows.with_weight()
    found = rows
    if is_validated:
        found, schema = find_dependence(rows, schema)
    rows, schema = pool_rare_levels(rows, schema)
    warn_of_empty_categories(schema)
    schema, expanded, statistics = coding.learn_missing(rows, schema)

    n_inputs = len(schema.sources)
    if separation and n_inputs > MOST_COLUMNS:
        raise ValueError(f"hidden={separation!r} takes at most {MOST_COLUMNS:,} columns")
    may_be_function = bool(separation) or n_inputs <= MOST_TABLE_INPUTS
    dependent = expanded.map_with([found], _with_dependence_of)
    uncoded = dependent.map(_with_units, labels, may_be_function)
    inputs = InputCoding.of(statistics)
    examples = uncoded.map(lambda block: block.having(X=inputs.apply(block.X)))
    if separation:
        dependent.sum(_check_separable, labels, inputs, schema, separation)
    return Prepared(schema, labels, inputs, expanded, examples)


def _with_dependence_of(block: Block, other: Block) -> Block:
    return block.having(groups=other.groups, times=other.times)


def _with_units(block: Block, labels: LabelCoding, as_dense: bool) -> Block:
    """The rows that have weight, with y as spins. Any fixed hidden values come first."""
    targets = labels.spins(block.y)
    if block.hidden is not None and block.hidden.shape != (len(block), 0):
        hidden_values = as_bits("hidden", block.hidden)
        if len(hidden_values) != len(block):
            raise ValueError(f"hidden has {len(hidden_values)} rows, but X has {len(block)}")
        targets = np.hstack([2.0 * hidden_values - 1, targets])
    X = block.X.toarray() if as_dense and sparse.issparse(block.X) else block.X
    units = block.having(
        X=X.astype(float, copy=False), y=targets, weights=block.counts, hidden=None
    )
    return units.where(block.counts > 0)


def _check_separable(
    given: Block, labels: LabelCoding, inputs: InputCoding, schema: Schema, method: str
) -> int:
    """Names the column or the two rows that keep these examples from being a truth table."""
    block = _with_units(given, labels, as_dense=True)
    block = block.having(X=inputs.apply(block.X))
    is_two_valued = two_valued(block.X)
    if not is_two_valued.all():
        place = is_two_valued.argmin()
        raise ValueError(
            f"hidden={method!r} needs two-valued columns, but "
            f"{schema.describe([schema.sources[place]])} of X has "
            f"{len(np.unique(block.X[:, place]))} values"
        )
    distinct_rows(block.X > 0, block.y, np.flatnonzero(given.counts))
    return len(block)
