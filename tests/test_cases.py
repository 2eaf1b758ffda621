"""Inputs as users bring them. Each folder in cases/ has a case.json with these keys:

run      the arguments, typed inside that folder
metrics  what a run must give; without it, the run must stop
stop     a pattern; a refusal is right if its message matches, even where there are metrics
keeps    files that must be unchanged afterwards
"""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from fastfaceeval.cli import main

CASES = sorted(path.parent for path in Path(__file__).with_name("cases").glob("*/case.json"))


@pytest.mark.parametrize("source", CASES, ids=lambda path: path.name)
def test_case(source, tmp_path, monkeypatch, capsys):
    case = json.loads((source / "case.json").read_text())
    monkeypatch.chdir(shutil.copytree(source, tmp_path / "case"))
    status = main([*shlex.split(case["run"]), "--json", "-", "--quiet"])
    printed, message = capsys.readouterr()
    for name in case.get("keeps", ()):
        assert Path(name).read_bytes() == (source / name).read_bytes()
    if status:
        assert status == 2
        assert re.search(case["stop"], message, re.IGNORECASE), message
    else:
        metrics = json.loads(printed)["metrics"]
        assert {key: metrics[key] for key in case["metrics"]} == pytest.approx(case["metrics"], abs=1e-5)
