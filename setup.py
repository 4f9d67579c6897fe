"""Packaging. HERE_GLUON_GPU=1 swaps the CPU build of MXNet for the CUDA one."""

import os
import re
import sys
from pathlib import Path

from setuptools import find_packages, setup

ROOT = Path(__file__).parent

# `python_requires` alone would refuse the install without naming a remedy.
if sys.version_info[:2] != (3, 12):
    sys.exit(
        f"here_gluon needs Python 3.12, the newest that MXNet installs on, and this is {sys.version.split()[0]}.\n"
        "In a clone, this command finds or fetches Python 3.12 and installs `here-gluon`:\n\n"
        "    uv tool install --python 3.12 '.[serve,sample]'\n\n"
        "`pip install uv` installs uv. To import here_gluon from Python, run `make install` and use .venv."
    )

# The two builds own the same module and an extra cannot remove a dependency, hence the variable.
CPU = ["mxnet==1.9.1"]
GPU = [
    "mxnet-cu112==1.9.1",
    "nvidia-cublas-cu11",
    "nvidia-cuda-nvrtc-cu11",
    "nvidia-cuda-runtime-cu11",
    "nvidia-cudnn-cu11>=8,<9",
    "nvidia-cufft-cu11",
    "nvidia-curand-cu11",
    "nvidia-cusolver-cu11",
    "nvidia-nccl-cu11",
    "nvidia-nvtx-cu11",
]

EXTRAS = {
    "sample": ["cwe2==3.0.0"],
    "serve": [
        "fastapi>=0.110",
        "fastapi-offline>=1.7",
        "starlette>=1.7",
        "uvicorn>=0.29",
        "httptools>=0.6",
        "uvloop>=0.21",
    ],
    "onnx": ["onnx>=1.14,<1.19", "onnxruntime>=1.17"],
    "parquet": ["pyarrow>=20,<26"],  # From 26 on, its import refuses NumPy 1.
    "encoder": ["sentence-transformers>=5"],
    "bench": ["omikuji==0.5.2", "scikit-learn"],
    "cluster": ["distributed>=2024.1"],
    "notebooks": ["ipykernel", "ipywidgets", "jupyterlab", "nbclient", "nbconvert"],
    "dev": [
        "httpx",
        "hypothesis",
        "mypy",
        "playwright",
        "napkinxc",
        "pytest",
        "pytest-xdist",
        "ruff",
        "schemathesis",
        "types-tabulate",
    ],
}

setup(
    name="here_gluon",
    version=re.findall(r'__version__ = "(.+)"', (ROOT / "here_gluon/__init__.py").read_text("utf-8"))[0],
    description="HERE and JMAN in MXNet Gluon: tag questions with topics from a DAG, unseen ones included",
    long_description=(ROOT / "README.md").read_text("utf-8"),
    long_description_content_type="text/markdown",
    packages=find_packages(include=["here_gluon", "here_gluon.*"]),
    package_data={"": ["py.typed", "*.j2", "static/*", "templates/*"]},
    python_requires="==3.12.*",
    install_requires=[
        *(GPU if os.environ.get("HERE_GLUON_GPU") == "1" else CPU),
        "gluonnlp==0.10.0",
        "numpy>=1.26,<2",  # MXNet requires NumPy 1.
        "setuptools>=68",  # It supplies distutils, which MXNet imports.
        # Pinned, since their dictionaries determine the segmentation of stored models.
        "jieba==0.42.1",
        "opencc==1.4.2",
        "icu4py==1.2.0",
        "gensim>=4.3.3,<5",
        "pandas>=3",
        "scipy>=1.11,<2",  # MXNet uses scipy.sparse.csr.
        "numba>=0.60",
        "chardet>=7.9",
        "pyoxigraph>=0.5",
        "fastobo>=0.14",
        "latex2mathml>=3.77",
        "markdown-it-py>=3",
        "pygments>=2.18",
        "openpyxl>=3.1",
        "pydantic>=2.6",
        "filelock>=4.7",
        "platformdirs>=4",
        "jinja2>=3.1",
        "matplotlib>=3.8",
        "vl-convert-python>=1.9",
        "fonttools",
        "pillow",
        "tqdm>=4.66",
        "regex>=2024.4",
        "joblib>=1.4",
        "noto-cjk-sans-otc",
        "fontpkg-noto-sans-thai",
        "psutil>=7",
        "tabulate[widechars]>=0.10",
        "tensorboardX>=2.6",
    ],
    extras_require=EXTRAS,
    entry_points={"console_scripts": ["here-gluon = here_gluon.cli:main"]},
)
