"""COCO's JSON files: annotations, and detection results."""

from typing import Any

import numpy as np

from ..arrays import NumpyArray
from ..errors import InputError
from .faces import Category, CocoFields, GroundTruth, choose_category, offsets_of, to_corners
from .files import PathLike
from .json_records import Records, read_records
from .pair_lists import numbered_in_order

MOST_MEGABYTES = 2048
_ANNOTATIONS = "COCO annotations, with images and annotations"
_RESULTS = "COCO results: a list with image_id, bbox and score"
_IDS = ("image_id", "category_id")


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


def _classes_in(entries: Records) -> set[Any]:
    classes = entries.words["category_id"]
    return {classes.values[at] for at in classes.used()}


def _of_classes(path: PathLike, entries: Records, wanted: set[Any]) -> Records:
    """Returns the entries of these classes, and checks them."""
    classes = entries.words["category_id"]
    if not (is_wanted := classes.mapped([one in wanted for one in classes.values])).all():
        entries = entries.take(np.flatnonzero(is_wanted))
    ids = entries.words["image_id"]
    if not ids.places.all():
        raise InputError(f"{path}: an entry has no image_id")
    for key, most in (("bbox", 1e9), ("score", 1e300)):
        if key in entries.numbers and not (usable := np.abs(entries.numbers[key]) <= most).all():
            image = ids.values[ids.places[usable.all(axis=1).argmin()]]
            raise InputError(f"{path}: a {key} of image {image!r} is absent, NaN or too large")
    return entries


def read_coco_truth(path: PathLike, category: Category | None) -> GroundTruth:
    keys = (*_IDS, "iscrowd", "ignore")
    entries = read_records(path, MOST_MEGABYTES, "annotations", {"bbox": 4, "area": 1}, keys, _ANNOTATIONS)
    try:
        images = entries.rest["images"]
        names = [str(image.get("file_name", image["id"])) for image in images]
        by_id = sorted(range(len(images)), key=lambda at: (isinstance(images[at]["id"], str), images[at]["id"]))
        sizes = np.array([(image.get("width") or 0, image.get("height") or 0) for image in images], np.float64)
        titles = {str(one.get("name")).lower(): one["id"] for one in entries.rest.get("categories", [])}
        declared = {one["id"] for one in entries.rest.get("categories", [])}
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(f"{path}: expected {_ANNOTATIONS} ({error!r})") from None
    ids = {str(image["id"]): index for index, image in enumerate(images)}
    if len(ids) < len(images):
        raise InputError(f"{path}: two images share an id")
    present = _classes_in(entries)
    if not isinstance(category, int):
        category = titles.get((category or "face").lower(), category)
    faces = choose_category(path, present, category)
    entries, owners = _in_order_of(path, _of_classes(path, entries, faces), ids)
    boxes = entries.numbers["bbox"]
    areas = entries.numbers["area"].ravel()
    crowds, ignored = (entries.words[key].mapped(list(map(bool, entries.words[key].values))) for key in keys[2:])
    fields = CocoFields(np.where(np.isnan(areas), boxes[:, 2] * boxes[:, 3], areas), crowds, np.array(by_id, np.int64))
    return GroundTruth(
        source=str(path),
        format="COCO",
        names=names,
        offsets=offsets_of(np.bincount(owners, minlength=len(ids))),
        boxes=to_corners(boxes, "xywh"),
        membership=(~(crowds | ignored)).astype(np.uint8),
        plus_one=False,
        sizes=sizes if (sizes > 0).all() else None,
        image_ids=ids,
        category=next(iter(faces), None) if category is None else category,
        has_other_classes=len(present | declared) > 1,
        coco=fields,
    )


def _in_order_of(path: PathLike, entries: Records, places: dict[str, int]) -> tuple[Records, NumpyArray]:
    """Returns the entries image by image, and the places of their images."""
    ids = entries.words["image_id"]
    owners = ids.mapped([places.get(str(one), -1) for one in ids.values])
    if owners.min(initial=0) < 0:
        stray = ids.values[ids.places[owners.argmin()]]
        raise InputError(f"{path}: an annotation names image {stray!r}, which is not among the images")
    return entries.take(np.argsort(owners, kind="stable")), owners


def read_coco_results(path: PathLike, truth: GroundTruth, wanted: Category | None) -> dict[str, NumpyArray]:
    """Returns, for each image that has any, rows of box and score."""
    entries = read_records(path, MOST_MEGABYTES, "", {"bbox": 4, "score": 1}, (*_IDS, "file_name"), _RESULTS)
    entries = _of_classes(path, entries, predicted_category(path, _classes_in(entries), wanted, truth, "COCO"))
    ids = entries.words["image_id"]
    files = entries.words["file_name"]
    known = truth.image_ids or {}
    names = [truth.names[known[one]] if one in known else one for one in map(str, ids.values)]
    names += map(str, files.values)
    owners = numbered_in_order(names).astype(np.int64)
    owners = owners[np.where(files.places > 0, len(ids.values) + files.places, ids.places)]
    rows = np.hstack([entries.numbers["bbox"], entries.numbers["score"]]).take(np.argsort(owners, kind="stable"), 0)
    ends = np.cumsum(np.bincount(owners)).tolist()
    spans = zip(dict.fromkeys(names), [0, *ends], ends, strict=False)
    return {name: rows[first:end] for name, first, end in spans if end > first}
