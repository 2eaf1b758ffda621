import subprocess
import sys

import numpy as np
import pytest

import oracles
import scenes as sc
from fastfaceeval.compat import widerface


@pytest.fixture
def folder(scenes, tmp_path):
    return sc.write_folder(tmp_path / "p", scenes.predictions)


@pytest.fixture
def expected(scenes):
    return pytest.approx([sc.area(sc.curve(scenes, level)) for level in range(3)], abs=1e-14)


def test_script_prints_the_usual_five_lines(folder, truth, expected):
    command = [sys.executable, "-m", "fastfaceeval.compat.widerface", "-g", truth.source, "-p"]
    lines = subprocess.run([*command, folder], capture_output=True, text=True, check=True).stdout.splitlines()
    assert (lines[0], lines[4:]) == (f"{'=' * 20} Results {'=' * 20}", ["=" * 49])
    assert [line[:15] for line in lines[1:4]] == ["Easy   Val AP: ", "Medium Val AP: ", "Hard   Val AP: "]
    assert [float(line[15:]) for line in lines[1:4]] == expected
    assert subprocess.run([*command, folder / "absent"], capture_output=True).returncode == 2


def test_returns(scenes, folder, truth, expected, capsys):
    nested = widerface.get_preds(folder)
    assert widerface.wider_evaluation(nested, truth.source) == expected
    lines = capsys.readouterr().out.splitlines()
    points = sc.curve(scenes, 0)
    row = np.flatnonzero(points[:, 1] <= 0.1)[-1]
    assert lines[1] == f"Recall-Precision-Thresh: {points[row, 1]} {points[row, 0]} {1 - row / 1000}"
    assert (len(lines), lines[11][:10]) == (34, "easy cost ")
    assert widerface.evaluation(nested, truth.source) == expected
    assert widerface.evaluation(str(folder), truth.source) is None
    np.testing.assert_array_equal(nested["0--Event"]["photo_1"], scenes.predictions["0--Event/photo_1"])


def test_helpers(scenes, truth):
    nested = {"a": {"one": np.array([[0, 0, 1, 1, 3.0], [0, 0, 1, 1, 7]]), "none": np.array([])}}
    assert widerface.norm_score(nested) is nested
    assert nested["a"]["one"][:, 4].tolist() == [0, 1]

    boxes, events, files, hard, _, easy = widerface.get_gt_boxes(truth.source)
    assert (events[0][0][0], files[0][0][1][0][0]) == ("0--Event", "photo_1")
    np.testing.assert_array_equal(boxes[0][0][1][0], scenes.faces["0--Event/photo_1"])
    for cells, level in ((easy, 0), (hard, 2)):
        assert len(cells[0][0][1][0]) == np.sum(scenes.levels["0--Event/photo_1"] <= level)

    assert widerface.voc_ap([0, 0.25, 0.25, 0.5], [np.nan, 0.5, 0.4, 0.6]) == pytest.approx(0.3)
    rows = np.array([[0, 0, 9, 9, 0.5], [5, 5, 14, 14, 0.1]])
    np.testing.assert_array_equal(widerface.bbox_overlaps(rows, rows[:, :4]), oracles.iou(rows[:, :4], rows[:, :4], 1))
