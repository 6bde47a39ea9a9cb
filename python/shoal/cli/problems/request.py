"""What the user has asked `shoal fit` to learn, and the task and the model that this implies."""

from dataclasses import dataclass, field

import numpy as np

from shoal.additive.examples import MOST_CLASSES
from shoal.losses import Link, RegressionLoss
from shoal.tables.schema import Roles
from shoal.tables.text.cells import MISSING, Cells

MOST_NUMBERED_CLASSES = 20
OPTIONS = {
    "weight": "--weight",
    "exposure": "--exposure",
    "offset": "--offset",
    "groups": "--groups",
    "times": "--time",
}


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
    # The columns that hold any "weight", "exposure", "offset", "groups" and "times".
    roles: dict[str, int] = field(default_factory=dict)
    # The arguments of an additive model that the user has chosen.
    structure: dict[str, object] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if "exposure" in self.roles and not (self.loss and self.loss.link is Link.LOG):
            raise ValueError("--exposure needs --loss poisson, gamma or tweedie")
        taken = dict.fromkeys(self.targets, "--target")
        for role, place in self.roles.items():
            if (other := taken.setdefault(place, OPTIONS[role])) != OPTIONS[role]:
                raise ValueError(f"{OPTIONS[role]} and {other} name the same column")

    def named_roles(self, names: list[str], inputs: list[int]) -> Roles:
        """Groups and times are among them only if they are inputs."""
        is_known = {"exposure": True, "offset": True}
        return Roles(
            **{
                role: names[place]
                for role, place in self.roles.items()
                if is_known.get(role, place in inputs)
            }
        )

    def settle(self, targets: list[Cells], n_rows: int | None = None) -> tuple[str, str]:
        """The task and the family of model.

        `targets` may hold only the columns' distinct values, if `n_rows` gives their true length.
        """
        task = self.task or ("regression" if self.loss else None)
        task = task or _infer_task(targets, n_rows, takes_numbers=self.family != "boltzmann")
        if self.loss and task != "regression":
            raise ValueError(f"--loss is for regression, but the task is {task}")
        family = self.family or ("shoal" if _suits_the_blend(task, targets) else "fourier")
        for role in self.roles.keys() & {"exposure", "offset"}:
            if family not in ("shoal", "additive") or task == "labels":
                raise ValueError(
                    f"{OPTIONS[role]} needs --model shoal or --model additive, and one target"
                )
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


def _suits_the_blend(task: str, targets: list[Cells]) -> bool:
    if task == "classification":
        return len(set(targets[0].texts()) - {None}) <= MOST_CLASSES
    return task == "labels" or len(targets) == 1


def _infer_task(targets: list[Cells], n_rows: int | None, *, takes_numbers: bool) -> str:
    """Two whole numbers are classes. A few more that recur may be classes or counts."""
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
    distinct = np.unique(known)
    most_classes = max(2, min(MOST_NUMBERED_CLASSES, (n_rows or len(known)) // 2))
    if (known % 1 != 0).any() or len(distinct) > most_classes:
        return "regression"
    if len(distinct) > 2 and takes_numbers:
        raise ValueError(
            f"column {target.name!r} holds {len(distinct)} whole numbers, from {distinct[0]:g} to "
            f"{distinct[-1]:g}, which may be counts or classes. Pass --task classification, "
            "--task regression, or for counts, --loss poisson."
        )
    return "classification"


def _is_two_valued(cells: Cells) -> bool:
    return len({text for text in set(cells.texts()) if text and text.lower() not in MISSING}) <= 2
