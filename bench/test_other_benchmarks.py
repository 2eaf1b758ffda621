"""FDDB, the COCO rule, BLUFR, clustering and anti-spoofing. Most need FASTFACEEVAL_TEST_DATA."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import fastfaceeval as ffe
import rivals
from features import from_tests, unit
from processes import output


@pytest.fixture
def data(tmp_path, monkeypatch):
    if not os.environ.get("FASTFACEEVAL_TEST_DATA"):
        pytest.skip("FASTFACEEVAL_TEST_DATA is not set")
    folder = Path(os.environ["FASTFACEEVAL_TEST_DATA"]).resolve()
    monkeypatch.chdir(tmp_path)
    return folder


def unpack(*archives):
    for archive in archives:
        subprocess.run(["tar", "-xf", archive], check=True)


def command(line):
    return lambda: output("-m", "fastfaceeval", *line.split())


def script(call):
    """Runs a rival as a whole process."""
    return lambda: output(
        "-c", f"import sys; sys.path[0] = {str(Path(__file__).parent)!r}; import rivals; print({call})"
    )


@pytest.mark.parametrize("way", ["api", "command"])
@pytest.mark.parametrize("name", ["faceboxes", "mtcnn"])
def test_fddb(race, data, request, name, way):
    if not (program := request.config.getoption("--fddb-program")):
        pytest.skip("give --fddb-program")
    unpack(data / "fddb/truth.tar.xz", data / f"fddb/{name}.tar.xz")
    for joined, pattern in (("faces.txt", "*-ellipseList.txt"), ("list.txt", "FDDB-fold-??.txt")):
        Path(joined).write_text("".join(path.read_text() for path in sorted(Path("FDDB-folds").glob(pattern))))
    Path("detections.txt").write_text(Path("detections.txt").read_text())  # the official program needs Unix line ends
    flags = ["-a", "faces.txt", "-d", "detections.txt", "-l", "list.txt", "-i", "./", "-r", "their"]
    ours = {
        "api": lambda: ffe.evaluate_fddb("detections.txt", "FDDB-folds", sizes="sizes.txt", save_curves="our"),
        "command": command("fddb -p detections.txt -g FDDB-folds --sizes sizes.txt --save-curves our"),
    }
    race(ours[way], lambda: subprocess.run([program, *flags], check=True, capture_output=True), 10, rounds=5)
    assert np.loadtxt("our/ContROC.txt")[:, 0] == pytest.approx(np.loadtxt("theirContROC.txt")[:, 0], abs=3e-4)


@pytest.mark.parametrize("way", ["api", "command"])
def test_coco_rule(race, data, way):
    unpack(data / "wider/labels.tar.gz", data / "wider/predictions/yolov7face.tar.gz")
    truth = ffe.load_ground_truth("labels/labelv2.txt")
    Path("truth.json").write_text(json.dumps(from_tests("scenes").as_coco(truth)))
    found = []
    for image, name in enumerate(truth.names, 1):
        rows = np.array(Path("yolov7face", name).with_suffix(".txt").read_text().split()[2:], float).reshape(-1, 5)
        found += [{"image_id": image, "category_id": 1, "bbox": row[:4], "score": row[4]} for row in rows.tolist()]
    Path("found.json").write_text(json.dumps(found))
    del found
    files = "found.json", "truth.json"
    if way == "api":
        ours, theirs = race(lambda: ffe.evaluate_wider(*files, rule="coco"), lambda: rivals.coco_ap(*files), 2)
        assert ours.metrics["ap"] == pytest.approx(theirs, abs=1e-9)
    else:
        ours, theirs = race(
            command("wider -p found.json -g truth.json --rule coco"), script(f"rivals.coco_ap{files}"), 2
        )
        assert f"{100 * float(theirs.split()[-1]):.2f}" in ours


def test_blufr(race, data):
    config, file = data / "blufr/blufr_lfw_config.mat", data / "lfw/mobilefacenet.npz"

    def rival():
        stored = np.load(file)
        return rivals.blufr(config, unit(np.float32(stored["embs"]) + stored["embs_f"]), stored["names"])

    ours, theirs = race(lambda: ffe.evaluate_blufr(config, embeddings=file), rival, 3, rounds=5)
    headline = [ours.metrics[name] for name in ("published_vr_at_far_1e-3", "published_dir_at_fpir_1e-2")]
    assert headline == pytest.approx(theirs, abs=1e-5)


@pytest.mark.parametrize("way", ["api", "command"])
def test_clusters(race, tmp_path, monkeypatch, way):
    monkeypatch.chdir(tmp_path)
    labels = from_tests("made_up").large_clustering(5_206_761, 77_157)
    for name, column in zip(("found.meta", "truth.meta"), labels, strict=True):
        Path(name).write_text("".join(f"{one}\n" for one in column.tolist()))
    if way == "api":
        ours, theirs = race(lambda: ffe.evaluate_clusters(*labels), lambda: rivals.bcubed_f(*labels), None)
        assert ours.metrics["bcubed_f"] == pytest.approx(theirs)
    else:
        rival = script("rivals.bcubed_f(*rivals.meta_files())")
        ours, theirs = race(command("clusters found.meta --labels truth.meta"), rival, None)
        assert f"{100 * float(theirs):.2f}" in ours


@pytest.mark.parametrize("count", [12_000, 2_000_000])
def test_spoof_beside_scores(race, tmp_path, monkeypatch, count):
    """Both fix a threshold on one file and apply it to another."""
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(("test", "dev")):
        scores, types = from_tests("made_up").spoof(seed, count)
        text = from_tests("made_up").spoof_text(
            (scores + np.random.default_rng(0).random(count) / 1000).round(8), types
        )
        Path(f"{name}.csv").write_text(text)
        Path(f"{name}_pairs.csv").write_text(text.replace("is_bonafide", "label"))
    ours, theirs = race(
        lambda: ffe.evaluate_spoof("test.csv", dev="dev.csv"),
        lambda: ffe.evaluate_scores("test_pairs.csv", dev="dev_pairs.csv"),
        1,
    )
    assert ours.metrics["hter"] == pytest.approx(theirs.metrics["hter"])
