"""Small, readable, fast models: additive models, Fourier networks and Boltzmann machines."""

from importlib import import_module

import lazy_loader

# Each name of __init__.pyi is imported on first use, because scikit-learn takes a second to load.
_import_name, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__.remove("AnnealingSampler")  # dimod is optional.


def __getattr__(name: str) -> object:
    if name == "__version__":
        return import_module("importlib.metadata").version("shoal")
    return _import_name(name)
