"""The learning curve."""

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from shoal._checks import Array
from shoal._plots import axes_or_new
from shoal.optimize import Step


def plot_learning_curve(
    history: list[Step], errors: Array, *, is_adam: bool, has_classes: bool, ax: Axes | None
) -> Axes:
    """A regressor's `errors` are twice its loss, so they are halved to match the other curve."""
    axes = axes_or_new(ax, (6.4, 4))
    axes.semilogy([step.loss for step in history], label="training loss, with penalties")
    if errors.size and has_classes:
        axes.semilogy(errors, label="validation error rate")
    elif errors.size:
        axes.semilogy(errors / 2, label="validation loss")
    low, high = axes.get_ylim()
    if high < 10 * low:  # A fit that starts warm has little left to fall.
        axes.set_yscale("linear")
    axes.set(xlabel="epoch" if is_adam else "iteration", ylabel="mean over the rows")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend()
    return axes
