"""A binarised picture, fitted from its coordinates (Kubosawa et al., figure 6)."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.cbook import get_sample_data
from matplotlib.figure import Figure
from PIL import Image, ImageOps

from shoal import FourierClassifier
from shoal._checks import Array
from shoal.reproduce.printing import (
    print_table,
    save_figure,
)

PENALTY = 3e-5  # for each pixel
_START_SCALE = 8  # A picture's detail lies far above the frequencies that a fit starts from.


@dataclass(frozen=True)
class Fitted:
    name: str
    picture: Array  # the probability of white
    wrong_seen: float  # the shares of wrong pixels, among those trained on and the others
    wrong_unseen: float
    frequency: float  # root mean square, in cycles across the picture


def report(
    picture: Path | None, quick: bool, figures: Path, seed: int, n_threads: int | None
) -> None:
    target = read_picture(picture, 32 if quick else 96)
    results = run(target, 200 if quick else 2000, seed, n_threads)
    print("Wrong pixels, after training on every other one")
    rows = [
        {
            "fit": each.name,
            "paper": claim,
            "trained on": f"{each.wrong_seen:.1%}",
            "others": f"{each.wrong_unseen:.1%}",
            "cycles across": f"{each.frequency:.1f}",
        }
        for each, claim in zip(results, ("local noise", "broad shapes only"), strict=True)
    ]
    print_table(rows)
    save_figure(plot(target, results), figures / "image.png")


def read_picture(path: Path | None, size: int) -> Array:
    """A square from the middle, white above its mean. Matplotlib's portrait is the default."""
    with Image.open(path or str(get_sample_data("grace_hopper.jpg", asfileobj=False))) as picture:
        upright = ImageOps.exif_transpose(picture).convert("F")
        grey = np.asarray(ImageOps.fit(upright, (size, size)))
    if np.ptp(grey) == 0:
        raise ValueError(f"{path} is all of one shade")
    return grey > grey.mean()


def run(
    picture: Array, max_iter: int, random_state: int, n_threads: int | None = None
) -> list[Fitted]:
    """Trains on the black squares of a chessboard of pixels, so that the others test the fit."""
    places, white = np.indices(picture.shape).reshape(2, -1).T, picture.ravel()
    X, seen, results = places - places.mean(axis=0), places.sum(axis=1) % 2 == 0, []
    for name, penalty in (("no penalty", 0.0), ("frequency penalty", PENALTY * seen.sum())):
        model = FourierClassifier(
            8,
            40,
            frequency_penalty=penalty,
            amplitude_penalty=0,
            tol=0,
            warm_start=True,
            random_state=random_state,
            n_threads=n_threads,
        )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "L-BFGS reached max_iter")
            model.set_params(max_iter=0).fit(X[seen], white[seen])
            model.network_.frequencies *= _START_SCALE
            model.set_params(max_iter=max_iter).fit(X[seen], white[seen])
        chances = model.predict_proba(X)[:, 1]
        wrong = (chances > 0.5) != white
        cycles = model.network_.frequencies * model.scaling_.factor * len(picture) / (2 * np.pi)
        frequency = float(np.sqrt((cycles**2).sum(axis=-1).mean()))
        shares = float(wrong[seen].mean()), float(wrong[~seen].mean())
        results.append(Fitted(name, chances.reshape(picture.shape), *shares, frequency))
    return results


def plot(picture: Array, results: list[Fitted]) -> Figure:
    figure = Figure(figsize=(11, 4), layout="constrained")
    panels = {"target": picture} | {each.name: each.picture for each in results}
    for axes, (title, shown) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        axes.imshow(shown, cmap="gray", vmin=0, vmax=1)
        axes.set(title=title, xticks=[], yticks=[])
    return figure
