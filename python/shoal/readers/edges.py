"""Reads a list of weighted edges: a graph to cut, in Gset's form, or a QUBO."""

import re
from dataclasses import dataclass

import numpy as np

from shoal._checks import Array
from shoal.readers.delimited import decoded
from shoal.readers.formats import unpacked

MOST_NODES = 20_000_000
_COMMENT = re.compile(r"[#%]|c(\s|$)", re.I)
_WHOLE, _NUMBER = r"\d{1,18}", r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?"
_BETWEEN = r"(?:\s*[,;|]\s*|\s+)"
_EDGE = re.compile(rf"({_WHOLE}){_BETWEEN}({_WHOLE}){_BETWEEN}({_NUMBER})")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_SIZES = re.compile(rf"({_WHOLE}){_BETWEEN}({_WHOLE})")
_QUBO_HEADER = re.compile(rf"p\s+qubo\s+\S+\s+({_WHOLE})\s+({_WHOLE})\s+({_WHOLE})", re.I)
_DIMOD_HEADER = re.compile(r"#\s*vartype\s*[=:]\s*(\w+)", re.I)


@dataclass(frozen=True)
class Edges:
    """Repeated pairs add up. Outside a graph to cut, an entry with i = j is a linear term."""

    kind: str  # "gset", or for the lowest sum of weight * x_i * x_j, "qubo" (0/1) or "ising" (±1)
    n_nodes: int
    first: Array  # each entry's nodes, counted from 0
    second: Array
    weights: Array
    first_number: int  # that the file gives to node 0


@dataclass
class _Header:
    kind: str | None = None
    n_nodes: int | None = None
    n_entries: int | None = None


def read_edges(path: str, kind: str | None) -> Edges:
    """`path` may be "-", for standard input. Without a `kind`, the file's header must tell it.

    "biqmac" is a QUBO with a line of sizes, as a graph has, and half of a symmetric matrix.
    """
    kind = kind or ("biqmac" if path.lower().removesuffix(".gz").endswith(".sparse") else None)
    with unpacked(path) as data:
        return _parse(decoded(data, None), kind)


def _parse(text: str, kind: str | None) -> Edges:
    header, nodes, weights, numbers = _Header(), list[int](), list[float](), list[int]()
    if text.lstrip().lower().startswith("%%matrixmarket"):
        raise ValueError(
            "it is in Matrix Market's format. Read it with scipy.io.mmread, in Python."
        )
    for number, raw in enumerate(text.splitlines(), 1):
        line = raw.replace('"', "").strip(" \t,;|")
        if edge := _EDGE.fullmatch(line):
            if "," in edge[3] and _has_unclear_comma(raw, edge):
                raise ValueError(
                    f"line {number:,} has a comma in its weight, which could be a decimal mark or "
                    f"a separator: {raw[:60]!r}. Write the weights without commas."
                )
            nodes += int(edge[1]), int(edge[2])
            weights.append(float(edge[3].replace(",", ".")))
            numbers.append(number)
        elif not numbers and _read_header(line, header):
            continue
        elif line and not _COMMENT.match(line) and (numbers or line[0].isdigit()):
            raise ValueError(f"line {number:,} is not two nodes and a weight: {raw[:60]!r}")

    kind = kind or header.kind
    if kind is None:
        raise ValueError(
            "it has no line of sizes, 'p qubo' or '# vartype' to say what it is. Name its --format."
        )
    if header.n_entries not in (None, len(weights)):
        raise ValueError(f"it promises {header.n_entries:,} entries, but has {len(weights):,}")
    # Sizes that the nodes' numbers reach show that those count from 1.
    is_biqmac = kind == "biqmac" or (
        kind == "qubo" and header.kind == "gset" and header.n_nodes in nodes
    )
    first_number = int(is_biqmac or kind == "gset")
    pairs = np.array(nodes, np.int64).reshape(-1, 2) - first_number
    n_nodes = int(pairs.max(initial=-1)) + 1 if header.n_nodes is None else header.n_nodes
    if not 1 <= n_nodes <= MOST_NODES:
        raise ValueError(f"it must have from 1 to {MOST_NODES:,} nodes, not {n_nodes:,}")
    values = np.array(weights) * (1 + is_biqmac * (pairs[:, 0] != pairs[:, 1]))
    edges = Edges(
        "qubo" if is_biqmac else kind, n_nodes, pairs[:, 0], pairs[:, 1], values, first_number
    )

    def refuse(is_wrong: Array, fault: str) -> None:
        if is_wrong.any():
            raise ValueError(f"line {numbers[is_wrong.argmax()]:,} {fault}")

    numbering = f"{edges.first_number} to {n_nodes - 1 + edges.first_number:,}"
    refuse(
        (pairs.min(axis=1) < 0) | (pairs.max(axis=1) >= n_nodes), f"has a node outside {numbering}"
    )
    refuse(~np.isfinite(edges.weights), "has a weight that is too large")
    if kind == "gset":
        refuse(
            edges.first == edges.second,
            "joins a node to itself, so it is no graph to cut. For a QUBO, pass --format biqmac.",
        )
    if is_biqmac:
        keys = np.sort(pairs) @ [n_nodes, 1]
        is_repeat = np.ones(len(keys), bool)
        is_repeat[np.unique(keys, return_index=True)[1]] = False
        refuse(is_repeat, "repeats a pair, but Biq Mac's format gives half of a symmetric matrix")
    return edges


def _has_unclear_comma(raw: str, edge: re.Match[str]) -> bool:
    """Whether a weight's comma may be other than a decimal one, as in `1,2,3,5` or `1 2 1,500`."""
    are_columns_parted_by_commas = "," in edge.string[: edge.start(3)]
    if are_columns_parted_by_commas and f'"{edge[3]}"' not in raw:
        return True
    return ";" not in raw and bool(_THOUSANDS.fullmatch(edge[3]))


def _read_header(line: str, header: _Header) -> bool:
    """Returns whether the line is one. Any other text above the entries is taken for a title."""
    if sizes := _SIZES.fullmatch(line):
        if header.n_nodes is not None:
            return False
        header.kind, header.n_nodes, header.n_entries = "gset", int(sizes[1]), int(sizes[2])
    elif qubo := _QUBO_HEADER.fullmatch(re.sub("[,;|]", " ", line)):
        header.kind, header.n_nodes = "qubo", int(qubo[1])
        header.n_entries = int(qubo[2]) + int(qubo[3])
    elif vartype := _DIMOD_HEADER.match(line):
        header.kind = {"binary": "qubo", "spin": "ising"}.get(vartype[1].lower())
    return bool(sizes or qubo or vartype)
