"""Work that is done in pieces, to bound its memory, gives what it would give whole."""

import os
import resource
import tracemalloc

import numpy as np
import pytest

import fastfaceeval as ffe
from fastfaceeval.arrays import Vectors
from fastfaceeval.context import Context
from fastfaceeval.io import spools
from fastfaceeval.metrics import angles
from fastfaceeval.protocols.all_pairs import protocol, sets
from fastfaceeval.protocols.identify import search


def people(count, each, dim=24):
    rng = np.random.default_rng(count)
    labels = np.arange(count * each) // each
    return (rng.standard_normal((count, dim))[labels] + rng.standard_normal((len(labels), dim))).astype("f4"), labels


def figures(result):
    return {key: value for key, value in result.to_dict().items() if key in ("metrics", "intervals", "curves", "worst")}


@pytest.mark.parametrize("at_once", [1, 45, 700])
def test_identification_in_batches_of_mates(monkeypatch, at_once):
    vectors, labels = people(8, 30)
    vectors[[3, 4]] = 0

    def identify():
        given = {"probe_labels": labels[::2], "gallery_labels": labels[1:-30:2], "distractors": people(40, 1)[0]}
        return figures(
            ffe.evaluate_identification(vectors[::2], vectors[1:-30:2], missing="reject", analyse=True, **given)
        )

    expected = identify()
    monkeypatch.setattr(search, "MATES_AT_ONCE", at_once)
    assert identify() == expected


@pytest.mark.parametrize("threshold", [None, 0.55, 0.62])
def test_shards_keep_only_the_tail_of_the_whole_run(tmp_path, monkeypatch, threshold):
    monkeypatch.setattr(sets, "SHALLOWEST_TAIL", 10)
    vectors, labels = people(200, 3)
    options = {"far": [1e-3], "groups": labels % 2, "threshold": threshold, "analyse": True}
    expected = figures(ffe.evaluate_all_pairs(vectors, labels, **options))
    kept, finish = [], protocol.finish
    monkeypatch.setattr(
        protocol,
        "finish",
        lambda run, parts: kept.append(sum(len(one["highest"]) for one in parts)) or finish(run, parts),
    )
    assert figures(ffe.evaluate_all_pairs(vectors, labels, shard=ffe.Shard(None, 9, tmp_path), **options)) == expected
    assert figures(ffe.merge_parts(tmp_path, analyse=True)) == expected
    assert threshold or max(kept) < 2 * sets.tail_depth(179)


@pytest.mark.parametrize("shards", [5, 90])
def test_parts_of_embeddings_are_joined_on_disk(tmp_path, monkeypatch, shards):
    monkeypatch.setattr(spools, "LEAST_MAPPED_BYTES", 64)
    pictures = {
        f"{'p' * at}/{at}.png": one for at, one in enumerate(np.arange(23 * 48, dtype="u1").reshape(-1, 4, 4, 3), 1)
    }
    model = ffe.Recogniser(lambda batch: batch.reshape(-1, 48), size=4, sample_check=False)
    expected = ffe.embed(pictures, model).embeddings
    ffe.embed(pictures, model, shard=ffe.Shard(None, shards, tmp_path))
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(map(int, os.listdir("/dev/fd"))) + 16, limits[1]))
    try:
        found = ffe.merge_parts(tmp_path).embeddings
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    np.testing.assert_equal(found, expected)
    assert isinstance(found["embs"].base, np.memmap)


def test_spread_centres_stand_for_all_in_a_small_job(monkeypatch):
    vectors, labels = people(100, 2)
    within, between = angles.identity_angles(Context(1), Vectors(vectors, ""), labels, 1000)
    monkeypatch.setattr(angles, "_PAIRS_ALWAYS_ALLOWED", 1)
    np.testing.assert_equal(
        angles.identity_angles(Context(1), Vectors(vectors, ""), labels, 1000), (within, between[::5])
    )


@pytest.mark.parametrize("form", ["list", "file", "folders"])
def test_one_long_label_takes_no_room_from_the_others(tmp_path, form):
    vectors, numbers = people(1000, 2, 8)
    peaks = []
    for last in ("q", "q", "q" * 2000):
        labels = [*(f"p{number}" for number in numbers[:-1]), last]
        (tmp_path / "labels.txt").write_text("\n".join(labels))
        named = {"embs": vectors, "names": [f"{label}/{at}.jpg" for at, label in enumerate(labels)]}
        given = {"list": (vectors, labels), "file": (vectors, tmp_path / "labels.txt"), "folders": (named,)}[form]
        tracemalloc.start()
        assert ffe.evaluate_all_pairs(*given, curve=False).counts["genuine"] == 999
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 1e6


def test_padding_is_no_part_of_a_label():
    vectors, _ = people(2, 2)
    assert ffe.evaluate_all_pairs(vectors, ["a", "a\0", "b", "b"]).counts["genuine"] == 2
