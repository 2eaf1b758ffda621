"""The catalogue, and what `benchmarks` finds in folders as they are distributed."""

import json
from pathlib import Path

import pytest

import fastfaceeval as ffe
import networks as nw
from fastfaceeval.cli import main
from fastfaceeval.engine.declaration import declaration_named

IJB_META = ["face_tid_mid", "name_5pts_score", "template_pair_label"]
TINYFACE = ["probe_img_ID_pairs.mat", "gallery_match_img_ID_pairs.mat", "Probe/", "Gallery_Match/"]
WIDER = [f"wider_{name}_val.mat" for name in ("face", "easy", "medium", "hard")]
LAYOUTS = {
    "insightface": ("lfw cfp_fp agedb_30", [f"emore/{name}.bin" for name in ("lfw", "cfp_fp", "agedb_30")]),
    "adaface": ("lfw", ["lfw.bin", "lfw/memfile/mem_file.dat", "lfw_list.npy"]),
    "cvlface": ("cplfw", ["facerec_val/cplfw/state.json", "facerec_val/cplfw/dataset_info.json"]),
    "scikit-learn": ("lfw lfw_all_pairs", ["lfw_home/pairs.txt", "lfw_home/lfw-funneled.tgz"]),
    "cfp": ("cfp_ff cfp_fp", ["cfp/Protocol/Split/FF/", "cfp/Protocol/Split/FP/", "cfp/Data/Images/"]),
    "ijb": ("ijbc", [*(f"ijb/IJBC/meta/ijbc_{name}.txt" for name in IJB_META), "ijb/IJBC/loose_crop/"]),
    "tinyface": ("tinyface", [f"tinyface/Testing_Set/{name}" for name in [*TINYFACE, "Gallery_Distractor/"]]),
    "wider": ("wider", [*(f"eval_tools/ground_truth/{name}" for name in WIDER), "WIDER_val.zip"]),
}


def touch(folder, paths):
    for name in paths:
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.mkdir() if name.endswith("/") else path.touch()
    return folder


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(tmp_path, layout):
    names, paths = LAYOUTS[layout]
    found = ffe.benchmarks(touch(tmp_path, paths))
    assert [(one.benchmark.name, one.missing) for one in found] == [(name, {}) for name in names.split()]


def test_it_says_what_is_incomplete(tmp_path, capsys):
    touch(tmp_path, [f"Testing_Set/{name}" for name in TINYFACE])
    assert main(["benchmarks", "--data", str(tmp_path)]) == 0
    first, rest = capsys.readouterr().out.splitlines()
    assert first.split()[:2] == ["tinyface", "incomplete"]
    assert first.endswith(f"it lacks {tmp_path}/Testing_Set/Gallery_Distractor")
    assert rest.startswith("Not found: lfw,")


def test_other_bin_files_count_only_if_they_hold_images(tmp_path):
    nw.write_bin(tmp_path / "masked.bin", nw.crops())
    (tmp_path / "pytorch_model.bin").write_bytes(b"\x80\x02weights")
    (tmp_path / "loop").symlink_to(tmp_path)
    assert [one.benchmark.name for one in ffe.benchmarks(tmp_path)] == ["masked"]


def test_two_copies_are_both_run(tmp_path):
    for folder in ("emore", "webface"):
        (tmp_path / "data" / folder).mkdir(parents=True)
        nw.write_bin(tmp_path / "data" / folder / "lfw.bin", nw.crops())
    results = ffe.run(models=nw.write_onnx(tmp_path / "m.onnx"), data=tmp_path / "data", out=tmp_path / "out")
    assert [one.settings["title"] for one in results] == ["LFW (emore/lfw.bin)", "LFW (webface/lfw.bin)"]


@pytest.mark.parametrize("entry", ffe.benchmarks(), ids=lambda one: one.name)
def test_the_catalogue_fits_the_protocols(entry):
    protocol = declaration_named(entry.protocol)
    for name in entry.headline:
        assert protocol.catalogue.find(name).headline


def test_the_list(tmp_path, capsys):
    assert main(["benchmarks", "--json", str(tmp_path / "all.json")]) == 0
    listed = json.loads((tmp_path / "all.json").read_text())
    printed = capsys.readouterr().out
    assert all(one[key] in printed for one in listed for key in ("name", "protocol", "paper", "source"))


def test_a_report_is_titled_by_its_benchmark(data, tmp_path):
    arguments = [data / "lfw/pairs.txt", "--embeddings", data / "lfw/mobilefacenet.npz", "--out", tmp_path]
    assert main(["pairs", *map(str, arguments)]) == 0
    assert "<h1>LFW</h1>" in Path(tmp_path, "report.html").read_text()
