"""The threshold that a result leads with, and how it holds for other people."""

import html
from pathlib import Path

import numpy as np
import pytest

import fastfaceeval as ffe
import people
from fastfaceeval.cli import main
from fastfaceeval.engine.declaration import declaration_of
from fastfaceeval.engine.families.score_plots import PLOTS
from fastfaceeval.metrics.bootstrap import scrambled
from fastfaceeval.metrics.generalisation import SPLITS, held_out_fars
from fastfaceeval.metrics.trials import Scored

FACES = people.make(60, noise=1.1)


@pytest.fixture(autouse=True)
def _workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("faces.npz", **FACES)
    Path("pairs.txt").write_text("".join(f"{a} {b} {int(same)}\n" for a, b, same in people.pairs_of(FACES, 4000)[2]))


def opening(result):
    return " ".join(declaration_of(result).opening(result))


SCORES = {"genuine": np.arange(100) + 990.0, "impostor": np.arange(1000.0)}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (
            {"far": [1e-4, 1e-2, 1e-1]},
            "For FAR 1e-2, accept a pair if its score is at least 989.001. That accepts 10 of 1,000 pairs of "
            "strangers (1 in 100), and rejects 0 of 100 true matches (0.00 %).",
        ),
        (
            {"threshold": 1010},
            "Accept a pair if its score is at least 1010.0. That accepts 0 of 1,000 pairs of strangers, and rejects "
            "20 of 100 true matches (20.00 %).",
        ),
        ({"far": [1e-6]}, "too few to show that FAR"),
        ({"far": [1e-3]}, "Only the highest 2 scores of strangers"),
        ({"criterion": "eer"}, ", by eer on these scores."),
    ],
)
def test_sentences(options, expected):
    assert expected in opening(ffe.evaluate_scores(**SCORES, **options))


def test_a_far_of_one_decides_nothing():
    assert opening(ffe.evaluate_scores(**SCORES, far=[1])) == ""


def test_distances_turn_the_interval_round():
    options = {"far": [0.05], "analyse": True}
    plain = ffe.evaluate_scores(**SCORES, **options)
    turned = ffe.evaluate_scores(**{kind: 2000 - one for kind, one in SCORES.items()}, distance=True, **options)
    low, high = plain.intervals["threshold_at_far_5e-2"]
    assert 930 < low < 940
    assert 958 < high < 968
    assert turned.intervals["threshold_at_far_5e-2"] == pytest.approx((2000 - high, 2000 - low))
    assert "distance is at most" in opening(turned)


@pytest.mark.parametrize("seed", range(3))
def test_held_out_fars(seed):
    rng = np.random.default_rng(seed)
    first, second = rng.integers(50, size=(2, 3000))
    scores = rng.integers(300, size=3000).astype(float)
    expected = []
    for bit in range(SPLITS):
        sides = [scrambled(side) >> np.uint64(bit) & np.uint64(1) for side in (first, second)]
        halves = [scores[(sides[0] == half) & (sides[1] == half)] for half in (1, 0)]
        for own, other in (halves, halves[::-1]):
            expected.append([np.mean(other > np.sort(own)[::-1][int(far * len(own))]) for far in (1 / 128, 1 / 8)])
    np.testing.assert_allclose(held_out_fars(Scored.each(scores, first, second), [1 / 128, 1 / 8]), expected)


@pytest.mark.parametrize("piece", [1, 7, 1000])
def test_tar_over_people(monkeypatch, piece):
    monkeypatch.setattr("fastfaceeval.metrics.generalisation.PIECE", piece)
    faces = people.rows_of(FACES, np.flatnonzero(np.arange(300) % 5 <= FACES["labels"] % 5))
    left, right = np.triu_indices(len(faces["labels"]), 1)
    scores = people.cosines(faces["embs"], faces["embs"])[left, right]
    first, second = faces["labels"][[left, right]]
    own = [scores[(first == one) & (second == one)] for one in range(60) if one % 5]
    expected = np.mean([np.mean(one >= 0.5) for one in own])
    listed = list(zip(faces["names"][left], faces["names"][right], first == second, strict=True))
    for result in (
        ffe.evaluate_all_pairs(faces, threshold=0.5),
        ffe.evaluate_pairs(listed, faces, threshold=0.5, folds=1, analyse=True),
    ):
        assert result.metrics["tar_over_people"] == pytest.approx(expected)
        assert result.counts["people_with_genuine_pairs"] == 48


def test_nothing_is_said_of_unknown_people():
    assert not [
        name for name in ffe.evaluate_scores(**SCORES, analyse=True).metrics if "people" in name or "held" in name
    ]


def test_a_gate_asks_for_the_analysis():
    command = "pairs pairs.txt --embeddings faces.npz --quiet --require"
    assert main([*command.split(), "held_out_far_at_far_5e-2<0.07"]) == 0
    assert main([*command.split(), "high_held_out_far_at_far_5e-2<0.05"]) == 1


@pytest.mark.parametrize("command", ["pairs pairs.txt", "allpairs --far 1e-3 1e-2"])
def test_one_screen_and_the_page_lead_with_the_decision(command, capsys):
    assert main([*command.split(), "--embeddings", "faces.npz", "--out", "report"]) == 0
    printed = capsys.readouterr().out
    (result,) = ffe.load_results("report")
    assert " ".join(printed.split("\n\n")[1].split()) == opening(result)
    assert len(printed.splitlines()) <= 30
    assert max(map(len, printed.splitlines())) <= 100
    assert ".jpg" not in printed
    assert all(printed.count(f"\n{term}: ") == 1 for term in ("FAR", "TAR", "EER", "AUC"))
    page = html.unescape(Path("report/report.html").read_text())
    assert page.index(declaration_of(result).opening(result)[0]) < page.index('class="cards"')
    assert main([*command.split(), "--embeddings", "faces.npz", "--details"]) == 0
    assert "achieved FAR" in capsys.readouterr().out


def test_plots_mark_the_decision():
    result = ffe.evaluate_all_pairs(FACES, far=[1e-2], analyse=True)
    far, tar, threshold = (result.metrics[f"{name}_at_far_1e-2"] for name in ("achieved_far", "tar", "threshold"))
    marks = {plot.name: plot.lay_out([result], [""])[0].marks[0][:2] for plot in PLOTS}
    assert marks["roc"] == pytest.approx((far, tar))
    assert marks["det"] == pytest.approx((far, 1 - tar))
    assert marks["rates"] == marks["distribution"] == (threshold, None)
    assert marks["angle_distribution"][0] == pytest.approx(np.degrees(np.arccos(threshold)))


def test_a_group_interval_counts_people_and_not_pairs():
    """One person makes all of a group's errors, so its rate is far less sure than so many pairs suggest."""
    rows = [f"s{at % 20},s{at % 20},{int(at % 20 > 0)},a" for at in range(4000)]
    rows += [f"s{at % 20},s{at % 20 + 1},0,a" for at in range(100)]
    Path("s.csv").write_text("subject_a,subject_b,score,group\n" + "\n".join(rows))
    result = ffe.evaluate_scores("s.csv", threshold=0.5, analyse=True)
    assert result.metrics["frr_group_a"] == 0.05
    assert result.intervals["frr_group_a"] == result.intervals["frr"]
    assert result.intervals["frr_group_a"][1] > 0.15
