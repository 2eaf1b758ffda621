import importlib.util
import os
from pathlib import Path

import pytest

import fastfaceeval as ffe
import scenes as sc
from fastfaceeval import _core, synthetic
from fastfaceeval.metrics import devices

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # some tests import onnxruntime themselves

SMALL = synthetic.Shape(subjects=30, probes=90, images=500, impostors=1500, dim=24)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Lets `-m gpu` and `-m emulator` select the tests that run there."""
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        for place in ("gpu", "emulator"):
            if place in (*item.fixturenames, *map(parameters.get, ("device", "cuda", "card"))):
                item.add_marker(place)


def gpu_problem():
    try:
        devices.gpu_name(0)
    except ffe.DeviceError as error:
        return str(error)
    return None


def forget_gpu():
    devices.cuda_module.cache_clear()
    devices.forget_gpus()


@pytest.fixture
def gpu():
    """A real GPU. FASTFACEEVAL_REQUIRE_GPU=1 turns its absence from a skip into a failure."""
    if problem := gpu_problem():
        (pytest.fail if os.environ.get("FASTFACEEVAL_REQUIRE_GPU") else pytest.skip)(problem)
    return "cuda"


@pytest.fixture
def emulator(monkeypatch):
    """Makes "cuda" mean the CUDA kernels built for the host."""
    if importlib.util.find_spec("fastfaceeval._emulator") is None:
        (pytest.fail if os.environ.get("FASTFACEEVAL_EMULATOR") == "ON" else pytest.skip)("built without the emulator")
    monkeypatch.setattr(devices, "CUDA_MODULE", "fastfaceeval._emulator._cuda")
    forget_gpu()
    yield "cuda"
    forget_gpu()


@pytest.fixture(params=_core.instruction_sets())
def instruction_set(request):
    yield from using_instruction_set(request.param)


def using_instruction_set(name):
    usual = _core.instruction_set()
    _core.use_instruction_set(name)
    yield "cpu"
    _core.use_instruction_set(usual)


@pytest.fixture(params=[*_core.instruction_sets(), "emulator", "gpu"])
def device(request):
    """Every way that this machine can run the kernels."""
    if request.param in ("emulator", "gpu"):
        yield request.getfixturevalue(request.param)
    else:
        yield from using_instruction_set(request.param)


@pytest.fixture(params=["emulator", "gpu"])
def cuda(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def release(tmp_path):
    """A small synthetic IJB-C: its folder and its embeddings file."""
    return synthetic.write_release(tmp_path, SMALL)


@pytest.fixture(scope="session")
def data():
    """The folder of real test data, which has `expected` and `tools` beside it."""
    if not os.environ.get("FASTFACEEVAL_TEST_DATA"):
        pytest.skip("FASTFACEEVAL_TEST_DATA is not set")
    return Path(os.environ["FASTFACEEVAL_TEST_DATA"]).resolve()


@pytest.fixture
def scenes():
    return sc.make()


@pytest.fixture
def truth(scenes, tmp_path):
    return ffe.load_ground_truth(sc.write_mats(tmp_path / "gt", scenes))


@pytest.fixture(autouse=True)
def _own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
