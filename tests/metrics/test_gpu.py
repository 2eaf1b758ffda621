"""What only a real GPU can show: tensors on the card, streams, and sizes that fill it."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fastfaceeval as ffe
import oracles
from fastfaceeval.metrics import devices
from fastfaceeval.protocols.all_pairs import search as all_pairs

pytestmark = pytest.mark.usefixtures("gpu")


@pytest.fixture(params=["torch", "cupy"])
def send(request):
    library = pytest.importorskip(request.param)
    return library.asarray if request.param == "cupy" else lambda array: library.as_tensor(array, device="cuda")


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def same(tensor, expected):
    assert tensor.__dlpack_device__()[0] == 2
    assert tensor.tolist() == expected.tolist()


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_tensors_stay_on_the_card_and_give_the_cpus_bits(send, dtype):
    rng = np.random.default_rng(0)
    wide = rng.standard_normal((4000, 140)).astype(dtype)
    left, right = rng.integers(200, size=(2, 9000))
    for view in (np.s_[:], np.s_[::2, 1:131], np.s_[:, ::2]):
        vectors, tensor = wide[view], send(wide)[view]
        scores = ffe.pair_scores(vectors, left, right)
        same(ffe.pair_scores(tensor, send(left), right), scores)
        np.testing.assert_array_equal(ffe.pair_scores(tensor, send(left), right, device="cpu"), scores)
        for found, expected in zip(ffe.topk(vectors[:50], tensor, 5), ffe.topk(vectors[:50], vectors, 5), strict=True):
            same(found, expected)
        labels = np.arange(len(vectors)) % 300
        same(ffe.pool_templates(tensor, send(labels))[1], ffe.pool_templates(vectors, labels)[1])
        on_gpu = ffe.evaluate_all_pairs(tensor, send(labels), [1e-3, 0.1])
        assert on_gpu.settings["device"] == "cuda:0"
        assert on_gpu.metrics == ffe.evaluate_all_pairs(vectors, labels, [1e-3, 0.1], device="cpu").metrics

    expected = ffe.roc(scores=scores, labels=left % 2).metrics([0.1], published=True)
    for labels in (left % 2, left % 2 == 1, (left % 2).astype(np.uint8)):
        assert ffe.roc(scores=send(scores), labels=send(labels)).metrics([0.1], published=True) == expected
    curve = ffe.roc(genuine=send(scores[left % 2 == 1]), impostor=send(scores[left % 2 == 0]))
    assert (curve.device, curve.auc) == ("cuda:0", expected["auc"])
    boxes = np.sort(wide[:90, :4], axis=1)
    same(ffe.box_iou(send(boxes), send(boxes)), ffe.box_iou(boxes, boxes))
    parts = [boxes[:0], boxes[:7], boxes[7:]]
    same(ffe.best_boxes(list(map(send, parts)), list(map(send, parts)))[1][2], ffe.best_boxes(parts, parts)[1][2])


def test_ijb_from_tensors(send, release):
    with np.load(release[1]) as arrays:
        on_gpu = ffe.evaluate_ijb(release[0], {key: send(arrays[key]) for key in arrays}, task="both")
    assert on_gpu.settings["device"] == "cuda:0"
    assert on_gpu.metrics == ffe.evaluate_ijb(*release, task="both").metrics


def test_bfloat16_that_needs_gradients(torch):
    tensor = torch.randn(500, 96, device="cuda", dtype=torch.bfloat16, requires_grad=True)
    vectors = tensor.detach().float().cpu().numpy()
    same(ffe.topk(tensor, tensor, 3)[0], ffe.topk(vectors, vectors, 3)[0])


def test_input_is_not_copied(torch):
    tensor = torch.randn(200_000, 256, device="cuda", dtype=torch.float16)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    ffe.topk(tensor[:10], tensor[::2], 1)
    assert torch.cuda.max_memory_allocated() - before < 1 << 20


def test_work_waits_for_torchs_stream(torch):
    tensor = torch.zeros(2, 8, device="cuda")
    ffe.pair_scores(tensor + 1, [0], [1])
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(400_000_000)
        tensor.fill_(1)  # until this has run, the rows are zeros and would be refused
        assert ffe.pair_scores(tensor, [0], [1]).item() == pytest.approx(1)


def test_work_waits_for_cupys_stream():
    cupy = pytest.importorskip("cupy")
    late_fill = cupy.ElementwiseKernel("", "float32 x", "long long t = clock64(); while (clock64() - t < 4e8); x = 1")
    tensor = late_fill(cupy.empty((2, 8), "float32"))
    tensor[:] = 0
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True):
        late_fill(tensor)
        assert ffe.pair_scores(tensor, [0], [1]).item() == pytest.approx(1)


def test_an_answer_too_large_for_the_card(send):
    boxes = send(np.ones((1_000_000, 4), np.float32))
    with pytest.raises(ffe.DeviceMemoryError):
        ffe.box_iou(boxes, boxes)
    assert ffe.box_iou(boxes[:1], boxes[:1], plus_one=True).tolist() == [[1]]


def device_for_heavy_work():
    return devices.choose("auto", 1, None, products=1e15).device


@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_a_forked_child_falls_back_to_the_cpu():
    assert device_for_heavy_work() == "cuda:0"
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(device_for_heavy_work).get(60) == "cpu"


def test_calls_from_several_threads():
    vectors = np.random.default_rng(0).standard_normal((3000, 64), dtype=np.float32)
    expected = ffe.topk(vectors, vectors, 4, device="cpu")[1]
    with ThreadPoolExecutor(4) as pool:
        for indices in pool.map(lambda _: ffe.topk(vectors, vectors, 4, device="cuda")[1], range(12)):
            np.testing.assert_array_equal(indices, expected)


@pytest.mark.parametrize(("megabytes", "shared_kb"), [("0", "227"), ("24", "227"), ("0", "99"), ("0", "64")])
@pytest.mark.parametrize(
    ("kind", "dim"), [*((kind, 128) for kind in oracles.KINDS), ("gaussian", 512), ("gaussian", 1100)]
)
def test_large_searches_equal_the_cpus(monkeypatch, megabytes, shared_kb, kind, dim):
    monkeypatch.setenv("FASTFACEEVAL_GPU_MEMORY_MB", megabytes)
    rng = np.random.default_rng(0)
    vectors, labels = oracles.adverse_vectors(kind, rng, 40_000, dim), rng.integers(3000, size=9000)
    monkeypatch.setenv("FASTFACEEVAL_TEST_SHARED_KB", shared_kb)
    for k in (10, 300):
        np.testing.assert_array_equal(*(ffe.topk(vectors[:1500], vectors, k, device=on) for on in ("cuda", "cpu")))
    for most_kept in (1 << 24, 0):
        monkeypatch.setattr(all_pairs, "MOST_KEPT", most_kept)
        on_gpu, on_cpu = (
            ffe.evaluate_all_pairs(vectors[:9000], labels, [1e-6, 1e-3], device=on) for on in ("cuda", "cpu")
        )
        assert on_gpu.metrics == on_cpu.metrics
    left, right = rng.integers(2000, size=2_000_000), rng.integers(5000, size=2_000_000)
    np.testing.assert_array_equal(*(ffe.pair_scores(vectors, left, right, device=on) for on in ("cuda", "cpu")))
