"""Shapley values of an ensemble's outputs, by sampled paths.

A path starts at a background row, and takes over the explained row's columns one at a time. Each
column is credited with the change that it makes. Every path is also walked in the opposite order,
which makes the credit exact for two columns that act together. Each network has backgrounds of its
own, and since the networks are alike, their errors cancel. Every row takes the same paths.

See Mitchell, Cooper, Frank and Holmes (2022), Sampling permutations for Shapley value estimation.
"""

from functools import cache

import numpy as np

from shoal._checks import Array
from shoal.neural.ensemble import SLOT_WIDTH, Ensemble, Parts

_EVALUATIONS = 500  # of one network, for each row. A wide table takes more: two paths a network.
_MOST_PAIRS, _TRIED_ORDERS = 4, 8
_PART_ROWS = 256  # Their activations stay in the cache.


def n_backgrounds(ensemble: Ensemble, players: Array) -> int:
    n_networks, n_players = len(ensemble.weights), len(np.unique(players))
    return n_networks * int(np.clip(_EVALUATIONS // (2 * n_networks * n_players), 1, _MOST_PAIRS))


def path_credits(ensemble: Ensemble, positions: Array, backgrounds: Array, players: Array) -> Array:
    """Rows by outputs by players. They add up to a row's outputs, less those of the backgrounds.

    `positions` and `backgrounds` are rows by slots, and `players` numbers each slot's, from 0.
    """
    architecture, n_networks = ensemble.architecture, len(ensemble.weights)
    n_players = players.max() + 1
    every_order = np.split(_balanced_orders(n_players, len(backgrounds)), n_networks)
    credits = np.zeros((n_players, len(positions), architecture.n_outputs))
    for weights, own, orders in zip(
        ensemble.weights, np.split(backgrounds, n_networks), every_order, strict=True
    ):
        parts = architecture.parts(weights, architecture.n_nodes)
        starts = _angles(parts, own, players)
        for first in range(0, len(positions), _PART_ROWS):
            rows = slice(first, first + _PART_ROWS)
            ends = _angles(parts, positions[rows], players)
            at_end = _outputs(parts, ends.sum(axis=0) + parts.layers[0][1], credits.shape[2])
            for start, order in zip(starts.swapaxes(0, 1), orders, strict=True):
                for way in (order, order[::-1]):
                    last = _walk(parts, start, ends, way[:-1], credits[:, rows])
                    credits[way[-1], rows] += at_end - last
    return np.moveaxis(credits, 0, -1) * ensemble.factor / (2 * len(backgrounds))


@cache
def _balanced_orders(n_players: int, count: int) -> Array:
    """Of any three players, each should lie between the other two equally often.

    So each order is the one of several random ones that agrees least with those before it.
    """
    rng, orders = np.random.default_rng(0), list[Array]()
    is_before = np.zeros((n_players, n_players, 0), np.float32)
    for _ in range(count):
        ranks = rng.random((_TRIED_ORDERS, n_players))
        signs = np.sign(ranks[:, :, None] - ranks[:, None]).astype(np.float32)
        # Two players are on one side of a third in both orders, or in neither, so often.
        agreement = ((signs.swapaxes(0, 1) @ is_before) ** 2).sum(axis=(0, 2))
        best = agreement.argmin()
        orders.append(ranks[best].argsort())
        is_before = np.dstack([is_before, signs[best]])
    return np.array(orders)


def _angles(parts: Parts, positions: Array, players: Array) -> Array:
    """Players by rows by the first layer's cosines: what each player adds to their angles."""
    n_curves = positions.shape[1] - len(parts.levels)
    tables = [*parts.curves.reshape(len(parts.curves), -1, SLOT_WIDTH).swapaxes(0, 1)[:n_curves]]
    matrix = parts.gains[:, None] * parts.layers[0][0]
    angles = np.zeros((players.max() + 1, len(positions), matrix.shape[1]), np.float32)
    for slot, table in enumerate(tables + parts.levels):
        below = positions[:, slot].astype(np.intp)
        fractions = (positions[:, slot] - below).astype(np.float32)[:, None]
        inputs = table[below] + fractions * (table.take(below + 1, 0, mode="clip") - table[below])
        angles[players[slot]] += inputs @ matrix[SLOT_WIDTH * slot : SLOT_WIDTH * (slot + 1)]
    return angles


def _outputs(parts: Parts, angles: Array, n_outputs: int) -> Array:
    for matrix, biases in parts.layers[1:]:
        angles = np.cos(angles) @ matrix
        angles += biases
    return angles[:, :n_outputs]


def _walk(parts: Parts, start: Array, ends: Array, order: Array, credits: Array) -> Array:
    """Credits these players in turn, and gives the outputs after the last of them."""
    angles = start.sum(axis=0, keepdims=True) + parts.layers[0][1]
    last, angles = _outputs(parts, angles, credits.shape[2]), angles.repeat(ends.shape[1], axis=0)
    for player in order:
        angles += ends[player]
        angles -= start[player]
        now = _outputs(parts, angles, credits.shape[2])
        credits[player] += now - last
        last = now
    return last
