"""COCO's JSON files: annotations, and detection results."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..arrays import NumpyArray
from ..errors import InputError
from .faces import Category, GroundTruth, choose_category, offsets_of, to_corners
from .files import PathLike
from .text import read_json

MOST_MEGABYTES = 2048


@contextmanager
def _document(path: PathLike, expected: str) -> Iterator[Any]:
    try:
        yield read_json(path, MOST_MEGABYTES)
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        raise InputError(f"{path}: expected {expected} ({error!r})") from None


def predicted_category(
    source: PathLike, present: set[Any], wanted: Category | None, truth: GroundTruth, form: str
) -> set[Any]:
    """The ground truth's class applies only if the predictions are in its format, and so share its numbers."""
    if (
        wanted is None
        and truth.format == form
        and (len(present) > 1 or (truth.has_other_classes and present != {None}))
    ):
        wanted = truth.category
    return choose_category(source, present, wanted, "pred_category")


def _numbers(path: PathLike, entries: list[Any], key: str, shape: tuple[int, ...]) -> NumpyArray:
    values = np.array([entry[key] for entry in entries], np.float64).reshape(len(entries), *shape)
    if len(bad := np.argwhere(~(np.abs(values) <= (1e9 if shape else 1e300)))):
        raise InputError(f"{path}: a {key} of image {entries[bad[0, 0]]['image_id']!r} is NaN or too large")
    return values


def read_coco_truth(path: PathLike, category: Category | None) -> GroundTruth:
    with _document(path, "COCO annotations, with images and annotations") as document:
        images = document["images"]
        entries = document["annotations"]
        ids = {str(image["id"]): index for index, image in enumerate(images)}
        if len(ids) < len(images):
            raise InputError(f"{path}: two images share an id")
        titles = {str(one.get("name")).lower(): one["id"] for one in document.get("categories", [])}
        present = {entry.get("category_id") for entry in entries}
        if not isinstance(category, int):
            category = titles.get((category or "face").lower(), category)
        faces = choose_category(path, present, category)
        entries = [entry for entry in entries if entry.get("category_id") in faces]
        if strays := [entry["image_id"] for entry in entries if str(entry["image_id"]) not in ids]:
            raise InputError(f"{path}: an annotation names image {strays[0]!r}, which is not among the images")
        entries.sort(key=lambda entry: ids[str(entry["image_id"])])
        counts = np.bincount([ids[str(entry["image_id"])] for entry in entries] or np.zeros(0, int), minlength=len(ids))
        sizes = np.array([(image.get("width") or 0, image.get("height") or 0) for image in images], np.float64)
        return GroundTruth(
            source=str(path),
            format="COCO",
            names=[str(image.get("file_name", image["id"])) for image in images],
            offsets=offsets_of(counts),
            boxes=to_corners(_numbers(path, entries, "bbox", (4,)), "xywh"),
            membership=np.array([not (entry.get("iscrowd") or entry.get("ignore")) for entry in entries], np.uint8),
            plus_one=False,
            sizes=sizes if (sizes > 0).all() else None,
            image_ids=ids,
            category=next(iter(faces), None) if category is None else category,
            has_other_classes=len(present | {one["id"] for one in document.get("categories", [])}) > 1,
        )


def read_coco_results(path: PathLike, truth: GroundTruth, wanted: Category | None) -> dict[str, NumpyArray]:
    """Returns, for each image that has any, rows of box and score."""
    with _document(path, "COCO results: a list with image_id, bbox and score") as entries:
        if not isinstance(entries, list):
            raise TypeError("it is not a list")
        faces = predicted_category(path, {entry.get("category_id") for entry in entries}, wanted, truth, "COCO")
        entries = [entry for entry in entries if entry.get("category_id") in faces]
        rows = np.column_stack([_numbers(path, entries, "bbox", (4,)), _numbers(path, entries, "score", ())])
        places: dict[str, list[int]] = {}
        for place, entry in enumerate(entries):
            image = str(entry["image_id"])
            if truth.image_ids and image in truth.image_ids:
                image = truth.names[truth.image_ids[image]]
            places.setdefault(str(entry.get("file_name", image)), []).append(place)
    return {name: rows[mine] for name, mine in places.items()}
