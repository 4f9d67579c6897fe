"""Compares the product's code with float64 NumPy transcriptions of the equations.

A `Check` builds small seeded inputs, runs the product's code on MXNet's current context and returns an `Outcome`.
`compare_graph` is for anything with gradients, `compare_scores` for a ranker, and `compare_arrays` for NumPy code.
A reference shares no code with what it checks.
"""

from __future__ import annotations

import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from here_gluon.models.base import Model
from here_gluon.models.nn.parameters import get_named_parameters
from here_gluon.models.nn.static_graph import StaticGraph, flatten_tree, to_device, unflatten_tree
from here_gluon.runtime import HybridBlock, autograd, mx, nd

TOLERANCE = 1e-4  # float32 against float64, in sums of a few hundred terms.
FINITE_DIFFERENCE_STEP = 1e-7  # Small enough that it seldom crosses a ReLU's kink.
DIRECTION_COUNT = 2  # Per parameter.

Values = dict[str, np.ndarray]
Owner = TypeVar("Owner", bound=HybridBlock)


class Outcome(NamedTuple):
    """Largest differences from the reference. None is a column that does not apply."""

    eager: float | None = None
    hybridized: float | None = None
    gradient: float | None = None
    fault: str = ""  # A mismatch that no number expresses, or where the largest one lies.

    @property
    def passed(self) -> bool:
        """Whether there is no fault, and every error is within TOLERANCE."""
        return not self.fault and all(x is None or x <= TOLERANCE for x in self[:3])


class Check(NamedTuple):
    """A row of the table."""

    name: str  # "Eq. 2, highway"
    reading: str  # "as printed", or numbers in docs/paper.md: "reading 3", "readings B1, B2" (baselines), "J1" (JMAN)
    code: Any  # The class or function that the row points at.
    measure: Callable[[], Outcome]


def sample_normal(seed: int, *shape: int) -> np.ndarray:
    """Return seeded standard normal float32 values."""
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def get_float64_weights(owner: HybridBlock) -> Values:
    """Return the parameters by attribute path."""
    return {name: p.data().asnumpy().astype(np.float64) for name, p in get_named_parameters(owner).items()}


def randomize_parameters[Owner: HybridBlock](owner: Owner, seed: int = 0) -> Owner:
    """Initialize a block or model with every parameter random: a bias of 0 or a gain of 1 would hide faults."""
    if isinstance(owner, Model):
        owner.initialize_parameters(seed, [mx.current_context()])
    else:
        owner.initialize(mx.init.Zero())
    for name, parameter in get_named_parameters(owner).items():
        if name != "words.table":  # Tuned vectors keep the given values, and the zero row for padding.
            scale = np.prod(parameter.shape[1:]) ** -0.5 if len(parameter.shape) > 1 else 0.5
            parameter.set_data(nd.array(scale * sample_normal(zlib.crc32(name.encode()) + seed, *parameter.shape)))
    return owner


def compute_max_error(actual: Any, expected: Any) -> float:
    """Return the largest difference: absolute, or relative where the expected value exceeds 1. NaN is infinite."""
    actual, expected = np.asarray(actual, np.float64), np.asarray(expected, np.float64)
    if actual.shape != expected.shape or not expected.size:
        raise ValueError(f"the shape is {actual.shape}, and the reference's is {expected.shape}")
    differences = np.abs(actual - expected) / np.maximum(np.abs(expected), 1)
    return float(differences.max()) if np.isfinite(differences).all() else np.inf


def compare_arrays(actual: Any, expected: Any) -> Outcome:
    """Compare the output of code that has no graph."""
    return Outcome(eager=compute_max_error(actual, expected))


def merge_outcomes(*outcomes: Outcome) -> Outcome:
    """Combine several cases into one row with their largest errors."""
    eager, hybridized, gradient, faults = zip(*outcomes, strict=True)
    max_error = [max((x for x in column if x is not None), default=None) for column in (eager, hybridized, gradient)]
    return Outcome(max_error[0], max_error[1], max_error[2], "; ".join(dict.fromkeys(filter(None, faults))))


def compare_scores(model: Model, scores: Callable[[], Any], expected: Any) -> Outcome:
    """Calls `scores()` with the model's graphs eager, then hybridized. It should build its ranker anew."""
    errors = []
    was_hybridized = model.executor.is_hybridized
    try:
        for model.executor.is_hybridized in (False, True):
            errors.append(compute_max_error(scores(), expected))
    finally:
        model.executor.is_hybridized = was_hybridized
    return Outcome(errors[0], errors[1])


def _get_unpadded_slice(shape: Sequence[int]) -> tuple[slice, ...]:
    return tuple(map(slice, shape))


def _compute_directional_derivatives(
    compute_objective: Callable[[Values], float], values: Values, names: Sequence[str]
) -> list[tuple[str, Any, float]]:
    """Central differences of `compute_objective` along random directions, one name at a time."""
    rng = np.random.default_rng(0)
    derivatives = []
    for name in names:
        for direction in rng.standard_normal((DIRECTION_COUNT, *values[name].shape)):
            forward_value, backward_value = (
                compute_objective(values | {name: values[name] + step * direction})
                for step in (FINITE_DIFFERENCE_STEP, -FINITE_DIFFERENCE_STEP)
            )
            derivatives.append((name, direction, (forward_value - backward_value) / (2 * FINITE_DIFFERENCE_STEP)))
    return derivatives


def compare_graph(
    owner: HybridBlock,
    forward: Callable[..., Any],
    inputs: Sequence[Any],
    reference: Callable[[Values], Any],
    variables: Mapping[str, np.ndarray] | None = None,
) -> Outcome:
    """Runs `forward(F, *inputs)` eagerly and as a static graph, and checks its values and its gradients.

    owner: the block or model whose parameters `forward` reads, from `randomize_parameters`
    inputs: nested tuples of NumPy arrays; for a model also WordRows, so a batch goes in as it is
    reference: takes the parameters (named as by `get_named_parameters`) and the `variables`, in float64. It returns an
        array, or a tuple with one for each output of `forward`; a loss may be a float. Where an output is larger,
        the rest of each axis is treated as padding.
    variables: names for those arrays of `inputs` (the same objects) whose gradients are checked too

    MXNet's gradient of a random weighted sum of the outputs is compared with finite differences of the reference,
    for every parameter and variable.
    """
    variables = variables or {}
    values = get_float64_weights(owner) | {name: array.astype(np.float64) for name, array in variables.items()}
    parameters = {name: p for name, p in get_named_parameters(owner).items() if p.grad_req != "null"}

    def compute_reference_outputs(values: Values) -> list[np.ndarray]:
        outputs = reference(values)
        return [np.atleast_1d(output) for output in (outputs if isinstance(outputs, tuple) else (outputs,))]

    expected = compute_reference_outputs(values)
    output_weights = [sample_normal(index, *output.shape) for index, output in enumerate(expected)]

    def compute_objective(values: Values) -> float:
        return sum(
            float((weights * output).sum())
            for weights, output in zip(output_weights, compute_reference_outputs(values), strict=True)
        )

    derivatives = _compute_directional_derivatives(compute_objective, values, [*parameters, *variables])

    def measure_errors(hybridize: bool) -> Outcome:
        graph = StaticGraph(owner, forward, hybridize)
        tensors = {id(x): to_device(x, mx.current_context()) for x in flatten_tree(inputs) if isinstance(x, np.ndarray)}
        for array in variables.values():
            tensors[id(array)].attach_grad()
        for parameter in parameters.values():
            parameter.zero_grad()

        def run_forward() -> tuple[list[Any], float]:
            loaded_inputs = unflatten_tree(tuple(inputs), (tensors.get(id(x), x) for x in flatten_tree(inputs)))
            outputs = flatten_tree(
                graph.run(
                    *(owner.executor.load_to_devices([loaded_inputs])[0] if isinstance(owner, Model) else loaded_inputs)
                )
            )
            pairs = zip(outputs, expected, strict=True)
            return outputs, max(
                compute_max_error(output.asnumpy()[_get_unpadded_slice(x.shape)], x) for output, x in pairs
            )

        _, inference_error = run_forward()  # MXNet has other kernels for training.
        with autograd.record():
            outputs, training_error = run_forward()
        max_error = max(inference_error, training_error)
        gradient = None
        fault = ""
        if derivatives:
            head_gradients = [np.zeros(output.shape, np.float32) for output in outputs]
            for head_gradient, weights in zip(head_gradients, output_weights, strict=True):
                head_gradient[_get_unpadded_slice(weights.shape)] = weights
            autograd.backward(outputs, [nd.array(head_gradient) for head_gradient in head_gradients])
            gradients = {name: parameter.grad().asnumpy() for name, parameter in parameters.items()}
            gradients |= {name: tensors[id(array)].grad.asnumpy() for name, array in variables.items()}
            scales = {name: max(float(np.linalg.norm(g)), 1) for name, g in gradients.items()}
            gradient, name = max(
                (compute_max_error((gradients[name] * direction).sum() / scales[name], derivative / scales[name]), name)
                for name, direction, derivative in derivatives
            )
            fault = f"the gradient of {name}" if gradient > TOLERANCE >= max_error else ""
        return Outcome(None, max_error, gradient, fault) if hybridize else Outcome(max_error, None, gradient, fault)

    return merge_outcomes(measure_errors(False), measure_errors(True))
