"""The device setting, as MXNet contexts."""

import re

from here_gluon.errors import UserError
from here_gluon.runtime import mx
from here_gluon.system import cuda


def parse_contexts(device: str) -> list[mx.Context]:
    """Parse `cpu`, `gpu`, `gpu:1`, or a comma-separated list: `gpu:0,gpu:1`."""
    contexts = []
    for name in device.lower().split(","):
        match = re.fullmatch(r"(cpu|gpu)(?::(\d{1,2}))?", name.strip())
        if not match:
            raise UserError(f"Invalid device {device!r}. Give cpu, gpu, gpu:1 or gpu:0,gpu:1.")
        context = mx.Context(match[1], int(match[2] or 0))
        if context.device_type == "gpu":
            cuda.validate_gpu(context.device_id)
        contexts.append(context)
    return list(dict.fromkeys(contexts))
