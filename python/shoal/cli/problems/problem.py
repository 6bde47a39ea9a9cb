"""The rows that `shoal fit` has read, and the model that it fits to them."""

from dataclasses import dataclass, field, replace

from sklearn.base import BaseEstimator

import shoal
from shoal.cli.problems.request import Request
from shoal.losses import RegressionLoss, Squared
from shoal.optimize.journal import Journal
from shoal.rows.base import RawBlock, Rows
from shoal.tables.meaning import Meaning
from shoal.tables.schema import Roles
from shoal.tables.source import Source

# The names of each family's classifier and regressor.
_ESTIMATORS = {
    "shoal": ("ShoalClassifier", "ShoalRegressor"),
    "additive": ("AdditiveClassifier", "AdditiveRegressor"),
    "fourier": ("FourierClassifier", "FourierRegressor"),
    "boltzmann": ("BoltzmannClassifier",),
}


@dataclass(frozen=True)
class Problem:
    """A training table, and the task and the family of model that were chosen for it.

    In `rows`, X is a typed frame, and y is a vector for one target and else a matrix. The blocks
    also have any weights, exposure, offset, groups and times that the options name. `roles` has the
    names of those columns that the model must remember.
    """

    task: str  # "regression", "classification" or "labels"
    family: str  # "shoal", "additive", "fourier" or "boltzmann"
    request: Request
    rows: Rows[RawBlock]
    roles: Roles
    source: Source
    meanings: dict[str, Meaning] = field(default_factory=dict)  # what the file says of its columns

    @property
    def loss(self) -> RegressionLoss | None:
        return (self.request.loss or Squared()) if self.task == "regression" else None

    def fit(self, rows: Rows, journal: Journal | None) -> BaseEstimator:
        """A model of these rows, which are all of the problem's or a part, ready to be saved."""
        request, loss = self.request, self.loss
        model = getattr(shoal, _ESTIMATORS[self.family][loss is not None])(
            random_state=request.seed,
            n_threads=request.n_threads,
            verbose=request.verbose,
            **request.additive_arguments,
        )
        if loss:
            model.set_params(loss=loss.name, **loss.parameters)
        arguments: dict[str, object] = {"groups": self.roles.groups, "times": self.roles.times}
        if self.family != "additive":
            arguments["checkpoint"] = journal
        if self.family == "fourier":
            model.set_params(device=request.device)
        model.fit(rows, None, **arguments)
        if request.pruning_tolerance is not None:
            model = model.prune(rows, None, tolerance=request.pruning_tolerance, **arguments)
        fitted = model.set_params(verbose=False, n_threads=None)._fitted
        roles = replace(fitted.schema.roles, exposure=self.roles.exposure, offset=self.roles.offset)
        model._adopt(replace(fitted, schema=replace(fitted.schema, roles=roles)))
        return self.source.attach_to(model, self.meanings)
