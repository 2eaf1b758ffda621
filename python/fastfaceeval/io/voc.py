"""Pascal VOC's XML labels, with a file for each image."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from ..errors import InputError
from .faces import Category, GroundTruth, choose_category, offsets_of
from .files import open_input
from .labels import tidy

MOST_MEGABYTES = 256


class _Object(NamedTuple):
    category: str
    corners: list[float]
    counted: bool


def read_voc_truth(folder: Path, files: Sequence[str], category: Category | None) -> GroundTruth:
    """An image is named by its XML file, since the `filename` inside is often stale."""
    documents = [_read_document(folder / name) for name in files]
    present = {one.category for objects, _ in documents for one in objects}
    wanted = choose_category(folder, present, None if category is None else str(category))
    faces = [[one for one in objects if one.category in wanted] for objects, _ in documents]
    sizes = np.array([size for _, size in documents])
    return GroundTruth(
        source=str(folder),
        format="Pascal VOC",
        names=[name[: -len(".xml")] for name in files],
        offsets=offsets_of(list(map(len, faces))),
        boxes=np.array([one.corners for objects in faces for one in objects], np.float64).reshape(-1, 4),
        membership=np.array([one.counted for objects in faces for one in objects], np.uint8),
        sizes=sizes if (sizes > 0).all() else None,
    )


def _read_document(path: Path) -> tuple[list[_Object], list[float]]:
    """Returns the file's objects, and its image's width and height, which are 0 if it does not give them."""
    with open_input(path) as file:
        content = file.read((MOST_MEGABYTES << 20) + 1)
    if len(content) > MOST_MEGABYTES << 20:
        raise InputError(f"{path}: a file of boxes may be at most {MOST_MEGABYTES} MiB")
    try:
        root = ElementTree.fromstring(content)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{path}: this is not valid XML ({error})") from None
    if root.tag.rpartition("}")[2] != "annotation":
        raise InputError(f"{path}: expected Pascal VOC's <annotation>, not <{root.tag[:40]}>; export VOC or COCO")
    objects = [
        _Object(
            tidy(one.findtext("{*}name", "")),
            [_number(path, one, f"{{*}}bndbox/{{*}}{tag}") for tag in ("xmin", "ymin", "xmax", "ymax")],
            one.findtext("{*}difficult", "").strip().lower() not in ("1", "true"),
        )
        for one in root.findall("{*}object")
    ]
    if any(one.corners[2] < one.corners[0] or one.corners[3] < one.corners[1] for one in objects):
        raise InputError(f"{path}: a box has its xmax or ymax below its xmin or ymin")
    sides = (root.findtext(f"{{*}}size/{{*}}{tag}", "").strip() for tag in ("width", "height"))
    return objects, [float(side) if side.isascii() and side.isdecimal() and len(side) < 10 else 0 for side in sides]


def _number(path: Path, element: ElementTree.Element, tag: str) -> float:
    text = element.findtext(tag, "")
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not abs(value) <= 1e9:
        raise InputError(f"{path}: an object's {tag.rpartition('}')[2]} is {text[:40]!r}, not a number")
    return value
