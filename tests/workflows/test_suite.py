"""`run`: each cell equals its single run, and only what is unfinished or has changed is done again."""

import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fastfaceeval as ffe
import networks as nw
import scenes as sc
from fastfaceeval.cli import main
from fastfaceeval.models import crops, recogniser
from packing import write_zip

CROPS = nw.crops(low=60)
RUN = "run --model a.onnx --model b.onnx --data data --out out --no-cache"
CELLS = [f"{model}/{benchmark}" for model in "ab" for benchmark in ("cfp_fp", "lfw", "lfw_all_pairs")]


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    nw.write_onnx(tmp_path / "a.onnx")
    nw.write_onnx(tmp_path / "b.onnx", dense=nw.DENSE[:4])
    names = nw.write_folder(tmp_path / "data/lfw/lfw", CROPS)
    nw.write_pairs(tmp_path / "data/lfw/pairs.txt", names)
    nw.write_bin(tmp_path / "data/cfp_fp.bin", np.roll(CROPS, 1, axis=0))
    np.savez("lfw.npz", embs=nw.expected(CROPS), embs_f=nw.expected(CROPS, True), names=names)


def run(command=RUN):
    return main(command.split())


def run_file(text):
    Path("suite.toml").write_text(text)
    return run("run suite.toml --out out")


def cell(name):
    return json.loads(Path(f"out/models/{name}.json").read_text())


def stamps():
    paths = Path("out/models").glob("*/*.json")
    return {f"{path.parent.name}/{path.stem}": path.stat().st_mtime_ns for path in paths}


def redone(command=RUN):
    before = stamps()
    assert run(command) == 0
    return sorted(name for name, stamp in stamps().items() if before.get(name) != stamp)


def count_calls(monkeypatch, module, name):
    calls = []
    original = getattr(module, name)
    monkeypatch.setattr(module, name, lambda *given, **more: calls.append(given) or original(*given, **more))
    return calls


def test_each_cell_equals_its_single_run(capsys):
    assert run(f"{RUN} --json all.json") == 0
    for model in "ab":
        options = {"model": f"{model}.onnx", "analyse": True}
        singles = {
            "lfw": ffe.evaluate_pairs("data/lfw/pairs.txt", images="data/lfw/lfw", **options),
            "cfp_fp": ffe.evaluate_pairs("data/cfp_fp.bin", **options),
            "lfw_all_pairs": ffe.evaluate_all_pairs("data/lfw/lfw", **options),
        }
        for name, single in singles.items():
            for key in ("metrics", "intervals"):
                assert cell(f"{model}/{name}")[key] == single.to_dict()[key]
    assert len(json.loads(Path("all.json").read_text())) == 6
    assert "CFP-FP" in capsys.readouterr().out
    assert {"report.html", "table.txt", "table.md", "table.csv", "table.tex"} <= set(os.listdir("out"))
    page = Path("out/report.html").read_text()
    assert page.index("<table") < page.index("<img")
    assert page.count("<img") == 3


def test_only_what_has_changed_is_redone():
    assert redone() == CELLS
    assert redone() == []
    nw.write_onnx(Path("b.onnx"), dense=nw.DENSE[4:8])
    assert redone() == CELLS[3:]
    nw.write_bin(Path("data/cfp_fp.bin"), np.roll(CROPS, 2, axis=0))
    assert redone() == ["a/cfp_fp", "b/cfp_fp"]
    Path("data/lfw/lfw/P000/P000_0001.png").write_bytes(nw.encoded(CROPS[0] // 2))
    assert redone() == [name for name in CELLS if "lfw" in name]
    assert redone(f"{RUN} --colour bgr") == CELLS
    Path("out/models/a/lfw.json").unlink()
    assert redone(f"{RUN} --colour bgr") == ["a/lfw"]


def test_a_repeat_loads_no_runtime_and_draws_nothing():
    assert run() == 0
    heavy = "{'onnx', 'onnxruntime', 'matplotlib'} & sys.modules.keys()"
    program = f"import sys; from fastfaceeval.cli import main; sys.exit(main({RUN.split()}) or len({heavy}))"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_after_a_kill_only_unfinished_cells_are_redone():
    program = f"""
import os
from fastfaceeval.cli import main
from fastfaceeval.workflows.suite.records import Records
keep, kept = Records.keep, []
Records.keep = lambda *given: os.kill(os.getpid(), 9) if len(kept) == 2 else kept.append(keep(*given))
main({RUN.split()})
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == -9
    assert len(finished := stamps()) == 2
    assert redone() == [name for name in CELLS if name not in finished]


def test_each_model_loads_once(monkeypatch):
    loads = count_calls(monkeypatch, recogniser, "load_network")
    assert run() == 0
    assert len(loads) == 2


def test_photos_are_decoded_and_searched_once_for_all_models(monkeypatch):
    nw.write_folder(Path("data/lfw/lfw"), [nw.in_photo(crop)[0] for crop in CROPS])
    nw.write_detector(Path("yunet.onnx"), "yunet")
    searches = count_calls(monkeypatch, crops, "_detect")
    assert run(f"{RUN} --detector yunet.onnx --no-sample-check --resize crop") == 0
    checks = 2 * 2  # the first photo of each cell
    assert len(searches) <= 2 * 24 + checks
    single = ffe.evaluate_all_pairs("data/lfw/lfw", model=ffe.Recogniser("b.onnx", detector="yunet.onnx"))
    assert cell("b/lfw_all_pairs")["metrics"] == single.to_dict()["metrics"]


def test_a_failing_cell_loses_no_other(capsys):
    assert run() == 0
    Path("data/cfp_fp.bin").write_bytes(Path("data/cfp_fp.bin").read_bytes()[:5000])
    assert run() == 2
    assert "2 of 6 cells failed" in capsys.readouterr().err
    assert sorted(stamps()) == [name for name in CELLS if "lfw" in name]
    assert "Failed: a on CFP-FP" in Path("out/table.txt").read_text()
    assert os.getcwd() not in Path("out/table.tex").read_text()
    rows = list(csv.DictReader(Path("out/table.csv").read_text().splitlines()))
    assert [(row["CFP-FP/failed"], row["mean"]) for row in rows] == [("", "")] * 2


def test_no_table_outlasts_the_failure_of_every_cell(capsys):
    assert run(f"{RUN} --benchmark CFP-FP") == 0
    Path("data/cfp_fp.bin").write_bytes(Path("data/cfp_fp.bin").read_bytes()[:5000])
    assert run(f"{RUN} --benchmark CFP-FP") == 2
    assert "2 of 2 cells failed. " in capsys.readouterr().err
    assert [name for name in os.listdir("out") if not name.startswith(".")] == ["models"]


def test_a_part_of_a_benchmark_is_said_to_be_one(capsys):
    assert run_file('data = "data"\n[models.a]\nmodel = "a.onnx"\n[models.a.on.LFW]\nflip = false') == 0
    assert f"LFW has 6,000 pairs, but this set has {len(nw.PAIRS)}." in capsys.readouterr().out
    assert cell("a/lfw")["settings"]["flip"] is False


def test_a_factory_that_loads_its_own_weights_is_always_run():
    Path("own.py").write_text(
        "import onnxruntime\n"
        "def build():\n"
        "    session = onnxruntime.InferenceSession('a.onnx')\n"
        "    return lambda batch: session.run(None, {'x': batch})[0]\n"
    )
    command = "run --model own.py:build --size 16 --data data --benchmark cfp_fp --out out --json found.json"
    dimensions = []
    for count in (24, 4):
        nw.write_onnx(Path("a.onnx"), dense=nw.DENSE[:count])
        assert run(command) == 0
        dimensions.append(json.loads(Path("found.json").read_text())[0]["model_facts"]["dimensions"])
    assert dimensions == [24, 4]


def test_options_for_a_model_that_is_loaded_already_are_refused():
    with pytest.raises(ffe.InputError, match="give mean to its Recogniser"):
        ffe.run(models=[ffe.Recogniser("a.onnx")], data="data", out="out", mean=0, std=1)


def test_a_fault_in_a_model_is_raised_after_the_others_are_saved():
    calls = []

    def tiring(batch):
        calls.append(len(batch))
        if sum(calls) > 60:
            raise ZeroDivisionError
        return nw.forward(batch)

    with pytest.raises(ZeroDivisionError):
        ffe.run(models={"tiring": tiring, "a": "a.onnx"}, data="data", out="out", size=16)
    assert set(CELLS[:3]) <= stamps().keys()


def test_a_model_in_memory_is_never_taken_for_finished():
    first, second = (
        ffe.run(models={"live": lambda batch, dims=dims: nw.forward(batch)[:, :dims]}, data="data", out="out", size=16)
        for dims in (24, 5)
    )
    assert [one[0].model_facts["dimensions"] for one in (first, second)] == [24, 5]


def test_a_factory_is_redone_when_its_code_changes():
    pytest.importorskip("torch").save(nw.torch_module().state_dict(), "w.pt")
    Path("net.py").write_text("import networks\ndef make(): return networks.blank_module()\n")
    command = "run --model net.py:make --weights w.pt --size 16 --data data --benchmark cfp_fp --out out"
    assert len(redone(command)) == 1
    assert redone(command) == []
    Path("net.py").write_text("import networks\ndef make(): return networks.torch_module()\n")
    assert len(redone(command)) == 1


SUITE = """
data = "data"
require = ["accuracy>=0.4"]

[benchmarks.lfw]
folds = 2

[benchmarks.people]
protocol = "allpairs"
title = "Our people"
images = "people.zip"
far = [0.1]

[benchmarks.scenes]
protocol = "wider"
ground_truth = "gt"

[models.a]
model = "a.onnx"
colour = "bgr"

[models.a.on.lfw]
flip = false

[models.stored]
embeddings = "lfw.npz"

[models.boxes]
predictions = "boxes"
require = "ap_hard>=0"
"""


@pytest.fixture
def mixed(scenes):
    write_zip("people.zip", {f"p{at // 4}/{at}.png": nw.encoded(crop) for at, crop in enumerate(CROPS)})
    sc.write_mats(Path("gt"), scenes)
    sc.write_folder(Path("boxes"), scenes.predictions)


def test_a_file_mixes_protocols_and_stored_outputs(mixed, monkeypatch):
    assert run_file(SUITE) == 0
    assert sorted(stamps()) == ["a/lfw", "a/people", "boxes/scenes", "stored/lfw", "stored/people"]
    model = ffe.Recogniser("a.onnx", colour="bgr")
    singles = {
        "a/lfw": ffe.evaluate_pairs("data/lfw/pairs.txt", images="data/lfw/lfw", model=model, flip=False, folds=2),
        "a/people": ffe.evaluate_all_pairs("people.zip", model=model, far=[0.1], analyse=True),
        "stored/lfw": ffe.evaluate_pairs("data/lfw/pairs.txt", "lfw.npz", folds=2),
        "boxes/scenes": ffe.evaluate_wider("boxes", "gt"),
    }
    for name, single in singles.items():
        assert single.to_dict()["metrics"].items() <= cell(name)["metrics"].items()
    before = stamps()
    here = Path.cwd()
    with monkeypatch.context() as elsewhere:
        elsewhere.chdir("data")
        assert len(ffe.run(here / "suite.toml", out=here / "out")) == 5
    assert stamps() == before


def test_stored_embeddings_of_other_images(capsys):
    shutil.copytree("data/lfw/lfw/P005", "data/lfw/lfw/P006")
    assert run_file('data = "data"\nbenchmarks = ["lfw_all_pairs"]\n[models.a]\nembeddings = "lfw.npz"') == 2
    assert "has 28 images, but 24 embeddings" in capsys.readouterr().err


def test_gates_set_the_status_after_all_is_written(mixed, capsys):
    assert run_file(SUITE.replace("ap_hard>=0", "ap_hard>=0.9999")) == 1
    assert "boxes" in capsys.readouterr().err.splitlines()[-1]
    assert Path("out/report.html").exists()


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("colour", "colur", "'colur' is not known here. Choose from colour"),
        ("a.onnx", "c.onnx", "c.onnx: no such file"),
        ("folds = 2", "folds = ", "not valid TOML"),
        ("a.on.lfw", "a.on.lwf", "'lwf' is not known"),
        ("benchmarks.lfw", "benchmarks.ijbc", "not under data"),
        ("accuracy>=", "acuracy>=", "no benchmark has the metric 'acuracy'"),
        ('"allpairs"', '"alpairs"', "alpairs"),
        ('"gt"', '"nowhere"', "nowhere: no such file"),
        ("flip = false", 'flip = "no"', "flip"),
        ("flip = false", 'missing = "drop"', ": missing must be one of"),
    ],
)
def test_mistakes_stop_it_before_any_work(mixed, capsys, right, wrong, message):
    assert run_file(SUITE.replace(right, wrong)) == 2
    assert message in capsys.readouterr().err
    assert not stamps()


def test_faults_in_the_data_show_before_the_first_inference(capsys):
    shutil.rmtree("data/lfw/lfw/P005")
    assert run() == 2
    lines = capsys.readouterr().err.splitlines()
    assert [line.split(":")[0] for line in lines[:3]] == ["Failed", "Failed", "[1/4] a on LFW, all pairs"]


def test_a_file_of_the_user_is_not_replaced(capsys):
    Path("out/models/a").mkdir(parents=True)
    Path("out/models/a/lfw.json").write_text("mine")
    assert run() == 2
    assert Path("out/models/a/lfw.json").read_text() == "mine"


def test_detectors(scenes):
    Path("wider").mkdir()
    sc.write_mats(Path("wider/ground_truth"), scenes)
    for name in scenes.faces:
        (path := Path(f"wider/WIDER_val/images/{name}.png")).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(nw.encoded(nw.in_photo(CROPS[0])[0]))
    for family in ("yunet", "scrfd"):
        nw.write_detector(Path(f"{family}.onnx"), family)
    assert run("run --detector yunet.onnx --detector scrfd.onnx --data . --out out") == 0
    single = ffe.evaluate_wider(ffe.Detector("scrfd.onnx"), "wider/ground_truth", images="wider/WIDER_val")
    assert cell("scrfd/wider")["metrics"] == single.to_dict()["metrics"]


def test_torchrun_with_a_failing_cell():
    pytest.importorskip("torch")
    Path("data/calfw.bin").write_bytes(Path("data/cfp_fp.bin").read_bytes()[:5000])
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = [*launcher, "--nproc-per-node=2", "-m", "fastfaceeval", *RUN.split(), "--device", "cpu"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=200)
    assert done.returncode != 0
    assert done.stderr.count("[6/6]") == 1
    two = {name: cell(name)["metrics"] for name in CELLS}
    shutil.rmtree("out")
    assert run() == 2
    assert two == {name: cell(name)["metrics"] for name in CELLS}
