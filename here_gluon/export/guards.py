"""What both exports refuse."""

from here_gluon.errors import UserError
from here_gluon.inference.predictor import Predictor
from here_gluon.models.here.model import Here
from here_gluon.models.here.ranking import HereRanker

MAX_SCORE_ERROR = 1e-3  # Between an export's s and the model's. Rounding stays below 1e-4, and an edit is far above.


def require_here_ranker(predictor: Predictor, format_name: str) -> HereRanker:
    """Return a ranker of all the topics of a HERE model or a subclass, and refuse any other model."""
    if not isinstance(predictor.model, Here) or type(predictor.model).ranker is not Here.ranker:
        raise UserError(
            f"The {format_name} export takes `here`, or a subclass that keeps its ranker, and this one is "
            f"{predictor.metadata['model']!r}. Train with --model here to export."
        )
    return HereRanker(predictor.model, predictor.topics)
