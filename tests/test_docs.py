import re
from pathlib import Path

import pytest

import fastfaceeval as ffe
import scenes as sc

ROOT = Path(__file__).parents[1]


def run_blocks(page, names):
    for block in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL):
        exec(block, names)


@pytest.mark.parametrize("page", ["README.md", "docs/api.md"])
def test_examples_run(page, capsys):
    run_blocks(page, {})
    assert all(float(word) >= 0 for word in capsys.readouterr().out.split() or ["nothing printed"])


def test_validation_loop(scenes, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(sc.write_mats(tmp_path / "ground_truth", scenes).parent)
    batches = [([name], [sc.corners(rows)], [rows[:, 4]]) for name, rows in scenes.predictions.items()]
    run_blocks("docs/detection.md", {"ffe": ffe, "validation_batches": batches})
    assert float(capsys.readouterr().out) == pytest.approx(sc.area(sc.curve(scenes, 2)))


def test_compat_imports():
    lines = re.findall(r"`(from fastfaceeval\.compat[^`]*)`", (ROOT / "docs/compat.md").read_text())
    names = {}
    exec("\n".join(lines), names)
    assert {"verification", "evaluate_utils", "lfw", "LFWEvaluator", "roc_curve", "evaluation"} <= names.keys()
