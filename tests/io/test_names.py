"""Names of images, and labels of people and groups."""

import unicodedata

import numpy as np
import pytest

import fastfaceeval as ffe
import people
from fastfaceeval.io.names import NameIndex

FACES = people.make()
NFC, NFD = (unicodedata.normalize(form, "Zoë") for form in ("NFC", "NFD"))


@pytest.mark.parametrize(
    ("known", "wanted", "found"),
    [
        (["a/1.jpg", "b/1.jpg"], ["C:\\set\\b\\1.PNG", "./a//1"], [1, 0]),
        (["ann/v1/0.jpg", "bob/v2/0.jpg"], ["ann/v1/0.jpg", "cy/v2/0.jpg"], [0, None]),
        (["ann/0.jpg", "bob/1.jpg"], ["0.jpg", "ann/1.jpg"], [0, None]),
        (["joann/0.jpg", "x/1.jpg"], ["ann/0.jpg", "1.jpg"], [None, 1]),
        (["a.jpg", "a.png"], ["x/a.png", "x/a.jpg"], [1, 0]),
        ([f"{NFD}/1.jpg", "b/1.jpg"], [f"{NFC}/1.jpg"], [0]),
        (["/raw/a/1.jpg", "/raw/b/1.jpg"], ["/crops/b/1.jpg", "/crops/a/1.jpg"], [1, 0]),
    ],
)
def test_a_name_is_found_by_its_whole_ending(known, wanted, found):
    assert NameIndex(known).find_all(wanted) == found


@pytest.mark.parametrize(
    ("known", "wanted"),
    [(["a/1.jpg", "b/1.jpg"], ["1.jpg"]), (["1.jpg", "2.jpg"], ["a/1.jpg", "b/1.jpg"]), (["a.jpg", "a.png"], ["a"])],
)
def test_a_name_with_two_readings_is_refused(known, wanted):
    with pytest.raises(ffe.InputError, match="could be"):
        NameIndex(known).find_all(wanted)


@pytest.mark.parametrize(
    ("first", "second"), [("00{}", "{}"), ("{}.0", "{}"), (NFC + "{}", NFD + "{}"), ("Ann {} ", "ann {}")]
)
def test_two_sets_may_spell_a_person_differently(first, second):
    probes, gallery = people.rows_of(FACES, slice(0, None, 2)), people.rows_of(FACES, slice(1, None, 2))
    spelt = [
        one | {"labels": list(map(form.format, one["labels"]))} for one, form in ((probes, first), (gallery, second))
    ]
    assert ffe.evaluate_identification(*spelt).metrics == ffe.evaluate_identification(probes, gallery).metrics
    assert ffe.evaluate_all_pairs(spelt[0], against=spelt[1]).counts["genuine"] == 72


def test_one_set_spells_a_person_in_one_way():
    embs = FACES["embs"][:4]
    assert ffe.evaluate_all_pairs(embs, [NFC, NFD, "7", "7.0"]).counts["genuine"] == 2
    for labels in (["007", "7", "b", "b"], ["Ann", "ann", "b", "b"]):
        with pytest.raises(ffe.InputError, match="may be one"):
            ffe.evaluate_all_pairs(embs, labels)


@pytest.mark.parametrize("nobody", [-1, "-1", "", np.nan, None, "unknown"])
def test_rows_without_a_label_are_not_one_person(nobody):
    labels = [nobody if person < 3 else person for person in FACES["labels"].tolist()]
    with pytest.raises(ffe.InputError, match="15 rows have no label"):
        ffe.evaluate_all_pairs(FACES["embs"], labels)
    assert ffe.evaluate_all_pairs(FACES["embs"], labels, missing="skip").counts["genuine"] == 90
    sets = FACES["embs"][::2], FACES["embs"][1::2]
    result = ffe.evaluate_identification(*sets, probe_labels=labels[::2], gallery_labels=labels[1::2])
    assert (result.counts["mated_probes"], "tpir_at_fpir_1e-1" in result.metrics) == (22, True)


@pytest.mark.parametrize(("form", "folder"), [("p{0}/v{1}/{2}.jpg", 1), ("site{1}/p{0}/{2}.jpg", 2)])
def test_the_user_says_which_folder_is_the_person(form, folder):
    nested = {"embs": FACES["embs"], "names": [form.format(at // 5, at % 2, at) for at in range(60)]}
    with pytest.raises(ffe.InputError, match='columns="folder=1"'):
        ffe.evaluate_all_pairs(nested)
    assert ffe.evaluate_all_pairs(nested, columns={"folder": folder}).metrics == ffe.evaluate_all_pairs(FACES).metrics


def test_a_subject_is_never_looked_up_as_an_image(tmp_path):
    numbered = FACES | {"names": [f"{at}.jpg" for at in range(60)]}
    (groups := tmp_path / "groups.csv").write_text(
        "subject,group\n" + "".join(f"{at},{'ab'[at > 2]}\n" for at in range(60))
    )
    table = ffe.evaluate_all_pairs(numbered, groups=groups, group_far=0.1).curves["groups"]
    assert table["genuine"].tolist() == [30, 90]


def test_an_array_of_scores_leaves_the_names(tmp_path):
    shuffled = people.rows_of(FACES, np.random.default_rng(0).permutation(60), "embs", "names")
    np.savez(path := tmp_path / "e.npz", **shuffled, scores=np.linspace(0.5, 1, 60))
    listed = people.pairs_of(FACES, 30)[2]
    assert ffe.evaluate_pairs(listed, path).metrics == ffe.evaluate_pairs(listed, FACES).metrics


def test_a_file_name_changes_no_figure(tmp_path):
    np.savez(path := tmp_path / "TinyFace.npz", **people.rows_of(FACES, slice(0, None, 2)))
    gallery = people.rows_of(FACES, slice(1, None, 2))
    assert (
        ffe.evaluate_identification(path, gallery).metrics
        == ffe.evaluate_identification(dict(np.load(path)), gallery).metrics
    )
