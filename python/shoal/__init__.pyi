from . import recipes as recipes
from .additive.estimators import AdditiveClassifier as AdditiveClassifier
from .additive.estimators import AdditiveRegressor as AdditiveRegressor
from .annealing.dimod_sampler import AnnealingSampler as AnnealingSampler
from .blend.estimators import ShoalClassifier as ShoalClassifier
from .blend.estimators import ShoalRegressor as ShoalRegressor
from .boltzmann.classifier import BoltzmannClassifier as BoltzmannClassifier
from .boltzmann.machine import BoltzmannMachine as BoltzmannMachine
from .boltzmann.separation import separate as separate
from .data.idx import read_idx as read_idx
from .exporting import export as export
from .fourier.estimators import FourierClassifier as FourierClassifier
from .fourier.estimators import FourierRegressor as FourierRegressor
from .mrf.comparison import compare as compare
from .mrf.ising import IsingModel as IsingModel
from .mrf.mixed import MixedGraphicalModel as MixedGraphicalModel
from .mrf.ordinal import OrdinalModel as OrdinalModel
from .optimize.journal import Checkpoint as Checkpoint
from .persistence.models import load as load
from .persistence.models import save as save
from .signals.model import SpectralRegressor as SpectralRegressor
from .signals.survey import find_periods as find_periods
from .supervised.novelty import ExtrapolationWarning as ExtrapolationWarning

__version__: str
