"""The task that `shoal fit` finds in a table, its model, and its held-out score."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.dummy import DummyRegressor

import shoal
from shoal._checks import Array
from shoal._warnings import warn
from shoal.cli import columns
from shoal.fourier.kernels.passes import Targets
from shoal.fourier.training.solving import choose_held
from shoal.tables.files.cells import GAPS, Column
from shoal.tables.files.sheet import Sheet

MOST_CLASSES = 1000
METRICS = {"regression": "R2", "classification": "accuracy", "labels": "subset accuracy"}
_SHARE, _LEAST_ROWS = 0.2, 20


def choose_family(task: str, family: str | None, n_targets: int) -> tuple[str, str]:
    family = str(family or ("boltzmann" if task == "labels" else "fourier"))
    task = "classification" if task == "labels" and n_targets == 1 else str(task)
    if (task, family) in (("regression", "boltzmann"), ("labels", "fourier")):
        other = "classification" if task == "regression" else "regression"
        raise ValueError(
            f"the task is {task}, which --model {family} cannot do. "
            f"Leave that out, or pass --task {other}."
        )
    return task, family


@dataclass(frozen=True)
class Problem:
    task: str
    family: str
    X: Any
    y: Array
    table: dict[str, Any]

    @classmethod
    def read(
        cls,
        sheet: Sheet,
        inputs: list[int],
        names: list[str],
        as_text: list[str],
        task: str | None,
        family: str | None,
    ) -> "Problem":
        targets = [Column(sheet, place) for place in dict.fromkeys(map(sheet.find, names))]
        task, family = choose_family(task or columns.infer_task(targets), family, len(targets))
        X, table = columns.training_inputs(sheet, inputs, as_text)
        table["targets"] = [each.name for each in targets]
        if task == "labels":
            bits, labels = zip(*map(columns.as_bits, targets), strict=True)
            y, table["labels"] = np.column_stack(bits), list(labels)
        elif task == "regression":
            y = np.column_stack([each.numbers() for each in targets])
            y = y[:, 0] if len(targets) == 1 else y
        else:
            y = _classes(targets)
        is_gap = pd.isna(y).reshape(len(y), -1).any(axis=1)
        if is_gap.all():
            raise ValueError("no row has a value for every target")
        if is_gap.any():
            first = sheet.rows[is_gap.argmax()]
            warn(
                f"{is_gap.sum():,} rows without a target are left out, from row {first:,}.",
                UserWarning,
            )
            X, y = X[~is_gap], y[~is_gap]
        if family == "boltzmann" and ("text" in table["kinds"].values() or X.isna().any(axis=None)):
            table["encoding"] = columns.fit_encoding(X)
            X = columns.expanded(X, table["encoding"])
        return cls(task, family, X, y.astype(int) if task == "labels" else y, table)

    @property
    def n_rows(self) -> int:
        return len(self.y)

    def contents(self) -> object:
        is_frame = isinstance(self.X, pd.DataFrame)
        return pd.util.hash_pandas_object(self.X).to_numpy() if is_frame else self.X, self.y

    def fit(self, kept: Array | None, settings: dict[str, Any], tolerance: float | None) -> Any:
        rows = slice(None) if kept is None else kept
        fourier = shoal.FourierRegressor if self.task == "regression" else shoal.FourierClassifier
        kind = shoal.BoltzmannClassifier if self.family == "boltzmann" else fourier
        model: Any = kind(**settings).fit(self.X[rows], self.y[rows])
        if tolerance is not None:
            model = model.prune(self.X[rows], self.y[rows], tolerance=tolerance)
        model.table_ = self.table
        return model.set_params(verbose=False, n_threads=None)

    def held_out_scores(self, settings: dict[str, Any], tolerance: float | None) -> dict[str, Any]:
        """The baseline predicts the mean, or the commonest class or set of labels."""
        y, is_numeric = self.y, self.task == "regression"
        codes: Array = y
        if not is_numeric:
            codes = (
                pd.factorize(y)[0]
                if y.ndim == 1
                else np.unique(y, axis=0, return_inverse=True)[1].ravel()
            )
        groups = codes if self.task == "classification" else np.zeros(len(y), int)
        held = choose_held(
            Targets("squared", groups), _SHARE, np.random.default_rng(settings["random_state"])
        )
        if len(y) < _LEAST_ROWS or held.sum() < 2:
            warn("There are too few rows for a held-out score.", UserWarning)
            return dict.fromkeys(("metric", "held_out_score", "baseline_score", "held_out_rows"))
        with warnings.catch_warnings(action="ignore"):  # The final fit gives those that matter.
            score = self.fit(~held, settings, tolerance).score(self.X[held], y[held])
        if is_numeric:
            baseline = DummyRegressor().fit(y[~held], y[~held]).score(None, y[held])
        else:
            baseline = np.mean(codes[held] == np.bincount(codes[~held]).argmax())
        return {
            "metric": METRICS[self.task],
            "held_out_score": float(score),
            "baseline_score": float(baseline),
            "held_out_rows": int(held.sum()),
        }


def _classes(targets: list[Column]) -> Array:
    if len(targets) > 1:
        raise ValueError("classification takes one target. Several must be numbers, or two-valued.")
    y = targets[0].texts()
    if targets[0].kind() in ("number", "truth"):  # Among words, NA is a label like any other.
        y[[cell is not None and cell.lower() in GAPS for cell in y]] = None
    count = len(set(y) - {None})
    if not 2 <= count <= max(2, min(MOST_CLASSES, len(y) if len(y) <= 100 else len(y) // 2)):
        raise ValueError(
            f"column {targets[0].name!r} has {count:,} classes in {len(y):,} rows. It needs 2 to "
            f"{MOST_CLASSES:,}, most of which recur."
        )
    return y
