import json
import os
import re
import subprocess
import sys
from importlib.metadata import version

import numpy as np
import pytest

import fastfaceeval as ffe
from fastfaceeval.cli import main, progress
from fastfaceeval.io.files import atomic_output


@pytest.fixture
def ijb(release, capsys):
    def run(*options, source=("--embeddings", release[1])):
        status = main(["ijb", *map(str, (release[0], *source, *options))])
        return (status, *capsys.readouterr())

    return run


def command(*arguments, **environment):
    line = [sys.executable, "-m", "fastfaceeval", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, env=os.environ | environment)


def test_demo(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["demo"]) == 0
    assert "synthetic" in capsys.readouterr().out
    assert (tmp_path / "fastfaceeval-demo/roc.png").read_bytes().startswith(b"\x89PNG")
    assert 0.5 < json.loads((tmp_path / "fastfaceeval-demo/result.json").read_text())["metrics"]["tar_at_far_1e-4"] < 1


def test_json_on_standard_output_is_all_that_is_there(ijb, release):
    status, out, err = ijb("--task", "both", "--json", "-", "--far", "0.0025", "1")
    document = json.loads(out)
    assert (status, document["schema"], document["protocol"]) == (0, 1, "ijb")
    metrics = ffe.evaluate_ijb(*release, task="both", far=[0.0025, 1], analyse=None).metrics
    assert document["metrics"] == metrics | {"threshold_at_far_1": None}
    assert {"tar_at_far_2.5e-3", "rank_1"} <= metrics.keys()
    assert document["inputs"]["embeddings"] == {"path": str(release[1]), "bytes": release[1].stat().st_size}
    assert "published TAR" in err


def test_table_leads_with_the_published_rule_and_marks_unresolved_rates(ijb, release):
    rows = [line for line in ijb("--details")[1].splitlines() if line.startswith(("FAR", "TAR"))]
    assert rows[0].split() == ["FAR", "1e-6*", "1e-5*", "1e-4*", "1e-3", "1e-2", "1e-1"]
    assert rows[1].split()[-2] == f"{100 * ffe.evaluate_ijb(*release).metrics['published_tar_at_far_1e-2']:.2f}"
    assert re.search(r"^FAR +published TAR % +TAR % .*\n-+\n1e-6\* ", ijb()[1], re.MULTILINE)
    assert ijb("--quiet") == (0, "", "")


def test_pooling_options(ijb, release):
    document = json.loads(ijb("--no-flip", "--normalize", "--no-detector-score", "--json", "-")[1])
    assert (
        document["metrics"]
        == ffe.evaluate_ijb(*release, flip=False, normalize=True, detector_score=False, analyse=None).metrics
    )


def test_ablation_is_a_list(ijb, tmp_path):
    status, out, _ = ijb("--ablate", "--task", "both", "--out", tmp_path / "new/out")
    assert (status, out.count("no flip")) == (0, 8)
    assert len(json.loads((tmp_path / "new/out/result.json").read_text())) == 8
    assert {path.name for path in (tmp_path / "new/out").iterdir()} >= {"result.json", "roc.png", "cmc.png", "tpir.png"}


def test_saved_scores_give_the_same_figures(ijb, tmp_path):
    first = json.loads(ijb("--save-scores", tmp_path / "scores.npy", "--json", "-")[1])["metrics"]
    assert np.load(tmp_path / "scores.npy").dtype == np.float64
    again = json.loads(ijb("--json", "-", source=("--scores", tmp_path / "scores.npy"))[1])["metrics"]
    assert again == pytest.approx(first, abs=1e-7)


def test_outputs_never_harm_the_data(ijb, release, tmp_path):
    (tmp_path / "link").symlink_to(release[0] / "meta")
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    for options, cause in (
        (["--json", release[0] / "result.json"], "data folder"),
        (["--out", tmp_path / "link"], "data folder"),
        (["--save-scores", release[1]], "is an input"),
        (["--json", tmp_path], "is a folder"),
        (["--out", release[1] / "out"], "not a writable folder"),
        (["--json", tmp_path / "x", "--save-scores", tmp_path / "x"], "same file"),
        (["--ablate", "--no-flip"], "no pooling option"),
        (["--task", "identify", "--save-scores", tmp_path / "x"], "--task verify"),
        (["--far", "10"], "fraction"),
        (["--threads", "0"], "threads"),
    ):
        status, out, err = ijb(*options)
        assert (status, out, err.count("\n")) == (2, "", 1)
        assert cause in err
    assert ijb()[0] == 0
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before


def test_a_failed_write_keeps_the_old_file(tmp_path):
    def write_half():
        with atomic_output(tmp_path / "result.json") as file:
            file.write(b"half")
            raise KeyboardInterrupt

    (tmp_path / "result.json").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_bad_input_gives_one_line_and_no_traceback(release):
    done = command("ijb", release[0], "--embeddings", "absent\x1b[2J.npz")
    assert (done.returncode, done.stderr) == (2, "fastfaceeval: error: absent?[2J.npz: No such file or directory\n")


def test_the_environment_forces_an_instruction_set():
    facts = json.loads(command("info", "--json", "-", FASTFACEEVAL_ISA="scalar").stdout)
    assert (facts["instruction_set"], facts["version"]) == ("scalar", version("fastfaceeval"))
    done = command("info", FASTFACEEVAL_ISA="mmx")
    assert done.returncode == 2
    assert "runs only: scalar" in done.stderr


def test_progress_bar_appears_only_on_long_work(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    for patience, shown in ((1000, False), (0, True)):
        monkeypatch.setattr(progress, "PATIENCE_SECONDS", patience)
        bar = progress.ProgressBar()
        bar("Reading [red].txt", 0.5)
        bar.close()
        err = capsys.readouterr().err
        assert ("Reading [red].txt" in err and "50%" in err) == shown
