"""Training works with encoded targets and exposures. This turns its results into the user's."""

import numpy as np

from shoal._checks import Array
from shoal.additive.examples import Examples
from shoal.losses import Link
from shoal.rows.base import Block
from shoal.rows.targets import NumberCoding


def link_scale(examples: Examples) -> tuple[float, float]:
    """The link of a prediction is the training output times the first, plus the second."""
    targets = examples.targets
    if not isinstance(targets, NumberCoding):
        return 1.0, 0.0
    stretch = float(targets.scale)
    if targets.loss.link is Link.LOG:
        return stretch or 1.0, float(targets.mean) - np.log(examples.mean_exposure or 1.0)
    return stretch, float(targets.mean)


def in_users_units(examples: Examples, block: Block, outputs: Array) -> tuple[Block, Array]:
    """A regression's rows, with y as a vector of totals, and the links for these outputs."""
    assert isinstance(examples.targets, NumberCoding)
    stretch, shift = link_scale(examples)
    mean, encoded, links = examples.targets.mean, block.y[:, 0], outputs[:, 0] * stretch + shift
    if examples.targets.loss.link is not Link.LOG:
        return block.having(y=encoded * stretch + mean), links
    if examples.mean_exposure is None:
        return block.having(y=encoded * np.exp(mean)), links
    totals, exposures = encoded * np.exp(mean) * block.extra, block.extra * examples.mean_exposure
    return block.having(y=totals, extra=exposures), links + np.log(exposures)
