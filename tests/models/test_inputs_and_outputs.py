"""Templates, key points, further outputs, and models that take whole photos."""

import numpy as np
import onnx
import pytest

import fastfaceeval as ffe
import networks as nw
from fastfaceeval.io.face_shape import TEMPLATE

CROPS = nw.crops(low=120)
PHOTOS, POINTS = map(list, zip(*map(nw.in_photo, CROPS), strict=True))
BLANK = np.zeros_like(PHOTOS[0])


def crop_and_points(images, landmarks=None, **options):
    """Returns what a model is given for the last image and its mirror image."""
    seen = []

    def model(batch, keypoints):
        seen.append((batch[-2:], keypoints[-2:]))
        return np.ones((len(batch), 4))

    ffe.embed(images, ffe.Recogniser(model, mean=0, std=1, sample_check=False, **options), landmarks=landmarks)
    return seen[-1]


@pytest.mark.parametrize(
    ("size", "template", "expected"),
    [
        (112, None, TEMPLATE),
        (224, None, 2 * TEMPLATE),
        (128, None, TEMPLATE + np.array([8, 0])),  # as InsightFace's estimate_norm has it
        (256, None, 2 * TEMPLATE + (16, 0)),
        (128, "scaled", TEMPLATE * 128 / 112),
        ((96, 112), None, TEMPLATE - (8, 0)),
        (112, TEMPLATE / 2 + 9, TEMPLATE / 2 + 9),
        (112, ",".join(map(str, (TEMPLATE + 3).ravel())), TEMPLATE + 3),
    ],
)
def test_templates(size, template, expected):
    photo = np.zeros((400, 400, 3), np.uint8)
    points = 2.5 * TEMPLATE + 40
    x, y = points[2].round().astype(int)
    photo[y - 4 : y + 5, x - 4 : x + 5] = 255
    crops, shares = crop_and_points([photo], [points], size=size, template=template)
    np.testing.assert_allclose(shares[0] * size, expected, atol=1e-3)
    np.testing.assert_allclose(np.argwhere(crops[0, 0] > 127).mean(axis=0)[::-1], expected[2], atol=0.8)


@pytest.mark.parametrize("template", ["ffhq", [1, 2, 3], TEMPLATE / 112, TEMPLATE * 2, TEMPLATE.T.ravel()])
def test_bad_templates(template):
    with pytest.raises(ffe.InputError, match="template"):
        ffe.Recogniser(nw.forward, template=template)


def test_key_points_follow_the_face_and_its_mirror_image():
    points = np.array([[4, 6], [11, 7], [7, 9], [5, 13], [10, 14]])
    crops, shares = crop_and_points(CROPS[:1], [points], size=16, template="none")
    np.testing.assert_array_equal(crops[0], CROPS[0].transpose(2, 0, 1))
    np.testing.assert_allclose(shares * 16, [points, [[5, 7], [12, 6], [9, 9], [6, 14], [11, 13]]])
    with pytest.raises(ffe.InputError, match="takes each face's key points"):
        crop_and_points(CROPS[:1], size=16)


def write_with_points(path, shape):
    """The second output is the sum of the key points. They are the first input, as they may be."""
    model = onnx.load(nw.write_onnx(path))
    model.graph.input.insert(0, onnx.helper.make_tensor_value_info("points", 1, ["N", *shape]))
    model.graph.node.append(onnx.helper.make_node("Flatten", ["points"], ["listed"]))
    model.graph.node.append(onnx.helper.make_node("ReduceL1", ["listed"], ["face/sum"], axes=[1]))
    model.graph.output.append(onnx.helper.make_tensor_value_info("face/sum", 1, None))
    onnx.save(model, path)
    return path


@pytest.mark.parametrize("shape", [(5, 2), (10,)])
def test_the_embeddings_file_keeps_the_extras_and_the_faces(tmp_path, shape):
    detector = nw.write_detector(tmp_path / "d.onnx", "yunet")
    model = ffe.Recogniser(write_with_points(tmp_path / "m.onnx", shape), detector=detector)
    names = nw.write_folder(tmp_path / "photos", [*PHOTOS, PHOTOS[0], BLANK])
    for cached in (0, 25):
        result = ffe.embed(tmp_path / "photos", model, save_embeddings=tmp_path / "faces.npz")
        stored = dict(np.load(tmp_path / "faces.npz"))
        assert result.counts["cached_images"] == cached
        np.testing.assert_allclose(stored["embs"][:24], nw.expected(CROPS), atol=1e-4)
        np.testing.assert_allclose(stored["extra_face_sum"], [TEMPLATE.sum() / 112] * 25 + [np.nan], rtol=1e-5)
        np.testing.assert_allclose(stored["boxes"], [[32, 16, 48, 32]] * 25 + [[np.nan] * 4])
        np.testing.assert_allclose(stored["landmarks"][:24], POINTS, atol=1e-4)
        np.testing.assert_allclose(stored["detector_scores"][:24], CROPS.mean(axis=(1, 2, 3)) / 255, rtol=1e-5)
    (tmp_path / "photos" / names[-1]).unlink()
    again = ffe.embed(tmp_path / "photos", nw.write_onnx(tmp_path / "plain.onnx"), landmarks=tmp_path / "faces.npz")
    np.testing.assert_allclose(again.embeddings["embs"], stored["embs"][:25], atol=1e-4)


def test_extras_of_a_callable_by_name_and_by_place():
    def named(batch):
        return {"maps": np.ones((len(batch), 40, 40)), "embedding": nw.forward(batch), "quality": batch[:, 0, 0, 0]}

    found = ffe.embed(CROPS, ffe.Recogniser(named, size=16)).embeddings
    assert [key for key in found if key.startswith("extra")] == ["extra_quality"]
    np.testing.assert_allclose(found["extra_quality"], CROPS[:, 0, 0, 0] / 127.5 - 1, atol=1e-6)
    found = ffe.embed(CROPS, ffe.Recogniser(lambda batch: (nw.forward(batch), batch[:, :2, 0, 0]), size=16)).embeddings
    assert found["extra_1"].shape == (24, 2)


@pytest.mark.filterwarnings("ignore")
def test_torch_modules_that_take_points(tmp_path):
    torch = pytest.importorskip("torch")

    class Inner(torch.nn.Module):
        def forward(self, images, keypoints):
            return images.flatten(1)[:, :8] + keypoints.sum((1, 2))[:, None]

    class Wrapper(torch.nn.Sequential):
        def forward(self, images, *more):
            return self[0](images, *more)

    class Training(torch.nn.Module):
        def forward(self, images, label=None):
            return images.flatten(1)[:, :8]

    example = torch.zeros(2, 3, 16, 16), torch.zeros(2, 5, 2)
    scripts = nw.torchscript_files(tmp_path, Inner(), *example)
    torch.export.save(torch.export.export(Inner(), example), tmp_path / "m.pt2")
    for model in (Training(), Inner(), Wrapper(Inner()), *scripts, tmp_path / "m.pt2"):
        loaded = ffe.Recogniser(model, size=16, sample_check=False, device="cpu")
        expected = CROPS[:, 0, :8, 0] / 127.5 - 1 + TEMPLATE.sum() / 112 * (not isinstance(model, Training))
        np.testing.assert_allclose(ffe.embed(PHOTOS, loaded, landmarks=POINTS).embeddings["embs"], expected, atol=1e-4)


def vendor(photo):
    """Finds the face only where `in_photo` puts it, and so not in the mirrored photo."""
    face = photo[16:32, 32:48]
    return nw.expected([face])[0] if face.any() else None


@pytest.mark.parametrize(
    "form",
    [
        lambda found: found,
        lambda found: [] if found is None else [found],
        lambda found: None if found is None else {"embedding": found.tolist(), "quality": 0.5},
    ],
)
def test_a_model_that_takes_photos(form):
    model = ffe.Recogniser(lambda photo: form(vendor(photo)), takes_photos=True)
    result = ffe.embed([BLANK, *PHOTOS, BLANK], model)
    found = result.embeddings
    for key in ("embs", "embs_f"):
        np.testing.assert_allclose(found[key], np.pad(nw.expected(CROPS), ((1, 1), (0, 0))), atol=1e-5)
    assert np.flatnonzero(found["failed"]).tolist() == [0, 25]
    assert result.settings["model"]["preprocessing"] == "whole photos"
    if "extra_quality" in found:
        np.testing.assert_array_equal(found["extra_quality"], [np.nan, *[0.5] * 24, np.nan])


def test_such_a_model_sees_the_mirrored_photo():
    found = ffe.embed(CROPS, ffe.Recogniser(lambda photo: nw.expected([photo])[0], takes_photos=True)).embeddings
    np.testing.assert_allclose(found["embs_f"], nw.expected(CROPS, mirrored=True), atol=1e-5)


def test_misuse_of_such_a_model(tmp_path):
    for model, options, message in (
        (vendor, {"detector": lambda _: None}, "its own detection"),
        (vendor, {"preset": "adaface"}, "its own detection"),
        (nw.write_onnx(tmp_path / "m.onnx"), {}, "only a callable"),
        (lambda photo: None, {}, "no face in 16 of 16"),
        (lambda photo: None, {"sample_check": False}, "no face in any"),
        (lambda photo: np.ones((2, 8)), {}, "gives 2 vectors"),
        (lambda photo: np.full(8, np.nan), {}, "gives NaN"),
    ):
        with pytest.raises(ffe.InputError, match=message):
            ffe.embed(PHOTOS, ffe.Recogniser(model, takes_photos=True, **options))
    with pytest.raises(ffe.InputError, match="takes no landmarks"):
        ffe.embed(PHOTOS, ffe.Recogniser(vendor, takes_photos=True), landmarks=POINTS)


def test_points_that_would_change_nothing_are_refused(tmp_path):
    detector = nw.write_detector(tmp_path / "d.onnx", "scrfd")
    with pytest.raises(ffe.InputError, match="takes no key points"):
        ffe.Recogniser(nw.forward, size=16, template="none", detector=detector)
    with pytest.raises(ffe.InputError, match="takes no key points"):
        ffe.embed(PHOTOS, ffe.Recogniser(nw.forward, size=16, template="none"), landmarks=POINTS)


@pytest.mark.parametrize(("points", "message"), [(POINTS[0] / (96, 64), "shares"), (POINTS[0].T, "as MTCNN does")])
def test_the_points_of_the_users_detector_are_checked(points, message):
    model = ffe.Recogniser(nw.forward, size=16, detector=lambda _: [[32, 16, 48, 32, 1, *points.ravel()]])
    with pytest.raises(ffe.InputError, match=message):
        ffe.embed(PHOTOS, model)


def test_a_photo_model_may_give_a_tuple_and_is_told_where_it_failed():
    model = ffe.Recogniser(lambda photo: tuple(photo[20, 36:40, 0].tolist()), takes_photos=True)
    found = ffe.embed(PHOTOS, model, flip=False)
    np.testing.assert_array_equal(found.embeddings["embs"], np.array(PHOTOS)[:, 20, 36:40, 0])
    with pytest.raises(RuntimeError, match=r"on .*0.*: it has raised ZeroDivisionError"):
        ffe.embed(PHOTOS, ffe.Recogniser(lambda photo: 1 / 0, takes_photos=True))


def test_parts_of_different_adapters_do_not_mix(tmp_path):
    code = "def build(k):\n    return lambda photo: photo[20, :, k].astype('f4')\n"
    (tmp_path / "sdk.py").write_text(code)

    def part(model, index):
        ffe.embed(PHOTOS, ffe.Recogniser(model, takes_photos=True), shard=ffe.Shard(index, 2, tmp_path / "parts"))

    for _ in range(2):
        part(f"{tmp_path}/sdk.py:build(0)", 0)
    with pytest.raises(ffe.InputError, match="another model"):
        part(f"{tmp_path}/sdk.py:build(2)", 0)
    (tmp_path / "sdk.py").write_text(code + "# edited\n")
    part(f"{tmp_path}/sdk.py:build(0)", 1)
    with pytest.raises(ffe.InputError, match="differ in"):
        ffe.merge_parts(tmp_path / "parts")


def test_parts_of_different_live_detectors_do_not_mix(tmp_path):
    for index in range(2):
        rows = [[32, 16, 48, 32, 1, *(POINTS[0] + index).ravel()]]
        model = ffe.Recogniser(nw.forward, size=16, detector=lambda _, rows=rows: rows)
        ffe.embed(PHOTOS, model, shard=ffe.Shard(index, 2, tmp_path))
    with pytest.raises(ffe.InputError, match="the model's answers"):
        ffe.merge_parts(tmp_path)
