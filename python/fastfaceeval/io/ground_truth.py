"""Recognises the format of detection ground truth."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..arrays import NumpyArray, numeric
from ..context import cpu_context
from ..errors import InputError, check_choice
from .columns import Input, Inputs
from .faces import Category, GroundTruth, by_image, offsets_of, to_corners
from .fddb import FOLD_FILES
from .files import PathLike, find_files
from .wider_files import read_wider_truth

_FEWEST_TO_DOUBT = 10


def load_ground_truth(
    path: Any,
    *,
    images: PathLike | None = None,
    category: Category | None = None,
    boxes: str | None = None,
    columns: str | Mapping[str, str | int] | None = None,
    threads: int | None = None,
) -> GroundTruth:
    """Reads labelled faces once, for any number of evaluations.

    `path` is a file or folder in one of the formats of docs/formats.md. It may instead be a mapping from image
    names to arrays of boxes, or a list with an array for each image, in the form that `boxes` names.
    `images` is where a YOLO folder's images are, if not in the usual place. `category` is the class that holds
    faces, if there are several.
    """
    inputs = Inputs(columns)
    truth = read_truth(inputs.add("ground_truth", path), images, category, boxes, threads)
    inputs.check_columns_used()
    return truth


def read_truth(
    source: Input, images: PathLike | None, category: Category | None, box_format: str | None, threads: int | None
) -> GroundTruth:
    if isinstance(source.value, GroundTruth):
        return source.value
    if not source.is_file:
        return _from_arrays(source.value, box_format)
    path = source.path
    if path.suffix == ".mat" and path.is_file():
        return read_wider_truth(path.parent)
    if any(path.glob("wider_*_val.mat")):
        return read_wider_truth(path)
    if any(path.glob(FOLD_FILES)) or any(path.glob(f"FDDB-folds/{FOLD_FILES}")) or path.match("FDDB-fold-*.txt"):
        raise InputError(f"{path}: these are FDDB's folds, whose faces are ellipses; use `fastfaceeval fddb`")
    if path.suffix.lower() == ".json":
        from .coco import read_coco_truth

        return read_coco_truth(path, category)
    from .label_files import read_label_file, read_yolo_truth
    from .voc import read_voc_truth

    if path.suffix.lower() == ".xml" and path.is_file():
        return read_voc_truth(path.parent, [path.name], category)
    if not path.is_dir():
        return read_label_file(source, category)
    files = find_files(path, (".txt", ".xml"))
    documents = [name for name in files if name.lower().endswith(".xml")]
    # VOC's lists of images are a few text files; as many text files as XML files are YOLO's copy of the labels.
    if 2 * len(documents) > len(files) or (documents and (path / "Annotations").is_dir()):
        return read_voc_truth(path, documents, category)
    return read_yolo_truth(cpu_context(threads), path, sorted(set(files) - set(documents)), images, category)


def _boxes_of(name: str, given: Any) -> NumpyArray:
    boxes = numeric(given["boxes"] if isinstance(given, Mapping) else given, f"the faces of {name!r}")
    if boxes.size and (boxes.shape[1:] != (4,) or not (np.abs(boxes) <= 1e9).all()):
        raise InputError(f"the faces of {name!r} must be rows of four finite numbers, not of shape {boxes.shape}")
    return np.asarray(boxes, np.float64).reshape(-1, 4)


def _from_arrays(given: Any, box_format: str | None) -> GroundTruth:
    faces = {str(name): _boxes_of(str(name), boxes) for name, boxes in by_image(given, "the ground truth").items()}
    boxes = np.concatenate([np.zeros((0, 4)), *faces.values()])
    if box_format is None and len(boxes) >= _FEWEST_TO_DOUBT and (boxes[:, 2:] > boxes[:, :2]).all():
        raise InputError("the ground truth may be corners; say which with boxes='xyxy' or boxes='xywh'")
    check_choice("boxes", box_format or "xywh", ("xywh", "xyxy", "cxcywh"))
    corners = to_corners(boxes, box_format or "xywh")
    if (corners[:, 2:] < corners[:, :2]).any():
        raise InputError(f"the ground truth has boxes of negative size when read as {box_format or 'xywh'}")
    return GroundTruth(
        source="ground truth",
        format="Array",
        names=list(faces),
        offsets=offsets_of(list(map(len, faces.values()))),
        boxes=corners,
        membership=np.ones(len(corners), np.uint8),
        plus_one=False,
        relative=bool(corners.max(initial=0) <= 2),
    )
