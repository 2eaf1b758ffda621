"""Where a file has two readings, the run stops; and the option that it offers gives the right figure."""

import pickle

import numpy as np
import pytest

import fastfaceeval as ffe
import people

FACES = people.make(dim=64)
EMBS, LABELS, NAMES = FACES["embs"], FACES["labels"], FACES["names"].tolist()
RIGHT = ffe.evaluate_all_pairs(FACES).metrics
LEFT_ROWS, RIGHT_ROWS, LISTED = people.pairs_of(FACES)
SCORES = people.cosines(EMBS, EMBS)[LEFT_ROWS, RIGHT_ROWS]
SAME = np.array([int(row[2]) for row in LISTED])


@pytest.fixture
def table(tmp_path):
    def write(columns, titles=None, name="table.csv"):
        rows = [titles] * bool(titles) + [",".join(map(str, row)) for row in zip(*columns, strict=True)]
        (tmp_path / name).write_text("\n".join(rows) + "\n")
        return tmp_path / name

    return write


def test_numbered_columns_may_hold_more_than_the_embedding(table):
    path = table([*EMBS.T, np.linspace(20, 60, 60)], ",".join(map(str, range(65))))
    with pytest.raises(ffe.InputError, match='"embs=0:63" for the first 64, columns="embs=1:64" for the last'):
        ffe.evaluate_all_pairs(path, LABELS)
    assert ffe.evaluate_all_pairs(path, LABELS, columns="embs=0:63").metrics == RIGHT


def test_a_column_of_labels_is_no_dimension():
    with pytest.raises(ffe.InputError, match="first column is whole numbers"):
        ffe.evaluate_all_pairs(np.c_[LABELS, EMBS], LABELS)


def test_a_class_may_not_be_a_person(table):
    with pytest.raises(ffe.InputError, match='"label=target" or "label=none"'):
        ffe.evaluate_all_pairs(arrays := {"embs": EMBS, "names": NAMES, "target": LABELS % 2})
    assert ffe.evaluate_all_pairs(arrays, columns="label=none").metrics == RIGHT
    assert ffe.evaluate_all_pairs(arrays | {"target": 20 - LABELS}).metrics == RIGHT
    with pytest.raises(ffe.InputError, match='"label=class" or "label=name"'):
        ffe.evaluate_all_pairs(FACES, table([NAMES, LABELS, LABELS % 2], "path,name,class"))


def test_folders_that_are_numbered_afresh_in_each_group():
    names = [f"{'fm'[label % 2]}/{label // 2}/{at}.jpg" for at, label in enumerate(LABELS)]
    with pytest.raises(ffe.InputError, match=r"folder=1\+2. if every 'f/0' is one person"):
        ffe.evaluate_all_pairs(nested := {"embs": EMBS, "names": names})
    assert ffe.evaluate_all_pairs(nested, columns="folder=1+2").metrics == RIGHT


def test_the_videos_of_one_person_are_not_people():
    probes = {"embs": EMBS[:2], "names": ["0/1/a.jpg", "0/2/b.jpg"]}
    with pytest.raises(ffe.InputError, match="inside '0', which is a person"):
        ffe.evaluate_identification(probes, people.rows_of(FACES, slice(2, None)))


def test_the_keys_of_a_mapping_may_be_people(tmp_path):
    (path := tmp_path / "known.pkl").write_bytes(pickle.dumps({f"p{at}": list(EMBS[at == LABELS]) for at in range(12)}))
    with pytest.raises(ffe.InputError, match="label=keys"):
        ffe.evaluate_all_pairs(path)
    assert ffe.evaluate_all_pairs(path, columns="label=keys").metrics == RIGHT


@pytest.mark.parametrize(
    ("titles", "offer"),
    [
        ("true_label,label,score", '"label=label" or "label=true_label"'),
        ("expected,is_same,score", '"label=expected" or'),
    ],
)
def test_a_decision_is_not_the_truth(table, titles, offer):
    with pytest.raises(ffe.InputError, match=offer):
        ffe.evaluate_scores(table([SAME, SCORES > 0.6, SCORES], titles))


def test_an_attribute_is_not_the_truth(table):
    with pytest.raises(ffe.InputError, match="no label column"):
        ffe.evaluate_scores(table([SCORES, SAME], "score,same_gender"))


@pytest.mark.parametrize("rows", [1, 10])
def test_a_matrix_of_scores_is_not_cut_to_a_column(table, rows):
    with pytest.raises(ffe.InputError, match="one score on each line"):
        ffe.evaluate_scores(genuine=table(SCORES[SAME == 1].reshape(-1, rows)), impostor=SCORES[SAME == 0])


def test_rows_that_equal_a_numeric_title_stay(table):
    assert ffe.evaluate_all_pairs(EMBS, table([LABELS], "0"), columns="label=0").metrics == RIGHT


def test_rows_without_names_must_follow_the_list():
    in_turn = EMBS[np.column_stack([LEFT_ROWS, RIGHT_ROWS]).ravel()]
    assert ffe.evaluate_pairs(LISTED, in_turn).metrics == ffe.evaluate_pairs(LISTED, FACES).metrics
    blurred = in_turn + np.random.default_rng(0).standard_normal(in_turn.shape)
    assert ffe.evaluate_pairs(LISTED, blurred).metrics == ffe.evaluate_pairs(SAME, blurred).metrics
    side_after_side = EMBS[np.r_[LEFT_ROWS, RIGHT_ROWS]]
    for listed in (LISTED, np.column_stack([np.arange(200), np.arange(200, 400), SAME])):
        with pytest.raises(ffe.InputError, match="do not seem to be the two images"):
            ffe.evaluate_pairs(listed, side_after_side)


@pytest.mark.parametrize("missing", [None, "reject"])
def test_a_second_spelling_is_not_an_absent_image(missing):
    listed = [(f"set/{first}", second, label) for first, second, label in LISTED]
    with pytest.raises(ffe.InputError, match="remove 'set/' from the list"):
        ffe.evaluate_pairs(listed, FACES, missing=missing)


def test_two_titled_boxes(table):
    faces = {"a.jpg": [[10, 10, 40, 40]]}
    path = table([[one] for one in ("a.jpg", 10, 10, 40, 40, 20, 25, 40, 25, 0.9)], "image,x,y,w,h,x1,y1,x2,y2,score")
    with pytest.raises(ffe.InputError, match=r"predictions\.x=NAME"):
        ffe.evaluate_wider(path, faces)
    assert ffe.evaluate_wider(path, faces, columns="predictions.x=x").metrics["ap"] == 1


def test_neither_points_nor_totals_are_boxes(table):
    corners = table([["a.jpg"], *[[10], [50]] * 4, [0.9]], "image,x1,y1,x2,y2,x3,y3,x4,y4,score")
    with pytest.raises(ffe.InputError, match="which four columns are the box"):
        ffe.evaluate_wider(corners, {"a.jpg": [[10, 10, 40, 40]]})
    with pytest.raises(ffe.InputError, match="line 4: expected an image's name"):
        ffe.load_ground_truth(table([["a.jpg", "b.jpg", "Total"], *[[10, 20, 30]] * 4], "image,x,y,w,h"))
