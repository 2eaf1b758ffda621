"""Boxes in the formats of labelling tools, and detections of all images in one file."""

import io
import json

import numpy as np
import pytest
from PIL import Image

import fastfaceeval as ffe
import networks as nw
import scenes as sc
from fastfaceeval.io.image_sets import load_images
from fastfaceeval.models.decoding import decode

SCENES = sc.make(images=40)
FACES = {name: faces for name, faces in SCENES.faces.items() if len(faces)}
FOUND = {name: SCENES.predictions[name] for name in FACES}


def metrics(predictions=FOUND, truth=FACES, **options):
    return ffe.evaluate_wider(predictions, truth, plus_one=False, **options).metrics


def test_arrays_of_faces_equal_the_oracle():
    scenes = sc.Scenes(FACES, {name: np.zeros(len(faces)) for name, faces in FACES.items()}, FOUND)
    assert metrics()["ap"] == pytest.approx(sc.area(sc.curve(scenes, 0, "exact", pixel=0)))
    assert metrics(list(FOUND.values()), list(FACES.values())) == metrics()
    assert (
        metrics(truth=ffe.load_ground_truth({name: sc.corners(one) for name, one in FACES.items()}, boxes="xyxy"))
        == metrics()
    )


def test_pascal_voc(tmp_path):
    box = "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>"
    for name, faces in FACES.items():
        objects = [f"<name>face</name>{box.format(*row)}" for row in sc.corners(faces)]
        objects.append(f"<name>dog</name>{box.format(1, 1, 9, 9)}")
        (path := tmp_path / f"{name}.xml").parent.mkdir(exist_ok=True)
        path.write_text(f"<annotation>{''.join(f'<object>{one}</object>' for one in objects)}</annotation>", "utf-16")
    assert metrics(truth=tmp_path, category="face") == metrics()


def test_a_table_whose_width_is_the_images(tmp_path):
    rows = [
        f"{name}.jpg,256,128,face,{a},{b},{c},{d}\n"
        for name, faces in FACES.items()
        for a, b, c, d in sc.corners(faces)
    ]
    (path := tmp_path / "labels.csv").write_text("filename,width,height,class,xmin,ymin,xmax,ymax\n" + "".join(rows))
    assert metrics(truth=path) == metrics()


@pytest.mark.parametrize("points", [5, 68, 98])
def test_yolo_labels_with_keypoints(tmp_path, points):
    rng = np.random.default_rng(0)

    def text(_, faces):
        boxes = np.hstack([faces[:, :2] + faces[:, 2:] / 2, faces[:, 2:]]) / 256
        shape = nw.TEMPLATE / 112 - 0.5 if points == 5 else rng.uniform(-0.5, 0.5, (points, 2))
        return "".join(" ".join(map(str, [0, *box, *(box[:2] + shape * box[2:]).ravel()])) + "\n" for box in boxes)

    truth = ffe.load_ground_truth(sc.write_folder(tmp_path, FACES, text))
    assert sorted((truth.boxes * 256).tolist()) == sorted(sc.corners(np.vstack(list(FACES.values()))).tolist())


@pytest.mark.parametrize("corners", [3, 4, 5, 7, 12, 70])
def test_a_polygon_is_no_box(tmp_path, corners):
    angles = np.linspace(0, 2 * np.pi, corners, endpoint=False)
    outline = 0.4 + 0.15 * np.column_stack([np.cos(angles), np.sin(angles)])
    (tmp_path / "a.txt").write_text(" ".join(map(str, [0, *outline.ravel()])))
    with pytest.raises(ffe.InputError, match="polygon"):
        ffe.load_ground_truth(tmp_path)


def test_ellipses_are_no_boxes(tmp_path):
    (path := tmp_path / "fold.txt").write_text("2002/08/img_591\n1\n123.58 85.54 1.265839 269.69 161.78  1\n")
    with pytest.raises(ffe.InputError, match="ellipses"):
        ffe.load_ground_truth(path)
    with pytest.raises(ffe.InputError, match="ellipses"):
        ffe.evaluate_wider(path, {"2002/08/img_591": [[1, 2, 30, 40]]})


ONE_FILE = {
    "blocks": lambda name, rows: f"{name}\n" + sc.usual_text(name, rows).partition("\n")[2],
    "score last": lambda name, rows: "".join(f"{name}.jpg {x} {y} {w} {h} {score}\n" for x, y, w, h, score in rows),
    "score first": lambda name, rows: "".join(f"{name},{score},{x},{y},{w},{h}\n" for x, y, w, h, score in rows),
}


@pytest.mark.parametrize("form", ONE_FILE)
def test_all_detections_in_one_file(tmp_path, form):
    (path := tmp_path / "found.txt").write_text("".join(ONE_FILE[form](*entry) for entry in FOUND.items()))
    assert metrics(path) == metrics()


def test_files_of_a_folder_in_utf_16(tmp_path):
    for path in sc.write_folder(tmp_path, FOUND).rglob("*.txt"):
        path.write_text(path.read_text(), "utf-16")
    assert metrics(tmp_path) == metrics()


def test_results_that_are_cut_short(tmp_path):
    def write(names):
        rows = [{"image_id": name, "bbox": row[:4], "score": row[4]} for name in names for row in FOUND[name].tolist()]
        (path := tmp_path / "results.json").write_text(json.dumps(rows))
        return path

    assert ffe.evaluate_wider(write(FOUND), FACES).counts["images_without_detections"] == 1
    for part in (list(FOUND)[:20], list(FOUND)[:-6], list(FOUND)[::2]):
        with pytest.raises(ffe.InputError, match="cut short"):
            ffe.evaluate_wider(write(part), FACES)
    assert metrics(write(part), allow_missing=True)["ap"] < metrics()["ap"]


@pytest.mark.parametrize("turn", range(1, 9))
@pytest.mark.parametrize("mark", ["exif", "xmp"])
@pytest.mark.parametrize("form", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_an_images_size_is_that_of_its_pixels(tmp_path, form, mark, turn):
    (exif := Image.Exif())[0x0112] = turn
    xmp = f'<x:xmpmeta><rdf:Description tiff:Orientation="{turn}"/></x:xmpmeta>'.encode()
    options = {"exif": exif} if mark == "exif" else {"tiffinfo": {700: xmp}} if form == "TIFF" else {"xmp": xmp}
    Image.new("RGB", (30, 20)).save(content := io.BytesIO(), form, **options)
    (tmp_path / "a.jpg").write_bytes(content.getvalue())
    height, width = decode(content.getvalue(), "a").shape
    assert load_images(tmp_path / "a.jpg").pixel_sizes().tolist() == [[width, height]]
    assert (width, height) == ((20, 30) if turn > 4 and mark == "exif" else (30, 20))


def test_a_detector_takes_an_rgb_array(tmp_path):
    detector, photo = ffe.Detector(nw.write_detector(tmp_path / "d.onnx", "scrfd")), nw.in_photo(255)[0]
    found = detector.detect(photo)
    assert len(found)
    np.testing.assert_array_equal(found, detector.detect(nw.encoded(photo)))
