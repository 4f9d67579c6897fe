"""The fingerprint that says whether two runs have the same data, model, settings and seed."""

from here_gluon.settings import ModelSettings
from here_gluon.system.hashing import compute_fingerprint


def compute_run_identity(data_identity: str, model_name: str, settings: ModelSettings, seed: int) -> str:
    """Fingerprint a run. A setting at its default is left out."""
    return compute_fingerprint(data_identity, model_name, settings.dump_identity(), seed)
