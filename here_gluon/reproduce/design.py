"""The two study designs: the HERE paper's seeds on one split, and the JMAN poster's cross-validation."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from here_gluon.evaluation.protocols import ProtocolName

type StudyName = Literal["reproduce", "ablations", "sweeps", "jman"]


class Metric(NamedTuple):
    """A value of a run's metrics, `metrics[group][name]`, computed on the questions of `protocol`."""

    group: str
    name: str
    label: str
    protocol: ProtocolName


ZERO_SHOT_F1 = Metric("zero_shot", "F1", "zero-shot F1", "zero_shot")
GENERALIZED_F1 = Metric("generalized", "F1", "generalized F1", "generalized")
UNSEEN_RECALL = Metric("generalized", "R@U", "R@U", "unseen")
THRESHOLD_F1 = Metric("threshold", "F1", "example-based F1", "generalized")
NAME_ATTENTION_GAIN = Metric("attention", "name_gain", "β on the topic's name", "generalized")


@dataclass(frozen=True)
class StudyDesign:
    """A publication's experimental protocol, and the names under which the report presents it."""

    method: str
    publication_title: str
    publication_type: str
    reference_model: str  # The other variants are compared with it.
    main_study: StudyName
    trial_unit: Literal["seed", "fold"]
    main_metrics: tuple[Metric, ...]
    has_unseen_topics: bool
    default_dataset: str | None  # Used when neither DATASET nor DATA is set; None selects the sample.
    sample_corpus: str
    sample_config: str
    common_config: str | None  # The settings file for all other corpora; None selects it by DATASET.
    output_prefix: str

    @property
    def uses_folds(self) -> bool:
        """Whether each trial validates on another fold, so that runs pair by trial index."""
        return self.trial_unit == "fold"


HERE_DESIGN = StudyDesign(
    method="HERE",
    publication_title="Question Tagging via Graph-guided Ranking",
    publication_type="paper",
    reference_model="here",
    main_study="reproduce",
    trial_unit="seed",
    main_metrics=(ZERO_SHOT_F1, GENERALIZED_F1),
    has_unseen_topics=True,
    default_dataset="I",
    sample_corpus="builtin:cwe",
    sample_config="sample",
    common_config=None,
    output_prefix="",
)
JMAN_DESIGN = StudyDesign(
    method="JMAN",
    publication_title="Joint Multi-Label Attention Networks for Social Text Annotation",
    publication_type="poster",
    reference_model="jman",
    main_study="jman",
    trial_unit="fold",
    main_metrics=(THRESHOLD_F1, GENERALIZED_F1),
    has_unseen_topics=False,
    default_dataset=None,
    sample_corpus="builtin:cwe-weaknesses",
    sample_config="jman-sample",
    common_config="jman",
    output_prefix="jman-",
)


def get_design(target: str) -> StudyDesign:
    """Return the design of a Make target."""
    return JMAN_DESIGN if target == JMAN_DESIGN.main_study else HERE_DESIGN
