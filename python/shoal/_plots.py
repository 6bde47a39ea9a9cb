"""What the models' plots share."""

from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure


def axes_or_new(ax: Axes | None, size: tuple[float, float]) -> Axes:
    return ax or pyplot.subplots(figsize=size, layout="constrained")[1]


def literal(name: object) -> str:
    """Keeps Matplotlib from reading a name as mathematics."""
    return printable(name).replace("$", r"\$")


def printable(name: object) -> str:
    """The name on one line, without the control characters that no font or SVG file can hold."""
    kept = "".join(letter if letter.isprintable() else " " for letter in str(name))
    return " ".join(kept.split())


def figure_of(ax: Axes) -> Figure:
    """The whole figure that holds some axes."""
    return ax.figure.figure
