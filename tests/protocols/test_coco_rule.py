"""COCO's figures, against pycocotools."""

import json
import subprocess

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import fastfaceeval as ffe
import scenes as sc
from fastfaceeval.cli import main

STATS = ("ap", "ap_50", "ap_75", "ap_small", "ap_medium", "ap_large")
STATS += ("ar_1", "ar_10", "ar", "ar_small", "ar_medium", "ar_large")


def documents(scenes, seed=None):
    """With a seed, the ids are out of order, the boxes of all sizes, and some faces are crowds or have other areas."""
    rng = np.random.default_rng(seed or 0)
    images, annotations, results = [], [], []
    ids = rng.permutation(len(scenes.faces)) if seed is not None else range(len(scenes.faces))
    for image, name in zip(map(int, ids), scenes.faces, strict=True):
        scale = 1 if seed is None else rng.choice([1, 2, 8]).item()
        common = {"image_id": image, "category_id": 1}
        images.append({"id": image, "file_name": f"{name}.jpg"})
        for box in (scale * scenes.faces[name]).tolist():
            entry = common | {"id": len(annotations) + 1, "bbox": box, "area": box[2] * box[3], "iscrowd": 0}
            if seed is not None:
                entry |= {"iscrowd": int(rng.random() < 0.1), "ignore": int(rng.random() < 0.1)}
                entry["area"] = rng.choice([entry["area"], entry["area"] / 2, 32**2]).item()
            annotations.append(entry)
        rows = scenes.predictions[name]
        results += [common | {"bbox": (scale * row[:4]).tolist(), "score": round(row[4], 2)} for row in rows]
    return {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "face"}]}, results


def written(folder, truth, results):
    for name, document in (("truth", truth | {"info": {}}), ("found", results)):
        (folder / f"{name}.json").write_text(json.dumps(document))
    return str(folder / "found.json"), str(folder / "truth.json")


def by_pycocotools(found, truth, cap=100):
    labelled = COCO(truth)
    evaluation = COCOeval(labelled, labelled.loadRes(found), "bbox")
    evaluation.params.maxDets[-1] = cap
    for step in (evaluation.evaluate, evaluation.accumulate, evaluation.summarize):
        step()
    stats = [evaluation.eval["precision"][..., 0, -1].mean(), *evaluation.stats[1:]]
    return pytest.approx([np.nan if one == -1 else one for one in stats], abs=1e-12, nan_ok=True)


def stats(*files, **options):
    metrics = ffe.evaluate_wider(*files, rule="coco", **options).metrics
    return [metrics[name] for name in STATS]


@pytest.mark.parametrize("cap", [100, 15, 1000])
@pytest.mark.parametrize("seed", range(3))
def test_the_twelve_figures(tmp_path, seed, cap):
    files = written(tmp_path, *documents(sc.make(seed, images=8), seed))
    assert stats(*files, max_detections=cap) == by_pycocotools(*files, cap)


def test_any_box_format(tmp_path, scenes, truth):
    for rows in scenes.predictions.values():
        rows[:, 4] = [round(score, 2) for score in rows[:, 4]]
    expected = by_pycocotools(*written(tmp_path, *documents(scenes)))
    assert stats(sc.write_folder(tmp_path / "p", scenes.predictions), truth) == expected
    corners = {name: np.column_stack([sc.corners(rows), rows[:, 4]]) for name, rows in scenes.predictions.items()}
    assert stats(corners, truth, boxes="xyxy") == expected


def test_the_cap_is_noted_only_where_it_cuts(scenes, truth):
    cut = sum(max(len(rows) - 100, 0) for rows in scenes.predictions.values())
    notes = ffe.evaluate_wider(scenes.predictions, truth, rule="coco").notes
    assert any(f"cuts {cut} in" in note for note in notes)
    assert not ffe.evaluate_wider(scenes.predictions, truth, rule="coco", max_detections=200).notes


def test_a_nan_that_is_not_read_does_no_harm(tmp_path, scenes):
    truth, results = documents(scenes)
    expected = stats(*written(tmp_path, truth, results))
    truth["annotations"][0]["keypoints"] = results[0]["keypoints"] = [np.nan]
    assert stats(*written(tmp_path, truth, results)) == pytest.approx(expected, nan_ok=True)
    results[0]["score"] = np.nan
    with pytest.raises(ffe.InputError, match=r"found\.json.*NaN"):
        stats(*written(tmp_path, truth, results))


def test_a_report_and_a_comparison(tmp_path, scenes, capsys):
    found, truth = written(tmp_path, *documents(scenes))
    command = ["wider", "-p", found, "-g", truth, "--out"]
    assert main([*command, str(tmp_path / "a"), "--rule", "coco", "--require", "ap_50>0.01"]) == 0
    (result,) = ffe.load_results(tmp_path / "a")
    assert result.intervals["ap"][0] < result.metrics["ap"] < result.intervals["ap"][1]
    assert ffe.compare([result, result])[0].curves["differences"]["metric"].tolist() == ["ap", "ap_50", "ap_75"]
    assert "coco" in capsys.readouterr().out.lower()


@pytest.mark.parametrize("options", [{"iou": 0.4}, {"plus_one": True}, {"breakdown": True}, {"max_detections": 0}])
def test_options_of_other_rules(scenes, truth, options):
    with pytest.raises(ffe.InputError, match=next(iter(options))):
        stats(scenes.predictions, truth, **options)


@pytest.mark.parametrize("case", ["cap_100", "cap_1000", "cap_100_with_faces_under_10_high_as_crowds"])
def test_wider_face(data, tmp_path, case):
    for archive in ("labels", "predictions/yolov7face"):
        subprocess.run(["tar", "-xzf", data / f"wider/{archive}.tar.gz", "-C", tmp_path], check=True)
    truth = tmp_path / "labels/labelv2.txt"
    if "crowds" in case:
        document = sc.as_coco(ffe.load_ground_truth(truth))
        for entry in document["annotations"]:
            entry["iscrowd"] = int(entry["bbox"][3] < 10)
        truth = written(tmp_path, document, [])[1]
    expected = json.loads((data.parent / "expected/coco.json").read_text())["yolov7face"][case]
    found = stats(tmp_path / "yolov7face", truth, max_detections=int(case.split("_")[1]))
    assert found == pytest.approx([expected["ap"], *expected["stats"][1:]], abs=1e-9)
