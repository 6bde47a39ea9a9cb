"""What the user has asked `shoal fit` to learn, and the task and the model that this implies."""

import re
from dataclasses import dataclass

import numpy as np

from shoal.losses import Link, RegressionLoss
from shoal.supervised.examples import MOST_CLASSES
from shoal.tables.meaning import MISSING
from shoal.tables.schema import Roles
from shoal.tables.text.cells import Cells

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
    """The command's options. Columns are given by position, and None leaves a choice open."""

    inputs: list[int]
    targets: list[int]
    as_text: set[int]
    task: str | None
    family: str | None
    loss: RegressionLoss | None
    roles: dict[str, int]  # the columns of any of the keys of `OPTIONS`
    additive_arguments: dict[str, object]  # `monotonic_cst` and `interactions`, where given
    pruning_tolerance: float | None
    seed: int
    n_threads: int | None
    device: str
    verbose: bool

    def __post_init__(self) -> None:
        if "exposure" in self.roles and not (self.loss and self.loss.link is Link.LOG):
            raise ValueError("--exposure needs --loss poisson, gamma or tweedie")
        taken = dict.fromkeys(self.targets, "--target")
        for role, place in self.roles.items():
            if (other := taken.setdefault(place, OPTIONS[role])) != OPTIONS[role]:
                raise ValueError(f"{OPTIONS[role]} and {other} name the same column")

    def named_roles(self, names: list[str], inputs: list[int]) -> Roles:
        """The names that the model remembers. Those of groups and times must be of inputs."""
        named = {
            role: names[place]
            for role, place in self.roles.items()
            if role in ("exposure", "offset") or place in inputs
        }
        return Roles(**named)

    def task_and_family(self, targets: list[Cells], n_rows: int | None = None) -> tuple[str, str]:
        """Infers whichever of the two was left open, and checks that they go together.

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
    """Words, and two whole numbers, are classes. From 3 to 20 whole numbers are ambiguous."""
    if len(targets) > 1:
        return "labels" if all(map(_is_two_valued, targets)) else "regression"
    (target,) = targets
    if target.kind() == "date":
        raise ValueError(
            f"column {target.name!r} holds dates. "
            "To take them as classes, pass --task classification."
        )
    if target.kind() != "number":
        _question_classes(target)
        return "classification"
    values = target.numbers("Correct it, name it with --missing, or pass --task classification.")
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


def _question_classes(target: Cells) -> None:
    """Many numbers after one word may be classes, or amounts in a currency that is not known."""
    texts = set(target.texts()) - {None}
    found = [re.fullmatch(r"([^\W\d]+\.?) \d[\d.,]*", text) for text in texts]
    words = {match and match[1] for match in found}
    if len(texts) > MOST_NUMBERED_CLASSES and len(words) == 1 and (word := words.pop()):
        raise ValueError(
            f"column {target.name!r} holds {len(texts):,} numbers after {word!r}. If that is a "
            "unit, remove it. Otherwise pass --task classification."
        )
