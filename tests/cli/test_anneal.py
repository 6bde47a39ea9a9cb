import gzip
import json
from pathlib import Path

import pytest

# A triangle, whose best cut leaves out its lightest edge, and a node on its own.
GRAPH = "4 3\n1 2 100000.5\n2 3 20\n1 3 3\n"
QUBO = "c x0 and x2, or else x1\np qubo 0 3 3 2\n0 0 -1\n1 1 -1.5\n2 2 -1\n0 1 2\n1 2 2\n"


@pytest.mark.parametrize(
    "data",
    [
        GRAPH.encode(),
        gzip.compress(GRAPH.encode(), mtime=0),  # The bytes are the id, which may not vary.
        GRAPH.replace("\n", " \r\n\r\n").encode("utf-16"),
        b"My graph\n4;3;\n1;2;100000,5\n2;3;20\n1;3;3\n;;\n",
        b'4,3\n1,2,"100000,5"\n2,3,20\n1,3,3\n',
        b'"4","3",\n"1","2","100000.5"\n2,3,2e1\n1,3,+3\n',
    ],
)
def test_a_graph_is_cut(run, data):
    Path("g").write_bytes(data)
    assert "cut                 100020.5\n" in run("anneal g -o sides.csv")
    nodes, sides = zip(
        *(line.split(",") for line in Path("sides.csv").read_text().split()), strict=True
    )
    assert nodes == ("node", "1", "2", "3", "4")
    assert sides[1] == sides[3] != sides[2]


@pytest.mark.parametrize(
    ("text", "option", "energy", "state"),
    [
        (QUBO, "", -2, [1, 0, 1]),
        (QUBO.split("\n", 2)[2], "--format QUBO", -2, [1, 0, 1]),
        ("# vartype=SPIN\n0 0 1.0\n0 1 2.0\n", "", -3, [-1, 1]),
    ],
)
def test_a_qubo_is_minimised(run, text, option, energy, state):
    Path("q").write_text(text)
    facts = json.loads(run(f"anneal q --json --time-limit 0.05 {option}"))
    assert (facts["energy"], facts["state"]) == (energy, state)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 1 2\n", "Name its --format"),
        ("", "Name its --format"),
        (GRAPH[:-6], "promises 3 entries, but has 2"),
        (GRAPH.replace("2 3 20", "0 3 20"), "line 3 has a node outside 1 to 4"),
        (GRAPH.replace("2 3 20", "3 3 20"), "line 3 joins a node to itself"),
        (GRAPH.replace("20", "nan"), "line 3 is not two nodes and a weight"),
        (GRAPH.replace("2 3 20", "2,3,20,5"), "line 3 has a comma in its weight"),
        (GRAPH.replace("20", "1,500"), "line 3 has a comma in its weight"),
        (GRAPH.replace("20", "1e999"), "line 3 has a weight that is too large"),
        ("99999999999 0\n", "from 1 to 20,000,000 nodes"),
    ],
)
def test_a_bad_file_is_refused(run, text, message):
    Path("g").write_text(text)
    assert message in run("anneal g", fails=True)
