"""Constrained problems at one second and one thread, beside dwave-samplers and CP-SAT.

    python bench/constrained_peers.py gaps FOLDER [SECONDS]  # shoal: the median of 15 seeds
    python bench/constrained_peers.py peers FOLDER           # one seed
    python bench/constrained_peers.py reads FOLDER           # speed, on the unconstrained ones

FOLDER has index.csv, with each instance's name, kind, best value and sense, and build.py, whose
`build(name)` gives its dimod model. A gap is in per cent, or where the best is 0, absolute. shoal's
second includes reading the model. The peers' does not.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import math
import runpy
import sys
import time
import warnings
from collections.abc import Callable, Iterator

import dimod
import numpy as np

from shoal import AnnealingSampler
from timing import describe_machine

Gap = Callable[[float], float]


def instances(folder: str) -> Iterator[tuple[str, str, dimod.CQM | dimod.BQM, Gap]]:
    source = runpy.run_path(f"{folder}/build.py")
    for name, row in source["index"]().items():
        best = float(row["best"]) * (-1 if row["sense"] == "max" else 1)

        def gap(energy: float, best: float = best) -> float:
            return 100 * (energy - best) / abs(best) if best else energy

        yield name, row["kind"], source["build"](name), gap


def lowest(samples: dimod.SampleSet, cqm: dimod.CQM, invert: Callable) -> float:
    """Of a penalised model's best feasible state."""
    states = (invert(sample) for sample in samples.truncate(8).samples())
    return min(
        (cqm.objective.energy(own) for own in states if cqm.check_feasible(own)), default=np.inf
    )


def gaps(folder: str, seconds: str = "1") -> None:
    sampler, settings = AnnealingSampler(), {"time_limit": float(seconds), "n_threads": 1}
    for name, kind, model, gap in instances(folder):
        runs: dict[str, Callable[[int], float]] = {}
        if isinstance(model, dimod.BQM):
            runs["QUBO"] = lambda seed, bqm=model: (
                sampler.sample(bqm, seed=seed, **settings).first.energy
            )
        else:

            def constrained(seed: int, cqm: dimod.CQM = model) -> float:
                best = sampler.sample_cqm(cqm, seed=seed, **settings).first
                return best.energy if best.is_feasible else np.inf

            runs["CQM"] = constrained
        if kind in ("qap", "tsp", "colouring"):

            def penalised(
                seed: int, cqm: dimod.CQM = model, both: tuple = dimod.cqm_to_bqm(model)
            ) -> float:
                return lowest(sampler.sample(both[0], seed=seed, **settings), cqm, both[1])

            runs["penalised"] = penalised
        for form, run in runs.items():
            found = sorted(gap(run(seed)) for seed in range(15))
            print(
                f"{name}, {form}: {found[7]:.2f}, from {found[0]:.2f} to {found[-1]:.2f}",
                flush=True,
            )


def cp_sat(cqm: dimod.CQM) -> float:
    """Each product gets a variable. Fractions in the objective are left to CP-SAT's own scaling."""
    from ortools.sat.python import cp_model

    model, objective = cp_model.CpModel(), cqm.objective
    x = {label: model.new_bool_var("") for label in cqm.variables}
    for rule in cqm.constraints.values():
        side = sum(round(bias) * x[label] for label, bias in rule.lhs.iter_linear())
        model.add(side == round(rule.rhs) if rule.sense.value == "==" else side <= round(rule.rhs))
    terms = [bias * x[label] for label, bias in objective.iter_linear() if bias]
    for first, second, bias in objective.iter_quadratic():
        both = model.new_bool_var("")
        if bias > 0:
            model.add_bool_or([~x[first], ~x[second], both])
        else:
            model.add_bool_and([x[first], x[second]]).only_enforce_if(both)
        terms.append(bias * both)
    model.minimize(cp_model.LinearExpr.sum(terms))
    solver = cp_model.CpSolver()
    solver.parameters.max_time_in_seconds, solver.parameters.num_workers = 1, 1
    if solver.solve(model) not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        return np.inf
    return objective.energy({label: solver.value(own) for label, own in x.items()})


def cp_sat_tour(cqm: dimod.CQM) -> float:
    """With CP-SAT's own constraint for a circuit. Variable n * stop + city says who is where."""
    from ortools.sat.python import cp_model

    model, n = cp_model.CpModel(), math.isqrt(len(cqm.variables))
    arcs = [(a, b, model.new_bool_var("")) for a in range(n) for b in range(n) if a != b]
    model.add_circuit(arcs)
    model.minimize(sum(round(cqm.objective.get_quadratic(a, n + b, 0)) * own for a, b, own in arcs))
    solver = cp_model.CpSolver()
    solver.parameters.max_time_in_seconds, solver.parameters.num_workers = 1, 1
    is_found = solver.solve(model) in (cp_model.OPTIMAL, cp_model.FEASIBLE)
    return solver.objective_value if is_found else np.inf


def peers(folder: str) -> None:
    """dwave's samplers get the best of three penalties, each for a whole second."""
    from dwave.samplers import SimulatedAnnealingSampler, TabuSampler

    def annealed(bqm: dimod.BQM) -> dimod.SampleSet:
        start = time.perf_counter()
        SimulatedAnnealingSampler().sample(bqm, num_sweeps=1, seed=0)
        middle = time.perf_counter()
        SimulatedAnnealingSampler().sample(bqm, num_sweeps=300, seed=0)
        seconds = max(time.perf_counter() - middle - (middle - start), 1e-3)
        return SimulatedAnnealingSampler().sample(bqm, num_sweeps=int(300 / seconds), seed=0)

    def tabu(bqm: dimod.BQM) -> dimod.SampleSet:
        return TabuSampler().sample(bqm, timeout=1000, seed=0)

    for name, kind, cqm, gap in instances(folder):
        if isinstance(cqm, dimod.BQM):
            continue
        biases = [*cqm.objective.linear.values(), *cqm.objective.quadratic.values()]
        largest = max(map(abs, biases))
        models = [dimod.cqm_to_bqm(cqm, factor * largest) for factor in (10, 1, 0.03)]
        found = {"CP-SAT": (cp_sat_tour if kind == "tsp" else cp_sat)(cqm)}
        for peer in (annealed, tabu):
            found[peer.__name__] = min(lowest(peer(bqm), cqm, invert) for bqm, invert in models)
        print(
            f"{name}:",
            ", ".join(f"{peer} {gap(own):.2f}" for peer, own in found.items()),
            flush=True,
        )


def reads(folder: str) -> None:
    from dwave.samplers import SimulatedAnnealingSampler

    for name, _, bqm, gap in instances(folder):
        if isinstance(bqm, dimod.BQM):
            line, seconds = name, []
            for sampler, more in (
                (AnnealingSampler(), {"n_threads": 1}),
                (SimulatedAnnealingSampler(), {}),
            ):
                start = time.perf_counter()
                found = sampler.sample(bqm, num_reads=64, seed=0, **more)
                seconds.append(time.perf_counter() - start)
                line += f"; {seconds[-1]:.3f} s, gap {gap(found.first.energy):.2f}"
            print(f"{line}: {seconds[1] / seconds[0]:.1f}x", flush=True)


if __name__ == "__main__":
    describe_machine("dimod")
    warnings.simplefilter("ignore")
    {"gaps": gaps, "peers": peers, "reads": reads}[sys.argv[1]](*sys.argv[2:])
