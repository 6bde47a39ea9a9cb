import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from reference import ordinal
from shoal import OrdinalModel


@pytest.fixture
def answers(run):
    rows = ordinal.draw(*ordinal.random_model([5] * 4), 300, missing=0.01) + 1
    frame = pd.DataFrame(rows, columns=["=a", "b", "c", "d"])
    frame.assign(sex=np.resize(["f", "m"], 300)).to_csv("answers.csv", index=False)
    return frame


def test_scales_are_fitted_resampled_compared_and_drawn(run, answers):
    line = "ising answers.csv --bootstrap --compare Sex --resamples 20"
    facts = json.loads(run(f"{line} --json --network n.png --edges e.csv -o m.shoal"))
    assert (facts["model"], facts["levels"]["b"]) == ("ordinal", [1, 2, 3, 4, 5])
    np.testing.assert_allclose(facts["couplings"], OrdinalModel().fit(answers).couplings_)
    assert [group["rows"] for group in facts["groups"]] == [150, 150]
    assert 0 < facts["p_structure"] <= 1
    assert facts["stability"].keys() == facts["centrality"][0].keys() - {"unit"}
    edges = pd.read_csv("e.csv")
    assert edges["first"][0] == "'=a"
    np.testing.assert_allclose(edges["upper"], [edge["upper"] for edge in facts["edges"]])
    assert Path("n.png").read_bytes().startswith(b"\x89PNG")
    assert "does not predict" in run("predict m.shoal answers.csv", fails=True)
    assert "largest differences" in run("ising answers.csv --compare sex --resamples 2")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--drop sex --compare b", "needs two groups, but column 'b' holds"),
        ("--drop sex --synchrony", "is for two-valued columns"),
        ("--synchrony --bootstrap", "for models without --synchrony"),
        ("--network n.txt", "--network must end in"),
    ],
)
def test_what_cannot_be_done_is_refused(run, answers, options, message):
    assert message in run(f"ising answers.csv {options}", fails=True)


def test_a_stray_value_in_two_valued_columns_is_named(run, answers):
    (answers > 3).astype(int).assign(d=np.resize([0, 1, 1, 2], 300)).to_csv("x.csv", index=False)
    with pytest.warns(UserWarning, match="there are more in 'd'"):
        assert "ordinal" in run("ising x.csv")
