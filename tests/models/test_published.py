"""Model packs, and models from the Hugging Face Hub, which a folder stands in for."""

import json
import os
import shutil
import sys
import types
import zipfile
from fnmatch import fnmatch

import numpy as np
import onnx
import pytest

import fastfaceeval as ffe
import networks as nw

CROPS = nw.crops(low=120)
PHOTOS = [nw.in_photo(crop)[0] for crop in CROPS]


def with_shapes(path):
    """Real exporters declare their outputs' shapes."""
    onnx.save(onnx.shape_inference.infer_shapes(onnx.load(path)), path)
    return path


@pytest.fixture
def pack(tmp_path):
    """No file's name says what it is."""
    (folder := tmp_path / "pack").mkdir()
    with_shapes(nw.write_onnx(folder / "a.onnx", side=192))
    with_shapes(nw.write_detector(folder / "b.onnx", "scrfd"))
    with_shapes(nw.write_onnx(folder / "c.onnx"))
    with_shapes(nw.write_onnx(folder / "d.onnx", side=96, dense=nw.DENSE[:3]))
    return folder


def test_a_packs_detector_is_for_photos_alone(pack):
    photos = ffe.embed(PHOTOS, pack)
    crops = ffe.embed(CROPS, pack)
    marked = ffe.embed(PHOTOS, pack, landmarks=[nw.in_photo(CROPS[0])[1]] * len(PHOTOS))
    for result in (photos, crops, marked):
        np.testing.assert_allclose(result.embeddings["embs"], nw.expected(CROPS), atol=1e-4)
    assert photos.settings["model"]["detector"]["name"].endswith("b.onnx")
    assert ["boxes" in one.embeddings for one in (photos, crops, marked)] == [True, False, False]
    assert ffe.Detector(pack).settings["family"] == "SCRFD"


def test_a_pack_that_is_ambiguous_or_incomplete(pack):
    shutil.copy(pack / "b.onnx", pack / "e.onnx")
    with pytest.raises(ffe.InputError, match="several detectors"):
        ffe.Recogniser(pack)
    assert ffe.Recogniser(pack, detector=pack / "e.onnx").detector.settings["family"] == "SCRFD"
    shutil.copy(pack / "c.onnx", pack / "e.onnx")
    with pytest.raises(ffe.InputError, match=r"several recognisers.*c\.onnx, e\.onnx"):
        ffe.Recogniser(pack)
    for name in ("c.onnx", "e.onnx"):
        (pack / name).unlink()
    with pytest.raises(ffe.InputError, match=r"none of its \.onnx files is a recogniser"):
        ffe.Recogniser(pack)


@pytest.mark.parametrize(
    ("file", "named", "message"),
    [
        ("buffalo_l.zip", "buffalo_l.zip", "an archive. Unpack it"),
        ("model.tar.gz", "model.tar.gz", "an archive. Unpack it"),
        ("photos/a.jpg", "photos", "this folder holds no model"),
        ("saved/saved_model.pb", "saved", "TensorFlow SavedModel"),
        ("r100/model-0000.params", "r100", "Name one of its files: model-0000.params"),
        ("model.tflite", "model.tflite", "TensorFlow Lite's files are not read"),
        ("net.py", "net.py", "net.py:factory"),
    ],
)
def test_what_is_no_model_is_named(tmp_path, file, named, message):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    zipfile.ZipFile(tmp_path / file, "w").close()
    with pytest.raises(ffe.InputError, match=message):
        ffe.Recogniser(tmp_path / named)


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """`folder` is served at the commit `head`, and what has been fetched is in `snapshots`."""
    served = types.SimpleNamespace(folder=tmp_path / "served", head="c0ffee", snapshots=tmp_path / "snapshots")
    served.folder.mkdir()

    def snapshot_download(name, revision, allow_patterns):
        if name != "maker/faces":
            raise OSError("404 Client Error")
        snapshot = served.snapshots / (revision or served.head)
        snapshot.mkdir(parents=True, exist_ok=True)
        for file in filter(lambda path: path.is_file(), served.folder.rglob("*")):
            inside = file.relative_to(served.folder)
            if any(fnmatch(str(inside), pattern) for pattern in allow_patterns) and not (snapshot / inside).exists():
                (snapshot / inside).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(file, snapshot / inside)
        return str(snapshot)

    monkeypatch.setattr(pytest.importorskip("huggingface_hub"), "snapshot_download", snapshot_download)
    return served


def test_files_and_packs_on_the_hub(repository, pack):
    shutil.copytree(pack, repository.folder / "small")
    (repository.folder / "large.bin").write_text("not needed")
    result = ffe.embed(CROPS, "hf:maker/faces/small/c.onnx@abc")
    assert [result.settings["model"][key] for key in ("name", "revision")] == ["hf:maker/faces/small/c.onnx@abc", "abc"]
    assert [path.name for path in repository.snapshots.rglob("*.*")] == ["c.onnx"]
    for name in ("hf:maker/faces", "hf:maker/faces/small"):
        np.testing.assert_allclose(ffe.embed(PHOTOS, name).embeddings["embs"], nw.expected(CROPS), atol=1e-4)
    assert ffe.Detector("hf:maker/faces/small/b.onnx").settings["revision"] == "c0ffee"
    assert not list(repository.snapshots.rglob("large.bin"))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("hf:faces", "expected hf:owner/name"),
        ("hf:maker/faces/../../model.onnx", "expected hf:owner/name"),
        ("hf:other/faces", "cannot download it: 404"),
        ("hf:maker/faces/absent.onnx", "no such file"),
        ("hf:maker/faces/script.pt", "can run code.*trust_remote_code=True"),
    ],
)
def test_bad_names_on_the_hub(repository, name, message):
    (repository.folder / "script.pt").touch()
    with pytest.raises(ffe.InputError, match=message):
        ffe.Recogniser(name)


def test_the_hub_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(ffe.InputError, match=r"pip install '\.\[hub\]'"):
        ffe.Recogniser("hf:maker/faces")


def test_a_suite_notices_a_new_revision(repository, tmp_path):
    (tmp_path / "data").mkdir()
    nw.write_bin(tmp_path / "data/lfw.bin", CROPS)
    nw.write_onnx(repository.folder / "m.onnx")
    for repository.head in ("c0ffee", "beef"):
        (result,) = ffe.run(models=["hf:maker/faces/m.onnx"], data=tmp_path / "data", out=tmp_path / "out")
        assert result.settings["model"]["revision"] == repository.head


# Laid out as CVLface's are: it imports a package beside it, and opens a file by a relative path.
WRAPPER = """
from transformers import PretrainedConfig, PreTrainedModel
from models import build

class Config(PretrainedConfig):
    pass

class Model(PreTrainedModel):
    config_class = Config

    def __init__(self, config):
        super().__init__(config)
        open(open("settings.txt").read(), "w").close()
        self.model = build()

    def forward(self, *arguments):
        return self.model(*arguments)
"""


@pytest.mark.filterwarnings("ignore")
def test_a_repositorys_code_runs_only_when_trusted(repository, tmp_path, monkeypatch):
    pytest.importorskip("torch")
    transformers = pytest.importorskip("transformers")
    from safetensors.torch import save_file

    monkeypatch.setattr(transformers.dynamic_module_utils, "HF_MODULES_CACHE", str(tmp_path / "modules"))
    folder = repository.folder
    classes = {"AutoConfig": "wrapper.Config", "AutoModel": "wrapper.Model"}
    (folder / "config.json").write_text(json.dumps({"auto_map": classes}))
    (folder / "wrapper.py").write_text(WRAPPER)
    (folder / "settings.txt").write_text(str(tmp_path / "ran"))
    (folder / "models").mkdir()
    (folder / "models/__init__.py").write_text("from networks import blank_module as build")
    save_file(
        {f"model.{key}": one for key, one in nw.torch_module().state_dict().items()}, folder / "model.safetensors"
    )
    for name in ("hf:maker/faces", folder):
        with pytest.raises(ffe.InputError, match=r"its own code.*trust_remote_code=True"):
            ffe.Recogniser(name)
    assert not (tmp_path / "ran").exists()
    assert not list(repository.snapshots.rglob("*.py"))
    model = ffe.Recogniser("hf:maker/faces", trust_remote_code=True, size=16, device="cpu")
    np.testing.assert_allclose(ffe.embed(CROPS, model).embeddings["embs"], nw.expected(CROPS), atol=1e-5)


@pytest.mark.filterwarnings("ignore")
def test_a_transformers_classifier_gives_its_class_token(tmp_path):
    torch = pytest.importorskip("torch")
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 24, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    model = transformers.ViTForImageClassification(transformers.ViTConfig(image_size=16, patch_size=4, **sizes)).eval()
    model.save_pretrained(tmp_path)
    scaling = {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.3, 0.1]}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(scaling | {"size": {"height": 16, "width": 16}}))
    result = ffe.embed(CROPS, ffe.Recogniser(tmp_path, sample_check=False, device="cpu"))
    pixels = torch.tensor((CROPS / 255 - scaling["image_mean"]) / scaling["image_std"]).permute(0, 3, 1, 2).float()
    expected = model.vit(pixels).last_hidden_state[:, 0].detach()
    np.testing.assert_allclose(result.embeddings["embs"], expected, atol=1e-4)
    assert result.settings["model"]["preprocessing"].endswith("(as published)")
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 2}))
    with pytest.raises(ffe.InputError, match="lacks the weights"):
        ffe.Recogniser(tmp_path)


@pytest.mark.skipif(not os.environ.get("FASTFACEEVAL_TEST_HUB"), reason="FASTFACEEVAL_TEST_HUB is not set")
def test_a_model_of_the_real_hub(monkeypatch):
    # Mirrors often ask for a wait of decades, which overflows when the library opens a connection.
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT", 300)
    torch = pytest.importorskip("torch")
    transformers = pytest.importorskip("transformers")
    crops = np.random.default_rng(0).integers(256, size=(2, 224, 224, 3), dtype=np.uint8)
    result = ffe.embed(crops, ffe.Recogniser("hf:facebook/dinov2-small", batch_size=2, device="cpu"), flip=False)
    scaled = torch.tensor((crops / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225), dtype=torch.float32)
    expected = transformers.AutoModel.from_pretrained("facebook/dinov2-small")(scaled.permute(0, 3, 1, 2))
    np.testing.assert_allclose(result.embeddings["embs"], expected.pooler_output.detach(), atol=2e-3)
    assert len(result.settings["model"]["revision"]) == 40


def test_photos_of_the_crops_size_are_photos_among_others(pack):
    found = ffe.embed([*PHOTOS[:-1], CROPS[-1]], pack).embeddings
    assert np.isfinite(found["boxes"]).all()
    assert "boxes" not in ffe.embed(CROPS, pack).embeddings


@pytest.mark.parametrize(
    ("name", "message"),
    [("pack.tar.gz", "an archive"), ("det.py", "det.py:factory"), ("det.ckpt", "a detector's file must be ONNX")],
)
def test_what_is_no_detector_is_named(tmp_path, name, message):
    (tmp_path / name).write_text("x")
    with pytest.raises(ffe.InputError, match=message):
        ffe.Detector(tmp_path / name)


def test_bare_weights_on_the_hub_need_no_trust(repository):
    (repository.folder / "model.safetensors").touch()
    with pytest.raises(ffe.InputError, match="If it holds weights"):
        ffe.Recogniser("hf:maker/faces/model.safetensors")
