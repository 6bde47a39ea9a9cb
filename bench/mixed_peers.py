"""Mixed networks beside R's mgm and qgraph, and whether their intervals and tests are right.

    python bench/mixed_peers.py autism FOLDER     # these two need Rscript, with mgm
    python bench/mixed_peers.py recovery
    python bench/mixed_peers.py bfi FOLDER
    python bench/mixed_peers.py rows FOLDER
    python bench/mixed_peers.py coverage

FOLDER has autism.csv.gz, from mgm, and bfi_full.csv.gz with qgraph's bfi_ebicglasso.csv.
"""

import io
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from shoal import MixedGraphicalModel, OrdinalModel
from timing import describe_machine

AUTISM = "cggcgccppppppcpcgppppgggggcg"
KINDS = {"c": "nominal", "g": "continuous", "p": "count"}
MGM = """
types <- strsplit(commandArgs(TRUE), "")[[1]]
S <- as.matrix(read.csv(file("stdin")))
levels <- ifelse(types == "c", apply(S, 2, function(x) length(unique(x))), 1)
invisible(loadNamespace("mgm"))
seconds <- system.time(fit <- mgm::mgm(S, types, levels, lambdaSel = "EBIC", lambdaGam = 0.25,
                                       pbar = FALSE, signInfo = FALSE))[["elapsed"]]
write.table(rbind(fit$pairwise$wadj, seconds), row.names = FALSE, col.names = FALSE)
"""
# The planted columns: each one's letter for mgm, and its statistics at each level.
PLANTED = (
    [("g", None)] * 5
    + [("c", np.array([[-1.0], [1.0]]))] * 4
    + [("c", 1.5 * (np.eye(n) - 1 / n)) for n in (3, 3, 4)]
    + [("p", (np.arange(11.0)[:, None] - 2) / 1.4)] * 3
)


def mgm(table: pd.DataFrame, types: str) -> tuple[np.ndarray, float]:
    """Its edge weights, and its seconds."""
    text = table.to_csv(index=False)
    run = subprocess.run(
        ["Rscript", "-e", MGM, types], input=text, text=True, stdout=subprocess.PIPE, check=True
    )
    found = np.loadtxt(io.StringIO(run.stdout))
    return found[:-1], found[-1, 0]


def model_for(table: pd.DataFrame, types: str, **settings: object) -> MixedGraphicalModel:
    kinds = {name: KINDS[letter] for name, letter in zip(table, types, strict=True)}
    return MixedGraphicalModel(kinds=kinds, random_state=0, n_threads=1, **settings)


def seconds_to_fit(model: MixedGraphicalModel, table: pd.DataFrame) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        model.fit(table)
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def autism(folder: str) -> None:
    table = pd.read_csv(Path(folder) / "autism.csv.gz")
    model, pairs = model_for(table, AUTISM), np.triu_indices(28, 1)
    ours, (weights, theirs) = seconds_to_fit(model, table), mgm(table, AUTISM)
    print(f"shoal {ours:.2f} s, mgm {theirs:.1f} s: {theirs / ours:.0f}x")
    own, other = abs(model.edge_weights_[pairs]), weights[pairs]
    print(f"edges: {(own > 0).sum()} and {(other > 0).sum()}, {(own * other > 0).sum()} shared")
    n_categorical = np.add.outer(*[[int(letter == "c") for letter in AUTISM]] * 2)[pairs]
    for name, chosen in {
        "all pairs": n_categorical >= 0,
        "all but mgm's largest": other < other.max(),
        "no categorical column": n_categorical == 0,
    }.items():
        print(f"correlation, {name}: {np.corrcoef(own[chosen], other[chosen])[0, 1]:.3f}")
    print(f"in mgm's units: {np.corrcoef(in_mgms_units(model, table)[pairs], other)[0, 1]:.3f}")


def in_mgms_units(model: MixedGraphicalModel, table: pd.DataFrame) -> np.ndarray:
    """The mean size of the coefficients in the two nodes' regressions, which have their scales."""
    parameters, layout = model._fitted.model, model._fitted.model.layout
    inputs, outputs = [], []  # for each column: from its statistics to mgm's terms
    for node, (name, letter) in enumerate(zip(table, AUTISM, strict=True)):
        scores = layout.scores[layout.owners == node, : layout.n_levels[node]].T
        if letter == "g":
            inputs.append(np.ones((1, 1)))
            outputs.append(np.ones((1, 1)) / parameters.thresholds[node, 1])
        elif letter == "p":
            inputs.append(np.ones((1, 1)) / table[name].std())
            outputs.append(inputs[-1])
        else:
            inputs.append(scores[1:] - scores[0])
            outputs.append(scores - np.median(scores, axis=0))
    sizes = np.zeros((layout.n_nodes,) * 2)
    for i, j in np.argwhere(model.edge_weights_):
        block = parameters.couplings[np.ix_(layout.owners == i, layout.owners == j)]
        sizes[i, j] = abs(outputs[i] @ block @ inputs[j].T).mean()
    return (sizes + sizes.T) / 2


def bfi(folder: str) -> None:
    table = pd.read_csv(Path(folder) / "bfi_full.csv.gz", index_col=0)
    theirs = pd.read_csv(Path(folder) / "bfi_ebicglasso.csv", index_col=0).to_numpy()
    for title, rows in {"complete rows": table.dropna(), "all rows": table}.items():
        for model, columns in (
            (MixedGraphicalModel(random_state=0), rows),
            (MixedGraphicalModel(l1=0, random_state=0), rows),
            (OrdinalModel(l1="auto", random_state=0), rows.drop(columns="age")),
        ):
            pairs = np.triu_indices(columns.shape[1], 1)
            ours = model.fit(columns).edge_weights_[pairs]
            rank = model.centrality()["strength"].rank(ascending=False)["gender"]
            print(
                f"{title}, {model}: {np.count_nonzero(ours)} edges, correlation "
                f"{np.corrcoef(ours, theirs[pairs])[0, 1]:.3f}, gender is number {rank:.0f}"
            )


def growth(folder: str) -> None:
    """The copies' continuous values are moved a little, so that no two rows are equal."""
    table, rng = pd.read_csv(Path(folder) / "autism.csv.gz"), np.random.default_rng(0)
    larger = pd.concat([table] * 10, ignore_index=True)
    larger["Age"] += rng.normal(0, 0.01, len(larger))
    one, ten = (seconds_to_fit(model_for(rows, AUTISM), rows) for rows in (table, larger))
    print(f"{one:.2f} s, and {ten:.2f} s for ten times the rows: {ten / one:.1f}x")


def plant(rng: np.random.Generator, sizes: tuple[float, float]) -> dict:
    """20 edges, at most three for a column, as blocks by pair."""
    blocks, degrees = {}, np.zeros(len(PLANTED))
    for i, j in rng.permutation(np.transpose(np.triu_indices(len(PLANTED), 1))).tolist():
        if len(blocks) < 20 and degrees[[i, j]].max() < 3:
            degrees[[i, j]] += 1
            shape = [1 if own is None else own.shape[1] for _, own in (PLANTED[i], PLANTED[j])]
            block = rng.normal(size=shape)
            for axis in np.flatnonzero(np.array(shape) > 1):
                block -= block.mean(axis, keepdims=True)
            block *= rng.uniform(*sizes) * np.prod(shape) ** 0.25 / np.linalg.norm(block)
            blocks[i, j], blocks[j, i] = block, block.T
    return blocks


def draw(blocks: dict, n_rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """By plain Gibbs sampling. A count is Poisson, up to 10."""
    values = np.zeros((len(PLANTED), n_rows))
    poisson = np.arange(11) * np.log(2) - np.log(np.arange(11).clip(1)).cumsum()

    def statistics(column: int) -> np.ndarray:
        scores = PLANTED[column][1]
        return values[column, :, None] if scores is None else scores[values[column].astype(int)]

    for column in np.tile(range(len(PLANTED)), 20):
        letter, scores = PLANTED[column]
        pull = np.zeros_like(statistics(column))
        for (other, own), block in blocks.items():
            pull += statistics(other) @ block if own == column else 0
        if scores is None:
            values[column] = rng.normal(pull[:, 0])
        else:
            logs = pull @ scores.T + (poisson if letter == "p" else 0)
            values[column] = (logs + rng.gumbel(size=logs.shape)).argmax(axis=1)
    return pd.DataFrame(values.T).add_prefix("x")


def recovery(n_tables: str = "10") -> None:
    rng, types = np.random.default_rng(1), "".join(letter for letter, _ in PLANTED)
    pairs = np.triu_indices(len(PLANTED), 1)
    for n_rows, sizes in [(300, (0.1, 0.3)), (1000, (0.05, 0.2)), (3000, (0.03, 0.3))]:
        counts = []
        for _ in range(int(n_tables)):
            blocks = plant(rng, sizes)
            table, truth = (
                draw(blocks, n_rows, rng),
                np.array([*map(blocks.__contains__, zip(*pairs, strict=True))]),
            )
            found = model_for(table, types).fit(table).edge_weights_, mgm(table, types)[0]
            counts.append(
                [[np.count_nonzero(own[pairs][t]) for t in (truth, ~truth)] for own in found]
            )
        ours, theirs = np.mean(counts, axis=0).round(2).tolist()
        print(f"{n_rows} rows, couplings {sizes}: true and false edges {ours}, mgm {theirs}")


def coverage(n_tables: str = "40") -> None:
    """The true weights are those of a fit to 200,000 rows."""
    rng, types = np.random.default_rng(2), "".join(letter for letter, _ in PLANTED)
    pairs, blocks = np.triu_indices(len(PLANTED), 1), plant(rng, (0.1, 0.3))
    population = draw(blocks, 200_000, rng)
    is_edge = np.array([*map(blocks.__contains__, zip(*pairs, strict=True))])
    truth = model_for(population, types, l1=0).fit(population).edge_weights_[pairs] * is_edge
    is_nominal = np.add.outer(*[[own is not None and own.shape[1] > 1 for _, own in PLANTED]] * 2)
    for l1 in (0, "auto"):
        held = []
        for first in range(0, 1000 * int(n_tables), 1000):
            table = population[first : first + 1000]
            edges = model_for(table, types, l1=l1).fit(table).bootstrap(table, 200).edges
            held.append((edges["lower"] <= truth) & (truth <= edges["upper"]))
        shares = np.mean(held, axis=0)
        parts = {"edges": is_edge, "nominal edges": is_edge & is_nominal[pairs]}
        parts |= {"other pairs": ~is_edge, "nominal ones": ~is_edge & is_nominal[pairs]}
        print(f"l1={l1}:", ", ".join(f"{k} {shares[v].mean():.1%}" for k, v in parts.items()))


if __name__ == "__main__":
    describe_machine("scikit-learn")
    warnings.simplefilter("ignore")
    parts = {
        "autism": autism,
        "bfi": bfi,
        "rows": growth,
        "recovery": recovery,
        "coverage": coverage,
    }
    with threadpool_limits(1):
        parts[sys.argv[1]](*sys.argv[2:])
