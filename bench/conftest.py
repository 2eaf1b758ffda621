import os
import statistics
import time
from pathlib import Path

import pytest

from fastfaceeval import synthetic

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # for the rivals too

SHAPES = {
    "IJBB": synthetic.Shape(subjects=1845, probes=10_270, images=227_630, impostors=8_000_000, dim=512),
    "IJBC": synthetic.Shape(subjects=3531, probes=19_593, images=469_375, impostors=15_638_932, dim=512),
}
ROWS = []


def pytest_addoption(parser):
    parser.addoption("--releases", type=Path, help="a folder with IJBB, IJBC and their *_embeddings.npz")
    parser.addoption("--mobilefacenet", type=Path, help="a trained ONNX file that scales its input, for random weights")
    parser.addoption(
        "--fddb-program", type=Path, help="FDDB's official program, built to take sizes.txt for the photos"
    )
    parser.addoption("--photos", type=int, default=40_000, help="how many photos stand for IJB's on a GPU")


@pytest.fixture(scope="session")
def release(request, tmp_path_factory):
    """release(name) gives the folder and embeddings file of a full-size release."""
    given, made = request.config.getoption("--releases"), {}

    def find(name):
        if given:
            return given / name, given / f"{name}_embeddings.npz"
        if name not in made:
            made[name] = synthetic.write_release(tmp_path_factory.mktemp(name), SHAPES[name], name=name)
            os.sync()
        return made[name]

    yield find
    for _, embeddings in made.values():
        embeddings.unlink()


@pytest.fixture
def race(benchmark, request):
    """Times us and a rival in alternate rounds, so that both meet the same noise, and returns both answers.

    Work of minutes takes `rounds=0`: one timed round, with no warm-up.
    """

    def run(ours, rival, target, rounds=9, rest=0.0):
        answers, rival_times = [ours(), rival()] if rounds else [None, None], []

        def time_rival():
            time.sleep(rest)
            start = time.perf_counter()
            answers[1] = rival()
            rival_times.append(time.perf_counter() - start)
            time.sleep(rest)

        answers[0] = benchmark.pedantic(ours, setup=time_rival, rounds=rounds or 1)
        if benchmark.stats:
            ours_median, rival_median = benchmark.stats.stats.median, statistics.median(rival_times)
            benchmark.extra_info.update(rival_median=rival_median, ratio=rival_median / ours_median, target=target)
            ROWS.append(
                (
                    request.node.name.removeprefix("test_"),
                    ours_median,
                    rival_median,
                    min(rival_times) / benchmark.stats.stats.min,
                    target,
                )
            )
        return answers

    return run


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(f"{'medians':52}{'ours, ms':>10}{'rival, ms':>11}{'ratio':>8}{'of minima':>11}  target")
    for name, ours, rival, of_minima, target in ROWS:
        verdict = "" if target is None else f"  {target:.3g}" + "  SHORT" * (rival / ours < target)
        terminalreporter.write_line(
            f"{name:52}{1e3 * ours:10.2f}{1e3 * rival:11.2f}{rival / ours:8.2f}{of_minima:11.2f}{verdict}"
        )
    for report in terminalreporter.stats.get("passed", []):
        for name, value in report.user_properties:
            terminalreporter.write_line(f"{name}: {value}")
