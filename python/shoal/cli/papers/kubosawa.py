"""shoal reproduce mnist, networks, xor, landscapes, image, curves and kubosawa"""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shoal.cli.options import SeedOption, ThreadsOption
from shoal.cli.papers.common import (
    FIGURES,
    FiguresOption,
    QuickOption,
    Table,
    describe_kernels,
    print_facts,
    print_trained,
    save_figure,
)

if TYPE_CHECKING:
    from shoal.reproduce.mnist import Images

DataOption = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", help="Folder of MNIST's four IDX files; else they come from OpenML."
    ),
]
Recipe = StrEnum("Recipe", ["penalties", "paper", "margin", "fast", "best"])


def mnist(
    data: DataOption = None,
    recipe: Annotated[
        Recipe,
        typer.Option(
            case_sensitive=False, help="penalties: the paper's, with the amplitudes penalised too."
        ),
    ] = Recipe.penalties,
    max_iter: Annotated[int | None, typer.Option(min=1, help="Replaces the recipe's.")] = None,
    quick: QuickOption = False,
    seed: SeedOption = 0,
    threads: ThreadsOption = None,
) -> None:
    """Train one Fourier network on MNIST.

    Example: shoal reproduce mnist --recipe fast
    """
    from shoal.reproduce import mnist as experiment

    length = max_iter or (20 if quick else None)
    settings = {"max_iter": length} if length else {}
    trained = experiment.run(
        _images(data, quick), recipe, random_state=seed, n_threads=threads, verbose=True, **settings
    )
    print(f"MNIST, with {describe_kernels(threads)}")
    print_trained(trained)
    print_facts({"paper's error": f"{experiment.PAPER_ERROR:.2%}"})


def networks(
    data: DataOption = None,
    quick: QuickOption = False,
    figures: FiguresOption = FIGURES,
    seed: SeedOption = 0,
    threads: ThreadsOption = None,
) -> None:
    """Train the paper's MNIST networks, with its penalty and with both.

    It takes several minutes. Example: shoal reproduce networks --data ~/mnist
    """
    from shoal.reproduce import mnist as experiment

    images, settings, rows = _images(data, quick), {"max_iter": 20} if quick else {}, []
    figures.mkdir(parents=True, exist_ok=True)
    print(f"Test error after {len(images[1]):,} training images, with {describe_kernels(threads)}")
    table = Table(
        {
            "network": 0,
            "paper's size": 0,
            "our size": 0,
            "paper": 0,
            "as printed": 0,
            "both penalties": 0,
            "seconds": 0,
        }
    )
    for row in experiment.run_networks(images, random_state=seed, n_threads=threads, **settings):
        model = row.as_printed.model
        table.add(
            f"{model.n_units} x {model.n_elements}",
            f"{row.paper_parameters // 1000}K",
            f"{model.n_parameters_:,}",
            *(
                f"{e:.2%}"
                for e in (row.paper_error, row.as_printed.test_error, row.with_both.test_error)
            ),
            f"{row.as_printed.seconds + row.with_both.seconds:.0f}",
        )
        rows.append(row)
    print("The paper calls its third network 30 x 10, but gives the size of 30 x 20.")
    save_figure(experiment.plot(rows), figures / "networks.png")


def xor(quick: QuickOption = False, figures: FiguresOption = FIGURES, seed: SeedOption = 0) -> None:
    """Solve XOR with one flatabs unit.

    Example: shoal reproduce xor --figures out
    """
    import numpy as np

    from shoal.reproduce import xor as experiment

    figures.mkdir(parents=True, exist_ok=True)
    rng, n_starts, best = np.random.default_rng(seed), 20 if quick else 200, {}
    print("One unit on XOR, from random starts")
    table = Table(
        {
            "activation": -10,
            "paper": 11,
            "rows right": 0,
            "least loss": 0,
            "starts that solve it": 0,
        }
    )
    for name, claim in {"flatabs": "solves it", "cosine": "solves it", "sigmoid": "cannot"}.items():
        units = [experiment.fit_unit(name, rng) for _ in range(n_starts)]
        best[name] = unit = min(units, key=lambda unit: unit.loss)
        n_solved = sum(unit.n_right == 4 for unit in units)
        table.add(
            name, claim, f"{unit.n_right} of 4", f"{unit.loss:.4f}", f"{n_solved} of {n_starts}"
        )
    save_figure(experiment.plot_unit(best["flatabs"]), figures / "xor.png")


def landscapes(quick: QuickOption = False, figures: FiguresOption = FIGURES) -> None:
    """Draw one unit's loss on XOR against its two weights.

    Example: shoal reproduce landscapes --figures out
    """
    from shoal.reproduce import xor as experiment

    figures.mkdir(parents=True, exist_ok=True)
    results = experiment.landscapes(201 if quick else 801)
    print("Minima of the loss, for weights within 12 of zero")
    table = Table({"activation": -10, "penalty": 0, "paper": -19, "minima": 0, "of them lowest": 0})
    claims = ("no repeats", "many, all equal", "not shown", "one bowl, overall")
    for each, claim in zip(results, claims, strict=True):
        table.add(
            each.activation,
            each.penalty,
            claim,
            len(each.minima) or "at infinity",
            each.n_best or "-",
        )
    save_figure(experiment.plot_landscapes(results), figures / "landscapes.png")


def image(
    picture: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A PNG or JPEG; a portrait by default.")
    ] = None,
    quick: QuickOption = False,
    figures: FiguresOption = FIGURES,
    seed: SeedOption = 0,
    threads: ThreadsOption = None,
) -> None:
    """Fit a binarised picture from its coordinates, with the penalty and without.

    Example: shoal reproduce image --picture cat.png
    """
    from shoal.reproduce import image as experiment

    target = experiment.read_picture(picture, 32 if quick else 96)
    figures.mkdir(parents=True, exist_ok=True)
    results = experiment.run(target, 200 if quick else 2000, random_state=seed, n_threads=threads)
    print("Wrong pixels, after training on every other one")
    table = Table({"fit": -17, "paper": -18, "trained on": 0, "others": 0, "cycles across": 0})
    for each, claim in zip(results, ("local noise", "broad shapes only"), strict=True):
        shares = f"{each.wrong_seen:.1%}", f"{each.wrong_unseen:.1%}"
        table.add(each.name, claim, *shares, f"{each.frequency:.1f}")
    save_figure(experiment.plot(target, results), figures / "image.png")


def curves(
    data: DataOption = None,
    quick: QuickOption = False,
    figures: FiguresOption = FIGURES,
    seed: SeedOption = 0,
    threads: ThreadsOption = None,
) -> None:
    """Draw the training, validation and test errors of the 10 x 15 network as it learns.

    It takes several minutes. Example: shoal reproduce curves --data ~/mnist
    """
    from shoal.reproduce import curves as experiment

    images = _images(data, quick)
    figures.mkdir(parents=True, exist_ok=True)
    results = experiment.run(
        images, max_iter=30 if quick else 800, random_state=seed, n_threads=threads
    )
    print("Errors at the iteration with the least validation error")
    table = Table(
        {"fit": -17, "paper's iteration": 0, "ours": 0}
        | dict.fromkeys(experiment.PARTS, 6)
        | {"last test": 0}
    )
    for each, turn in zip(results, (f"about {experiment.PAPER_TURN}", "-", "-"), strict=True):
        errors = *each.errors[each.best], each.errors[-1, 2]
        table.add(each.name, turn, each.iterations[each.best], *(f"{e:.2%}" for e in errors))
    save_figure(experiment.plot(results), figures / "curves.png")


def kubosawa(
    data: DataOption = None,
    quick: QuickOption = False,
    figures: FiguresOption = FIGURES,
    seed: SeedOption = 0,
    threads: ThreadsOption = None,
) -> None:
    """Rerun all of Kubosawa et al.: xor, landscapes, image, networks and curves.

    It takes about a quarter of an hour. Example: shoal reproduce kubosawa --quick
    """
    xor(quick, figures, seed)
    print()
    landscapes(quick, figures)
    print()
    image(None, quick, figures, seed, threads)
    for command in (networks, curves):
        print()
        command(data, quick, figures, seed, threads)


def _images(data: Path | None, quick: bool) -> "Images":
    from shoal._progress import status
    from shoal.data import load_mnist
    from shoal.reproduce.mnist import shortened

    with status("MNIST", data is None) as report:
        report("fetching from OpenML, or from scikit-learn's copy")
        images = load_mnist(data)
    return shortened(images) if quick else images
