import numpy as np
import pytest
from sklearn import metrics as reference

from fastfaceeval.compat import sklearn as ours


def same(found, expected):
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_array_equal(one, other)
        assert one.dtype == np.float64


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("drop", [False, True])
def test_equal_to_scikit_learn(seed, drop):
    rng = np.random.default_rng(seed)
    size = rng.choice([2, 3, 10, 300, 20_000])
    labels = np.r_[0, 1, rng.random(size - 2) < rng.choice([0.02, 0.5])].astype(rng.choice([bool, int, float]))
    scores = (rng.normal(labels) * rng.choice([0, 2, 3000, 1e6])).round().astype(rng.choice(["f4", "f8", "i8"]))
    for weights in (None, np.r_[1, 1, rng.integers(3, size=size - 2)]):
        for name in ("roc_curve", "det_curve"):
            same(
                *(
                    getattr(module, name)(labels, scores, sample_weight=weights, drop_intermediate=drop)
                    for module in (ours, reference)
                )
            )
        for limit in (None, 0.3):
            found, expected = (
                module.roc_auc_score(labels, scores, sample_weight=weights, max_fpr=limit)
                for module in (ours, reference)
            )
            assert found == pytest.approx(expected, abs=1e-14)


@pytest.mark.parametrize(
    ("labels", "positive"),
    [([-1, 1, 1, -1], None), (["no", "yes", "yes", "no"], "yes"), ([1, 2, 3, 2], 2), ([[0], [1], [1], [0]], 0)],
)
def test_labels(labels, positive):
    scores = [0.1, 0.4, 0.2, 0.3]
    same(*(module.roc_curve(labels, scores, pos_label=positive) for module in (ours, reference)))
    if len(np.unique(labels)) == 2:
        assert ours.roc_auc_score(labels, scores) == reference.roc_auc_score(labels, scores)


def test_one_class():
    with pytest.warns(UserWarning, match="no negative"):
        fpr, tpr, _ = ours.roc_curve([1, 1], [0.1, 0.2])
    assert (np.isnan(fpr).all(), tpr.tolist()) == (True, [0, 0.5, 1])
    with pytest.warns(UserWarning, match="one class"):
        assert np.isnan(ours.roc_auc_score([0, 0], [0.1, 0.2]))


@pytest.mark.parametrize(
    ("labels", "scores"), [([1, 2], [0, 1]), ([0, 1], [0, np.nan]), ([0.2, 0.7], [0, 1]), ([0, 1], [1]), ([], [])]
)
def test_refuses_what_scikit_learn_refuses(labels, scores):
    for module in (ours, reference):
        with pytest.raises(ValueError):  # noqa: PT011
            module.roc_curve(labels, scores)
