import csv
import json
from dataclasses import replace

import numpy as np
import pytest

import fastfaceeval as ffe
import scenes as sc
from fastfaceeval.cli import main


def aps(result):
    return [result.metrics[f"ap_{subset}"] for subset in sc.SUBSETS]


@pytest.mark.parametrize(
    ("rule", "iou"), [("python", 0.5), ("python", 0.3), ("python", 1), ("matlab", 0.5), ("exact", 0.7)]
)
@pytest.mark.parametrize("steps", [1, 4], ids=["whole pixels", "fractions"])
def test_matches_the_plain_arithmetic(device, tmp_path, rule, iou, steps):
    scenes = sc.make(seed=steps, images=8, steps=steps)
    result = ffe.evaluate_wider(
        scenes.predictions, sc.write_mats(tmp_path / "gt", scenes), rule=rule, iou=iou, device=device
    )
    for level, subset in enumerate(sc.SUBSETS):
        expected, curve = sc.curve(scenes, level, rule, iou=iou), result.curves[f"pr_{subset}"]
        np.testing.assert_array_equal(result.matches.outcome(subset), sc.outcomes(scenes, level, rule, iou))
        assert result.metrics[f"ap_{subset}"] == pytest.approx(sc.area(expected), abs=1e-14)
        if rule != "exact":
            np.testing.assert_array_equal(np.column_stack([curve["precision"], curve["recall"]]), expected)


def test_threads_change_nothing(tmp_path):
    scenes = sc.make(images=1400)
    folder, truth = (
        sc.write_folder(tmp_path / "p", scenes.predictions),
        ffe.load_ground_truth(sc.write_mats(tmp_path / "gt", scenes)),
    )
    results = [
        ffe.evaluate_wider(source, truth, threads=threads)
        for source, threads in ((scenes.predictions, 1), (folder, 2), (folder, 7))
    ]
    assert results[0].counts["detections"] > 70_000
    assert results[0].metrics == results[1].metrics == results[2].metrics


def with_scores(scenes, change):
    return {name: np.column_stack([rows[:, :4], change(rows[:, 4])]) for name, rows in scenes.predictions.items()}


@pytest.mark.parametrize("change", [lambda s: s * 128 + 64, lambda s: s * 16 - 32], ids=["all above 1", "all below 0"])
def test_scores_may_be_on_any_scale(scenes, truth, change):
    fine = replace(scenes, predictions=with_scores(scenes, lambda s: np.round(s * 4096) / 4096))
    plain, scaled = ffe.evaluate_wider(fine.predictions, truth), ffe.evaluate_wider(with_scores(fine, change), truth)
    assert aps(scaled) == aps(plain)
    assert scaled.metrics["best_f1_threshold_hard"] == change(plain.metrics["best_f1_threshold_hard"])


@pytest.mark.parametrize("rule", ["python", "matlab", "exact"])
def test_operating_points_are_real(scenes, truth, rule):
    result = ffe.evaluate_wider(scenes.predictions, truth, rule=rule, precision=[0.4, 1], breakdown=True)
    metrics, points = result.metrics, sc.curve(scenes, 2, rule)
    accepted = result.matches.outcome()[sc.all_scores(scenes) >= metrics["best_f1_threshold_hard"]]
    f1 = 2 * np.sum(accepted == 1) / (np.sum(accepted >= 0) + result.counts["faces_hard"])
    assert (
        metrics["best_f1_hard"]
        == pytest.approx(f1)
        == np.nanmax(2 * points.prod(axis=1) / (points.sum(axis=1) + 1e-300))
    )
    assert metrics["recall_at_precision_0.4_hard"] == points[points[:, 0] >= 0.4, 1].max() > 0

    faces, counted = np.vstack(list(scenes.faces.values())), np.concatenate(list(scenes.levels.values())) <= 2
    matches, found = result.matches, np.zeros(len(faces), bool)
    kept = (matches.outcome() == 1) & (matches.score >= metrics["best_f1_threshold_hard"])
    found[np.cumsum([0, *map(len, scenes.faces.values())])[matches.image[kept]] + matches.face[kept]] = True
    assert metrics["recall_blur_heavy"] == found[counted & (faces[:, 0] % 3 == 2)].mean()
    assert metrics["recall_height_16_32"] == found[counted & (faces[:, 3] >= 16) & (faces[:, 3] < 32)].mean()


@pytest.mark.parametrize("rule", ["python", "matlab", "exact"])
def test_equal_scores_give_precision_times_recall(scenes, truth, rule):
    result = ffe.evaluate_wider(with_scores(scenes, lambda s: 0 * s + 0.9), truth, rule=rule)
    fates = sc.outcomes(scenes, 2, rule)
    assert result.metrics["ap_hard"] == pytest.approx(
        np.sum(fates == 1) ** 2 / np.sum(fates >= 0) / result.counts["faces_hard"]
    )
    assert "Every score is 0.9" in result.notes[0]


@pytest.mark.parametrize("strays", [[1000], [4], [-50], [1000, 600, 300]])
def test_a_stray_score_is_named(scenes, truth, tmp_path, strays):
    scenes.predictions["0--Event/photo_1"][2 : 2 + len(strays), 4] = strays
    folder = sc.write_folder(tmp_path / "p", scenes.predictions)
    with pytest.raises(ffe.InputError, match=f"photo_1.txt, line 5: the score {strays[0]} .* rule=.exact"):
        ffe.evaluate_wider(folder, truth)
    assert ffe.evaluate_wider(folder, truth, rule="exact").metrics["ap_easy"] == pytest.approx(
        sc.area(sc.curve(scenes, 0, "exact"))
    )


def test_a_high_cut_is_noted(scenes, truth):
    assert ffe.evaluate_wider(scenes.predictions, truth).notes == ()
    cut = {name: rows[rows[:, 4] >= 0.5] for name, rows in scenes.predictions.items()}
    assert "No score is below 0.5" in ffe.evaluate_wider(cut, truth).notes[0]


@pytest.mark.parametrize("rule", ["python", "exact"])
def test_an_untrained_detector_scores_zero_without_errors(scenes, truth, rule):
    nothing = ffe.evaluate_wider({name: [] for name in scenes.faces}, truth, rule=rule, breakdown=True)
    assert aps(nothing) == [0, 0, 0]
    assert json.loads(nothing.to_json())["metrics"]["best_f1_threshold_easy"] is None
    rng = np.random.default_rng(0)
    noise = {name: rng.random((50, 5)) * [900, 900, 90, 90, 0.01] for name in scenes.faces}
    assert max(aps(ffe.evaluate_wider(noise, truth, rule=rule))) < 0.01


FORMS = {
    "xywh": lambda rows: rows,
    "xyxy": lambda rows: np.column_stack([sc.corners(rows), rows[:, 4]]),
    "cxcywh": lambda rows: np.column_stack([rows[:, :2] + rows[:, 2:4] / 2, rows[:, 2:]]),
}


@pytest.mark.parametrize("given", FORMS)
@pytest.mark.parametrize("claimed", FORMS)
def test_box_formats_work_and_are_never_confused(scenes, truth, given, claimed):
    predictions = {name: FORMS[given](rows) for name, rows in scenes.predictions.items()}
    if given == claimed:
        assert aps(ffe.evaluate_wider(predictions, truth, boxes=given)) == aps(
            ffe.evaluate_wider(scenes.predictions, truth)
        )
    else:
        with pytest.raises(ffe.InputError, match=f'Use boxes="{given}"'):
            ffe.evaluate_wider(predictions, truth, boxes=claimed)


def test_shares_of_the_image_are_never_taken_for_pixels(scenes, truth):
    predictions = {name: rows / [*sc.SIZE, *sc.SIZE, 1] for name, rows in scenes.predictions.items()}
    with pytest.raises(ffe.InputError, match="Use relative=True"):
        ffe.evaluate_wider(predictions, truth)
    with pytest.raises(ffe.InputError, match="images="):
        ffe.evaluate_wider(predictions, truth, relative=True)
    with pytest.raises(ffe.InputError, match="so they are pixels"):
        ffe.evaluate_wider(scenes.predictions, truth, relative=True)


@pytest.mark.parametrize(
    "options",
    [{"iou": 0}, {"iou": 50}, {"rule": "voc"}, {"rule": "matlab", "iou": 0.7}, {"boxes": "tlbr"}, {"precision": 95}],
)
def test_bad_options(scenes, truth, options):
    with pytest.raises(ffe.InputError, match=list(options)[-1]):
        ffe.evaluate_wider(scenes.predictions, truth, **options)


def test_command_line(scenes, truth, tmp_path, capsys):
    command = ["wider", "-p", str(sc.write_folder(tmp_path / "mine", scenes.predictions)), "-g", truth.source]
    saving = ["--save-curves", str(tmp_path / "curves"), "--save-matches", str(tmp_path / "m.csv"), "--name", "old"]
    assert main([*command, "--rule", "matlab", "--breakdown", "--json", "-", *saving]) == 0
    result = ffe.evaluate_wider(scenes.predictions, truth, rule="matlab", breakdown=True)
    assert json.loads(capsys.readouterr().out)["metrics"] == result.metrics

    (saved,) = ffe.read_wider_curves(tmp_path / "curves")
    assert (aps(saved), saved.settings["name"]) == (aps(result), "old")
    with open(tmp_path / "m.csv", newline="") as file:
        lines = list(csv.DictReader(file))
    words = np.array(["false positive", "true positive", "ignored"])
    assert [line["easy"] for line in lines] == words[sc.outcomes(scenes, 0, "matlab")].tolist()
    assert (lines[-1]["image"], int(lines[-1]["row"]) + 1) == (
        "1--Event/photo_11",
        len(scenes.predictions["1--Event/photo_11"]),
    )

    assert main([*command, "--baselines", str(tmp_path / "curves"), "--out", str(tmp_path / "out")]) == 0
    (ranking,) = (block for block in capsys.readouterr().out.split("\n\n") if block.startswith("AP "))
    assert {line.split()[0] for line in ranking.splitlines()[2:]} == {"old", "mine"}
    assert (tmp_path / "out/pr.png").read_bytes().startswith(b"\x89PNG")
    assert main([*command, "--out", str(tmp_path / "mine/out")]) == 2
    assert main([*command, "--save-curves", str(tmp_path), "--name", "../up"]) == 2


def test_many_stray_scores(scenes, truth):
    predictions = {name: np.vstack([rows, [0, 0, 5, 5, 1000]]) for name, rows in scenes.predictions.items()}
    with pytest.raises(ffe.InputError, match="the score 1000"):
        ffe.evaluate_wider(predictions, truth)


def test_finding_nothing_is_noted(scenes, truth):
    shifted = {name: rows + np.array([500, 0, 0, 0, 0]) for name, rows in scenes.predictions.items()}
    assert "Hardly any face" in ffe.evaluate_wider(shifted, truth).notes[0]
