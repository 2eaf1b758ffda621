import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.metrics import roc_auc_score

import fastfaceeval as ffe
import fold_oracles
import oracles
from fastfaceeval.arrays import Vectors
from fastfaceeval.compat import adaface, facenet, facexzoo, insightface
from fastfaceeval.context import Context
from fastfaceeval.metrics.distances import FusedPairs


@pytest.fixture
def case(tmp_path):
    vectors, same = fold_oracles.paired_embeddings(0)
    (tmp_path / "list.txt").write_text("".join(f"a{at}.jpg b{at}.jpg {int(label)}\n" for at, label in enumerate(same)))
    return tmp_path / "list.txt", vectors, same


def squared(vectors):
    return ((vectors[0::2] - vectors[1::2]) ** 2).sum(axis=1)


def fitted(vectors, metric=0, subtract_mean=False, pca=0):
    def distances(train):
        sample = vectors.reshape(-1, 2, vectors.shape[1])[train].reshape(-1, vectors.shape[1])
        moved = vectors - subtract_mean * sample.mean(axis=0)
        moved = oracles.unit(PCA(pca, svd_solver="full").fit(sample).transform(vectors)) if pca else moved
        return np.arccos(1 - squared(oracles.unit(moved)) / 2) / np.pi if metric else squared(moved)

    return distances


@pytest.mark.parametrize("folds", [1, 3, 10])
@pytest.mark.parametrize(
    ("metric", "subtract_mean", "pca"), [(0, False, 0), (0, False, 5), (1, False, 0), (1, True, 0)]
)
def test_grid_rules_and_their_adapters(case, folds, metric, subtract_mean, pca):
    path, vectors, same = case
    outcomes, rates, val = fold_oracles.grid(fitted(vectors, metric, subtract_mean, pca), same, folds)
    if pca:
        val = fold_oracles.grid(fitted(vectors), same, folds)[2]
    if metric:
        returned = facenet.evaluate(vectors, same.tolist(), folds, metric, subtract_mean)
    else:
        returned = insightface.evaluate(vectors, same.tolist(), folds, pca)
        np.testing.assert_array_equal(np.transpose(adaface.evaluate(vectors, same, folds, pca)[2:]), outcomes)
    np.testing.assert_allclose(returned[:2], rates, rtol=0, atol=1e-15)
    np.testing.assert_array_equal(returned[2], outcomes[:, 0])
    assert returned[3:] == pytest.approx(val, abs=1e-15)

    options = {"rule": "facenet", "distance_metric": 1, "subtract_mean": subtract_mean} if metric else {"pca": pca}
    result = ffe.evaluate_pairs(path, 3 * vectors, folds=folds, **options)
    np.testing.assert_array_equal(result.curves["folds"]["accuracy"], outcomes[:, 0])
    np.testing.assert_allclose(result.curves["mean_roc"]["tar"], rates[0], rtol=0, atol=1e-15)
    assert (result.metrics["val_at_far_1e-3"], result.metrics["xnorm"]) == pytest.approx((val[0], 3))
    cosines = np.cos(np.pi * outcomes[:, 1]) if metric else 1 - outcomes[:, 1] / 2
    assert result.metrics["threshold_cosine"] == pytest.approx(cosines.mean())
    aucs = [roc_auc_score(same[test], result.scores[test]) for _, test in fold_oracles.splits(len(same), folds)]
    assert result.metrics["mean_auc"] == pytest.approx(np.mean(aucs))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("folds", [1, 4, "loo"])
@pytest.mark.parametrize("rule", ["exact", "facexzoo"])
def test_rules_on_scores_with_ties(seed, folds, rule):
    same = np.arange(23) % 2 == 0
    scores = np.round(np.random.default_rng(seed).normal(same * (seed % 3 + 0.5)), seed % 2) * 40
    count = len(same) if folds == "loo" else folds
    expected = (
        fold_oracles.exact(-scores, same, count) if rule == "exact" else fold_oracles.facexzoo(scores, same, count)
    )
    assert ffe.evaluate_scores(scores, same, rule=rule, folds=folds).curves["folds"]["accuracy"].tolist() == expected


def test_genuine_first_gives_the_interleaved_figures():
    vectors, same = fold_oracles.paired_embeddings(1, pairs=200)
    order = np.argsort(~same, kind="stable")
    regrouped = insightface.evaluate(vectors.reshape(200, 2, -1)[order].reshape(400, -1), same[order])
    for found, expected in zip(regrouped, insightface.evaluate(vectors, same), strict=True):
        np.testing.assert_array_equal(found, expected)


def test_hold_out(case, tmp_path):
    path, vectors, same = case
    lines = path.read_text().splitlines(keepends=True)
    (tmp_path / "train.txt").write_text("".join(lines[:120]))
    (tmp_path / "test.txt").write_text("".join(lines[120:]))
    named = {f"{side}{at}.png": vectors[2 * at + (side == "b")] for at in range(len(same)) for side in "ab"}
    result = ffe.evaluate_pairs(tmp_path / "test.txt", named, train=tmp_path / "train.txt")
    threshold = fold_oracles.grid(lambda _: squared(vectors)[:120], same[:120], 1)[0][0, 1]
    assert result.metrics["accuracy"] == fold_oracles.accuracy(squared(vectors)[120:], same[120:], threshold)
    assert (result.counts["genuine"], "accuracy_std" in result.metrics) == (42, False)


@pytest.mark.parametrize("rule", ["insightface", "facenet"])
def test_concatenated_views(case, rule):
    path, vectors, same = case
    mirrored = fold_oracles.paired_embeddings(2)[0]
    joined = np.hstack([vectors, mirrored]) if rule == "facenet" else oracles.unit(np.hstack([vectors, 2 * mirrored]))
    result = ffe.evaluate_pairs(path, {"embs": vectors, "embs_f": 2 * mirrored}, rule=rule, fusion="concat")
    outcomes = fold_oracles.grid(fitted(joined), same, 10)[0]
    np.testing.assert_array_equal(result.curves["folds"]["accuracy"], outcomes[:, 0])
    assert result.metrics["threshold_cosine"] == pytest.approx(
        1 - outcomes[:, 1].mean() / (4 if rule == "facenet" else 2)
    )


@pytest.mark.parametrize(
    "options",
    [
        {"folds": 0},
        {"folds": 999},
        {"folds": "ten"},
        {"pca": 13},
        {"subtract_mean": True},
        {"max_frames": 5},
        {"rule": "best"},
    ],
)
def test_bad_options(case, options):
    with pytest.raises(ffe.InputError, match=next(iter(options))):
        ffe.evaluate_pairs(*case[:2], **options)


def test_small_functions(case):
    _, vectors, same = case
    sides, distances = (vectors[0::2], vectors[1::2]), squared(vectors)
    tpr, fpr = np.mean(distances[same] < 1), np.mean(distances[~same] < 1)
    assert insightface.calculate_accuracy(1, distances, same) == (tpr, fpr, fold_oracles.accuracy(distances, same, 1))
    assert insightface.calculate_val_far(1, distances, same) == (tpr, fpr)
    whole = insightface.evaluate(vectors, same)
    for module in (insightface, facenet):
        np.testing.assert_array_equal(module.calculate_roc(np.arange(0, 4, 0.01), *sides, same)[2], whole[2])
        assert module.calculate_val(np.arange(0, 4, 0.001), *sides, same, 1e-3) == whole[3:]
    np.testing.assert_array_equal(facenet.distance(*sides), distances)
    assert facenet.distance(vectors, vectors, 1).max() < 1e-7
    with pytest.raises(ffe.InputError, match="203 pairs but 202 labels"):
        insightface.evaluate(vectors, same[1:])
    with pytest.raises(ffe.InputError, match=r"pair 2 .* NaN"):
        insightface.evaluate(np.where(np.arange(406)[:, None] == 5, np.nan, vectors), same)


def test_facenets_paths(tmp_path):
    (tmp_path / "pairs.txt").write_text("1\nAnn\t1\t2\nAnn\t2\tBo\t7\n")
    pairs = facenet.read_pairs(tmp_path / "pairs.txt")
    assert pairs.tolist() == [["Ann", "1", "2"], ["Ann", "2", "Bo", "7"]]
    names = ["Ann/Ann_0001.jpg", "Ann/Ann_0002.png", "Ann/Ann_0002.png", "Bo/Bo_0007.jpg"]
    for name in names:
        with pytest.raises(ffe.InputError, match="images have no"):
            facenet.get_paths(tmp_path, pairs)
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert facenet.get_paths(tmp_path, pairs) == ([str(tmp_path / name) for name in names], [True, False])


def test_facexzoo_evaluator(case):
    path, vectors, same = case

    class Extractor:
        def extract_online(self, model, loader):
            return {f"{side}{at}.jpg": model * vectors[2 * at + (side == "b")] for at in range(203) for side in "ab"}

    evaluator = facexzoo.LFWEvaluator(None, facexzoo.PairsParserFactory(path, "LFW"), Extractor())
    assert evaluator.pair_list[:2] == [("a0.jpg", "b0.jpg", 1), ("a1.jpg", "b1.jpg", 0)]
    folds = fold_oracles.facexzoo(1 - squared(vectors) / 2, same, 10)
    expected = pytest.approx((np.mean(folds), np.std(folds, ddof=1) / np.sqrt(10)))
    assert evaluator.test(1) == expected
    assert evaluator.test_one_model(evaluator.pair_list, Extractor().extract_online(5, None), False) == expected
    assert evaluator.getThreshold(np.array([0, 0.25, 0.75, 1]), np.array([0, 0, 1, 1]), 8) == 0.25


@pytest.mark.parametrize("fusion", ["sum", "join", "join_units"])
@pytest.mark.parametrize(
    ("dim", "count", "dtype"), [(3, 1, "f8"), (77, 2, "f2"), (128, 1, "f4"), (512, 2, "f4"), (1001, 2, "f8")]
)
def test_native_distances_have_numpys_bits(fusion, dim, count, dtype):
    rng = np.random.default_rng(0)
    views = [Vectors(rng.standard_normal((50, dim)).astype(dtype), "view") for _ in range(count)]
    pairs = FusedPairs(views, rng.integers(50, size=(600, 2)), fusion)
    left, right = map(pairs.vectors, pairs.rows.T)
    np.testing.assert_array_equal(pairs.measure(Context(2))[0], np.sum(np.square(left - right), 1))
