"""The table of model names."""

from __future__ import annotations

import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING

from here_gluon.errors import UserError

if TYPE_CHECKING:
    from here_gluon.models.base import Model

MODELS = {
    "here": "here.model:Here",
    "here-plus": "plus.model:HerePlus",
    "w2vm": "baselines.w2vm:W2vm",
    "arch1": "baselines.arch:Arch1",
    "arch2": "baselines.arch:Arch2",
    "arch3": "baselines.arch:Arch3",
    "dazer": "baselines.dazer:Dazer",
    "zagcnn": "baselines.zagcnn:Zagcnn",
    "ngram": "baselines.ngram:NgramMatch",
    "jman": "jman.model:Jman",
    "jman-s": "jman.model:JmanS",
    "jman-s-tg": "jman.model:JmanSTg",
    "jman-s-att": "jman.model:JmanSAtt",
    "han": "jman.model:Han",
    "bigru": "jman.model:BiGru",
}


def get_model_class(name: str) -> type[Model]:
    """Import a registry name's class, or `package:Class`. Pass the latter only if the user typed it."""
    from here_gluon.models.base import Model

    if name.lower() in MODELS:
        module, attribute = MODELS[name.lower()].split(":")
        return getattr(import_module(f"here_gluon.models.{module}"), attribute)
    if ":" not in name:
        raise UserError(f"Unknown model {name!r}. Valid names: {', '.join(MODELS)}; or give my_package:MyModel.")
    module, attribute = name.split(":", 1)
    if os.curdir not in sys.path:
        sys.path.append(os.curdir)  # As `python -m` would: the package may be in the working directory.
    try:
        model_class = getattr(import_module(module), attribute)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(f"The model {name} cannot be imported: {error}.") from None
    if not (isinstance(model_class, type) and issubclass(model_class, Model)):
        raise UserError(f"{name} is not a subclass of here_gluon.models.base.Model.")
    return model_class
