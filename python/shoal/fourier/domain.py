"""Where a network can be trusted. Away from the training rows it goes on oscillating."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from shoal._checks import Array
from shoal._warnings import warn
from shoal.fourier.scaling import Columns, Table


class ExtrapolationWarning(UserWarning):
    """Some rows lie far outside the range of the training rows."""


@dataclass(frozen=True)
class Domain:
    """For each expanded column: its training range, and how far beyond that counts as far."""

    low: Array
    high: Array
    slack: Array

    @classmethod
    def of(cls, columns: Columns, factor: Array, speeds: Array) -> "Domain":
        """The width of the range, or down to a tenth if the cosines turn a radian sooner.

        `speeds` are in radians for each scaled unit. A column that is far narrower than the others
        after scaling gets their slack.
        """
        varies = factor > 0
        widths = columns.high * factor - columns.low * factor
        widths = np.maximum(widths, np.median(widths[varies]) if varies.any() else 0)
        slack = np.clip(1 / np.maximum(speeds, 1e-30), widths / 10, widths)
        return cls(
            columns.low, columns.high, np.where(varies, slack / np.where(varies, factor, 1), np.inf)
        )

    def check(self, X: Table, sources: Array, names: Sequence[str] | None) -> None:
        least, most = (
            np.ravel(end.toarray() if sparse.issparse(end) else end)
            for end in (X.min(axis=0), X.max(axis=0))
        )
        beyond = np.maximum(self.low - least, most - self.high) / self.slack
        if beyond.max() <= 1.001:
            return
        worst, n_others = beyond.argmax(), (beyond > 1.001).sum() - 1
        value = most[worst] if most[worst] > self.high[worst] + self.slack[worst] else least[worst]
        name = int(sources[worst]) if names is None else names[sources[worst]]
        warn(
            f"Some rows lie far outside the training range, where predictions cannot be trusted: "
            f"column {name!r} reaches {value:.6g}, and was trained from {self.low[worst]:.6g} to "
            f"{self.high[worst]:.6g}."
            + f" {n_others} more columns are outside too."
            * bool(n_others),
            ExtrapolationWarning,
        )
