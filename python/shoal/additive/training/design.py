"""The terms while they are fitted, one by one and side by side."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy import sparse

from shoal._checks import Array
from shoal._native import core
from shoal.additive.training.priors import Prior, Role
from shoal.tables.axes import Axis, Term
from shoal.tables.terms import Layout, cut

# The outputs have a spread of about 1.
_FIRST_SIZES = {
    Role.PINNED: 1e-12,
    Role.SLOPE: 1.0,
    Role.BEND: 3.0,
    Role.STEP: 0.03,
    Role.SPIKE: 0.0003,
    Role.MISSING: 0.1,
    Role.LEVEL: 0.1,
    Role.PAIR: 0.03,
    Role.ORDER: 1.0,
}


@dataclass(frozen=True, eq=False)
class SmoothTerm:
    """A term in training, with its prior: a smooth, as the literature calls it."""

    axes: tuple[Axis, ...]
    prior: Prior
    variables: Array  # outputs by variables
    sizes: Array  # for each `Role`, the variance of a contrast with a span of 1
    jumps: Array  # for each contrast, a further variance that lets it alone be large
    edf: float = 0.0  # the effective number of parameters
    selection_cost: float = 0.0  # what a pair must pay, in parameters, for being the best of many
    intraclass: float = 0.0  # from 0 to 1: how alike its columns are within a cluster

    @classmethod
    def start(
        cls, axes: tuple[Axis, ...], prior: Prior, n_outputs: int, intraclass: float = 0.0
    ) -> Self:
        n_variables = len(prior.roles)
        sizes = np.array([_FIRST_SIZES[role] for role in Role])
        variables = np.zeros((n_outputs, n_variables))
        return cls(axes, prior, variables, sizes, np.zeros(n_variables), intraclass=intraclass)

    @property
    def is_pair(self) -> bool:
        return len(self.axes) == 2

    def term(self) -> Term:
        shape = (len(self.variables), *(axis.n_nodes for axis in self.axes), self.prior.n_parts)
        return Term(self.axes, self.variables.reshape(shape).sum(axis=-1))


@dataclass(frozen=True)
class Dispersion:
    """How much the loss's gradient varies, which says what the rows are worth as evidence."""

    noise: float = 1.0  # the variance of a row's gradient, for each unit of its curvature
    clustering: float = 1.0  # the variance of a cluster's gradient, over that of its rows' apart

    def inflation(self, intraclass: Array | float) -> Array:
        """Moulton's factor on a term's noise. A column that varies within clusters escapes it."""
        return np.asarray(1 + (self.clustering - 1) * intraclass)


@dataclass(frozen=True)
class Estimate:
    """The whole model at some stage of the fit."""

    smooths: list[SmoothTerm]
    intercept: Array
    dispersion: Dispersion = field(default_factory=Dispersion)

    @property
    def noise(self) -> float:
        return self.dispersion.noise

    @property
    def edf(self) -> float:
        return len(self.intercept) + sum(smooth.edf for smooth in self.smooths)

    @property
    def axes(self) -> list[tuple[Axis, ...]]:
        return [smooth.axes for smooth in self.smooths]

    def terms(self) -> list[Term]:
        return [smooth.term() for smooth in self.smooths]


class Design:
    """Some smooths' variables and contrasts, end to end, as the kernels take them."""

    def __init__(self, smooths: Sequence[SmoothTerm], axes: Sequence[Axis]) -> None:
        priors = [smooth.prior for smooth in smooths]
        self.smooths = smooths
        self.layout = Layout.of([smooth.axes for smooth in smooths], axes)
        self.n_variables = np.array([smooth.variables.shape[1] for smooth in smooths])
        self.n_contrasts = np.array([len(prior.roles) for prior in priors])
        self.term_of = np.repeat(np.arange(len(smooths)), self.n_contrasts)  # for each contrast
        self.roles = np.concatenate([prior.roles for prior in priors])
        self.spans = np.concatenate([prior.spans for prior in priors])
        self.intraclass = np.array([smooth.intraclass for smooth in smooths])
        n_parts = np.array([prior.n_parts for prior in priors])
        self.kernel = core.TermPrior(
            self.layout.kernel(), n_parts, self.n_contrasts, self._contrasts(priors)
        )

    def variables(self) -> Array:
        return np.hstack([smooth.variables for smooth in self.smooths])

    def sizes(self) -> Array:
        """Terms by roles."""
        return np.array([smooth.sizes for smooth in self.smooths])

    def jumps(self) -> Array:
        return np.concatenate([smooth.jumps for smooth in self.smooths])

    def by_role(self, of_contrasts: Array) -> Array:
        """The sums, as terms by roles."""
        groups = self.term_of * len(Role) + self.roles
        return np.bincount(groups, of_contrasts, len(self.smooths) * len(Role)).reshape(
            -1, len(Role)
        )

    def variances(self, sizes: Array, jumps: Array) -> Array:
        """Of the contrasts."""
        return self.spans * sizes[self.term_of, self.roles] + jumps

    def penalties(self, dispersion: Dispersion, sizes: Array, jumps: Array | None = None) -> Array:
        """On the contrasts' squares. The jumps are the smooths' own unless others are given."""
        noises = dispersion.noise * dispersion.inflation(self.intraclass)
        return noises[self.term_of] / self.variances(
            sizes, self.jumps() if jumps is None else jumps
        )

    def updated(self, variables: Array, sizes: Array, jumps: Array, edf: Array) -> list[SmoothTerm]:
        parts = zip(
            self.smooths,
            cut(variables, self.n_variables),
            sizes,
            cut(jumps, self.n_contrasts),
            edf.tolist(),
            strict=True,
        )
        return [
            replace(smooth, variables=own, sizes=own_sizes, jumps=own_jumps, edf=own_edf)
            for smooth, own, own_sizes, own_jumps, own_edf in parts
        ]

    def _contrasts(self, priors: list[Prior]) -> sparse.csr_matrix:
        firsts = self.n_variables.cumsum() - self.n_variables
        columns = np.concatenate(
            [prior.columns.ravel() + first for prior, first in zip(priors, firsts, strict=True)]
        )
        coefficients = np.concatenate([prior.coefficients.ravel() for prior in priors])
        widths = np.repeat([prior.columns.shape[1] for prior in priors], self.n_contrasts)
        is_used = coefficients != 0
        starts = np.append(0, is_used.cumsum()[widths.cumsum() - 1])
        shape = (len(widths), self.n_variables.sum())
        return sparse.csr_matrix((coefficients[is_used], columns[is_used], starts), shape=shape)
