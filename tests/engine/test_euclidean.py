import numpy as np
import pytest

import fastfaceeval as ffe
import people

METRIC = {"metric": "euclidean"}


def uneven(dim=16, count=12, offset=0.0):
    """Lengths differ, so distances and cosines rank the pairs differently."""
    faces = people.make(count, dim=dim)
    lengths = np.random.default_rng(5).uniform(0.5, 2, (len(faces["embs"]), 1))
    return faces | {"embs": (faces["embs"] * lengths + offset).astype(np.float32)}


@pytest.mark.parametrize(("dim", "count", "offset"), [(3, 12, 0), (17, 70, 0), (128, 90, 0), (128, 30, 300)])
def test_all_pairs_equal_brute_force(instruction_set, dim, count, offset):
    faces = uneven(dim, count, offset)
    apart = people.distances(faces["embs"], faces["embs"])
    metrics = ffe.evaluate_all_pairs(faces, far=[0.01, 0.1], **METRIC).metrics
    for far, name in ((0.01, "1e-2"), (0.1, "1e-1")):
        assert metrics[f"tar_at_far_{name}"] == people.tar_within(-apart, faces["labels"], far)
    impostors = apart[np.triu(faces["labels"][:, None] != faces["labels"])]
    assert metrics["threshold_at_far_1e-2"] == pytest.approx(np.sort(impostors)[len(impostors) // 100], rel=1e-5)


def test_threads_and_shards_change_nothing(tmp_path):
    faces = uneven(40, 150)
    single = ffe.evaluate_all_pairs(faces, far=[1e-3], threads=1, threshold=9, **METRIC)
    for index in range(3):
        ffe.evaluate_all_pairs(faces, far=[1e-3], threshold=9, shard=ffe.Shard(index, 3, tmp_path), **METRIC)
    assert ffe.merge_parts(tmp_path).metrics == single.metrics


def test_identification_equals_brute_force(instruction_set):
    faces = uneven(count=60)
    probes, gallery = people.rows_of(faces, slice(0, None, 2)), people.rows_of(faces, slice(1, 250, 2))
    expected = people.rank_1(-people.distances(probes["embs"], gallery["embs"]), probes["labels"], gallery["labels"])
    assert ffe.evaluate_identification(probes, gallery, **METRIC).metrics["rank_1"] == expected
    assert ffe.evaluate_identification(probes, gallery).metrics["rank_1"] != expected


def test_pairs_accept_distances_up_to_the_threshold():
    faces = uneven()
    left, right, listed = people.pairs_of(faces)
    apart, same = people.distances(faces["embs"], faces["embs"])[left, right], np.arange(200) % 2 == 0
    result = ffe.evaluate_pairs(listed, faces, threshold=6, **METRIC)
    np.testing.assert_allclose(result.scores, apart, rtol=1e-6)
    as_scores = ffe.evaluate_scores(apart, same, distance=True, threshold=6).metrics
    shared = result.metrics.keys() & as_scores.keys() - {"accuracy"}
    assert {"auc", "eer", "false_accepts"} <= shared
    assert {key: result.metrics[key] for key in shared} == pytest.approx({key: as_scores[key] for key in shared})


def test_a_failure_is_farther_than_any_threshold():
    faces = uneven()
    faces["embs"][0] = 0
    metrics = ffe.evaluate_all_pairs(faces, far=[0.1], threshold=1e6, missing="reject", **METRIC).metrics
    assert (metrics["false_rejects"], metrics["false_accepts"]) == (4, 1650 - 55)
