"""Small detection data sets, their files, and a plain version of the WIDER FACE arithmetic."""

from dataclasses import dataclass

import numpy as np
from scipy.io import savemat

import oracles

SUBSETS = ("easy", "medium", "hard")
SIZE = (256, 128)


@dataclass
class Scenes:
    """Keyed by "event/image". Boxes are x, y, w, h; a face of level n counts from the n-th subset on."""

    faces: dict
    levels: dict
    predictions: dict


def make(seed=0, images=12, steps=4):
    rng, scenes = np.random.default_rng(seed), Scenes({}, {}, {})
    for image in range(images):
        name, count = f"{image * 2 // images}--Event/photo_{image}", 0 if image == 5 else rng.choice([4, 9, 70])
        faces = np.hstack([rng.integers(0, 90, (count, 2)), rng.integers(3, 36, (count, 2))])
        near = faces[rng.integers(count, size=2 * count)] if count else faces
        near = near + rng.integers(-2 * steps, 2 * steps + 1, near.shape) / steps
        rows = np.vstack([near, rng.integers(1, 90, (6, 4))])[: 0 if image == 3 else None]
        scenes.faces[name], scenes.levels[name] = faces, rng.integers(4, size=count)
        scenes.predictions[name] = np.column_stack([rows, np.round(rng.random(len(rows)), 3)])
    return scenes


def corners(boxes):
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:4]])


def cells(items):
    array = np.empty((len(items), 1), object)
    for at, item in enumerate(items):
        array[at, 0] = item
    return array


def write_mats(folder, scenes):
    events = sorted({name.split("/")[0] for name in scenes.faces})

    def nested(leaf):
        return cells([cells([leaf(name) for name in scenes.faces if name.startswith(event)]) for event in events])

    folder.mkdir()
    variables = {"event_list": cells(events), "file_list": nested(lambda name: name.split("/")[1])}
    variables["face_bbx_list"] = nested(lambda name: scenes.faces[name].astype(np.int32))
    for attribute, values in (("blur", 3), ("occlusion", 3), ("pose", 2), ("illumination", 2)):
        variables[f"{attribute}_label_list"] = nested(lambda name, values=values: scenes.faces[name][:, :1] % values)
    savemat(folder / "wider_face_val.mat", variables)
    for level, subset in enumerate(SUBSETS):
        counted = nested(lambda name, level=level: np.flatnonzero(scenes.levels[name] <= level)[:, None] + 1)
        savemat(folder / f"wider_{subset}_val.mat", {"gt_list": counted})
    return folder


def usual_text(name, rows):
    return f"{name.split('/')[1]}\n{len(rows)}\n" + "".join(" ".join(map(str, row)) + "\n" for row in rows.tolist())


def write_folder(folder, tables, text=usual_text):
    for name, rows in tables.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.txt").write_bytes(text(name, rows).encode())
    return folder


def matlab_overlaps(boxes, faces):
    def rounded(values):
        return np.sign(values) * np.floor(np.abs(values) + 0.5)

    a, b = rounded(boxes)[:, None], faces[None]
    sides = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2]) + 1
    shared = np.maximum(sides, 0).prod(axis=2)
    areas = (boxes[:, None, 2:] - boxes[:, None, :2] + 1).prod(axis=2) + (b[..., 2:] - b[..., :2] + 1).prod(axis=2)
    return rounded(shared / (rounded(areas) - shared))


def outcomes(scenes, level, rule="python", iou=0.5, pixel=1):
    """Greedily by falling score: 1 true, 0 false, -1 ignored; in the order of the rows."""
    found = []
    for name, rows in scenes.predictions.items():
        sides, taken, fates = (corners(rows), corners(scenes.faces[name])), set(), np.zeros(len(rows), int)
        overlaps = matlab_overlaps(*sides) if rule == "matlab" else oracles.iou(*sides, pixel)
        for row in np.argsort(-rows[:, 4], kind="stable"):
            if overlaps[row].max(initial=0) >= iou:
                face = overlaps[row].argmax()
                fates[row] = -1 if scenes.levels[name][face] > level else face not in taken
                taken.add(face)
        found.append(fates)
    return np.concatenate(found)


def all_scores(scenes):
    return np.concatenate([rows[:, 4] for rows in scenes.predictions.values()])


def curve(scenes, level, rule="python", **matching):
    """Rows of precision and recall."""
    fates, scores = outcomes(scenes, level, rule, **matching), all_scores(scenes)
    low, high, thresholds = scores.min(), scores.max(), [1 - k / 1000 for k in range(1, 1001)]
    if rule == "exact":
        thresholds = np.unique(scores)[::-1]
    elif rule == "matlab":
        scores = (np.float32(scores - float(np.float32(low))) / (np.float32(high) - np.float32(low))).astype(float)
    else:
        scores = (scores - low) / (high - low)
    faces = sum(np.count_nonzero(levels <= level) for levels in scenes.levels.values())
    counts = np.array([[np.count_nonzero(fates[scores >= t] >= least) for least in (1, 0)] for t in thresholds])
    with np.errstate(invalid="ignore"):
        return np.column_stack([counts[:, 0] / counts[:, 1], counts[:, 0] / faces])


def area(points):
    steps = np.diff(points[:, 1], prepend=0)
    return sum(step * np.nanmax(points[at:, 0]) for at, step in enumerate(steps) if step)


def as_coco(truth):
    """Returns a GroundTruth as COCO annotations, with ids from 1."""
    owners = np.repeat(np.arange(len(truth.names)), np.diff(truth.offsets)).tolist()
    boxes = np.hstack([truth.boxes[:, :2], truth.boxes[:, 2:] - truth.boxes[:, :2]]).tolist()
    annotations = [
        {"id": at + 1, "image_id": owners[at] + 1, "category_id": 1, "bbox": box, "area": box[2] * box[3], "iscrowd": 0}
        for at, box in enumerate(boxes)
    ]
    images = [{"id": at + 1, "file_name": name} for at, name in enumerate(truth.names)]
    return {"info": {}, "images": images, "annotations": annotations, "categories": [{"id": 1, "name": "face"}]}
