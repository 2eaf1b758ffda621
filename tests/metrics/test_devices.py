import sys
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest

import fastfaceeval as ffe
from conftest import gpu_problem
from fastfaceeval.arrays import export_tensor
from fastfaceeval.cli import main
from fastfaceeval.metrics import devices, selfcheck
from fastfaceeval.metrics.search import nearest

HEAVY = {"products": 1e15, "values": 1e6}


def test_auto_takes_the_gpu_only_where_it_repays(cuda):
    assert devices.choose("auto", 2, None, products=1e6, values=1e3).device == "cpu"
    assert devices.choose("auto", 2, None, products=1e12, values=1e12).device == "cpu"
    assert devices.choose("auto", 2, None, **HEAVY).device == "cuda:0"


@pytest.fixture
def card_is_present(monkeypatch):
    monkeypatch.setattr(devices, "_SIGNS_OF_A_CARD", (__file__,))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@pytest.mark.usefixtures("card_is_present")
def test_auto_avoids_a_gpu_that_disagrees_with_the_cpu(emulator, monkeypatch):
    def faulty(context, *arguments):
        return nearest(context, *arguments)[0] + (context.gpu >= 0) * np.float32(1e-6)

    monkeypatch.setattr(selfcheck, "nearest", faulty)
    with pytest.warns(UserWarning, match="disagree on search"):
        assert devices.choose("auto", 2, None, **HEAVY).device == "cpu"


@pytest.mark.usefixtures("card_is_present")
@pytest.mark.parametrize("error", [ffe.DeviceError("an illegal memory access"), ffe.DeviceMemoryError("out of memory")])
def test_auto_says_why_a_gpu_is_not_used(emulator, monkeypatch, error):
    def failing(context):
        raise error

    monkeypatch.setattr(selfcheck, "first_difference", failing)
    monkeypatch.setattr(devices, "GPU_START_SECONDS", -1)
    vectors = np.random.default_rng(0).standard_normal((20, 8))
    with pytest.warns(UserWarning, match=f"There is a GPU, but scoring runs on the CPU: {error}"):
        ffe.topk(vectors, vectors, 1)
    result = ffe.evaluate_all_pairs(vectors, np.arange(20) // 2, [0.1])
    assert result.settings["device"] == "cpu"
    assert sum(str(error) in note for note in result.notes) == 1
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert not any("GPU" in note for note in ffe.evaluate_all_pairs(vectors, np.arange(20) // 2, [0.1]).notes)


def test_the_kernels_beside_a_model_need_no_gpu(emulator):
    notes = []
    assert devices.beside_model("cuda", notes.append) == "cuda"
    assert devices.beside_model("cuda:1", notes.append) == "cpu"
    assert ["invalid device ordinal" in note for note in notes] == [True]


def test_a_tensor_is_exported_from_its_own_gpu(monkeypatch):
    current = [0]

    @contextmanager
    def device(number):
        current.append(number)
        yield
        current.pop()

    class Tensor:
        device = 1

        def __dlpack__(self, stream):
            return current[-1], stream

    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(Tensor=Tensor, cuda=SimpleNamespace(device=device)))
    assert (export_tensor(Tensor()), current) == ((1, 1), [0])


def test_a_missing_gpu_is_an_error_with_the_reason(cuda, release, capsys):
    assert main(["ijb", str(release[0]), "--embeddings", str(release[1]), "--device", "cuda:99"]) == 2
    assert "cannot use cuda:99: CUDA: invalid device ordinal" in capsys.readouterr().err
    assert ffe.pair_scores(np.eye(2), [0], [0], device="cuda") == 1


def test_without_a_driver_cuda_fails_and_auto_works():
    if not gpu_problem():
        pytest.skip("this machine has a GPU")
    assert devices.choose("auto", 2, None, **HEAVY).device == "cpu"
    with pytest.raises(ffe.DeviceError, match=r"cannot use cuda:0: (CUDA: |this build has no CUDA)"):
        ffe.pair_scores(np.eye(2), [0], [1], device="cuda")


def test_out_of_memory_leaves_the_gpu_usable(cuda):
    endless = np.broadcast_to(np.ones(65536, np.float32), (1 << 24, 65536))
    with pytest.raises(ffe.DeviceMemoryError, match="out of memory"):
        ffe.pair_scores(endless, [0], [1], device=cuda)
    assert ffe.pair_scores(np.eye(2), [0], [0], device=cuda) == 1


def test_a_whole_protocol_gives_the_cpus_figures(cuda, release):
    on_cpu, on_gpu = (ffe.evaluate_ijb(*release, task="both", device=device) for device in ("cpu", cuda))
    assert on_gpu.metrics == on_cpu.metrics
    assert (on_cpu.settings["device"], on_gpu.settings["device"]) == ("cpu", "cuda:0")


@pytest.mark.parametrize("options", [{"device": "gpu"}, {"device": "cuda:"}, {"device": "cuda:-1"}, {"threads": 0}])
def test_bad_options(options):
    with pytest.raises(ffe.InputError, match="must be"):
        ffe.pair_scores(np.eye(2), [0], [1], **options)
