import json

import numpy as np
import pytest
from PIL import Image

import fastfaceeval as ffe
import scenes as sc
from fastfaceeval.compat.widerface import get_preds

PHOTO = "0--Event/photo_1"


def body(rows, style="{}", between=" ", end="\n"):
    return "".join(between.join(map(style.format, row)) + end for row in rows.tolist())


DIALECTS = {
    "trailing space": lambda name, rows: f"{name.split('/')[1]}\n{len(rows)}\n" + body(rows, end=" \n"),
    "path and exponents": lambda name, rows: f"{name}.jpg\n{len(rows)}\n" + body(rows, "{:.6e}"),
    "windows": lambda name, rows: "\ufeff" + sc.usual_text(name, rows).replace("\n", "\r\n").rstrip(),
    "old mac": lambda name, rows: sc.usual_text(name, rows).replace("\n", "\r"),
    "no header": lambda name, rows: body(rows),
    "no count": lambda name, rows: f"C:\\my photos\\{name}.jpg\n" + body(rows),
    "no name": lambda name, rows: f"{len(rows)}\n" + body(rows),
    "count as a real": lambda name, rows: f"{name}\n{len(rows)}.0\n" + body(rows),
    "aligned": lambda name, rows: f"{name}\n\n {len(rows)}\n" + body(rows, "{:9.3f}", "\t", "\n\n"),
    "commas": lambda name, rows: "x,y,w,h,score\n" + body(rows, between=","),
    "landmarks": lambda name, rows: f"{name}\n{len(rows)}\n" + body(rows, end=" 500 600 -1 nan\n"),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect(scenes, truth, tmp_path, dialect):
    folder = sc.write_folder(tmp_path / "p", scenes.predictions, DIALECTS[dialect])
    (folder / "log.txt").write_text("not predictions")
    (folder / "0--Event/._photo_1.txt").write_bytes(b"\0")
    result = ffe.evaluate_wider(folder, truth)
    assert result.metrics == ffe.evaluate_wider(scenes.predictions, truth).metrics
    assert result.notes == ("1 images are not in the ground truth, and were skipped.",)


def test_numbers_are_read_exactly(tmp_path):
    rng = np.random.default_rng(0)
    texts = [
        f"{value:.{digits}f}"
        for value, digits in zip(rng.normal(0, 300, 5000), rng.integers(20, size=5000), strict=True)
    ]
    (tmp_path / "event").mkdir()
    (tmp_path / "event/7.txt").write_text("7\n" + "\n".join(map(" ".join, np.reshape(texts, (-1, 5)))))
    assert get_preds(tmp_path)["event"]["7"].ravel().tolist() == list(map(float, texts))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("photo_1\n3\n1 2 3 4 0.5\n", "line 2: the count is 3 but 1 rows follow"),
        ("photo_1\n0\n1 2 3 4 0.5\n", "line 2: the count is 0"),
        ("photo_1\nmany\n", "line 2: expected the number of boxes"),
        ("photo_1\n2\n1 2 3 4 0.5\n1 2 nan 4 0.5\n", "line 4: 'nan' is not a finite number"),
        ("nan nan nan nan nan\n1 2 3 4 0.5\n", "line 1: 'nan'"),
        ("photo_1\n1\n1 2 3 4\n", "line 3: expected 5 numbers but found 4"),
        ("photo_1\n1\n1 2 3 4 0,5\n", "line 3: '0,5' has a comma"),
        ("photo_1\n1\n1 2 3 4e30 0.5\n", "line 3: a coordinate"),
        ("photo_2\n0\n", "names another image"),
        ("p\0h\0", "UTF-8"),
    ],
)
def test_bad_prediction_files(scenes, truth, tmp_path, text, cause):
    (sc.write_folder(tmp_path / "p", scenes.predictions) / f"{PHOTO}.txt").write_text(text)
    with pytest.raises(ffe.InputError, match=f"photo_1.txt.*{cause}"):
        ffe.evaluate_wider(tmp_path / "p", truth)


@pytest.mark.parametrize(
    "spoil", [lambda path: path.unlink(), lambda path: path.write_text("")], ids=["absent", "empty"]
)
def test_missing_images(scenes, truth, tmp_path, spoil):
    spoil(sc.write_folder(tmp_path / "p", scenes.predictions) / f"{PHOTO}.txt")
    with pytest.raises(ffe.InputError, match=f"1 of 12 images have no predictions: {PHOTO}. Use allow_missing=True"):
        ffe.evaluate_wider(tmp_path / "p", truth)
    result = ffe.evaluate_wider(tmp_path / "p", truth, allow_missing=True)
    assert result.metrics == ffe.evaluate_wider(scenes.predictions | {PHOTO: []}, truth).metrics
    assert result.counts["missing_images"] == 1


def test_predictions_from_memory(scenes, truth):
    expected, collected = ffe.evaluate_wider(scenes.predictions, truth).metrics, ffe.Predictions()
    names, tables = (
        [f"/data/{name}.JPG" for name in scenes.predictions],
        [rows.copy() for rows in scenes.predictions.values()],
    )
    collected.add_batch(names[:7], tables[:7])
    collected.add_batch(names[6:], (rows[:, :4].tolist() for rows in tables[6:]), (rows[:, 4] for rows in tables[6:]))
    tables[0][:] = np.nan
    assert ffe.evaluate_wider(collected, truth).metrics == ffe.evaluate_wider(collected, truth).metrics == expected
    with pytest.raises(ffe.InputError, match="added before"):
        collected.add(names[1], tables[2])
    with pytest.raises(ffe.InputError, match=r"row 0 .* of '0--Event/photo_1': it holds NaN"):
        ffe.evaluate_wider(scenes.predictions | {PHOTO: tables[0]}, truth)
    for change, cause in (({PHOTO: np.ones((3, 4))}, "shape"), ({"photo_1": []}, "both .* are for the image")):
        with pytest.raises(ffe.InputError, match=cause):
            ffe.evaluate_wider(scenes.predictions | change, truth)


def test_torch_predictions(scenes, truth):
    torch, collected = pytest.importorskip("torch"), ffe.Predictions()
    for name, rows in scenes.predictions.items():
        collected.add(name, *torch.tensor(rows, requires_grad=True).split(4, dim=1))
    assert ffe.evaluate_wider(collected, truth).metrics == ffe.evaluate_wider(scenes.predictions, truth).metrics


def wider_text(path, scenes):
    lines = []
    for name, faces in scenes.faces.items():
        flags = np.zeros((len(faces), 6), int)
        flags[:, 3] = scenes.levels[name] > 2
        lines += [f"{name}.jpg\n{len(faces)}\n", body(np.hstack([faces, flags]), end=" \n") or "0 " * 10 + "\n"]
    path.write_text("".join(lines))


def retinaface(path, scenes):
    path.write_text(
        "".join(f"# {name}.jpg\r\n" + body(faces, end=" -1.0" * 16 + "\r\n") for name, faces in scenes.faces.items())
    )


def scrfd(path, scenes):
    rows = {name: np.column_stack([sc.corners(faces), scenes.levels[name] > 2]) for name, faces in scenes.faces.items()}
    path.write_text("".join(f"# {name}.jpg 256 128\n" + body(table) for name, table in rows.items()))


def coco(path, scenes):
    images = [
        {"id": 100 - at, "file_name": f"{name}.jpg", "width": 256, "height": 128}
        for at, name in enumerate(scenes.faces)
    ]
    faces = [
        {"image_id": 100 - at, "category_id": 7, "bbox": box, "iscrowd": int(level > 2)}
        for at, (name, boxes) in enumerate(scenes.faces.items())
        for box, level in zip(boxes.tolist(), scenes.levels[name], strict=True)
    ]
    others = [{"image_id": 100, "category_id": 1, "bbox": [0, 0, 9, 9]}]
    categories = [{"id": 1, "name": "person"}, {"id": 7, "name": "Face"}]
    path.write_text(json.dumps({"images": images, "annotations": faces + others, "categories": categories}))


def as_yolo(rows):
    shares = np.hstack([rows[:, :2] + rows[:, 2:4] / 2, rows[:, 2:4]]) / [*sc.SIZE, *sc.SIZE]
    return "".join(f"0 {line}" for line in body(np.hstack([shares, rows[:, 4:]])).splitlines(keepends=True))


def yolo(path, scenes, images=True):
    sc.write_folder(
        path, {name: faces for name, faces in scenes.faces.items() if len(faces)}, lambda _, rows: as_yolo(rows)
    )
    (path / "classes.txt").write_text("face\n")
    turned = Image.Exif()
    turned[0x0112] = 6
    for name in scenes.faces if images else ():
        (path.parent / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", sc.SIZE[::-1]).save(path.parent / f"images/{name}.jpg", exif=turned)


def exact_ap(scenes, level, pixel):
    return pytest.approx(sc.area(sc.curve(scenes, level, "exact", pixel=pixel)), abs=1e-14)


@pytest.mark.parametrize(
    ("write", "name", "level", "pixel"),
    [
        (wider_text, "gt.txt", 2, 1),
        (retinaface, "label.txt", 3, 1),
        (scrfd, "v2.txt", 2, 1),
        (coco, "gt.json", 2, 0),
        (yolo, "labels", 3, 0),
    ],
)
def test_own_ground_truth_gives_exact_ap(scenes, tmp_path, write, name, level, pixel):
    write(tmp_path / name, scenes)
    result = ffe.evaluate_wider(scenes.predictions, tmp_path / name, breakdown=True)
    assert (result.metrics["ap"], result.settings["rule"]) == (exact_ap(scenes, level, pixel), "exact")
    assert ffe.evaluate_wider(scenes.predictions, tmp_path / name, plus_one=not pixel).metrics["ap"] == exact_ap(
        scenes, level, 1 - pixel
    )
    without = ffe.evaluate_wider(scenes.predictions | {"0--Event/photo_5": []}, tmp_path / name)
    assert without.metrics["ap"] > result.metrics["ap"], "false positives on the face-free image must count"


@pytest.mark.parametrize("images", [False, True])
def test_yolo_predictions(scenes, tmp_path, images):
    yolo(tmp_path / "labels", scenes, images)
    found = {name: rows for name, rows in scenes.predictions.items() if len(rows)}
    folder = sc.write_folder(tmp_path / "p", found, lambda _, rows: as_yolo(rows))
    assert ffe.evaluate_wider(folder, tmp_path / "labels", boxes="yolo").metrics["ap"] == exact_ap(scenes, 3, 0)
    with pytest.raises(ffe.InputError, match='boxes="yolo"'):
        ffe.evaluate_wider(folder, tmp_path / "labels", allow_missing=True, relative=True)
    for place, row in ((folder, "1 .5 .5 .1 .1 .99\n"), (tmp_path / "labels", "1 .5 .5 .1 .1\n")):
        with open(place / f"{PHOTO}.txt", "a") as file:
            file.write(row)
        with pytest.raises(ffe.InputError, match=r"classes \[0, 1\].*category="):
            ffe.evaluate_wider(folder, tmp_path / "labels", boxes="yolo")
    assert ffe.evaluate_wider(folder, tmp_path / "labels", boxes="yolo", category=0).metrics["ap"] == exact_ap(
        scenes, 3, 0
    )


def test_coco_results(scenes, truth, tmp_path):
    def write(image_id):
        entries = [
            {"image_id": image_id(at, name), "category_id": 7, "bbox": row[:4], "score": row[4]}
            for at, (name, rows) in enumerate(scenes.predictions.items())
            for row in rows.tolist()
        ]
        (tmp_path / "results.json").write_text(json.dumps(entries[::-1]))
        return tmp_path / "results.json"

    coco(tmp_path / "gt.json", scenes)
    assert ffe.evaluate_wider(write(lambda at, _: 100 - at), tmp_path / "gt.json").metrics["ap"] == exact_ap(
        scenes, 2, 0
    )
    with pytest.raises(ffe.InputError, match="no name matches"):
        ffe.evaluate_wider(tmp_path / "results.json", truth)
    by_name = write(lambda _, name: name.split("/")[1])
    assert ffe.evaluate_wider(by_name, truth).metrics == ffe.evaluate_wider(scenes.predictions, truth).metrics


def test_images_that_own_ground_truth_lacks(scenes, tmp_path):
    expected = exact_ap(scenes, 3, 1)
    del scenes.faces["0--Event/photo_5"]
    retinaface(tmp_path / "label.txt", scenes)
    with pytest.raises(ffe.InputError, match=r"photo_5.*unlisted="):
        ffe.evaluate_wider(scenes.predictions, tmp_path / "label.txt")
    counted, skipped = (
        ffe.evaluate_wider(scenes.predictions, tmp_path / "label.txt", unlisted=way) for way in ("face-free", "skip")
    )
    assert skipped.metrics["ap"] > counted.metrics["ap"] == expected


def test_file_names_that_repeat_in_different_folders(tmp_path):
    (tmp_path / "label.txt").write_text("# a/1.jpg\n0 0 9 9\n# b/1.jpg\n50 50 9 9\n")
    predictions = {"x/b/1.png": [[50, 50, 9, 9, 0.5]], "a/1": [[0, 0, 9, 9, 0.9]]}
    assert ffe.evaluate_wider(predictions, tmp_path / "label.txt").metrics["ap"] == 1
    with pytest.raises(ffe.InputError, match="any of several"):
        ffe.evaluate_wider({"1.jpg": []}, tmp_path / "label.txt")


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("gt.txt", "a.jpg\n2\n1 2 3 4\nb.jpg\n0\n", "line 2: the count is 2 but 1"),
        ("gt.txt", "a.jpg\n1\n1 2 nan 4\n", "line 3: expected a box"),
        ("gt.txt", "a.jpg 1 2 3 4\n", "line 1: expected an image name"),
        ("gt.txt", "# a.jpg\n1 2 3\n", "line 2: expected a box"),
        ("gt.txt", "# a.jpg 640 480\n100 100 30 30\n", "line 2: .* x1 y1 x2 y2"),
        ("gt.txt", "# a.jpg\n1 2 3 4\n# a.png\n", "twice"),
        ("gt.txt", "# a.jpg\n", "no faces"),
        ("gt.json", '{"images": [\n', "line 2: this is not valid JSON"),
        ("gt.json", "[]", "expected COCO annotations"),
        ("gt.json", '{"images": [{"id": 1}], "annotations": [{"image_id": 1, "bbox": [1, 2, NaN, 4]}]}', "NaN"),
        ("gt.json", '{"images": [{"id": 1}], "annotations": [{"image_id": 2, "bbox": [1, 2, 3, 4]}]}', "image 2"),
    ],
)
def test_bad_ground_truth(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(ffe.InputError, match=f"{name}.*{cause}"):
        ffe.load_ground_truth(tmp_path / name)


def test_damaged_mat_files(truth, tmp_path):
    path = tmp_path / "gt/wider_medium_val.mat"
    for content in (b"", b"version https://git-lfs.github.com/spec/v1\n" * 9, path.read_bytes()[:400]):
        path.write_bytes(content)
        with pytest.raises(ffe.InputError, match=r"wider_medium_val\.mat: it is damaged"):
            ffe.load_ground_truth(truth.source)
    path.unlink()
    with pytest.raises(ffe.InputError, match=r"wider_medium_val\.mat: No such file"):
        ffe.load_ground_truth(truth.source)


def test_yolo_predictions_keep_their_own_class_numbers(scenes, tmp_path):
    coco(tmp_path / "gt.json", scenes)
    with_keypoints = {name: np.insert(rows, [4] * 15, 0.5, axis=1) for name, rows in scenes.predictions.items()}
    folder = sc.write_folder(tmp_path / "p", with_keypoints, lambda _, rows: as_yolo(rows))
    assert ffe.evaluate_wider(folder, tmp_path / "gt.json", boxes="yolo").metrics["ap"] == exact_ap(scenes, 2, 0)
    (tmp_path / "people.json").write_text('[{"image_id": 100, "category_id": 1, "bbox": [0, 0, 9, 9], "score": 1}]')
    with pytest.raises(ffe.InputError, match="no class 7, only"):
        ffe.evaluate_wider(tmp_path / "people.json", tmp_path / "gt.json")


def test_landmarks_before_the_score(scenes, truth, tmp_path):
    wide = {
        name: np.hstack([rows[:, :4], np.tile(rows[:, :2] + rows[:, 2:4] / 2, 5), rows[:, 4:]])
        for name, rows in scenes.predictions.items()
    }
    for source in (wide, sc.write_folder(tmp_path / "p", wide)):
        with pytest.raises(ffe.InputError, match="score_last=True"):
            ffe.evaluate_wider(source, truth)
        assert (
            ffe.evaluate_wider(source, truth, score_last=True).metrics
            == ffe.evaluate_wider(scenes.predictions, truth).metrics
        )


def test_a_namesake_in_another_folder_is_another_image(tmp_path):
    for video in ("v1", "v2"):
        (tmp_path / "images" / video).mkdir(parents=True)
        Image.new("L", (100, 100)).save(tmp_path / f"images/{video}/1.jpg")
    sc.write_folder(tmp_path / "labels", {"v1/1": None}, lambda *_: "0 .5 .5 .2 .2\n")
    result = ffe.evaluate_wider({"v1/1": [], "v2/1": [[40, 40, 20, 20, 1]]}, tmp_path / "labels")
    assert (result.counts["images"], result.metrics["ap"]) == (2, 0)
    (tmp_path / "label.txt").write_text("# v1/1.jpg\n0 0 9 9\n# v1/2.jpg\n")
    with pytest.raises(ffe.InputError, match="not in the ground truth, such as 'v2/1'"):
        ffe.evaluate_wider({"v1/2": [], "v2/1": [[0, 0, 9, 9, 1]]}, tmp_path / "label.txt")


def test_ids_that_are_also_names(tmp_path):
    images = [{"id": 1, "file_name": "2.jpg"}, {"id": 2, "file_name": "1.jpg"}]
    (tmp_path / "gt.json").write_text(
        json.dumps({"images": images, "annotations": [{"image_id": 1, "bbox": [0, 0, 9, 9]}]})
    )
    for with_face, without in ((1, 2), ("2.jpg", "1.jpg")):
        assert ffe.evaluate_wider({with_face: [[0, 0, 9, 9, 1]], without: []}, tmp_path / "gt.json").metrics["ap"] == 1
    with pytest.raises(ffe.InputError, match="one image's id and another's name"):
        ffe.evaluate_wider({"2": [], "1": []}, tmp_path / "gt.json")


def test_polygons_are_not_boxes(tmp_path):
    sc.write_folder(tmp_path / "labels", {"a": None}, lambda *_: "0 .4 .4 .6 .4 .6 .6 .4 .6\n")
    with pytest.raises(ffe.InputError, match=r"a\.txt, line 1: this looks like a polygon"):
        ffe.load_ground_truth(tmp_path / "labels")
