"""Decoding, alignment and NMS."""

import cv2
import numpy as np
import pytest
from PIL import Image, ImageFile

import fastfaceeval as ffe
import networks as nw
from fastfaceeval import _core
from fastfaceeval.io.landmarks import landmarks_for
from fastfaceeval.models import decoding
from fastfaceeval.models.alignment import TEMPLATE, sampling_maps


def decoded(content):
    return decoding.as_rgb(decoding.decode(content, "photo"))


@pytest.mark.parametrize("seed", range(12))
def test_the_warp_gives_opencvs_pixels(instruction_set, seed):
    rng = np.random.default_rng(seed)
    photo = rng.integers(256, size=(*rng.integers(1, 300, 2), 3), dtype=np.uint8)
    width, height = map(int, rng.integers(1, 130, 2))
    angle, zoom = rng.uniform(-3, 3), rng.lognormal(0, 0.8)
    a, b = zoom * np.cos(angle), zoom * np.sin(angle)
    affine = np.array(
        [a, -b, rng.uniform(-20, photo.shape[1]), b, a, rng.uniform(-20, photo.shape[0])]
        if seed
        else [1, 0, 0, 0, 1, 0],
        float,
    )
    warped = cv2.warpAffine(photo, affine.reshape(2, 3), (width, height), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    bgr, last, mean, std = seed % 2 == 1, seed % 3 == 1, np.float32([1, 100, 127.5]), np.float32([127.5, 3, 58])
    views = np.empty((2, height, width, 3) if last else (2, 3, height, width), np.float32)
    _core.prepare_inputs([decoding.decode(photo, "")], [affine], bgr, last, mean, std, views[None])
    scaled = ((warped[..., ::-1] if bgr else warped) - mean) / std
    np.testing.assert_array_equal(views if last else views.transpose(0, 2, 3, 1), [scaled, scaled[:, ::-1]])


@pytest.mark.parametrize("shape", [(1, 1), (1, 6), (6, 1), (2, 2)])
def test_a_thin_photo_is_warped_as_opencv_does(instruction_set, shape):
    photo = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    affine = np.array([0.03, -0.02, -1.5, 0.01, 0.4, -2])
    expected = cv2.warpAffine(photo, affine.reshape(2, 3), (300, 24), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    warped = np.empty((24, 300), np.uint32)
    _core.warp_picture(decoding.decode(photo, ""), affine, warped)
    np.testing.assert_array_equal(decoding.as_rgb(warped), expected)


def test_the_fit_is_the_least_squares_similarity():
    points = TEMPLATE * 2.5 + np.random.default_rng(0).normal(40, 6, (5, 2))
    design = np.array([row for x, y in points for row in ([x, -y, 1, 0], [y, x, 0, 1])])
    for size, target in (((112, 112), TEMPLATE), ((96, 112), TEMPLATE - (8, 0)), ((224, 224), 2 * TEMPLATE)):
        a, b, x, y = np.linalg.lstsq(design, target.ravel(), rcond=None)[0]
        np.testing.assert_allclose(
            sampling_maps(points, size), np.linalg.inv([[a, -b, x], [b, a, y], [0, 0, 1]])[:2].ravel()
        )


@pytest.mark.parametrize("plus_one", [False, True])
def test_nms_is_greedy_suppression(instruction_set, plus_one):
    rng = np.random.default_rng(0)
    corners = rng.uniform(0, 300, (1500, 2))
    boxes = np.hstack([corners, corners + rng.uniform(3, 25, (1500, 2))]).astype(np.float32)
    table, kept = ffe.box_iou(boxes, boxes, plus_one=plus_one), []
    for at in range(len(boxes)):
        kept += [at] * bool((table[at, kept] <= np.float32(0.3)).all())
    assert 256 < len(kept) < len(boxes)
    assert _core.suppress_overlaps(boxes, 0.3, plus_one).tolist() == kept


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied_as_by_opencv(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    content = nw.encoded(nw.crops()[0][:, :8], "JPEG", exif=exif, subsampling=0)
    np.testing.assert_array_equal(
        decoded(content), cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR)[..., ::-1]
    )


@pytest.mark.parametrize(
    "options", [{}, {"subsampling": 0}, {"progressive": True}, {"comment": "x"}, {"keep_rgb": True}]
)
def test_jpegs_give_opencvs_pixels(options):
    content = nw.encoded(nw.in_photo(nw.crops()[0])[0][:61, :75], "JPEG", **options)
    np.testing.assert_array_equal(
        decoded(content), cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR)[..., ::-1]
    )


def test_a_jpeg_is_plain_only_once_its_scan_begins():
    content = nw.encoded(nw.crops()[0][:, :9], "JPEG")
    sizes = [_core.plain_jpeg_size(content[:end]) for end in range(len(content))]
    scan = content.index(b"\xff\xda")
    assert set(sizes[: scan + 2]) == {None}
    assert set(sizes[scan + 14 :]) == {(9, 16)}


def test_an_image_larger_than_pillows_blocks():
    photo = np.tile(nw.crops()[0], (140, 150, 1))
    np.testing.assert_array_equal(decoded(nw.encoded(photo, "BMP")), photo)


def test_other_pixel_types():
    crop = nw.crops()[0]
    grey, image = np.repeat(crop[..., :1], 3, axis=2), Image.fromarray(crop)
    deep = crop[..., 0].astype(np.uint16) * 257
    for content in (nw.encoded(deep), nw.encoded(deep, "TIFF"), b"P5 16 16 65535\n" + deep.astype(">u2").tobytes()):
        np.testing.assert_array_equal(decoded(content), grey)
    np.testing.assert_array_equal(decoded(nw.encoded(crop[..., 0], "BMP")), grey)
    np.testing.assert_array_equal(decoded(nw.encoded(image.convert("RGBA"))), crop)
    np.testing.assert_array_equal(decoded(nw.encoded(image.quantize())), np.asarray(image.quantize().convert("RGB")))


@pytest.mark.parametrize("tolerant", [False, True])
@pytest.mark.parametrize("file_format", ["JPEG", "PNG"])
def test_a_truncated_image_is_refused_whatever_pillow_was_told(monkeypatch, tolerant, file_format):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", tolerant)
    with pytest.raises(ffe.InputError, match=r"photo: .*truncated"):
        decoded(nw.encoded(nw.crops()[0], file_format)[:-100])


def test_what_is_no_usable_image():
    for content in (b"", b"<html>", b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n"):
        with pytest.raises(ffe.InputError, match="photo: it is not an image"):
            decoded(content)
    with pytest.raises(ffe.InputError, match="limit is 80,000,000"):
        decoded(b"P5 9000 9000 255\n")
    with pytest.raises(ffe.InputError, match="exceeds limit"):
        decoded(b"P5 90000 90000 255\n")


POINTS = np.arange(20).reshape(2, 10) + 0.5


@pytest.mark.parametrize(
    ("head", "line", "separator"),
    [
        ("", "{} {} 0.99\n", " "),
        ("2\nlefteye_x lefteye_y\n", "{}   {}\n", "  "),
        ("\ufeffMy landmarks,,\r\nname,x1,y1,x2,y2,x3,y3,x4,y4,x5,y5\r\n", '"{}",{},,\r\n\r\n', ","),
        ("", "{};{}\n", ";"),
        ("", "{}\t{}\t1\n", "\t"),
    ],
)
def test_landmark_files_as_people_save_them(tmp_path, head, line, separator):
    rows = [separator.join(map(str, row)).replace(".", "," if separator == ";" else ".") for row in POINTS]
    (path := tmp_path / "points.txt").write_bytes(
        (head + line.format("x\\a b.jpg", rows[0]) + line.format("7.jpg", rows[1])).encode()
    )
    np.testing.assert_array_equal(landmarks_for(path, ["7.png", "x/a b.jpg"]).reshape(2, 10), POINTS[::-1])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.jpg 1 2 3 4 5 6 7 8 9" + "\nb.jpg 1 2 3 4 5 6 7 8 9 10" * 2, "line 1"),
        ("a.jpg 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15", 'columns="points='),
        ("a.jpg" + " 1" * 10, "all in one place"),
        ("a.jpg nan 2 3 4 5 6 7 8 9 10", "NaN"),
        ("b.jpg 1 2 3 4 5 6 7 8 9 10", "no landmarks"),
        ("a.jpg 1 2 3 4 5 6 7 8 9 10\na.jpg 2 2 3 4 5 6 7 8 9 10", "different landmarks"),
        ("", "expected lines"),
    ],
)
def test_bad_landmark_files(tmp_path, text, message):
    (path := tmp_path / "points.txt").write_text(text)
    with pytest.raises(ffe.InputError, match=message):
        landmarks_for(path, ["a.jpg"])


@pytest.mark.parametrize("family", ["yunet", "scrfd"])
@pytest.mark.parametrize(("size", "zoom"), [(("H", "W"), 1), ((64, 96), 1), ((64, 96), 2)])
def test_detectors_outputs_are_decoded(tmp_path, family, size, zoom):
    photo, points = nw.in_photo(204, 48, 32)
    photo[:16, :16] = 250
    detector = ffe.Detector(nw.write_detector(tmp_path / "d.onnx", family, size), score=0.5, size=(96, 64))
    pixels = decoding.decode(photo.repeat(zoom, 0).repeat(zoom, 1), "")
    found = detector.detect(pixels)
    np.testing.assert_allclose(found[:, :4], zoom * np.array([[0, 0, 16, 16], [48, 32, 64, 48]]))
    np.testing.assert_allclose(found[:, 4], [250 / 255, 0.8], atol=0.03 if zoom > 1 else 1e-5)
    np.testing.assert_allclose(detector.landmarks(pixels, "central"), zoom * points, atol=1e-4)
    np.testing.assert_allclose(detector.landmarks(pixels, "highest"), zoom * (points - (48, 32)), atol=1e-4)
