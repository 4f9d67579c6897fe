"""Imports MXNet, configured for this machine. The rest of the package takes MXNet from here."""

import warnings
from typing import Any

from here_gluon.runtime.process import (
    configure_process,
    select_avx2_blas,
    skip_optional_imports,
    suppress_native_stderr,
)

configure_process()
with warnings.catch_warnings(action="ignore"), select_avx2_blas(), skip_optional_imports():
    import mxnet as mx
    from mxnet import autograd, gluon, nd
    from mxnet.gluon import HybridBlock
with suppress_native_stderr():  # A non-default engine logs its name when it starts.
    nd.waitall()

Tensor = Any  # An NDArray when run eagerly, a Symbol while a graph is traced.
Ops = Any  # Gluon's `F`: mx.nd or mx.sym.

__all__ = ["HybridBlock", "Ops", "Tensor", "autograd", "gluon", "mx", "nd"]
