"""One Adam step on one or several devices, with a state that can be saved without pickle."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from here_gluon.models.base import Model
from here_gluon.models.nn.kernels.custom_operator import defer_signals
from here_gluon.models.nn.parameters import get_named_parameters
from here_gluon.models.nn.static_graph import to_device
from here_gluon.runtime import Tensor, autograd, gluon


class Optimizer:
    def __init__(self, model: Model, completed_steps: int, moments: dict[str, np.ndarray]) -> None:
        """`moments` come from `get_moments`, and are empty before the first step."""
        self.model = model
        self.contexts = model.executor.contexts
        self.parameters = {
            path: parameter for path, parameter in get_named_parameters(model).items() if parameter.grad_req != "null"
        }
        options = {"learning_rate": model.settings.learning_rate, "begin_num_update": completed_steps}
        kvstore = "device" if len(self.contexts) > 1 else None
        self.trainer = gluon.Trainer(list(self.parameters.values()), "adam", options, kvstore, update_on_kvstore=False)
        for updater, context in zip(self.trainer._updaters, self.contexts, strict=True):
            for index, path in enumerate(self.parameters if moments else ()):
                updater.states[index] = tuple(to_device(moment, context) for moment in moments[path])
                updater.states_synced[index] = True

    def get_moments(self) -> dict[str, np.ndarray]:
        """Return each parameter's first and second moments, stacked."""
        states = self.trainer._updaters[0].states
        return {
            path: np.stack([moment.asnumpy() for moment in states[index]]) for index, path in enumerate(self.parameters)
        }

    def step(self, shards: Sequence[Any], example_count: int) -> Tensor:
        """Descend on the mean loss of a batch that has one shard per device. Return the summed loss."""
        with autograd.record():
            losses = self.model.executor.compute_losses(shards)
        with defer_signals():
            autograd.backward(losses)
        for context in self.contexts[len(shards) :]:  # A device without a shard still has its previous gradient.
            for parameter in self.parameters.values():
                parameter.grad(context)[:] = 0
                parameter.data(context)._fresh_grad = True
        self.trainer.allreduce_grads()
        if clip_norm := self.model.settings.clip_norm:
            for context in self.contexts:
                gradients = [parameter.grad(context) for parameter in self.parameters.values()]
                gluon.utils.clip_global_norm(gradients, clip_norm * example_count, check_isfinite=False)
        self.trainer.update(example_count)
        return sum(loss.detach().as_in_context(self.contexts[0]) for loss in losses)
