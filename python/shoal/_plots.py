"""What the models' plots share."""

from matplotlib import pyplot
from matplotlib.axes import Axes


def axes_or_new(ax: Axes | None, size: tuple[float, float]) -> Axes:
    return ax or pyplot.subplots(figsize=size, layout="constrained")[1]


def literal(name: object) -> str:
    """Keeps Matplotlib from reading a name as mathematics."""
    return str(name).replace("$", r"\$")
