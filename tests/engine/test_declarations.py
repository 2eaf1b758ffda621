"""Someone else's protocol, and the mistakes that a declaration can hold."""

import hashlib
import inspect
import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pytest

import fastfaceeval as ffe
import lengths
import networks as nw
from fastfaceeval import registry
from fastfaceeval.cli import main
from fastfaceeval.engine.metric import Catalogue
from fastfaceeval.engine.model_options import DetectorFlags, RecogniserFlags
from fastfaceeval.extend import (
    Metric,
    PathLike,
    Plot,
    Protocol,
    Rates,
    Sharded,
    Work,
    measure_means,
    measure_weighted,
    option,
)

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


def test_parts_of_other_files_or_other_code_are_not_reused():
    Path("mine.py").write_text(Path(lengths.__file__).read_text().replace('name="lengths"', 'name="mine"'))
    command = ["--plugin", "mine.py", "mine", "--embeddings", "e.npz", "--shard", "all/2", "--parts", "parts"]
    np.savez("e.npz", embs=np.eye(4), names=list("abcd"))
    assert program(*command).returncode == program(*command).returncode == 0
    assert program(*command[:5], "--json", "mine.py").returncode == 2
    kept = Path("e.npz").read_bytes()
    np.savez("e.npz", embs=2 * np.eye(4), names=list("abcd"))
    assert "other data or options" in program(*command).stderr
    Path("e.npz").write_bytes(kept)
    Path("mine.py").write_text(Path("mine.py").read_text().replace("self.scale *", "2 *"))
    assert "other data or options" in program(*command).stderr
    assert "has changed since the parts were made" in program("--plugin", "mine.py", "merge", "parts").stderr


def test_parts_of_another_model_are_not_reused():
    def run(factor):
        model = ffe.Recogniser(lambda batch: factor * nw.forward(batch), size=16, sample_check=False)
        return lengths.evaluate_lengths(model=model, images=nw.crops(), shard=ffe.Shard(None, 2, "parts"))

    assert run(1).metrics == run(1).metrics
    with pytest.raises(ffe.InputError, match="other data or options"):
        run(5)


def test_parts_without_an_optional_input_are_not_reused():
    class Counting(Sharded):
        protocol_name = "counting"
        more: PathLike | None = option("Another file.", default=None, role="input")

        def prepare(self, run):
            return Work(lambda index, total: {"count": np.array([bool(self.more)])})

        @classmethod
        def finish(cls, run, parts):
            run.counts["files"] = int(parts[0]["count"][0])

    assert Counting(shard=ffe.Shard(None, 1, "parts")).evaluate()[0].counts == {"files": 0}
    with pytest.raises(ffe.InputError, match="other data or options"):
        Counting(more="good.csv", shard=ffe.Shard(None, 1, "parts")).evaluate()


def test_rows_need_no_names_and_are_never_half_precision():
    result = lengths.evaluate_lengths(embeddings=np.full((2, 16), 200, np.float16))
    assert result.metrics["mean_length"] == 800


@pytest.mark.parametrize(("missing", "mean"), [("skip", 3), ("reject", 2)])
def test_a_source_counts_its_failures(missing, mean):
    result = lengths.evaluate_lengths(embeddings={"embs": np.diag([2, 0, 4]), "names": list("abc")}, missing=missing)
    assert (result.metrics["mean_length"], result.counts["failures_to_acquire"]) == (mean, 1)


class Trial(Protocol):
    """Measures whatever it is told to."""

    protocol_name = "trial"
    act: object = option("What to do to the run.", role="runtime")
    apcer: Rates = option("The target rates.", default=[0.01, 0.5])
    files: Sequence[PathLike] | None = option("Some files.", default=None, role="input")
    metrics = (
        Metric("known", "Known", better="higher", headline=True),
        Metric("share_of_{kind}", "Share of {kind}", trials=("{kind}_attacks",)),
        Metric("bpcer_at_apcer_{apcer:rate}", "BPCER at APCER {apcer}"),
    )
    plots = (Plot("line", x="x", y="y"),)

    def measure(self, run):
        run.metrics["known"] = np.float32(0.5)
        run.curves["line"] = {"x": [1, 2], "y": [3, 4]}
        run.fingerprint(labels=[0, 1])
        self.act(run)


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda run: run.metrics.update(unknown=0.5), "measures unknown without a Metric"),
        (lambda run: run.metrics.update(known=90), "known is 90, but is declared as a fraction"),
        (lambda run: measure_means(run, [1, 2], {"known": [-3, 0]}), "known is -1.5, but"),
        (lambda run: run.metrics.update(known=None), "known must be a number"),
        (lambda run: run.metrics.clear(), "none of its headline metrics"),
        (lambda run: run.metrics.update(share_of_print=0), "the count 'print_attacks'"),
        (lambda run: run.metrics.update({"bpcer_at_apcer_1e-2": 0}), "must call run.check_resolution"),
        (lambda run: run.data.clear(), "must call run.fingerprint"),
        (lambda run: run.curves.clear(), "has no curve of that name"),
        (lambda run: run.curves["line"].pop("y"), "needs x and y"),
        (lambda run: run.curves["line"].update(y=[1]), "flat columns of one length"),
        (lambda run: run.curves.update({"a/b": {"x": [1]}}), "needs another name"),
        (lambda run: setattr(run, "curve", {}), "no attribute 'curve'"),
        (lambda run: measure_means(run, [1, 2], {"known": [1]}), "a value for each of the 2 trials"),
    ],
)
def test_what_a_protocol_forgets_is_an_error(act, message):
    with pytest.raises(TypeError, match=message):
        Trial(act=act, analyse=True).evaluate()


def test_rates_that_the_data_cannot_resolve_are_marked():
    def act(run):
        measure_means(run, range(60), dict.fromkeys(["bpcer_at_apcer_1e-2", "bpcer_at_apcer_5e-1"], np.arange(60) % 2))
        run.check_resolution("apcer", 50)

    (result,) = Trial(act=act, analyse=True).evaluate()
    assert list(result.intervals) == list(result.draws) == ["bpcer_at_apcer_5e-1"]
    assert [result.resolves(name) for name in result.metrics] == [True, False, True]


def test_each_file_of_a_list_is_recorded():
    (result,) = Trial(act=id, files=["good.csv", "poor.csv"], analyse=True).evaluate()
    assert result.inputs["files_2"]["sha256"] == hashlib.sha256(Path("poor.csv").read_bytes()).hexdigest()
    assert "poor.csv" in Trial(act=id, files=["good.csv", "poor.csv"]).input_files()


def test_weighted_figures_meet_the_draws_of_means():
    people, values = np.arange(300) // 3, np.random.default_rng(0).random(300)
    ways = (
        lambda run: measure_means(run, people, {"known": values}),
        lambda run: measure_weighted(run, people, lambda weights: {"known": np.average(values, weights=weights)}),
    )
    means, weighted = (Trial(act=act, analyse=True).evaluate()[0] for act in ways)
    np.testing.assert_allclose(means.draws["known"], weighted.draws["known"], atol=1e-6)
    assert means.intervals["known"] == pytest.approx(weighted.intervals["known"])


def test_a_draw_may_leave_a_class_empty():
    values = np.arange(100) % 2

    def act(run):
        measure_weighted(run, range(100), lambda weights: {"known": np.average(values[:3], weights=weights[:3])})

    low, high = Trial(act=act, analyse=True).evaluate()[0].intervals["known"]
    assert low < 1 / 3 < high


def test_odd_values_that_the_functions_take():
    result = ffe.evaluate_pairs(np.arange(40) % 2, np.random.default_rng(0).random((80, 8)), far=-0.0, pca=None)
    assert ("tar_at_far_0" in result.metrics, result.settings["pca"]) == (True, 0)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"limit": 0.2}, r"declare it with option\(\)"),
        ({"metrics": option("The names of the figures.")}, "cannot be called 'metrics'"),
        ({"model": option("The name of the model.")}, "its own setting 'model'"),
        ({"file": option("Where to write it.", role="output")}, "must define save"),
        ({"first": option("The first of two.", needs="secnod")}, "which is no option"),
    ],
)
def test_a_faulty_option_is_refused(members, message):
    with pytest.raises(TypeError, match=message):
        type("Faulty", (Protocol,), members | {"__annotations__": dict.fromkeys(members, str)}, name="faulty")
    assert "faulty" not in registry.names()


@pytest.mark.parametrize(
    ("members", "name", "message"),
    [
        ({"plots": Plot("line")}, "faulty", "is a comma missing"),
        ({"plot": (Plot("line"),)}, "faulty", "it is `plots`"),
        ({"metrics": (Metric("a", "A"), Metric("a", "B"))}, "faulty", "two metrics are called a"),
        ({}, "pairs", "named 'pairs' already"),
        ({}, "lengths", "named 'lengths' already"),
    ],
)
def test_a_faulty_declaration_is_refused(members, name, message):
    with pytest.raises(TypeError, match=message):
        type("Faulty", (Protocol,), members | {"__module__": __name__}, name=name)
    assert registry.find("lengths") is lengths.Lengths


def test_a_faulty_metric_is_refused():
    with pytest.raises(TypeError, match="whether higher or lower is better"):
        Metric("figure", "Figure", headline=True)
    with pytest.raises(TypeError, match="not in the name"):
        Metric("rank_{rank:d}", "Rank {rnak}")


def test_text_is_no_switch_and_no_number():
    for options in ({"flip": "no"}, {"threshold": "0.4"}):
        with pytest.raises(ffe.InputError, match=f"{next(iter(options))} must be"):
            ffe.evaluate_pairs([0, 1], np.eye(4), **options)


def test_a_comparison_notes_other_settings():
    np.savez("e.npz", embs=np.eye(4), names=list("abcd"))
    first, second = (lengths.evaluate_lengths(embeddings="e.npz", scale=scale) for scale in (1, 2))
    assert "differ in scale (1.0, 2.0)" in ffe.compare([first, second])[0].notes[0]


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
    shared = {"detector", "dtype"}
    switches = {"no_cache": "cache", "no_sample_check": "sample_check", "no_winograd": "winograd"}
    assert {switches.get(name, name) for name in own} | shared == arguments(ffe.Recogniser)
