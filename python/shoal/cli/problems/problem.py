"""The rows that `shoal fit` has read, and the model that it fits to them."""

from dataclasses import dataclass, replace
from typing import Any

import shoal
from shoal.cli.problems.request import Request
from shoal.losses import RegressionLoss, Squared
from shoal.optimize.journal import DataForms, Journal
from shoal.rows.base import Rows
from shoal.tables.schema import Roles
from shoal.tables.source import Source


@dataclass(frozen=True)
class Effort:
    """How each of the command's fits is run."""

    seed: int
    n_threads: int | None
    verbose: bool
    pruning_tolerance: float | None
    journal: Journal | None


@dataclass(frozen=True)
class Problem:
    """In `rows`, X is a typed frame. y is a vector for one target, and else a matrix.

    The blocks have any weights, exposure, offset, groups and times that the options name. `roles`
    has those columns' names, but only of such groups and times as are inputs too.
    """

    task: str  # "regression", "classification" or "labels"
    family: str  # "shoal", "additive", "fourier" or "boltzmann"
    request: Request
    rows: Rows
    roles: Roles
    source: Source
    data_forms: DataForms

    @property
    def loss(self) -> RegressionLoss | None:
        return (self.request.loss or Squared()) if self.task == "regression" else None

    def fit(self, rows: Rows, effort: Effort) -> Any:
        """A model of all the problem's rows, or of a part."""
        model = self._new_model()
        model.set_params(
            random_state=effort.seed, n_threads=effort.n_threads, verbose=effort.verbose
        )
        arguments: dict[str, object] = {"groups": self.roles.groups, "times": self.roles.times}
        if self.family != "additive":
            arguments["checkpoint"] = effort.journal
        model.fit(rows, None, **arguments)
        if effort.pruning_tolerance is not None:
            model = model.prune(rows, None, tolerance=effort.pruning_tolerance, **arguments)
        fitted = model.set_params(verbose=False, n_threads=None)._fitted
        roles = replace(fitted.schema.roles, exposure=self.roles.exposure, offset=self.roles.offset)
        schema = replace(fitted.schema, roles=roles, source=self.source)
        return model._adopt(replace(fitted, schema=schema))

    def _new_model(self) -> Any:
        loss, structure = self.loss, self.request.structure
        if self.family == "boltzmann":
            return shoal.BoltzmannClassifier()
        model: Any
        if self.family == "shoal":
            model = shoal.ShoalRegressor() if loss else shoal.ShoalClassifier()
        elif self.family == "additive":
            model = shoal.AdditiveRegressor() if loss else shoal.AdditiveClassifier()
        else:
            model = shoal.FourierRegressor() if loss else shoal.FourierClassifier()
        if loss:
            model.set_params(loss=loss.name, **loss.parameters)
        return model.set_params(**structure)
