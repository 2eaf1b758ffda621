"""Every text format as other programs save it, and embeddings in every container, give the clean file's result."""

import json
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

import fastfaceeval as ffe
import people
from fastfaceeval.io.face_shape import TEMPLATE
from fastfaceeval.io.landmarks import landmarks_for

FACES = people.make()
NAMES, EMBS = FACES["names"].tolist(), FACES["embs"]
PEOPLE = [name[:3] for name in NAMES]
FLAT = [name[4:] for name in NAMES]
LEFT, RIGHT, LISTED = people.pairs_of(FACES)
SCORES, SAME = people.cosines(EMBS, EMBS)[LEFT, RIGHT].tolist(), [int(row[2]) for row in LISTED]
POINTS = (TEMPLATE.ravel() + np.arange(60)[:, None]).astype(float).round(2)
BOXES = np.random.default_rng(0).integers(10, 60, (60, 4))
FACES_OF = {name: [box] for name, box in zip(FLAT, BOXES.tolist(), strict=True)}
FOUND = np.column_stack([BOXES + np.arange(60)[:, None] % 9, np.linspace(0.05, 0.95, 60)])


def columns_of(titles, matrix):
    return dict(zip(titles, matrix.T.tolist(), strict=True))


TABLES = {
    "scores": ({"score": SCORES, "label": SAME}, lambda path: ffe.evaluate_scores(path).metrics),
    "pairs": (
        {"img1": [row[0] for row in LISTED], "img2": [row[1] for row in LISTED], "same": SAME},
        lambda path: ffe.evaluate_pairs(path, FACES).metrics,
    ),
    "labels": (
        {"image": FLAT[::-1], "person": PEOPLE[::-1]},
        lambda path: ffe.evaluate_all_pairs({"embs": EMBS[np.r_[1:60, 0]], "names": FLAT[1:] + FLAT[:1]}, path).metrics,
    ),
    "groups": (
        {"subject": list(range(12)), "group": ["East Asian"] * 5 + ["other"] * 7},
        lambda path: ffe.evaluate_all_pairs(FACES, groups=path, group_far=0.1).curves["groups"]["genuine"].tolist(),
    ),
    "landmarks": (
        {"image": NAMES} | columns_of([f"{axis}{at}" for at in range(1, 6) for axis in "xy"], POINTS),
        lambda path: landmarks_for(path, NAMES).tolist(),
    ),
    "embeddings": (
        {"path": NAMES} | columns_of([f"e{at}" for at in range(16)], EMBS),
        lambda path: ffe.evaluate_all_pairs(path).metrics,
    ),
    "faces": (
        {"filename": FLAT} | columns_of(["x", "y", "w", "h"], BOXES),
        lambda path: ffe.evaluate_wider(dict(zip(FLAT, FOUND[:, None], strict=True)), path).metrics,
    ),
    "detections": (
        {"filename": FLAT} | columns_of(["x", "y", "w", "h", "confidence"], FOUND),
        lambda path: ffe.evaluate_wider(path, FACES_OF).metrics,
    ),
}


def text_of(columns, separator=",", quoted=False, header=True):
    def cell(value):
        if isinstance(value, str):
            return f'"{value}"' if quoted or separator in value else value
        return str(value).replace(".", ",") if separator == ";" else str(value)

    rows = [list(columns)] * header + list(zip(*columns.values(), strict=True))
    return "".join(separator.join(map(cell, row)) + "\n" for row in rows)


def numbered(columns, first=0, kind=int):
    return {"": [kind(at) for at, _ in enumerate(next(iter(columns.values())), first)]} | columns


def with_more(columns):
    rows = range(len(next(iter(columns.values()))))
    return (
        {"checked on": [f"day {at % 3}" for at in rows]}
        | columns
        | {"remark": ["blurred, dark" * (at % 2) for at in rows]}
    )


SAVED = {
    "pandas": lambda columns: text_of(numbered(columns)),
    "pandas twice": lambda columns: text_of(numbered({"Unnamed: 0": numbered(columns)[""]} | columns)),
    "write.csv": lambda columns: text_of(numbered(columns, 1, str), quoted=True),
    "write.csv2": lambda columns: text_of(numbered(columns, 1, str), ";", quoted=True),
    "write.table": lambda columns: text_of(numbered(columns, 1, str), " ", quoted=True).removeprefix('"" '),
    "unicode text": lambda columns: text_of(columns, "\t").replace("\n", "\r\n").encode("utf-16"),
    "big-endian": lambda columns: ("\ufeff" + text_of(columns)).encode("utf-16-be"),
    "first column last": lambda columns: text_of(
        {key: columns[key] for key in [*list(columns)[1:], next(iter(columns))]}
    ),
    "reversed": lambda columns: text_of(dict(reversed(columns.items()))),
    "more columns": lambda columns: text_of(with_more(columns)),
}


def written(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("form", SAVED)
@pytest.mark.parametrize("table", TABLES)
def test_tables_as_programs_save_them(tmp_path, table, form):
    columns, read = TABLES[table]
    assert read(written(tmp_path / "saved.csv", SAVED[form](columns))) == read(
        written(tmp_path / "a.csv", text_of(columns))
    )


def test_columns_settle_a_doubt_and_are_recorded(tmp_path):
    path = written(tmp_path / "s.csv", text_of({"arcface": SCORES, "facenet": SCORES[::-1], "label": SAME}))
    with pytest.raises(ffe.InputError, match='columns="score=arcface" or "score=facenet"'):
        ffe.evaluate_scores(path)
    for columns in ("score=arcface", "scores.score=1", {"score": 1}):
        result = ffe.evaluate_scores(path, columns=columns)
        assert result.metrics == ffe.evaluate_scores(SCORES, SAME).metrics
        assert result.inputs["scores"]["columns"] == {"score": "column 'arcface'"}
    for columns in ("score=arcfase", "score=1,lable=3", "score=1,folder=1", "score"):
        with pytest.raises(ffe.InputError, match="columns"):
            ffe.evaluate_scores(path, columns=columns)


def test_a_name_with_a_comma_is_one_label(tmp_path):
    path = written(tmp_path / "labels.txt", "".join(f"Family{at // 10}, Given{at // 5 % 2}\n" for at in range(60)))
    with pytest.raises(ffe.InputError, match=r"label=1\+2"):
        ffe.evaluate_all_pairs(EMBS, path)
    assert ffe.evaluate_all_pairs(EMBS, path, columns="label=1+2").counts["genuine"] == 120


def test_landmarks_after_a_box(tmp_path):
    columns = {"name": NAMES} | columns_of(range(15), np.column_stack([FOUND, POINTS]))
    path = written(tmp_path / "points.txt", text_of(columns, " ", header=False))
    np.testing.assert_allclose(landmarks_for(path, NAMES).reshape(60, 10), POINTS, rtol=1e-6)


def test_a_dimension_without_values_is_refused(tmp_path):
    with pytest.raises(ffe.InputError, match="line 2: expected a number in column 17"):
        ffe.evaluate_all_pairs(written(tmp_path / "e.csv", text_of(TABLES["embeddings"][0] | {"e15": [""] * 60})))


def write_matlab_73(path):
    import h5py

    with h5py.File(path, "w", userblock_size=512) as file:
        file["feats"] = EMBS.T
        file["feats"].attrs["MATLAB_class"] = np.bytes_("single")
        texts = [
            file.create_dataset(f"#refs#/{at}", data=np.uint16([[ord(one)] for one in name]))
            for at, name in enumerate(NAMES)
        ]
        for text in texts:
            text.attrs["MATLAB_class"] = np.bytes_("char")
        file["files"] = np.array([[text.ref for text in texts]], h5py.ref_dtype)
        file["files"].attrs["MATLAB_class"] = np.bytes_("cell")
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


DEEPFACE = [
    {"identity": f"db/{name}", "hash": "3f", "embedding": row, "target_x": 1, "target_w": 9}
    for name, row in zip(NAMES, EMBS.tolist(), strict=True)
]
CONTAINERS = {
    "keys.npz": lambda path: np.savez(path, features=EMBS, paths=NAMES),
    "unnamed.npz": lambda path: np.savez(path, EMBS, PEOPLE),
    "objects.npz": lambda path: np.savez(path, embeddings=EMBS, labels=np.array(PEOPLE, object)),
    "dict.npy": lambda path: np.save(path, dict(zip(NAMES, EMBS, strict=True))),
    "columns.mat": lambda path: savemat(path, {"X": EMBS.T, "y": FACES["labels"]}),
    "7.3.mat": write_matlab_73,
    "deepface.pkl": lambda path: path.write_bytes(pickle.dumps(DEEPFACE)),
    "old deepface.pkl": lambda path: path.write_bytes(
        pickle.dumps([[one["identity"], one["embedding"]] for one in DEEPFACE], 2)
    ),
    "encodings.pickle": lambda path: path.write_bytes(pickle.dumps({"encodings": list(EMBS), "names": PEOPLE})),
    "records.json": lambda path: path.write_text(json.dumps(DEEPFACE)),
    "rows.txt": lambda path: path.write_text(text_of(TABLES["embeddings"][0], " ", header=False)),
    "lists.csv": lambda path: path.write_text(text_of({"file": NAMES, "embedding": list(map(str, EMBS.tolist()))})),
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_embeddings_in_other_containers(tmp_path, name):
    CONTAINERS[name](tmp_path / name)
    assert ffe.evaluate_all_pairs(tmp_path / name).metrics == pytest.approx(ffe.evaluate_all_pairs(FACES).metrics)


class Trap:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.mark.parametrize("name", ["e.pkl", "e.npy", "e.npz"])
def test_embeddings_files_run_no_code(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    Path("e.pkl").write_bytes(pickle.dumps({"embs": Trap()}))
    np.save("e.npy", np.array([Trap()]))
    np.savez("e.npz", embs=EMBS, names=np.array([Trap()] * 60))
    with pytest.raises(ffe.InputError, match="mkdir"):
        ffe.evaluate_all_pairs(name)
    assert not Path("ran").exists()


def test_pair_labels_as_an_array():
    rows = EMBS[np.column_stack([LEFT, RIGHT]).ravel()]
    assert ffe.evaluate_pairs(np.array(SAME, bool), rows).metrics == ffe.evaluate_pairs(LISTED, FACES).metrics


@pytest.mark.parametrize("form", ["%.18e", "%.0e", "%.1f"])
def test_whole_numbers_as_floats_are_the_same_labels(tmp_path, form):
    labels = np.where(FACES["labels"] < 9, FACES["labels"] * 100_000, -1)
    np.savetxt(path := tmp_path / "labels.txt", labels[::2], form)
    gallery = {"embs": EMBS[1::2], "labels": labels[1::2]}
    from_text, from_array = (
        ffe.evaluate_identification(EMBS[::2], gallery, probe_labels=given) for given in (path, labels[::2])
    )
    assert (from_text.metrics, from_text.counts) == (from_array.metrics, from_array.counts)


@pytest.mark.parametrize("kind", ["pairs", "landmarks", "embeddings"])
def test_a_tab_among_blanks(tmp_path, kind):
    columns, read = TABLES[kind]
    mixed = "".join(line.replace(" ", "\t", 1) for line in text_of(columns, " ", header=False).splitlines(True))
    assert read(written(tmp_path / "mixed.txt", mixed)) == read(written(tmp_path / "plain.csv", text_of(columns)))


def test_blanks_inside_the_cells_between_tabs(tmp_path):
    names = [f"{at} (1).jpg" for at in range(60)]
    plain = text_of({"name": names, "label": PEOPLE}, "\t", header=False)
    for text in (plain, text_of({"name": names, "label": PEOPLE, "bbox": ["1 2 3 4"] * 60}, "\t")):
        result = ffe.evaluate_all_pairs({"embs": EMBS, "names": names}, written(tmp_path / "labels.txt", text))
        assert result.metrics == ffe.evaluate_all_pairs(FACES).metrics


def test_arrays_that_pandas_has_wrapped_over_lines(tmp_path):
    path = written(tmp_path / "e.csv", text_of({"path": NAMES, "embedding": list(map(str, EMBS))}, quoted=True))
    assert ffe.evaluate_all_pairs(path).metrics == pytest.approx(ffe.evaluate_all_pairs(FACES).metrics, abs=1e-6)


@pytest.mark.parametrize("kind", [int, bool])
def test_a_column_of_failures(tmp_path, kind):
    failed = [kind(at == 3) for at in range(60)]
    path = written(tmp_path / "e.csv", text_of(TABLES["embeddings"][0] | {"failed": failed}))
    assert ffe.evaluate_all_pairs(path).counts["failures_to_acquire"] == 1


def test_other_keys_beside_embs(tmp_path):
    order = np.random.default_rng(0).permutation(60)
    np.savez(path := tmp_path / "e.npz", embs=EMBS[order], fnames=np.array(FLAT, object)[order], failed=["lost.jpg"])
    labels = written(tmp_path / "labels.csv", text_of(TABLES["labels"][0]))
    assert ffe.evaluate_all_pairs(path, labels).metrics == ffe.evaluate_all_pairs(FACES).metrics


def test_data_frames(tmp_path):
    pandas = pytest.importorskip("pandas")
    right = ffe.evaluate_all_pairs(FACES).metrics
    assert ffe.evaluate_all_pairs(pandas.DataFrame(EMBS).assign(label=FACES["labels"], age=range(60))).metrics == right
    assert ffe.evaluate_pairs(pandas.DataFrame(LISTED), FACES).metrics == ffe.evaluate_pairs(LISTED, FACES).metrics
    pandas.DataFrame({"path": NAMES, "embedding": EMBS.tolist()}).to_json(path := tmp_path / "e.json")
    assert ffe.evaluate_all_pairs(path).metrics == pytest.approx(right, abs=1e-6)


DETECTIONS = {
    "landmarks": lambda: text_of(
        TABLES["detections"][0] | columns_of([f"{axis}{at}" for at in range(1, 6) for axis in "xy"], POINTS)
    ),
    "a class before the score": lambda: text_of(
        {"name": FLAT} | columns_of(range(6), np.insert(FOUND, 4, 1, axis=1)), " ", header=False
    ),
    "numbered rows": lambda: text_of(numbered(TABLES["detections"][0]), header=False),
}


@pytest.mark.parametrize("form", DETECTIONS)
def test_other_numbers_beside_a_detection(tmp_path, form):
    columns, read = TABLES["detections"]
    assert read(written(tmp_path / "d.txt", DETECTIONS[form]())) == read(written(tmp_path / "d.csv", text_of(columns)))


def test_shares_of_the_image_with_scores_in_percent(tmp_path):
    for name, row in zip(FLAT, FOUND / [200, 200, 200, 200, 0.01], strict=True):
        np.savetxt(tmp_path / f"{name}.txt", row[None])
    truth = {name: np.divide(boxes, 200) for name, boxes in FACES_OF.items()}
    right = ffe.evaluate_wider(dict(zip(FLAT, FOUND[:, None], strict=True)), FACES_OF).metrics["ap"]
    assert ffe.evaluate_wider(tmp_path, truth, relative=True).metrics["ap"] == pytest.approx(right)
