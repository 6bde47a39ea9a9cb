"""The whole fit for label sets: the linear part, the networks, their blend, and frequent sets."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from shoal._checks import Array
from shoal.boltzmann.frequent_sets import FrequentSets
from shoal.boltzmann.learning.composite import commonest_sets
from shoal.boltzmann.learning.examples import Examples
from shoal.boltzmann.learning.weights import Weights
from shoal.boltzmann.preparing import Prepared, prepare
from shoal.multilabel.fitted import FittedLabels, dense_columns, posterior_of
from shoal.multilabel.linear import LinearFit, fit_alone, fit_linear
from shoal.multilabel.set_loss import SetLoss
from shoal.neural.ensemble import Ensemble
from shoal.neural.member import FEWEST_ROWS
from shoal.neural.recipe import LABELS, Recipe
from shoal.neural.training import train_networks
from shoal.optimize.journal import Journal
from shoal.rows.base import Block, RawBlock, Rows, present
from shoal.supervised.clusters import as_clusters
from shoal.supervised.knots import choose_scales
from shoal.supervised.members import CrossFit, Run
from shoal.supervised.replicates import N_REPLICATES, loss_of_mean
from shoal.supervised.splits import Folds, sample_of
from shoal.supervised.weights import with_mean_weight_of_1
from shoal.tables.schema import Roles, Schema
from shoal.tables.values import Kind

_N_FOLDS = 5
_MOST_WEIGHED_ROWS = 4000
# The networks read sparse columns as if they were dense, and gain little from the rarer ones.
_MOST_COLUMNS, _MOST_SPARSE_COLUMNS = 256, 96
# The expected factors on the linear fields, the networks' and the couplings, and how firm they are.
_USUAL_FACTORS, _PRECISION = np.array([0.3, 0.7, 1.0]), 20
_SEARCH = {"method": "L-BFGS-B", "bounds": [(0, 3)] * 3, "options": {"gtol": 0.01, "ftol": 1e-4}}


def prepare_labels(rows: Rows[RawBlock], roles: Roles) -> Prepared:
    return prepare(rows, roles, is_validated=True)


def fit_labels(prepared: Prepared, run: Run, journal: Journal | None) -> FittedLabels:
    rows = with_mean_weight_of_1(as_clusters(prepared.examples)).mixed(run.rng)
    examples = Examples(rows)
    folds = Folds.dealt(rows, _N_FOLDS, _N_FOLDS, run.rng, is_one_round=False)
    if examples.n_rows < FEWEST_ROWS or folds.count < 3:
        losses = dict.fromkeys(("linear", "networks", "blend"), np.nan)
        return _linear_alone(prepared, fit_alone(examples, run), examples.is_sparse, losses)

    linear = fit_linear(examples, folds, run)
    couplings, means = linear.weights.couplings, examples.target_means
    sets = commonest_sets(folds.held)
    loss = SetLoss(sets, couplings)
    centre = folds.held.counts @ linear.held_fields / folds.held.total_weight
    columns, importances = _columns_to_read(linear, examples)
    networks, of_networks = None, np.tile(centre, (N_REPLICATES, len(folds.held), 1))
    if len(columns):
        trained = _train(
            prepared,
            examples,
            folds,
            loss,
            of_linear=linear.held_fields,
            columns=columns,
            importances=importances,
            run=run,
            journal=journal,
        )
        networks, of_networks = trained.member, trained.outputs

    run.report("weighing the blend")
    some = run.rng.permutation(len(folds.held))[:_MOST_WEIGHED_ROWS]
    held, targets = folds.held.take(some), loss.targets(folds.held.y[some])
    of_linear, of_replicates = linear.held_fields[some] - centre, of_networks[:, some] - centre

    def machine(factors: Array, rows: Array | slice) -> tuple[Array, Array]:
        """The replicates' fields for these of the held rows, and the couplings."""
        on_linear, on_networks, on_couplings = factors
        biases = centre + (1 - on_couplings) * couplings @ means
        fields = biases + on_linear * of_linear[rows] + on_networks * of_replicates[:, rows]
        return fields, on_couplings * couplings

    def summed_loss(factors: Array, rows: Array) -> float:
        fields, own = machine(factors, rows)
        scaled = targets[rows]
        scaled[:, len(own) : -1] *= factors[2]
        losses, weights = SetLoss(sets, own), held.counts[rows]
        summed = loss_of_mean(
            lambda f: weights @ losses.values(scaled, f), fields, N_REPLICATES * folds.count
        )
        return float(summed)

    def best_factors(rows: Array) -> Array:
        def cost(factors: Array) -> float:
            prior = _PRECISION * np.sum((factors - _USUAL_FACTORS) ** 2)
            return float(summed_loss(factors, rows) + prior) / held.counts[rows].sum()

        return minimize(cost, _USUAL_FACTORS, **_SEARCH).x

    # For the score, the factors are chosen on two folds, one of which chose the penalty too.
    is_scored = folds.is_scored[some] & (present(held.folds) < folds.count - 2)
    trials = {"linear": [1, 0, 1], "networks": [0, 1, 1], "blend": best_factors(~is_scored)}
    factors = best_factors(np.ones(len(held), bool))
    total = held.counts[is_scored].sum()
    losses = {name: summed_loss(np.array(own), is_scored) / total for name, own in trials.items()}
    fields, scaled_couplings = machine(factors, slice(None))
    logs = posterior_of(scaled_couplings).rough_log_chances(fields.mean(axis=0), sets)
    frequent_sets = FrequentSets.learn(sets, logs, held)

    both, of_couplings = factors[0] + factors[1], factors[2]
    share = factors[0] / (both or 1) if networks else 1.0
    weights = Weights(
        input_weights=both * share * linear.weights.input_weights,
        biases=both * share * linear.weights.biases
        + (1 - both) * centre
        + (1 - of_couplings) * couplings @ means,
        couplings=scaled_couplings,
    )
    return replace(
        _linear_alone(prepared, weights, examples.is_sparse, losses),
        networks=networks,
        columns=columns,
        networks_factor=float(both * (1 - share)),
        frequent_sets=frequent_sets,
        share=float(share),
    )


def _linear_alone(
    prepared: Prepared, weights: Weights, is_sparse: bool, losses: dict[str, float]
) -> FittedLabels:
    return FittedLabels(
        schema=prepared.schema,
        labels=prepared.labels,
        inputs=prepared.inputs,
        weights=prepared.inputs.for_shifted(weights) if is_sparse else weights,
        networks=None,
        columns=np.zeros(0, int),
        networks_factor=0.0,
        frequent_sets=None,
        share=1.0,
        losses=losses,
    )


def _columns_to_read(linear: LinearFit, examples: Examples) -> tuple[Array, Array]:
    """The varying columns that move the linear fields most, and how much each does."""
    variances = np.maximum(examples.input_mean_squares - examples.input_means**2, 0)
    label_variances = 1 - examples.target_means**2
    sizes = np.sqrt(variances * (linear.weights.input_weights**2 @ label_variances))
    most = _MOST_SPARSE_COLUMNS if examples.is_sparse else _MOST_COLUMNS
    varying = np.flatnonzero(variances > 1e-12)
    columns = np.sort(varying[np.argsort(-sizes[varying], kind="stable")[:most]])
    return columns, sizes[columns]


def _train(
    prepared: Prepared,
    examples: Examples,
    folds: Folds,
    loss: SetLoss,
    *,
    of_linear: Array,
    columns: Array,
    importances: Array,
    run: Run,
    journal: Journal | None,
) -> CrossFit[Ensemble]:
    """The networks read the table's own units."""
    inputs = prepared.inputs

    def as_networks_rows(block: Block) -> Block:
        shifts = 0 if sparse.issparse(block.X) else inputs.shifts[columns]
        X = dense_columns(block.X, columns) / inputs.factors[columns] + shifts
        return block.having(X=X, y=loss.targets(block.y))

    rows = folds.rows.map(as_networks_rows)
    sample = sample_of(rows, 20_000, run.rng).block
    schema = Schema((Kind.NUMBER,) * len(columns))
    scales = choose_scales(sample.X, sample.counts, schema, examples.n_rows, set())
    means = examples.target_means
    intercept = np.arctanh(means * examples.n_rows / (examples.n_rows + 1)) - loss.couplings @ means
    by_fold = np.tile(importances[[scale.axis.column for scale in scales]], (folds.count, 1))
    recipe = Recipe.of(scales, by_fold, by_fold >= 0, intercept, LABELS, examples.n_rows)
    folds = replace(folds, rows=rows, held=as_networks_rows(folds.held))
    return train_networks(recipe, folds, loss, of_linear, run=run, journal=journal)
