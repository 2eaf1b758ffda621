import numpy as np
import pytest
from sklearn.metrics import roc_auc_score, roc_curve

import fastfaceeval as ffe
import oracles

FARS = [0, 1e-6, 1e-4, 1e-3, 0.01, 0.1, 0.25, 0.29, 0.5, 0.999]


def check(scores, labels, **options):
    curve = ffe.roc(scores=scores, labels=labels, **options)
    genuine, impostor = scores[labels == 1], scores[labels != 1]
    assert curve.auc == pytest.approx(roc_auc_score(labels, scores), abs=1e-12)
    fpr, tpr, _ = roc_curve(labels, scores)
    assert curve.eer == pytest.approx(np.interp(1, fpr + tpr, fpr), abs=1e-12)
    for far in [*FARS, 1]:
        distances = np.abs(fpr - far)
        assert curve.published_tar_at_far(far) == tpr[distances == distances.min()][-1]
    for far in FARS:
        rejected, false_accepts, false_rejects = oracles.at_far(genuine, impostor, far)
        point = curve.at_far(far)
        assert (point.false_accepts, point.false_rejects) == (false_accepts, false_rejects)
        assert point.threshold == np.nextafter(rejected, scores.dtype.type(np.inf))
        assert curve.at_threshold(point.threshold) == point
        point = curve.at_frr(far)
        assert point.frr <= far < np.mean(genuine <= point.threshold)
        assert point.false_accepts == np.count_nonzero(impostor >= point.threshold)
    points = curve.points()
    np.testing.assert_array_equal(points["threshold"], np.unique(genuine)[::-1])
    below = np.searchsorted(np.sort(impostor), points["threshold"])
    np.testing.assert_array_equal(points["far"], (len(impostor) - below) / len(impostor))


@pytest.mark.parametrize("seed", range(25))
def test_small_cases_match_scikit_learn(device, seed):
    rng = np.random.default_rng(seed)
    size = int(rng.integers(2, 400))
    labels = np.r_[0, 1, rng.random(size - 2) < rng.choice([0.02, 0.5, 0.95])].astype(int)
    scores = rng.standard_normal(size) + labels * rng.choice([-1, 0, 2, 20])
    steps = rng.choice([0.01, 2, 30, 1e9])
    check((np.round(scores * steps) / steps).astype(rng.choice([np.float32, np.float64])), labels, device=device)


SHAPES = {
    "usual": lambda noise, labels: noise + 3 * labels,
    "chance": lambda noise, labels: noise,
    "ties": lambda noise, labels: np.round(noise + 3 * labels, 2),
    "separate": lambda noise, labels: noise + 99 * labels,
    "reversed": lambda noise, labels: noise - 99 * labels,
    "all equal": lambda noise, labels: 0 * noise,
    "outliers": lambda noise, labels: noise**11 + labels,
    "huge": lambda noise, labels: noise * 1e35,
    "even ties": lambda noise, labels: np.arange(len(noise)) // 3,
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_few_genuine_among_many(device, shape, dtype):
    rng = np.random.default_rng(0)
    labels = rng.random(30_000) < 0.005
    check(SHAPES[shape](rng.standard_normal(len(labels)), labels).astype(dtype), labels, device=device)


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("share", [0.002, 0.5])
def test_threads_change_nothing(threads, share):
    rng = np.random.default_rng(1)
    labels = rng.random(300_000) < share
    check(np.round(rng.standard_normal(len(labels)) + labels, 4).astype(np.float32), labels, threads=threads)


def test_worked_example(device):
    genuine, impostor = [0.95, 0.85, 0.75, 0.65, 0.58, 0.5, 0.35], [0.8, 0.7, 0.6, 0.5, 0.5, 0.4, 0.3, 0.2, 0.1, 0.05]
    curve = ffe.roc(genuine=genuine, impostor=impostor, device=device)
    assert (curve.auc, curve.eer) == pytest.approx((54 / 70, 0.3))
    assert [curve.tar_at_far(far) for far in (0.1, 0.27, 0.4, 1)] == [3 / 7, 4 / 7, 5 / 7, 1]
    assert [curve.published_tar_at_far(far) for far in (0.1, 0.27, 0.4)] == [3 / 7, 5 / 7, 6 / 7]


def test_published_rule_skips_dropped_points(device):
    curve = ffe.roc(scores=-np.arange(22), labels=[1, 0, 0, 0, 1] + [0] * 17, device=device)
    assert (curve.published_tar_at_far(0.1), curve.tar_at_far(0.1), curve.auc) == (1, 0.5, 0.925)


def test_rates_are_not_lost_to_rounding():
    assert ffe.roc(genuine=[200], impostor=np.arange(100)).at_far(0.29).false_accepts == 29


def test_threshold_between_two_float32_values(device):
    curve = ffe.roc(genuine=np.float32([0.7]), impostor=np.float32([0.7]), device=device)
    assert float(np.float32(0.7)) < 0.7
    assert curve.at_threshold(0.7).false_accepts == 0


def test_keeps_its_own_copy_of_strided_read_only_input(device):
    table = np.random.default_rng(2).random((20_000, 2))
    labels = np.where(np.arange(len(table)) < 50, 1.0, -1.0)
    labels.flags.writeable = False
    expected = oracles.at_far(table[:50, 0], table[50:, 0], 0.3)[1:]
    curve = ffe.roc(scores=table[:, 0], labels=labels, device=device)
    table[:] = 0
    assert (curve.at_far(0.3).false_accepts, curve.at_far(0.3).false_rejects) == expected


def test_thinned_points_lie_on_the_curve():
    rng = np.random.default_rng(3)
    curve = ffe.roc(genuine=rng.normal(2, 1, 5000), impostor=rng.normal(0, 1, 5000))
    few, every = (set(zip(*points.values(), strict=True)) for points in (curve.points(100), curve.points()))
    assert 80 < len(few) <= 100
    assert {min(every), max(every)} <= few <= every


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"scores": [1, np.nan], "labels": [1, 0]}, "score 1 .* NaN"),
        ({"scores": [np.inf, 1], "labels": [1, 0]}, "score 0"),
        ({"scores": [1, 2, 3], "labels": [1, 0, 2]}, "label 2"),
        ({"scores": [1, 2, 3], "labels": [1, 0, 256]}, "label 2"),
        ({"scores": [1, 2, 3], "labels": np.uint8([1, 0, 255])}, "label 2"),
        ({"scores": [1, 0], "labels": [0.3, 0.9]}, "label 0"),
        ({"scores": [1, 2], "labels": [1, 1]}, "0 impostor"),
        ({"scores": [], "labels": []}, "0 genuine"),
        ({"scores": [1, 2], "labels": [1]}, "2 scores but 1 labels"),
        ({"scores": np.ones((2, 2)), "labels": [1, 0]}, "one axis"),
        ({"scores": [1], "genuine": [1]}, "either"),
    ],
)
def test_bad_input(device, arguments, cause):
    with pytest.raises(ffe.InputError, match=cause):
        ffe.roc(**arguments, device=device)


@pytest.mark.parametrize("far", [-0.1, 5, np.nan, "low"])
def test_bad_rates(far):
    with pytest.raises(ffe.InputError, match="far must be"):
        ffe.roc(genuine=[1], impostor=[0]).tar_at_far(far)
