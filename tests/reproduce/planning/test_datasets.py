"""The recipes of Datasets I to III on real data."""

import re
import shutil

import numpy as np
import pytest
from support import ROOT

from here_gluon.dataset.protocol import read_split_corpus
from here_gluon.reproduce.design import HERE_DESIGN
from here_gluon.reproduce.planning.config import resolve_study_config
from here_gluon.reproduce.planning.grid import Grid

SHARED = ROOT.parent / "shared" / "data"
pytestmark = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the corpora in ../shared/data")


@pytest.mark.parametrize(("dataset", "topics", "questions"), [("I", 768, 3_101), ("II", 740, 3_153)])
def test_the_cut_of_a_zhihu_crawl(dataset, topics, questions):
    config = resolve_study_config(HERE_DESIGN, dataset, str(SHARED / "zhihu"), None, None)
    counts = read_split_corpus(config.data, Grid(config, {}, False).resolve_common_data_settings()).compute_statistics()
    assert (counts["topics"], counts["questions"]) == (topics, questions)


def test_dataset_iii_runs_to_a_report_on_the_cups_topics(study, no_plots):
    cup = study.output_directory.with_name("cup")
    source = SHARED / "formats" / "kanshan"
    rng = np.random.default_rng(0)
    cup.mkdir()
    shutil.copy(source / "topic_info.txt", cup)
    labels = (source / "question_topic_train_set.txt").read_text().splitlines()[:200]
    words = sorted(set(re.findall(r"w\d+", (source / "topic_info.txt").read_text())))
    files = {
        "question_topic_train_set.txt": labels,
        "question_train_set.txt": [f"{row.split()[0]}\tc1\t{','.join(rng.choice(words, 6))}\t\t" for row in labels],
        "word_embedding.txt": [
            f"{len(words)} 8",
            *(" ".join([w, *map(str, rng.normal(size=8).round(3))]) for w in words),
        ],
    }
    for name, lines in files.items():
        (cup / name).write_text("\n".join(lines) + "\n")
    study.run_target(
        "reproduce", dataset="III", data=cup, config=None, models="here", set="c=8 v=8 u=8 epochs=1 vectors=null"
    )
    counts = {row["Statistic"]: row["This corpus"] for row in study.read_table("table1")}
    assert [counts[name] for name in ("Topics", "DAG edges", "Unseen topics")] == ["1999", "2655", "584"]
    assert study.read_table("table2")[0]["Paper, Dataset III F1"] == "0.33" and "does not match" in study.read_page()
