"""Where a network can be trusted. Away from the training rows it goes on oscillating."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from shoal._checks import Array
from shoal._warnings import warn
from shoal.fourier.inputs.scaling import Columns, Table
from shoal.fourier.inputs.transform import Inputs


class ExtrapolationWarning(UserWarning):
    """Some rows lie far outside the range of the training rows."""


@dataclass(frozen=True)
class Domain:
    """For each expanded column: its training range, and the limits past which a value is far."""

    low: Array
    high: Array
    limits: Array

    @classmethod
    def of(cls, columns: Columns, inputs: Inputs, speeds: Array) -> "Domain":
        """Far is the range's own width beyond it, or down to a tenth if the cosines turn a radian.

        `speeds` are in radians for each scaled unit. A column that is narrower than most after
        scaling gets their width.
        """
        factor, raw, sides = (
            inputs.scaling.factor,
            np.array([columns.low, columns.high]),
            np.c_[[-1, 1]],
        )
        ends, varies = inputs.warp(raw) if inputs.warp else raw, factor > 0
        widths = ends[1] * factor - ends[0] * factor
        widths = np.maximum(widths, np.median(widths[varies]) if varies.any() else 0)
        slack = 1.001 * np.clip(1 / np.maximum(speeds, 1e-30), widths / 10, widths)
        # A column that nearly always holds one value has shown little of its range.
        is_rare = abs(raw - columns.mean).min(axis=0) < columns.deviation / 6
        slack = np.where(is_rare, 8 * widths, slack)
        if inputs.warp:
            slack = np.where(
                np.isin(np.arange(len(slack)), inputs.warp.places),
                np.minimum(slack, widths / 4),
                slack,
            )
        limits = ends + sides * slack / np.where(varies, factor, 1)
        if inputs.warp:
            places, limits = inputs.warp.places, inputs.warp.undo(limits)
            limits[:, places] = limits.clip(*(raw + sides * 1.001 * np.ptp(raw, axis=0)))[:, places]
        return cls(columns.low, columns.high, np.where(varies, limits, sides * np.inf))

    def check(self, X: Table, sources: Array, names: Sequence[str] | None) -> None:
        least, most = (
            np.ravel(end.toarray() if sparse.issparse(end) else end)
            for end in (X.min(axis=0), X.max(axis=0))
        )
        is_far = (least < self.limits[0]) | (most > self.limits[1])
        if not is_far.any():
            return
        first, n_others = is_far.argmax(), is_far.sum() - 1
        value = most[first] if most[first] > self.limits[1, first] else least[first]
        name = int(sources[first]) if names is None else names[sources[first]]
        warn(
            f"Some rows lie far outside the training range, where predictions cannot be trusted: "
            f"column {name!r} reaches {value:.6g}, and was trained from {self.low[first]:.6g} to "
            f"{self.high[first]:.6g}."
            + f" {n_others} more columns are outside too."
            * bool(n_others),
            ExtrapolationWarning,
        )
