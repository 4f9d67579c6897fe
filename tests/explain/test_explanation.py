"""Each weight equals the model's and is assigned to the correct word."""

from dataclasses import asdict, replace

import numpy as np
import pytest
from support import CHINESE, TINY

from here_gluon import Tagger, UserError, train
from here_gluon.explain.methods.leave_one_out import MAX_DELETION_COUNT, MAX_TOTAL_CHARACTERS, compute_score_drops
from here_gluon.models.here.model import Here
from here_gluon.models.here.symbols import key_by_symbol
from here_gluon.models.nn.parameters import get_state_dict
from here_gluon.verify.here import reference

QUESTION = "程序员 qqq 用什么机械键盘？"
BODY = "程序员 用 qqq 键盘。zzz。咖啡 的 产地 和 方法！手机 电池。跑步 训练。"


def train_tagger(directory, model, **settings):
    return Tagger.load(train(CHINESE, directory / "model", model, hide_leaves=True, **settings))


def get_lines(explanation, name):
    return next(word_map.lines for word_map in explanation.maps if word_map.name == name)


def get_weights(line):
    return [word.weight for word in line if word.status == "read"]


def get_statuses(line):
    return [(word.text, word.status) for word in line]


@pytest.mark.parametrize(
    "changes",
    [{}, {"layers": 3}, {"descriptions": False}, {"dag": False}, {"highway": False, "shortcut": False, "layers": 2}],
    ids=str,
)
def test_here_matches_the_float64_equations(tmp_path, changes):
    tagger = train_tagger(tmp_path, "here", **TINY | changes | {"description_words": 5})
    p = key_by_symbol(get_state_dict(tagger.model)) | {"embedding": tagger.model.words.get_array()}
    settings = tagger.metadata["settings"]
    topics = tagger.topics
    texts = ([row.tolist() for row in rows] for rows in (topics.names, topics.descriptions, topics.graph.parents))
    paper = reference.ReferenceModel(p, settings, *texts)
    words = reference.encode_question(
        paper.embed_words(tagger.encode_questions([QUESTION]).titles[0], "question_words"), 3, p
    )
    for name in ("tech", "running", "labour-law"):
        explanation = tagger.explain(QUESTION, name)
        topic = tagger.graph.index[name]
        beta = reference.compute_eq11(paper.compute_t_prime(topic), words, p)[1]
        assert get_weights(get_lines(explanation, "question")[0]) == pytest.approx(beta, abs=1e-4)

        gates = []
        for layer in range(settings["layers"] * settings["dag"]):
            sources = [paper.compute_t_l(source, layer) for source in (topic, *paper.parents[topic])]
            h = [reference.compute_eq3(sources[0], t_j) for t_j in sources]
            gates += reference.compute_eq4(h, sources, p[f"Wp{layer + 1}"], p[f"bp{layer + 1}"])[1]
        assert np.array([gate.values for gate in explanation.gates]) == pytest.approx(np.array(gates), abs=1e-4)
        assert [gate.mean for gate in explanation.gates] == pytest.approx([a.mean() for a in gates], abs=1e-4)
        sources = [name, *explanation.topic.parents] * settings["layers"] * settings["dag"]
        assert [(gate.id, gate.self_loop) for gate in explanation.gates] == [
            (source, source == name) for source in sources
        ]

        assert len(explanation.maps) == 1 + settings["descriptions"]
        if settings["descriptions"]:
            t_n = reference.compute_name_mean(paper.embed_words(paper.names[topic], "name_words"), paper.k)
            alpha = reference.compute_eq1(t_n, paper.embed_words(paper.descriptions[topic], "description_words"), p)[1]
            assert get_weights(get_lines(explanation, "description")[0]) == pytest.approx(alpha, abs=1e-4)


def test_unknown_and_truncated_words_have_no_weight(tagger):
    line = get_lines(tagger.explain("qqq " + "键盘 " * 32), "question")[0]
    assert [word.status for word in line] == ["unknown", *["read"] * 30, "cut", "cut"]
    assert [word.weight is None for word in line] == [True, *[False] * 30, True, True]
    assert sum(get_weights(line)) == pytest.approx(1)


def test_the_score_and_rank_are_those_of_tag(tagger):
    tags = tagger.tag(QUESTION, among="unseen")[0]["topics"]
    assert tagger.explain(QUESTION, among="unseen").topic.id == tags[0]["id"]
    third = tagger.explain(QUESTION, tags[2]["name"], among="unseen")
    assert (third.rank, third.score) == (3, tags[2]["score"])
    outside = tagger.explain(QUESTION, tags[2]["id"], among="seen")
    assert (outside.rank, outside.score) == (None, pytest.approx(tags[2]["score"], abs=1e-5))


@pytest.mark.parametrize("description", ["", "qqq"])
def test_a_new_topic_without_a_known_description_is_read_by_its_name(tagger, description):
    topic = {"name": "咖啡 键盘", "description": description, "parents": ["gadgets"]}
    explanation = tagger.explain(QUESTION, "咖啡 键盘", topics=[topic])
    assert get_statuses(get_lines(explanation, "description")[0]) == [("咖啡", "read"), ("键盘", "read")]
    assert explanation.place.path == ["科技", "数码产品", "咖啡 键盘"]
    assert [node.id for node in explanation.place.ancestors] == ["tech", "life", "gadgets"]


@pytest.mark.parametrize(
    ("question", "topic", "message"),
    [(" ", None, "empty"), ("qqq", "tech", "none of its words"), (QUESTION, "nothing", "No topic has")],
)
def test_nothing_to_explain(tagger, question, topic, message):
    with pytest.raises(UserError, match=message):
        tagger.explain(question, topic)


def train_small_jman(directory, model):
    return train_tagger(directory, model, vector_size=16, hidden=4, epochs=1, sentences=3, sentence_words=4)


def test_jman_assigns_its_weights_to_the_text(tmp_path):
    tagger = train_small_jman(tmp_path, "jman")
    explanation = tagger.explain({"title": QUESTION, "body": BODY})
    (attention,) = tagger.model.compute_attention_batch(tagger.encode_questions([QUESTION], [BODY]))
    assert get_weights(get_lines(explanation, "question")[0]) == attention.title_weights.tolist()
    for name, expected in (("sentences", attention.sentence_weights), ("title_guided", attention.guided_weights)):
        assert [word.status for word in get_lines(explanation, name)[0]] == ["read", "unknown", "read", "read", "cut"]
        assert get_weights(get_lines(explanation, name)[0]) == expected.tolist()
    assert [word_map.name for word_map in tagger.explain(QUESTION).maps] == ["question"]
    with pytest.raises(UserError, match="unseen topic"):
        tagger.explain(QUESTION, next(topic.id for topic in tagger.graph.topics if topic.unseen))


@pytest.mark.parametrize(
    ("model", "names"),
    [
        ("jman-s-tg", ["question", "body", "sentences"]),
        ("jman-s-att", ["question", "body", "title_guided"]),
        ("han", ["body", "sentences"]),
    ],
)
def test_the_words_marked_as_read_are_those_the_family_reads(tmp_path, model, names):
    tagger = train_small_jman(tmp_path, model)
    rng = np.random.default_rng(0)
    assert [word_map.name for word_map in tagger.explain({"title": QUESTION, "body": BODY}).maps] == names
    for case in range(12):
        pieces = ["键盘", "咖啡", "手机", "qqq", *["。"] * (case % 2)]
        title = " ".join(rng.choice(pieces, case % 7))
        body = " ".join(["咖啡", *rng.choice(pieces, 2 * case)])
        (attention,) = tagger.model.compute_attention_batch(tagger.encode_questions([title], [body]))
        lines = get_lines(tagger.explain({"title": title, "body": body}), "body")
        read = [[(tagger.vocabulary.get_id(w.text), w.weight) for w in line if w.status == "read"] for line in lines]
        expected = zip(attention.sentence_words, attention.word_weights, strict=True)
        assert list(filter(None, read)) == [list(zip(ids, alpha, strict=True)) for ids, alpha in expected]


def test_leaving_out_a_word_that_has_no_vector(tmp_path):
    tagger = train_tagger(tmp_path, "ngram", vector_size=16)
    assert tagger.vocabulary.get_id("pythonic") < 0
    explanation = tagger.explain("咖啡 Pythonic 跑步", "python")
    without = tagger.explain("咖啡 跑步", "python").score
    assert explanation.method == "leave-one-out" and "not attention" in explanation.to_terminal()
    assert explanation.score > without
    assert get_lines(explanation, "question")[0][1].weight == pytest.approx(explanation.score - without, abs=1e-6)


def test_leave_one_out_distinguishes_truncated_from_untried_words(tmp_path):
    tagger = train_tagger(tmp_path, "bigru", vector_size=16, hidden=4, epochs=1, sentences=10, sentence_words=22)
    assert get_statuses(get_lines(tagger.explain("qqq 键盘"), "question")[0]) == [("qqq", "unknown"), ("键盘", "only")]
    explanation = tagger.explain({"title": "", "body": "python " * 250})
    expected = ["read"] * MAX_DELETION_COUNT + ["untried"] * (220 - MAX_DELETION_COUNT) + ["cut"] * 30
    assert [word.status for word in get_lines(explanation, "body")[0]] == expected
    body = get_lines(tagger.explain({"title": "", "body": ("python " + "q" * 80 + " ") * 5000}), "body")[0]
    assert 0 < len(get_weights(body)) <= MAX_TOTAL_CHARACTERS // 19_000


def test_leave_one_out_on_here_equals_rescoring(tagger):
    def compute_logit(words):
        score = tagger.explain(" ".join(words), "keyboard").score
        return np.log(score / (1 - score))

    words = ["程序员", "咖啡", "机械", "键盘"]
    explanation = tagger.explain(" ".join(words), "keyboard", method="leave-one-out")
    expected = [compute_logit(words) - compute_logit(words[:i] + words[i + 1 :]) for i in range(4)]
    assert get_weights(get_lines(explanation, "question")[0]) == pytest.approx(expected, abs=1e-4)
    assert (explanation.method, explanation.truncated) == ("leave-one-out", False)


def test_truncated_words_are_reported_and_do_not_change_the_drops(tagger):
    retained = "键盘 咖啡 程序员 " * 10
    explanation = tagger.explain(retained + "qqq 跑步 手机", "keyboard", method="leave-one-out")
    line = get_lines(explanation, "question")[0]
    assert [word.status for word in line] == ["read"] * 30 + ["unknown", "cut", "cut"]
    expected = get_weights(get_lines(tagger.explain(retained, "keyboard", method="leave-one-out"), "question")[0])
    assert get_weights(line) == pytest.approx(expected, abs=1e-4)
    assert explanation.truncated
    assert "跑步[truncated]" in str(explanation) and "untried" not in str(explanation)


def test_leave_one_out_and_attention_agree_on_what_jman_truncates(tmp_path):
    tagger = train_small_jman(tmp_path, "jman")
    question = {"title": QUESTION, "body": "咖啡 键盘 手机 咖啡 键盘 手机。" + BODY}
    attention, drops = (
        [word.status for line in get_lines(tagger.explain(question, method=method), "body") for word in line]
        for method in ("attention", "leave-one-out")
    )
    assert attention[:7] == ["read"] * 4 + ["cut"] * 2 + ["read"]
    assert drops == attention


def test_rounding_noise_is_no_score_drop(tmp_path):
    scores = np.float32([7.25, 7.25, 0.01, 0.01])
    assert compute_score_drops(scores, scores - np.float32([2e-6, 0.25, -2e-7, 1e-3])) == pytest.approx(
        [0, 0.25, 0, 1e-3], abs=1e-8
    )
    tagger = train_tagger(tmp_path, "w2vm", vector_size=16)
    explanation = tagger.explain("键盘 " * 7)  # The mean of the word vectors is the same without any one of them.
    assert get_weights(get_lines(explanation, "question")[0]) == [0] * 7
    assert "no single word changes the score" in str(explanation)
    with pytest.raises(UserError, match="no attention maps"):
        tagger.explain("键盘", method="attention")


def test_an_unknown_method_is_refused(tagger):
    with pytest.raises(UserError, match="`method` must be"):
        tagger.explain(QUESTION, method="gradient")


def test_a_topic_below_the_initial_ranking_depth_has_its_rank(tagger):
    extended = tagger.with_topics([{"name": f"咖啡 {n}"} for n in range(120)])
    last = extended.tag(QUESTION, top_k=1000)[0]["topics"][-1]
    assert extended.explain(QUESTION, last["id"]).rank == len(extended.graph)


def test_the_json_has_the_released_keys_and_every_field(tagger):
    explanation = tagger.explain(QUESTION, "fitness")
    data = explanation.to_dict()
    assert data == asdict(explanation)
    assert " ".join(data).startswith("model question topic score rank method maps gates place notice")
    assert " ".join(data["place"]) == "path ancestors children more_ancestors more_children"
    assert " ".join(data["maps"][0]) == "name heading lines"
    assert " ".join(data["maps"][0]["lines"][0][0]) == "text weight status"
    assert " ".join(data["gates"][0]) == "propagation id name self_loop mean values"
    assert " ".join(data["topic"]) == "id name unseen parents"


class SubclassedHere(Here):
    pass


def test_a_subclass_of_here_has_attention_maps(tagger):
    model = SubclassedHere(tagger.model.settings, tagger.model.words.get_array(), len(tagger.graph))
    model.initialize_parameters(0, tagger.model.executor.contexts)
    explanation = Tagger(replace(tagger.bundle, model=model)).explain(QUESTION, "keyboard")
    assert explanation.method == "attention" and explanation.gates
    assert sum(get_weights(get_lines(explanation, "question")[0])) == pytest.approx(1)
