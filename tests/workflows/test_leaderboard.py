"""`table`, and `compare` on the benchmarks that results share."""

import csv
import io
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import fastfaceeval as ffe
from fastfaceeval.cli import main
from fastfaceeval.workflows import differences

NOISE = {"best": 0.8, "close": 0.805, "poor": 2.0}
AWKWARD = r"a_b & 50% #1 {x} ~^\ <b>|$ [y] é"


def result(model, benchmark):
    rng = np.random.default_rng(len(benchmark))
    same = np.arange(600 + 20 * len(benchmark)) % 2 == 0
    people = rng.standard_normal((len(same), 2, 16))
    people[same, 1] = people[same, 0]
    embeddings = people.reshape(-1, 16) + NOISE[model] * rng.standard_normal((2 * len(same), 16))
    found = ffe.evaluate_pairs(same, embeddings, analyse=True)
    return replace(found, settings=found.settings | {"dataset": benchmark})


@pytest.fixture(scope="module")
def results():
    found = {model: [result(model, "one"), result(model, "second")] for model in NOISE}
    return found | {"poor": found["poor"][:1]}


@pytest.fixture
def saved(results, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for model, own in results.items():
        ffe.write_report(own, model)


def test_figures_marks_and_means(results):
    rows = {row["model"]: row for row in csv.DictReader(io.StringIO(ffe.table(results).format("csv")))}
    accuracies = {model: [one.metrics["accuracy"] for one in own] for model, own in results.items()}
    assert {model: float(row["one/accuracy"]) for model, row in rows.items()} == {
        model: values[0] for model, values in accuracies.items()
    }
    assert float(rows["best"]["mean"]) == pytest.approx(np.mean(accuracies["best"]))
    assert rows["poor"]["mean"] == rows["poor"]["second/accuracy"] == rows["poor"]["one/accuracy mark"] == ""
    assert {rows[model]["one/accuracy mark"] for model in ("best", "close")} == {"best", "level"}
    assert rows["best"]["dimensions"] == "16"


def test_markdown(results):
    lines = ffe.table(results).format("markdown").splitlines()
    top = max(own[0].metrics["accuracy"] for own in results.values())
    assert f"**{100 * top:.2f}**" in "".join(lines[2:4])
    assert lines[4].count("\N{EN DASH}") == 2


def test_a_lower_figure_can_be_the_best(results):
    (column, *_) = ffe.table(results, metrics="eer").columns
    assert column.entries["poor"].standing == ""
    assert min(column.entries.values()).standing == "best"


def test_the_command(saved, capsys):
    assert main(["table", *NOISE, "--metric", "auc", "--out", "all"]) == 0
    printed = capsys.readouterr().out
    assert [line.split()[0] for line in printed.splitlines() if line.startswith(tuple(NOISE))] == list(NOISE)
    assert "AUC" in printed
    assert Path("all/table.txt").read_text().strip() in printed
    assert ffe.table("all", metrics="auc").format() in printed
    assert main(["table", "best", "--metric", "acuracy"]) == 2
    assert "accuracy" in capsys.readouterr().err


def test_a_result_of_the_first_release():
    old = Path(__file__).parents[1] / "stored/result-1.json"
    assert ffe.table(old).columns


def test_different_data_never_share_a_column(results):
    other = replace(results["close"][1], settings=results["best"][0].settings)
    board = ffe.table({"a": results["best"][0], "b": other})
    assert [list(column.entries) for column in board.columns[:2]] == [["a"], ["b"]]


def with_settings(result, **settings):
    return replace(result, settings=result.settings | settings)


def test_two_models_of_one_name_keep_their_own_rows(results):
    first, second = (
        with_settings(result, model_name="model", model={"sha256": digest, "name": "model.onnx"})
        for result, digest in zip(results["best"], "12", strict=True)
    )
    board = ffe.table([first, second])
    assert board.rows == ["model (A)", "model (B)"]
    assert [column.benchmark for column in board.columns] == ["one", "second"]


def test_files_of_one_folder_are_not_paired_by_their_order(results, tmp_path):
    for model in ("best", "close"):
        ffe.write_report(results[model], tmp_path / "all" / model)
    board = ffe.table(tmp_path / "all")
    assert board.rows == ["all, best", "all, close"]
    assert board.columns[-1].entries["all, close"] == ffe.table(results).columns[-1].entries["close"]
    unnamed = ffe.table({"a": [*results["best"], *results["close"]]})
    assert (len(unnamed.rows), [column.benchmark for column in unnamed.columns]) == (4, ["one", "second"])


def test_an_ablation_has_its_rows_on_every_benchmark(results):
    flipped = [with_settings(one, flip=True) for one in results["best"]]
    board = ffe.table({"a": [*flipped, with_settings(results["close"][0], flip=False)]})
    assert board.rows == ["a, flip summed", "a, no flip"]
    assert list(board.columns[-1].entries) == ["a, flip summed"]


def test_names_stay_text(saved):
    assert main(["table", "best", "close", "--names", AWKWARD, "=1+1", "--out", "all"]) == 0
    assert "<b>|" not in Path("all/report.html").read_text()
    assert r"\|" in Path("all/table.md").read_text()
    assert "\n=1+1" not in Path("all/table.csv").read_text()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles(results, tmp_path):
    table = ffe.table({AWKWARD: results["best"], "[b]": results["close"], "*c": results["poor"]}).format("latex")
    assert table.count(r"\begin{tabular}") == 1
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{preamble}\n{table}\n\\end{{document}}\n")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-600:]


def test_compare_takes_the_shared_benchmarks_and_names_them(saved, capsys):
    assert main(["compare", "best", "poor"]) == 0
    printed = capsys.readouterr().out
    assert "second is left out" in printed
    assert any(line.startswith("one: ") for line in printed.splitlines())
    assert len(ffe.compare(["best", "close"])) == 2


def test_draws_that_are_infinite_in_both_results_are_passed_over():
    own, theirs = np.random.default_rng(0).normal(0, 0.01, (2, 1, 1000)).astype(np.float32)
    expected = differences._interval(0.1, own[:, 3:], theirs[:, 3:], None)
    own[:, :3] = theirs[:, :3] = np.inf
    assert differences._interval(0.1, own, theirs, None) == expected
