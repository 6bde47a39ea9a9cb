"""The periods that one more cycle could have, their probabilities, and that of no such cycle."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from scipy.special import expit

from shoal._checks import Array
from shoal.signals import likelihood
from shoal.signals.eclipses import Odds, chance_of_twins
from shoal.signals.likelihood import Fit, Hypothesis
from shoal.signals.proposals import Proposals, has_edges
from shoal.signals.search import Search, is_among
from shoal.signals.series import FEW_POINTS
from shoal.signals.shapes import Shapes

MOST_FALSE_ALARM = 0.01
_LEAST_UNAMBIGUOUS = 0.95  # the probability of the likeliest frequency
_CLEAR = 200  # in log likelihood. A long series is thinned until its highest peak promises this.
_FAINT = 4  # a ratio of amplitudes
_LEAST_DOUBLED = 0.03  # of the likeliest one's probability, for a candidate to be taken for twins
# No shape or noise is exactly as modelled, so differences in log evidence count for only this much.
# The first is for one period against another, and gave the best log score on real light curves.
_TEMPERING, _TEMPERING_OF_NULL = 0.55, 0.8


@dataclass(frozen=True)
class Candidates:
    """A cycle's possible frequencies, likeliest first. The probabilities assume that it exists."""

    frequencies: Array
    errors: Array  # each one's standard error, if it is the right one
    probabilities: Array
    amplitude: float = np.nan  # half the range of the likeliest one's shape
    false_alarm: float = np.nan  # the posterior probability of no cycle, at even prior odds

    @property
    def is_ambiguous(self) -> bool:
        return bool(self.probabilities[0] < _LEAST_UNAMBIGUOUS)

    def rms_error(self, frequency: float) -> float:
        """The root-mean-square distance of the true frequency from this one."""
        squares = (self.frequencies - frequency) ** 2 + self.errors**2
        return float(np.sqrt(self.probabilities @ squares))


def find_cycle(
    null: Fit, shapes: Shapes, *, binaries: Odds | None, must_be_clear: bool = False
) -> tuple[Candidates, Fit]:
    """The candidates, and the fit with the most evidence. `null` is the fit without a cycle.

    With odds for `binaries`, a symmetric dip may be two equal eclipses, and the likeliest period
    twice that fit's. With `must_be_clear`, no time is spent on candidates that `null` beats.
    If jumps recur, the fit's series has light tails, so that a cycle must explain them.
    """
    proposals, series = Proposals.of(null, shapes), null.series
    if series.is_long:
        count = max(FEW_POINTS, int(len(series) * min(_CLEAR / max(proposals.strength, 1), 1)))
        null = likelihood.fit(series.thinned(count), null.hypothesis)
    search = Search(null, shapes, proposals, null.log_evidence if must_be_clear else -np.inf)
    if not series.has_light_tails and (has_edges(null) or has_edges(search.fits[0])):
        start = Hypothesis.without_cycles(series, null.hypothesis.degree)
        null = likelihood.fit(series.with_light_tails(), start)
        return find_cycle(null, shapes, binaries=binaries, must_be_clear=must_be_clear)
    null = _best_without(search.fits[0], null)
    fits = _without_faint(search.fits, null)
    rows = [
        (each.cycles[0].frequency, each.frequency_errors[0], each.log_evidence) for each in fits
    ]
    table = np.array(rows + (search.unfitted() if fits[0] is search.fits[0] else []))
    best, of_none = fits[0], false_alarm(np.logaddexp.reduce(table[:, 2]), null)
    table[:, 2] = np.exp(_TEMPERING * (table[:, 2] - best.log_evidence))
    if len(best.series) < len(series) and of_none < MOST_FALSE_ALARM and not must_be_clear:
        best = likelihood.fit(series, best.hypothesis)
        table[0, :2] = best.cycles[0].frequency, best.frequency_errors[0]
    for row, each in enumerate(fits):
        if binaries and table[row, 2] > _LEAST_DOUBLED and table[row, 0] / 2 >= series.band.lowest:
            table = _with_double(table, row, chance_of_twins(each, binaries))
    frequencies, errors, masses = table[np.argsort(-table[:, 2], kind="stable")].T
    return Candidates(frequencies, errors, masses / masses.sum(), _amplitude(best), of_none), best


def false_alarm(log_evidence: float, null: Fit) -> float:
    return float(expit(_TEMPERING_OF_NULL * (null.log_evidence - log_evidence)))


def _best_without(best: Fit, null: Fit) -> Fit:
    """The fit with a cycle may only have found better noise, which `null` must then have too."""
    if best.log_evidence < null.log_evidence:
        return null
    other = likelihood.fit(null.series, replace(best.hypothesis, cycles=()))
    return other if other.log_evidence > null.log_evidence else null


def _without_faint(fits: list[Fit], null: Fit) -> list[Fit]:
    """Aliases have like amplitudes. A far fainter cycle is another, and no rival of a clear one."""
    amplitudes = [np.linalg.norm(each.estimate.state[: each.cycles[0].n_states]) for each in fits]
    is_clear = [false_alarm(each.log_evidence, null) < MOST_FALSE_ALARM for each in fits]
    least = max(compress(amplitudes, is_clear), default=0) / _FAINT
    return [each for each, amplitude in zip(fits, amplitudes, strict=True) if amplitude >= least]


def _amplitude(found: Fit) -> float:
    return found.mean_gain * float(np.ptp(found.shape_of(0))) / 2


def _with_double(table: Array, row: int, share: float) -> Array:
    """Moves a share of a row's mass to twice its period. The rows are frequency, error and mass."""
    frequency, error, mass = table[row] * [0.5, 0.5, share]
    table = np.vstack([table, [frequency, error, 0]])
    table[row, 2] -= mass
    table[[is_among(frequency, [other], error) for other in table[:, 0]].index(True), 2] += mass
    return table if table[-1, 2] else table[:-1]
