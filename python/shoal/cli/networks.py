"""What `shoal ising` reports and draws of a fitted network."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from shoal import IsingModel, OrdinalModel
from shoal.cli.output import write_plot

if TYPE_CHECKING:
    from shoal.mrf.analysis.bootstrap import Bootstrap
    from shoal.mrf.comparison import Comparison

_MOST_SHOWN = 15
# Path lengths take long to find in a larger network, and are then left out.
_MOST_RANKED_UNITS = 100


@dataclass(frozen=True)
class NetworkReport:
    model: IsingModel | OrdinalModel
    n_rows: int
    bootstrap: "Bootstrap | None"
    comparison: "Comparison | None"
    group_sizes: dict[str, int]  # of the two groups that were compared, by their titles

    @cached_property
    def edges(self) -> pd.DataFrame:
        """A row for every pair, with its coupling and what each analysis says of it."""
        names = pd.Index(list(self.model.schema_.labels))
        first, second = np.triu_indices(len(names), 1)
        edges = pd.DataFrame({"first": names[first], "second": names[second]})
        edges["coupling"] = self.model.couplings_[first, second]
        for analysis in filter(None, [self.bootstrap, self.comparison]):
            edges = edges.join(analysis.edges.drop(columns=edges.columns, errors="ignore"))
        return edges

    def facts(self, is_json: bool) -> dict[str, object]:
        """JSON has all the parameters, and otherwise there are only as many as fit a screen."""
        model, is_ranked = self.model, self.model.n_features_in_ <= _MOST_RANKED_UNITS
        facts = {
            "rows": self.n_rows,
            "model": "ising" if isinstance(model, IsingModel) else "ordinal",
            "method": model.method_,
            "l1": model.l1_,
            "l2": model.l2_,
            "stop_reason": model.stop_reason_,
        }
        facts |= self._all_parameters() if is_json else self._main_parameters()
        if is_ranked and (self.bootstrap or self.comparison):
            facts["centrality"] = model.centrality().reset_index(names="unit").to_dict("records")
        if self.bootstrap:
            facts["resamples"] = len(self.bootstrap.resamples)
            if is_ranked:
                facts["stability"] = self.bootstrap.stability.to_dict()
        if self.comparison:
            groups = zip(self.group_sizes.items(), self.comparison.strengths, strict=True)
            facts |= {
                "groups": [
                    {"group": title, "rows": n_rows, "total_strength": strength}
                    for (title, n_rows), strength in groups
                ],
                "permutations": self.comparison.n_permutations,
                "p_structure": self.comparison.p_structure,
                "p_strength": self.comparison.p_strength,
            }
        return facts

    def draw_couplings(self, path: Path) -> None:
        from shoal._plots import figure_of

        write_plot(figure_of(self.model.plot_couplings()), path)

    def draw_network(self, path: Path) -> None:
        from shoal._plots import figure_of

        if self.comparison:
            write_plot(figure_of(self.comparison.plot(titles=list(self.group_sizes))[0]), path)
        else:
            write_plot(figure_of(self.model.plot_network()), path)

    def _all_parameters(self) -> dict[str, object]:
        facts: dict[str, object] = {"units": self.model.schema_.labels}
        for name in ("levels", "fields", "thresholds", "potential", "couplings"):
            if hasattr(self.model, f"{name}_"):
                facts[name] = getattr(self.model, f"{name}_")
        if self.bootstrap or self.comparison:
            facts["edges"] = self.edges.to_dict("records")
        return facts

    def _main_parameters(self) -> dict[str, object]:
        model = self.model
        facts: dict[str, object] = {"units": model.n_features_in_}
        if isinstance(model, IsingModel):
            on = {name: max(words, key=words.get) for name, words in model.levels_.items()}
            facts["counted_as_+1"] = on or None
            pairs = zip(model.schema_.labels, model.fields_, strict=True)
            facts["fields"] = [{"unit": name, "field": field} for name, field in pairs]
        else:
            scales: dict[tuple[Hashable, ...], list[Hashable]] = {}
            for name, levels in model.levels_.items():
                scales.setdefault(tuple(levels), []).append(name)
            facts["scales"] = [
                {"levels": list(levels), "items": len(names), "such_as": str(names[0])}
                for levels, names in scales.items()
            ]
        shown = ["coupling", "lower", "upper", "inclusion"]
        facts["strongest_couplings"] = self._largest_edges(shown, by="coupling")
        if self.comparison:
            shown = ["coupling_1", "coupling_2", "p", "p_holm", "p_max"]
            facts["largest_differences"] = self._largest_edges(shown, by="difference")[:5]
        return facts

    def _largest_edges(self, columns: list[str], *, by: str) -> list[dict[str, object]]:
        edges = self.edges.rename(columns={"first": "unit", "second": "with"})
        places = edges[by].abs().round(6).nlargest(_MOST_SHOWN).index
        return edges.loc[places].filter(["unit", "with", *columns]).to_dict("records")
