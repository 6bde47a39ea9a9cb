"""A folder of Parquet files on a Dask cluster, for `shoal fit` and `shoal ising`."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

try:
    import dask.dataframe as dd
    from distributed import Client, LocalCluster
except ImportError:
    raise ImportError("a cluster needs Dask: pip install 'shoal[dask]'") from None

import shoal
from shoal._checks import Array
from shoal._warnings import warn
from shoal.cli.columns import MOST_NUMBERED_CLASSES
from shoal.cli.supervised import METRICS, choose_family
from shoal.cluster.blocks import Block, Blocks, travelling
from shoal.tables.files.sheet import Sheet

_KINDS = {"b": "truth", "i": "number", "u": "number", "f": "number", "M": "date"}


@contextmanager
def opened(
    path: str, scheduler: str | None, workers: int | None, threads: int | None
) -> Iterator[tuple[Any, Sheet]]:
    """The table, and a sheet with its columns' names."""
    if scheduler and workers:
        raise ValueError("give --scheduler or --workers, and not both")
    with ExitStack() as stack:
        if workers:
            local = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.ERROR}
            scheduler = stack.enter_context(
                LocalCluster(n_workers=workers, threads_per_worker=threads or 1, **local)
            )
        try:
            frame = dd.read_parquet(
                path if "://" in path else Path(path).resolve(strict=True), index=False
            )
        except ValueError as error:
            raise ValueError(
                f"on a cluster, DATA must be Parquet files, but {path} is not: {error}"
            ) from None
        if not (names := [name for name in frame.columns if not name.startswith("__")]):
            raise ValueError(f"{path} holds no Parquet files")
        stack.enter_context(Client(scheduler, timeout=10))
        yield frame, Sheet(names, [], np.zeros(0), True)


@dataclass(frozen=True)
class FolderProblem:
    """As `Problem`. Each column's kind is its Parquet type."""

    task: str
    family: str
    frame: Any
    n_rows: int
    table: dict[str, Any]

    @classmethod
    def read(
        cls,
        frame: Any,
        sheet: Sheet,
        inputs: list[int],
        names: list[str],
        as_text: list[str],
        task: str | None,
        family: str | None,
    ) -> "FolderProblem":
        if not inputs:
            raise ValueError("no column is left to learn from")
        targets = [sheet.names[place] for place in dict.fromkeys(map(sheet.find, names))]
        kinds = {
            sheet.names[k]: _KINDS.get(frame.dtypes[sheet.names[k]].kind, "text") for k in inputs
        }
        kinds |= {sheet.names[k]: "text" for k in map(sheet.find, as_text) if k in inputs}
        n_all, frame = len(frame), frame[[*kinds, *targets]].dropna(subset=targets)
        if (n_rows := len(frame)) < n_all:
            warn(f"{n_all - n_rows:,} rows without a target are left out.", UserWarning)
        task, family = choose_family(task or _infer_task(frame[targets]), family, len(targets))
        table = {
            "kinds": kinds,
            "targets": targets,
            "has_header": True,
            "n_columns": len(sheet.names),
        }
        return cls(task, family, frame.map_partitions(_typed, kinds), n_rows, table)

    def contents(self) -> object:
        return Blocks.of(self.frame).digest()

    def _parts(self, frame: Any) -> tuple[Any, Any]:
        targets = self.table["targets"]
        return frame[list(self.table["kinds"])], frame[targets if len(targets) > 1 else targets[0]]

    def fit(self, frame: Any, settings: dict[str, Any], tolerance: None) -> Any:
        fourier = shoal.FourierRegressor if self.task == "regression" else shoal.FourierClassifier
        kind = shoal.BoltzmannClassifier if self.family == "boltzmann" else fourier
        model: Any = kind(**settings).fit(*self._parts(self.frame if frame is None else frame))
        model.table_ = self.table
        return model.set_params(verbose=False, n_threads=None)

    def held_out_scores(self, settings: dict[str, Any], tolerance: None) -> dict[str, Any]:
        kept, held = self.frame.random_split([0.8, 0.2], settings["random_state"])
        targets, is_numeric = self.table["targets"], self.task == "regression"
        with warnings.catch_warnings(action="ignore"):
            model = travelling(self.fit(kept, settings, None))
        guess = (kept[targets].mean() if is_numeric else kept.groupby(targets).size()).compute()
        guess = np.asarray(guess) if is_numeric else np.array(guess.idxmax(), object, ndmin=1)
        misses, n = Blocks.of(*self._parts(held)).sum(_misses, model, guess, is_numeric)
        if is_numeric:
            variances = np.asarray(held[targets].var(ddof=0).compute())
            misses = (misses / np.where(variances > 0, variances, np.inf)).mean(axis=1)
        score, baseline = (1 - misses / n).tolist()
        return {
            "metric": METRICS[self.task],
            "held_out_score": score,
            "baseline_score": baseline,
            "held_out_rows": n,
        }


def _infer_task(targets: Any) -> str:
    counts = [targets[name].nunique_approx().compute() for name in targets.columns]
    if len(counts) > 1:
        return "labels" if max(counts) < 2.5 else "regression"
    column = targets[targets.columns[0]]
    if column.dtype.kind not in "iuf":
        return "classification"
    is_few = counts[0] < MOST_NUMBERED_CLASSES + 0.5 and (column % 1 == 0).all().compute()
    return "classification" if is_few else "regression"


def _typed(part: pd.DataFrame, kinds: dict[str, str]) -> pd.DataFrame:
    part = part.copy(deep=False)
    for name, kind in kinds.items():
        if kind == "date":
            days = pd.to_datetime(part[name], utc=True) - pd.Timestamp(0, tz="UTC")
            part[name] = days / pd.Timedelta(days=1)
        elif kind == "text":
            part[name] = part[name].astype("string")
    return part


def _misses(block: Block, model: Any, guess: Array, is_numeric: bool) -> tuple[Array, int]:
    """The model's and the baseline's squared errors for each target, or their wrong rows."""
    truth = np.asarray(block.y).reshape(len(block), -1)
    with warnings.catch_warnings(action="ignore"):
        answers = model.predict(block.X).reshape(truth.shape), guess
    sums = [
        ((truth - each) ** 2).sum(axis=0) if is_numeric else (truth != each).any(axis=1).sum()
        for each in answers
    ]
    return np.array(sums, float), len(block)
