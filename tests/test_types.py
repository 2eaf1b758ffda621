"""A user's type checker sees each function's real arguments."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from fastfaceeval import registry

CALLS = """\
import numpy as np
import fastfaceeval as ffe
ffe.evaluate_pairs("pairs.txt", np.eye(4), far=[0.1], model=None).metrics["accuracy"] + 1
ffe.ablate_ijb("IJBC", {"embs": np.eye(4)}, far=0.1)[0].settings
ffe.evaluate_pairs("pairs.txt", treshold=0.4)
ffe.evaluate_pairs("pairs.txt", threshold="high")
ffe.evaluate_pairs()
ffe.evaluate_pairs("pairs.txt", "faces.npz", "exact")
"""


def test_mypy(tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "use.py").write_text(CALLS + "".join(f"ffe.{entry.function}\n" for entry in registry.BUILT_IN))
    environment = os.environ | {"MYPYPATH": str(Path(__file__).parents[1] / "python")}
    # As for an installed package, only the signatures are read.
    (tmp_path / "mypy.ini").write_text("[mypy]\n[mypy-fastfaceeval.*]\nignore_errors = True\n")
    command = [sys.executable, "-m", "mypy", "--strict", "use.py"]
    printed = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=environment).stdout
    assert [line.split(":")[1] for line in printed.splitlines() if ": error:" in line] == ["5", "6", "7", "8"], printed
