"""What every registered protocol must do, whether it is built in or is someone's own."""

import ast
import hashlib
import inspect
import json
import pickle
import pydoc
import re
import shutil
import typing
from pathlib import Path

import numpy as np
import pytest

import fastfaceeval as ffe
import lengths
import made_up
import released
from fastfaceeval import registry
from fastfaceeval.cli import commands, main
from fastfaceeval.cli.flags import flags_of
from fastfaceeval.engine.declaration import declaration_named, headline
from fastfaceeval.engine.options import REQUIRED
from fastfaceeval.io.python_files import import_file

ROOT = Path(__file__).parents[1]
ages = import_file(str(ROOT / "examples/ages.py"))

FUNCTIONS = {entry.name: getattr(ffe, entry.function) for entry in registry.BUILT_IN}
FUNCTIONS |= {"ages": ages.evaluate_ages, "lengths": lengths.evaluate_lengths}
# A new protocol needs a line here. Its settings should not be the defaults.
SAMPLES = {
    "ijb": {"root": "IJBC", "embeddings": "IJBC.npz", "task": "both", "flip": False, "far": [0.01], "fpir": [0.1]},
    "pairs": {"protocol": "pairs.txt", "embeddings": "faces.npz", "threshold": 0.4, "groups": "groups.csv", "folds": 5},
    "scores": {"scores": "scores.csv", "dev": "worse.csv", "criterion": "min-hter", "far": [0.05]},
    "all_pairs": {"embeddings": "faces.npy", "labels": "labels.txt", "metric": "euclidean", "threshold": 5.0},
    "identify": {"probes": "probes.npz", "gallery": "gallery.npz", "distractors": "others.npy", "rank_by": "image"},
    "megaface": {
        "distractors": "mega/megaface",
        "probes": "mega/facescrub",
        "ending": "_model.bin",
        "lists": "mega/lists",
        "far": [0.025],
    },
    "wider": {"predictions": "boxes", "ground_truth": "truth", "breakdown": True, "iou": 0.4, "save_matches": "m.csv"},
    "fddb": {"predictions": "detections.txt", "ground_truth": "FDDB-folds", "sizes": "sizes.txt", "fp": [10, 40]},
    "blufr": {"config": "blufr_lfw_config.mat", "embeddings": "faces.npz", "far": [0.01], "fpir": [0.2]},
    "clusters": {"predictions": "predicted.meta", "labels": "truth.meta", "unlabelled": "skip"},
    "spoof": {"scores": "pad_test.csv", "dev": "pad_dev.csv", "criterion": "bpcer10"},
    "quality": {"protocol": "pairs.txt", "embeddings": "faces.npz", "quality": "quality.txt", "limit": 0.3},
    "conditions": {"protocol": "set.bin", "model": "model.onnx", "conditions": ["blur", "jpeg=5"], "pairs": 20},
    "audit": {"embeddings": "faces.npz", "against": "gallery.npz", "threshold": 0.6, "flip": False},
    "embed": {"images": "photos", "model": "model.onnx", "flip": False, "save_embeddings": "out.npz"},
    "check": {"protocol": "set.bin", "model": "model.onnx", "pairs": 20, "sheet": "sheet.png"},
    "ages": {"estimates": "ages.csv", "tolerance": 3.0},
    "lengths": {"embeddings": "faces.npz", "scale": 2.0, "save_mean": "mean.txt"},
}
every_protocol = pytest.mark.parametrize("name", SAMPLES)


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("contract")
    released.write_inputs(folder)
    rng = np.random.default_rng(0)
    rows = (f"s{row // 3},{20 + row % 50},{20 + row % 50 + rng.normal(0, 4):.1f}\n" for row in range(300))
    (folder / "ages.csv").write_text("subject,age,estimate\n" + "".join(rows))
    names = np.load(folder / "faces.npz")["names"]
    (folder / "quality.txt").write_text("".join(f"{name} {rng.random():.3f}\n" for name in names))
    made_up.write_all(folder, names)
    return folder


@pytest.fixture(autouse=True)
def _workspace(originals, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(originals, tmp_path / "work"))
    monkeypatch.setenv("FASTFACEEVAL_CACHE_MB", "0")


def options_of(name):
    return declaration_named(name).options


def command_name(name):
    return next((entry.command for entry in registry.BUILT_IN if entry.name == name), name)


def command(name, **changes):
    """Returns the command line that says what the sample's arguments say."""
    words = []
    for key, value in (SAMPLES[name] | changes).items():
        flag = flags_of(options_of(name)[key])[0]
        values = [] if isinstance(value, bool) else list(map(str, np.atleast_1d(value)))
        words += [flag, *values] if flag.startswith("-") else values
    return [command_name(name), *words, "--quiet"]


def call(name, **changes):
    answer = FUNCTIONS[name](**SAMPLES[name] | changes)
    return answer[0] if isinstance(answer, tuple) else answer


def without_timings(result):
    return result.to_dict() | {"timings": list(result.timings), "model_facts": list(result.model_facts)}


def sample_inputs(name):
    return {key: Path(value) for key, value in SAMPLES[name].items() if options_of(name)[key].is_input}


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_every_protocol_has_a_sample():
    assert set(registry.names()) == SAMPLES.keys()


@every_protocol
def test_the_command_equals_the_function(name):
    assert main([*command(name), "--out", "report"]) == 0
    (saved,) = ffe.load_results("report")
    assert without_timings(saved) == without_timings(call(name, analyse=True))


@every_protocol
def test_json_keeps_everything(name):
    result = call(name, analyse=True)
    Path("r.json").write_text(result.to_json())
    assert ffe.load_results("r.json")[0].to_dict() == json.loads(result.to_json())


@every_protocol
def test_every_option_is_recorded(name):
    result = call(name, analyse=True)
    for key, declared in options_of(name).items():
        if declared.role == "setting":
            assert result.settings[key] == SAMPLES[name].get(key, result.settings[key])
    for key, path in sample_inputs(name).items():
        record = result.inputs[declaration_named(name)(**SAMPLES[name]).input_name(key)]
        assert Path(record["path"]) == path
        if path.is_file():
            assert record["sha256"] == hashlib.sha256(path.read_bytes()).hexdigest()
    assert {"dataset", "device", "hardware", "threads"} <= result.settings.keys()
    assert ("model" in result.settings) == ("model" in SAMPLES[name])


@every_protocol
def test_every_option_is_explained(name, capsys):
    function = FUNCTIONS[name]
    assert inspect.signature(function).parameters.keys() == options_of(name).keys()
    with pytest.raises(SystemExit, match="0"):
        main([command_name(name), "--help"])
    printed = capsys.readouterr().out
    assert main(["reference", command_name(name)]) == main(["reference"]) == 0
    reference = capsys.readouterr().out
    documentation = pydoc.render_doc(function)
    for key, declared in options_of(name).items():
        assert re.fullmatch(r"[A-Z].{8,}\.", declared.help), key
        assert f"{key}: {declared.help}" in documentation
        assert f"`{key}`" in reference
        assert declared.annotation is not inspect.Parameter.empty
        assert declared.flags is None or all(flag in printed for flag in flags_of(declared) if flag[0] == "-")
    assert typing.get_type_hints(function).keys() == {*options_of(name), "return"}
    assert pickle.loads(pickle.dumps(function)) is function


@every_protocol
def test_a_report_has_every_figure_curve_and_plot(name, capsys):
    assert main([*command(name)[:-1], "--out", "report"]) == 0
    printed = capsys.readouterr().out
    (result,) = ffe.load_results("report")
    protocol = declaration_named(name)
    page = Path("report/report.html").read_text()
    for figure in headline(result):
        shown = protocol.catalogue[figure].show(result.metrics[figure])
        assert all(shown in text for text in (printed, page, Path("report/table.md").read_text()))
        assert (figure in result.intervals) == result.resolves(figure)
    assert all(f">{figure}" in page for figure in result.metrics)
    assert all(Path(f"report/{curve}.csv").exists() for curve in result.curves)
    drawn = {plot.name for plot in protocol.plots if plot.curve_of(result.curves)}
    assert {path.stem for path in Path("report").glob("*.pdf")} == drawn
    assert bool(drawn) == bool(protocol.plots)


@every_protocol
def test_compare(name):
    result = call(name, analyse=True)
    if not headline(result):
        with pytest.raises(ffe.InputError, match="no headline figures to compare"):
            ffe.compare([result, result])
        return
    Path("a.json").write_text(result.to_json())
    figure = next(iter(result.intervals))
    better = declaration_named(name).catalogue[figure].better
    document = json.loads(result.to_json())
    document["metrics"][figure] += 0.9 if better == "higher" else -0.9
    Path("b.json").write_text(json.dumps(document))
    gate = f"{figure}_difference_low>0" if better == "higher" else f"{figure}_difference_high<0"
    assert main(["compare", "a.json", "b.json", "--json", "c.json", "--require", gate]) == 0
    differences = ffe.load_results("c.json")[0].curves["differences"]
    verdicts = dict(zip(differences["metric"], differences["verdict"], strict=True))
    assert list(verdicts) == headline(result)
    assert verdicts.pop(figure) == "better"
    assert set(verdicts.values()) <= {"unclear", "unknown"}


@every_protocol
def test_gates_know_each_metric(name, capsys):
    result = call(name)
    catalogue = declaration_named(name).catalogue
    usable = {key: value for key, value in result.metrics.items() if np.isfinite(value) and result.resolves(key)}
    assert main([*command(name), *(f"--require={key}=={float(value)!r}" for key, value in usable.items())]) == 0
    if usable:
        assert main([*command(name), *(f"--require={key}>{float(value)!r}" for key, value in usable.items())]) == 1
        assert capsys.readouterr().err.count("not met") == len(usable)
    for key in usable:
        if catalogue[key].unit == "fraction":
            assert main([*command(name), f"--require={key}>=95"]) == 2
    assert main([*command(name), "--require=nothing>0"]) == 2


@every_protocol
def test_no_output_harms_an_input(name):
    before = contents()
    model = [Path(SAMPLES[name]["model"])] if "model" in SAMPLES[name] else []
    for path in (*sample_inputs(name).values(), *model):
        target = str(path / "new.npz" if path.is_dir() else path)
        assert main([*command(name), "--json", target]) == 2
        for key in (key for key, declared in options_of(name).items() if declared.role == "output"):
            assert main(command(name, **{key: target})) == 2
            with pytest.raises(ffe.InputError, match=r"is an input|data folder|saved as FILE"):
                call(name, **{key: target})
    assert contents() == before
    result = call(name)
    for folder in filter(Path.is_dir, sample_inputs(name).values()):
        with pytest.raises(ffe.InputError, match="data folder"):
            ffe.write_report(result, folder / "report")


@every_protocol
def test_bad_input_is_refused_in_the_callers_own_terms(name, capsys):
    for key in sample_inputs(name):
        assert main(command(name, **{key: "absent"})) == 2
        assert "absent" in capsys.readouterr().err
    faults = {"columns": "score=no such title", "threads": 0, "device": "tpu"}
    for key, declared in options_of(name).items():
        if declared.default is REQUIRED:
            faults[key] = None
        elif declared.choices:
            faults[key] = "nonsense"
        elif declared.is_rates:
            faults[key] = [1.5]
    for key, value in faults.items():
        with pytest.raises(ffe.InputError, match=key) as raised:
            call(name, **{key: value})
        assert "--" not in str(raised.value)
    assert main(command(name, columns="score=no such title")) == 2
    assert "--columns" in capsys.readouterr().err
    with pytest.raises(TypeError, match=rf"{FUNCTIONS[name].__name__}\(\) got an unexpected keyword argument 'typo'"):
        call(name, typo=1)


@pytest.mark.parametrize("name", [name for name in SAMPLES if declaration_named(name).splits_into_parts])
def test_parts_merge_into_the_single_run(name):
    unwritten = {key: None for key, declared in options_of(name).items() if declared.is_output}
    for index in range(3):
        assert call(name, shard=ffe.Shard(index, 3, "parts"), **unwritten) is None
    merged, single = ffe.merge_parts("parts", analyse=True), call(name, analyse=True)
    assert (merged.metrics, merged.intervals, merged.notes) == (single.metrics, single.intervals, single.notes)
    assert merged.settings == single.settings | {"shards": 3}
    assert merged.inputs == single.inputs


def test_no_name_of_a_protocol_or_metric_is_in_generic_code():
    package = ROOT / "python/fastfaceeval"
    generic = [*package.glob("report/*.py"), *(package / f"cli/{one}.py" for one in ("evaluate", "flags", "delivery"))]
    declarations = [declaration_named(name) for name in (*SAMPLES, "compare")]
    for path in generic:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                assert node.value not in (*commands.summaries(), *SAMPLES), (path.name, node.value)
                assert not any(one.catalogue.find(node.value) for one in declarations), (path.name, node.value)
