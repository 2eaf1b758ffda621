"""Against torch, with the data on the card unless said otherwise. Timings include normalising and wait for the GPU."""

import numpy as np
import pytest

import fastfaceeval as ffe

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
normalize = torch.nn.functional.normalize


@pytest.fixture(autouse=True)
def _fresh_card():
    torch.manual_seed(0)
    torch.cuda.empty_cache()


def finished(work):
    def run():
        answer = work()
        torch.cuda.synchronize()
        return answer

    return run


def faces(labels, dim=512):
    """With an uneven spectrum, so that impostor scores spread as real ones do."""
    rotation = torch.linalg.qr(torch.randn(dim, dim, device="cuda"))[0]
    basis = torch.linspace(1, 0.05, dim, device="cuda")[:, None] ** 0.7 * rotation
    people = torch.randn(int(labels.max()) + 1, dim, device="cuda")
    spread = 0.5 + 1.5 * torch.rand(len(labels), 1, device="cuda")
    return (people[labels] + spread * torch.randn(len(labels), dim, device="cuda")) @ basis


def torch_topk(probes, gallery, k):
    gallery = normalize(gallery)
    parts = [(part @ gallery.T).topk(k) for part in normalize(probes).split(max(1, 2_000_000_000 // len(gallery)))]
    return torch.cat([part.values for part in parts]), torch.cat([part.indices for part in parts])


@pytest.mark.parametrize(
    ("probes", "gallery", "dim", "k", "dtype", "target"),
    [
        (20_000, 1_000_000, 512, 10, "float32", 5),
        (20_000, 1_000_000, 512, 10, "float16", 2),
        (20_000, 1_000_000, 128, 10, "float16", None),
        (2000, 1_000_000, 512, 1000, "float32", None),
        (10, 1_000_000, 512, 10, "float32", None),
        (1000, 10_000, 512, 10, "float32", None),
    ],
)
def test_topk(race, probes, gallery, dim, k, dtype, target):
    vectors = faces(torch.randint(gallery // 4, (probes + gallery,), device="cuda"), dim).to(getattr(torch, dtype))
    sides = vectors[:probes], vectors[probes:]
    ours, rival = race(lambda: ffe.topk(*sides, k), finished(lambda: torch_topk(*sides, k)), target, rounds=5)
    exact = (normalize(sides[0][:200].double()) @ normalize(sides[1].double()).T).topk(k).values
    assert (ours[0][:200] - exact).abs().max() < 1e-6
    assert (ours[0] - rival[0]).abs().max() < (1e-5 if dtype == "float32" else 2e-3)


def torch_all_pairs(vectors, labels, far, tile=16_384):
    """Float16 tiles with a rising cut-off. Only rows whose maximum reaches it are looked at again."""
    vectors, sizes = normalize(vectors).half(), torch.bincount(labels)
    genuine = int((sizes * (sizes - 1) // 2).sum())
    depth = int(far * (len(vectors) * (len(vectors) - 1) // 2 - genuine)) + 1
    sample = vectors[:: len(vectors) // tile]
    block = (sample @ sample.T).masked_fill_(
        labels[:: len(vectors) // tile, None] == labels[:: len(vectors) // tile], -1
    )
    cutoff = block.flatten().topk(int(2 * far * block.numel()) + 100).values[-1]
    impostors, mates = vectors.new_empty(0), []
    for top in range(0, len(vectors), tile):
        found = [impostors]
        for left in range(top, len(vectors), 4 * tile):
            block = vectors[top : top + tile] @ vectors[left : left + 4 * tile].T
            busy = (block.amax(1) >= cutoff).nonzero()[:, 0]
            rows, columns = (block[busy] >= cutoff).nonzero().T
            scores, rows, columns = block[busy[rows], columns], busy[rows] + top, columns + left
            same = labels[rows] == labels[columns]
            found.append(scores[~same & (columns > rows)])
            mates.append(scores[same & (columns > rows)])
        impostors = torch.cat(found)
        if len(impostors) >= depth:
            impostors = impostors.topk(depth).values
            cutoff = impostors[-1]
    assert len(impostors) == depth
    return int((torch.cat(mates) > cutoff).sum()) / genuine, float(cutoff)


def test_all_pairs_of_a_million(race):
    # Each person's rows adjoin, as they do in folders. That also suits the rival best.
    labels = torch.arange(1_000_000, device="cuda") // 10
    vectors = faces(labels)
    ours, rival = race(
        lambda: ffe.evaluate_all_pairs(vectors, labels, [1e-6]),
        lambda: torch_all_pairs(vectors, labels, 1e-6),
        2,
        rounds=3,
    )
    assert (ours.metrics["tar_at_far_1e-6"], ours.metrics["threshold_at_far_1e-6"]) == pytest.approx(rival, abs=2e-3)


@pytest.mark.parametrize("order", ["grouped", "shuffled"])
def test_ijbc_scoring_and_roc(race, order):
    subjects, probes, fars = 3531, 19_593, [10.0**-power for power in range(1, 7)]
    mates = torch.randint(subjects, (probes,), device="cuda")
    vectors = faces(torch.cat([torch.arange(subjects, device="cuda"), mates]))
    same = torch.arange(subjects, device="cuda")[:, None] == mates
    pairs = (same | (torch.rand(same.shape, device="cuda") < 0.226)).nonzero()
    pairs = pairs[torch.randperm(len(pairs), device="cuda")] if order == "shuffled" else pairs
    left, right, labels = pairs[:, 0].int(), pairs[:, 1].int(), same[pairs[:, 0], pairs[:, 1]]
    right_rows = right + subjects

    def ours():
        curve = ffe.roc(scores=ffe.pair_scores(vectors, left, right_rows), labels=labels)
        return [curve.auc, *(point.tar for point in curve.operating_points(fars))]

    def rival():
        unit = normalize(vectors)
        scores = (unit[:subjects] @ unit[subjects:].T).flatten().index_select(0, left * probes + right)
        genuine, impostor = scores[labels], scores[~labels].sort().values
        below = torch.searchsorted(impostor, genuine) + torch.searchsorted(impostor, genuine, right=True)
        rejected = impostor[[-1 - int(far * len(impostor)) for far in fars]]
        return [
            float(below.double().mean()) / 2 / len(impostor),
            *(genuine > rejected[:, None]).double().mean(1).tolist(),
        ]

    np.testing.assert_allclose(*race(ours, rival, 2 if order == "grouped" else None, rounds=51), atol=2e-4)


def test_box_iou(race):
    from torchvision.ops import box_iou

    a, b = (1000 * torch.rand(2, 10_000, 2, 2, device="cuda")).sort(dim=2).values.flatten(2)
    ours, rival = race(lambda: ffe.box_iou(a, b), finished(lambda: box_iou(a, b)), 3, rounds=51)
    assert (ours - rival).abs().max() < 1e-6


@pytest.mark.parametrize("probes", [10, 20_000])
def test_topk_from_the_host(race, probes):
    vectors = faces(torch.randint(250_000, (probes + 1_000_000,), device="cuda")).cpu()
    sides = vectors[:probes], vectors[probes:]
    ours, rival = race(
        lambda: ffe.topk(*(side.numpy() for side in sides), 10, device="cuda"),
        lambda: torch_topk(*(side.cuda().half() for side in sides), 10)[0].cpu(),
        2,
        rounds=3,
    )
    assert np.abs(ours[0] - rival.numpy()).max() < 2e-3
