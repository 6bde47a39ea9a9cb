"""A network as a weighted graph, and how central each of its nodes is."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from shoal._checks import Array
from shoal._text import listed

if TYPE_CHECKING:
    import networkx

MEASURES = ("strength", "expected_influence", "closeness", "betweenness")

# Each node's group, in the columns' order or by name, or else each group's list of names.
Groups = Sequence[Hashable] | Mapping[Hashable, Hashable | Sequence[Hashable]]


@dataclass(frozen=True)
class Graph:
    names: Sequence[Hashable]
    weights: Array
    is_signed: Array  # for each node. The edges of a nominal one have only a size.
    is_unknown: Array  # for each pair

    @property
    def has_sign(self) -> Array:
        """For each pair."""
        return np.outer(self.is_signed, self.is_signed)

    @property
    def signed_weights(self) -> Array:
        return self.weights * self.has_sign

    @property
    def index(self) -> pd.Index:
        return pd.Index(self.names, tupleize_cols=False)

    def pair_table(self) -> pd.DataFrame:
        """The columns `first` and `second`, in the order of `numpy.triu_indices`."""
        labels = pd.Series(list(self.names))
        first, second = (labels[side].to_numpy() for side in np.triu_indices(len(labels), 1))
        return pd.DataFrame({"first": first, "second": second})

    def centralities(self) -> Array:
        """Nodes by MEASURES."""
        import networkx

        graph = to_networkx(self.weights, range(len(self.weights)))
        closeness = networkx.closeness_centrality(graph, distance="distance")
        betweenness = networkx.betweenness_centrality(graph, weight="distance", normalized=False)
        by_paths = [[closeness[node], betweenness[node]] for node in graph]
        return np.column_stack([*self._sums(True), by_paths])

    def centrality_table(self, groups: Groups | None) -> pd.DataFrame:
        table = pd.DataFrame(self.centralities(), self.index, list(MEASURES))
        if groups is not None:
            numbers = pd.factorize(pd.Series(self.group_of_each(groups), dtype=object))[0]
            is_bridge = (numbers[:, None] != numbers) & (numbers[:, None] >= 0) & (numbers >= 0)
            table["bridge_strength"], table["bridge_expected_influence"] = self._sums(is_bridge)
        return table

    def _sums(self, is_counted: Array | bool) -> tuple[Array, Array]:
        sizes, signed = abs(self.weights) * is_counted, self.signed_weights * is_counted
        return sizes.sum(axis=1), signed.sum(axis=1)

    def group_of_each(self, groups: Groups | None) -> list[Hashable]:
        """None for a node that is in no group."""
        names = self.names
        if groups is None:
            return [None] * len(names)
        if not isinstance(groups, Mapping):
            if len(groups) != len(names):
                raise ValueError(
                    f"groups must name {len(names):,} units' groups, not {len(groups):,}"
                )
            return list(groups)
        by_name: dict[Hashable, Hashable] = {}
        for key, value in groups.items():
            if isinstance(value, Hashable) and not isinstance(value, tuple | range):
                by_name[key] = value
            else:
                by_name |= dict.fromkeys(value, key)
        if strange := [name for name in by_name if name not in names]:
            raise ValueError(f"groups names {listed(strange)}, which the model does not have")
        return [by_name.get(name) for name in names]


def to_networkx(weights: Array, names: Sequence[Hashable]) -> "networkx.Graph":
    """Each edge has a `weight`, its `size`, and a `distance` of 1 over that."""
    import networkx

    if len(set(names)) < len(names):
        raise ValueError("a graph needs a different name for each column")
    graph = networkx.Graph()
    graph.add_nodes_from(names)
    for i, j in np.argwhere(np.triu(weights)).tolist():
        weight = float(weights[i, j])
        graph.add_edge(
            names[i], names[j], weight=weight, size=abs(weight), distance=1 / abs(weight)
        )
    return graph
