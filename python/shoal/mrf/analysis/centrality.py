"""A network as a NetworkX graph, and how central each of its units is."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from shoal._checks import Array

if TYPE_CHECKING:
    import networkx

MEASURES = ("strength", "expected_influence", "closeness", "betweenness")


def to_graph(couplings: Array, names: Sequence[Hashable]) -> "networkx.Graph":
    """Each edge has a signed `weight`, its `size`, and a `distance` of 1 over that."""
    import networkx

    if len(set(names)) < len(names):
        raise ValueError("a graph needs a different name for each column")
    graph = networkx.Graph()
    graph.add_nodes_from(names)
    for i, j in np.argwhere(np.triu(couplings)).tolist():
        weight = float(couplings[i, j])
        graph.add_edge(
            names[i], names[j], weight=weight, size=abs(weight), distance=1 / abs(weight)
        )
    return graph


def centralities(couplings: Array) -> Array:
    """Units by MEASURES."""
    import networkx

    graph = to_graph(couplings, range(len(couplings)))
    closeness = networkx.closeness_centrality(graph, distance="distance")
    betweenness = networkx.betweenness_centrality(graph, weight="distance", normalized=False)
    by_paths = [[closeness[unit], betweenness[unit]] for unit in graph]
    return np.column_stack([abs(couplings).sum(axis=1), couplings.sum(axis=1), by_paths])
