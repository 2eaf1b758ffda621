"""WIDER FACE's MATLAB files: the ground truth, and the official tool's curves."""

import io
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import NumpyArray
from .faces import ATTRIBUTES, GroundTruth, offsets_of, to_corners
from .mat_files import read_variables, reading

SUBSETS = ("easy", "medium", "hard")
FACES_FILE = "wider_face_val.mat"
EXPECTED = "WIDER FACE's file of that name"
_CURVE = "pr_cruve"  # so spelled


def _leaves(cells: Any) -> list[NumpyArray]:
    """Returns the arrays in a cell of events, each a cell of images."""
    return [leaf for event in cells.ravel() for leaf in event.ravel()]


def read_wider_truth(folder: Path) -> GroundTruth:
    path = folder / FACES_FILE
    events, files, faces = read_variables(path, "event_list", "file_list", "face_bbx_list")
    with reading(path, EXPECTED):
        names = [
            f"{event.item()}/{name.item()}"
            for event, images in zip(events.ravel(), files.ravel(), strict=True)
            for name in images.ravel()
        ]
        leaves = _leaves(faces)
        offsets = offsets_of([leaf.size // 4 for leaf in leaves])
        boxes = np.array(np.concatenate([leaf for leaf in leaves if leaf.size]), np.float64, order="C")
        if boxes.shape != (offsets[-1], 4) or len(leaves) != len(names):
            raise ValueError("its boxes and names disagree")

    membership = np.zeros(len(boxes), np.uint8)
    counts = np.diff(offsets)
    for bit, subset in enumerate(SUBSETS):
        subset_path = folder / f"wider_{subset}_val.mat"
        with reading(subset_path, EXPECTED):
            leaves = _leaves(*read_variables(subset_path, "gt_list"))
            images = np.repeat(np.arange(len(names)), [leaf.size for leaf in leaves])
            rows = np.concatenate(leaves, axis=None).astype(np.int64) - 1
            if ((rows < 0) | (rows >= counts[images])).any():
                raise ValueError(f"it names faces that {FACES_FILE} lacks")
        membership[offsets[images] + rows] |= 1 << bit

    def read_attributes() -> dict[str, NumpyArray]:
        with reading(path, EXPECTED):
            labels = read_variables(path, *(f"{name}_label_list" for name in ATTRIBUTES))
            columns = (np.concatenate(_leaves(cells), axis=None).reshape(len(boxes)) for cells in labels)
            return dict(zip(ATTRIBUTES, columns, strict=True))

    corners = to_corners(boxes, "xywh")
    return GroundTruth(
        str(folder), "WIDER FACE", names, offsets, corners, membership, SUBSETS, read_attributes=read_attributes
    )


def read_curve(path: Path) -> tuple[str, NumpyArray, NumpyArray]:
    """Returns the legend's name, the precision and the recall, from MAT 5 or MAT 7.3."""
    with reading(path, EXPECTED):
        curve, name = read_variables(path, _CURVE, "legend_name")
        precision, recall = np.asarray(curve, np.float64).T
    return str(name.item()), precision, recall


def curve_bytes(name: str, precision: NumpyArray, recall: NumpyArray) -> bytes:
    from scipy.io import savemat

    file = io.BytesIO()
    savemat(file, {_CURVE: np.column_stack([precision, recall]), "legend_name": name}, do_compression=True)
    return file.getvalue()
