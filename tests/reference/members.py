"""One member of the blend in float64: its outputs, its loss, and AdamW by finite differences."""

import numpy as np
from scipy.special import log_softmax

TILE_ROWS = 64


def mix(x):
    x = np.asarray(x, np.uint64) & 0xFFFFFFFF
    x = (x ^ (x >> 16)) * 0x7FEB352D & 0xFFFFFFFF
    x = (x ^ (x >> 15)) * 0x846CA68B & 0xFFFFFFFF
    return x ^ (x >> 16)


def outputs(architecture, weights, positions, dropout=0.0, seed=0):
    curves, levels, gains, layers = architecture.parts(weights, architecture.n_nodes)
    tables = [curves[:, 4 * slot : 4 * slot + 4] for slot in range(architecture.n_curves)] + levels
    values = np.zeros((len(positions), len(gains)))
    for slot, table in enumerate(tables):
        for k, own in enumerate(table.T):
            values[:, 4 * slot + k] = np.interp(positions[:, slot], np.arange(len(own)), own)
    values *= gains
    tiles, rows = np.divmod(np.arange(len(positions))[:, None], TILE_ROWS)
    for depth, (matrix, biases) in enumerate(layers[:-1]):
        counters = (depth * TILE_ROWS + rows) * len(biases) + np.arange(len(biases))
        draws = mix(mix(seed + tiles * TILE_ROWS).astype(np.int64) + counters)
        is_kept = draws >= int(np.float32(dropout) * 2.0**32)
        values = np.cos(values @ matrix + biases) * is_kept / (1 - dropout)
    return (values @ layers[-1][0] + layers[-1][1])[:, : architecture.n_outputs]


def losses(loss, targets, found, smoothing):
    if loss.name != "cross_entropy":
        return loss.value(targets[:, None].astype(float), found)[:, 0]
    logs = log_softmax(found if found.shape[1] > 1 else np.c_[0 * found, found], axis=1)
    own = logs[np.arange(len(logs)), targets.astype(int)]
    return -(1 - smoothing) * own - smoothing * logs.mean(axis=1)
