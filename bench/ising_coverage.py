"""How often an estimate lies within 1.96 standard errors of the truth, over simulated tables."""

import numpy as np

from shoal import BoltzmannMachine, IsingModel
from workloads import random_couplings

# The method, the units, the share of missing entries, and the number of tables.
CASES = (
    ("exact", 10, 0.0, 500),
    ("exact", 10, 0.2, 500),
    ("gibbs", 10, 0.0, 60),
    ("pseudolikelihood", 10, 0.0, 100),
    ("pseudolikelihood", 40, 0.0, 30),
    ("pseudolikelihood", 10, 0.1, 20),
)
N_ROWS = 2000


def main() -> None:
    rng = np.random.default_rng(0)
    for method, n, missing, n_tables in CASES:
        truth = BoltzmannMachine(0.8 * random_couplings(n), rng.normal(0, 0.3, n), coding="spin")
        fields, couplings = [], []
        for _ in range(n_tables):
            S = truth.sample(N_ROWS, n_chains=N_ROWS, burn_in=100, random_state=rng)
            S = np.where(rng.random(S.shape) < missing, np.nan, S)
            model = IsingModel(method, random_state=rng).fit(S)
            errors = model.standard_errors(S)
            fields.append(abs(model.fields_ - truth.biases) < 1.96 * errors.fields)
            is_near = abs(model.couplings_ - truth.weights) < 1.96 * errors.couplings
            couplings.append(is_near[np.triu_indices(n, 1)])
        print(
            f"{method}, {n} units, {missing:.0%} missing, {n_tables} tables: "
            f"fields {np.mean(fields):.1%}, couplings {np.mean(couplings):.1%}",
            flush=True,
        )


if __name__ == "__main__":
    main()
