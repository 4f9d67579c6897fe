"""Prints, as JSON, the training and ranking rates of each variant of a model's PyTorch yardstick."""

import argparse
import ctypes
import json
import platform
from importlib import import_module
from pathlib import Path

import torch
from torch_timing import Workloads, measure_rate

VARIANTS = ("eager", "compiled")
M_TRIM_THRESHOLD = -1
M_MMAP_MAX = -4


def retain_freed_memory() -> None:
    """Make glibc reuse large blocks, as here_gluon does. Otherwise every large tensor costs its page faults."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_MMAP_MAX, 0)
        ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 1 << 30)


def prepare_workloads(model: str, directory: Path, variant: str) -> Workloads:
    """Build a variant and run every step once, so that compilation is not timed."""
    retain_freed_memory()
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    workloads = import_module(f"torch_{model}").build_workloads(directory, variant)
    for steps in workloads.values():
        for step in steps:
            step()
    return workloads


def main() -> None:
    """Time one yardstick on one corpus."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=("here", "arch3", "zagcnn", "jman"))
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--variants", nargs="+", default=VARIANTS, help="here also has: plain")
    parser.add_argument("--seconds", type=float, default=2, help="minimum duration of each measurement")
    options = parser.parse_args()
    rates = {}
    for variant in options.variants:
        workloads = prepare_workloads(options.model, options.corpus, variant)
        rates[variant] = {task: measure_rate(steps, options.seconds) for task, steps in workloads.items()}
    print(json.dumps(rates))


if __name__ == "__main__":
    main()
