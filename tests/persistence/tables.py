"""The tables behind the pinned files. Their values are exact in binary, and so are their sums."""

import numpy as np
import pandas as pd

STEPS = np.arange(64)


def sawtooth(stride, period=33):
    """Multiples of 1/16 that run from -1 to 1, in a scrambled order."""
    return (STEPS * stride % period - 16) / 16


A, B, C = sawtooth(5), sawtooth(7), sawtooth(13)
NUMBERS = pd.DataFrame({"a": A, "b": B, "c": C})
MIXED = pd.DataFrame(
    {
        "a": A,
        "b": np.where(STEPS % 2, np.nan, B),
        "kind": np.resize(np.array(["x", "=y", "é", None], object), 64),
        "floors": pd.Categorical(STEPS % 3),
        "flag": C > 0,
    }
)
AMOUNT = np.clip(A + B * (A > 0), -1, 1)
CLASSES = np.array(["007", "NA", "z"])[np.digitize(A + B / 2, [-0.4, 0.4])]
LABELS = pd.DataFrame({"p": A > 0, "q": A + C > 0, "r": STEPS % 5 < 2})
WEIGHTS = np.resize([0.0, 1, 2, 1], 64)

BITS = pd.DataFrame({f"u{k}": (STEPS**2 * k + STEPS) % 17 < 8 for k in range(1, 6)})
VOTES = BITS.astype(object).assign(side=np.where(A > 0, "right", "left"), always=1)
VOTES.loc[::9, "u1"] = None

HOUSES = pd.DataFrame(
    {
        "sold": pd.date_range("2020-01-01", periods=64, freq="16D").strftime("%d/%m/%Y"),
        "area": 100 + 64 * A,
        "age": np.where(STEPS % 2, np.nan, 16 + 16 * B),
        "town": np.resize(["Ayr", "Ely", "Rye"], 64),
        "garden": np.where(C > 0, "yes", "no"),
        "price": 200 + 128 * AMOUNT,
        "band": CLASSES,
        "big": np.where(A > 0, "big", "small"),
    }
)


def write_files(folder):
    """The files that the pinned commands read."""
    HOUSES.to_csv(folder / "houses.csv", index=False)
    NUMBERS.assign(y=AMOUNT).to_csv(folder / "bare.csv", index=False, header=False)
    VOTES.to_csv(folder / "votes.csv", index=False)
    wave = np.resize([0, 5, 7, 5, 0, -5, -7, -5], 64) + A / 4
    series = HOUSES[["sold"]].assign(level=wave)
    series.to_csv(folder / "series.csv", index=False, sep=";", decimal=",")
    typed = HOUSES.assign(sold=pd.to_datetime(HOUSES["sold"], dayfirst=True))
    for name, table in {"houses": typed, "bits": BITS}.items():
        (folder / name).mkdir()
        for part in range(2):
            table[part::2].to_parquet(folder / name / f"{part}.parquet", index=False)
