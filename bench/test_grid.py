"""Every feature, through each way to call it, at a hundredth of its usual size, that size and ten times it."""

import os
import shutil
import statistics
import subprocess
import sys
import time

import pytest

import features


def run(name, way):
    """Seconds, peak MB and the answer."""
    start = time.perf_counter()
    printed = subprocess.check_output([sys.executable, features.__file__, name, way], text=True)
    whole = time.perf_counter() - start
    seconds, megabytes, answer = (None if word == "None" else float(word) for word in printed.split()[-3:])
    return seconds or whole, megabytes, answer


@pytest.mark.parametrize("scale", [0.01, 1, 10])
@pytest.mark.parametrize("name", features.FEATURES)
def test_grid(tmp_path, monkeypatch, record_property, name, scale):
    monkeypatch.chdir(tmp_path)
    feature, cells = features.FEATURES[name], []
    feature.write(scale)
    os.sync()
    for ways in (["command", "script"] * bool(feature.command), ["api", "compat", "rival"]):
        ways = [way for way in ways if getattr(feature, "rival" if way == "script" else way, None)]
        rounds, start = [], time.perf_counter()
        while len(rounds) < (9 if "command" in ways else 3) and time.perf_counter() - start < 4:
            rounds.append([run(name, way) for way in ways])
        seconds = [statistics.median(one[at][0] for one in rounds) for at in range(len(ways))]
        for way, taken, (_, megabytes, answer) in zip(ways, seconds, rounds[0], strict=True):
            ratio = f" {seconds[-1] / taken:.1f}x" * bool(feature.rival and way != ways[-1])
            cells.append(f"{way} {1e3 * taken:,.{1 if taken < 0.1 else 0}f} ms {megabytes:.0f} MB{ratio}")
            assert answer is None or answer == pytest.approx(rounds[0][-1][2], abs=2e-4)
    record_property(f"{name} x {scale}", " | ".join(cells))
    shutil.rmtree(tmp_path)
