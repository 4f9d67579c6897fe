import numpy as np
import pytest

from here_gluon.dataset.prepare import prepare_dataset
from here_gluon.models.here.model import Here
from here_gluon.models.nn.parameters import get_named_parameters, get_state_dict
from here_gluon.models.sampling import Pairs
from here_gluon.runtime.devices import parse_contexts
from here_gluon.settings import DataSettings
from here_gluon.training.loop import build_shards
from here_gluon.training.optimizer import Optimizer


@pytest.mark.parametrize("settings", [{}, {"tune_vectors": True, "clip_norm": 0.01}])
def test_two_devices_make_the_update_of_one(small_corpus, settings):
    data, results = prepare_dataset(small_corpus, DataSettings()), []
    for device in ("cpu", "cpu:0,cpu:1"):
        model = Here(Here.Settings(c=4, v=6, u=5, **settings), data.vectors, len(data.topics))
        model.initialize_parameters(0, parse_contexts(device))
        optimizer, rng, losses = Optimizer(model, 0, {}), np.random.default_rng(0), []
        for size in (20, 7, 1):  # The last leaves a device idle.
            pairs = Pairs(rng.integers(80, size=size), rng.integers(16, size=size), rng.random(size).round())
            losses.append(optimizer.step(build_shards(model, data, pairs, rng), size).asscalar())
        # Adam's step hardly depends on a gradient's size; its moments do.
        results.append(
            (losses, {name: moments[0] for name, moments in optimizer.get_moments().items()}, get_state_dict(model))
        )
    (losses, moments, weights), (losses_2, moments_2, weights_2) = results
    assert losses_2 == pytest.approx(losses, rel=1e-5)
    largest = max(np.abs(moment).max() for moment in moments.values())
    for name, parameter in get_named_parameters(model).items():
        np.testing.assert_array_equal(*(copy.asnumpy() for copy in parameter.list_data()))
        if name in moments:
            np.testing.assert_allclose(moments_2[name], moments[name], atol=1e-4 * largest)
            moved = np.abs(moments[name]) > 1e-2 * largest  # Elsewhere Adam may blow rounding noise up.
            np.testing.assert_allclose(weights_2[name][moved], weights[name][moved], atol=1e-5)
