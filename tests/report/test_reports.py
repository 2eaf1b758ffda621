"""Report folders, formats, gates and comparisons, through the command line."""

import csv
import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import fastfaceeval as ffe
import networks as nw
from fastfaceeval.cli import main

HOSTILE = [
    "<script>alert(1)</script>",
    '"><img src=x onerror=alert(1)>',
    r"$\frac{$ 5%_&#",
    "=1+1",
    "[red]\x1b[2J",
    "a|b*c*",
]


@pytest.fixture(autouse=True)
def _inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_scores(path, noise=0.0, seed=0, groups=("g", "h")):
    rng, labels = np.random.default_rng(0), np.arange(6000) // len(groups) % 2
    scores = 0.35 * labels + rng.normal(0, 0.1, 6000) + np.random.default_rng(seed + 1).normal(0, noise, 6000)
    with open(path, "w", newline="") as file:
        names = [groups[at % len(groups)] for at in range(6000)]
        csv.writer(file).writerows(
            [["image_a", "image_b", "group", "label", "score"], *zip(names, names, names, labels, scores, strict=True)]
        )
    return str(path)


def test_the_folder():
    assert main(["scores", write_scores("a.csv"), "--out", "r", "--quiet"]) == 0
    figures = {
        f"{name}.{suffix}"
        for name in ("roc", "det", "rates", "distribution", "angle_distribution")
        for suffix in ("png", "pdf")
    }
    assert figures | {"report.html", "roc.csv", "groups.csv", "table.md", "table.tex", "worst_impostor.csv"} <= set(
        os.listdir("r")
    )
    (result,) = ffe.load_results("r")
    assert result.to_dict() == json.loads(Path("r/result.json").read_text())
    with open("r/roc.csv") as file:
        assert [float(row["tar"]) for row in csv.DictReader(file)] == result.curves["roc"]["tar"].tolist()
    page = Path("r/report.html").read_text()
    assert page.index("TAR at FAR 1e-4*") < page.index("<figure") < page.index(result.inputs["scores"]["sha256"])
    assert "FAR 1e-4{*}" in Path("r/table.tex").read_text()
    with open("r/table.csv") as file:
        resolved = {row["metric"]: row["resolved"] for row in csv.DictReader(file)}
    assert (resolved["tar_at_far_1e-4"], resolved["tar_at_far_1e-3"]) == ("False", "True")


def test_a_report_never_replaces_an_input(capsys):
    assert main(["scores", write_scores("roc.csv"), "--out", "."]) == 2
    assert "is an input" in capsys.readouterr().err


def test_a_thinned_curve_looks_the_same():
    rng = np.random.default_rng(0)
    sides = {"genuine": rng.normal(3, 1, 300_000), "impostor": rng.normal(0, 1, 1_000_000)}
    thin, whole = ffe.evaluate_scores(**sides, analyse=True).curves["roc"], ffe.roc(**sides).points()
    drawn = np.append(0, thin["tar"])[np.searchsorted(thin["far"], whole["far"], "right")]
    assert len(thin["far"]) <= 2000
    assert (whole["tar"] - drawn).max() < 1e-3


@pytest.fixture
def hostile_report():
    assert main(["scores", write_scores("$x^$ <b>_.csv", groups=HOSTILE), "--threshold", "0.17", "--out", "r"]) == 0
    return Path("r").resolve()


def test_names_stay_text(capsys, hostile_report):
    assert "\x1b" not in "".join(capsys.readouterr())
    assert not any(
        text in (hostile_report / "report.html").read_text() for text in ("<script", "<img src=x", "<b>_", "\x1b")
    )
    assert r"\$\textbackslash{}frac\{\$ 5\%\_\&\#" in (hostile_report / "table.tex").read_text()
    assert all(text in (hostile_report / "table.md").read_text() for text in (r"\<script\>", r"a\|b\*c\*", r"\$\\frac"))
    for path in hostile_report.glob("*.csv"):
        with open(path) as file:
            assert not any(cell.startswith("=") for row in csv.reader(file) for cell in row)
    assert sorted(ffe.load_results(hostile_report)[0].curves["groups"]["group"]) == sorted(HOSTILE)


def test_in_a_browser(hostile_report):
    browser, driver_path = shutil.which("chromium"), shutil.which("chromedriver")
    if not (browser and driver_path):
        (pytest.fail if os.environ.get("FASTFACEEVAL_REQUIRE_BROWSER") else pytest.skip)(
            "needs chromium and chromedriver"
        )
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = browser
    for flag in ["headless", "disable-gpu", "disable-background-networking", "disable-component-update"] + [
        "no-sandbox"
    ] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver_path)) as driver:
        driver.get((hostile_report / "report.html").as_uri())
        ask = driver.execute_script
        for width in (1300, 360):
            driver.execute_cdp_cmd(
                "Emulation.setDeviceMetricsOverride",
                {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False},
            )
            assert ask("return document.documentElement.scrollWidth") <= width
            assert ask("return document.querySelector('.card').getBoundingClientRect().bottom") < 400
        assert ask("return [...document.images].map(image => image.naturalWidth > 500)") == [True] * 5
        assert ask("return [document.scripts.length, performance.getEntriesByType('resource').length]") == [0, 0]
        assert HOSTILE[0] in ask("return document.body.innerText")


def test_faces_appear_only_on_request(tmp_path):
    nw.write_pairs(tmp_path / "pairs.txt", nw.write_folder(tmp_path / "photos", nw.crops()))
    nw.write_bin(tmp_path / "set.bin", nw.crops())
    model = ["--model", str(nw.write_onnx(tmp_path / "m.onnx")), "--out", "r"]
    for arguments in (
        "pairs.txt --images photos",
        "pairs.txt --images photos --thumbnails photos",
        "set.bin --thumbnails set.bin",
    ):
        assert main(["pairs", *arguments.split(), *model]) == 0
        assert Path("r/report.html").read_text().count("image/jpeg") == 80 * ("thumb" in arguments)
    nw.write_bin(tmp_path / "other.bin", 255 - nw.crops())
    for protocols, status, count in (("set.bin other.bin", 0, 80), ("other.bin", 2, 0)):
        assert (
            main(["pairs", *protocols.split(), "--thumbnails", "set.bin", *model, "--require=mean_accuracy>0.5"])
            == status
        )
        assert Path("r/report.html").read_text().count("image/jpeg") == count


def test_a_new_report_clears_the_last_ones_files_and_no_others():
    assert main(["scores", write_scores("a.csv"), "--out", "r"]) == 0
    Path("r/cmc.csv").write_text("mine")
    assert main(["scores", "a.csv", "--group", "g", "--out", "r"]) == 0
    assert (Path("r/groups.csv").exists(), Path("r/cmc.csv").exists()) == (False, True)


def test_three_changed_pairs_are_no_verdict():
    labels, scores = np.arange(300) % 2, np.arange(300) % 2 + np.arange(300) / 1e4
    worse = np.where(np.isin(np.arange(300), [1, 3, 5]), 0.0, scores)
    (result,) = ffe.compare(
        [ffe.evaluate_scores(one, labels, threshold=cut, analyse=None) for one, cut in ((scores, 0.5), (worse, 0.6))]
    )
    assert result.metrics["accuracy_at_threshold_difference_high"] >= 0
    assert result.metrics["far_difference_high"] == 0.02
    assert "0.5, 0.6" in result.notes[0]


def test_ablations_are_compared_setting_by_setting(release):
    for name in "ab":
        assert (
            main(["ijb", str(release[0]), "--embeddings", str(release[1]), "--ablate", "--json", f"{name}.json"]) == 0
        )
    results = ffe.compare(["a.json", "b.json"])
    assert [set(one.curves["differences"]["difference"]) for one in results] == [{0}] * 8
    assert ffe.compare(["a.json"])[0].settings["results"][:2] == ["N0D0F0", "N0D0F1"]


@pytest.mark.parametrize(
    ("form", "text"), [("markdown", "| AUC "), ("csv", "a.csv,auc,0.99"), ("latex", r"\begin{tabular}")]
)
def test_formats(capsys, form, text):
    assert main(["scores", write_scores("a.csv"), "--format", form]) == 0
    assert text in capsys.readouterr().out


@pytest.mark.parametrize(
    ("tests", "status", "message"),
    [
        (["auc>=0.9", "eer < 10%", "tar_at_far_0.02>0.5", "garbe<=1"], 0, ""),
        (["auc>=0.9", "eer<0.001"], 1, "not met: eer<0.001: it is 0.0"),
        (["tar_at_far_1e-5>=0"], 1, "too few trials"),
        (["far_group_g<5e-4"], 1, "too few trials"),
        (["frr_group_g<=0.9", "far_group_g<1e-2"], 0, ""),
        (["auc>=1", "acu>=0.5"], 2, "no metric 'acu'; the nearest are auc"),
    ],
)
def test_gates(capsys, tests, status, message):
    assert (
        main(["scores", write_scores("a.csv"), "--json", "a.json", *(f"--require={test}" for test in tests)]) == status
    )
    assert message in capsys.readouterr().err
    assert Path("a.json").exists()


@pytest.mark.parametrize("test", ["auc", "eer<2"])
def test_a_gate_that_is_no_condition_stops_at_once(test, capsys):
    assert main(["scores", "absent.csv", "--require", test]) == 2
    assert "--require" in capsys.readouterr().err


def test_compare_pairs_the_draws(capsys):
    for name, noise in (("a", 0), ("worse", 0.04), ("alike", 0.0005)):
        assert main(["scores", write_scores(f"{name}.csv", noise), "--json", f"{name}.json", "--quiet"]) == 0
    assert main(["compare", "a.json", "worse.json", "alike.csv", "--out", "r"]) == 0
    text = capsys.readouterr().out
    assert "a beats worse" in text
    assert "No clear difference between alike and a" in text
    (result,), (alone,) = ffe.load_results("r"), ffe.load_results("a.json")
    assert (
        result.metrics["auc_difference_high_3"] - result.metrics["auc_difference_low_3"]
        < np.ptp(alone.intervals["auc"]) / 10
    )
    assert main(["compare", "a.json", "worse.json", "--require", "auc_difference_low>=-0.0005"]) == 1
    assert main(["compare", "a.json", "alike.json", "--require", "auc_difference_low>=-0.0005"]) == 0


def test_equally_good_models_are_seldom_told_apart():
    alarms, labels = 0, np.arange(1500) % 2
    for seed in range(60):
        rng = np.random.default_rng(seed)
        shared = 2 * labels + rng.standard_normal(1500)
        both = [ffe.evaluate_scores(shared + rng.normal(0, 0.5, 1500), labels, far=[0.1], analyse=None) for _ in "ab"]
        alarms += np.count_nonzero(ffe.compare(both)[0].curves["differences"]["verdict"] != "unclear")
    assert alarms <= 0.05 * 3 * 60


def test_compare_without_intervals_gives_no_verdict():
    (result,) = ffe.compare([ffe.evaluate_scores(write_scores(f"{noise}.csv", noise)) for noise in (0, 1e-1)])
    assert set(result.curves["differences"]["verdict"]) == {"unknown"}
    assert "--out" in result.notes[0]


def test_draws_of_differently_named_subjects_do_not_pair(tmp_path):
    names = [f"P{at // 4}/{at}.png" for at in range(24)]
    result = ffe.evaluate_pairs(
        nw.write_pairs(tmp_path / "p.txt", names), {"embs": nw.expected(nw.crops()), "names": names}, analyse=True
    )
    for prefix, verdict in (("P", "unclear"), ("Q", "unknown")):
        rows = (
            f"{prefix}{a // 4},{prefix}{b // 4},{score}\n"
            for (a, b), score in zip(nw.PAIRS, result.scores.tolist(), strict=True)
        )
        Path("s.csv").write_text("subject_a,subject_b,score\n" + "".join(rows))
        assert ffe.compare([result, "s.csv"])[0].curves["differences"]["verdict"][-1] == verdict


def test_compare_refuses_other_data(tmp_path, capsys):
    vectors = nw.expected(nw.crops())[np.ravel(nw.PAIRS)]
    for name, crops in (("a", nw.crops()), ("b", 255 - nw.crops())):
        Path(f"{name}.json").write_text(
            ffe.evaluate_pairs(nw.write_bin(tmp_path / "cfp_fp.bin", crops), vectors).to_json()
        )
    assert main(["compare", "a.json", "b.json"]) == 2
    assert "different data: their images differ" in capsys.readouterr().err
    assert main(["compare", write_scores("a.csv"), write_scores("b.csv", groups="xyz")]) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"schema": 2}', "schema 2, from a newer"), ('{"schema": 1}', "damaged"), ("[]", "damaged"), ("{", "damaged")],
)
def test_results_that_cannot_be_read(capsys, text, message):
    Path("a.json").write_text(text)
    assert main(["compare", "a.json", "a.json"]) == 2
    assert message in capsys.readouterr().err


def test_compare_reads_insightfaces_score_files(release, capsys):
    scores = ffe.evaluate_ijb(*release).scores.astype(float)
    np.save("r100.npy", scores)
    np.save("r18.npy", noisy := scores + np.random.default_rng(0).normal(0, 0.3, len(scores)))
    pair_list = release[0] / "meta/ijbc_template_pair_label.txt"
    np.savez("both.npz", scores=[scores, noisy], names=["r100", "r18"], label=np.loadtxt(pair_list)[:, 2])
    for arguments in (f"r100.npy r18.npy --labels {release[0]}", f"r100.npy r18.npy --labels {pair_list}", "both.npz"):
        assert main(["compare", *arguments.split()]) == 0
        assert "r100 beats r18" in capsys.readouterr().out
    assert main(["compare", "r100.npy", "r18.npy"]) == 2
    assert "--labels" in capsys.readouterr().err


def test_a_bound_that_is_zero_but_for_rounding_is_no_verdict():
    base = ffe.evaluate_scores(write_scores("a.csv"), far=[0.1], analyse=True)
    name = "tar_at_far_1e-1"
    other = replace(base, metrics=base.metrics | {name: base.metrics[name] + 0.002})
    margin = ffe.compare([base, other])[0].metrics[f"{name}_difference_high"] - 0.002
    other = replace(base, metrics=base.metrics | {name: base.metrics[name] - margin - 1e-11})
    assert set(ffe.compare([base, other])[0].curves["differences"]["verdict"]) == {"unclear"}
