"""The descriptions of a fitted model from which each format is written.

A network has a `Plan`, and an additive model a `TablePlan`. Each gives outputs, and the predictions
are the inverse of the link at those.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from types import UnionType
from typing import Protocol, Self, TypeAlias, runtime_checkable

import numpy as np

from shoal._checks import Array
from shoal.losses import Link
from shoal.tables.axes import Axis, Term
from shoal.tables.meaning import LAST_DAY
from shoal.tables.schema import Feature, Schema
from shoal.tables.values import Kind


@dataclass(frozen=True)
class Input:
    """One input of a network: an expanded column, warped, less the centre, times the factor."""

    feature: Feature  # A number whose `value` is NaN has no stand-in for a missing one.
    centre: float = 0.0
    factor: float = 1.0
    # An origin and a knee: x becomes sign(d) * log(1 + |d|), with d = (x - origin) / knee.
    warp: tuple[float, float] | None = None


@dataclass(frozen=True)
class Curve:
    """Cosines of one input, whose amplitudes are linear between knots and constant beyond them."""

    knots: Array  # at least two
    table: Array  # cosines by knots
    frequencies: Array  # in radians
    phases: Array
    # A frequency and a phase. With them, the knots are values of that cosine, and not of the input.
    wave: tuple[float, float] | None = None

    def argument(self, x: Array) -> Array:
        return x if self.wave is None else np.cos(self.wave[0] * x + self.wave[1])

    def __call__(self, x: Array) -> Array:
        argument, total = self.argument(x), np.zeros(len(x))
        for row, frequency, phase in zip(self.table, self.frequencies, self.phases, strict=True):
            total += np.interp(argument, self.knots, row) * np.cos(frequency * x + phase)
        return total


@dataclass(frozen=True)
class _PlanBase:
    schema: Schema

    @property
    def names(self) -> list[str] | None:
        names = self.schema.feature_names
        return None if names is None else names.tolist()

    @property
    def limits(self) -> list[float]:
        """For each column, the size past which a value is refused: an infinity, or a false date."""
        return [LAST_DAY if kind is Kind.DATE else sys.float_info.max for kind in self.schema.kinds]

    @property
    def missing_codes(self) -> dict[int, list[float]]:
        """The numbers that stand for a missing value, in the columns that have any."""
        schema = self.schema
        return {
            column: meaning.missing_numbers
            for column, meaning in schema.meanings.items()
            if meaning.missing_numbers and column not in schema.categories
        }

    def refuse_derived(self, kinds: type | UnionType, what: str) -> None:
        """For an export, named by `what`, that cannot make derived columns of these kinds."""
        for derived in self.schema.derived:
            if isinstance(derived, kinds):
                raise ValueError(
                    f"{what} cannot read the {derived.title} of "
                    f"{self.schema.describe(derived.sources)}. Export SQL, or ONNX with named "
                    "columns."
                )

    def remarks(self, column: int) -> list[str]:
        """What a value of this column means, beyond any levels."""
        meaning = self.schema.meaning(column)
        if column in self.schema.categories:
            return ["-1 for any other level"] * (meaning.pooled_share > 0)
        found = [f"{code:g} is missing" for code in meaning.missing_numbers]
        if column in self.schema.cycles:
            clock = f"the clock of {meaning.zone}" if meaning.zone else "its local clock"
            return [f"in days since 1970 on {clock}", *found]
        unit = "as a fraction, so 12% is 0.12" if meaning.unit == "%" else f"in {meaning.unit}"
        return [unit, *found] if meaning.unit else found


@dataclass(frozen=True)
class Plan(_PlanBase):
    """A network of cosines.

    inputs = (the schema's features of the row, perhaps warped, less the centres) * factors
    cosines = cos(frequencies @ (projection @ inputs) + phases)
    hidden[u] = the sum of amplitudes * cosines, over the cosines whose unit is u
    outputs = (hidden @ output_weights + (polynomial + curves)(inputs[0])) * scales + offsets
    """

    inputs: list[Input]  # in the order of the schema's features, without those that are unused
    projection: Array | None
    frequencies: Array
    phases: Array
    amplitudes: Array
    units: Array  # of each cosine, ascending from 0
    output_weights: Array
    polynomial: Array  # lowest power first, and without a constant
    scales: Array
    offsets: Array
    link: Link
    classes: Array | None  # None for a regressor
    is_single: bool  # whether float32 arithmetic will do, once the inputs are scaled
    output_names: list[str] | None = None  # of a series' groups, each of which has an output
    curves: Sequence[Curve] = ()
    exposure = offset = caveat = None  # Only a `TablePlan` has these.

    @property
    def n_outputs(self) -> int:
        return len(self.offsets)

    @property
    def input_frequencies(self) -> Array:
        """Cosines by inputs: the frequencies with the projection multiplied in."""
        return self.frequencies if self.projection is None else self.frequencies @ self.projection


@dataclass(frozen=True)
class LayerPlan:
    """A network with several layers. Its inputs are the outputs of some curves, end to end."""

    inputs: list[Term]
    # Each is a matrix of inputs by outputs, and the biases. Cosines follow all but the last.
    layers: list[tuple[Array, Array]]


@dataclass(frozen=True)
class TablePlan(_PlanBase):
    """The outputs are the intercept, plus the terms, plus the outputs of any networks.

    Two classes have a single table in each term, which is the second's. The first's output is 0.
    The `offset` column is added to the last output, and the `exposure` multiplies the prediction.
    """

    intercept: Array
    terms: list[Term]
    link: Link
    classes: Array | None
    networks: Sequence[LayerPlan] = ()
    exposure: int | None = None  # Each is a position among the schema's columns.
    offset: int | None = None
    caveat: str | None = None  # what a reader of the export must be told
    output_names = None  # Only a `Plan` has these.

    def with_link_parts(self, *, has_exposure: bool, has_offset: bool) -> Self:
        """A named exposure and offset become the last columns. One without a name is left out."""
        schema, named = self.schema, self.schema.roles.of_link
        places = {role: place for place, role in enumerate(named, schema.n_columns)}
        if named:
            kinds = schema.kinds + (Kind.NUMBER,) * len(named)
            schema = replace(schema, kinds=kinds, names=(*schema.labels, *named.values()))
        caveats = []
        if has_exposure and "exposure" not in named:
            caveats.append("This is a rate, for an exposure of 1. Multiply it by the exposure.")
        if has_offset and "offset" not in named:
            caveats.append("This is for an offset of 0. Add the offset to its link.")
        return replace(
            self._with_derived_moved(len(named)),
            schema=schema,
            exposure=places.get("exposure"),
            offset=places.get("offset"),
            caveat=" ".join(caveats) or None,
        )

    def _with_derived_moved(self, step: int) -> Self:
        """Derived columns come after all the inputs."""
        origins = self.schema.origins
        moved = {a: replace(a, column=a.column + step) for a in self.axes if a.column in origins}

        def on_moved(terms: list[Term]) -> list[Term]:
            return [Term(tuple(moved.get(a, a) for a in term.axes), term.table) for term in terms]

        networks = [replace(network, inputs=on_moved(network.inputs)) for network in self.networks]
        return replace(self, terms=on_moved(self.terms), networks=networks)

    @property
    def n_outputs(self) -> int:
        return 1 if self.classes is None else len(self.classes)

    @property
    def axes(self) -> list[Axis]:
        terms = [*self.terms, *(term for network in self.networks for term in network.inputs)]
        return list(dict.fromkeys(axis for term in terms for axis in term.axes))


AnyPlan: TypeAlias = Plan | TablePlan


@runtime_checkable
class Exportable(Protocol):
    def to_plan(self) -> AnyPlan: ...
