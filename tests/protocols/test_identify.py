import numpy as np
import pytest
from scipy.io import savemat
from sklearn.metrics import average_precision_score

import fastfaceeval as ffe
import oracles
import scenes as sc
from fastfaceeval.cli import main


def sets(kind="gaussian", people=130):
    """Probes, gallery and distractors, and the labels of the first two. Some probes have no mate."""
    rng = np.random.default_rng(0)
    labels = rng.integers(people + 30, size=45), rng.integers(people, size=400)
    vectors = oracles.adverse_vectors(kind, rng, 45 + 400 + 70, 10)
    vectors[:445] += (kind == "gaussian") * vectors[np.concatenate(labels)]
    return np.split(vectors, [45, 445]), labels


@pytest.mark.parametrize("kind", ["gaussian", "ties"])
@pytest.mark.parametrize("rank_by", ["identity", "image"])
def test_matches_a_full_sort(device, kind, rank_by):
    (probes, gallery, distractors), (wanted, known) = sets(kind)
    matrix, owners = oracles.kernel_cosines(probes, np.vstack([gallery, distractors])), np.r_[known, -1 - np.arange(70)]
    mated, ranks, aps = np.isin(wanted, known), [], []
    for scores, person in zip(matrix[mated], wanted[mated], strict=True):
        listed = owners[np.argsort(-scores, kind="stable")]
        ranks.append(list(dict.fromkeys(listed) if rank_by == "identity" else listed).index(person) + 1)
        aps.append(average_precision_score(listed == person, -np.arange(len(listed))))
    result = ffe.evaluate_identification(
        probes,
        gallery,
        probe_labels=wanted,
        gallery_labels=known,
        distractors=distractors,
        rank_by=rank_by,
        fpir=[0.3],
        device=device,
    )
    assert result.curves["cmc"]["rate"].tolist() == [np.mean(np.array(ranks) <= rank) for rank in range(1, 101)]
    assert result.metrics["map"] == pytest.approx(np.mean(aps))
    rejected = np.sort(matrix[~mated].max(axis=1))[-1 - int(0.3 * np.sum(~mated))]
    mates, others = (
        np.where((wanted[:, None] == owners) == side, matrix, -2).max(axis=1)[mated] for side in (True, False)
    )
    assert result.metrics["tpir_at_fpir_3e-1"] == np.mean((mates > others) & (mates > rejected))


def test_tinyface(tmp_path, capsys):
    angles = {"probe": [0.0], "gallery": [0.5, 0.1, 0.2, 0.4]}
    for role, ids in (("probe", [7]), ("gallery", [7, 1, 7, 2])):
        names = [f"{person + 10}_{role}{at}.jpg" for at, person in enumerate(ids)]
        savemat(tmp_path / f"{role}.mat", {f"{role}_set": sc.cells(names), f"{role}_ids": np.uint16(ids)[:, None]})
        embs = np.column_stack([np.cos(angles[role]), np.sin(angles[role]), np.zeros(len(ids))])
        np.savez(tmp_path / f"{role}.npz", embs=embs[::-1], names=[f"Testing_Set/{name}" for name in names[::-1]])
    options = {
        "--probes": "probe.npz",
        "--gallery": "gallery.npz",
        "--probe-labels": "probe.mat",
        "--gallery-labels": "gallery.mat",
    }
    assert (
        main(
            [
                "identify",
                *(word for flag, name in options.items() for word in (flag, str(tmp_path / name))),
                "--out",
                str(tmp_path / "out"),
            ]
        )
        == 0
    )
    # The mates are at ranks 2 and 4.
    trapezoid = ((1 / 2 + 0) / 2 + (2 / 4 + 1 / 3) / 2) / 2
    assert capsys.readouterr().out.splitlines()[5].split() == [
        "%",
        "0.00",
        *["100.00"] * 4,
        f"{100 * trapezoid:.2f}",
        "50.00",
    ]


def test_bad_input():
    (probes, gallery, distractors), (wanted, known) = sets()
    usual = {"probes": probes, "gallery": gallery, "probe_labels": wanted, "gallery_labels": known}
    for change, cause in (
        ({"distractors": distractors[:, 1:]}, "differ in dimensions: 10, 10, 9"),
        ({"probe_labels": wanted[1:]}, "45 embeddings but labels"),
        ({"probe_labels": wanted + 999}, "no probe has a mate"),
        ({"probes": {"embs": probes, "embs_f": probes}}, "only some"),
        ({"distractors": distractors * (np.arange(70) != 9)[:, None]}, "row 9"),
        ({"probes": gallery, "probe_labels": known}, "find itself"),
    ):
        with pytest.raises(ffe.InputError, match=cause):
            ffe.evaluate_identification(**usual | change)
