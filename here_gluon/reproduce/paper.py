"""The results that the two papers print, which are always labelled as theirs, and their citations."""

from collections.abc import Mapping
from typing import Any

DATASETS = ("I", "II", "III")
BASELINES = ("w2vm", "arch1", "arch2", "arch3", "dazer", "zagcnn")
JMAN_FAMILY = ("bigru", "han", "jman-s-tg", "jman-s-att", "jman-s", "jman")
METRIC_NAMES = {"zero_shot": ("P@5", "R@5", "F1"), "generalized": ("P@5", "R@5", "F1", "R@S", "R@U")}

# Each entry is for Datasets I, II and III.
TABLE_1: dict[str, tuple[float | None, ...]] = {
    "questions": (683_179, 1_077_158, 2_999_952),
    "topics": (2_161, 3_251, 1_999),
    "edges": (2_862, 4_485, 2_655),
    "seen": (1_579, 2_325, 1_415),
    "unseen": (582, 926, 584),
    "described": (1_161, 1_965, None),
    "topics_per_question": (2.39, 2.56, 2.34),
    "parents_per_topic": (1.32, 1.38, 1.33),
    "words_per_question": (14.19, 13.23, 12.91),
}
PRINTED_METRICS: dict[str, dict[str, tuple[tuple[float, ...], ...]]] = {
    "zero_shot": {  # Tables 2 and 3.
        "w2vm": ((0.419, 0.344, 0.189), (0.343, 0.275, 0.153), (0.561, 0.429, 0.243)),
        "arch1": ((0.608, 0.512, 0.278), (0.557, 0.467, 0.254), (0.546, 0.447, 0.246)),
        "arch2": ((0.480, 0.430, 0.227), (0.500, 0.425, 0.230), (0.468, 0.390, 0.212)),
        "arch3": ((0.717, 0.584, 0.322), (0.701, 0.558, 0.311), (0.682, 0.525, 0.297)),
        "dazer": ((0.745, 0.599, 0.332), (0.687, 0.546, 0.304), (0.729, 0.551, 0.314)),
        "zagcnn": ((0.659, 0.544, 0.298), (0.642, 0.526, 0.289), (0.603, 0.476, 0.266)),
        "here": ((0.852, 0.679, 0.378), (0.829, 0.658, 0.367), (0.759, 0.585, 0.330)),
        "here-no-des": ((0.809, 0.652, 0.361), (0.780, 0.625, 0.347), ()),
        "here-no-hn": ((0.831, 0.672, 0.372), (0.820, 0.653, 0.364), ()),
        "here-no-dag": ((0.782, 0.636, 0.351), (0.775, 0.618, 0.344), (0.723, 0.548, 0.312)),
        "here-no-shortcut": ((0.805, 0.659, 0.362), (0.750, 0.615, 0.338), (0.710, 0.563, 0.314)),
    },
    "generalized": {  # Table 4.
        "w2vm": (
            (0.530, 0.209, 0.150, 0.226, 0.334),
            (0.531, 0.196, 0.143, 0.215, 0.273),
            (0.598, 0.241, 0.172, 0.259, 0.429),
        ),
        "arch1": (
            (1.102, 0.458, 0.324, 0.514, 0.499),
            (1.180, 0.458, 0.330, 0.515, 0.460),
            (0.857, 0.368, 0.258, 0.445, 0.447),
        ),
        "arch2": (
            (1.012, 0.426, 0.300, 0.487, 0.402),
            (1.164, 0.448, 0.323, 0.502, 0.430),
            (0.802, 0.348, 0.243, 0.424, 0.386),
        ),
        "arch3": (
            (1.295, 0.526, 0.374, 0.580, 0.553),
            (1.390, 0.532, 0.385, 0.584, 0.561),
            (1.071, 0.449, 0.316, 0.521, 0.518),
        ),
        "dazer": (
            (1.278, 0.522, 0.371, 0.583, 0.581),
            (1.363, 0.522, 0.378, 0.582, 0.545),
            (1.085, 0.453, 0.320, 0.527, 0.545),
        ),
        "zagcnn": (
            (1.493, 0.592, 0.424, 0.653, 0.498),
            (1.596, 0.597, 0.434, 0.663, 0.531),
            (1.169, 0.483, 0.342, 0.579, 0.480),
        ),
        "here": (
            (1.371, 0.557, 0.396, 0.608, 0.666),
            (1.453, 0.559, 0.404, 0.609, 0.655),
            (1.096, 0.460, 0.324, 0.534, 0.583),
        ),
    },
}

# The JMAN poster: mean and sd over 10 folds of precision, recall, F1 and seconds per fold.
POSTER_METRICS = {
    "Bibsonomy": {
        "bigru": ((0.522, 0.020), (0.217, 0.016), (0.306, 0.019), (1480, 92)),
        "han": ((0.572, 0.008), (0.246, 0.012), (0.344, 0.013), (1164, 52)),
        "jman-s-tg": ((0.591, 0.010), (0.269, 0.006), (0.370, 0.007), (1075, 87)),
        "jman-s-att": ((0.586, 0.009), (0.269, 0.005), (0.369, 0.006), (968, 81)),
        "jman-s": ((0.586, 0.004), (0.282, 0.005), (0.380, 0.005), (894, 55)),
        "jman": ((0.592, 0.009), (0.284, 0.006), (0.384, 0.007), (1044, 73)),
    },
    "Zhihu": {
        "bigru": ((0.238, 0.011), (0.154, 0.009), (0.187, 0.010), (1455, 69)),
        "han": ((0.257, 0.012), (0.167, 0.010), (0.203, 0.011), (1387, 78)),
        "jman-s-tg": ((0.257, 0.005), (0.175, 0.003), (0.208, 0.006), (1220, 81)),
        "jman-s-att": ((0.254, 0.007), (0.174, 0.005), (0.207, 0.005), (1275, 99)),
        "jman-s": ((0.257, 0.008), (0.177, 0.005), (0.210, 0.007), (1147, 44)),
        "jman": ((0.260, 0.006), (0.179, 0.003), (0.212, 0.004), (1135, 52)),
    },
}


# Only what the publications print. The paper's volume, issue, article number and DOI are template placeholders.
BIBTEX = """\
@article{zhang2020here,
  author  = {Xiao Zhang and Meng Liu and Jianhua Yin and Zhaochun Ren and Liqiang Nie},
  title   = {Question Tagging via Graph-guided Ranking},
  journal = {ACM Transactions on Information Systems},
  year    = {2020}
}

@misc{dong-jman,
  author = {Hang Dong and Wei Wang and Kaizhu Huang and Frans Coenen},
  title  = {Joint Multi-Label Attention Networks for Social Text Annotation},
  note   = {Poster},
  url    = {https://github.com/acadTags/Automated-Social-Annotation}
}
"""


def get_printed_metrics(dataset: str, protocol: str, variant_name: str) -> dict[str, float]:
    """Return a variant's metrics in Tables 2 to 4; empty if the paper lacks it."""
    rows = PRINTED_METRICS[protocol].get(variant_name)
    return dict(zip(METRIC_NAMES[protocol], rows[DATASETS.index(dataset)], strict=False)) if rows else {}


def get_printed_statistics(dataset: str) -> dict[str, Any]:
    """Return a dataset's column of Table 1."""
    return {name: values[DATASETS.index(dataset)] for name, values in TABLE_1.items()}


def matches_dataset(dataset: str, statistics: Mapping[str, Any]) -> bool:
    """Return whether a corpus matches Table 1, allowing 0.1% for the empty questions that the paper dropped."""
    expected = get_printed_statistics(dataset)
    has_same_graph = all(statistics[name] == expected[name] for name in ("seen", "unseen", "edges"))
    return has_same_graph and abs(statistics["questions"] / expected["questions"] - 1) <= 0.001
