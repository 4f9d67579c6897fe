"""GluonNLP, imported after MXNet has been set up."""

import here_gluon.runtime  # noqa: F401

# isort: split
from gluonnlp import Vocab
from gluonnlp.data import FixedBucketSampler

__all__ = ["FixedBucketSampler", "Vocab"]
