"""From raw text to `tag` and `evaluate`, for a trained model."""

import json
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import cast

import numpy as np

from here_gluon.corpus.graph import Topic
from here_gluon.dataset.inputs import serialize_topic
from here_gluon.models.here.model import Here, build_pair_batch
from here_gluon.models.sampling import Pairs
from here_gluon.runtime import mx, nd
from here_gluon.tagger import Tagger
from here_gluon.training.run import train
from here_gluon.verify.harness import TOLERANCE, Check, Outcome, compare_arrays, compare_scores, merge_outcomes
from here_gluon.verify.here import equations, reference
from here_gluon.verify.here.scores import create_reference

TOPICS = [
    Topic("life", "生活", "衣食住行和日常的事情", (), False),
    Topic("sport", "体育", "", (), False),
    Topic("food", "美食", "做饭、餐厅和好吃的东西", ("life",), False),
    Topic("health", "健康", "睡眠、饮食和锻炼身体", ("life",), False),
    Topic("run", "跑步", "每天锻炼身体，准备马拉松比赛", ("sport", "health"), False),
    Topic("ball", "足球", "球队、球员和比赛", ("sport",), False),
    Topic("code", "C++ programming", "Compilers, templates and memory", (), False),
    Topic("coffee", "咖啡 café", "", ("food",), True),
    Topic("swim", "游泳", "在水里锻炼身体", ("sport", "health"), True),
    Topic("marathon", "马拉松", "很长的跑步比赛", ("run",), True),
]
TEMPLATES_BY_SPLIT = {
    "train": ("怎么开始了解{}？", "{}有什么好处", "关于{}，新手每天应该注意什么？"),
    "valid": ("Is {} worth it?",),
    "test": ("为什么有人喜欢{}",),
}
ADDED_TOPIC = Topic("trail", "跑步比赛", "新手每天锻炼", ("marathon", "life"))
SAMPLED_TOPIC_COUNT = 30

type Scorer = Callable[[str, Sequence[str]], list[float]]  # s for a text and topic ids.


def _build_questions(split: str) -> list[tuple[str, set[str]]]:
    return [(x.format(topic.name), {topic.id, *topic.parents}) for x in TEMPLATES_BY_SPLIT[split] for topic in TOPICS]


def _train_sample_model(directory: Path) -> Tagger:
    corpus = directory / "corpus"
    corpus.mkdir()
    tables = {
        "topics": list(map(serialize_topic, TOPICS)),
        "questions": [
            {"title": title, "topics": sorted(gold), "split": split}
            for split in TEMPLATES_BY_SPLIT
            for title, gold in _build_questions(split)
        ],
    }
    for name, rows in tables.items():
        (corpus / f"{name}.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows), "utf-8")
    settings = {"vector_size": 16, "c": 8, "v": 12, "u": 10, "epochs": 3, "batch_size": 32, "learning_rate": 0.01}
    context = mx.current_context()
    device = "cpu" if context.device_type == "cpu" else f"gpu:{context.device_id}"
    return Tagger.load(train(corpus, directory / "model", "here", 0, device, False, **settings), device)


def _create_reference_scorer(tagger: Tagger) -> Scorer:
    """The paper's equations with the model's weights. Of the product, it uses only the segmenter."""
    word_ids = {word: row for row, word in enumerate(tagger.vocabulary.words)}

    def encode_text(text: str) -> list[int]:
        return [word_ids[word] for word in tagger.vocabulary.segmenter.split_words(text) if word in word_ids]

    topics = tagger.graph.topics
    topic_indices = {topic.id: index for index, topic in enumerate(topics)}
    model = create_reference(
        cast(Here, tagger.model),
        names=[encode_text(topic.name) for topic in topics],
        descriptions=[encode_text(topic.description) for topic in topics],
        parents=[[topic_indices[parent] for parent in topic.parents] for topic in topics],
    )
    return lambda text, ids: model.compute_scores(encode_text(text), [topic_indices[topic] for topic in ids])


def _score_with_blocks(tagger: Tagger, text: str, ids: Sequence[str]) -> list[float]:
    """The model's own blocks, run eagerly as they are written, on a training batch."""
    model = cast(Here, tagger.model)
    topic_indices = np.array([tagger.graph.index[topic] for topic in ids])
    pairs = Pairs(0 * topic_indices, topic_indices, np.zeros(len(ids)))
    batch = build_pair_batch(tagger.encode_questions([text]).titles, tagger.topics, pairs, model.settings)
    with model.executor.contexts[0]:
        return model.score_pairs(nd, model.executor.load_to_devices([batch])[0]).s.asnumpy()[: len(ids)].tolist()


def check_tagging(tagger: Tagger, compute_expected: Scorer | None = None) -> Outcome:
    """The scores and order of the best five topics and an even sample of the rest, for texts in the model's words."""
    topic_count = len(tagger.graph)
    words = tagger.vocabulary.words
    texts = [f"{topic.name}？{topic.description}"[:200] for topic in tagger.graph.topics[:: -(-topic_count // 3)]]
    texts += [" ".join(words[1:50]).upper(), f"qqqzzz {words[-1]}"]
    results = [(text, result["topics"]) for text, result in zip(texts, tagger.tag(texts, topic_count), strict=True)]
    ranks = np.union1d(np.arange(min(5, topic_count)), np.linspace(0, topic_count - 1, SAMPLED_TOPIC_COUNT).astype(int))
    ids_by_text = {text: [tags[rank]["id"] for rank in ranks] for text, tags in results if tags}
    compute_expected = compute_expected or _create_reference_scorer(tagger)
    s = np.array([compute_expected(text, ids) for text, ids in ids_by_text.items()])

    def compute_log_scores() -> np.ndarray:  # Logarithms keep the differences between scores near 0.
        tagged = Tagger(tagger.bundle).tag(list(ids_by_text), topic_count)
        scores = [{tag["id"]: tag["score"] for tag in result["topics"]} for result in tagged]
        return np.log([[by_id[x] for x in ids] for by_id, ids in zip(scores, ids_by_text.values(), strict=True)])

    is_ordered = (np.diff(s) <= TOLERANCE * np.maximum(np.abs(s[:, 1:]), 1)).all()
    outcome = compare_scores(tagger.model, compute_log_scores, np.log(reference.sigmoid(s)))
    return merge_outcomes(outcome, Outcome(fault="" if is_ordered else "the topics are not in the order of s"))


def check_evaluation(tagger: Tagger, corpus: Path) -> Outcome:
    """The metrics of both protocols on the sample corpus's test split."""
    compute_scores = _create_reference_scorer(tagger)

    def compute_metrics(candidates: list[str]) -> list[float]:
        questions = [(x, gold & set(candidates)) for x, gold in _build_questions("test") if gold & set(candidates)]
        ranked = [[candidates[i] for i in np.argsort(compute_scores(x, candidates))[::-1]] for x, _ in questions]
        gold = [topics for _, topics in questions]
        P = reference.compute_eq15(ranked, gold)
        R = reference.compute_recall(ranked, gold)
        return [P, R, reference.compute_eq16(P, R)]

    seen, unseen = (compute_metrics([topic.id for topic in TOPICS if topic.unseen == flag]) for flag in (False, True))
    actual = tagger.evaluate(corpus)
    return compare_arrays(
        [actual[protocol][name] for protocol in ("zero_shot", "generalized") for name in ("P@5", "R@5", "F1")]
        + [actual["generalized"]["R@S"], actual["generalized"]["R@U"]],
        [*unseen, *compute_metrics([topic.id for topic in TOPICS]), seen[1], unseen[1]],
    )


def build_checks(scratch_directory: Path) -> list[Check]:
    """Return the rows for a freshly trained model. `scratch_directory` is empty, for the corpus and the model."""
    get_tagger = cache(partial(_train_sample_model, scratch_directory))
    readings = "readings 2, 4-7, 20"
    return [
        Check("Trained, through tag", readings, Tagger.stream, lambda: check_tagging(get_tagger())),
        Check(
            "With a topic added",
            readings,
            Tagger.with_topics,
            lambda: check_tagging(get_tagger().with_topics([ADDED_TOPIC])),
        ),
        Check(
            "Trained, through evaluate",
            "readings 13, 14, 16",
            Tagger.evaluate,
            lambda: check_evaluation(get_tagger(), scratch_directory / "corpus"),
        ),
    ]


def build_model_checks(tagger: Tagger) -> list[Check]:
    """Return a row for each equation on a HERE model's own blocks and weights, and a last row for `tag`.

    Where a block differs from its equation, `tag` is compared with the blocks as they are written, and not with the
    paper, so that an edit fails only its own row.
    """
    rows = [row._replace(measure=cache(row.measure)) for row in equations.build_checks(cast(Here, tagger.model))]

    def has_passed(row: Check) -> bool:
        try:
            return row.measure().passed
        except Exception:  # An edit may change a shape. Its own row reports the error.
            return False

    def check_model_tagging() -> Outcome:
        return check_tagging(tagger, None if all(map(has_passed, rows)) else partial(_score_with_blocks, tagger))

    return [*rows, Check("The given model, through tag", "readings 2, 4-7, 20", Tagger.stream, check_model_tagging)]
