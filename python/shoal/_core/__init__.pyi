from __future__ import annotations

import collections.abc
import typing

import numpy
import numpy.typing
import scipy.sparse

from . import constrained, mixed, ordinal

__all__: list[str] = [
    "LEAST_CYCLES",
    "MOST_ENUMERATED_UNITS",
    "VECTOR_BITS",
    "ActiveLists",
    "Annealer",
    "Approximation",
    "ChainPlan",
    "Coding",
    "Epoch",
    "GibbsPlan",
    "Ising",
    "LabelSets",
    "Loss",
    "Machine",
    "MeanFieldPlan",
    "NetworkRecipe",
    "NetworkShape",
    "ParticlePlan",
    "Path",
    "Perturbation",
    "Pseudolikelihood",
    "RowReader32",
    "RowReader64",
    "Rows32",
    "Rows64",
    "Rule",
    "Scaling",
    "Series",
    "SeriesEstimate",
    "SeriesModel",
    "Shape",
    "SparseMachine",
    "Status",
    "SweepKernel",
    "TermLayout",
    "TermPosterior",
    "TermPrior",
    "adam_step",
    "add_harmonics",
    "anneal",
    "approximate_moments",
    "colour_graph",
    "column_sums",
    "constrained",
    "direct_power",
    "estimate_series",
    "exact_moments",
    "gibbs_moments",
    "highest_peaks",
    "listed_moments",
    "locate",
    "log_partition",
    "mixed",
    "ordinal",
    "predict_networks",
    "profile_series",
    "recombine",
    "run_chains",
    "run_particles",
    "sample",
    "smooth_states",
    "sum_missing",
    "temper",
    "train_networks",
]

class Loss:
    def __init__(
        self,
        name: str,
        parameter: typing.SupportsFloat | typing.SupportsIndex,
        scales: typing.Annotated[numpy.typing.ArrayLike, numpy.float64, "[m, 1]"],
    ) -> None: ...

class TermLayout:
    def __init__(
        self,
        shapes: typing.Annotated[numpy.typing.NDArray[numpy.int64], "[m, n]", "flags.c_contiguous"],
    ) -> None: ...
    def evaluate(
        self,
        axes: tuple,
        n_rows: typing.SupportsInt | typing.SupportsIndex,
        tables: typing.Annotated[
            numpy.typing.NDArray[numpy.float64], "[m, n]", "flags.c_contiguous"
        ],
        n_threads: typing.SupportsInt | typing.SupportsIndex,
    ) -> typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"]: ...
    def evaluate_exactly(
        self,
        axes: tuple,
        n_rows: typing.SupportsInt | typing.SupportsIndex,
        tables: typing.Annotated[
            numpy.typing.NDArray[numpy.float64], "[m, n]", "flags.c_contiguous"
        ],
        n_threads: typing.SupportsInt | typing.SupportsIndex,
    ) -> typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"]: ...
    def gram(
        self,
        axes: tuple,
        values: typing.Annotated[
            numpy.typing.NDArray[numpy.float64], "[m, n]", "flags.c_contiguous"
        ],
        n_threads: typing.SupportsInt | typing.SupportsIndex,
    ) -> typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"]: ...
    def spread(
        self,
        axes: tuple,
        values: typing.Annotated[
            numpy.typing.NDArray[numpy.float64], "[m, n]", "flags.c_contiguous"
        ],
        n_threads: typing.SupportsInt | typing.SupportsIndex,
    ) -> typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"]: ...

class TermPrior:
    def __init__(
        self,
        layout: TermLayout,
        n_parts: typing.Annotated[numpy.typing.NDArray[numpy.int64], "[m, 1]"],
        n_contrasts: typing.Annotated[numpy.typing.NDArray[numpy.int64], "[m, 1]"],
        contrasts: scipy.sparse.csr_matrix,
    ) -> None: ...
    def contrasts(
        self,
        variables: typing.Annotated[
            numpy.typing.NDArray[numpy.float64], "[m, n]", "flags.c_contiguous"
        ],
    ) -> typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"]: ...
    def from_contrasts(
        self,
        values: typing.Annotated[
            numpy.typing.NDArray[numpy.float64], "[m, n]", "flags.c_contiguous"
        ],
    ) -> typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"]: ...
    def from_nodes(
        self,
        nodes: typing.Annotated[
            numpy.typing.NDArray[numpy.float64], "[m, n]", "flags.c_contiguous"
        ],
    ) -> typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"]: ...
    def to_nodes(
        self,
        variables: typing.Annotated[
            numpy.typing.NDArray[numpy.float64], "[m, n]", "flags.c_contiguous"
        ],
    ) -> typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"]: ...

class TermPosterior:
    def __init__(
        self,
        prior: TermPrior,
        grams: typing.Annotated[
            numpy.typing.NDArray[numpy.float64], "[m, n]", "flags.c_contiguous"
        ],
        precisions: typing.Annotated[
            numpy.typing.NDArray[numpy.float64], "[m, n]", "flags.c_contiguous"
        ],
        n_threads: typing.SupportsInt | typing.SupportsIndex,
    ) -> None: ...
    def log_determinants(
        self,
    ) -> typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"]: ...
    def masses(self) -> typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"]: ...
    def solve(
        self,
        gradient: typing.Annotated[
            numpy.typing.NDArray[numpy.float64], "[m, n]", "flags.c_contiguous"
        ],
        n_threads: typing.SupportsInt | typing.SupportsIndex,
    ) -> typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"]: ...
    def variances(
        self, n_threads: typing.SupportsInt | typing.SupportsIndex
    ) -> tuple[
        typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"],
        typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"],
    ]: ...

class Coding:
    """
    Members:

      binary

      spin
    """

    __members__: typing.ClassVar[dict[str, Coding]]
    binary: typing.ClassVar[Coding]
    spin: typing.ClassVar[Coding]
    @typing.overload
    def __eq__(self, other: Coding) -> bool: ...
    @typing.overload
    def __eq__(self, other: typing.Any) -> bool: ...
    def __getstate__(self) -> int: ...
    def __hash__(self) -> int: ...
    def __index__(self) -> int: ...
    def __init__(self, value: typing.SupportsInt | typing.SupportsIndex) -> None: ...
    def __int__(self) -> int: ...
    @typing.overload
    def __ne__(self, other: Coding) -> bool: ...
    @typing.overload
    def __ne__(self, other: typing.Any) -> bool: ...
    def __repr__(self) -> str: ...
    def __setstate__(self, state: typing.SupportsInt | typing.SupportsIndex) -> None: ...
    def __str__(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def value(self) -> int: ...

class Status:
    """
    Members:

      converged

      not_converged

      singular

      impossible

      not_mixed
    """

    __members__: typing.ClassVar[dict[str, Status]]
    converged: typing.ClassVar[Status]
    impossible: typing.ClassVar[Status]
    not_converged: typing.ClassVar[Status]
    not_mixed: typing.ClassVar[Status]
    singular: typing.ClassVar[Status]
    @typing.overload
    def __eq__(self, other: Status) -> bool: ...
    @typing.overload
    def __eq__(self, other: typing.Any) -> bool: ...
    def __getstate__(self) -> int: ...
    def __hash__(self) -> int: ...
    def __index__(self) -> int: ...
    def __init__(self, value: typing.SupportsInt | typing.SupportsIndex) -> None: ...
    def __int__(self) -> int: ...
    @typing.overload
    def __ne__(self, other: Status) -> bool: ...
    @typing.overload
    def __ne__(self, other: typing.Any) -> bool: ...
    def __repr__(self) -> str: ...
    def __setstate__(self, state: typing.SupportsInt | typing.SupportsIndex) -> None: ...
    def __str__(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def value(self) -> int: ...

class Approximation:
    """
    Members:

      mean_field

      linear_response

      tap
    """

    __members__: typing.ClassVar[dict[str, Approximation]]
    linear_response: typing.ClassVar[Approximation]
    mean_field: typing.ClassVar[Approximation]
    tap: typing.ClassVar[Approximation]
    @typing.overload
    def __eq__(self, other: Approximation) -> bool: ...
    @typing.overload
    def __eq__(self, other: typing.Any) -> bool: ...
    def __getstate__(self) -> int: ...
    def __hash__(self) -> int: ...
    def __index__(self) -> int: ...
    def __init__(self, value: typing.SupportsInt | typing.SupportsIndex) -> None: ...
    def __int__(self) -> int: ...
    @typing.overload
    def __ne__(self, other: Approximation) -> bool: ...
    @typing.overload
    def __ne__(self, other: typing.Any) -> bool: ...
    def __repr__(self) -> str: ...
    def __setstate__(self, state: typing.SupportsInt | typing.SupportsIndex) -> None: ...
    def __str__(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def value(self) -> int: ...

class SweepKernel:
    """
    Members:

      fastest

      flip

      lookup
    """

    __members__: typing.ClassVar[dict[str, SweepKernel]]
    fastest: typing.ClassVar[SweepKernel]
    flip: typing.ClassVar[SweepKernel]
    lookup: typing.ClassVar[SweepKernel]
    @typing.overload
    def __eq__(self, other: SweepKernel) -> bool: ...
    @typing.overload
    def __eq__(self, other: typing.Any) -> bool: ...
    def __getstate__(self) -> int: ...
    def __hash__(self) -> int: ...
    def __index__(self) -> int: ...
    def __init__(self, value: typing.SupportsInt | typing.SupportsIndex) -> None: ...
    def __int__(self) -> int: ...
    @typing.overload
    def __ne__(self, other: SweepKernel) -> bool: ...
    @typing.overload
    def __ne__(self, other: typing.Any) -> bool: ...
    def __repr__(self) -> str: ...
    def __setstate__(self, state: typing.SupportsInt | typing.SupportsIndex) -> None: ...
    def __str__(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def value(self) -> int: ...

class Machine:
    def __init__(
        self,
        weights: typing.Annotated[
            numpy.typing.NDArray[numpy.float64], "[m, n]", "flags.c_contiguous"
        ],
        biases: typing.Annotated[
            numpy.typing.NDArray[numpy.float64], "[m, n]", "flags.c_contiguous"
        ],
        coding: Coding,
        temperature: typing.SupportsFloat | typing.SupportsIndex,
    ) -> None: ...

class MeanFieldPlan:
    def __init__(
        self,
        approximation: Approximation,
        max_sweeps: typing.SupportsInt | typing.SupportsIndex,
        tolerance: typing.SupportsFloat | typing.SupportsIndex,
        restarts: typing.Annotated[numpy.typing.ArrayLike, numpy.float64, "[m, n]"],
    ) -> None: ...

class GibbsPlan:
    def __init__(
        self,
        n_samples: typing.SupportsInt | typing.SupportsIndex,
        n_chains: typing.SupportsInt | typing.SupportsIndex,
        burn_in: typing.SupportsInt | typing.SupportsIndex,
        thin: typing.SupportsInt | typing.SupportsIndex,
        seed: typing.SupportsInt | typing.SupportsIndex,
        initial: typing.Annotated[numpy.typing.ArrayLike, numpy.uint8, "[m, n]"],
        kernel: SweepKernel = SweepKernel.fastest,
    ) -> None: ...

class ParticlePlan:
    def __init__(
        self,
        n_summed: typing.SupportsInt | typing.SupportsIndex,
        most_exact_units: typing.SupportsInt | typing.SupportsIndex,
        n_particles: typing.SupportsInt | typing.SupportsIndex,
        keep_heaviest: bool,
        seed: typing.SupportsInt | typing.SupportsIndex,
    ) -> None: ...

class SparseMachine:
    def __init__(
        self,
        starts: typing.Annotated[numpy.typing.NDArray[numpy.int64], "[m, 1]"],
        columns: typing.Annotated[numpy.typing.NDArray[numpy.int32], "[m, 1]"],
        values: typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"],
        biases: typing.Annotated[
            numpy.typing.NDArray[numpy.float64], "[m, n]", "flags.c_contiguous"
        ],
        coding: Coding,
        temperature: typing.SupportsFloat | typing.SupportsIndex,
    ) -> None: ...

class Rule:
    def __init__(self, is_gibbs: bool, is_shuffled: bool) -> None: ...

class Annealer:
    def __init__(
        self,
        machine: SparseMachine,
        may_round: bool,
        seed: typing.SupportsInt | typing.SupportsIndex,
    ) -> None: ...
    def quench(
        self,
        most_sweeps: typing.SupportsInt | typing.SupportsIndex,
        n_threads: typing.SupportsInt | typing.SupportsIndex,
    ) -> None: ...
    def start(
        self,
        states: typing.Annotated[numpy.typing.NDArray[numpy.uint8], "[m, n]", "flags.c_contiguous"],
    ) -> None: ...
    def states(self) -> typing.Annotated[numpy.typing.NDArray[numpy.uint8], "[m, n]"]: ...
    def sweep(
        self,
        betas: typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"],
        n_threads: typing.SupportsInt | typing.SupportsIndex,
        rule: Rule | None = None,
    ) -> None: ...
    @property
    def chains_per_batch(self) -> int: ...
    @property
    def is_rounded(self) -> bool: ...

class NetworkShape:
    def __init__(
        self,
        n_curves: typing.SupportsInt | typing.SupportsIndex,
        n_nodes: typing.SupportsInt | typing.SupportsIndex,
        n_levels: typing.Annotated[numpy.typing.NDArray[numpy.int64], "[m, 1]"],
        widths: typing.Annotated[numpy.typing.NDArray[numpy.int64], "[m, 1]"],
        n_outputs: typing.SupportsInt | typing.SupportsIndex,
    ) -> None: ...

class NetworkRecipe:
    def __init__(
        self,
        waves: typing.Annotated[numpy.typing.ArrayLike, numpy.float32, "[m, n]"],
        base: typing.Annotated[numpy.typing.ArrayLike, numpy.float32, "[m, n]"],
        speeds: typing.Annotated[numpy.typing.ArrayLike, numpy.float32, "[m, 1]"],
        decays: typing.Annotated[numpy.typing.ArrayLike, numpy.float32, "[m, 1]"],
        batch_size: typing.SupportsInt | typing.SupportsIndex,
        momentum: typing.SupportsFloat | typing.SupportsIndex,
        square_decay: typing.SupportsFloat | typing.SupportsIndex,
        average_decay: typing.SupportsFloat | typing.SupportsIndex,
        dropout: typing.SupportsFloat | typing.SupportsIndex,
        smoothing: typing.SupportsFloat | typing.SupportsIndex,
    ) -> None: ...

class LabelSets:
    def __init__(
        self,
        sets: typing.Annotated[numpy.typing.NDArray[numpy.float32], "[m, n]", "flags.c_contiguous"],
        offsets: typing.Annotated[numpy.typing.NDArray[numpy.float32], "[m, 1]"],
        local_weight: typing.SupportsFloat | typing.SupportsIndex,
    ) -> None: ...

class Shape:
    def __init__(
        self,
        n_inputs: typing.SupportsInt | typing.SupportsIndex,
        n_units: typing.SupportsInt | typing.SupportsIndex,
        n_elements: typing.SupportsInt | typing.SupportsIndex,
        n_outputs: typing.SupportsInt | typing.SupportsIndex,
    ) -> None: ...

class Scaling:
    def __init__(
        self,
        shift: typing.Annotated[numpy.typing.ArrayLike, numpy.float64, "[m, 1]"],
        factor: typing.Annotated[numpy.typing.ArrayLike, numpy.float64, "[m, 1]"],
    ) -> None: ...

class Perturbation:
    def __init__(
        self,
        noise: typing.SupportsFloat | typing.SupportsIndex,
        margin: typing.SupportsFloat | typing.SupportsIndex,
        is_step_constant: bool,
        seed: typing.SupportsInt | typing.SupportsIndex,
    ) -> None: ...

class Epoch:
    def __init__(
        self,
        order: typing.Annotated[numpy.typing.ArrayLike, numpy.int64, "[m, 1]"],
        batch_size: typing.SupportsInt | typing.SupportsIndex,
        rates: typing.Annotated[numpy.typing.ArrayLike, numpy.float64, "[m, 1]"],
        momenta: typing.Annotated[numpy.typing.ArrayLike, numpy.float64, "[m, 1]"],
        decay: typing.SupportsFloat | typing.SupportsIndex,
    ) -> None: ...

class RowReader32:
    @staticmethod
    @typing.overload
    def csr(
        n_columns: typing.SupportsInt | typing.SupportsIndex,
        row_starts: numpy.typing.NDArray[numpy.int64],
        columns: numpy.typing.NDArray[numpy.int32],
        values: numpy.typing.NDArray[numpy.float32],
        scaling: Scaling,
    ) -> RowReader32: ...
    @staticmethod
    @typing.overload
    def csr(
        n_columns: typing.SupportsInt | typing.SupportsIndex,
        row_starts: numpy.typing.NDArray[numpy.int64],
        columns: numpy.typing.NDArray[numpy.int32],
        values: numpy.typing.NDArray[numpy.float64],
        scaling: Scaling,
    ) -> RowReader32: ...
    @staticmethod
    @typing.overload
    def dense(x: numpy.typing.NDArray[numpy.float32], scaling: Scaling) -> RowReader32: ...
    @staticmethod
    @typing.overload
    def dense(x: numpy.typing.NDArray[numpy.float64], scaling: Scaling) -> RowReader32: ...
    def loss_and_gradient(
        self,
        loss: Loss,
        labels: typing.Annotated[numpy.typing.NDArray[numpy.int32], "[m, 1]"],
        values: typing.Annotated[
            numpy.typing.NDArray[numpy.float32], "[m, n]", "flags.c_contiguous"
        ],
        weights: typing.Annotated[numpy.typing.NDArray[numpy.float32], "[m, 1]"],
        shape: Shape,
        perturbation: Perturbation,
        parameters: typing.Annotated[numpy.typing.NDArray[numpy.float32], "[m, 1]"],
        n_threads: typing.SupportsInt | typing.SupportsIndex,
    ) -> tuple[float, typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"]]: ...
    def run_adam(
        self,
        loss: Loss,
        labels: typing.Annotated[numpy.typing.NDArray[numpy.int32], "[m, 1]"],
        values: typing.Annotated[
            numpy.typing.NDArray[numpy.float32], "[m, n]", "flags.c_contiguous"
        ],
        weights: typing.Annotated[numpy.typing.NDArray[numpy.float32], "[m, 1]"],
        shape: Shape,
        perturbation: Perturbation,
        epoch: Epoch,
        state: typing.Annotated[
            numpy.typing.NDArray[numpy.float32], "[m, n]", "flags.writeable", "flags.c_contiguous"
        ],
        n_threads: typing.SupportsInt | typing.SupportsIndex,
    ) -> float: ...

class RowReader64:
    @staticmethod
    @typing.overload
    def csr(
        n_columns: typing.SupportsInt | typing.SupportsIndex,
        row_starts: numpy.typing.NDArray[numpy.int64],
        columns: numpy.typing.NDArray[numpy.int32],
        values: numpy.typing.NDArray[numpy.float32],
        scaling: Scaling,
    ) -> RowReader64: ...
    @staticmethod
    @typing.overload
    def csr(
        n_columns: typing.SupportsInt | typing.SupportsIndex,
        row_starts: numpy.typing.NDArray[numpy.int64],
        columns: numpy.typing.NDArray[numpy.int32],
        values: numpy.typing.NDArray[numpy.float64],
        scaling: Scaling,
    ) -> RowReader64: ...
    @staticmethod
    @typing.overload
    def dense(x: numpy.typing.NDArray[numpy.float32], scaling: Scaling) -> RowReader64: ...
    @staticmethod
    @typing.overload
    def dense(x: numpy.typing.NDArray[numpy.float64], scaling: Scaling) -> RowReader64: ...
    def loss_and_gradient(
        self,
        loss: Loss,
        labels: typing.Annotated[numpy.typing.NDArray[numpy.int32], "[m, 1]"],
        values: typing.Annotated[
            numpy.typing.NDArray[numpy.float64], "[m, n]", "flags.c_contiguous"
        ],
        weights: typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"],
        shape: Shape,
        perturbation: Perturbation,
        parameters: typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"],
        n_threads: typing.SupportsInt | typing.SupportsIndex,
    ) -> tuple[float, typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"]]: ...
    def run_adam(
        self,
        loss: Loss,
        labels: typing.Annotated[numpy.typing.NDArray[numpy.int32], "[m, 1]"],
        values: typing.Annotated[
            numpy.typing.NDArray[numpy.float64], "[m, n]", "flags.c_contiguous"
        ],
        weights: typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"],
        shape: Shape,
        perturbation: Perturbation,
        epoch: Epoch,
        state: typing.Annotated[
            numpy.typing.NDArray[numpy.float64], "[m, n]", "flags.writeable", "flags.c_contiguous"
        ],
        n_threads: typing.SupportsInt | typing.SupportsIndex,
    ) -> float: ...

class Rows32:
    @staticmethod
    @typing.overload
    def csr(
        n_columns: typing.SupportsInt | typing.SupportsIndex,
        row_starts: typing.Annotated[numpy.typing.NDArray[numpy.int64], "[m, 1]"],
        columns: typing.Annotated[numpy.typing.NDArray[numpy.int32], "[m, 1]"],
        values: typing.Annotated[numpy.typing.NDArray[numpy.float32], "[m, 1]"],
        scaling: Scaling,
        for_gradient: bool,
        n_threads: typing.SupportsInt | typing.SupportsIndex,
    ) -> Rows32: ...
    @staticmethod
    @typing.overload
    def csr(
        n_columns: typing.SupportsInt | typing.SupportsIndex,
        row_starts: typing.Annotated[numpy.typing.NDArray[numpy.int64], "[m, 1]"],
        columns: typing.Annotated[numpy.typing.NDArray[numpy.int32], "[m, 1]"],
        values: typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"],
        scaling: Scaling,
        for_gradient: bool,
        n_threads: typing.SupportsInt | typing.SupportsIndex,
    ) -> Rows32: ...
    @staticmethod
    @typing.overload
    def dense(x: numpy.typing.NDArray[numpy.float32], scaling: Scaling) -> Rows32: ...
    @staticmethod
    @typing.overload
    def dense(x: numpy.typing.NDArray[numpy.float64], scaling: Scaling) -> Rows32: ...
    @staticmethod
    @typing.overload
    def sparse(
        x: numpy.typing.NDArray[numpy.float32],
        scaling: Scaling,
        for_gradient: bool,
        n_threads: typing.SupportsInt | typing.SupportsIndex,
    ) -> Rows32: ...
    @staticmethod
    @typing.overload
    def sparse(
        x: numpy.typing.NDArray[numpy.float64],
        scaling: Scaling,
        for_gradient: bool,
        n_threads: typing.SupportsInt | typing.SupportsIndex,
    ) -> Rows32: ...
    def loss_and_gradient(
        self,
        loss: Loss,
        labels: typing.Annotated[numpy.typing.NDArray[numpy.int32], "[m, 1]"],
        values: typing.Annotated[
            numpy.typing.NDArray[numpy.float32], "[m, n]", "flags.c_contiguous"
        ],
        weights: typing.Annotated[numpy.typing.NDArray[numpy.float32], "[m, 1]"],
        shape: Shape,
        parameters: typing.Annotated[numpy.typing.NDArray[numpy.float32], "[m, 1]"],
        n_threads: typing.SupportsInt | typing.SupportsIndex,
    ) -> tuple[float, typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"]]: ...
    def predict(
        self,
        shape: Shape,
        parameters: typing.Annotated[numpy.typing.NDArray[numpy.float32], "[m, 1]"],
        n_threads: typing.SupportsInt | typing.SupportsIndex,
    ) -> typing.Annotated[numpy.typing.NDArray[numpy.float32], "[m, n]"]: ...
    def project(
        self,
        directions: typing.Annotated[
            numpy.typing.NDArray[numpy.float32], "[m, n]", "flags.c_contiguous"
        ],
        n_threads: typing.SupportsInt | typing.SupportsIndex,
    ) -> typing.Annotated[numpy.typing.NDArray[numpy.float32], "[m, n]"]: ...

class Rows64:
    @staticmethod
    @typing.overload
    def csr(
        n_columns: typing.SupportsInt | typing.SupportsIndex,
        row_starts: typing.Annotated[numpy.typing.NDArray[numpy.int64], "[m, 1]"],
        columns: typing.Annotated[numpy.typing.NDArray[numpy.int32], "[m, 1]"],
        values: typing.Annotated[numpy.typing.NDArray[numpy.float32], "[m, 1]"],
        scaling: Scaling,
        for_gradient: bool,
        n_threads: typing.SupportsInt | typing.SupportsIndex,
    ) -> Rows64: ...
    @staticmethod
    @typing.overload
    def csr(
        n_columns: typing.SupportsInt | typing.SupportsIndex,
        row_starts: typing.Annotated[numpy.typing.NDArray[numpy.int64], "[m, 1]"],
        columns: typing.Annotated[numpy.typing.NDArray[numpy.int32], "[m, 1]"],
        values: typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"],
        scaling: Scaling,
        for_gradient: bool,
        n_threads: typing.SupportsInt | typing.SupportsIndex,
    ) -> Rows64: ...
    @staticmethod
    @typing.overload
    def dense(x: numpy.typing.NDArray[numpy.float32], scaling: Scaling) -> Rows64: ...
    @staticmethod
    @typing.overload
    def dense(x: numpy.typing.NDArray[numpy.float64], scaling: Scaling) -> Rows64: ...
    @staticmethod
    @typing.overload
    def sparse(
        x: numpy.typing.NDArray[numpy.float32],
        scaling: Scaling,
        for_gradient: bool,
        n_threads: typing.SupportsInt | typing.SupportsIndex,
    ) -> Rows64: ...
    @staticmethod
    @typing.overload
    def sparse(
        x: numpy.typing.NDArray[numpy.float64],
        scaling: Scaling,
        for_gradient: bool,
        n_threads: typing.SupportsInt | typing.SupportsIndex,
    ) -> Rows64: ...
    def loss_and_gradient(
        self,
        loss: Loss,
        labels: typing.Annotated[numpy.typing.NDArray[numpy.int32], "[m, 1]"],
        values: typing.Annotated[
            numpy.typing.NDArray[numpy.float64], "[m, n]", "flags.c_contiguous"
        ],
        weights: typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"],
        shape: Shape,
        parameters: typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"],
        n_threads: typing.SupportsInt | typing.SupportsIndex,
    ) -> tuple[float, typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"]]: ...
    def predict(
        self,
        shape: Shape,
        parameters: typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"],
        n_threads: typing.SupportsInt | typing.SupportsIndex,
    ) -> typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"]: ...
    def project(
        self,
        directions: typing.Annotated[
            numpy.typing.NDArray[numpy.float64], "[m, n]", "flags.c_contiguous"
        ],
        n_threads: typing.SupportsInt | typing.SupportsIndex,
    ) -> typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"]: ...

class Ising:
    @typing.overload
    def __init__(
        self,
        couplings: typing.Annotated[numpy.typing.ArrayLike, numpy.float64, "[m, n]"],
        fields: typing.Annotated[numpy.typing.ArrayLike, numpy.float64, "[m, 1]"],
    ) -> None: ...
    @typing.overload
    def __init__(
        self,
        couplings: typing.Annotated[numpy.typing.ArrayLike, numpy.float64, "[m, n]"],
        fields: typing.Annotated[numpy.typing.ArrayLike, numpy.float64, "[m, 1]"],
        potential: typing.Annotated[numpy.typing.ArrayLike, numpy.float64, "[m, 1]"],
    ) -> None: ...

class ChainPlan:
    def __init__(
        self,
        burn_in: typing.SupportsInt | typing.SupportsIndex,
        n_draws: typing.SupportsInt | typing.SupportsIndex,
        thin: typing.SupportsInt | typing.SupportsIndex,
        seed: typing.SupportsInt | typing.SupportsIndex,
    ) -> None: ...

class ActiveLists:
    def __init__(
        self,
        rows: typing.Annotated[numpy.typing.NDArray[numpy.int8], "[m, n]", "flags.c_contiguous"],
    ) -> None: ...
    def gather(
        self,
        table: typing.Annotated[
            numpy.typing.NDArray[numpy.float64], "[m, n]", "flags.c_contiguous"
        ],
    ) -> typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"]: ...
    def scatter(
        self, weights: typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"]
    ) -> typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"]: ...

class Path:
    def __init__(
        self,
        base: typing.Annotated[numpy.typing.ArrayLike, numpy.float64, "[m, 1]"],
        betas: typing.Annotated[numpy.typing.ArrayLike, numpy.float64, "[m, 1]"],
        seed: typing.SupportsInt | typing.SupportsIndex,
    ) -> None: ...

class Pseudolikelihood:
    def __init__(
        self,
        rows: typing.Annotated[numpy.typing.NDArray[numpy.int8], "[m, n]", "flags.c_contiguous"],
    ) -> None: ...
    def evaluate(
        self,
        model: Ising,
        counts: typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"],
        n_threads: typing.SupportsInt | typing.SupportsIndex,
    ) -> tuple[
        float,
        typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"],
        typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"],
    ]: ...

class Series:
    def __init__(
        self,
        times: typing.Annotated[numpy.typing.ArrayLike, numpy.float64, "[m, 1]"],
        values: typing.Annotated[numpy.typing.ArrayLike, numpy.float64, "[m, 1]"],
        variances: typing.Annotated[numpy.typing.ArrayLike, numpy.float64, "[m, 1]"],
        outlier_densities: typing.Annotated[numpy.typing.ArrayLike, numpy.float64, "[m, 1]"],
        groups: typing.Annotated[numpy.typing.ArrayLike, numpy.int64, "[m, 1]"],
        n_groups: typing.SupportsInt | typing.SupportsIndex,
        least_variance: typing.SupportsFloat | typing.SupportsIndex,
        ceiling: typing.SupportsFloat | typing.SupportsIndex,
    ) -> None: ...

class SeriesModel:
    def __init__(
        self,
        degree: typing.SupportsInt | typing.SupportsIndex,
        cycles: collections.abc.Sequence[
            tuple[
                collections.abc.Sequence[typing.SupportsInt | typing.SupportsIndex],
                typing.SupportsInt | typing.SupportsIndex,
                bool,
            ]
        ],
    ) -> None: ...

class SeriesEstimate:
    @property
    def covariance(self) -> typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"]: ...
    @property
    def innovations(self) -> typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"]: ...
    @property
    def log_evidence(self) -> float: ...
    @property
    def log_likelihood(self) -> float: ...
    @property
    def n_evaluations(self) -> int: ...
    @property
    def parameters(self) -> typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"]: ...
    @property
    def state(self) -> typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"]: ...
    @property
    def state_covariance(
        self,
    ) -> typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"]: ...
    @property
    def state_derivatives(
        self,
    ) -> typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"]: ...

def adam_step(
    parameters: typing.Annotated[
        numpy.typing.NDArray[numpy.float32], "[m, n]", "flags.writeable", "flags.c_contiguous"
    ],
    means: typing.Annotated[
        numpy.typing.NDArray[numpy.float32], "[m, n]", "flags.writeable", "flags.c_contiguous"
    ],
    squares: typing.Annotated[
        numpy.typing.NDArray[numpy.float32], "[m, n]", "flags.writeable", "flags.c_contiguous"
    ],
    gradient: typing.Annotated[numpy.typing.NDArray[numpy.float32], "[m, n]", "flags.c_contiguous"],
    rates: typing.Annotated[numpy.typing.NDArray[numpy.float32], "[m, n]", "flags.c_contiguous"],
    momentum: typing.SupportsFloat | typing.SupportsIndex,
    decay: typing.SupportsFloat | typing.SupportsIndex,
) -> None: ...
def add_harmonics(
    sums: typing.Annotated[numpy.typing.NDArray[numpy.float32], "[m, 1]"],
    power: typing.Annotated[numpy.typing.NDArray[numpy.float32], "[m, 1]"],
    count: typing.SupportsInt | typing.SupportsIndex,
) -> typing.Annotated[numpy.typing.NDArray[numpy.float32], "[m, 1]"]: ...
def anneal(
    model: Ising,
    path: Path,
    rows: typing.Annotated[numpy.typing.NDArray[numpy.int8], "[m, n]", "flags.c_contiguous"],
    states: typing.Annotated[
        numpy.typing.NDArray[numpy.int8], "[m, n]", "flags.writeable", "flags.c_contiguous"
    ],
    with_means: bool,
    n_threads: typing.SupportsInt | typing.SupportsIndex,
) -> tuple[
    typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"],
    typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"],
]: ...
@typing.overload
def approximate_moments(
    machine: Machine,
    plan: MeanFieldPlan,
    with_pairs: bool,
    n_threads: typing.SupportsInt | typing.SupportsIndex,
) -> tuple: ...
@typing.overload
def approximate_moments(
    machine: SparseMachine,
    plan: MeanFieldPlan,
    with_pairs: bool,
    n_threads: typing.SupportsInt | typing.SupportsIndex,
) -> tuple: ...
def colour_graph(
    starts: typing.Annotated[numpy.typing.NDArray[numpy.int64], "[m, 1]"],
    neighbours: typing.Annotated[numpy.typing.NDArray[numpy.int32], "[m, 1]"],
) -> typing.Annotated[numpy.typing.NDArray[numpy.int32], "[m, 1]"]: ...
def column_sums(
    x: typing.Annotated[numpy.typing.NDArray[numpy.float32], "[m, n]", "flags.c_contiguous"],
) -> typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"]: ...
def direct_power(
    times: typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"],
    values: typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"],
    step: typing.SupportsFloat | typing.SupportsIndex,
    count: typing.SupportsInt | typing.SupportsIndex,
) -> typing.Annotated[numpy.typing.NDArray[numpy.float32], "[m, 1]"]: ...
def estimate_series(
    series: Series,
    model: SeriesModel,
    start: typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"],
    prior: typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]", "flags.c_contiguous"],
    max_iter: typing.SupportsInt | typing.SupportsIndex,
    tol: typing.SupportsFloat | typing.SupportsIndex,
    hopeless: typing.SupportsFloat | typing.SupportsIndex,
) -> SeriesEstimate: ...
def exact_moments(
    machine: Machine, with_pairs: bool, n_threads: typing.SupportsInt | typing.SupportsIndex
) -> tuple: ...
@typing.overload
def gibbs_moments(
    machine: Machine,
    plan: GibbsPlan,
    with_pairs: bool,
    n_threads: typing.SupportsInt | typing.SupportsIndex,
) -> tuple: ...
@typing.overload
def gibbs_moments(
    machine: SparseMachine,
    plan: GibbsPlan,
    with_pairs: bool,
    n_threads: typing.SupportsInt | typing.SupportsIndex,
) -> tuple: ...
def highest_peaks(
    power: typing.Annotated[numpy.typing.NDArray[numpy.float32], "[m, 1]"],
    step: typing.SupportsFloat | typing.SupportsIndex,
    lowest: typing.SupportsFloat | typing.SupportsIndex,
    highest: typing.SupportsFloat | typing.SupportsIndex,
    count: typing.SupportsInt | typing.SupportsIndex,
) -> list[float]: ...
def listed_moments(
    couplings: typing.Annotated[
        numpy.typing.NDArray[numpy.float64], "[m, n]", "flags.c_contiguous"
    ],
    fields: typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]", "flags.c_contiguous"],
    states: typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]", "flags.c_contiguous"],
    observed: typing.Annotated[numpy.typing.NDArray[numpy.int64], "[m, 1]"],
    counts: typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"],
    n_threads: typing.SupportsInt | typing.SupportsIndex,
) -> tuple[
    typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"],
    typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"],
    typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"],
]: ...
def locate(
    knots: typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"],
    values: typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"],
) -> typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"]: ...
def log_partition(
    machine: Machine, n_threads: typing.SupportsInt | typing.SupportsIndex
) -> typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"]: ...
def predict_networks(
    shape: NetworkShape,
    weights: typing.Annotated[numpy.typing.NDArray[numpy.float32], "[m, n]", "flags.c_contiguous"],
    positions: typing.Annotated[
        numpy.typing.NDArray[numpy.float32], "[m, n]", "flags.c_contiguous"
    ],
    n_threads: typing.SupportsInt | typing.SupportsIndex,
) -> typing.Annotated[numpy.typing.NDArray[numpy.float32], "[m, n]"]: ...
def profile_series(
    series: Series,
    model: SeriesModel,
    parameters: typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"],
    place: typing.SupportsInt | typing.SupportsIndex,
    values: typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"],
) -> typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"]: ...
def recombine(
    machine: SparseMachine,
    best: typing.Annotated[numpy.typing.NDArray[numpy.uint8], "[m, 1]", "flags.writeable"],
    others: typing.Annotated[numpy.typing.NDArray[numpy.uint8], "[m, n]", "flags.c_contiguous"],
) -> float: ...
def run_chains(
    model: Ising,
    plan: ChainPlan,
    states: typing.Annotated[
        numpy.typing.NDArray[numpy.int8], "[m, n]", "flags.writeable", "flags.c_contiguous"
    ],
    samples: typing.Annotated[
        numpy.typing.NDArray[numpy.int8], "[m, n]", "flags.writeable", "flags.c_contiguous"
    ],
    n_threads: typing.SupportsInt | typing.SupportsIndex,
) -> tuple[
    typing.Annotated[numpy.typing.NDArray[numpy.int64], "[m, n]"],
    typing.Annotated[numpy.typing.NDArray[numpy.int64], "[m, 1]"],
]: ...
def run_particles(
    couplings: typing.Annotated[
        numpy.typing.NDArray[numpy.float64], "[m, n]", "flags.c_contiguous"
    ],
    fields: typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]", "flags.c_contiguous"],
    known: typing.Annotated[numpy.typing.NDArray[numpy.int8], "[m, n]", "flags.c_contiguous"],
    plan: ParticlePlan,
    n_threads: typing.SupportsInt | typing.SupportsIndex,
) -> tuple[
    typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"],
    typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"],
    typing.Annotated[numpy.typing.NDArray[numpy.int8], "[m, n]"],
]: ...
@typing.overload
def sample(
    machine: Machine,
    plan: GibbsPlan,
    columns: typing.Annotated[numpy.typing.NDArray[numpy.int64], "[m, 1]"],
    samples: typing.Annotated[
        numpy.typing.NDArray[numpy.int8], "[m, n]", "flags.writeable", "flags.c_contiguous"
    ],
    n_threads: typing.SupportsInt | typing.SupportsIndex,
) -> None: ...
@typing.overload
def sample(
    machine: SparseMachine,
    plan: GibbsPlan,
    columns: typing.Annotated[numpy.typing.NDArray[numpy.int64], "[m, 1]"],
    samples: typing.Annotated[
        numpy.typing.NDArray[numpy.int8], "[m, n]", "flags.writeable", "flags.c_contiguous"
    ],
    n_threads: typing.SupportsInt | typing.SupportsIndex,
) -> None: ...
def smooth_states(
    series: Series,
    model: SeriesModel,
    parameters: typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"],
) -> typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"]: ...
def sum_missing(
    model: Ising,
    rows: typing.Annotated[numpy.typing.NDArray[numpy.int8], "[m, n]", "flags.c_contiguous"],
    counts: typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"],
    n_threads: typing.SupportsInt | typing.SupportsIndex,
) -> tuple[
    typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"],
    typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"],
    typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"],
    typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"],
]: ...
def temper(
    model: Ising,
    path: Path,
    n_chains: typing.SupportsInt | typing.SupportsIndex,
    burn_in: typing.SupportsInt | typing.SupportsIndex,
    thin: typing.SupportsInt | typing.SupportsIndex,
    samples: typing.Annotated[
        numpy.typing.NDArray[numpy.int8], "[m, n]", "flags.writeable", "flags.c_contiguous"
    ],
    n_threads: typing.SupportsInt | typing.SupportsIndex,
    with_slopes: bool = False,
) -> typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"]: ...
def train_networks(
    shape: NetworkShape,
    recipe: NetworkRecipe,
    positions: typing.Annotated[
        numpy.typing.NDArray[numpy.float32], "[m, n]", "flags.c_contiguous"
    ],
    targets: typing.Annotated[numpy.typing.NDArray[numpy.float32], "[m, 1]"],
    weights: typing.Annotated[numpy.typing.NDArray[numpy.float32], "[m, 1]"],
    offsets: typing.Annotated[numpy.typing.NDArray[numpy.float32], "[m, 1]"],
    loss: Loss | LabelSets,
    rows: typing.Annotated[numpy.typing.NDArray[numpy.int64], "[m, n]", "flags.c_contiguous"],
    rates: typing.Annotated[numpy.typing.NDArray[numpy.float32], "[m, 1]"],
    seeds: typing.Annotated[numpy.typing.NDArray[numpy.uint32], "[m, 1]"],
    state: typing.Annotated[
        numpy.typing.NDArray[numpy.float32], "[m, n]", "flags.writeable", "flags.c_contiguous"
    ],
    n_threads: typing.SupportsInt | typing.SupportsIndex,
) -> None: ...

LEAST_CYCLES: float = 2.0
MOST_ENUMERATED_UNITS: int = 30
VECTOR_BITS: int = 128
