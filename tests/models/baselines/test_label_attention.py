import numpy as np
import pytest

from here_gluon.models.baselines.label_attention import LabelAttentionLoss, LabelAttentionScores
from here_gluon.models.nn.parameters import get_named_parameters
from here_gluon.models.sampling import Rows
from here_gluon.runtime import autograd
from here_gluon.verify.baselines.cases import InMemoryDataset, create_small_model
from here_gluon.verify.here.cases import build_questions, sample_texts, sample_topics


def compute_gradients(model, batch, loss_function):
    with autograd.record():
        loss = model.executor.run_graph(loss_function, batch)
    loss.backward()
    return [loss.asnumpy(), *(parameter.grad().asnumpy() for parameter in get_named_parameters(model).values())]


@pytest.mark.parametrize("kernel_class", [LabelAttentionLoss, LabelAttentionScores])
def test_the_kernel_runs_and_matches_the_gluon_operators(kernel_class, monkeypatch):
    """Several tiles of topics, titles longer than one panel, three threads, and the loss fused or not."""
    rng = np.random.default_rng(0)
    titles = [[], *sample_texts(rng, 11, 40)]
    data = InMemoryDataset(
        build_questions(titles), [[n] for n in range(12)], sample_topics(rng, 110, 3, 0).encode_topics()
    )
    model = create_small_model("zagcnn", question_words=40, tune_vectors=True)
    batch = model.batch(data, Rows(np.arange(12)), rng)
    calls = []
    add_gradients = kernel_class.add_gradients
    monkeypatch.setattr(kernel_class, "add_gradients", lambda *arguments: calls.append(add_gradients(*arguments)))
    monkeypatch.setattr("here_gluon.models.baselines.label_attention.get_thread_count", lambda: 3)

    def compute_loss(F, batch):
        if kernel_class is LabelAttentionLoss:
            return 2 * model.compute_loss(F, batch)
        return F.sum(F.square(model.score_seen(F, batch)))

    actual = compute_gradients(model, batch, compute_loss)
    model.executor.is_hybridized = False
    expected = compute_gradients(model, batch, compute_loss)
    assert len(calls) == 1
    for x, y in zip(actual, expected, strict=True):
        np.testing.assert_allclose(x, y, atol=1e-4 * np.abs(y).max())
