"""Every command and code block of the docs, and each command's --help example, runs on made-up files."""

import os
import pickle
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fastfaceeval as ffe
import made_up
import megafaces
import networks as nw
import scenes as sc
from fastfaceeval import registry, synthetic
from fastfaceeval.cli import main
from fastfaceeval.cli.commands import TOOLS, find

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
REFERENCE = sorted(ROOT.glob("docs/reference/*.md"))
# These install, or take minutes; .ci/run and the benchmarks' own runs cover them.
NOT_RUN = re.compile(r"venv|bench/|^pip |^\.ci/")


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder, crops = tmp_path_factory.mktemp("docs"), nw.crops(low=60)
    large, vectors = crops.repeat(7, 1).repeat(7, 2), nw.expected(crops)
    names = nw.write_folder(folder / "photos", [nw.in_photo(crop)[0] for crop in crops])
    for name in ("model", "model_int8"):
        nw.write_onnx(folder / f"{name}.onnx", side=112)
    nw.write_detector(folder / "yunet.onnx", "yunet")
    for name in ("lfw", "cfp_fp"):
        # Enough pairs to show that a copy is no more than 0.2 points worse.
        images = [nw.encoded(crop) for crop in large]
        (folder / f"{name}.bin").write_bytes(
            pickle.dumps(([images[row] for row in np.ravel(nw.PAIRS)] * 40, nw.SAME * 40))
        )
        np.save(folder / name, np.tile(vectors[np.ravel(nw.PAIRS)], (40, 1)))
        (folder / "benchmarks").mkdir(exist_ok=True)
        shutil.copy(folder / f"{name}.bin", folder / "benchmarks")
    for name in ("pairs", "pairs_CALFW"):
        nw.write_pairs(folder / f"{name}.txt", names)
    for name, rows in {
        "lfw": np.s_[:],
        "calfw": np.s_[:],
        "faces": np.s_[:],
        "probes": np.s_[::2],
        "gallery": np.s_[1::2],
    }.items():
        np.savez(folder / name, embs=vectors[rows], names=names[rows])
    for name in ("others.npy", "others.npz"):
        with open(folder / name, "wb") as file:
            np.save(file, -vectors)
    rows = (f"{name};{row % 7};{row % 5}\n" for row, name in enumerate(names))
    (folder / "ofiq.csv").write_text("Filename;UnifiedQualityScore;Sharpness\n" + "".join(rows))
    (folder / "groups.csv").write_text("".join(f"P00{person},{person % 2}\n" for person in range(6)))
    (folder / "yaw.csv").write_text("".join(f"{name},{5 * row - 60}\n" for row, name in enumerate(names)))

    made_up.write_all(folder, names)

    scores = np.random.default_rng(0).normal(0.5 * (labels := np.arange(400) % 2), 0.15)
    for name in ("scores", "test", "dev"):
        np.savetxt(
            folder / f"{name}.csv",
            np.column_stack([np.arange(400) // 200, labels, scores]),
            "%g",
            ",",
            header="group,label,score",
            comments="",
        )
    for name, label in (("true", 1), ("false", 0)):
        np.savetxt(folder / f"{name}.txt", scores[labels == label])

    root, archive = synthetic.write_release(folder / "data", synthetic.Shape(100, 120, 300, 11_000, 8))
    meta = np.loadtxt(root / "meta/ijbc_face_tid_mid.txt", str)
    rosters = np.vstack(
        [np.loadtxt(path, int, delimiter=",", skiprows=1, usecols=(0, 1)) for path in root.glob("meta/*.csv")]
    )
    flawless = np.eye(101)[[dict(rosters)[int(template)] for template in meta[:, 1]]]
    np.savez(folder / "ijbc.npz", embs=flawless, embs_f=flawless)
    for name, source in (("r100", flawless), ("r50", archive)):
        np.save(folder / name, ffe.evaluate_ijb(root, source).scores)
    (root / "loose_crop").mkdir()
    for at, name in enumerate(meta[:, 0]):
        (root / "loose_crop" / name).write_bytes(nw.encoded(large[at % 24]))

    scenes = sc.make()
    sc.write_mats(folder / "ground_truth", scenes)
    sc.write_folder(folder / "widerface_txt", scenes.predictions)
    for name in scenes.faces:
        (path := folder / f"WIDER_val/images/{name}.png").parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(nw.encoded(nw.in_photo(crops[0])[0]))
    megafaces.write(folder / "features", "_r100.bin")
    shutil.copytree(folder / "features/lists", folder / "devkit/templatelists")
    (folder / "facescrub_noises.txt").write_text("P_1_7.png\n")
    (folder / "megaface_noises.txt").write_text(megafaces.DISTRACTORS[30])
    return folder


@pytest.fixture
def workspace(originals, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(originals, tmp_path / "work"))


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [line for line in lines if not NOT_RUN.search(line)]


def run(line):
    if "$SLURM_ARRAY_TASK_ID/64" in line:
        for index in range(3):
            run(line.replace("$SLURM_ARRAY_TASK_ID/64", f"{index}/3"))
        return
    program, *arguments = shlex.split(line)
    if program == "torchrun":
        pytest.importorskip("torch")
        launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
        subprocess.run([*launcher, *("2" if one == "8" else one for one in arguments)], check=True, timeout=200)
    else:
        assert (program, main(arguments)) == ("fastfaceeval", 0), line


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_commands(workspace, page):
    Path("suite.toml").write_text("".join(blocks(page, "toml")))
    for line in commands(page):
        run(line)


@pytest.mark.parametrize("command", [*(entry.command for entry in registry.BUILT_IN), *TOOLS])
def test_help_examples(workspace, command, capsys):
    example = f"fastfaceeval {command} {find(command).example}"
    with pytest.raises(SystemExit):
        main([command, "--help"])
    assert example in capsys.readouterr().out
    if command == "merge":
        run("fastfaceeval allpairs --embeddings faces.npz --shard all/2 --parts parts")
    for name in ("float32", "int8") * (command in ("compare", "table")):
        run(f"fastfaceeval pairs lfw.bin --embeddings lfw.npy --json {name}/result.json")
    run(example)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_code_blocks(workspace, scenes, page, capsys):
    names = {"ffe": ffe, "backbone": lambda batch: nw.forward(batch[:, :, ::7, ::7])}
    names["validation_batches"] = [
        ([name], [sc.corners(rows)], [rows[:, 4]]) for name, rows in scenes.predictions.items()
    ]
    names["people"] = nw.crops().repeat(7, 1).repeat(7, 2).transpose(0, 3, 1, 2) / 127.5 - 1
    names["loader"] = [(images, [person] * 4) for person, images in enumerate(np.split(names["people"], 6))]
    for block in blocks(page, "python"):
        exec(block, names)
    printed = [float(word) for word in capsys.readouterr().out.split()]
    assert min(printed) >= 0
    if page.name == "detection.md":
        assert printed == [pytest.approx(sc.area(sc.curve(scenes, 2)))]


def test_compat_imports():
    lines = re.findall(r"`(from fastfaceeval\.compat[^`]*)`", (ROOT / "docs/compat.md").read_text())
    names = {}
    exec("\n".join(lines), names)
    assert {"verification", "evaluate_utils", "lfw", "LFWEvaluator", "roc_curve", "evaluation"} <= names.keys()


def test_the_reference_is_current(capsys):
    pages = {"README.md": [], **{f"{entry.command}.md": [entry.command] for entry in registry.BUILT_IN}}
    assert {page.name for page in REFERENCE} == pages.keys()
    for page in REFERENCE:
        assert main(["reference", *pages[page.name]]) == 0
        assert page.read_text() == capsys.readouterr().out, "write it again with `fastfaceeval reference`"


def test_the_example_is_shown_as_it_is():
    assert blocks(ROOT / "docs/protocols.md", "py") == [(ROOT / "examples/ages.py").read_text()]


@pytest.mark.parametrize("page", PAGES + REFERENCE, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert os.path.exists(path)
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
