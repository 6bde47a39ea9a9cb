"""Finds the terms and their smoothness, on rows that are in this process."""

from dataclasses import replace

import numpy as np

from shoal.additive.settings import Structure
from shoal.additive.training.design import Estimate, SmoothTerm
from shoal.additive.training.evidence import LATER_ROUNDS, USUAL_ROUNDS, maximise_evidence
from shoal.additive.training.objective import Objective
from shoal.additive.training.pairs import best_pairs, named_pairs, without_weak_pairs
from shoal.additive.training.priors import Role, curve_prior
from shoal.additive.training.quantiles import BlurredQuantile
from shoal.losses import Loss, Quantile
from shoal.rows.base import Block
from shoal.rows.memory import MemoryRows
from shoal.supervised.decoding import initial_intercept, with_offsets
from shoal.supervised.knots import Scale
from shoal.supervised.members import Run
from shoal.tables.terms import sum_of_terms

ROUGH, FINE = 0.1, 0.02  # tolerances, in log-likelihood for each effective parameter
_ROWS_A_FREE_CURVE = _ROWS_A_PAIR = 20
_KNOTS_OF_A_SCORE = 12  # A line needs two. The others tell where the rows lie.
# What a pair needs to survive each pruning. At the first, its size has not yet settled.
_PAIR_STRENGTHS = (-np.inf, 1.5, 1.5)


class Search:
    """`objective` is on the block's rows, and `estimate` is the model so far."""

    def __init__(
        self, block: Block, loss: Loss, scales: list[Scale], n_outputs: int, run: Run
    ) -> None:
        scales = [scale.widened(_KNOTS_OF_A_SCORE) if scale.is_score else scale for scale in scales]
        self._block, self._loss, self._scales, self._run = block, loss, scales, run
        self.objective = Objective.of(MemoryRows(block), loss, n_outputs)
        curves = [
            SmoothTerm.start((scale.axis,), curve_prior(scale), n_outputs, scale.intraclass)
            for scale in scales
        ]
        for curve in curves:  # However many there are, they must not start free to fit every row.
            curve.sizes[Role.SLOPE :] *= min(len(block) / len(curves) / _ROWS_A_FREE_CURVE, 1)
        self.estimate = Estimate(curves, initial_intercept(block, loss, n_outputs))

    def find_terms(self, structure: Structure, n_rows: int) -> None:
        """`n_rows` is the whole table's."""
        self._settle(self.estimate.smooths, ROUGH)
        curves, run = self.estimate, self._run
        by_column = {scale.axis.column: scale for scale in self._scales if not scale.axis.cycle}
        named = [(by_column[first], by_column[second]) for first, second in structure.named_pairs]
        pairs = named_pairs(self.objective, curves, named, run, n_rows)
        count = structure.n_found_pairs
        if structure.drops_weak_pairs:
            count = min(count, int(n_rows / curves.dispersion.clustering / _ROWS_A_PAIR))
        pairs += best_pairs(self.objective, curves, self._scales, count, run, n_rows)
        smooths = curves.smooths + pairs
        if not (pairs and structure.drops_weak_pairs):
            self._settle(smooths, FINE)
            return
        self._settle(smooths, FINE, rounds=range(3, 6))
        for attempt, least_strength in enumerate(_PAIR_STRENGTHS):
            strong = without_weak_pairs(self.objective, self.estimate, least_strength)
            if attempt and len(strong) == len(self.estimate.smooths):
                break
            self._settle(strong, FINE, rounds=LATER_ROUNDS)

    def _settle(
        self, smooths: list[SmoothTerm], tolerance: float, rounds: range = USUAL_ROUNDS
    ) -> None:
        self.estimate = replace(self.estimate, smooths=smooths)
        self.objective = self.objective.placed_on(self.estimate.axes)
        # The blur of a quantile's loss depends on the residuals, which the first pass changes.
        for _ in range(2 if isinstance(self._loss, Quantile) else 1):
            self._blur()
            self.estimate = maximise_evidence(
                self.objective, self.estimate, self._run, tolerance=tolerance, rounds=rounds
            )

    def _blur(self) -> None:
        if isinstance(self._loss, Quantile):
            block, estimate = self._block, self.estimate
            outputs = sum_of_terms(estimate.terms(), block.X, block.n_threads) + estimate.intercept
            residuals = block.y - with_offsets(block, outputs)
            loss = BlurredQuantile.suited_to(
                self._loss.quantile, residuals[:, 0], block.counts, estimate.edf
            )
            self.objective = replace(self.objective, loss=loss)
