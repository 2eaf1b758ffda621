"""A small set in MegaFace's layout."""

import json

import numpy as np

PEOPLE = np.arange(18) // 6
PROBES = [f"P_{person}/P_{person}_{row}.png" for row, person in enumerate(PEOPLE)]
DISTRACTORS = [f"{row % 3}/{row % 7}@N00/{row}_0.jpg" for row in range(300)]
LISTS = {10: DISTRACTORS[::30], 300: DISTRACTORS}


def write(folder, ending="_model.bin"):
    """Returns the features by name."""
    rng = np.random.default_rng(0)
    vectors = rng.standard_normal((318, 8), dtype=np.float32)
    vectors[:18] += 1.5 * vectors[6 * PEOPLE]
    vectors[100:250] = vectors[0] + vectors[100:250] / 50  # one probe has more close distractors than ranks are kept
    features = dict(zip(PROBES + DISTRACTORS, vectors, strict=True))
    for name, vector in features.items():
        path = folder / ("facescrub" if name in PROBES else "megaface") / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if ending == ".npy":
            np.save(path.with_suffix(ending), vector)
        else:
            path.with_name(path.name + ending).write_bytes(np.int32([8, 1, 4, 5]).tobytes() + vector.tobytes())
    (folder / "lists").mkdir()
    (folder / "lists/facescrub_features_list.json").write_text(
        json.dumps({"path": PROBES, "id": [name[:3] for name in PROBES]})
    )
    for size, names in LISTS.items():
        (folder / f"lists/megaface_features_list.json_{size}_1").write_text(json.dumps({"path": names}))
    return features


def arguments(folder):
    return folder / "megaface", folder / "facescrub", folder / "lists"
