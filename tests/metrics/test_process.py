"""How the kernels behave inside a host program."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fastfaceeval as ffe
from fastfaceeval import _core
from fastfaceeval.arrays import Vectors
from fastfaceeval.context import Context
from fastfaceeval.metrics.box_batch import BoxBatch
from fastfaceeval.metrics.search import ScoreMatrix


def every_kernel(release):
    rng = np.random.default_rng(0)
    vectors, (left, right) = rng.standard_normal((2000, 64), dtype=np.float32), rng.integers(2000, size=(2, 300_000))
    options = {"device": "cpu", "threads": 3}
    return [
        ffe.roc(scores=ffe.pair_scores(vectors, left, right, **options), labels=left == 0, **options).metrics([0.1]),
        ffe.topk(vectors, vectors, 2, **options)[1].tolist(),
        ffe.evaluate_ijb(*release, task="both", **options).metrics,
    ]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_kernels_work_after_a_fork(release):
    expected = every_kernel(release)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(every_kernel, [release]).get(60) == expected


def test_calls_from_several_threads(release):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(every_kernel, [release] * 4)) == [every_kernel(release)] * 4


def test_ctrl_c_stops_a_kernel_that_has_released_the_gil(device, request):
    # A background job starts with the signal ignored.
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, usual))
    # Hours of work: the test ends only if the other thread gets to run and its signal is heard.
    probes, gallery = (np.broadcast_to(np.ones(16, np.float32), (rows, 16)) for rows in (300, 2_000_000_000))
    started, shares = threading.Event(), []
    threading.Thread(target=lambda: started.wait(60) and os.kill(os.getpid(), signal.SIGINT), daemon=True).start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FASTFACEEVAL_GPU_MEMORY_MB", "1")
        with pytest.raises(KeyboardInterrupt):
            ffe.topk(probes, gallery, 1, device=device, progress=lambda _, done: (shares.append(done), started.set()))
    assert 0 <= shares[-1] < 0.5
    assert ffe.topk(probes[:1], gallery[:5], 1, device=device)[1].tolist() == [[0]]


def test_import_loads_no_other_library():
    script = (
        "import sys, numpy; before = set(sys.modules); from fastfaceeval import roc; print(*set(sys.modules) - before)"
    )
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names == {"fastfaceeval"}
    assert "fastfaceeval._cuda" not in loaded
    assert all(getattr(ffe, name) for name in ffe.__all__)


def test_torch_tensors_on_the_host():
    torch = pytest.importorskip("torch")
    tensor = torch.randn(9, 5, dtype=torch.bfloat16, requires_grad=True)
    expected = ffe.pair_scores(tensor.detach().float().numpy(), [0, 1], [2, 3])
    np.testing.assert_array_equal(ffe.pair_scores(tensor, torch.tensor([0, 1]), torch.tensor([2, 3])), expected)


def test_no_array_can_crash_the_core():
    """Calls the private module directly with seeded mixtures of shapes, types and values."""
    rng, context, outcomes = np.random.default_rng(0), Context(2), set()

    def array(*usual_types, axes=1):
        shape = rng.choice([0, 1, 4, 4, 4, 4], axes if rng.random() < 0.95 else rng.integers(4))
        values = rng.choice([-1, 0, 1, 1, 1, 2, 3, 4, 2**31 - 1][: rng.choice([5, 9])], shape)
        with np.errstate(all="ignore"):
            values = np.asarray(values).astype(
                rng.choice(usual_types if rng.random() < 0.95 else ["f2", "c8", "O", ">f4"])
            )
        return values[::-1] if values.ndim and rng.random() < 0.05 else values

    def vectors():
        return Vectors(array("f4", "f8", axes=2), "vectors")

    def matrix():
        labels = (array("i4"), array("i4")) if rng.random() < 0.5 else (None, None)
        return ScoreMatrix(vectors(), vectors(), bool(rng.integers(2)), *labels)

    def batch():
        return BoxBatch(
            array("f4", axes=2), array("f4", axes=2), np.array([0, rng.integers(5)]), np.array([0, 4]), True
        )

    calls = [
        lambda: _core.pair_scores(context, vectors(), array("i4", "i8"), array("i4", "i8"), array("f4")),
        lambda: _core.top_k(context, matrix(), int(rng.integers(-1, 3)), array("f4"), array("i8")),
        lambda: _core.best_pairs(context, matrix(), int(rng.integers(-1, 3)), rng.choice([np.nan, -1])),
        lambda: _core.count_scores(context, matrix(), array("f4"), array("i8")),
        lambda: _core.rank_mates(
            context, matrix(), np.array([0, 0, 1, 4, 4]), array("f4"), array("i4"), array("i8"), array("f4")
        ),
        lambda: _core.pool_templates(
            context, vectors(), vectors(), array("i8"), array("i8"), array("f4"), [(True,) * 3], lambda _: array("f4")
        ),
        lambda: _core.box_iou(context, batch(), array("f4", axes=2)),
        lambda: _core.split_scores(context, array("f4"), array("i1"), array("f4")),
        lambda: _core.sift_scores(context, array("f4"), (np.nan, 1e300, 4), array("i1"), array("i8"), array("f4")),
        lambda: _core.doubled_wins(context, array("f4"), array("f4")),
        lambda: _core.small_iou(array("f4", "f8", axes=2), array("f4", "f8", axes=2), True),
        lambda: _core.best_boxes(context, batch(), array("i8"), array("f4")),
        lambda: _core.claim_faces(context, np.array([0, 4]), array("i8"), array("i8"), array("f8"), array("f8"), 0),
        lambda: _core.bin_scores(context, array("f8"), array("i4"), array("u1"), rng.choice([np.nan, 0]), 1, True),
        lambda: _core.group_rows(context, array("i8")),
    ]
    for _ in range(400):
        for call in calls:
            try:
                call()
                outcomes.add("done")
            except ffe.InputError:
                outcomes.add("refused")
    assert outcomes == {"done", "refused"}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux moves threads")
def test_the_caller_keeps_its_cores():
    cores, vectors = os.sched_getaffinity(0), np.ones((3000, 512), np.float32)
    for _ in range(50):
        ffe.topk(vectors[:1], vectors, 1, threads=3, device="cpu")
    assert os.sched_getaffinity(0) == cores
