"""Models of the kinds that came after format 2 began. Each is pinned once, and then kept.

PYTHONPATH=tests python tests/persistence/newer.py
"""

import json
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from scipy import sparse

import shoal
from persistence import pinned
from persistence.tables import AMOUNT, CLASSES, LABELS, MIXED, STEPS
from shoal import AdditiveClassifier, AdditiveRegressor, ShoalClassifier, ShoalRegressor
from shoal.neural.recipe import Style

FOLDER = Path(__file__).with_name("added")
TABLE = MIXED.assign(when=np.datetime64("2024-01-01") + 9 * STEPS)
COUNTS = STEPS % 4
NOTED = TABLE.assign(
    note=[f"{k % 7} kg, {['red', 'blue', 'grey', 'teal'][k % 4]} r{k}" for k in STEPS]
)
SCALES = pd.DataFrame(
    {"a": COUNTS + 1, "b": COUNTS + STEPS % 3, "c": STEPS % 5, "d": STEPS % 7, "e": STEPS % 2}
).assign(often=np.array(["never", "sometimes", "always", None])[STEPS // 3 % 4])


def tiny(model, y, X=TABLE, **more):
    """With small networks, so that the file is small."""
    with (
        mock.patch("shoal.neural.recipe._WIDTHS", (16, 16)),
        mock.patch("shoal.multilabel.fitting.LABELS", Style(500, 0.1, 0.04)),
        mock.patch("shoal.supervised.splits._FEW_CLUSTERS", 0),
        mock.patch("shoal.supervised.splits._ONE_ROUND", (2, 10)),
    ):
        return model.fit(X, y, **more)


FITS = {
    "spectral_drift": lambda: shoal.SpectralRegressor(periods=[30]).fit(
        NOTED[["a"]].assign(a=STEPS),
        (STEPS / 40) ** 1.5 * np.sin(STEPS) + 60 * (STEPS % 30 == 7) + np.sin(STEPS**2),
    ),
    "spectral_seasons": lambda: shoal.SpectralRegressor(
        periods=["36D"], seasonality="multiplicative"
    ).fit(TABLE[["when"]], COUNTS + STEPS % 7 / 5),
    "additive_classes": lambda: AdditiveClassifier(interactions=1).fit(TABLE, CLASSES),
    "additive_monotone": lambda: AdditiveRegressor(
        interactions=[(0, 1)], monotonic_cst={"when": -1}
    ).fit(TABLE, AMOUNT),
    "additive_counts": lambda: AdditiveRegressor(loss="poisson").fit(
        TABLE, COUNTS, exposure=1 + STEPS / 9
    ),
    "additive_amounts": lambda: AdditiveRegressor(loss="tweedie").fit(TABLE, COUNTS * 1.5),
    "ordinal": lambda: shoal.OrdinalModel(l1="auto").fit(SCALES),
    "mixed": lambda: shoal.MixedGraphicalModel(
        kinds={"c": "nominal", "b": "continuous", "d": "count"}, covariates=["e"], missing=[-9]
    ).fit(SCALES),
    "synchrony": lambda: shoal.IsingModel(synchrony=True, l2=1).fit(
        SCALES[["a", "b", "c", "d"]] > 2
    ),
    "sparse_machine": lambda: shoal.BoltzmannMachine(
        sparse.diags_array([[1, -2.5]] * 2, offsets=[1, -1]), coding="spin", offset=2, labels="abc"
    ),
    "blend_labels": lambda: tiny(ShoalClassifier(), LABELS),
    "blend_classes": lambda: tiny(ShoalClassifier(), CLASSES),
    "blend_amounts": lambda: tiny(ShoalRegressor(loss="gamma"), COUNTS + 0.5),
    "blend_groups": lambda: tiny(ShoalRegressor(), AMOUNT, groups="floors", offset="a"),
    "blend_text": lambda: tiny(
        ShoalRegressor(monotonic_cst={"a": 1}), 1.0 * COUNTS + STEPS % 7, NOTED
    ),
}


def record(model):
    if isinstance(model, shoal.BoltzmannMachine):
        return pinned.plain([model.weights.data, model.labels, model.energy([1, 1, 1])])
    if isinstance(model, shoal.MixedGraphicalModel):
        weights = [model.edge_weights_, model.predictability_.to_numpy()]
        return {"answers": pinned.plain(weights), "attributes": pinned.attributes(model)}
    names = [*model.feature_names_in_, *model.schema_.roles.of_link.values()]
    rows = (SCALES if hasattr(model, "levels_") else NOTED)[names][:12]
    if isinstance(model, shoal.IsingModel):
        rows = rows > 2
    found = {"answers": pinned.answers(model, rows), "attributes": pinned.attributes(model)}
    if hasattr(model, "effects"):
        found["bands"] = pinned.plain(model.effects()["upper"].to_numpy()[::10])
    if hasattr(model, "additive_"):
        found["attributes"]["additive_"] = record(model.additive_)
        found["summary"] = pinned.plain(model.summary().to_numpy())
    if hasattr(model, "candidates"):
        found["tables"] = pinned.plain([model.spectrum().to_numpy(), model.candidates().to_numpy()])
    return found


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    FOLDER.mkdir(exist_ok=True)
    for name, fit in FITS.items():
        if not (FOLDER / f"{name}.shoal").exists():
            model = fit()
            shoal.save(model, FOLDER / f"{name}.shoal")
            (FOLDER / f"{name}.json").write_text(json.dumps(record(model)) + "\n")
