"""`ShoalClassifier` and `ShoalRegressor`."""

from collections.abc import Iterator
from typing import Self

import pandas as pd
from numpy.typing import ArrayLike

from shoal._checks import Seed, check_random_state
from shoal._progress import status
from shoal._threads import resolve_threads, single_threaded_blas
from shoal.additive.examples import read_examples
from shoal.additive.predicting import LinkClassifier, LinkEstimator, LinkRegressor
from shoal.additive.training.design import Run
from shoal.ensemble.fitted import FittedBlend
from shoal.ensemble.fitting import fit_blend
from shoal.losses import CrossEntropy, Quantile, Squared
from shoal.optimize.journal import CheckpointLike, checkpointing
from shoal.rows.opening import open_rows
from shoal.rows.targets import ClassWeight

_METRICS = {CrossEntropy: "log loss", Squared: "RMSE", Quantile: "pinball loss"}


class ShoalEstimator(LinkEstimator[FittedBlend]):
    """What the two estimators share."""

    _result_type = FittedBlend

    def summary(self) -> pd.DataFrame:
        """A row for the additive model, one for the networks, and one for their blend.

        `weight` is each one's share. The next column is its loss on training rows that it had not
        seen, and `excess` is how far that lies above the blend's: 0.05 for the additive model
        means that using it alone would cost about 5% more loss. Each of those rows was predicted by
        one network, and not by the mean of them all, so the true gap is usually a little wider.
        """
        fitted = self._fitted
        losses = pd.Series(fitted.losses)
        columns = {
            "weight": [fitted.additive_share, 1 - fitted.additive_share, 1.0],
            _METRICS.get(type(fitted.targets.loss), "deviance"): losses,
            "excess": (losses - losses["blend"]) / (losses["blend"] or 1),
        }
        return pd.DataFrame(columns).rename_axis("part")

    def _fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        exposure: ArrayLike | None,
        checkpoint: CheckpointLike,
    ) -> Self:
        rng, n_threads = check_random_state(self.random_state), resolve_threads(self.n_threads)

        def data_forms() -> Iterator[object]:
            yield examples.rows.contents(
                lambda block: [block.X, block.y, block.weights, block.extra]
            )

        with single_threaded_blas(), status("Shoal model", self.verbose) as show:
            rows = open_rows(X, y, sample_weight, extra=exposure, n_threads=n_threads)
            examples = read_examples(rows, self._learn_targets)
            with checkpointing(checkpoint, self.get_params(), data_forms, rng) as journal:

                def report(text: str) -> None:
                    show(text)
                    if journal and journal.is_interrupted:
                        journal.pause()

                fitted = fit_blend(examples, Run(rng, n_threads, report), journal)
        return self._adopt(fitted)


class ShoalClassifier(LinkClassifier[FittedBlend], ShoalEstimator):
    """shoal's most accurate classifier: an additive model, blended with five small networks.

    It takes a raw table, with numbers, categories, dates and missing values, and needs no tuning.
    The blend is weighed, and its probabilities are calibrated, on rows that each part had not seen.

    Args:
        class_weight: "balanced", or a weight for each class.
        verbose: whether to show a line of progress.
        random_state: seeds the networks and their folds.
        n_threads: by default, every core. The result does not depend on it.

    Attributes:
        classes_: the classes, in order.
        additive_: the readable part, which is a whole `AdditiveClassifier`.
        additive_share_: its weight in the blend, from 0 to 1.

    Example:
        >>> model = ShoalClassifier().fit(X, y)
        >>> model.predict_proba(X_new)
        >>> model.summary()  # what the additive model alone would lose
        >>> model.additive_.plot_effects()
    """

    def __init__(
        self,
        *,
        class_weight: ClassWeight = None,
        verbose: bool = False,
        random_state: Seed = 0,
        n_threads: int | None = None,
    ) -> None:
        self.class_weight = class_weight
        self.verbose = verbose
        self.random_state = random_state
        self.n_threads = n_threads

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        checkpoint: CheckpointLike = None,
    ) -> Self:
        """`checkpoint` names a file in which progress is kept, and from which it is resumed."""
        return self._fit(X, y, sample_weight, None, checkpoint)


class ShoalRegressor(LinkRegressor[FittedBlend], ShoalEstimator):
    """shoal's most accurate regressor: an additive model, blended with five small networks.

    `loss`, `quantile`, `power` and `exposure` are as for `AdditiveRegressor`. The other arguments
    and the attributes are those of `ShoalClassifier`, without `class_weight`.

    Example:
        >>> model = ShoalRegressor().fit(X, y)
        >>> lower, upper = model.predict_interval(X_new)
    """

    def __init__(
        self,
        *,
        loss: str = "squared",
        quantile: float | None = None,
        power: float = 1.5,
        verbose: bool = False,
        random_state: Seed = 0,
        n_threads: int | None = None,
    ) -> None:
        self.loss = loss
        self.quantile = quantile
        self.power = power
        self.verbose = verbose
        self.random_state = random_state
        self.n_threads = n_threads

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        exposure: ArrayLike | None = None,
        checkpoint: CheckpointLike = None,
    ) -> Self:
        """With an `exposure`, y is each row's total over it. `checkpoint` keeps the progress."""
        return self._fit(X, y, sample_weight, exposure, checkpoint)
