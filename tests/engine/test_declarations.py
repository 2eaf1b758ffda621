"""Someone else's protocol, and the mistakes that a declaration can hold."""

import inspect
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest

import fastfaceeval as ffe
import lengths
import networks as nw
from fastfaceeval import registry
from fastfaceeval.cli import main
from fastfaceeval.cli.models import DetectorFlags, RecogniserFlags
from fastfaceeval.engine.metric import Catalogue
from fastfaceeval.extend import Metric, Protocol, option

AGES = Path(__file__).parents[2] / "examples/ages.py"


@pytest.fixture(autouse=True)
def _workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, error in (("good", 1), ("poor", 6)):
        rows = (f"s{row // 2},{20 + row % 40},{20 + row % 40 + error + row % 3}\n" for row in range(120))
        Path(f"{name}.csv").write_text("subject,age,estimate\n" + "".join(rows))


def program(*words, **environment):
    command = [sys.executable, "-m", "fastfaceeval", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def test_a_plugin_gets_a_command_a_report_and_a_verdict():
    for name in ("good", "poor"):
        assert program("--plugin", AGES, "ages", f"{name}.csv", "--json", f"{name}.json").returncode == 0
    assert json.loads(Path("good.json").read_text())["metrics"] == {"mae": 2, "within_tolerance": 1}
    compared = program("--plugin", AGES, "compare", "poor.json", "good.json", "--out", "report")
    assert "good beats poor: it is better on 2 of 2 figures" in compared.stdout
    assert Path("report/cumulative_score.png").exists()
    assert "The error of estimated ages." in program("--plugin", AGES, "--help").stdout

    unknown = program("compare", "poor.json", "good.json")
    assert (unknown.returncode, "--plugin" in unknown.stderr) == (2, True)


def test_an_installed_package_needs_no_flag():
    Path("mine-1.dist-info").mkdir()
    Path("mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    Path("mine-1.dist-info/entry_points.txt").write_text("[fastfaceeval.protocols]\nages = ages\n")
    done = program("ages", "good.csv", "--require", "mae<2.5", PYTHONPATH=os.pathsep.join([".", str(AGES.parent)]))
    assert (done.returncode, "2.00" in done.stdout) == (0, True)


def test_a_protocol_on_a_source_takes_a_model():
    crops = nw.crops()
    nw.write_folder(Path("photos"), crops)
    nw.write_onnx(Path("m.onnx"))
    assert main(["lengths", "--model", "m.onnx", "--images", "photos", "--no-flip", "--json", "r.json", "--quiet"]) == 0
    (result,) = ffe.load_results("r.json")
    assert result.metrics["mean_length"] == pytest.approx(np.linalg.norm(nw.expected(crops), axis=1).mean(), rel=1e-4)
    assert result.settings["model"]["name"] == "m.onnx"


def test_a_gate_adds_its_rate_to_the_option_of_that_name():
    np.savez("e.npz", embs=np.eye(4) * [1, 2, 3, 4], names=list("abcd"))
    assert main(["lengths", "--embeddings", "e.npz", "--require", "length_at_1.0==4", "--quiet"]) == 0


def test_parts_that_were_given_other_options_do_not_merge():
    embeddings = {"embs": np.eye(4), "names": list("abcd")}
    for index in range(2):
        lengths.evaluate_lengths(embeddings=embeddings, scale=1 + index, shard=ffe.Shard(index, 2, "parts"))
    with pytest.raises(ffe.InputError, match="differ in scale"):
        ffe.merge_parts("parts")


def test_what_a_protocol_forgets_is_an_error():
    class Forgetful(Protocol):
        protocol_name = "forgetful"
        figure: str = option("The name of the figure.")
        metrics = (Metric("known", "Known", better="higher", headline=True),)

        def measure(self, run):
            run.metrics[self.figure] = 0.5

    with pytest.raises(TypeError, match="measures unknown without a Metric"):
        Forgetful(figure="unknown").evaluate()
    with pytest.raises(TypeError, match=r"must call run\.fingerprint"):
        Forgetful(figure="known").evaluate()
    with pytest.raises(TypeError, match="whether higher or lower is better"):
        Metric("figure", "Figure", headline=True)


def test_a_faulty_declaration_is_refused():
    with pytest.raises(TypeError, match=r"declare it with option\(\)"):

        class Plain(Protocol):
            constant: ClassVar[int] = 1
            limit: float = 0.2

    with pytest.raises(TypeError, match="cannot be called 'metrics'"):

        class Hiding(Protocol):
            metrics: str = option("The names of the figures.")

    for name in ("pairs", "lengths"):
        with pytest.raises(TypeError, match=f"named '{name}' already"):
            type("Rival", (Protocol,), {"__module__": __name__}, name=name)
    assert registry.find("lengths") is lengths.Lengths


def test_a_figure_is_found_however_its_rate_is_written():
    plain = Metric("tar_at_far_{far:rate}", "TAR at FAR {far}")
    catalogue = Catalogue([plain, Metric("far_group_{group}", "FAR of {group}"), Metric("far_group_all", "All")])
    found = catalogue["tar_at_far_0.00250"]
    assert (found.name, found.title) == ("tar_at_far_2.5e-3", "TAR at FAR 2.5e-3")
    assert catalogue.find("tar_at_far_1e-3_among_10") is None
    assert catalogue["far_group_{a} <b>"].title == "FAR of {a} <b>"
    assert catalogue["far_group_all"].title == "All"


def test_the_flags_cover_the_arguments_of_models():
    def arguments(loader):
        return inspect.signature(loader).parameters.keys() - {"model", "device", "threads"}

    assert {name.removeprefix("detector_") for name in DetectorFlags.options} == {"detector", *arguments(ffe.Detector)}
    own = RecogniserFlags.options.keys() - DetectorFlags.options.keys()
    switches = {"no_cache": "cache", "no_sample_check": "sample_check"}
    assert {switches.get(name, name) for name in own} | {"detector"} == arguments(ffe.Recogniser)
