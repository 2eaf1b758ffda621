"""Files that a released version wrote. They must open in every later one, so they are never written again."""

from pathlib import Path

import pytest

import fastfaceeval as ffe

STORED = Path(__file__).with_name("stored")


def test_a_result_still_pairs_with_a_new_one():
    fresh = ffe.evaluate_scores(genuine=[0.9, 0.8, 0.3], impostor=[0.1, 0.4, 0.2, 0.5], far=[0.5], analyse=None)
    (result,) = ffe.compare([STORED / "result-1.json", fresh])
    assert [result.metrics[f"auc_difference{part}"] for part in ("", "_low", "_high")] == [0, 0, 0]


def test_parts_and_embeddings():
    merged = ffe.merge_parts(STORED / "parts-1", analyse=True)
    fresh = ffe.evaluate_all_pairs(STORED / "embeddings.npz", far=[0.1], analyse=True)
    assert merged.metrics == pytest.approx(fresh.metrics, abs=1e-6)
    assert (merged.counts["genuine"], merged.data, merged.intervals.keys()) == (18, fresh.data, fresh.intervals.keys())
