import numpy as np
import pytest
from here_support import create_model, sample_topics

from here_gluon.models.here import attention_maps
from here_gluon.verify.here import reference
from here_gluon.verify.here.scores import create_reference


@pytest.mark.parametrize("layers", [1, 3])
def test_alpha_and_the_gates_are_those_of_the_reference(layers, monkeypatch):
    monkeypatch.setattr(attention_maps, "TOPIC_BATCH_SIZE", 4)
    rng = np.random.default_rng(layers)
    model = create_model(layers)
    topics = sample_topics(rng, 30)
    names, descriptions, parents = (
        [row.tolist() for row in x] for x in (topics.names, topics.descriptions, topics.graph.parents)
    )
    paper = create_reference(model, names, descriptions, parents)
    paper.fuse_topic = lambda topic: reference.compute_eq2(*compute_fusion_inputs(topic)[:2], paper.p)

    def compute_fusion_inputs(topic):  # These topics have no name in place of an empty description.
        t_n = reference.compute_name_mean(paper.embed_words(names[topic], "name_words"), model.k)
        return t_n, *reference.compute_eq1(t_n, paper.embed_words(descriptions[topic], "description_words"), paper.p)

    topic_indices = rng.integers(30, size=12)
    actual = attention_maps.compute_topic_attention(model, topics, topic_indices)
    assert len(actual.gates) == layers
    for row, topic in enumerate(topic_indices):
        alpha = compute_fusion_inputs(topic)[2]
        np.testing.assert_allclose(actual.alpha[row], np.pad(alpha, (0, 50 - len(alpha))), atol=1e-5)
        for layer, gates in enumerate(actual.gates):
            t_f = [paper.compute_t_l(source, layer) for source in (topic, *parents[topic])]
            h = [reference.compute_eq3(t_f[0], t_j) for t_j in t_f]
            _, expected = reference.compute_eq4(h, t_f, paper.p[f"Wp{layer + 1}"], paper.p[f"bp{layer + 1}"])
            np.testing.assert_allclose(gates[row], expected, atol=1e-4)
