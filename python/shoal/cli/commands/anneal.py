"""shoal anneal"""

import sys
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from shoal.cli.options import (
    Device,
    DeviceOption,
    JsonOption,
    OutputOption,
    SeedOption,
    ThreadsOption,
)
from shoal.cli.output import (
    Exact,
    check_csv,
    hint,
    is_verbose,
    report,
    write_columns,
)
from shoal.cli.overwriting import check_outputs

if TYPE_CHECKING:
    from shoal import BoltzmannMachine
    from shoal.annealing.search import Annealed
    from shoal.readers.edges import Edges

Format = StrEnum("Format", ["gset", "qubo", "ising", "biqmac", "lp"])


def anneal(
    file: Annotated[
        str,
        typer.Argument(
            metavar="FILE", help="An LP file, or lines of 'i j weight'; - is standard input."
        ),
    ],
    file_format: Annotated[
        Format | None,
        typer.Option("--format", case_sensitive=False, help="By default, the file tells."),
    ] = None,
    reads: Annotated[int, typer.Option(min=1, help="Chains to cool.")] = 64,
    sweeps: Annotated[int, typer.Option(min=0, help="Sweeps of each.")] = 1000,
    time_limit: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Goes on searching for this long.")
    ] = None,
    output: OutputOption = None,
    as_json: JsonOption = False,
    seed: SeedOption = 0,
    threads: ThreadsOption = None,
    device: DeviceOption = Device.cpu,
) -> None:
    """Find a large cut of a graph, a low energy of a QUBO, or a good solution of an LP file.

    -o writes the best state as CSV. After Ctrl-C, the best so far is still reported and written.

    Example: shoal anneal G22.txt --time-limit 10 -o sides.csv
    """
    check_csv(output)
    check_outputs([(output, "csv")], [file])
    if file_format == "lp" or (
        not file_format and file.lower().removesuffix(".gz").endswith(".lp")
    ):
        if device == "gpu":
            raise ValueError("--device gpu does not take LP files")
        from shoal.cli.lp import solve_lp

        settings = {"num_reads": None if time_limit else reads, "num_sweeps": sweeps, "seed": seed}
        solve_lp(file, output, as_json, settings | {"time_limit": time_limit, "n_threads": threads})
        return

    import numpy as np

    from shoal.annealing.search import AnnealingInterrupted
    from shoal.readers.edges import read_edges

    edges = read_edges(file, file_format and str(file_format))
    was_interrupted = False
    try:
        found = _machine(edges).anneal(
            reads,
            n_sweeps=sweeps,
            time_limit=time_limit,
            verbose=is_verbose(),
            random_state=seed,
            n_threads=threads,
            device=device.value,
        )
    except AnnealingInterrupted as interruption:
        found, was_interrupted = interruption.result, True
    best, facts = found.states[0], _facts(edges, found)
    if output:
        nodes = np.arange(edges.n_nodes) + edges.first_number
        write_columns(output, [("node", nodes), ("value", best)], False)
    if as_json:
        facts["state"] = best
    elif not output:
        on, off = "10" if edges.kind == "qubo" else "+-"
        facts["state"] = "".join(np.where(best > 0, on, off))
    report(facts, as_json)
    if was_interrupted:
        print("Interrupted. That is the best state so far.", file=sys.stderr)
        raise KeyboardInterrupt
    if time_limit is None:
        hint("--time-limit 10 searches for longer, and often finds better.")


def _machine(edges: "Edges") -> "BoltzmannMachine":
    """Its energy is the file's. For a graph, that is the total weight less twice the cut."""
    import numpy as np
    from scipy import sparse

    from shoal import BoltzmannMachine

    is_pair, n = edges.first != edges.second, edges.n_nodes
    places = edges.first[is_pair], edges.second[is_pair]
    half = sparse.coo_array((-edges.weights[is_pair], places), (n, n))
    biases = -np.bincount(edges.first[~is_pair], edges.weights[~is_pair], n)
    return BoltzmannMachine(
        half + half.T, biases, coding="binary" if edges.kind == "qubo" else "spin"
    )


def _facts(edges: "Edges", found: "Annealed") -> dict[str, object]:
    best = found.states[0]
    facts: dict[str, object] = {
        "format": edges.kind,
        "nodes": edges.n_nodes,
        "sweeps": found.n_sweeps,
    }
    if edges.kind == "gset":
        facts["cut"] = Exact(edges.weights[best[edges.first] != best[edges.second]].sum())
    return facts | {"energy": Exact(found.energies[0])}
