"""`save` and `load`."""

from typing import Any

from shoal import _archive
from shoal._atomic import FileName
from shoal.additive.estimators import AdditiveClassifier, AdditiveRegressor
from shoal.blend.estimators import ShoalClassifier, ShoalRegressor
from shoal.boltzmann.classifier import BoltzmannClassifier
from shoal.boltzmann.machine import BoltzmannMachine
from shoal.fourier.estimators import FourierClassifier, FourierRegressor
from shoal.mrf.ising import IsingModel
from shoal.mrf.mixed import MixedGraphicalModel
from shoal.mrf.ordinal import OrdinalModel
from shoal.persistence import from_version_1, from_version_2, from_version_3
from shoal.signals.model import SpectralRegressor

KIND = "shoal model"
# The only classes that a file can name. Each has `to_state` and `from_state`.
MODELS: dict[str, Any] = {
    "AdditiveClassifier": AdditiveClassifier,
    "AdditiveRegressor": AdditiveRegressor,
    "BoltzmannClassifier": BoltzmannClassifier,
    "BoltzmannMachine": BoltzmannMachine,
    "FourierClassifier": FourierClassifier,
    "FourierRegressor": FourierRegressor,
    "IsingModel": IsingModel,
    "MixedGraphicalModel": MixedGraphicalModel,
    "OrdinalModel": OrdinalModel,
    "ShoalClassifier": ShoalClassifier,
    "ShoalRegressor": ShoalRegressor,
    "SpectralRegressor": SpectralRegressor,
}
# Each turns the content of a file of this version into that of the next.
MIGRATIONS = {1: from_version_1.migrate, 2: from_version_2.migrate, 3: from_version_3.migrate}


def save(model: Any, path: FileName) -> None:
    """Writes a fitted model, with its preprocessing, column names and labels.

    The file is replaced in one step. A `callback`, or a generator as `random_state`, becomes None.

    Parameters
    ----------
    model : estimator or BoltzmannMachine
        Any fitted model of shoal's.
    path : path
        The file to write. By convention, its name ends in `.shoal`.

    Raises
    ------
    NotFittedError
        If the model has not been fitted.
    ValueError
        If it is not one of shoal's, or holds a label of a type that cannot be saved.
    OSError
        If the file cannot be written. Any old one then stays whole.

    Examples
    --------
    >>> from shoal import BoltzmannMachine
    >>> save(BoltzmannMachine([[0, 1], [1, 0]], coding="spin"), "pair.shoal")
    """
    name = type(model).__name__
    if MODELS.get(name) is not type(model):
        raise ValueError(f"save takes one of {', '.join(MODELS)}, not a {name}")
    _archive.write(path, KIND, {"model": name, "state": model.to_state()})


def load(path: FileName) -> Any:
    """Reads what any release of `save` wrote, and runs no code from it.

    Parameters
    ----------
    path : path
        A file from `save`, or from a command's `-o`.

    Returns
    -------
    estimator or BoltzmannMachine
        A model of the class that was saved, ready to predict.

    Raises
    ------
    ValueError
        If the file is damaged, is no model, or comes from a later release.
    OSError
        If it cannot be read.

    Examples
    --------
    >>> from shoal import BoltzmannMachine, save
    >>> save(BoltzmannMachine([[0, 1], [1, 0]], coding="spin"), "pair.shoal")
    >>> load("pair.shoal").n_units
    2
    """
    version, content = _archive.read(path, KIND)
    with _archive.reporting_damage(path):
        for older in range(version, _archive.VERSION):
            content = MIGRATIONS[older](content)
        return MODELS[content["model"]].from_state(content["state"])
