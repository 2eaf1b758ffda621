"""An index of names is never dropped, whatever the values are for."""

import numpy as np
import pytest

import fastfaceeval as ffe
import people

pandas = pytest.importorskip("pandas")

FACES = people.make(30, noise=1.1)
NAMES = FACES["names"]
VALUES = np.random.default_rng(0).random(len(NAMES))
ORDER = np.random.default_rng(1).permutation(len(NAMES))


def forms(values):
    series = pandas.Series(values, NAMES, name="own").iloc[ORDER]
    return [series, series.to_frame(), series.rename_axis("image").reset_index()]


@pytest.mark.parametrize(("option", "values"), [("by", VALUES), ("groups", VALUES > 0.5)])
def test_values_of_images(option, values):
    expected = repr(ffe.evaluate_all_pairs(FACES, **{option: values}).metrics)
    assert all(repr(ffe.evaluate_all_pairs(FACES, **{option: one}).metrics) == expected for one in forms(values))


def test_qualities():
    expected = ffe.evaluate_quality(embeddings=FACES, quality=VALUES).metrics
    for one in (*forms(VALUES), {"own": forms(VALUES)[0]}, pandas.Series(VALUES)):
        assert ffe.evaluate_quality(embeddings=FACES, quality=one).metrics == expected


def test_labels_and_embeddings():
    expected = ffe.evaluate_all_pairs(FACES).metrics
    labels = forms(FACES["labels"])[0]
    for embeddings in ({"embs": FACES["embs"], "names": NAMES}, pandas.DataFrame(FACES["embs"], NAMES)):
        assert ffe.evaluate_all_pairs(embeddings, labels).metrics == expected
    assert ffe.evaluate_clusters(labels, pandas.Series(FACES["labels"], NAMES)).metrics["pairwise_f"] == 1
