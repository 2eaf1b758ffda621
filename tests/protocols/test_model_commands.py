"""`--model` in each command gives what the oracle's embeddings give."""

import json
import logging
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from PIL import Image

import fastfaceeval as ffe
import networks as nw
from fastfaceeval import synthetic
from fastfaceeval.cli import main
from fastfaceeval.compat import facexzoo, ijb_evals, insightface
from fastfaceeval.models import cache

CROPS = nw.crops()


@pytest.fixture(autouse=True)
def names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = nw.write_folder(tmp_path / "photos", CROPS)
    nw.write_onnx(tmp_path / "m.onnx")
    nw.write_pairs(tmp_path / "pairs.txt", names)
    nw.write_bin(tmp_path / "set.bin", CROPS)
    np.savez("oracle.npz", embs=nw.expected(CROPS), embs_f=nw.expected(CROPS, True), names=names)
    return names


def run(command):
    assert main([*command.split(), "--json", "out.json"]) == 0
    with open("out.json") as file:
        return json.load(file)


def same(command, reference):
    result = run(command)
    expected = run(reference)["metrics"]
    if ".bin" in command:  # it does not show who its people are
        expected = {name: value for name, value in expected.items() if "people" not in name and "held_out" not in name}
    assert result["metrics"] == pytest.approx(expected, abs=1e-5)
    return result


def test_pairs(capsys):
    result = same("pairs pairs.txt --model m.onnx --images photos", "pairs pairs.txt --embeddings oracle.npz")
    assert result["settings"]["model"]["preprocessing"] == "16 x 16 RGB, (x - 127.5) / 127.5 (insightface preset)"
    assert result["settings"]["model"]["preprocessing"] in capsys.readouterr().out
    result = same("pairs set.bin --model m.onnx --no-flip", "pairs pairs.txt --embeddings oracle.npz --no-flip")
    assert result["counts"]["distinct_images"] == 24
    assert len(run("pairs set.bin pairs.txt --model m.onnx --images photos")) == 2


def test_landmarks_reach_their_own_images(tmp_path, names):
    photos, points = zip(*(nw.in_photo(crop, at, at) for at, crop in enumerate(CROPS)), strict=True)
    nw.write_folder(tmp_path / "raw", photos)
    np.save("points.npy", points)
    same(
        "pairs pairs.txt --model m.onnx --images raw --landmarks points.npy", "pairs pairs.txt --embeddings oracle.npz"
    )
    with pytest.raises(ffe.InputError, match="need names"):
        ffe.evaluate_all_pairs("raw", against="raw", model="m.onnx", landmarks="points.npy")
    twins = ffe.embed(
        {"a.png": photos[0], "a.bmp": photos[9]}, "m.onnx", landmarks={"a.bmp": points[9], "a.png": points[0]}
    )
    np.testing.assert_allclose(twins.embeddings["embs"], nw.expected(CROPS[[0, 9]]), atol=1e-5)


def test_videos(tmp_path):
    rows = [
        f"{at // 4 + 1}, {at % 4 + 1}, photos/P00{at % 5}, photos/P00{at % 5 + at % 2}, {1 - at % 2}" for at in range(8)
    ]
    (tmp_path / "splits.txt").write_text(
        "split number, pair number in split, first name, second name, is same\n" + "\n".join(rows)
    )
    result = same(
        "pairs splits.txt --model m.onnx --images photos --max-frames 2",
        "pairs splits.txt --embeddings oracle.npz --max-frames 2",
    )
    assert result["counts"]["distinct_images"] == 2 * result["counts"]["images"]


def test_all_pairs_and_identify(tmp_path, names):
    same("allpairs --model m.onnx --images photos --far 0.1", "allpairs --embeddings oracle.npz --far 0.1")
    for role, rows in (("probes", slice(1, None, 2)), ("gallery", slice(0, None, 2))):
        (tmp_path / f"{role}.txt").write_text("\n".join(f"photos/{name}" for name in names[rows]))
        np.savez(f"{role}.npz", **{key: values[rows] for key, values in np.load("oracle.npz").items()})
    same(
        "identify --probes probes.txt --gallery gallery.txt --model m.onnx",
        "identify --probes probes.npz --gallery gallery.npz",
    )


def test_megaface(tmp_path, names):
    (tmp_path / "lists").mkdir()
    (tmp_path / "lists/facescrub_features_list.json").write_text(
        json.dumps({"path": names[:12], "id": [name[:4] for name in names[:12]]})
    )
    (tmp_path / "lists/megaface_features_list.json_12_1").write_text(json.dumps({"path": names[12:]}))
    for name, vector in zip(names, nw.expected(CROPS) + nw.expected(CROPS, True), strict=True):
        np.save(f"photos/{name}.npy", vector)
    same("megaface photos photos --lists lists --model m.onnx", "megaface photos photos .npy --lists lists")


@pytest.fixture
def ijb(tmp_path):
    root, _ = synthetic.write_release(tmp_path, synthetic.Shape(subjects=4, probes=8, images=24, impostors=20, dim=8))
    (root / "loose_crop").mkdir()
    lines = []
    for at, crop in enumerate(CROPS, 1):
        photo, points = nw.in_photo(crop, at, 2 * at)
        (root / f"loose_crop/{at}.jpg").write_bytes(nw.encoded(photo))
        lines.append(f"{at}.jpg {' '.join(map(str, points.ravel()))} 0.9{at}\n")
    (root / "meta/ijbc_name_5pts_score.txt").write_text("".join(lines))
    np.savez("ijb.npz", embs=nw.expected(CROPS), embs_f=nw.expected(CROPS, True))


def test_ijb(ijb, tmp_path):
    same("ijb IJBC --model m.onnx --task both", "ijb IJBC --embeddings ijb.npz --task both")
    run("embed IJBC --model m.onnx -o saved.npz")
    same("ijb IJBC --embeddings saved.npz", "ijb IJBC --embeddings ijb.npz")
    assert len(run("ijb IJBC --model m.onnx --ablate")) == 8
    assert ijb_evals.main(["-m", "m.onnx", "-E"]) == 0
    with np.load("IJB_result/m_IJBC_11.npz") as saved:
        np.testing.assert_allclose(saved["embs"], nw.expected(CROPS) * 127.5 / 128, atol=1e-5)
        np.testing.assert_allclose(saved["scores"][0], ffe.evaluate_ijb("IJBC", "ijb.npz").scores, atol=1e-5)


@pytest.mark.parametrize("total", [3, 30])
def test_shards_merge_into_the_single_run(total):
    run("embed photos --model m.onnx -o whole.npz --no-cache")
    for index in range(total):
        assert main(f"embed photos --model m.onnx --no-cache --shard {index}/{total} --parts parts".split()) == 0
    run("merge parts -o merged.npz")
    with np.load("whole.npz") as whole, np.load("merged.npz") as merged:
        for key in ("embs", "embs_f", "names"):
            np.testing.assert_array_equal(merged[key], whole[key])
    assert main(f"embed photos --model m.onnx --colour bgr --shard 0/{total} --parts parts".split()) == 2


@pytest.mark.parametrize("command", ["embed photos -o all.npz", "pairs set.bin", "allpairs --images photos"])
def test_torchrun(command):
    pytest.importorskip("torch")
    command += " --model m.onnx --no-cache --device cpu"
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    subprocess.run([*launcher, "-m", "fastfaceeval", *command.split(), "--json", "two.json"], check=True, timeout=200)
    with open("two.json") as file:
        two, one = json.load(file), run(command)
    assert (two["metrics"], two["counts"]["images"]) == (one["metrics"], one["counts"]["images"])


SLOW_RUN = """
import time
import fastfaceeval as ffe
from fastfaceeval.models import cache
cache.COMMIT_SECONDS, keep = 0, cache.Cache.keep
def slowly(self, key, value, kept=[]):
    keep(self, key, value)
    kept.append(key)
    if len(kept) == 10:
        print(flush=True)
        time.sleep(60)
cache.Cache.keep = slowly
ffe.embed("photos", "m.onnx")
"""


def test_a_killed_run_resumes():
    with subprocess.Popen([sys.executable, "-c", SLOW_RUN], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGKILL)
    assert run("embed photos --model m.onnx -o all.npz")["counts"]["cached_images"] == 10
    assert main(["cache", "--clear"]) == 0
    assert cache.cache_files() == []


def test_onnxruntimes_telemetry_stays_off(monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    monkeypatch.delenv("CI", raising=False)
    script = (
        "import os, fastfaceeval; fastfaceeval.embed('photos', 'm.onnx'); "
        "print(*os.listdir(os.environ['XDG_CACHE_HOME']))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["fastfaceeval"]


def test_check_finds_the_scaling(tmp_path, capsys):
    nw.write_onnx(tmp_path / "raw.onnx", scaling=[("Sub", 127.5), ("Div", 127.5)])
    candidates = run("check set.bin --model raw.onnx --mean 127.5 --std 127.5")["curves"]["candidates"]
    assert (len(candidates["scaling"]), candidates["scaling"][0], sum(candidates["current"])) == (8, "0..255", 1)
    assert "--mean 0 --std 1" in capsys.readouterr().out
    with Image.open("contact-sheet.png") as sheet:
        np.testing.assert_array_equal(np.asarray(sheet)[8:24, 8:24], CROPS[0])


def test_wider_from_a_detector(tmp_path):
    nw.write_detector(tmp_path / "d.onnx", "yunet")
    names = nw.write_folder(tmp_path / "scenes", [nw.in_photo(250 - 20 * at, 16 * at)[0] for at in range(4)])
    faces = "".join(f"{name}\n1\n{16 * (at % 3)} 16 16 16 0 0 0 0 0 0\n" for at, name in enumerate(names))
    (tmp_path / "truth.txt").write_text(faces)
    result = same(
        "wider -g truth.txt --detector d.onnx --images scenes --save-predictions boxes", "wider -g truth.txt -p boxes"
    )
    assert result["metrics"]["ap"] == 0.75
    (tmp_path / "scenes" / names[2]).unlink()
    assert run("wider -g truth.txt --detector d.onnx --images scenes --allow-missing")["metrics"]["ap"] == 0.5


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("pairs pairs.txt", "either --embeddings or --model"),
        ("pairs pairs.txt --model m.onnx", "--images"),
        ("pairs pairs.txt --model m.onnx --images photos/P001", "20 of its 24 images are not in"),
        ("pairs pairs.txt --embeddings oracle.npz --preset adaface", "--preset needs --model"),
        ("allpairs --model m.onnx --images photos/P001", "give labels"),
        ("allpairs --model m.onnx --images photos --against absent", "absent"),
        ("pairs set.bin --model m.onnx --images photos", "its own images"),
        ("embed photos --model m.onnx", "-o FILE.npz"),
        ("embed photos --model m.onnx -o photos/a.npz", "data folder"),
        ("pairs set.bin --model m.onnx --json m.onnx", "is an input"),
    ],
)
def test_mistakes_stop_before_inference(capsys, command, message):
    assert main(command.split()) == 2
    assert message in capsys.readouterr().err
    assert cache.cache_files() == []


def test_validator(tmp_path):
    pytest.importorskip("torch")
    validator = ffe.Validator(["set.bin", "pairs.txt"], images="photos", size=16, all_metrics=True)
    module = nw.torch_module()
    (tmp_path / "photos").rename(tmp_path / "gone")
    (tmp_path / "set.bin").unlink()
    metrics, expected = validator(module), ffe.evaluate_pairs("pairs.txt", "oracle.npz").metrics
    for name in ("set", "pairs"):
        assert {key: metrics[f"{name}/{key}"] for key in expected} == pytest.approx(expected, abs=1e-5)
    assert module.training
    for options in ({"preset": "arcface"}, {"face": "big"}, {"rule": "typo"}, {"landmarks": "a.txt", "resize": "crop"}):
        with pytest.raises(ffe.InputError, match=next(iter(options))):
            ffe.Validator([], **options)
    module[3].weight.data *= 2
    assert validator(module)["set/xnorm"] == pytest.approx(2 * expected["xnorm"])


def test_validating_on_one_rank_bypasses_the_distributed_wrapper(tmp_path):
    torch = pytest.importorskip("torch")
    torch.distributed.init_process_group("gloo", f"file://{tmp_path}/store", rank=0, world_size=1)
    try:
        wrapper = torch.nn.parallel.DistributedDataParallel(nw.torch_module())
        wrapper.register_forward_pre_hook(lambda *_: time.sleep("this would wait for the other ranks"))
        assert ffe.Validator("set.bin", size=16)(wrapper)["mean_accuracy"] > 0.9
    finally:
        torch.distributed.destroy_process_group()


def test_insightfaces_training_functions(caplog):
    torch = pytest.importorskip("torch")
    data_set, slots = insightface.load_bin("set.bin", (16, 16)), CROPS[np.ravel(nw.PAIRS)]
    plain = torch.tensor(slots).permute(0, 3, 1, 2).float()
    assert (data_set[0][0].shape, data_set[1]) == (plain.shape, nw.SAME)
    assert torch.equal(data_set[0][1][3:9], plain[3:9].flip(3))
    assert torch.equal(data_set[0][0][5, 1], plain[5, 1])
    expected = ffe.evaluate_pairs("pairs.txt", "oracle.npz").metrics
    for given in (data_set, ([plain, plain.flip(3)], nw.SAME)):
        *figures, embeddings = insightface.test(given, nw.torch_module(), 7)
        assert figures == pytest.approx([0, 0, expected["accuracy"], expected["accuracy_std"], expected["xnorm"]])
        np.testing.assert_allclose(embeddings[1], nw.expected(slots, True), atol=1e-5)
    with caplog.at_level(logging.INFO):
        callback = insightface.CallBackVerification(["absent", "set"], ".", image_size=(16, 16))
        callback(2000, nw.torch_module())
    assert f"[set][2000]Accuracy-Highest: {expected['accuracy']:.5f}" in caplog.text
    assert "absent.bin does not exist" in caplog.text


def test_facexzoos_evaluator_runs_a_model(names):
    evaluator = facexzoo.LFWEvaluator("photos", facexzoo.PairsParserFactory("pairs.txt", "LFW"))
    features = dict(zip(names, nw.expected(CROPS), strict=True))
    assert evaluator.test(ffe.Recogniser("m.onnx")) == evaluator.test_one_model(evaluator.pair_list, features, False)
