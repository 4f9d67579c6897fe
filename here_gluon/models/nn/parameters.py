"""A block's parameters by attribute path, and as NumPy arrays."""

from collections.abc import Mapping

import numpy as np

from here_gluon.models.nn.static_graph import to_device
from here_gluon.runtime import HybridBlock, gluon, mx

type StateDict = dict[str, np.ndarray]


def get_named_parameters(block: HybridBlock) -> dict[str, gluon.Parameter]:
    """Return the parameters by attribute path, such as `topic_encoder.highway.W3`, without constants."""
    parameters = block._collect_params_with_prefix()
    return {path: parameter for path, parameter in parameters.items() if not isinstance(parameter, gluon.Constant)}


def get_state_dict(block: HybridBlock) -> StateDict:
    """Copy the parameters to the host."""
    return {path: parameter.list_data()[0].asnumpy() for path, parameter in get_named_parameters(block).items()}


def load_state_dict(block: HybridBlock, state_dict: Mapping[str, np.ndarray]) -> None:
    """Set every parameter. A missing path raises KeyError."""
    for path, parameter in get_named_parameters(block).items():
        parameter.set_data(to_device(state_dict[path], mx.cpu()))
