"""Recognises a permutation whose objective is the length of a tour, or of a path."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import depth_first_order

from shoal._checks import Array

_FEWEST_CITIES = 5


@dataclass(frozen=True)
class Tour:
    """A path is a tour through one further city, which is the last."""

    variables: Array  # positions by cities
    distances: Array

    @classmethod
    def of(cls, linear: Array, couplings: sparse.csr_array) -> Self | None:
        """For the variables of a square, of which either side may be the positions."""
        size = round(len(linear) ** 0.5)
        if size < _FEWEST_CITIES or couplings.nnz > 2 * size**3:
            return None
        square, entries = np.arange(size**2).reshape(size, size), sparse.coo_array(couplings)
        for variables, positions in ((square, square // size), (square.T, square % size)):
            is_linked = np.zeros((size, size), bool)
            is_linked[positions.flat[entries.row], positions.flat[entries.col]] = True
            degrees = is_linked.sum(axis=1)
            order = depth_first_order(is_linked, degrees.argmin(), return_predecessors=False)
            if degrees.max() == 2 and len(order) == size:
                return cls._along(variables[order], degrees.min() == 2, linear, couplings)
        return None

    @classmethod
    def _along(
        cls, variables: Array, is_closed: bool, linear: Array, couplings: sparse.csr_array
    ) -> Self | None:
        size = len(variables)
        legs = (
            couplings[variables[position]][:, variables[(position + 1) % size]].toarray()
            for position in range(size - (not is_closed))
        )
        distances = next(legs)
        # What a city or a position costs wherever it stands is a constant.
        own = linear[variables] - linear[variables[1]]
        own -= own[:, :1]
        rounding = 1e-9 * abs(distances).max()
        if any(abs(leg - distances).max() > rounding for leg in legs):
            return None
        if abs(own if is_closed else own[1:-1]).max() > rounding:
            return None
        if not is_closed:
            distances = np.block([[distances, own[-1][:, None]], [own[0], 0]])
        return cls(variables, distances)

    def cities(self, state: Array) -> Array:
        found = state[self.variables].argmax(axis=1)
        return np.append(found, np.arange(len(found), len(self.distances)))

    def state(self, cities: Array) -> Array:
        size, found = len(self.variables), np.zeros(self.variables.size)
        if len(cities) > size:
            cities = np.roll(cities, -1 - cities.argmax())[:size]
        found[self.variables[np.arange(size), cities.astype(int)]] = 1
        return found
