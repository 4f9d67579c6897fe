"""The training loop of every model.

Every random draw derives from (seed, epoch, step), so a resumed run ends with the weights of an uninterrupted one.
"""

import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from here_gluon.corpus.corpus import VALID
from here_gluon.dataset.dataset import Dataset
from here_gluon.errors import UserError
from here_gluon.evaluation.rankings import rank_questions
from here_gluon.models.base import Model
from here_gluon.models.nn.parameters import get_named_parameters, get_state_dict, load_state_dict
from here_gluon.models.sampling import BatchSampler
from here_gluon.models.stopping import EpochDecision, History
from here_gluon.system.allocator import disable_mmap_allocation
from here_gluon.system.progress import track_progress
from here_gluon.training.checkpoint import Checkpoint, load_checkpoint, save_checkpoint
from here_gluon.training.consistency import validate_ranker
from here_gluon.training.optimizer import Optimizer

log = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 60  # Within an epoch. There is also a checkpoint at the end of each epoch.
LOSS_CHECK_INTERVAL = 16  # In steps. Reading the loss synchronizes a GPU.
PREPARE, ORDER, STEP, FINISH = range(4)  # Ids of independent random streams.

type EpochCallback = Callable[[History], None]


def build_shards(model: Model, data: Dataset, examples: Any, rng: np.random.Generator) -> list[Any]:
    """Split `examples` into one batch per device."""
    shard_count = min(len(model.executor.contexts), len(examples[0]))
    columns = (np.array_split(column, shard_count) for column in examples)
    return [model.batch(data, type(examples)(*shard), rng) for shard in zip(*columns, strict=True)]


def compute_validation_metrics(model: Model, data: Dataset) -> dict[str, Any]:
    """Return `valid_F1`, which is None without validation questions, and the model's own metrics."""
    evaluation_set = data.get_evaluation_set(
        VALID, model.settings.valid_questions, model.get_validation_protocols(data)
    )
    if not len(evaluation_set.rows):
        return {"valid_F1": None}
    metrics = rank_questions(model, model.ranker(data.topics), data.topics, evaluation_set).compute_metrics()
    scores = [metrics[protocol]["F1"] for protocol in ("zero_shot", "generalized") if metrics[protocol]]
    return {"valid_F1": float(np.mean(scores)), **model.compute_validation_metrics(data)}


def _create_divergence_error(quantity: str, state: Checkpoint, epoch: int) -> UserError:
    return UserError(
        f"Non-finite {quantity} (NaN or infinite) in epoch {epoch} with learning_rate={state.learning_rate:g}. "
        "Lower `learning_rate`, or check the scale of the vectors in `--vectors`."
    )


def _prefetch_batches(build_batch: Callable[[int], Any], steps: range) -> Iterator[Any]:
    """Yield each step's batch, built in another thread while the previous step runs."""
    with ThreadPoolExecutor(1) as executor:
        futures = chain((executor.submit(build_batch, step) for step in steps), [None])
        yield from (future.result() for future, _ in pairwise(futures) if future)


@disable_mmap_allocation()
def _train_epoch(
    optimizer: Optimizer,
    data: Dataset,
    sampler: BatchSampler,
    seed: int,
    state: Checkpoint,
    save_state: Callable[[], None],
) -> None:
    """Run the remaining steps of the current epoch of `state`."""
    epoch = len(state.history) + 1
    losses = []
    saved_at = counted_at = time.perf_counter()

    def build_batch(step: int) -> tuple[Sequence[Any], int]:
        rng = np.random.default_rng([seed, STEP, epoch, step])
        examples = sampler.sample_batch(step, rng)
        shards = build_shards(optimizer.model, data, examples, rng)
        return optimizer.model.executor.prefetch_to_devices(shards), len(examples[0])

    batches = _prefetch_batches(build_batch, range(state.step, len(sampler)))
    progress = track_progress(batches, f"epoch {epoch}", "steps", initial=state.step, total=len(sampler))
    for shards, example_count in progress:
        losses.append(optimizer.step(shards, example_count))
        state.step += 1
        state.total_steps += 1
        state.example_count += example_count
        if state.step % LOSS_CHECK_INTERVAL and state.step < len(sampler):
            continue
        state.loss += sum(float(loss.asscalar()) for loss in losses)
        losses.clear()
        if not math.isfinite(state.loss):
            raise _create_divergence_error("loss", state, epoch)
        progress.set_postfix_str(f"loss {state.loss / state.example_count:.4f}", refresh=False)
        now = time.perf_counter()
        state.seconds += now - counted_at
        counted_at = now
        if now - saved_at > CHECKPOINT_SECONDS:
            save_state()
            saved_at = time.perf_counter()


def _build_epoch_record(model: Model, data: Dataset, state: Checkpoint) -> dict[str, Any]:
    start = time.perf_counter()
    metrics = compute_validation_metrics(model, data)
    record = {
        "epoch": len(state.history) + 1,
        "loss": state.loss / state.example_count,
        **metrics,
        "learning_rate": state.learning_rate,
        "examples": state.example_count,
        "seconds": state.seconds,
        "valid_seconds": time.perf_counter() - start,
    }
    summary = ", ".join(f"{name.replace('_', ' ')} {value:.4f}" for name, value in metrics.items() if value is not None)
    rate = f"{state.example_count / state.seconds:,.0f} examples/s"
    log.info("epoch %d: loss %.4f, %s (%s)", record["epoch"], record["loss"], summary or "no validation", rate)
    return record


def fit_model(
    model: Model,
    data: Dataset,
    seed: int,
    checkpoint_path: Path,
    learning_rate_schedule: list[float] | None = None,
    on_epoch: EpochCallback | None = None,
) -> Checkpoint:
    """Train an initialized model, resuming from `checkpoint_path` if it exists, and load its best weights.

    `learning_rate_schedule` has one rate per epoch and replaces the stopping policy; a refit on all data uses it.
    """
    is_trainable = model.is_trainable(model.settings)
    if is_trainable and model.requires_labels and not len(data.train_rows):
        raise UserError("No training question has a seen topic. To tag from topics alone, use --model here-plus.")
    model.fit_before_training(data, np.random.default_rng([seed, PREPARE]))
    if not is_trainable or not len(data.train_rows):
        return Checkpoint(0.0)
    validate_ranker(model, data)  # Also now, since correcting the ranker afterwards would discard the run.
    state = load_checkpoint(checkpoint_path, get_named_parameters(model)) or Checkpoint(model.settings.learning_rate)
    if state.total_steps:
        log.info("Resuming at epoch %d, step %d", len(state.history) + 1, state.step)
        load_state_dict(model, state.weights)
    optimizer = Optimizer(model, state.total_steps, state.adam_moments)

    def save_state() -> None:
        state.weights = get_state_dict(model)
        # A step's loss precedes its update, so a finite loss does not imply finite weights.
        if not all(np.isfinite(array).all() for array in state.weights.values()):
            raise _create_divergence_error("weights", state, epoch)
        state.adam_moments = optimizer.get_moments()
        save_checkpoint(state, checkpoint_path)

    while not state.is_stopped:
        epoch = len(state.history) + 1
        sampler = model.create_batch_sampler(data, np.random.default_rng([seed, ORDER, epoch]))
        optimizer.trainer.set_learning_rate(state.learning_rate)
        _train_epoch(optimizer, data, sampler, seed, state, save_state)
        state.history.append(_build_epoch_record(model, data, state))
        if schedule := learning_rate_schedule:
            decision = EpochDecision(True, epoch == len(schedule), schedule[epoch % len(schedule)])
        else:
            decision = model.stopping_policy(state.history, model.settings, len(sampler))
        state.is_stopped = decision.should_stop
        state.learning_rate = decision.learning_rate
        if decision.is_best:
            state.best_weights = get_state_dict(model)
            state.best_epoch = epoch
        state.reset_epoch_counters()
        save_state()
        if on_epoch:
            on_epoch(state.history)
    load_state_dict(model, state.best_weights)
    model.fit_after_training(data, np.random.default_rng([seed, FINISH]))
    validate_ranker(model, data)
    return state
