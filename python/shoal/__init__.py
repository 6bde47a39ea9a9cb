"""Small, readable, fast models: additive models, Fourier networks and Boltzmann machines."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from shoal import recipes as recipes

if TYPE_CHECKING:
    from shoal.additive.estimators import AdditiveClassifier as AdditiveClassifier
    from shoal.additive.estimators import AdditiveRegressor as AdditiveRegressor
    from shoal.annealing.dimod_sampler import AnnealingSampler as AnnealingSampler
    from shoal.blend.estimators import ShoalClassifier as ShoalClassifier
    from shoal.blend.estimators import ShoalRegressor as ShoalRegressor
    from shoal.boltzmann.classifier import BoltzmannClassifier as BoltzmannClassifier
    from shoal.boltzmann.machine import BoltzmannMachine as BoltzmannMachine
    from shoal.boltzmann.separation import separate as separate
    from shoal.data.idx import read_idx as read_idx
    from shoal.exporting import export as export
    from shoal.fourier.estimators import FourierClassifier as FourierClassifier
    from shoal.fourier.estimators import FourierRegressor as FourierRegressor
    from shoal.mrf.comparison import compare as compare
    from shoal.mrf.ising import IsingModel as IsingModel
    from shoal.mrf.ordinal import OrdinalModel as OrdinalModel
    from shoal.optimize.journal import Checkpoint as Checkpoint
    from shoal.persistence.models import load as load
    from shoal.persistence.models import save as save
    from shoal.signals.model import SpectralRegressor as SpectralRegressor
    from shoal.signals.survey import find_periods as find_periods
    from shoal.supervised.novelty import ExtrapolationWarning as ExtrapolationWarning

# Each name is imported on first use, because scikit-learn takes a second to load.
_HOMES = {
    "AdditiveClassifier": "shoal.additive.estimators",
    "AdditiveRegressor": "shoal.additive.estimators",
    "BoltzmannClassifier": "shoal.boltzmann.classifier",
    "BoltzmannMachine": "shoal.boltzmann.machine",
    "Checkpoint": "shoal.optimize.journal",
    "ExtrapolationWarning": "shoal.supervised.novelty",
    "FourierClassifier": "shoal.fourier.estimators",
    "FourierRegressor": "shoal.fourier.estimators",
    "IsingModel": "shoal.mrf.ising",
    "OrdinalModel": "shoal.mrf.ordinal",
    "ShoalClassifier": "shoal.blend.estimators",
    "ShoalRegressor": "shoal.blend.estimators",
    "SpectralRegressor": "shoal.signals.model",
    "compare": "shoal.mrf.comparison",
    "export": "shoal.exporting",
    "find_periods": "shoal.signals.survey",
    "load": "shoal.persistence.models",
    "read_idx": "shoal.data.idx",
    "save": "shoal.persistence.models",
    "separate": "shoal.boltzmann.separation",
}
__all__ = [*_HOMES, "recipes"]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("shoal")
    if name == "AnnealingSampler":  # It is not in __all__, since dimod is optional.
        return import_module("shoal.annealing.dimod_sampler").AnnealingSampler
    if name not in _HOMES:
        raise AttributeError(f"module 'shoal' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
