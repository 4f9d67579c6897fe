"""The set-up and messages of a GPU install, against a mock driver."""

import os

import pytest

from here_gluon import UserError
from here_gluon.runtime.devices import parse_contexts
from here_gluon.system import cuda


class MockDriver:
    """One GPU."""

    def __init__(self, major, minor, version=12000):
        self.version = version
        self.attributes = {cuda.CAPABILITY_MAJOR: major, cuda.CAPABILITY_MINOR: minor}

    def cuDriverGetVersion(self, result):
        result._obj.value = self.version

    def cuInit(self, flags):
        return 0

    def cuDeviceGet(self, device, number):
        return 101 if number else 0

    def cuDeviceGetAttribute(self, result, attribute, device):
        result._obj.value = self.attributes[attribute]


@pytest.fixture
def set_installed_packages(monkeypatch):
    return lambda *names: monkeypatch.setattr(cuda, "_is_installed", names.__contains__)


def test_the_wrong_install_is_named(set_installed_packages):
    set_installed_packages("mxnet")
    with pytest.raises(UserError, match="CPU install.*GPU=1"):
        parse_contexts("gpu")
    set_installed_packages("mxnet", "mxnet-cu112")
    with pytest.raises(UserError, match="pip uninstall"):
        parse_contexts("gpu")
    with pytest.raises(UserError, match="Invalid device 'cuda'"):
        parse_contexts("cuda")


def test_a_missing_driver_is_named(set_installed_packages, monkeypatch, tmp_path):
    set_installed_packages("mxnet-cu112")
    monkeypatch.setattr(cuda, "DRIVER", str(tmp_path / "libcuda.so.1"))
    for start in (cuda.configure_cuda, lambda: parse_contexts("gpu")):
        with pytest.raises(UserError, match="no NVIDIA driver.*CPU install"):
            start()


@pytest.mark.parametrize(
    ("capability", "is_supported"), [((3, 7), False), ((5, 0), True), ((8, 9), True), ((9, 0), False)]
)
def test_compute_capability_is_validated(set_installed_packages, monkeypatch, capability, is_supported):
    set_installed_packages("mxnet-cu112")
    monkeypatch.setattr(cuda, "_load_driver", lambda: MockDriver(*capability))
    if is_supported:
        assert list(map(str, parse_contexts("GPU, gpu:0"))) == ["gpu(0)"]
    with pytest.raises(
        UserError, match="no GPU number 1" if is_supported else "capability {}.{}.*cpu".format(*capability)
    ):
        parse_contexts("gpu:0,gpu:1")


@pytest.mark.parametrize(
    ("driver_version", "expected_fusion"), [(11020, "0"), (11070, "0"), (11080, None), (12040, None)]
)
def test_fusion_is_disabled_on_an_old_driver_and_tf32_always(monkeypatch, driver_version, expected_fusion):
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(cuda, "_load_driver", lambda: MockDriver(8, 0, driver_version))
    monkeypatch.setattr(cuda, "find_library_paths", list)
    cuda.configure_cuda()
    assert os.environ.get("MXNET_USE_FUSION") == expected_fusion
    assert os.environ["NVIDIA_TF32_OVERRIDE"] == "0"
