"""Wrong preprocessing and unaligned images do not pass in silence."""

import pickle

import numpy as np
import pytest
from PIL import Image, ImageDraw

import fastfaceeval as ffe
import networks as nw
from fastfaceeval.cli import main
from fastfaceeval.io.face_shape import TEMPLATE
from fastfaceeval.models import better_form

CROPS = nw.crops(40, 2)
LABELS = np.arange(80) // 2


def wants_bytes(batch):
    """It sees a face only in values from 0 to 255. Anything smaller is lost in noise that depends on the image."""
    noise = np.sin(1e4 * batch.reshape(len(batch), -1)[:, : nw.DIM].astype(np.float64))
    return nw.forward((batch - 127.5) / 127.5) - nw.forward(-np.ones_like(batch)) * (batch.max() < 9) + 0.2 * noise


def in_a_bin(folder, model):
    rows = [row for at in range(0, 80, 2) for row in (at, at + 1, at, (at + 3) % 80)]
    (folder / "p.bin").write_bytes(pickle.dumps(([nw.encoded(CROPS[row]) for row in rows], [True, False] * 40)))
    return ffe.evaluate_pairs(folder / "p.bin", model=model)


def in_a_list(folder, model):
    lines = [f"{at}.png {at + 1}.png 1\n{at}.png {(at + 3) % 80}.png 0\n" for at in range(0, 80, 2)]
    (folder / "pairs.txt").write_text("".join(lines))
    return ffe.evaluate_pairs(
        folder / "pairs.txt", images={f"{at}.png": crop for at, crop in enumerate(CROPS)}, model=model
    )


def in_folders(folder, model):
    nw.write_folder(folder / "people", CROPS, each=2)
    return ffe.embed(folder / "people", model)


def with_labels(folder, model):
    return ffe.evaluate_all_pairs(CROPS, LABELS, model=model, far=[1e-2])


@pytest.mark.parametrize("evaluate", [in_a_bin, in_a_list, in_folders, with_labels])
def test_a_far_better_preprocessing_is_named(tmp_path, evaluate):
    with pytest.raises(
        ffe.InputError, match=r'far better with .*0\.\.255.*Recogniser\(colour="...", mean=0.0, std=1.0'
    ):
        evaluate(tmp_path, ffe.Recogniser(wants_bytes, size=16))
    for options in ({"mean": 0, "std": 1}, {"preset": "insightface"}, {"sample_check": False}):
        assert evaluate(tmp_path, ffe.Recogniser(wants_bytes, size=16, **options)).counts["images"] >= 80


@pytest.mark.parametrize("seed", range(10))
def test_a_weak_model_is_not_stopped(seed):
    rng = np.random.default_rng(seed)
    noisy = np.clip(0.3 * CROPS + rng.uniform(0, 180, CROPS.shape), 0, 255).astype(np.uint8)
    result = ffe.evaluate_all_pairs(noisy, LABELS, model=ffe.Recogniser(nw.forward, size=16), far=[1e-2])
    assert result.metrics["tar_at_far_1e-2"] < 0.5


def test_a_repeated_run_does_not_try_them_again(tmp_path, monkeypatch):
    model, check, checks = nw.write_onnx(tmp_path / "m.onnx"), better_form.check_form, []
    monkeypatch.setattr(better_form, "check_form", lambda *given: checks.append(check(*given)))
    assert [in_folders(tmp_path, model).counts["cached_images"] for _ in range(2)] == [0, 80]
    assert len(checks) == 1


def drawn_faces(zoom):
    rng = np.random.default_rng(0)
    for _ in range(30):
        picture = Image.fromarray(rng.integers(120, size=(14, 14, 3), dtype=np.uint8)).resize((112, 112))
        draw = ImageDraw.Draw(picture)
        draw.ellipse([56 - 45 * zoom, 56 - 50 * zoom, 56 + 45 * zoom, 56 + 55 * zoom], (200, 160, 140))
        for x, y in 56 + (TEMPLATE[:2] - 56) * zoom + rng.normal(size=2):
            draw.ellipse([x - 8 * zoom, y - 4 * zoom, x + 8 * zoom, y + 4 * zoom], (70, 50, 50))
        yield np.asarray(picture)


@pytest.mark.parametrize(
    ("zoom", "options", "is_noted"),
    [(1, {}, False), (0.4, {}, True), (0.4, {"resize": "stretch"}, True), (0.4, {"template": "none"}, False)],
)
def test_unaligned_images_are_noted(zoom, options, is_noted):
    model = ffe.Recogniser(lambda batch: batch[:, 0, 0], **options)
    assert any("do not look aligned" in note for note in ffe.embed(list(drawn_faces(zoom)), model).notes) == is_noted


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("pairs p.bin --model a.onnx --model b.onnx", "`fastfaceeval run` evaluates several"),
        ("embed photos --model a.onnx --colour rgb --color bgr", "--color is given more than once"),
        ("scores s.csv --far 1e-3 --far 1e-4", "List its values after one flag"),
    ],
)
def test_a_repeated_flag_is_refused(capsys, words, message):
    with pytest.raises(SystemExit, match="2"):
        main(words.split())
    assert message in capsys.readouterr().err
