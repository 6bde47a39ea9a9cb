"""The scikit-learn estimator for networks of columns of any kinds."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from numpy.typing import ArrayLike

from shoal._checks import Arguments, Seed, check_random_state
from shoal._threads import single_threaded_blas
from shoal.mrf.data.dataset import Dataset
from shoal.mrf.data.weights import read_weights
from shoal.mrf.estimator import NetworkModel
from shoal.mrf.fit.mixed import fit_mixed
from shoal.mrf.fit.penalties import WEAK_L2
from shoal.mrf.fit.settings import Settings
from shoal.mrf.fitted import FittedMixed
from shoal.mrf.mixed_columns import MixedColumns
from shoal.rows.base import Rows
from shoal.rows.opening import open_rows
from shoal.tables.frames import TableLike
from shoal.tables.missing_codes import Codes, as_list


@dataclass(eq=False, repr=False, kw_only=True)
class MixedGraphicalModel(NetworkModel[FittedMixed]):
    """A network of binary, ordinal, nominal, continuous and count columns.

    Two columns are joined by an edge if they are still associated when all the others are held
    fixed. The fit maximises the pseudo-likelihood of a pairwise Markov random field.

    Parameters
    ----------
    kinds : dict, optional
        From a column's name or position to "binary", "ordinal", "nominal", "continuous" or "count".
        The other columns' kinds are inferred. Numbers are never taken for nominal, so name those.
    covariates : list, optional
        Columns that shift the others' levels, and are not nodes. A row that lacks one is left out.
    missing : list or dict, optional
        Codes for a missing value, such as [7, 9], or a dictionary of them for each column. A code
        in a list spares a column that has other numbers on both sides of it.
    l1 : float or "auto", default "auto"
        The group lasso's penalty on each pair's couplings. "auto" chooses it by the extended BIC,
        and then refits the edges that are left without shrinking them. 0 keeps every edge.
    gamma : float, default 0.25
        The extended BIC's extra price on an edge. 0 is the plain BIC.
    weighting : {"auto", "relative", "counts"}, default "auto"
        What `sample_weight` means. Only the ratios of "relative" weights matter, as in a survey.
        "counts" are numbers of copies. "auto" is "relative", unless the weights look like a table
        of counts: whole numbers, on rows that are all distinct.
    verbose : bool, default False
        Whether to show progress on standard error.
    random_state : int, Generator or None, default None
        Seeds the draws of missing values, and resampling.
    n_threads : int, optional
        All cores by default. It never changes the result.

    Attributes
    ----------
    nodes_ : list
        The names of the columns that are not covariates.
    kinds_ : dict
        Each column's kind.
    levels_ : dict
        The levels of each binary, ordinal or nominal column. An edge's sign follows their order.
    edge_weights_ : ndarray of shape (n_nodes, n_nodes)
        Two nodes' correlation, with all the other columns held fixed. The
        edges of a nominal node have no sign, and are given as positive.
    unknown_edges_ : ndarray of shape (n_nodes, n_nodes)
        True for a pair that the data cannot tell of. Its weight is 0.
    predictability_ : Series
        The share of each node's variance that the other nodes and the covariates explain.
    weighting_, l1_ : str, float
        What was used.
    n_iter_, stop_reason_ : int, str
        How the fit ended.

    References
    ----------
    J. D. Lee and T. J. Hastie, "Learning the structure of mixed graphical models", Journal of
    Computational and Graphical Statistics 24, 2015.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> rng = np.random.default_rng(0)
    >>> job = rng.choice(["nurse", "cook", "clerk"], 500)
    >>> hours = rng.normal(35, 4, 500) + 6 * (job == "cook")
    >>> is_tired = hours + rng.normal(0, 5, 500) > 40
    >>> people = pd.DataFrame({"job": job, "hours": hours, "tired": is_tired})
    >>> model = MixedGraphicalModel().fit(people)
    >>> model.kinds_
    {'job': 'nominal', 'hours': 'continuous', 'tired': 'binary'}
    >>> list(model.to_networkx().edges)
    [('job', 'hours'), ('hours', 'tired')]
    """

    _result_type = FittedMixed
    _methods = ("pseudolikelihood",)
    _fixed_arguments: ClassVar[Arguments] = {
        "method": "pseudolikelihood",
        "l2": WEAK_L2,
        "synchrony": False,
        "init": "pseudolikelihood",
        "max_iter": 200,
        "tol": 1e-7,
        "callback": None,
    }

    kinds: Mapping[Hashable, str] | None = None
    covariates: Sequence[Hashable] | None = None
    missing: Codes | None = None
    l1: float | str = "auto"
    gamma: float = 0.25
    weighting: str = "auto"
    verbose: bool = False
    random_state: Seed = None
    n_threads: int | None = None

    def fit(self, S: TableLike, sample_weight: ArrayLike | None = None) -> Self:
        """Finds the columns' kinds, and fits the network.

        Parameters
        ----------
        S : table of shape (n_rows, n_columns)
            The nodes and the covariates. NaN, None or "?" is a missing value.
        sample_weight : array of shape (n_rows,), optional
            Survey weights, or counts: see `weighting`.

        Returns
        -------
        MixedGraphicalModel
            The model itself.

        Raises
        ------
        ValueError
            If an argument is out of range, or a column is empty, does not suit its kind, seems to
            hold a code for a missing value, or is a sum of others.

        Warns
        -----
        UserWarning
            If rows lack a covariate, or the data cannot tell of some edges.
        """
        settings, rng = self._settings(), check_random_state(self.random_state)
        rows = open_rows(S, None, sample_weight, n_threads=self.n_threads)
        columns = self._learn_columns(rows)
        coded, weighting = read_weights(rows, columns, self.weighting)
        with single_threaded_blas():
            fitted = fit_mixed(
                Dataset.read(coded), columns, settings, weighting, rng, self._threads
            )
        return self._adopt(fitted)

    def _settings(self) -> Settings:
        """Foygel and Drton's price for a whole graph is twice that for one node's regression."""
        settings = super()._settings()
        return replace(settings, gamma=2 * settings.gamma)

    def _plain_settings(self) -> Arguments:
        """A file holds lists and dictionaries, whatever kinds of collection were given."""
        settings, columns = super()._plain_settings(), self._fitted.columns
        if self.kinds is not None:
            settings["kinds"] = {name: str(kind) for name, kind in self.kinds.items()}
        if self.covariates is not None:
            settings["covariates"] = [each.name for each in columns.columns[len(columns.names) :]]
        if self.missing is not None:
            is_each = isinstance(self.missing, Mapping)
            settings["missing"] = columns.missing if is_each else as_list(self.missing)
        return settings

    def _learn_columns(self, rows: Rows) -> MixedColumns:
        return MixedColumns.learn(rows, self.kinds, self.covariates, self.missing)
