"""What a table does not depend on: some of its columns, and the order within groups of them."""

from itertools import combinations

import numpy as np

from shoal._checks import Array
from shoal.boltzmann.separation.budget import Budget
from shoal.boltzmann.separation.programs import subsample

# Wider tables are left as they are.
MOST_COLUMNS = 63
_MOST_NODES = 30_000


def relevant_columns(inputs: Array, labels: Array, budget: Budget) -> Array:
    """Few columns that still tell apart all rows with different labels."""
    bits = 1 << np.arange(inputs.shape[1])
    codes = (inputs > 0) @ bits
    some = subsample(len(codes), 512)
    # For each pair that must differ, the columns in which it does.
    differences = np.unique((codes[some, None] ^ codes[some])[labels[some, None] < labels[some]])
    for bit in bits:
        if _conflicts(codes & ~bit, labels)[0].size:
            differences = np.append(differences[differences & bit == 0], bit)
    while True:
        kept = _smallest_hitting_set(differences, bits, budget)
        first, second = _conflicts(codes & kept, labels)
        if first.size == 0:
            return np.flatnonzero(kept & bits)
        differences = np.union1d(differences, codes[first] ^ codes[second])


def signed_groups(inputs: Array, labels: Array, budget: Budget) -> Array:
    """A matrix of 0 and +-1, inputs by groups, such that `inputs @` it determines the labels.

    Two groups join if the labels follow from their sum or difference. In a partial table that can
    hold by chance, so the join that makes the most rows equal goes first.
    """
    groups = dict(enumerate(np.eye(inputs.shape[1], dtype=np.int64)))
    spins = inputs.astype(np.int64)
    salts = np.random.default_rng(0).integers(2**48, size=len(groups))
    joins = [(a, b, sign) for a, b in combinations(groups, 2) for sign in (1, -1)]
    while joins:
        counts = {name: spins @ group for name, group in groups.items()}
        # Equal counts give equal keys. A chance collision could only forbid a join.
        keys, rows = np.unique(sum(salts[k] * counts[k] for k in groups), return_index=True)
        sizes = {}
        for a, b, sign in joins:
            budget.check()
            joined = keys + (sign * salts[a] - salts[b]) * counts[b][rows]
            if not _conflicts(joined, labels[rows])[0].size:
                sizes[a, b, sign] = np.count_nonzero(np.diff(np.sort(joined)))
        if not sizes:
            break
        a, b, sign = min(sizes, key=sizes.__getitem__)
        groups[a] = groups[a] + sign * groups.pop(b)
        joins = [join for join in sizes if b not in join[:2]]
    return np.column_stack(list(groups.values())).astype(float)


def _conflicts(keys: Array, labels: Array) -> tuple[Array, Array]:
    """Some pairs of rows with equal keys and different labels, if there are any."""
    order = np.argsort(keys, kind="stable")
    places = np.flatnonzero((np.diff(keys[order]) == 0) & (np.diff(labels[order]) != 0))
    return order[places], order[places + 1]


def _smallest_hitting_set(masks: Array, bits: Array, budget: Budget) -> int:
    """The fewest bits that meet every mask, by branch and bound, or the best at its limit."""
    best, n_nodes = int(bits.sum()), 0

    def branch(left: Array, chosen: int, barred: int) -> None:
        nonlocal best, n_nodes
        budget.check()
        n_nodes += 1
        room = best.bit_count() - chosen.bit_count() - 1
        if room < 0 or n_nodes > _MOST_NODES:
            return
        if left.size == 0:
            best = chosen
        elif room == 1:
            if common := int(np.bitwise_and.reduce(left)):
                best = chosen | common & -common
        elif room > 1:
            narrowest = min((left[:64] & ~barred).tolist(), key=int.bit_count)
            options = bits[bits & narrowest != 0]
            n_met = np.count_nonzero(left[:256, None] & options, axis=0)
            for bit in options[np.argsort(-n_met, kind="stable")].tolist():
                branch(left[left & bit == 0], chosen | bit, barred)
                barred |= bit

    branch(masks[np.argsort(sum(masks & bit != 0 for bit in bits), kind="stable")], 0, 0)
    return best
