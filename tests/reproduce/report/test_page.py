import csv
import html
import re
import shutil

import numpy as np
import pytest

from here_gluon.reproduce import paper
from here_gluon.reproduce.report.page import write_report
from here_gluon.reproduce.variants import LAYER_SWEEP, NEGATIVE_SWEEP

HALF = np.arange(40) < 20
DATASET_I = {"questions": 683_179, "topics": 2_161, "edges": 2_862, "seen": 1_579, "unseen": 582}


def write_files(results):
    return {path.name: path.read_text("utf-8") for path in write_report(results)}


def parse_csv(text):
    return list(csv.DictReader(text.splitlines()))


def test_the_printed_f1_follows_from_the_printed_precision_and_recall():
    """Catches a figure that was copied wrongly."""
    for dataset in ("I", "II", "III"):
        for protocol, rows in paper.PRINTED_METRICS.items():
            for row in filter(None, (paper.get_printed_metrics(dataset, protocol, name) for name in rows)):
                assert row["F1"] == pytest.approx(row["P@5"] * row["R@5"] / (row["P@5"] + row["R@5"]), abs=0.0011)


@pytest.mark.parametrize(("changes", "matches"), [({}, True), ({"questions": 3_101}, False), ({"unseen": 581}, False)])
def test_differences_from_the_paper_appear_only_when_table_1_matches(create_results, no_plots, changes, matches):
    files = write_files(create_results({"here": [HALF], "ngram": [HALF]}, DATASET_I | changes, paper_dataset="I"))
    here, ngram = parse_csv(files["table2.csv"])
    assert (here["Paper, Dataset I F1"], ngram["Paper, Dataset I F1"], ngram["Model"]) == (
        "0.378",
        "",
        "n-gram match †",
    )
    assert parse_csv(files["table1.csv"])[0]["Paper, Dataset I"] == "683179"
    assert ("Ours − paper F1" in here) == ("Ours − paper" in files["report.html"]) == matches
    assert ("does not match" in files["report.html"]) == ("do not compare" in files["table2.tex"]) == (not matches)
    assert here["corpus"] == ("synthetic" if matches else "synthetic (an approximation)")
    if matches:
        assert float(here["Ours − paper F1"]) == pytest.approx(float(here["Measured F1"]) - 0.378, abs=1e-6)


def test_cells_are_the_mean_and_the_sample_sd(create_results, no_plots):
    files = write_files(create_results({"here": [np.arange(40) < n for n in (16, 20, 24)]}))
    (row,) = parse_csv(files["table2.csv"])
    assert (row["Seeds"], row["Measured R@5"], row["Measured R@5 sd"]) == ("3", "0.5", "0.1")
    assert r"0.500 $\pm$ 0.100" in files["table2.tex"] and "Paper, " not in "".join(files.values())


def test_markup_stays_text_in_every_form(create_results):
    markup = r'=HYPERLINK("x") <script>alert(1)</script> \input{x} $a_b$ & 50% 社会'
    files = write_files(create_results({"here": [HALF], markup: [HALF]}, topic_name=f"topic {markup}", title=markup))
    page = files.pop("report.html")
    assert "<script" not in page and f"topic {markup}" in html.unescape(page)
    assert markup in html.unescape(re.search("<svg.*?</svg>", page, re.S)[0])
    assert r"\textbackslash{}input\{x\} \$a\_b\$ \& 50\% 社会" in files["table2.tex"]
    for name, text in files.items():
        assert "topic =" not in text  # The tables hold no text of the corpus.
        if name.endswith(".tex"):
            assert r"\input" not in text
        else:
            assert all(row["corpus"] == f"'{markup}" for row in parse_csv(text))
            assert not any(cell.startswith("=") for row in parse_csv(text) for cell in row.values())


def test_the_sweeps_are_drawn_with_zagcnns_line(create_results):
    page = write_files(create_results({name: [HALF] for name in [*LAYER_SWEEP, *NEGATIVE_SWEEP, "zagcnn"]}))[
        "report.html"
    ]
    layers, negatives = re.findall("<svg.*?</svg>", page, re.S)
    assert "propagations" in layers and "ZAGCNN" in negatives


def test_the_page_is_complete_and_self_contained(shared_study):
    page = shared_study.read_page()
    for part in (
        "Table 1",
        "Table 2",
        "Table 4",
        "Validation F1",
        "As Table 5",
        "As Fig. 7",
        "As Table 8",
        "@article{",
        "make reproduce",
    ):
        assert part in page
    assert re.search(r"questions\.jsonl=[0-9a-f]{64}", page) and " src=" not in page and "<link" not in page
    for target in re.findall(r'<a href="([^"]+)"', page):
        assert (
            f'id="{target[1:]}"' in page
            if target.startswith("#")
            else (shared_study.output_directory / target).is_file()
        )


def test_the_report_needs_neither_the_corpus_nor_the_models(finished_study, no_plots):
    before = finished_study.read_table("results")
    for directory in [
        finished_study.data,
        finished_study.output_directory / "prepared",
        *finished_study.output_directory.glob("runs/*/model"),
    ]:
        shutil.rmtree(directory)
    (finished_study.output_directory / "results.csv").unlink()
    finished_study.run_target("report")
    assert finished_study.read_table("results") == before


def test_the_attention_verdict_comes_with_the_maps_correlation(create_results, no_plots):
    results = create_results({"here": [HALF] * 3}, name_gains=[np.linspace(0.01, 0.02, 40)] * 3)
    row = parse_csv(write_files(results)["claims.csv"])[-1]
    assert (row["Verdict"], row["Basis"]) == ("holds", "HERE; correlation 0.90 with a random topic's β")
