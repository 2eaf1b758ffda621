"""A run replaces only what an earlier run is known to have written, and never half of it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fastfaceeval as ffe
import networks as nw
import scenes as sc
from fastfaceeval.cli import main
from fastfaceeval.engine import outputs
from fastfaceeval.engine.outputs import Outputs


@pytest.fixture(autouse=True)
def _inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [f"{at % 2},{at % 2 / 4 + at % 7 / 10},{'ab'[at // 50]}\n" for at in range(100)]
    Path("s.csv").write_text("label,score,group\n" + "".join(rows))
    Path("plain.csv").write_text("label,score,other\n" + "".join(rows))


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def write_set(files, folder="out"):
    with (file_set := Outputs([]).file_set(folder, "test", files)).replacing():
        for name, content in files.items():
            file_set.write(name, content)


def visible(folder="out"):
    return {name: content for name, content in contents(folder).items() if not name.startswith(".")}


def test_a_new_set_replaces_the_last_and_nothing_else():
    write_set({"a": b"1", "deep/b": b"1", "edited": b"1"})
    Path("out/edited").write_bytes(b"mine")
    Path("out/own").write_bytes(b"mine")
    write_set({"a": b"2"})
    assert visible() == {"a": b"2", "edited": b"mine", "own": b"mine"}
    for name in ("edited", "own"):
        with pytest.raises(ffe.InputError, match=f"holds {name}"):
            write_set({name: b"3"})


@pytest.mark.parametrize("failing_move", range(4))
def test_a_failed_write_leaves_the_last_set_whole(monkeypatch, failing_move):
    write_set({"a": b"1", "b": b"1"})
    replace, moves = os.replace, iter(range(99))

    def failing(source, target):
        if next(moves) == failing_move:
            raise OSError("no space")
        replace(source, target)

    monkeypatch.setattr(outputs.os, "replace", failing)
    with pytest.raises(OSError, match="no space"):
        write_set({"a": b"2", "c": b"2"})
    assert visible() == {"a": b"1", "b": b"1"}
    write_set({"c": b"3"})
    assert visible() == {"c": b"3"}


def test_runs_at_once_leave_one_whole_set():
    code = (
        "import sys; from test_outputs import write_set\n"
        "for _ in range(40): write_set({name: sys.argv[1].encode() for name in ('a', 'b', 'c', sys.argv[1])})"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, Path(__file__).parents[:2]))}
    runs = [subprocess.Popen([sys.executable, "-c", code, name], env=environment) for name in "xy"]
    assert [run.wait() for run in runs] == [0, 0]
    (winner,) = set(visible().values())
    assert set(visible()) == {"a", "b", "c", winner.decode()}


@pytest.mark.parametrize("name", ["table.tex", "roc.pdf", "groups.csv"])
def test_a_report_keeps_the_users_files(name, capsys):
    Path("paper").mkdir()
    Path("paper", name).write_text("mine")
    assert main(["scores", "s.csv", "--out", "paper"]) == 2
    assert name in capsys.readouterr().err
    assert Path("paper", name).read_text() == "mine"


def test_a_report_of_the_first_release_is_replaced():
    assert main(["scores", "s.csv", "--out", "r"]) == 0
    Path("r/.fastfaceeval-report").unlink()
    names = " ".join(["result.json", *sorted(set(os.listdir("r")) - {"result.json", "report.html"})])
    Path("r/report.html").write_text(f'<!doctype html><meta name="files" content="{names}">')
    Path("r/notes.txt").write_text("mine")
    assert "groups.csv" in visible("r")
    os.utime("r/result.json", (0, 0))
    Path("r/table.tex").write_text("edited")
    os.utime("r/table.tex", (later := os.path.getmtime("r/report.html") + 0.01, later))
    assert main(["scores", "plain.csv", "--out", "r"]) == 2
    os.utime("r/table.tex", (0, 0))  # as if an older file had been moved here
    assert main(["scores", "plain.csv", "--out", "r"]) == 0
    assert {"groups.csv", "notes.txt"} & set(visible("r")) == {"notes.txt"}
    assert Path("r/.fastfaceeval-replaced/table.tex").read_text() == "edited"


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_link_does_not_hide_an_input(link):
    before = Path("s.csv").read_bytes()
    link(Path("s.csv").resolve(), "other.json")
    Path("r").mkdir()
    link(Path("s.csv").resolve(), "r/table.csv")
    assert main(["scores", "s.csv", "--json", "other.json"]) == 2
    with pytest.raises(ffe.InputError, match="is an input"):
        ffe.write_report(ffe.evaluate_scores("s.csv"), "r")
    assert Path("s.csv").read_bytes() == before


def test_predictions_never_replace_labels():
    names = nw.write_folder(Path("images"), [nw.in_photo(crop)[0] for crop in nw.crops(1, low=120)])
    for folder in ("labels", "other"):
        sc.write_folder(Path(folder), dict.fromkeys(name[:-4] for name in names), lambda *_: "0 .42 .37 .17 .25\n")
    before, detector = contents("labels"), ffe.Detector(nw.write_detector("d.onnx", "scrfd"))
    os.symlink("labels", "linked")
    for folder in ("labels", "other", "linked"):
        with pytest.raises(ffe.InputError, match=r"data folder|no earlier run"):
            ffe.evaluate_wider(detector, "labels", images="images", save_predictions=folder)
    assert contents("labels") == contents("other") == before
    for _ in range(2):
        saved = ffe.evaluate_wider(detector, "labels", images="images", save_predictions="new")
    assert ffe.evaluate_wider("new", "labels", images="images").metrics == saved.metrics
    of_both = contents("new")
    for name in names:
        ffe.evaluate_wider(detector, {name: [[1, 1, 9, 9]]}, images="images", save_predictions="new")
    assert visible("new") == {name: content for name, content in of_both.items() if not name.startswith(".")}


def test_curves_never_replace_baselines(scenes, truth):
    result = ffe.evaluate_wider(scenes.predictions, truth)
    for _ in range(2):
        ffe.write_wider_curves(result, "curves", "Rival")
    Path("curves/Rival/.fastfaceeval-curves").unlink()
    before = contents("curves")
    sc.write_folder(Path("Rival"), scenes.predictions)
    assert main(["wider", "-p", "Rival", "-g", "gt", "--baselines", "curves", "--save-curves", "curves"]) == 2
    with pytest.raises(ffe.InputError, match="no earlier run"):
        ffe.write_wider_curves(result, "curves", "Rival")
    assert contents("curves") == before


def test_an_uncaught_exception_is_no_failed_gate(monkeypatch, capsys):
    monkeypatch.setattr("fastfaceeval.cli.delivery.Delivery.deliver", lambda *_: 1 / 0)
    assert main(["scores", "s.csv"]) == 3
    assert "ZeroDivisionError" in capsys.readouterr().err


def test_numpy_integers_reach_json():
    embs = np.random.default_rng(0).standard_normal((80, 8))
    result = ffe.evaluate_pairs(np.arange(40) % 2, embs, folds=np.int64(4), pca=np.int32(3), threads=np.int64(1))
    assert re.search(r'"pca": 3\b', result.to_json())


@pytest.mark.parametrize("way", ["list", "python"])
def test_no_output_replaces_an_image_that_is_listed(tmp_path, capsys, way):
    """Most images are read on other threads, long after the outputs are checked."""
    photos = [tmp_path / f"{at}.png" for at in range(200)]
    for photo, crop in zip(photos, nw.crops(50), strict=True):
        photo.write_bytes(nw.encoded(crop))
    before = photos[57].read_bytes()
    (link := tmp_path / "out.npz").symlink_to(photos[57])
    model = nw.write_onnx(tmp_path / "m.onnx")
    if way == "list":
        (listing := tmp_path / "list.txt").write_text("\n".join(photo.name for photo in photos))
        assert main(["embed", str(listing), "--model", str(model), "-o", str(link)]) == 2
        assert "57.png: this is an input" in capsys.readouterr().err
    else:
        with pytest.raises(ffe.InputError, match=r"57\.png: this is an input"):
            ffe.embed(photos, model, save_embeddings=link)
    assert photos[57].read_bytes() == before
