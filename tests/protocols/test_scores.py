import json

import numpy as np
import pytest
from sklearn import metrics as reference

import fastfaceeval as ffe
from fastfaceeval.cli import main

LABELS = (np.arange(120) % 3 == 0).astype(int)
SCORES = np.round(np.random.default_rng(0).normal(0.3 * LABELS, 0.2), 6)
ROWS = list(zip(LABELS.tolist(), SCORES.tolist(), strict=True))
CLEAN = ffe.evaluate_scores(SCORES, LABELS).metrics


def lines(header, line):
    return header + "".join(line(label, score) + "\n" for label, score in ROWS)


FORMS = {
    "csv": lines("score,label\n", lambda y, s: f"{s},{y}"),
    "tsv with an empty cell": lines("Note\tLabel\tName\tSCORE\tMore\n", lambda y, s: f"\t{y}\tAnn Lee\t{s}\t"),
    "pandas": lines(",is_same,similarity\n", lambda y, s: f"7,{bool(y)},{s}"),
    "european excel": lines(
        "\ufeffScores of model 2;;\r\n;;\r\nlabel;score;\r\n", lambda y, s: f"{y};{s};\r".replace(".", ",")
    ),
    "quoted": lines('"name","score","label"\n', lambda y, s: f'"#1 ""A"", B","{s}","{("impostor", "Genuine")[y]}"'),
    "savetxt": lines("# label score\n", lambda y, s: f"{y:.18e} {s:.18e}"),
    "title with the word score": lines("The score of each pair\nlabel,score\n", lambda y, s: f"{y},{s}\n"),
    "subjects": lines("subject_a,subject_b,score\n", lambda y, s: f"a.1,a.{y},{s}"),
    "bob 2": lines("", lambda y, s: f"{2 * y - 1} {s}"),
    "score first": lines("", lambda y, s: f"{s}\t{y}"),
    "bob 4": lines("", lambda y, s: f"s1 s{y} probe/1 {s}"),
    "bob 5": lines("# scores\n", lambda y, s: f"1 model {y} probe/1 {s}"),
    "bob csv": lines("probe_subject_id,bio_ref_subject_id,age,score\n", lambda y, s: f"1,{y},,{s}"),
}


def evaluate(tmp_path, text, **options):
    (tmp_path / "scores.csv").write_bytes(text.encode())
    return ffe.evaluate_scores(tmp_path / "scores.csv", **options)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_figures(tmp_path, form):
    assert evaluate(tmp_path, FORMS[form]).metrics.items() >= CLEAN.items()


def test_other_ways_to_give_scores(tmp_path):
    (tmp_path / "true.txt").write_text("".join(f" a b {score}\r\n" for score in SCORES[LABELS == 1]))
    np.savetxt(tmp_path / "false.txt", SCORES[LABELS == 0], header="score")
    np.savetxt(tmp_path / "labels.txt", LABELS, "%d")
    np.save(tmp_path / "s.npy", SCORES)
    np.save(tmp_path / "both.npy", np.column_stack([SCORES, LABELS]))
    np.savez(tmp_path / "ijb.npz", scores=SCORES[None], label=LABELS)
    for files in (
        {"genuine": "true.txt", "impostor": "false.txt"},
        {"scores": "s.npy", "labels": "labels.txt"},
        {"scores": "both.npy"},
        {"scores": "ijb.npz"},
    ):
        assert ffe.evaluate_scores(**{role: tmp_path / name for role, name in files.items()}).metrics == CLEAN
    assert evaluate(tmp_path, lines("label,a,b\n", lambda y, s: f"{y},0,{s}"), score_column="B").metrics == CLEAN


def test_figures_at_a_threshold():
    threshold = float(np.sort(SCORES)[80])
    found, accepted = ffe.evaluate_scores(SCORES, LABELS, threshold=threshold).metrics, threshold <= SCORES
    matrix = [found[key] for key in ("true_rejects", "false_accepts", "false_rejects", "true_accepts")]
    assert matrix == reference.confusion_matrix(LABELS, accepted).ravel().tolist()
    expected = reference.precision_recall_fscore_support(LABELS, accepted, average="binary")[:3]
    assert (found["precision"], found["recall"], found["f1"]) == pytest.approx(expected)
    assert found["accuracy_at_threshold"] == reference.accuracy_score(LABELS, accepted)
    assert found["hter"] == pytest.approx(1 - reference.balanced_accuracy_score(LABELS, accepted))
    assert found["specificity"] == pytest.approx(1 - found["far"])
    genuine, impostor = SCORES[LABELS == 1], SCORES[LABELS == 0]
    assert found["d_prime"] == pytest.approx(
        (genuine.mean() - impostor.mean()) / np.sqrt((genuine.var() + impostor.var()) / 2)
    )
    mirrored = ffe.evaluate_scores(-SCORES, LABELS, threshold=-threshold, distance=True).metrics
    assert (mirrored["threshold"], mirrored["f1"]) == (-threshold, found["f1"])


def test_threshold_from_a_development_file(tmp_path, capsys):
    (tmp_path / "dev.txt").write_text("1 0.9\n1 0.5\n1 0.2\n-1 0.4\n-1 0.1\n-1 0.0\n-1 nan\n")
    (tmp_path / "test.txt").write_text(FORMS["bob 2"] + "1 nan\n" * 30)
    for criterion, threshold in (("eer", 0.3), ("min-hter", 0.45), ("0.34", 0.1)):
        assert (
            main(
                [
                    "scores",
                    str(tmp_path / "test.txt"),
                    "--dev",
                    str(tmp_path / "dev.txt"),
                    "--criterion",
                    criterion,
                    "--json",
                    "-",
                ]
            )
            == 0
        )
        out, err = capsys.readouterr()
        found = json.loads(out)["metrics"]
        assert (found["threshold"], found["fta"]) == pytest.approx((threshold, 0.2))
        assert found["frr_with_fta"] == pytest.approx(0.2 + 0.8 * np.mean(SCORES[LABELS == 1] < threshold))
        assert "Failures to acquire, left out: 30" in err


def test_folds_and_groups(tmp_path, capsys):
    rows = [
        f"{group},{at % 4 + 1},{y},{s * scale}"
        for group, scale in (("A", 1), ("B b", 50))
        for at, (y, s) in enumerate(ROWS)
    ]
    text, order = "\n".join(["group,fold,label,score", *rows]), np.argsort(np.arange(120) % 4, kind="stable")
    for group, rule in (("A", "insightface"), ("B b", "exact")):
        result, expected = (
            evaluate(tmp_path, text, group=group),
            ffe.evaluate_scores(SCORES[order], LABELS[order], folds=4, rule=rule),
        )
        assert (result.settings["rule"], result.metrics["accuracy"]) == (rule, expected.metrics["accuracy"])
    assert main(["scores", str(tmp_path / "scores.csv"), "--rule", "insightface"]) == 2
    assert "needs cosines" in capsys.readouterr().err


def test_cmc(tmp_path, capsys):
    scores = {("a", "p1"): [9, 1, 2], ("b", "p1"): [5, 5, 0], ("c", "p2"): [7, 8, 6], ("stranger", "p3"): [0, 0, 0]}
    text = "".join(
        f"{model} {real} {probe} {score}\n"
        for (real, probe), row in scores.items()
        for model, score in zip("abc", row, strict=True)
    )
    result = evaluate(tmp_path, text)
    assert result.curves["cmc"]["rate"][:3].tolist() == [1 / 3, 2 / 3, 1]
    assert (result.counts["mated_probes"], result.counts["non_mated_probes"]) == (3, 1)
    assert main(["scores", str(tmp_path / "scores.csv"), "--out", str(tmp_path / "out")]) == 0
    assert "33.33" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (FORMS["csv"] + "nan,1\n", "line 122: the score is NaN"),
        (FORMS["csv"] + ",1\n", "line 122: score '' is empty"),
        (FORMS["csv"] + "#N/A,1\n", "line 122: score '#N/A'"),
        (FORMS["csv"] + "0,5,1\n", "line 122: expected 2 fields"),
        (FORMS["csv"] + "0.5,maybe\n", "line 122: label 'maybe'"),
        (FORMS["bob 4"] + "a b 0.5\n", "line 121: expected 4 fields"),
        ("1 oops\n" + FORMS["bob 2"], "line 1: score 'oops'"),
        ("score,name\n0.5,a\n", "no label column"),
        ("score,label,Score\n0.5,1,0.5\n", "the score could be any"),
        ("label,a,b\n1,2,3\n", "score_column="),
        ("1 0\n0 1\n", "the label could be any"),
        ("0.5\n0.6\n", "genuine=... and impostor="),
        ("score,label\n0.5,1\n", "both classes"),
        (lines("distance,label\n", lambda y, s: f"{2 - 2 * s},{y}"), "use distance=True"),
        ("", "no scores"),
    ],
    ids=range(15),
)
def test_bad_files(tmp_path, text, cause):
    with pytest.raises(ffe.InputError, match=f"scores.csv.*{cause}"):
        evaluate(tmp_path, text)
