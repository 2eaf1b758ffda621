"""Each family finds a face that was planted in its outputs, and gets the input that its authors give it."""

import itertools

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
from scipy.special import logit

import fastfaceeval as ffe
import networks as nw
from fastfaceeval import _core
from fastfaceeval.io.face_shape import TEMPLATE
from fastfaceeval.models.decoding import as_rgb, decode

WIDTH, HEIGHT = 160, 128
BOX = np.array([58.0, 42, 90, 78])
CENTRE, SIDES = (BOX[:2] + BOX[2:]) / 2, BOX[2:] - BOX[:2]
POINTS = BOX[:2] + TEMPLATE / 112 * SIDES
SCORE = 0.8
CELL = np.array([4, 3])  # at the stride 16
RETINA = {8: (16, 32), 16: (64, 128), 32: (256, 512)}
LIGHT = {8: (10, 16, 24), 16: (32, 48), 32: (64, 96), 64: (128, 192, 256)}
ULTRALYTICS = {"author": "Ultralytics", "names": "{0: 'face'}"}


def write_constant(path, outputs, metadata=None):
    names = [f"out{at}" for at in range(len(outputs))]
    nodes = [onnx.helper.make_node("Identity", [f"{name}_value"], [name]) for name in names]
    weights = {f"{name}_value": np.float32(one)[None] for name, one in zip(names, outputs, strict=True)}
    model = onnx.load(nw.save_onnx(path, nodes, [1, 3, HEIGHT, WIDTH], names, weights))
    onnx.helper.set_model_props(model, metadata or {})
    onnx.save(model, path)
    return path


def priors(anchors, spread=False):
    rows = []
    for stride, sides in anchors.items():
        down, across = -(-HEIGHT // stride), -(-WIDTH // stride)
        step = (WIDTH / across, HEIGHT / down) if spread else (stride, stride)
        cells = itertools.product(range(down), range(across), sides)
        rows += [((x + 0.5) * step[0], (y + 0.5) * step[1], side, side) for y, x, side in cells]
    return np.array(rows)


def ssd(anchors, spread=False, chosen=-11, logits=False, score=SCORE):
    """Every anchor points at the face, and the chosen ones are sure of it."""
    boxes = priors(anchors, spread)
    centres, sides = boxes[:, :2], np.minimum(boxes[:, 2:], (WIDTH, HEIGHT)) if spread else boxes[:, 2:]
    offsets = np.hstack([(CENTRE - centres) / sides * 10, np.log(SIDES / sides) * 5])
    points = ((POINTS - centres[:, None]) / sides[:, None] * 10).reshape(-1, 10)
    scores = np.full(len(boxes), 1e-4)
    scores[chosen] = score
    classes = np.stack([1 - scores, scores], axis=1)
    return [offsets, np.log(classes) + 3 if logits else classes, points]


def ultralight_raw():
    offsets, classes, _ = ssd(LIGHT, spread=True, chosen=-2)
    offsets[:-2] = 0
    return [classes, offsets]


def ultralight_decoded():
    boxes = priors(LIGHT, spread=True)
    corners = np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2])
    corners[-11] = BOX
    return [ssd(LIGHT)[1], corners / ([WIDTH, HEIGHT] * 2)]


def yolov5_raw():
    heads = [np.full((3, HEIGHT // stride, WIDTH // stride, 16), -20.0) for stride in (8, 16, 32)]
    anchor = np.array([43, 55])
    box = [*logit((CENTRE / 16 - CELL + 0.5) / 2), *logit(np.sqrt(SIDES / anchor) / 2)]
    heads[1][1, CELL[1], CELL[0]] = [*box, logit(0.9), *((POINTS - 16 * CELL) / anchor).ravel(), logit(SCORE / 0.9)]
    return heads


def yolov5_decoded(points=True):
    rows = np.zeros((3 * 420, 16 if points else 6))
    rows[700] = [*CENTRE, *SIDES, 0.9, *POINTS.ravel()[: 10 * points], SCORE / 0.9]
    return [rows]


def seen_points(points):
    return np.hstack([points, np.ones((5, 1))]).ravel()


def yolov8_raw():
    heads = [np.full((80, HEIGHT // stride, WIDTH // stride), -30.0) for stride in (32, 8, 16)]
    distances = abs(BOX / 16 - np.tile(CELL + 0.5, 2))
    histograms = np.maximum(1 - abs(np.arange(16) - distances[:, None]), 1e-12)
    heads[2][:, CELL[1], CELL[0]] = [*np.log(histograms).ravel(), logit(SCORE), *seen_points((POINTS / 16 - CELL) / 2)]
    return heads


def ultralytics_decoded(points):
    columns = np.zeros((5 + len(points), 420))
    columns[:, 333] = [*CENTRE, *SIDES, SCORE, *points]
    return [columns]


def ultralytics_finished(points):
    rows = np.zeros((300, 6 + len(points)))
    rows[0] = [*BOX, SCORE, 0, *points]
    return [rows]


FORMS = {
    "RetinaFace": (ssd(RETINA), 15),
    "RetinaFace, without a softmax": (ssd(RETINA, logits=True)[::-1], 15),
    "RetinaFace, slim": (ssd(LIGHT), 15),
    "Ultra-Light": (ultralight_decoded(), 5),
    "Ultra-Light, raw": (ultralight_raw(), 5),
    "YOLOv5-face": (yolov5_decoded(), 15),
    "YOLOv5-face, raw": (yolov5_raw(), 15),
    "YOLOv5-face, no points": (yolov5_decoded(points=False), 5),
    "Ultralytics YOLO, raw": (yolov8_raw(), 15),
    "Ultralytics YOLO": (ultralytics_decoded(()), 5),
    "Ultralytics YOLO, pose": (ultralytics_decoded(seen_points(POINTS)), 15),
    "Ultralytics YOLO, plain points": (ultralytics_decoded(POINTS.ravel()), 15),
    "Ultralytics YOLO, finished": (ultralytics_finished(()), 5),
    "Ultralytics YOLO, finished pose": (ultralytics_finished(seen_points(POINTS)), 15),
}
PHOTO = np.random.default_rng(0).integers(256, size=(200, 320, 3), dtype=np.uint8)


@pytest.mark.parametrize("form", FORMS)
def test_the_planted_face_is_found(tmp_path, form):
    outputs, columns = FORMS[form]
    detector = ffe.Detector(write_constant(tmp_path / "d.onnx", outputs, ULTRALYTICS if "finished" in form else {}))
    assert detector.settings["family"] == form.partition(",")[0]
    places = np.vstack([BOX.reshape(2, 2), POINTS])
    places = places * (2, 200 / HEIGHT) if "Light" in form else 2 * (places - (0, 14 * ("YOLO" in form)))
    np.testing.assert_allclose(detector.detect(PHOTO), [np.insert(places.ravel(), 4, SCORE)[:columns]], atol=2e-3)


@pytest.mark.parametrize("form", ["RetinaFace", "Ultra-Light", "YOLOv5-face", "Ultralytics YOLO"])
def test_the_input_is_the_authors(tmp_path, monkeypatch, form):
    detector = ffe.Detector(write_constant(tmp_path / "d.onnx", FORMS[form][0]))
    fed, run = [], onnxruntime.InferenceSession.run
    monkeypatch.setattr(
        onnxruntime.InferenceSession, "run", lambda self, names, feed: fed.append(feed["x"]) or run(self, names, feed)
    )
    detector.detect(PHOTO)
    fitted = cv2.resize(PHOTO, (WIDTH, 100))
    if form == "RetinaFace":
        expected = np.pad(fitted, ((0, 28), (0, 0), (0, 0)))[..., ::-1] - np.array([104, 117, 123])
    elif form == "Ultra-Light":
        expected = (cv2.resize(PHOTO, (WIDTH, HEIGHT)) - 127.0) / 128
    else:
        expected = np.pad(fitted, ((14, 14), (0, 0), (0, 0)), constant_values=114) / 255
    np.testing.assert_allclose(fed[0][0].transpose(1, 2, 0), expected, atol=1e-6)


@pytest.mark.parametrize("seed", range(40))
def test_scaling_gives_opencvs_pixels(seed):
    rng = np.random.default_rng(seed)
    height, width, *size = rng.integers(1, 8 if seed < 10 else 300, 4).tolist()
    pixels = rng.integers(256, size=(height, width, 3), dtype=np.uint8)
    np.testing.assert_array_equal(as_rgb(_core.resize_linear(decode(pixels, ""), *size)), cv2.resize(pixels, size))


def test_retinaface_with_other_anchors_is_refused(tmp_path):
    photo, sure = PHOTO[:HEIGHT, :WIDTH], {"chosen": slice(640, 700), "score": 0.95}
    found = ffe.Detector(write_constant(tmp_path / "own.onnx", ssd(RETINA, **sure))).detect(photo)
    np.testing.assert_allclose(found[:, :4], [BOX], atol=1e-3)
    smaller = ssd({8: (10, 20), 16: (32, 64), 32: (128, 256)}, **sure)
    with pytest.raises(ffe.InputError, match=r"anchors about 0\.5 times"):
        ffe.Detector(write_constant(tmp_path / "other.onnx", smaller)).detect(photo)


@pytest.mark.parametrize(
    ("outputs", "metadata", "message"),
    [
        ([np.zeros((6, 420))], {"names": "{0: 'cat', 1: 'dog'}"}, "it finds cat, dog"),
        ([np.zeros((5, 420))], {"names": "{0: 'person'}"}, "it finds person"),
        ([np.zeros((300, 6))], {}, r"\(300, 6\), which are those of none of YuNet"),
        ([np.zeros((500, 4)), np.zeros((500, 2))], {}, "file.py:factory"),
    ],
)
def test_other_graphs_are_refused(tmp_path, outputs, metadata, message):
    with pytest.raises(ffe.InputError, match=message):
        ffe.Detector(write_constant(tmp_path / "d.onnx", outputs, metadata))


def test_yunet_runs_at_the_photos_size_whatever_it_declares(tmp_path):
    photo, _ = nw.in_photo(np.full((16, 16, 3), 250, np.uint8))
    free = ffe.Detector(nw.write_detector(tmp_path / "free.onnx", "yunet"))
    declaring = nw.write_detector(tmp_path / "fixed.onnx", "yunet", (32, 32))
    np.testing.assert_array_equal(ffe.Detector(declaring).detect(photo), free.detect(photo))
    np.testing.assert_allclose(free.detect(photo)[:, :4], [[32, 16, 48, 32]])


def test_a_factory_as_the_detector(tmp_path):
    (tmp_path / "finder.py").write_text(
        "def make(score):\n    return lambda photo: [[1, 2, *photo.shape[:2], score]]\n"
    )
    assert ffe.Detector(f"{tmp_path}/finder.py:make(0.5)").detect(PHOTO).tolist() == [[1, 2, 200, 320, 0.5]]
    with pytest.raises(ffe.InputError, match="a file or a callable, not dict"):
        ffe.Detector("builtins:dict")


def test_a_detector_without_points_only_cuts_out_boxes(tmp_path):
    from PIL import Image

    detector = write_constant(tmp_path / "d.onnx", ultralight_decoded())
    photo, model = PHOTO[:HEIGHT, :WIDTH], nw.write_onnx(tmp_path / "m.onnx")
    with pytest.raises(ffe.InputError, match=r'gives no landmarks.*template="box"'):
        ffe.embed([photo], ffe.Recogniser(model, detector=detector))
    found = ffe.embed([photo], ffe.Recogniser(model, detector=detector, template="box")).embeddings
    crop = Image.fromarray(photo).crop((56, 40, 91, 79)).resize((16, 16), Image.Resampling.BILINEAR)
    np.testing.assert_allclose(found["embs"], nw.expected([np.asarray(crop)]), atol=1e-5)
    assert "landmarks" not in found
