"""No image is compared with itself, and no guard holds on one path only."""

import numpy as np
import pytest

import fastfaceeval as ffe
import megafaces
import people
from fastfaceeval.cli import main

FACES = people.make(30)
SAME = FACES["labels"][:, None] == FACES["labels"]
OTHERS = ~np.eye(150, dtype=bool)
UNNAMED = people.rows_of(FACES, slice(None), "embs", "labels")
SCORES = people.cosines(FACES["embs"], FACES["embs"])


@pytest.mark.parametrize("noise", [0, 0.2], ids=["one model", "two models"])
@pytest.mark.parametrize("root", ["", "D:\\data\\"])
def test_names_leave_a_pair_out(noise, root):
    embs = FACES["embs"] + np.float32(noise * np.random.default_rng(3).standard_normal((150, 16)))
    other = FACES | {"embs": embs, "names": [root + name for name in FACES["names"]]}
    scores = people.cosines(FACES["embs"], embs)
    result = ffe.evaluate_all_pairs(FACES, against=other, far=[0.01], analyse=True)
    assert result.metrics["tar_at_far_1e-2"] == people.tar(scores[OTHERS], SAME[OTHERS], 0.01)
    assert result.counts["self_pairs"] == 150
    rank_1 = people.rank_1(np.where(OTHERS, scores, -np.inf), FACES["labels"], FACES["labels"])
    assert ffe.evaluate_identification(FACES, other).metrics["rank_1"] == rank_1 < 1


def test_other_photos_of_the_same_names_stay():
    twice = people.make(30, each=10)
    first, second = (FACES | {"embs": twice["embs"][start::2]} for start in (0, 1))
    assert ffe.evaluate_all_pairs(first, against=second).counts["genuine"] == 30 * 25


def test_equal_vectors_alone_stop_the_run():
    repeated = people.rows_of(UNNAMED, [*range(150), 3])
    runs = {
        "within": lambda **options: ffe.evaluate_all_pairs(repeated, **options).counts["genuine"],
        "against": lambda **options: ffe.evaluate_all_pairs(UNNAMED, against=UNNAMED, **options).counts["genuine"],
        "identify": lambda **options: ffe.evaluate_identification(UNNAMED, UNNAMED, **options).metrics["rank_1"] == 1,
    }
    for run in runs.values():
        with pytest.raises(ffe.InputError, match='copies="skip"'):
            run()
    assert [run(copies="skip") for run in runs.values()] == [300, 600, False]
    assert [run(copies="keep") for run in runs.values()] == [305, 750, True]


WIDE = people.make(30, dim=64, noise=2)


@pytest.mark.parametrize("stored", [np.float16, lambda embs: embs.round(3)], ids=["float16", "decimals"])
def test_a_copy_in_another_precision_is_a_copy(stored):
    copy = WIDE | {"embs": stored(WIDE["embs"]), "settings": '{"model": {"sha256": "1"}}'}
    assert ffe.evaluate_identification(copy | {"embs": WIDE["embs"]}, copy).counts["self_pairs"] == 150
    with pytest.raises(ffe.InputError, match="150 equal embeddings"):
        ffe.evaluate_identification(WIDE, people.rows_of(copy, slice(None), "embs", "labels"))


def test_rounded_probes_among_unnamed_distractors():
    probes, gallery = (people.rows_of(WIDE, slice(start, None, 2)) for start in (0, 1))
    with pytest.raises(ffe.InputError, match="embeddings of 75 probes"):
        ffe.evaluate_identification(probes, gallery, distractors=probes["embs"].astype(np.float16))


def test_a_few_copies_among_distractors_are_judged_against_all_probes(monkeypatch):
    monkeypatch.setattr("fastfaceeval.protocols.identify.search.MATES_AT_ONCE", 20)
    probes, gallery = (people.rows_of(WIDE, slice(start, None, 2)) for start in (0, 1))
    result = ffe.evaluate_identification(probes, gallery, distractors=2 * probes["embs"][-3:])
    assert result.metrics["rank_1"] <= 72 / 75


def test_one_person_decides_no_comparison():
    """A third of the draws leave that person out, and show no difference."""
    faces = people.make(30, each=4, dim=128)
    failed = faces | {"failed": np.arange(120) == 0}
    (compared,) = ffe.compare([ffe.evaluate_all_pairs(one, analyse=True) for one in (faces, failed)])
    assert compared.metrics["auc_difference"] < compared.metrics["auc_difference_high"] == 0


def test_namesakes_without_other_photos_stop_the_run():
    first, second = (people.rows_of(WIDE, slice(start, None, 5)) for start in (0, 1))
    with pytest.raises(ffe.InputError, match="may be the same photos"):
        ffe.evaluate_identification(first, second | {"names": first["names"]})


def test_a_blank_frame_excuses_no_copies():
    repeated = people.rows_of(UNNAMED, [*range(150), *range(30)])
    repeated["embs"][40:150:3] = 1 + np.arange(16)
    with pytest.raises(ffe.InputError, match="repeat an equal embedding"):
        ffe.evaluate_all_pairs(repeated)


def test_an_image_without_a_label_does_not_find_itself():
    faces = FACES | {"labels": np.where(FACES["labels"] < 20, FACES["labels"], -1)}
    result = ffe.evaluate_identification(people.rows_of(faces, slice(0, None, 2)), faces, fpir=[0])
    assert result.counts["self_pairs"] == 75
    assert result.metrics["threshold_at_fpir_0"] < 0.99


@pytest.mark.parametrize("start", [0, 1], ids=["probes", "gallery"])
def test_copies_among_the_distractors(start):
    sets = [people.rows_of(FACES, slice(first, None, 2)) for first in (0, 1)]
    strangers = people.make(seed=5)["embs"]
    embs = np.vstack([sets[start]["embs"], strangers])
    names = [*(f"/data/{name}" for name in sets[start]["names"]), *map(str, range(60))]
    right = ffe.evaluate_identification(*sets, distractors=strangers).metrics
    assert ffe.evaluate_identification(*sets, distractors={"embs": embs, "names": names}).metrics == right
    assert ffe.evaluate_identification(*sets, distractors=embs, copies="skip").metrics == right
    with pytest.raises(ffe.InputError, match="75 equal embeddings"):
        ffe.evaluate_identification(*sets, distractors=embs)


def test_repeated_rows_with_names_are_left_out():
    repeated = people.rows_of(FACES, [*range(150), *range(40)])
    assert ffe.evaluate_all_pairs(repeated).metrics == ffe.evaluate_all_pairs(FACES).metrics


def test_a_probe_is_not_its_own_distractor():
    probes, gallery = people.rows_of(FACES, slice(0, None, 2)), people.rows_of(FACES, slice(1, None, 2))
    distractors = {"embs": np.vstack([probes["embs"], -np.ones((1, 16))]), "names": [*probes["names"], "x.jpg"]}
    assert ffe.evaluate_identification(probes, gallery, distractors=distractors).counts["distractors"] == 1


def test_both_sides_are_flipped_or_neither():
    flipped = people.rows_of(FACES | {"embs_f": FACES["embs"]}, slice(0, None, 2))
    plain = people.rows_of(FACES, slice(1, None, 2))
    with pytest.raises(ffe.InputError, match="only some"):
        ffe.evaluate_all_pairs(flipped, against=plain)
    assert not ffe.evaluate_all_pairs(flipped, against=plain, flip=False).settings["flip"]


def test_unnamed_rows_serve_one_protocol(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.save("e.npy", FACES["embs"][:80])
    for name in "ab":
        (tmp_path / f"{name}.txt").write_text("".join(f"{name}{at}.jpg x{at}.jpg {at % 2}\n" for at in range(40)))
    assert main(["pairs", "a.txt", "--embeddings", "e.npy"]) == 0
    assert main(["pairs", "a.txt", "b.txt", "--embeddings", "e.npy"]) == 2
    assert "no names" in capsys.readouterr().err


def test_collapsed_features_find_nobody_in_megaface(tmp_path):
    megafaces.write(tmp_path, ".npy")
    for path in tmp_path.rglob("*.npy"):
        np.save(path, np.arange(1, 9, dtype=np.float32))
    result = ffe.evaluate_megaface(*megafaces.arguments(tmp_path), ending=".npy", sizes=[300])
    assert result.metrics["rank_1"] == 0
    assert any("chance" in note for note in result.notes)


@pytest.mark.parametrize(("metric", "status"), [("1e-6", 1), ("1e-3_among_10", 1), ("1e-3_among_300", 0)])
def test_megaface_gates_fail_on_unresolved_rates(tmp_path, metric, status):
    megafaces.write(tmp_path)
    command = "megaface {} {} _model.bin --lists {} --sizes 10 300".format(*megafaces.arguments(tmp_path))
    assert main([*command.split(), "--require", f"tar_at_far_{metric}>=0"]) == status


@pytest.mark.parametrize("curve", [False, True])
def test_the_chance_note_needs_no_curve(curve):
    noise = np.random.default_rng(0).standard_normal((600, 8))
    assert any("chance" in note for note in ffe.evaluate_all_pairs(noise, np.arange(600) // 6, curve=curve).notes)
    assert not any("chance" in note for note in ffe.evaluate_all_pairs(FACES, curve=curve).notes)


@pytest.mark.parametrize("named", [False, True])
def test_other_distractors_are_other_data(named):
    probes, gallery = people.rows_of(FACES, slice(0, None, 2)), people.rows_of(FACES, slice(1, None, 2))
    strangers = [people.make(10, seed=seed)["embs"] for seed in (1, 2)]
    results = [
        ffe.evaluate_identification(
            probes,
            gallery,
            distractors={"embs": embs} | ({"names": [f"{at}-{row}.jpg" for row in range(50)]} if named else {}),
        )
        for at, embs in enumerate(strangers)
    ]
    with pytest.raises(ffe.InputError, match="distractor"):
        ffe.compare(results)
