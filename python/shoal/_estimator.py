"""How every estimator holds its fitted state, and turns it into plain values and back.

`fit` computes one frozen result, and adopts it last. A refit that fails therefore leaves the old
model as it was, and one that succeeds leaves nothing of it.

An estimator is a dataclass of its arguments. It keeps scikit-learn's `__eq__` and `__repr__`.
"""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from shoal._checks import Arguments, State
from shoal._state import Stored


class Fitted(Stored, ABC):
    """The result of a fit. Predictions come from it alone."""

    @abstractmethod
    def attributes(self) -> dict[str, object]:
        """The estimator's public fitted attributes, whose names end in an underscore."""


Result = TypeVar("Result", bound=Fitted)


class Estimator(BaseEstimator, Generic[Result]):
    _result_type: ClassVar[type[Fitted]]
    _result: Result

    def __sklearn_is_fitted__(self) -> bool:
        return "_result" in vars(self)

    @property
    def _fitted(self) -> Result:
        """Raises NotFittedError if there has been no fit."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._result

    def _adopt(self, result: Result | None) -> Self:
        """Replaces all that the last fit left, in one step. None makes the model unfitted."""
        stale = ["_result", *self._result.attributes()] if self.__sklearn_is_fitted__() else []
        kept = {name: value for name, value in vars(self).items() if name not in stale}
        if result is not None:
            kept |= {"_result": result, **result.attributes()}
        self.__dict__ = kept
        return self

    def to_state(self) -> State:
        """The fitted model as plain names and arrays, which is what `shoal.save` writes.

        Returns
        -------
        dict
            A `callback`, or a generator given as `random_state`, becomes None in it.

        Raises
        ------
        NotFittedError
            Before `fit`.
        """
        result, settings = self._fitted, self._plain_settings()
        own = {*settings, *result.attributes()}
        notes = {
            name: value
            for name, value in vars(self).items()
            if name not in own and not name.startswith("_")
        }
        return {"settings": settings, "fitted": result.to_state(), "notes": notes}

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuilds a fitted model.

        Parameters
        ----------
        state : dict
            A result of `to_state`.

        Returns
        -------
        estimator
            Ready to predict.

        Raises
        ------
        KeyError, TypeError
            If the state is not of the present format. `shoal.load` also reads earlier ones.
        """
        model = cls(**state["settings"])
        result = cls._result_from_state(state["fitted"])
        model.__dict__.update(state["notes"])
        return model._adopt(result)

    @classmethod
    def _result_from_state(cls, state: State) -> Any:
        return cls._result_type.from_state(state)

    def _plain_settings(self) -> Arguments:
        settings = self.get_params()
        if "callback" in settings:
            settings["callback"] = None
        if isinstance(settings.get("random_state"), np.random.Generator | np.random.RandomState):
            settings["random_state"] = None
        return settings
