"""`save` and `load`."""

import copy
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from shoal.boltzmann.classifier import BoltzmannClassifier
from shoal.boltzmann.learning import encoding, posterior, weights
from shoal.boltzmann.machine import BoltzmannMachine
from shoal.fourier.encoding import Encoding
from shoal.fourier.estimators import FourierClassifier, FourierRegressor
from shoal.fourier.inputs.domain import Domain
from shoal.fourier.inputs.scaling import Scaling
from shoal.fourier.inputs.warp import Warp
from shoal.fourier.network import Network, Shape
from shoal.ising import columns, parameters
from shoal.ising.fitting import whole_fit
from shoal.ising.model import IsingModel
from shoal.ising.sampling import distribution, partition
from shoal.optimize import Result, Step
from shoal.signals.model import SpectralRegressor
from shoal.signals.terms import Terms
from shoal.storage import archive
from shoal.storage.atomic import FileName

KIND = "shoal model"
MODELS: dict[str, type] = {
    "BoltzmannClassifier": BoltzmannClassifier,
    "BoltzmannMachine": BoltzmannMachine,
    "FourierClassifier": FourierClassifier,
    "FourierRegressor": FourierRegressor,
    "IsingModel": IsingModel,
    "SpectralRegressor": SpectralRegressor,
}
# These tags and their classes' attribute names are the file format. To rename or add an attribute,
# raise archive.VERSION and convert older files as they load. tests/storage holds such files.
CLASSES = MODELS | {
    "boltzmann.InputCoding": encoding.InputCoding,
    "boltzmann.LabelCoding": encoding.LabelCoding,
    "boltzmann.Layout": weights.Layout,
    "boltzmann.Posterior": posterior.Posterior,
    "boltzmann.Weights": weights.Weights,
    "fourier.Domain": Domain,
    "fourier.Encoding": Encoding,
    "fourier.Network": Network,
    "fourier.Scaling": Scaling,
    "fourier.Shape": Shape,
    "fourier.Terms": Terms,
    "fourier.Warp": Warp,
    "ising.Columns": columns.Columns,
    "ising.Distribution": distribution.Distribution,
    "ising.Estimate": partition.Estimate,
    "ising.Fit": whole_fit.Fit,
    "ising.Parameters": parameters.Parameters,
    "ising.Penalty": parameters.Penalty,
    "ising.Solved": parameters.Solved,
    "optimize.Result": Result,
    "optimize.Step": Step,
}


def save(model: Any, path: FileName) -> None:
    """Writes a fitted model, with its preprocessing, column names and labels.

    The file is replaced in one step. A `callback`, or a generator as `random_state`, becomes None.
    """
    if type(model) not in MODELS.values():
        raise ValueError(f"save takes one of {', '.join(MODELS)}, not a {type(model).__name__}")
    if isinstance(model, BaseEstimator):
        check_is_fitted(model)
        model = copy.copy(model).set_params(**_plain_settings(model))
    archive.write(path, KIND, model, CLASSES)


def load(path: FileName) -> Any:
    """Reads what `save` wrote, and runs no code from it. A faulty file raises ValueError."""
    model = archive.read(path, KIND, CLASSES)
    if type(model) not in MODELS.values():
        raise ValueError(f"{path} is damaged: it holds no model")
    if isinstance(model, IsingModel):  # These are read-only views.
        model.fields_, model.couplings_ = model.machine_.biases, model.machine_.weights
    return model


def _plain_settings(model: BaseEstimator) -> dict[str, Any]:
    settings = model.get_params() | {"callback": None}
    if isinstance(settings.get("random_state"), np.random.Generator | np.random.RandomState):
        settings["random_state"] = None
    if "dtype" in settings:
        settings["dtype"] = np.dtype(settings["dtype"]).name
    if np.ndim(settings.get("hidden")):
        settings["hidden"] = np.asarray(settings["hidden"])
    return settings
