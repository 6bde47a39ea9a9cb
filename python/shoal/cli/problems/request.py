"""What the user has asked `shoal fit` to learn, and the task and the model that this implies."""

from dataclasses import dataclass, field

import numpy as np

from shoal.losses import Link, RegressionLoss
from shoal.tables.files.cells import MISSING, Cells

MOST_NUMBERED_CLASSES = 20


@dataclass(frozen=True)
class Request:
    """The columns are given by their positions in the table. None leaves a choice open."""

    inputs: list[int]
    targets: list[int]
    as_text: set[int]
    task: str | None
    family: str | None
    loss: RegressionLoss | None
    n_threads: int | None
    exposure: int | None = None
    # The arguments of an additive model that the user has chosen.
    structure: dict[str, object] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.exposure is not None and not (self.loss and self.loss.link is Link.LOG):
            raise ValueError("--exposure needs --loss poisson, gamma or tweedie")
        if self.exposure in self.targets:
            raise ValueError("--exposure and --target name the same column")

    def settle(self, targets: list[Cells], n_rows: int | None = None) -> tuple[str, str]:
        """The task and the family of model.

        `targets` may hold only the columns' distinct values, if `n_rows` gives their true length.
        """
        task = self.task or ("regression" if self.loss else _infer_task(targets, n_rows))
        if self.loss and task != "regression":
            raise ValueError(f"--loss is for regression, but the task is {task}")
        family = self.family or ("boltzmann" if task == "labels" else "fourier")
        if (
            family in ("shoal", "additive")
            and len(targets) > 1
            and (family, task) != ("shoal", "labels")
        ):
            unless = ", or several that are yes or no" if family == "shoal" else ""
            raise ValueError(f"--model {family} takes one target{unless}. Fit one for each.")
        if task == "labels" and len(targets) == 1:
            task = "classification"
        if (task, family) in (("regression", "boltzmann"), ("labels", "fourier")):
            other = "classification" if task == "regression" else "regression"
            raise ValueError(
                f"the task is {task}, which --model {family} cannot do. "
                f"Leave that out, or pass --task {other}."
            )
        if task == "classification" and len(targets) > 1:
            raise ValueError(
                "classification takes one target. Several must be numbers, or two-valued."
            )
        return task, family


def _infer_task(targets: list[Cells], n_rows: int | None) -> str:
    """Whole numbers are classes if they are few, and each recurs."""
    if len(targets) > 1:
        return "labels" if all(map(_is_two_valued, targets)) else "regression"
    (target,) = targets
    if target.kind() == "date":
        raise ValueError(
            f"column {target.name!r} holds dates. "
            "To take them as classes, pass --task classification."
        )
    if target.kind() != "number":
        return "classification"
    values = target.numbers(" Correct it, or pass --task classification.")
    known = values[~np.isnan(values)]
    most_classes = max(2, min(MOST_NUMBERED_CLASSES, (n_rows or len(known)) // 5))
    are_classes = (known % 1 == 0).all() and len(np.unique(known)) <= most_classes
    return "classification" if are_classes else "regression"


def _is_two_valued(cells: Cells) -> bool:
    return len({text for text in set(cells.texts()) if text and text.lower() not in MISSING}) <= 2
