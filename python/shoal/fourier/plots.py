"""The learning curve."""

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from shoal._checks import Array
from shoal._plots import axes_or_new
from shoal.optimize import Step


def plot_learning_curve(history: list[Step], errors: Array, is_adam: bool, ax: Axes | None) -> Axes:
    axes = axes_or_new(ax, (6.4, 4))
    axes.semilogy([step.loss for step in history], label="training loss, with penalties")
    if errors.size:
        axes.semilogy(errors, label="validation error")
    axes.set(xlabel="epoch" if is_adam else "iteration", ylabel="mean over the rows")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend()
    return axes
