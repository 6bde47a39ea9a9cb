"""Adam with a one-cycle schedule. An epoch is one call to the kernel for each block of rows."""

from dataclasses import dataclass, replace

import numpy as np

from shoal._checks import Array
from shoal.fourier.kernels.on_gpu import rows_on_gpu
from shoal.fourier.kernels.passes import Targets
from shoal.fourier.kernels.perturbed import Perturbation, PerturbedRows
from shoal.fourier.kernels.scaling import Scaling
from shoal.fourier.network import Network, Shape
from shoal.fourier.settings import Schedule
from shoal.fourier.training.monitor import Monitor
from shoal.fourier.training.neighbours import Neighbours
from shoal.fourier.training.objective import Objective
from shoal.gpu.network import Epoch
from shoal.losses import Loss
from shoal.optimize.history import Result, Stopping, recording
from shoal.optimize.journal import RunState
from shoal.rows.base import Block
from shoal.tables.frames import Matrix

_MOMENTUM, _DECAY = 0.9, 0.99
_WARM_UP = 0.15  # the share of the steps over which the rate rises. It then falls to zero.
# The rows of the matrix that the kernel works on. Each is as long as the network's parameters.
_WEIGHTS, _MEAN_GRADIENT, _MEAN_SQUARE, _GAINS, _PENALTIES = range(5)
_CHANGING = slice(_WEIGHTS, _GAINS)


@dataclass(frozen=True)
class _Epoch:
    """What every block needs to know about the present epoch."""

    shape: Shape
    loss: Loss
    scaling: Scaling
    perturbation: Perturbation
    schedule: Schedule
    n_steps: int  # in one epoch
    on_gpu: bool

    def rates(self, steps: Array) -> Array:
        """For these steps of the whole run, counted from 1, with Adam's correction for bias."""
        progress = steps / (self.schedule.n_epochs * self.n_steps + 1)
        cycle = np.interp(progress, [0, _WARM_UP, 1], [0, 1, 0])
        return self.schedule.rate * cycle * np.sqrt(1 - _DECAY**steps) / (1 - _MOMENTUM**steps)


@dataclass
class _Progress:
    """What passes from one block to the next."""

    state: Array
    rng: np.random.Generator
    n_steps_done: int
    summed_loss: float = 0.0


def train(
    objective: Objective,
    start: Network,
    schedule: Schedule,
    *,
    stopping: Stopping,
    monitor: Monitor,
    rng: np.random.Generator,
) -> tuple[Network, Result]:
    """A recorded loss is the mean over its epoch's batches, and its gradient is Adam's mean."""
    data, shape, journal = objective.data, objective.shape, stopping.journal
    rows = data.rows.mixed(rng)  # Blocks are visited in turn, so none may differ from the others.
    n_used, n_steps = rows.sum(_count_rows_and_steps, schedule.batch_size)
    state = _initial_state(objective, start, n_used)
    centred = Scaling(data.statistics.mean, data.scaling.factor)

    def current_network() -> Network:
        network = Network(shape, state[_WEIGHTS].copy())
        network.phases -= network.frequencies @ data.centre
        return network

    reason, loss = "epochs", np.nan
    with recording(replace(stopping, journal=None)) as recorder:

        def saved_state() -> RunState:
            random_state = rng.bit_generator.state
            # A run that is over keeps only its weights, as a search may leave dozens of them.
            is_over = len(recorder.history) > schedule.n_epochs
            kept = state[: _WEIGHTS + 1].copy() if is_over else state[_CHANGING]
            return [reason, loss, kept, recorder.state(), random_state, monitor.state()]

        penalties = objective.penalties
        purpose = penalties.frequency, penalties.amplitude, schedule.n_epochs
        if journal and (saved := journal.begin(start.parameters, purpose)):
            reason, loss, saved_rows, steps, rng.bit_generator.state, monitor_state = saved
            state[: len(saved_rows)] = saved_rows
            recorder.restore(steps)
            monitor.restore(monitor_state, shape)
            if not monitor.is_out_of_patience:  # A run that the user's callback stopped goes on.
                reason = "epochs"
        else:
            monitor.observe(current_network)
            recorder.add(loss, state[_MEAN_GRADIENT], 0)

        n_epochs_done = len(recorder.history) - 1
        while reason == "epochs" and n_epochs_done < schedule.n_epochs:
            # Given the gradient through the margin's step, Adam soon learns to mislead that step.
            perturbation = replace(objective.perturbation.redrawn(rng), is_step_constant=True)
            epoch = _Epoch(shape, data.loss, centred, perturbation, schedule, n_steps, data.on_gpu)
            (progress,) = rows.fold(
                _run_block, [_Progress(state, rng, n_epochs_done * n_steps)], epoch
            )
            state[:], rng.bit_generator.state = progress.state, progress.rng.bit_generator.state
            if not np.isfinite(progress.summed_loss) or not np.isfinite(state[_WEIGHTS]).all():
                raise ValueError("Adam met non-finite values. Lower the learning_rate.")
            ridge = state[_PENALTIES] @ state[_WEIGHTS].astype(float) ** 2 / 2
            loss = float(progress.summed_loss + ridge * n_used) / data.n_rows
            n_epochs_done += 1
            monitor.observe(current_network)
            asked_to_stop = recorder.add(loss, state[_MEAN_GRADIENT], n_epochs_done)
            if asked_to_stop or monitor.is_out_of_patience:
                reason = "callback"
            if journal:
                is_final = reason != "epochs" or n_epochs_done == schedule.n_epochs
                journal.offer(saved_state, is_final=is_final)
    result = Result(
        x=state[_WEIGHTS],
        loss=loss,
        gradient=state[_MEAN_GRADIENT],
        stop_reason=reason,
        n_evaluations=n_epochs_done,
        history=recorder.history,
    )
    return current_network(), result


def _initial_state(objective: Objective, start: Network, n_used: int) -> Array:
    """Adam sees centred inputs. `n_used` counts the rows that have weight."""
    data, shape = objective.data, objective.shape
    state = np.zeros((5, shape.n_parameters), data.dtype)
    weights = Network(shape, state[_WEIGHTS])
    weights.parameters[:] = start.parameters
    weights.phases += start.frequencies @ data.centre

    gains = Network(shape, state[_GAINS])
    gains.parameters[:] = 1
    gains.frequencies[:] = _input_gains(data.variances)
    if objective.is_active is not None:
        gains.amplitudes[:] = objective.is_active

    penalties = Network(shape, state[_PENALTIES])
    penalties.frequencies[:] = objective.penalties.frequency / data.total_weight
    penalties.amplitudes[:] = objective.penalties.amplitude / data.total_weight
    penalties.output_weights[:] = objective.penalties.amplitude / data.total_weight
    if n_used < data.n_rows:  # The rows that are left out had a share in the mean weight.
        penalties.parameters *= data.n_rows / n_used
    return state


def _input_gains(variances: Array) -> Array:
    """Each input's step size. A step moves a cosine's argument alike for any number of inputs."""
    total = variances.sum() or 1.0
    n_varying = max(int(np.count_nonzero(variances)), 1)
    damping = (variances * n_varying / total + 0.1) ** -0.25
    size = min(np.sqrt(n_varying), 8, 64 / np.sqrt(n_varying))
    return (variances > 0) * damping * size / np.sqrt(total)


def _used_rows(block: Block) -> Array:
    return np.arange(len(block)) if block.weights is None else np.flatnonzero(block.weights)


def _count_rows_and_steps(block: Block, batch_size: int) -> tuple[int, int]:
    n_used = len(_used_rows(block))
    return n_used, -(-n_used // batch_size)


def _run_block(block: Block, progress: _Progress, epoch: _Epoch) -> _Progress:
    """Takes a step for each batch of the block's rows, in a new random order."""
    dtype, targets = progress.state.dtype, Targets(epoch.loss, block.y, block.weights)

    def prepare(X: Matrix) -> PerturbedRows:
        return PerturbedRows(X, epoch.scaling, dtype, block.n_threads, targets)

    batch_size = epoch.schedule.batch_size
    order = progress.rng.permutation(_used_rows(block))
    n_steps = -(-len(order) // batch_size)
    rates = epoch.rates(progress.n_steps_done + np.arange(1, n_steps + 1))
    batches = Epoch(order, batch_size, rates, np.full(n_steps, _MOMENTUM), _DECAY)
    own_noise = epoch.perturbation.in_block(block.number)
    run, jitter = (epoch.shape, own_noise, batches, progress.state), None
    if size := epoch.schedule.neighbour_noise:
        neighbours = block.cached(
            "neighbours", lambda: Neighbours(block, _used_rows(block), epoch.scaling.factor, dtype)
        )
        jitter = neighbours.draw(size, progress.rng)
    if epoch.on_gpu:
        on_card = block.cached("adam on gpu", lambda: rows_on_gpu(block.X, epoch.scaling, targets))
        progress.summed_loss += on_card.run_adam(*run, jitter)
    elif jitter:
        progress.summed_loss += prepare(neighbours.jittered(*jitter)).run_adam(*run)
    else:
        progress.summed_loss += block.cached("adam", lambda: prepare(block.X)).run_adam(*run)
    progress.n_steps_done += n_steps
    return progress
