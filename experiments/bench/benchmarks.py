"""The benchmarks of latency, scale, here-plus and the server. Each gets the options and an empty directory."""

import json
import shutil
import sys
from argparse import Namespace
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import numpy as np
from measure import (
    BENCH_DIRECTORY,
    COMMAND,
    Results,
    generate_corpus,
    measure_cold_start,
    measure_seconds,
    read_training_rate,
    run_command,
    run_process,
    run_script,
)

from here_gluon import Tagger, Topic
from here_gluon.corpus.read import read_corpus, read_topics
from here_gluon.dataset.prepare import prepare_dataset
from here_gluon.settings import DataSettings
from here_gluon.text.segmenter_cache import get_segmenter
from here_gluon.text.vocabulary import GrowingVocabulary

LARGE_TOPIC_COUNT = 35_841  # Zhihu's whole DAG.
SERVER_TEMPLATE = (
    "{concurrent_rate:,.0f} questions/s, {share_of_batch_rate:.2f} of the batch rate; "
    "{different_rankings} of {answers_compared} rankings differ from one client's"
)
PREPARE_SCRIPT = """import sys
from here_gluon.dataset.prepare import prepare_dataset
from here_gluon.settings import DataSettings
prepare_dataset(sys.argv[1], DataSettings(vectors=sys.argv[2]))"""


def _read_titles(corpus: object, count: int) -> list[str]:
    return list(islice(cycle(read_corpus(str(corpus)).titles), count))


def _measure_tagging_rate(tagger: Tagger, titles: list[str]) -> float:
    """Return questions per second from raw text to the top five, in the faster of two runs."""
    tagger.tag(titles[:2])
    return len(titles) / min(measure_seconds(partial(tagger.tag, titles)) for _ in range(2))


def _measure_latency_ms(tagger: Tagger, titles: list[str]) -> float:
    tagger.tag(titles[0])
    return 1000 * median(measure_seconds(partial(tagger.tag, title)) for title in titles)


def _generate_topics(tagger: Tagger) -> list[Topic]:
    """Return random unseen topics that extend the model's to LARGE_TOPIC_COUNT."""
    rng = np.random.default_rng(0)
    count = LARGE_TOPIC_COUNT - len(tagger.graph)
    names = rng.choice(tagger.vocabulary.words[1:], (count, 2))
    parents = rng.choice([topic.id for topic in tagger.graph.topics], count).tolist()
    return [Topic(f"added{n}", " ".join(names[n]), "", (parents[n],), True) for n in range(count)]


def benchmark_here(options: Namespace, scratch: Path) -> Results:
    """Measure HERE's start-up, latency and memory, and its training rate on a large DAG."""
    corpus = generate_corpus(options.work, options.shape, options.seed, 5000, 200)
    model = scratch / "here"
    flags = "--vectors", corpus / "vectors.bin", "--epochs=2"
    training = run_command("train", corpus, "--out", model, *flags)
    tagger = Tagger.load(model)
    titles = _read_titles(corpus, 3000)
    (scratch / "questions.txt").write_text("\n".join(titles))
    tagging = run_command("tag", model, "--input", scratch / "questions.txt", "--json")

    large_corpus = Path(shutil.copytree(corpus, scratch / "large"))
    with (large_corpus / "topics.jsonl").open("a") as file:
        file.writelines(json.dumps(vars(topic)) + "\n" for topic in _generate_topics(tagger))
    run_command("train", large_corpus, "--out", scratch / "large-model", *flags)
    return [
        (f"training with {len(tagger.graph):,} topics", f"{read_training_rate(model):,.0f} pairs/s"),
        (f"training with {LARGE_TOPIC_COUNT:,} topics", f"{read_training_rate(scratch / 'large-model'):,.0f} pairs/s"),
        ("--help", f"{measure_cold_start('--help'):.2f} s"),
        ("tag, one question, new process", f"{measure_cold_start('tag', model, titles[0]):.2f} s"),
        ("Tagger.tag, one question", f"{_measure_latency_ms(tagger, titles[:100]):.1f} ms"),
        ("peak memory of train, tag", f"{training.peak_memory:.2f}, {tagging.peak_memory:.2f} GiB"),
    ]


def benchmark_scale(options: Namespace, scratch: Path) -> Results:
    """Prepare, start training on and evaluate a large corpus. The evaluated model comes from a small one."""
    count = 3_000_000 if options.full else 200_000
    corpus, small_corpus = (generate_corpus(options.work, "III", options.seed, n, 2500) for n in (count - 5000, 500))
    vectors = corpus / "vectors.bin"
    empty_cache = "env", f"HERE_GLUON_CACHE={scratch / 'cache'}"
    preparation = run_process(*empty_cache, sys.executable, "-c", PREPARE_SCRIPT, corpus, vectors)
    train = COMMAND, "train", corpus, "--vectors", vectors, "--out", scratch / "long"
    training = run_process(*empty_cache, *train, timeout=60 if options.full else 20)
    run_command("train", small_corpus, "--out", scratch / "model", "--vectors", vectors, "--epochs=1")
    evaluation = run_command("evaluate", scratch / "model", corpus)
    training_memory = (
        f"{training.memory[len(training.memory) // 2]:.2f} GiB half-way, {training.peak_memory:.2f} GiB at most"
    )
    results = [
        (f"preparing {count:,} questions", f"{preparation.seconds:.0f} s, {preparation.peak_memory:.2f} GiB"),
        (f"training on them for {training.seconds:.0f} s", training_memory),
        ("reading them and evaluating 2,500", f"{evaluation.seconds:.0f} s, {evaluation.peak_memory:.2f} GiB"),
    ]
    if options.chinese:
        texts = options.chinese.read_text("utf-8").splitlines()[:30_000]
        rate = sum(map(len, texts)) / measure_seconds(lambda: GrowingVocabulary(get_segmenter()).encode(texts))
        results.append(("segmenting Chinese", f"{rate:,.0f} characters/s"))
    return results


def _measure_deployment(options: Namespace, name: str, model: Path) -> Results:
    prepare_dataset(options.data, DataSettings(hide_leaves=True, bodies=name == "here-plus"))
    training = run_command("train", options.data, "--out", model, "--model", name, "--hide-leaves")
    results = [("train", f"{training.seconds:.0f} s")]
    tagger = Tagger.load(model)
    titles = _read_titles(options.data, 2000)
    extended = tagger.with_topics(read_topics(options.dag) if options.dag else _generate_topics(tagger))
    for variant, count in ((tagger, 2000), (extended, 150)):
        rate = _measure_tagging_rate(variant, titles[:count])
        latency = _measure_latency_ms(variant, titles[:40])
        results.append((f"{len(variant.graph):,} topics", f"{rate:,.0f} questions/s; one question {latency:.1f} ms"))
    server = run_script(sys.executable, "server.py", model, options.data, "--repeats=1")
    added = run_script(sys.executable, "added_topics.py", model, options.data)
    return [
        *results,
        ("tag, one question, new process", f"{measure_cold_start('tag', model, titles[0]):.2f} s"),
        ("server, 32 clients", SERVER_TEMPLATE.format(**server)),
        ("server, plain and with an added topic", "{plain_ms:.1f} ms, {added_topic_ms:.1f} ms".format(**added)),
    ]


def benchmark_plus(options: Namespace, scratch: Path) -> Results:
    """Train, tag and serve with HERE and here-plus at their defaults. Word vectors are trained beforehand."""
    return [
        (f"{name}: {label}", value)
        for name in ("here", "here-plus")
        for label, value in _measure_deployment(options, name, scratch / name)
    ]


def benchmark_omikuji(options: Namespace, scratch: Path) -> Results:
    """Compare here-plus with Omikuji. The result is a Markdown table."""
    output = run_process(sys.executable, BENCH_DIRECTORY.parent / "plus_bench.py", options.data).output
    return [(line, "") for line in output.splitlines()]
