"""The page that `shoal network` writes: the figures and tables of a paper."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from shoal import IsingModel, OrdinalModel
from shoal._plots import figure_of, printable
from shoal._text import joined
from shoal.cli.html import document, escaped, html_table, image
from shoal.cli.study import Network, Study
from shoal.mrf.analysis.bootstrap import Bootstrap
from shoal.mrf.comparison import Comparison
from shoal.mrf.kinds import as_numbers

_MOST_EDGES, _MOST_DIFFERENCES = 500, 15


@dataclass(frozen=True)
class Findings:
    study: Study
    model: Network
    bootstrap: Bootstrap | None
    comparison: Comparison | None

    @property
    def model_name(self) -> str:
        names = {IsingModel: "ising", OrdinalModel: "ordinal"}
        return names.get(type(self.model), "mixed")

    @property
    def n_rows(self) -> int:
        """Of those that were used."""
        return int(self._is_used.sum())

    @property
    def _is_used(self) -> pd.Series:
        table, covariates, weights = self.study.table, self.study.covariates, self.study.weights
        is_used = table[covariates].notna().all(axis=1)
        is_used &= table.drop(columns=covariates).notna().any(axis=1)
        return is_used if weights is None else is_used & (weights > 0)

    @property
    def edges(self) -> pd.DataFrame:
        """A row for every pair, with its weight and what each analysis says of it."""
        graph = self.model._fitted.graph
        pairs = np.triu_indices(len(graph.names), 1)
        edges = graph.pair_table().assign(
            weight=np.where(graph.is_unknown, np.nan, graph.weights)[pairs],
            signed=graph.has_sign[pairs],
        )
        if self.bootstrap:
            own = self.bootstrap.edges
            edges = edges.assign(
                lower=own["weight_lower"], upper=own["weight_upper"], inclusion=own["inclusion"]
            )
        if self.comparison:
            edges = edges.join(self.comparison.edges.drop(columns=["first", "second"]))
        return edges

    @property
    def nodes(self) -> pd.DataFrame:
        table = self.model.centrality(self.study.communities or None)
        return table.assign(predictability=self.model.predictability_).reset_index(names="node")

    @property
    def strongest(self) -> pd.DataFrame:
        edges = self.edges.filter(
            ["first", "second", "weight", "signed", "lower", "upper", "inclusion"]
        )
        edges = edges[edges["weight"].abs() > 0]
        return edges.sort_values("weight", key=abs, ascending=False, kind="stable")

    def page(self, title: str, notes: Sequence[str]) -> str:
        items = "".join(f"<li>{escaped(note)}</li>" for note in notes)
        parts = [
            f"<h2>Method</h2><p>{escaped(self._method())}</p>",
            f"<h2>Warnings</h2><ul>{items}</ul>" if notes else "",
            self._columns(),
            self._network(),
            self._centrality(),
            self._accuracy(self.bootstrap) if self.bootstrap else "",
            self._groups(self.comparison) if self.comparison else "",
        ]
        return document(title, "\n".join(parts))

    def _method(self) -> str:
        study, model = self.study, self.model
        name = {"ising": "An Ising model", "ordinal": "An ordinal Markov random field"}
        text = (
            f"{name.get(self.model_name, 'A mixed graphical model')} of "
            f"{len(model.edge_weights_):,} nodes was fitted to {self.n_rows:,} of "
            f"{len(study.table):,} rows, by pseudo-likelihood. "
        )
        if model.l1 == "auto":
            text += (
                "Its edges were chosen by the lasso and the extended BIC, with a gamma of "
                f"{model.gamma:g}, and then refitted without shrinkage. "
            )
        elif model.l1:
            text += f"Its lasso penalty was {model.l1:g}. "
        if study.covariates:
            text += f"It is adjusted for {joined(study.covariates, len(study.covariates))}. "
        if study.weights is not None:
            weights = study.weights[self._is_used]
            size = weights.sum() ** 2 / (weights**2).sum()
            text += f"Rows are weighted by {weights.name}, for an effective number of {size:,.0f}. "
        if study.table[self._is_used].isna().any(axis=None):
            text += "Missing answers were taken to be missing at random, and imputed in the fit. "
        return text + (
            "An edge's weight is its two nodes' correlation under the model, with all the other "
            "columns held fixed."
        )

    def _columns(self) -> str:
        rows, table = [], self.study.table[self._is_used]
        for column in self.study.columns:
            values, levels = table[column.name], [str(level) for level in column.levels]
            numbers = pd.Series(
                None if column.kind == "nominal" else as_numbers(values), dtype=float
            )
            is_covariate = column.name in self.study.covariates
            rows.append(
                {
                    "column": column.name,
                    "kind": f"{column.kind} covariate" if is_covariate else str(column.kind),
                    "missing": values.isna().sum(),
                    "mean": numbers.mean(),
                    "SD": numbers.std(),
                    "levels": ", ".join(levels) or f"{numbers.min():g} to {numbers.max():g}",
                }
            )
        left_out = "; ".join(f"{name} ({why})" for name, why in self.study.left_out.items())
        return f"""<h2>Columns</h2>
<p>Check each kind: numbers that only name categories need <code>--kind COLUMN=nominal</code>. An
edge's sign follows the order of the levels. These means are not weighted.
{f"Left out: {escaped(left_out)}." if left_out else ""}</p>
<div class="rows">{_table(pd.DataFrame(rows))}</div>"""

    def _network(self) -> str:
        model, edges = self.model, self.strongest
        drawn = model.plot_network(groups=self.study.communities or None)
        unknown = self.edges[self.edges["weight"].isna()]
        pairs = "; ".join(f"{a} and {b}" for a, b in unknown[["first", "second"]].to_numpy()[:20])
        shown = edges[:_MOST_EDGES].drop(columns="signed" if edges["signed"].all() else [])
        return f"""<h2>Network</h2>
<p>{len(edges):,} of {len(self.edges):,} pairs have an edge. Blue is positive, and red negative. The
edges of a nominal node have no sign, and are grey. An edge is an association that remains when all
the other columns are held fixed, and need not be a cause.
{f"The data cannot tell of {len(unknown):,} more: {escaped(pairs)}." if pairs else ""}</p>
{image(figure_of(drawn), "The network")}
<details><summary>The {len(shown):,} strongest edges</summary>{_table(shown)}</details>"""

    def _centrality(self) -> str:
        panels = self.model.plot_centrality(groups=self.study.communities or None)
        return f"""<h2>Centrality and predictability</h2>
<p>Strength sums the sizes of a node's edges, and expected influence the signed ones. A bridge
centrality counts only the edges between two named communities. Predictability is the share of a
node's variance that all the other columns explain.</p>
{image(figure_of(panels[0]), "Centralities")}
<details><summary>The values</summary>{_table(self.nodes)}</details>"""

    def _accuracy(self, found: Bootstrap) -> str:
        stability = found.stability.rename(lambda name: name.replace("_", " "))
        figures = [
            image(figure_of(found.plot_differences(of)), f"Differences in {of}")
            for of in (["edges", "strength"] if len(self.strongest) > 1 else [])
        ]
        return f"""<h2>Accuracy and stability</h2>
<p>The rows were resampled {len(found.resamples):,} times, and the whole fit repeated. Where edges
are chosen, an interval shows how an estimate varies, and is no test of whether it is zero.</p>
{image(figure_of(found.plot()), "The edges' intervals")}
<p>A centrality's stability is the largest share of the rows that can be dropped while 95% of the
subsamples still correlate at least 0.7 with the model. Under 0.25, do not rank the nodes by it.</p>
{_table(stability.rename_axis("centrality").reset_index())}
{image(figure_of(found.plot_stability()), "Stability of the centralities")}
<p>These tests of differences, between edges and between strengths, are not corrected for their
number.</p>
{"".join(figures)}"""

    def _groups(self, found: Comparison) -> str:
        titles, sizes = (
            list(self.study.groups),
            [self._is_used[own].sum() for own in self.study.groups.values()],
        )
        panels = found.plot(groups=self.study.communities or None, titles=titles)
        groups = pd.DataFrame({"group": titles, "rows": sizes, "total strength": found.strengths})
        edges = found.edges.dropna().sort_values(["p_max", "p"], kind="stable")[:_MOST_DIFFERENCES]
        return f"""<h2>Groups</h2>
<p>The test is of equal couplings, whatever the groups' levels, from {found.n_permutations:,} draws
of equal networks. The clearest difference in an edge has p = {found.p_structure:.3g}, and the
difference in total strength p = {found.p_strength:.3g}.</p>
{_table(groups)}
{image(figure_of(panels[0]), "The two groups' networks")}
<p>These pairs differ most clearly. Their p is uncorrected, and p max allows for all the pairs. A
nominal pair may differ in its pattern, at one size. A smaller group shows fewer edges, and one near
a floor weaker ones, so trust the test and not the drawings.</p>
{_table(edges.drop(columns="p_holm"))}"""


def _table(table: pd.DataFrame) -> str:
    table = table.map(lambda cell: printable(cell) if isinstance(cell, str) else cell)
    return html_table(table.rename(columns=lambda name: name.replace("_", " ")), ".3f")
