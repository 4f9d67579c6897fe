"""MXNet's static memory plan can lose part of a gradient without a word, and the plan depends on the sizes."""

import numpy as np
import pytest
from support import write_keyword_corpus

from here_gluon.dataset.prepare import prepare_dataset
from here_gluon.models.base import Model
from here_gluon.models.nn.parameters import get_named_parameters, get_state_dict, load_state_dict
from here_gluon.models.registry import get_model_class
from here_gluon.runtime import autograd, mx
from here_gluon.settings import DataSettings, ModelSettings


def assert_static_equals_eager(model, batch):
    gradients = []
    for model.executor.is_hybridized in (False, True):
        with autograd.record():
            losses = model.executor.compute_losses([batch])
        autograd.backward(losses)
        learned = {name: p for name, p in get_named_parameters(model).items() if p.grad_req != "null"}
        gradients.append({name: p.grad().asnumpy() for name, p in learned.items()})
    for name, eager in gradients[0].items():
        np.testing.assert_allclose(gradients[1][name], eager, atol=1e-4 * (1 + np.abs(eager).max()), err_msg=name)


class Offset(Model):
    def __init__(self):
        super().__init__(ModelSettings(), np.zeros((1, 1), np.float32), 1)
        self.w = self.create_uniform_parameter("w", 1, 512)

    def hybrid_forward(self, F, batch, w):
        offset, y = batch
        s = F.reshape(w * 1, shape=(-1,)) + offset
        return F.sum(F.Activation(s, act_type="softrelu") - y * s)


def test_a_model_may_add_an_input_to_its_scores():
    model, rng = Offset(), np.random.default_rng(0)
    model.initialize_parameters(0, [mx.cpu()])
    assert_static_equals_eager(model, (rng.normal(size=512), rng.random(512) < 0.3))


@pytest.mark.parametrize("name", ["here", "here-plus", "arch1", "arch3", "dazer", "zagcnn", "jman"])
def test_each_model_at_its_default_sizes(name, tmp_path):
    data, kind = prepare_dataset(write_keyword_corpus(tmp_path), DataSettings(bodies=True)), get_model_class(name)
    settings = kind.Settings(**{"head_steps": 5} if name == "here-plus" else {})
    model, rng = kind(settings, data.vectors, len(data.topics)), np.random.default_rng(0)
    model.initialize_parameters(0, [mx.cpu()])
    model.fit_before_training(data, rng)
    load_state_dict(model, {name: x + rng.normal(0, 0.01, x.shape) for name, x in get_state_dict(model).items()})
    assert_static_equals_eager(
        model, model.batch(data, model.create_batch_sampler(data, rng).sample_batch(0, rng), rng)
    )
