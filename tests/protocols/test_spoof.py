"""Anti-spoofing, against plain versions of the three rules and the originals' results."""

import json
import lzma

import numpy as np
import pytest
from sklearn.metrics import roc_curve

import fastfaceeval as ffe
import made_up
from fastfaceeval.cli import main

SCORES, TYPES = made_up.spoof()
IS_REAL = TYPES == ""


def plain_rates(scores, types, threshold, rule="bob"):
    accepted = scores >= threshold
    bpcer = 1 - accepted[types == ""].mean()
    by_type = {f"apcer_of_{kind}": accepted[types == kind].mean() for kind in set(types) - {""}}
    worst, pooled = max(by_type.values()), accepted[types != ""].mean()
    apcer = worst if rule == "bob" else pooled
    rates = {"apcer": apcer, "bpcer": bpcer, "acer": (apcer + bpcer) / 2, "hter": (pooled + bpcer) / 2}
    return rates | by_type | {"worst_apcer": worst, "pooled_apcer": pooled}


def plain_threshold(scores, types, criterion):
    real = scores[types == ""]
    if criterion == "cdcn":
        false, true, cuts = roc_curve(types == "", scores)
        return cuts[1 + np.abs(true + false - 1)[1:].argmin()] + 1e-9
    rate = 1 / int(criterion[5:])
    if criterion.startswith("apcer"):
        return max(one for one in real if ((real <= one).sum() - 1) / len(real) <= rate)
    by_type = (scores[types == kind] for kind in made_up.TYPES[1:])
    return max(min(one for one in (*own, own.max() + 1e-9) if (own >= one).mean() <= rate) for own in by_type)


def given(scores, types):
    return {"score": scores, "attack_type": types}


def assert_rates(result, expected):
    assert {name: result.metrics[name] for name in expected} == pytest.approx(expected, abs=1e-12)


def table(head, *columns, separator=",", end="\n"):
    return head + "".join(separator.join(map(str, row)) + end for row in zip(*columns, strict=True))


@pytest.fixture(autouse=True)
def _in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "test.csv").write_text(made_up.spoof_text(SCORES, TYPES))


@pytest.mark.parametrize("criterion", ["bpcer10", "bpcer100", "apcer20", "apcer100", "cdcn"])
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_threshold_from_the_development_set(seed, criterion):
    dev = made_up.spoof(seed)
    options = {"rule": "cdcn"} if criterion == "cdcn" else {"criterion": criterion}
    result = ffe.evaluate_spoof("test.csv", dev=given(*dev), **options)
    assert_rates(result, plain_rates(SCORES, TYPES, plain_threshold(*dev, criterion), options.get("rule", "bob")))


@pytest.mark.parametrize("criterion", ["eer", "min-hter", 0.05])
def test_pooled_criteria_are_those_of_scores(criterion):
    threshold = ffe.evaluate_spoof("test.csv", criterion=criterion).metrics["threshold"]
    np.savetxt("pairs.txt", np.column_stack([IS_REAL, SCORES]), "%g")
    assert threshold == ffe.evaluate_scores("pairs.txt", dev="pairs.txt", criterion=criterion).metrics["threshold"]


def test_ssdg_averages_each_video_and_searches_its_grid():
    frames = {"score": np.repeat(SCORES, 2) * np.tile([0.5, 1], len(SCORES)), "attack_type": np.repeat(TYPES, 2)}
    means = frames["score"].reshape(-1, 2).mean(axis=1)
    grid = np.arange(10_000, -1, -1) / 10_000
    gaps = np.abs((means[~IS_REAL, None] >= grid).mean(axis=0) - (means[IS_REAL, None] < grid).mean(axis=0))
    result = ffe.evaluate_spoof(frames | {"video": np.arange(2 * len(SCORES)) // 2}, rule="ssdg")
    assert_rates(result, plain_rates(means, TYPES, grid[gaps.argmin()], "ssdg"))


@pytest.mark.parametrize("rule", ["bob", "cdcn", "ssdg"])
def test_every_output_names_the_rule_and_shows_both_figures(tmp_path, capsys, rule):
    assert main(["spoof", "test.csv", "--rule", rule, "--out", "report"]) == 0
    (result,) = ffe.load_results("report")
    texts = [(tmp_path / "report" / name).read_text() for name in ("report.html", "table.md", "table.tex")]
    for text in (capsys.readouterr().out, *texts):
        assert f"{rule} rule" in text
        assert all(f"{100 * result.metrics[name]:.2f}" in text for name in ("worst_apcer", "pooled_apcer"))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (table("", SCORES, IS_REAL * 1, separator=" "), {}),
        (table("", IS_REAL * 1, SCORES, separator="\t", end="\r\n"), {}),
        (table("\ufeffScore;Label\r\n", SCORES, np.where(IS_REAL, "Live", "Spoof"), separator=";", end="\r\n"), {}),
        (table("is_attack,score\n", ~IS_REAL * 1, SCORES), {}),
        (table("label,score\n", ~IS_REAL * 1, SCORES), {"attack_label": "1"}),
        (table("type,score\n", np.where(IS_REAL, "bona fide", TYPES), SCORES), {}),
        (table("label,score\n", IS_REAL * 1, -SCORES), {"attack_scores": True, "threshold": -0.5}),
        (made_up.spoof_text(SCORES, TYPES) + "s1,True,,nan\n", {}),
    ],
    ids=range(8),
)
def test_files_as_they_are_saved(tmp_path, text, options):
    (tmp_path / "own.csv").write_bytes(text.encode())
    expected = plain_rates(SCORES, TYPES, 0.5)
    result = ffe.evaluate_spoof("own.csv", **{"threshold": 0.5} | options)
    assert_rates(result, {name: expected[name] for name in ("bpcer", "pooled_apcer")})


@pytest.mark.parametrize("flags", [[], ["--attack-scores"]])
def test_the_printed_threshold_can_be_typed_back(tmp_path, capsys, flags):
    for seed, name in enumerate(("test.csv", "dev.csv")):
        scores, types = made_up.spoof(seed)
        (tmp_path / name).write_text(made_up.spoof_text(1 - scores if flags else scores, types))
    assert main(["spoof", "test.csv", "--dev", "dev.csv", "--rule", "cdcn", "--json", "a.json", *flags]) == 0
    threshold = capsys.readouterr().out.split("score is at ")[1].split()[1].rstrip(",")
    assert len(threshold) < 12
    assert main(["spoof", "test.csv", "--threshold", threshold, "--json", "b.json", *flags]) == 0
    first, second = (ffe.load_results(name)[0].metrics for name in ("a.json", "b.json"))
    assert first["hter"] == second["hter"]


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (made_up.spoof_text(1 - SCORES, TYPES), "", "own.csv: attacks rank above bona fide samples"),
        (table("label,score\n", ~IS_REAL * 1, SCORES), "", "--attack-label"),
        (table("label,type,score\n", ~IS_REAL * 1, TYPES, SCORES), "", "labelled bona fide, but have a type"),
        (made_up.spoof_text(SCORES[IS_REAL], TYPES[IS_REAL]), "", "own.csv: both classes are needed"),
        (made_up.spoof_text(SCORES, TYPES) + "s1,False,,0.5\n", "", "some attacks have no type"),
        (table("label,score\n", np.arange(600) % 3, SCORES), "", "own.csv: its labels are '0', '1'"),
        (made_up.spoof_text(10 * SCORES, TYPES), "--rule ssdg", "needs scores from 0 to 1"),
        ("", "--rule ssdg --dev test.csv", "takes no --dev"),
        ("", "--criterion bpcer", "--criterion must be"),
    ],
    ids=range(9),
)
def test_bad_input(tmp_path, capsys, text, flags, message):
    (tmp_path / "own.csv").write_text(text)
    assert main(["spoof", "own.csv", *flags.split()]) == 2
    assert message in capsys.readouterr().err


def test_arrays_of_unequal_lengths():
    with pytest.raises(ffe.InputError, match="600 scores, but 599 values of attack_type"):
        ffe.evaluate_spoof(given(SCORES, TYPES[1:]))


def test_a_suite(tmp_path):
    (tmp_path / "dev.csv").write_text(made_up.spoof_text(*made_up.spoof(1)))
    text = '[benchmarks.spoof]\nrule = "cdcn"\n[models.a]\nscores = "test.csv"\ndev = "dev.csv"\n'
    (tmp_path / "suite.toml").write_text(text)
    (cell,) = ffe.run("suite.toml", out="out")
    assert cell.metrics == ffe.evaluate_spoof("test.csv", dev="dev.csv", rule="cdcn").metrics
    assert "cdcn rule" in ffe.table([cell]).format("markdown")


def test_the_originals_figures(data, tmp_path):
    for name in ("dev", "test"):
        (tmp_path / f"{name}.csv").write_bytes(lzma.decompress((data / f"pad/auxiliary_{name}.csv.xz").read_bytes()))
    expected = json.loads((data.parent / "expected/pad.json").read_text())["auxiliary"]
    for criterion in ("eer", "min-hter", "bpcer10", "bpcer20", "bpcer100", "apcer20", "apcer100"):
        bob = expected["bob"][criterion]
        rates = dict(bob["test"], threshold=bob["threshold"], dev_hter=bob["dev"]["hter"])
        rates |= {f"apcer_of_{kind}": rate for kind, rate in rates.pop("apcer_by_type", {}).items()}
        rates["pooled_apcer"] = rates.pop("apcer_pooled")
        assert_rates(ffe.evaluate_spoof("test.csv", dev="dev.csv", criterion=criterion), rates)
    cdcn = expected["cdcn"]
    rates = {name: cdcn[f"test_{name}"] for name in ("apcer", "bpcer", "acer", "accuracy")}
    assert_rates(
        ffe.evaluate_spoof("test.csv", dev="dev.csv", rule="cdcn"), rates | {"threshold": cdcn["dev_threshold"]}
    )
    assert_rates(ffe.evaluate_spoof("test.csv", rule="cdcn"), {"acer": cdcn["test_acer_at_test_threshold"]})
    rates = {name: expected["ssdg_on_test_alone"][name] for name in ("threshold", "hter", "accuracy", "auc")}
    assert_rates(ffe.evaluate_spoof("test.csv", rule="ssdg"), rates)
