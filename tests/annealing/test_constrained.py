"""`sample_cqm` and the penalties in a QUBO, against enumeration, SciPy and dimod."""

import itertools
import json
import warnings
from pathlib import Path

import dimod
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linear_sum_assignment, linprog

from shoal import AnnealingSampler, BoltzmannMachine
from shoal.annealing.constrained.search import ConstrainedSearch
from shoal.annealing.constrained.structure import Structure
from shoal.annealing.dimod_models import from_cqm, from_dimod
from shoal.annealing.penalties import unpicked
from shoal.annealing.quadratic import QuadraticModel


def solved(cqm, **settings):
    """The best row, once all of them have been checked by dimod."""
    found = AnnealingSampler().sample_cqm(cqm, **{"seed": 0, "num_sweeps": 400} | settings)
    expected = dimod.SampleSet.from_samples_cqm(found, cqm)
    np.testing.assert_allclose(found.record.energy, expected.record.energy, atol=1e-9)
    np.testing.assert_array_equal(found.record.is_satisfied, expected.record.is_satisfied)
    np.testing.assert_array_equal(found.record.is_feasible, expected.record.is_feasible)
    return found.record[0]


def random_model(seed):
    """Eight small variables, under a few constraints of every sort."""
    rng, cqm = np.random.default_rng(seed), dimod.CQM()
    bits = [dimod.Spin(f"s{k}") if rng.random() < 0.2 else dimod.Binary((k, "b")) for k in range(6)]
    every = [*bits, *(dimod.Integer(k, lower_bound=-k, upper_bound=2) for k in range(2))]

    def some(variables, size):
        return [variables[k] for k in rng.choice(len(variables), size, replace=False)]

    def expression(n_terms, n_products):
        terms = [rng.integers(-9, 10) / 10 * own for own in some(every, n_terms)]
        for _ in range(n_products):
            terms.append(int(rng.integers(-3, 4)) * some(every, 1)[0] * some(every, 1)[0])
        return dimod.quicksum(terms) + 0.5

    cqm.set_objective(expression(8, rng.choice([0, 10])))
    for _ in range(rng.integers(1, 5)):
        count = dimod.quicksum(some(bits, rng.integers(2, 5)))
        first, second = some(bits, 2)
        choices = [count == 1, 2 * count == 4, -count >= -1, count >= 1, first * second <= 0]
        choices += [expression(4, 0) <= 0.3, expression(2, 3) >= 1, some(every, 1)[0] == 1]
        soft = {}
        if rng.random() < 0.25:
            soft = {"weight": rng.uniform(0.1, 2), "penalty": "linear"}
        chosen = choices[rng.integers(len(choices))]
        if soft and not {0, 1} & set(chosen.lhs.variables) and rng.random() < 0.5:
            soft["penalty"] = "quadratic"  # dimod has none for integers.
        cqm.add_constraint(chosen, **soft)
    return cqm


def enumerated(cqm):
    values = {dimod.BINARY: [0, 1], dimod.SPIN: [-1, 1]}
    each = [values.get(cqm.vartype(v)) or range(int(cqm.lower_bound(v)), 3) for v in cqm.variables]
    states = np.array(list(itertools.product(*each)))
    return dimod.SampleSet.from_samples_cqm((states, list(cqm.variables)), cqm).record


@pytest.mark.kernel
@pytest.mark.parametrize("first_seed", range(0, 120, 30))
def test_small_models_reach_the_optimum_of_enumeration(first_seed):
    for seed in range(first_seed, first_seed + 30):
        every = enumerated(cqm := random_model(seed))
        if every.is_feasible.any():
            best = solved(cqm)
            assert best.is_feasible, seed
            assert best.energy == pytest.approx(every.energy[every.is_feasible].min()), seed
        else:
            with pytest.warns(UserWarning, match="No feasible state"):
                assert not solved(cqm).is_feasible


def table_model(terms, shape, column_sense="==", row_count=1, seed=0):
    """Its variables and its constraints come in a random order."""
    rng, cqm = np.random.default_rng(seed), dimod.CQM()
    cells = list(np.ndindex(shape))
    cqm.add_variables("BINARY", [cells[k] for k in rng.permutation(len(cells))])
    cqm.set_objective(terms)
    rules = [([cell for cell in cells if cell[0] == i], "==", row_count) for i in range(shape[0])]
    rules += [
        ([cell for cell in cells if cell[1] == j], column_sense, row_count) for j in range(shape[1])
    ]
    for place in rng.permutation(len(rules)):
        cqm.add_constraint([(cell, 1) for cell in rules[place][0]], *rules[place][1:])
    return cqm


@pytest.mark.kernel
@pytest.mark.parametrize(("shape", "sense"), [((12, 12), "=="), ((9, 14), "<=")])
def test_an_assignment_matches_scipys(shape, sense):
    costs = np.random.default_rng(0).integers(1, 99, shape)
    cqm = table_model([(cell, costs[cell]) for cell in np.ndindex(shape)], shape, sense)
    best = costs[linear_sum_assignment(costs)].sum()
    assert solved(cqm, num_sweeps=2000).energy == best
    if sense == "==":
        found = AnnealingSampler().sample(dimod.cqm_to_bqm(cqm)[0], num_reads=8, seed=0)
        assert found.first.energy == best


@pytest.mark.kernel
@pytest.mark.parametrize("kind", ["ring", "one-way", "path", "fixed start", "any flows"])
def test_a_permutation_matches_enumeration(kind):
    rng, n = np.random.default_rng(0), 8
    distances = rng.integers(1, 99, (n, n)) * (1 - np.eye(n))
    distances = distances if kind == "one-way" else distances + distances.T
    flows = np.eye(n, k=1) if kind == "path" else np.roll(np.eye(n), 1, axis=1)
    flows = rng.integers(4, size=(n, n)) * (1 - np.eye(n)) if kind == "any flows" else flows
    weights = np.kron(flows, distances)
    terms = [(divmod(a, n), divmod(b, n), weights[a, b]) for a, b in np.argwhere(weights).tolist()]
    cqm, orders = table_model(terms, (n, n)), np.array(list(itertools.permutations(range(n))))
    if kind == "fixed start":
        cqm.add_constraint([((0, 3), 1)], "==", 1)
    best = (distances[orders[:, :, None], orders[:, None]] * flows).sum(axis=(1, 2)).min()
    assert solved(cqm).energy == best
    assert bool(Structure(from_cqm(cqm))._tour) == (kind != "any flows")
    if kind != "fixed start":
        for vartype in ("BINARY", "SPIN"):
            bqm = dimod.cqm_to_bqm(cqm)[0].change_vartype(vartype, inplace=False)
            for settings in ({"num_reads": 8}, {"time_limit": 0.3}):
                found = AnnealingSampler().sample(bqm, seed=0, **settings)
                assert found.first.energy == pytest.approx(best)


@pytest.mark.kernel
def test_crossed_cardinalities_match_enumeration():
    rng, cells = np.random.default_rng(0), list(np.ndindex(4, 4))
    terms = [(a, b, rng.normal()) for a, b in itertools.combinations(cells, 2)]
    cqm = table_model(terms, (4, 4), row_count=2)
    every = enumerated(cqm)
    assert solved(cqm).energy == pytest.approx(every.energy[every.is_feasible].min())


def knapsack(n=60):
    sizes = np.random.default_rng(2).integers(10, 300, n)
    values, cqm = sizes + np.arange(n) % 40, dimod.CQM()
    cqm.set_objective(dimod.BQM(dict(enumerate(-values)), {}, 0, "BINARY"))
    cqm.add_constraint(list(enumerate(sizes)), "<=", 3000, label="capacity")
    best = np.zeros(3001)
    for size, value in zip(sizes, values, strict=True):
        best[size:] = np.maximum(best[size:], best[:-size] + value)
    return cqm, -best[-1]


def test_a_knapsack_matches_dynamic_programming_on_any_threads():
    cqm, best = knapsack()
    one, three = (AnnealingSampler().sample_cqm(cqm, seed=0, n_threads=n) for n in (1, 3))
    assert one.first.energy == best
    assert one == three
    assert len(AnnealingSampler().sample_cqm(cqm, num_reads=11, time_limit=0.1)) == 11


def test_a_site_closes_together_with_its_customers():
    rng, cqm = np.random.default_rng(0), dimod.CQM()
    distances = 100 * np.linalg.norm(rng.random((50, 1, 2)) - rng.random((12, 2)), axis=2)
    rents = rng.uniform(100, 200, 12)
    cqm.add_variables("BINARY", [*range(12), *np.ndindex(50, 12)])
    cqm.set_objective([*enumerate(rents), *np.ndenumerate(distances)])
    for customer in range(50):
        cqm.add_constraint([((customer, site), 1) for site in range(12)], "==", 1)
        for site in range(12):
            cqm.add_constraint([((customer, site), 1), (site, -1)], "<=", 0)
    choices = np.array(list(itertools.product([True, False], repeat=12))[:-1])
    least = min(rents[own].sum() + distances[:, own].min(axis=1).sum() for own in choices)
    assert solved(cqm).energy == pytest.approx(least)


def test_flows_come_near_the_linear_programmes():
    rng, cqm = np.random.default_rng(0), dimod.CQM()
    prices, flows = rng.integers(1, 30, (8, 12)), rng.integers(60, size=96)
    cqm.add_variables("INTEGER", range(96), upper_bound=1000)
    cqm.set_objective(enumerate(prices.ravel()))
    sums = np.vstack([np.repeat(np.eye(8), 12, axis=1), np.tile(np.eye(12), 8)])
    for row in sums:
        cqm.add_constraint([(k, 1) for k in np.flatnonzero(row).tolist()], "==", row @ flows)
    best = solved(cqm, num_sweeps=2000)
    assert best.is_feasible
    assert best.energy < 1.01 * linprog(prices.ravel(), A_eq=sums, b_eq=sums @ flows).fun


def test_rounding_in_a_right_side_is_no_violation():
    x, bits = dimod.Integer("x"), dimod.quicksum(dimod.Binaries("abc"))
    for objective, constraint, least in (
        (-x, x == 0.07 * 100, -7),
        (-x, x <= 0.57 * 100, -57),
        (-bits, bits <= 0.3 / 0.1, -3),
    ):
        cqm = dimod.CQM()
        cqm.set_objective(objective)
        cqm.add_constraint(constraint)
        best = solved(cqm)
        assert (best.is_feasible, best.energy) == (True, least)


def test_integers_with_dimods_vast_default_bounds():
    x, y, z = dimod.Integers("xyz")
    cqm = dimod.CQM()
    cqm.set_objective((x - 1234) ** 2 + (y - z) ** 2)
    cqm.add_constraint(x + 2 * y + z == 4000)
    assert solved(cqm, num_sweeps=2000).sample.tolist() == [1234, 922, 922]


@pytest.mark.parametrize("settings", [{"num_sweeps": 1}, {"time_limit": 1e-6}])
def test_a_given_state_is_never_lost(settings):
    cqm, best = knapsack()
    start = AnnealingSampler().sample_cqm(cqm, seed=0).first.sample
    assert solved(cqm, initial_states=[start], **settings).energy == best
    assert solved(cqm, initial_states=dict.fromkeys(start, 1)).is_feasible


def test_a_small_violation_of_a_large_bound_counts():
    x, y = dimod.Binaries("xy")
    cqm = dimod.CQM()
    cqm.set_objective(-x - 2 * y)
    cqm.add_constraint(10**9 * x + (10**9 + 1) * y <= 2 * 10**9)
    cqm.add_constraint(0.1 * x + 0.2 * y <= 0.3)
    assert AnnealingSampler().sample_cqm(cqm).first.energy == -2
    cqm.remove_constraint(cqm.constraint_labels[0])
    assert AnnealingSampler().sample_cqm(cqm).first.energy == -3


def test_the_constraints_that_fail_are_named():
    cqm, _ = knapsack()
    cqm.add_constraint([(0, 1), (1, 1)], ">=", 3, label="impossible")
    with pytest.warns(UserWarning, match="breaks 'impossible'. The"):
        found = AnnealingSampler().sample_cqm(cqm, num_sweeps=100, seed=0)
    assert (found.info["violated"], found.record.is_feasible.any()) == (["impossible"], False)


def test_ctrl_c_returns_the_best_so_far(monkeypatch):
    calls = itertools.count()

    def interrupt(_):
        if next(calls) == 30:
            raise KeyboardInterrupt

    monkeypatch.setattr(ConstrainedSearch, "_progress", interrupt)
    found = AnnealingSampler().sample_cqm(knapsack()[0], time_limit=1000)
    assert found.info["interrupted"]
    assert found.first.is_feasible


def test_models_with_nothing_to_search():
    cqm = dimod.CQM()
    assert AnnealingSampler().sample_cqm(cqm).first.energy == 0
    cqm.set_objective(2 * dimod.Binary("x"))
    cqm.add_constraint(dimod.Binary("x") == 1)
    assert solved(cqm, time_limit=1000).energy == 2


def test_mistakes():
    cqm, sampler = knapsack()[0], AnnealingSampler()
    with pytest.raises(ValueError, match="has no value for 1, 2"):
        sampler.sample_cqm(cqm, initial_states={0: 1})
    with pytest.raises(ValueError, match="gives 0 a value that it cannot take"):
        sampler.sample_cqm(cqm, initial_states=dict.fromkeys(range(60), 2))
    with pytest.raises(ValueError, match="must be a dimod ConstrainedQuadraticModel"):
        sampler.sample_cqm(dimod.BQM("SPIN"))
    cqm.add_constraint([(0, np.nan)], "<=", 1)
    with pytest.raises(ValueError, match="a constraint has a number that is not finite"):
        sampler.sample_cqm(cqm)
    cqm.add_variable("REAL", "flow")
    with pytest.raises(ValueError, match="not the real 'flow'"):
        sampler.sample_cqm(cqm)


def test_penalties_that_do_not_bind_do_no_harm():
    rng, bqm = (
        np.random.default_rng(0),
        dimod.generators.gnp_random_bqm(12, 0.5, "BINARY", random_state=0),
    )
    for first, second in itertools.combinations(range(12), 2):
        bqm.add_quadratic(first, second, 20 * (first // 3 == second // 3))
    bqm.add_linear_from(enumerate(rng.normal(size=12)))
    assert len(unpicked(QuadraticModel.of(**from_dimod(bqm))).lows) == 4
    best = dimod.ExactSolver().sample(bqm).first
    assert sum(best.sample.values()) < 4
    found = BoltzmannMachine.from_dimod(bqm).anneal(random_state=0)
    assert found.energies[0] == pytest.approx(best.energy)


LP = """\\ A comment
Maximize
 value: 5 x + 4 y + [ 2 b * x ] / 2
Subject To
 wood: 6 x + 4 y <= 24
 labour: x + 2 y + b <= 6
Bounds
 x <= 9
 y <= 9
General
 x y
Binary
 b
End
"""


def test_the_command_reads_lp_files(run):
    Path("a.lp").write_bytes(LP.replace("\n", "\r\n").encode())
    facts = json.loads(run("anneal a.lp --json -o x.csv"))
    assert (facts["objective"], facts["state"]) == (24, {"x": 4, "y": 0, "b": 1})
    assert dict(pd.read_csv("x.csv").to_numpy()) == facts["state"]
    Path("b.lp").write_text(LP.replace("<= 6", "<= -1"))
    with warnings.catch_warnings(record=True, action="always") as caught:
        run("anneal b.lp -o y.csv", fails=True)
    assert "'labour'" in str(caught[0].message)
    assert not Path("y.csv").exists()
    Path("c.lp").write_text(LP.replace(" x y\n", " x\n"))
    assert "not the real 'y'" in run("anneal c.lp", fails=True)


@pytest.mark.parametrize("word", ["Maximise", "MAX", "maximum"])
def test_an_lp_file_keeps_its_objective_and_its_constants(run, word):
    text = LP.replace("Maximize", word).replace("5 x", "3 one + 5 x")
    Path("a.lp").write_text(text.replace("Bounds", "Bounds\n one = 1"))
    assert json.loads(run("anneal a.lp --json"))["objective"] == 27


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("End", "SOS\n s1: S1:: x:1 y:2\nEnd", "an SOS section"),
        (" x <= 9", " 5 <= x <= 3", "between the bounds of 'x'"),
        (" x <= 9", " 0.2 <= x <= 0.8", "between the bounds of 'x'"),
        ("<= 24", ">= inf", "right side that is not finite"),
        ("End", "", "a last line End"),
    ],
)
def test_an_lp_file_is_not_solved_in_part(run, right, wrong, message):
    Path("a.lp").write_text(LP.replace(right, wrong))
    assert message in run("anneal a.lp", fails=True)


def test_an_unbounded_objective_is_named():
    cqm = dimod.CQM()
    cqm.set_objective(-dimod.Integer("x"))
    with pytest.warns(UserWarning, match="unbounded: 'x'"):
        AnnealingSampler().sample_cqm(cqm, seed=0)


def test_the_command_reads_biq_macs_files(run):
    for name in ("q.sparse", "q.txt"):
        Path(name).write_text("3 4\n1 1 -3\n1 3 1\n2 2 1\n3 3 -3\n")
    for line in ("q.sparse", "q.txt --format biqmac", "q.txt --format qubo"):
        facts = json.loads(run(f"anneal {line} --json"))
        assert (facts["energy"], facts["state"]) == (-4, [1, 0, 1])
    assert "pass --format biqmac" in run("anneal q.txt", fails=True)
    Path("q.mtx").write_text("%%MatrixMarket matrix coordinate real general\n3 3 1\n1 1 -1\n")
    assert "Matrix Market" in run("anneal q.mtx --format qubo", fails=True)
