"""What the CUDA build of MXNet needs before it can be imported."""

import ctypes
import os
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path

from here_gluon.errors import UserError

# In link order. The nvidia-*-cu11 wheels put them where the dynamic loader does not look.
LIBRARIES = (
    "cuda_runtime/lib/libcudart.so.11.0",
    "cuda_nvrtc/lib/libnvrtc.so.11.2",
    "cublas/lib/libcublasLt.so.11",
    "cublas/lib/libcublas.so.11",
    "cufft/lib/libcufft.so.10",
    "curand/lib/libcurand.so.10",
    "cusolver/lib/libcusolver.so.11",
    "nvtx/lib/libnvToolsExt.so.1",
    "nccl/lib/libnccl.so.2",
    "cudnn/lib/libcudnn.so.8",
)
DRIVER = "libcuda.so.1"
NVRTC_VERSION = 11080  # 11.8, the last nvidia-cuda-nvrtc-cu11, as cuDriverGetVersion encodes it. Driver series 520.
# mxnet-cu112 holds machine code for sm_50 to sm_86 and no PTX. Code for 8.6 also runs on 8.9.
SUPPORTED_MAJORS = range(5, 9)
CAPABILITY_MAJOR, CAPABILITY_MINOR = 75, 76  # CUdevice_attribute


def _is_installed(name: str) -> bool:
    return any(True for _ in distributions(name=name))


def is_cuda_build_installed() -> bool:
    """Whether MXNet is the CUDA build. Raise a UserError if both builds are installed."""
    if _is_installed("mxnet-cu112") and _is_installed("mxnet"):
        raise UserError(
            "Both mxnet and mxnet-cu112 are installed, and they overwrite each other. "
            "Run `pip uninstall mxnet mxnet-cu112`, then install here_gluon again."
        )
    return _is_installed("mxnet-cu112")


def find_library_paths() -> list[Path]:
    """Return the installed ones of `LIBRARIES`."""
    spec = find_spec("nvidia")
    roots = spec.submodule_search_locations or [] if spec else []
    return [path for name in LIBRARIES for root in roots if (path := Path(root, name)).exists()]


def _load_driver() -> ctypes.CDLL:
    try:
        return ctypes.CDLL(DRIVER)
    except OSError:
        raise UserError(
            f"This is the GPU install, but there is no NVIDIA driver ({DRIVER}). "
            "Install the driver, or use the CPU install: leave out GPU=1 or HERE_GLUON_GPU=1."
        ) from None


def configure_cuda() -> None:
    """Load the CUDA libraries, and turn off what would fail or lose precision on this driver."""
    driver_version = ctypes.c_int()
    _load_driver().cuDriverGetVersion(ctypes.byref(driver_version))
    # Pointwise fusion compiles PTX with the installed NVRTC, which a driver for an older CUDA version cannot load.
    if driver_version.value < NVRTC_VERSION:
        os.environ.setdefault("MXNET_USE_FUSION", "0")
    # From the A100 on, cuBLAS and cuDNN default to TF32, whose error of about 1e-3 exceeds the tolerance of `verify`.
    os.environ.setdefault("NVIDIA_TF32_OVERRIDE", "0")
    for path in find_library_paths():
        ctypes.CDLL(str(path), mode=ctypes.RTLD_GLOBAL)


def validate_gpu(device_index: int) -> None:
    """Raise a UserError if the GPU is absent or MXNet has no code for its architecture."""
    if not is_cuda_build_installed():
        raise UserError("This is the CPU install. For a GPU, install with GPU=1 (make) or HERE_GLUON_GPU=1 (pip).")
    driver = _load_driver()
    device, major, minor = (ctypes.c_int() for _ in range(3))
    if driver.cuInit(0) or driver.cuDeviceGet(ctypes.byref(device), device_index):
        raise UserError(f"The NVIDIA driver finds no GPU number {device_index}.")
    driver.cuDeviceGetAttribute(ctypes.byref(major), CAPABILITY_MAJOR, device)
    driver.cuDeviceGetAttribute(ctypes.byref(minor), CAPABILITY_MINOR, device)
    if major.value not in SUPPORTED_MAJORS:
        raise UserError(
            f"GPU {device_index} has compute capability {major.value}.{minor.value}, and MXNet 1.9 runs only on "
            "5.0 to 8.9 (V100, T4, A100, RTX 30 and 40). Use --device cpu."
        )
