"""The reranker's heads: small networks from a pair's features to the logit of its probability."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from here_gluon.models.nn.layers import Block, CrossEntropy, apply_linear
from here_gluon.models.nn.static_graph import StaticGraph, to_device
from here_gluon.models.plus.first_stage import Features
from here_gluon.models.plus.settings import PlusSettings
from here_gluon.models.plus.stored_state import Arrays
from here_gluon.models.plus.vectorizer import split_rows
from here_gluon.runtime import Ops, Tensor, autograd, gluon, mx, nd
from here_gluon.system.progress import track_progress

# A linear model that is the whole head in a cold start. Training adds a network that weight decay pulls toward zero.
PRIOR_WEIGHTS = {
    "spelling.name": 2.0,
    "spelling.cover": 2.5,
    "spelling.description": 4.0,
    "meaning.description": 0.5,
    "meaning.very_near_words": 0.5,
    "encoder.name": 2.0,
    "encoder.description": 3.0,
    "relatives.parents_name": 1.0,
    "relatives.children_name": 0.5,
    "relatives.children": 0.1,
    "mentions.count": 0.1,
    "memory.score": 4.0,
}
PRIOR_BIAS = -6.5
ENCODER_PRIOR_BIAS = -2.0  # Offsets the encoder's cosines, which are positive even for unrelated texts.
PRIOR_STRENGTH = 15.0  # Relative to the loss summed over all pairs, so it fades as a corpus grows.
BATCH_SIZE = 1024
LEARNING_RATE = 0.01
STEPS_PER_POSITIVE = 0.04
STEP_COUNT_RANGE = (300, 4000)
WARM_UP_FRACTION = 0.15
WARM_UP_IMPORTANCE = 0.2  # Of a negative pair. A positive one has 1.
MIN_IMPORTANCE = 0.01
STATISTICS_SAMPLE_SIZE = 50_000
SCORING_BATCH_SIZE = 8192
STORED_WEIGHTS = ("W", "w", "A", "prior")
SECOND_LAYER_WEIGHT = "V"  # Heads of release 0.1 have one hidden layer.


class Head(Block):
    """s = prior · x + w · h, where x is a pair's features and a 1, and h = tanh(W A x) + relu(V tanh(W A x))."""

    def __init__(self, feature_names: Sequence[str], weights: Mapping[str, np.ndarray]) -> None:
        super().__init__()
        self.feature_names = list(feature_names)
        self.hidden_size = len(weights["W"])
        self.cross_entropy = CrossEntropy()
        for name, array in weights.items():
            initializer = mx.init.Constant(to_device(array, mx.cpu()))
            is_learned = name not in ("A", "prior")
            setattr(self, name, self.params.get(name, shape=array.shape, init=initializer, differentiable=is_learned))
        self.initialize(ctx=mx.cpu())
        self.hybridize()

    @classmethod
    def from_arrays(cls, arrays: Arrays, prefix: str, has_second_layer: bool) -> Head:
        """The inverse of `to_arrays`."""
        names = STORED_WEIGHTS + (SECOND_LAYER_WEIGHT,) * has_second_layer
        return cls(arrays[f"{prefix}names"].tolist(), {name: arrays[prefix + name] for name in names})

    def to_arrays(self, prefix: str) -> dict[str, np.ndarray]:
        """Return the weights and the feature names by stored key."""
        arrays = {prefix + name: parameter.data().asnumpy() for name, parameter in self._reg_params.items()}
        return arrays | {f"{prefix}names": np.array(self.feature_names)}

    def hybrid_forward(
        self, F: Ops, x: Tensor, W: Tensor, w: Tensor, A: Tensor, prior: Tensor, V: Tensor | None = None
    ) -> Tensor:
        """x (pairs, features + 1) -> s (pairs,). tanh bounds the effect of unusual features."""
        hidden = F.Activation(apply_linear(F, x, F.dot(W, F.BlockGrad(A)), self.hidden_size), act_type="tanh")
        if V is not None:
            hidden = hidden + F.Activation(apply_linear(F, hidden, V, self.hidden_size), act_type="relu")
        return F.reshape(F.BlockGrad(apply_linear(F, x, prior, 1)) + apply_linear(F, hidden, w, 1), shape=(-1,))

    def compute_loss(self, F: Ops, x: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
        """Return the weighted cross-entropy, summed over the pairs."""
        return self.cross_entropy(self(F.BlockGrad(x)), labels, weights)

    def score_pairs(self, features: Features, pair_indices: np.ndarray) -> np.ndarray:
        """Return the logits of these pairs."""
        logits = np.empty(len(pair_indices), np.float32)
        for start in range(0, len(logits), SCORING_BATCH_SIZE):
            batch = pair_indices[start : start + SCORING_BATCH_SIZE]
            x = np.ones((len(self.feature_names) + 1, len(batch)), np.float32)
            for row, name in enumerate(self.feature_names):
                x[row] = features[name][batch]
            logits[start : start + len(batch)] = self(nd.from_numpy(x.T.copy())).asnumpy()
        return logits


@dataclass(frozen=True)
class Heads:
    """Not a block, so that Gluon does not register the heads as children of the model and train them again."""

    seen: Head
    unseen: Head


def _fit_standardizer(x: np.ndarray) -> np.ndarray:
    """Return A, such that A [x; 1] is centered and nearly uncorrelated. A constant feature has no effect."""
    mean = x.mean(axis=1, dtype=np.float64)
    deviation = x.std(axis=1, dtype=np.float64)
    scale = (deviation > 1e-5) / np.maximum(deviation, 1e-5)
    standardized = (x - mean[:, None]) * scale[:, None]
    variances, axes = np.linalg.eigh(standardized @ standardized.T / x.shape[1])
    A = (axes * (variances > 1e-4) / np.sqrt(np.abs(variances) + 0.3)).T * scale
    return np.block([[A, -(A @ mean)[:, None]], [np.zeros(len(x)), 1]])


def create_prior_head(settings: PlusSettings) -> Head:
    """Return the head of a cold start, whose network is zero."""
    excluded_groups = {*settings.without, *([] if settings.encoder else ["encoder"])}
    names = [name for name in PRIOR_WEIGHTS if name.split(".")[0] not in excluded_groups]
    size = len(names) + 1
    bias = PRIOR_BIAS + (ENCODER_PRIOR_BIAS if settings.encoder else 0)
    prior = np.array([[*(PRIOR_WEIGHTS[name] for name in names), bias]])
    zeros = {"W": (1, size), "V": (1, 1), "w": (1, 1), "A": (size, size)}
    return Head(names, {name: np.zeros(shape) for name, shape in zeros.items()} | {"prior": prior})


def _initialize_head(
    feature_names: list[str],
    x: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    hidden_size: int,
    rng: np.random.Generator,
) -> Head:
    """Return a head near the prior, with the mean probability of a sample x (pairs, features + 1)."""
    from scipy.optimize import brentq  # Slow to import, and tagging does not need it.

    prior = np.array([*(PRIOR_WEIGHTS.get(name, 0) for name in feature_names), 0], np.float32)
    prior_logits = prior @ x.T
    weights = weights.astype(np.float64)
    positive_rate = (weights @ labels + 0.5) / (weights.sum() + 1)
    prior[-1] = brentq(lambda bias: np.average(expit(prior_logits + bias), weights=weights) - positive_rate, -99, 99)
    initial_weights = {
        "W": rng.normal(0, len(prior) ** -0.5, (hidden_size, len(prior))),
        "V": rng.normal(0, hidden_size**-0.5, (hidden_size, hidden_size)),
        "w": rng.normal(0, 0.02, (1, hidden_size)),
    }
    return Head(feature_names, initial_weights | {"A": _fit_standardizer(x.T[:-1]), "prior": prior[None]})


def fit_head(
    features: np.ndarray,
    columns: Mapping[str, int],
    labels: np.ndarray,
    weights: np.ndarray,
    settings: PlusSettings,
    rng: np.random.Generator,
) -> Head:
    """Minimize the weighted cross-entropy over the named `columns` of `features` (pairs, all features)."""
    column_indices = np.array([*columns.values(), 0])

    def gather_inputs(batch: np.ndarray) -> np.ndarray:
        x = features.take(batch, axis=0).take(column_indices, axis=1).astype(np.float32, copy=False)
        x[:, -1] = 1
        return x

    pairs = np.flatnonzero(weights)
    sample = rng.permutation(pairs)[:STATISTICS_SAMPLE_SIZE]
    head = _initialize_head(list(columns), gather_inputs(sample), labels[sample], weights[sample], settings.hidden, rng)
    step_count = settings.head_steps or int(np.clip(STEPS_PER_POSITIVE * labels.sum(), *STEP_COUNT_RANGE))
    schedule = mx.lr_scheduler.PolyScheduler(step_count, LEARNING_RATE, pwr=1)
    options = {"learning_rate": LEARNING_RATE, "lr_scheduler": schedule, "wd": PRIOR_STRENGTH / len(pairs)}
    trainer = gluon.Trainer([head.W, head.V, head.w], "adam", options)
    graph = StaticGraph(head, head.compute_loss)
    batch_size = min(BATCH_SIZE, len(pairs))

    def run_steps(count: int, negative_importance: np.ndarray | float) -> None:
        """Sample pairs in proportion to their importance, and divide their weights by it."""
        importance = np.where(labels[pairs] > 0, 1, negative_importance)
        corrected_weights = (weights[pairs] * importance.mean() / importance).astype(np.float32)
        draw_counts = rng.multinomial(count * batch_size, importance / importance.sum())
        draws = rng.permutation(np.repeat(np.arange(len(pairs)), draw_counts)).reshape(count, batch_size)
        for indices in track_progress(draws, "reranker", "steps"):
            inputs = (gather_inputs(pairs[indices]), labels[pairs[indices]], corrected_weights[indices])
            with autograd.record():
                loss = graph.run(*(to_device(array, mx.cpu()) for array in inputs))
            loss.backward()
            trainer.step(batch_size)

    # Most pairs are easy negatives, so after a warm-up they are sampled by their predicted probability.
    warm_up_count = int(WARM_UP_FRACTION * step_count)
    run_steps(warm_up_count, WARM_UP_IMPORTANCE)
    logits = [head(nd.from_numpy(gather_inputs(chunk))).asnumpy() for chunk in split_rows(pairs, SCORING_BATCH_SIZE)]
    expected_losses = expit(np.concatenate(logits, dtype=np.float64)) * weights[pairs]
    run_steps(step_count - warm_up_count, np.sqrt(expected_losses).clip(MIN_IMPORTANCE, 1))
    return head
