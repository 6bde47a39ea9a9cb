"""The rules that move the priors' variances towards those with the most evidence.

`squares` is each contrast's square, and `determined` is how far the data determines it, from 0 to
1. Both are summed over the outputs.
"""

import numpy as np

from shoal._checks import Array
from shoal.additive.training.design import Design
from shoal.additive.training.priors import Role

_LARGEST_SIZES = np.where(np.arange(len(Role)) == Role.BEND, 1e8, 1e3)
_LARGEST_CHANGE = 30  # of a size, as a factor, in one round
# MacKay's rule creeps where most contrasts are barely determined, so there it is raised to a power.
_HASTE = np.array([{Role.STEP: 2, Role.SPIKE: 2, Role.PAIR: 1.5}.get(role, 1) for role in Role])
_NEGLIGIBLE = 0.01  # A part with fewer effective parameters than this shrinks no further.
# A pair with this many parameters takes half of its size from the other pairs'. Theirs counts as at
# most a few times its own, or one strong pair would keep all the others alive.
_PAIR_POOLING, _MOST_BORROWED = 3, 3
_CURVE_POOLING = 5  # times the columns for each row
_JUMP_EVIDENCE = 8  # in log-likelihood


def new_sizes(
    design: Design, sizes: Array, jumps: Array, squares: Array, determined: Array, n_rows: float
) -> Array:
    """MacKay's rule: the contrasts' summed squares, over the number that the data determines."""
    is_plain = jumps == 0
    totals = design.by_role(is_plain * squares / design.spans)
    counts = design.by_role(is_plain * determined)
    counts[:, Role.PAIR] += [smooth.selection_cost for smooth in design.smooths]
    counts = np.maximum(counts, 1e-9)
    wanted = totals / counts

    curves = np.flatnonzero([not smooth.is_pair for smooth in design.smooths])
    if (pooling := min(len(curves) / n_rows * _CURVE_POOLING - 0.1, 1)) > 0:
        wanted[curves] = _pooled(sizes[curves], totals[curves], counts[curves], pooling)

    pairs = np.flatnonzero([smooth.is_pair for smooth in design.smooths])
    if pairs.size:
        total, count = totals[pairs, Role.PAIR], counts[pairs, Role.PAIR]
        usual = np.minimum(total.sum() / count.sum(), _MOST_BORROWED * total / count)
        wanted[pairs, Role.PAIR] = (total + _PAIR_POOLING * usual) / (count + _PAIR_POOLING)

    least = np.clip(_NEGLIGIBLE / counts, 1 / _LARGEST_CHANGE, 1)
    changes = np.clip((wanted / sizes) ** _HASTE, least, _LARGEST_CHANGE)
    changes[:, [Role.PINNED, Role.ORDER]] = 1
    return np.minimum(sizes * changes, _LARGEST_SIZES)


def _pooled(sizes: Array, totals: Array, counts: Array, pooling: float) -> Array:
    """Each role's sizes are drawn towards a common one, which is worth this many parameters.

    With few rows for each column, many useless curves would otherwise find some noise to fit. A
    strong curve still escapes, since this amounts to a prior with heavy tails.
    """
    has_role = counts > 1e-8
    usual = (has_role.sum(axis=0) + 1e-9) / ((has_role / sizes).sum(axis=0) + 1e-9)
    usual *= np.clip((totals / sizes).sum(axis=0) / counts.sum(axis=0), 0.3, 3) ** 2
    return (totals + pooling * usual) / (counts + pooling)


def new_jumps(
    design: Design,
    variances: Array,
    jumps: Array,
    squares: Array,
    determined: Array,
    *,
    has_classes: bool,
) -> Array:
    """Frees the one further step or spike of each curve that the data most clearly asks for."""
    n_outputs = len(design.smooths[0].variables)
    share = np.clip(determined / n_outputs, 1e-9, 1 - 1e-9)
    plain = variances - jumps
    # A value at which all the rows have one class would otherwise get an endless spike.
    largest = np.maximum(1 if has_classes else 100, plain * 1.001)

    # What the data alone says of each contrast: a precision, and the square of its pull.
    precision = share / (1 - share) / variances
    pull = squares / (variances * (1 - share)) ** 2 / n_outputs
    best = np.clip((pull - precision) / precision**2, plain, largest)

    def evidence(variance: Array) -> Array:
        factor = variance * precision
        return n_outputs * (pull * variance / (1 + factor) - np.log1p(factor)) / 2

    can_start = np.isin(design.roles, (Role.STEP, Role.SPIKE)) & (determined > 1e-9) & (jumps == 0)
    gains = np.where(can_start, evidence(best) - evidence(plain), 0)
    firsts = design.n_contrasts.cumsum() - design.n_contrasts
    is_best = gains == np.maximum.reduceat(gains, firsts)[design.term_of]
    kept = np.clip(squares / n_outputs / share, plain * 1.001, largest)
    return np.where(is_best & (gains > _JUMP_EVIDENCE), best - plain, (jumps > 0) * (kept - plain))
