"""What `shoal ising` reports and draws of a fitted network."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from shoal._text import listed
from shoal._warnings import warn
from shoal.cli.output import write_plot

if TYPE_CHECKING:
    import pandas as pd

    from shoal.mrf.comparison import Comparison
    from shoal.tables.text.sheet import Sheet

_MOST_SHOWN = 15
# Path lengths take long to find in a larger network, and are then left out.
_MOST_RANKED_UNITS = 100


def split(table: "pd.DataFrame", sheet: "Sheet", column: str) -> dict[str, "pd.DataFrame"]:
    """The rows of each of the two groups that this column of the sheet marks."""
    from shoal.tables.text.cells import MISSING, Cells

    cells = Cells(sheet, sheet.find(column))
    labels = cells.texts()
    names = sorted({label for label in labels if label and label.lower() not in MISSING})
    if len(names) != 2:
        raise ValueError(
            f"--compare needs two groups, but column {cells.name!r} holds {listed(names) or 'none'}"
        )
    groups = {f"{cells.name} = {name}": table[labels == name] for name in names}
    if n_left := len(table) - sum(map(len, groups.values())):
        warn(f"The comparison leaves out {n_left:,} rows that have no {cells.name!r}.", UserWarning)
    return groups


class Findings:
    """`edges` has a row for every pair, and gains columns with each analysis."""

    def __init__(self, model: Any, n_rows: int) -> None:
        self._model, self._n_rows = model, n_rows
        self._names = list(model.schema_.labels)
        self._more: dict[str, Any] = {}
        self._columns: dict[str, Any] = {}
        self._comparison: Comparison | None = None
        self._titles: list[str] = []

    @property
    def edges(self) -> "pd.DataFrame":
        from shoal.mrf.analysis.bootstrap import pair_table
        from shoal.mrf.parameters.base import upper

        couplings = self._model.couplings_[upper(len(self._names))]
        return pair_table(self._names).assign(coupling=couplings, **self._columns)

    def add_bootstrap(self, table: Any, n_resamples: int) -> None:
        result = self._model.bootstrap(table, n_resamples)
        self._columns |= dict(result.edges[["lower", "upper", "inclusion"]].items())
        self._more["resamples"] = n_resamples
        if len(self._names) <= _MOST_RANKED_UNITS:
            self._more["stability"] = result.stability.to_dict()

    def add_comparison(self, groups: dict[str, Any], n_permutations: int) -> None:
        from shoal import compare

        first, second = groups.values()
        result = compare(self._model, first, second, n_permutations=n_permutations)
        self._comparison, self._titles = result, list(groups)
        self._columns |= dict(result.edges.drop(columns=["first", "second"]).items())
        self._more |= {
            "groups": [
                {"group": title, "rows": len(rows), "total_strength": strength}
                for (title, rows), strength in zip(groups.items(), result.strengths, strict=True)
            ],
            "permutations": n_permutations,
            "p_structure": result.p_structure,
            "p_strength": result.p_strength,
        }

    def facts(self, is_whole: bool) -> dict[str, Any]:
        """All of them for JSON, or else those that fit a screen."""
        model = self._model
        facts = {
            "rows": self._n_rows,
            "model": "ordinal" if hasattr(model, "thresholds_") else "ising",
            "method": model.method_,
            "l1": model.l1_,
            "l2": model.l2_,
            "stop_reason": model.stop_reason_,
        }
        facts |= self._all_parameters() if is_whole else self._main_parameters()
        if self._columns and len(self._names) <= _MOST_RANKED_UNITS:
            facts["centrality"] = model.centrality().reset_index(names="unit").to_dict("records")
        return facts | self._more

    def draw_couplings(self, path: Path) -> None:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(6.6, 5.6), layout="constrained")
        self._model.plot_couplings(figure.subplots())
        write_plot(figure, path)

    def draw_network(self, path: Path) -> None:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(15 if self._comparison else 8.5, 7), layout="constrained")
        if self._comparison:
            self._comparison.plot(figure.subplots(1, 2), titles=self._titles)
        else:
            self._model.plot_network(figure.subplots())
        write_plot(figure, path)

    def _all_parameters(self) -> dict[str, Any]:
        facts: dict[str, Any] = {"units": self._names}
        for name in ("levels", "fields", "thresholds", "potential", "couplings"):
            if hasattr(self._model, f"{name}_"):
                facts[name] = getattr(self._model, f"{name}_")
        if self._columns:
            facts["edges"] = self.edges.to_dict("records")
        return facts

    def _main_parameters(self) -> dict[str, Any]:
        model, facts = self._model, dict[str, Any](units=len(self._names))
        if hasattr(model, "fields_"):
            on = {name: max(words, key=words.get) for name, words in model.levels_.items()}
            facts["counted_as_+1"] = on or None
            pairs = zip(self._names, model.fields_, strict=True)
            facts["fields"] = [{"unit": name, "field": field} for name, field in pairs]
        else:
            scales: dict[tuple[Any, ...], list[Any]] = {}
            for name, levels in model.levels_.items():
                scales.setdefault(tuple(levels), []).append(name)
            facts["scales"] = [
                {"levels": list(levels), "items": len(names), "such_as": names[0]}
                for levels, names in scales.items()
            ]
        edges = self.edges.rename(columns={"first": "unit", "second": "with"})
        shown = ["coupling", "lower", "upper", "inclusion"]
        facts["strongest_couplings"] = _largest(edges, shown, by="coupling")
        if self._comparison:
            shown = ["coupling_1", "coupling_2", "p", "p_holm", "p_max"]
            facts["largest_differences"] = _largest(edges, shown, by="difference")[:5]
        return facts


def _largest(edges: "pd.DataFrame", columns: list[str], *, by: str) -> list[dict[str, Any]]:
    places = edges[by].abs().round(6).nlargest(_MOST_SHOWN).index
    return edges.loc[places].filter(["unit", "with", *columns]).to_dict("records")
