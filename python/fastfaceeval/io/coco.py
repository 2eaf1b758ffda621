"""COCO's JSON files: annotations, and detection results."""

from collections.abc import Sequence
from itertools import chain
from operator import attrgetter
from typing import Any

import numpy as np
from msgspec.structs import astuple

from ..arrays import NumpyArray
from ..errors import InputError
from .coco_documents import Annotations, Detection, Entry, read_document
from .faces import Category, CocoFields, GroundTruth, choose_category, offsets_of, to_corners
from .files import PathLike
from .pair_lists import numbered_in_order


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


def _boxes(path: PathLike, entries: Sequence[Entry]) -> NumpyArray:
    values = chain.from_iterable(map(astuple, map(attrgetter("bbox"), entries)))
    boxes = np.fromiter(values, np.float64, 4 * len(entries)).reshape(-1, 4)
    if not (usable := np.abs(boxes) <= 1e9).all():
        raise InputError(f"{path}: a bbox of image {entries[int(usable.argmin()) // 4].image_id!r} is NaN or too large")
    return boxes


def _by_image(entries: Sequence[Entry]) -> tuple[list[str], NumpyArray]:
    """Returns the images' ids as text, and each entry's place among them."""
    ids = list(map(attrgetter("image_id"), entries))
    places = {one: at for at, one in enumerate(dict.fromkeys(ids))}
    return list(map(str, places)), np.fromiter(map(places.__getitem__, ids), np.int64, len(ids))


def read_coco_truth(path: PathLike, category: Category | None) -> GroundTruth:
    document = read_document(path, Annotations, "COCO annotations, with images and annotations")
    images = document.images
    ids = {str(image.id): index for index, image in enumerate(images)}
    if len(ids) < len(images):
        raise InputError(f"{path}: two images share an id")
    titles: dict[str, Any] = {str(one.name).lower(): one.id for one in document.categories}
    present: set[Any] = set(map(attrgetter("category_id"), document.annotations))
    if not isinstance(category, int):
        category = titles.get((category or "face").lower(), category)
    faces = choose_category(path, present, category)
    entries = [entry for entry in document.annotations if entry.category_id in faces]
    named, places = _by_image(entries)
    if strays := [one for one in named if one not in ids]:
        raise InputError(f"{path}: an annotation names image {strays[0]}, which is not among the images")
    owners = np.array([ids[one] for one in named], np.int64)[places]
    order = np.argsort(owners, kind="stable")
    boxes = _boxes(path, entries)[order]
    areas = np.array([entry.area for entry in entries], np.float64)[order]
    crowds, ignored = (
        np.fromiter(map(attrgetter(key), entries), bool, len(entries))[order] for key in ("iscrowd", "ignore")
    )
    by_id = sorted(range(len(images)), key=lambda at: (isinstance(images[at].id, str), images[at].id))
    fields = CocoFields(np.where(np.isnan(areas), boxes[:, 2] * boxes[:, 3], areas), crowds, np.array(by_id, np.int64))
    sizes = np.array([(image.width or 0, image.height or 0) for image in images], np.float64)
    return GroundTruth(
        source=str(path),
        format="COCO",
        names=[str(image.id if image.file_name is None else image.file_name) for image in images],
        offsets=offsets_of(np.bincount(owners, minlength=len(ids))),
        boxes=to_corners(boxes, "xywh"),
        membership=(~(crowds | ignored)).astype(np.uint8),
        plus_one=False,
        sizes=sizes if (sizes > 0).all() else None,
        image_ids=ids,
        category=next(iter(faces), None) if category is None else category,
        has_other_classes=len(present | {one.id for one in document.categories}) > 1,
        coco=fields,
    )


def read_coco_results(path: PathLike, truth: GroundTruth, wanted: Category | None) -> dict[str, NumpyArray]:
    """Returns, for each image that has any, rows of box and score."""
    entries = read_document(path, list[Detection], "COCO results: a list with image_id, bbox and score")
    present = set(map(attrgetter("category_id"), entries))
    if (faces := predicted_category(path, present, wanted, truth, "COCO")) != present:
        entries = [entry for entry in entries if entry.category_id in faces]
    rows = np.column_stack(
        [_boxes(path, entries), np.fromiter(map(attrgetter("score"), entries), np.float64, len(entries))]
    )
    ids, places = _by_image(entries)
    known = truth.image_ids or {}
    names = [truth.names[known[one]] if one in known else one for one in ids]
    if any(map(attrgetter("file_name"), entries)):
        names = [str(entry.file_name or names[at]) for entry, at in zip(entries, places.tolist(), strict=True)]
        places = np.arange(len(entries))
    owners = numbered_in_order(names).astype(np.int64)[places]
    tables = np.split(rows[np.argsort(owners, kind="stable")], np.cumsum(np.bincount(owners))[:-1])
    return dict(zip(dict.fromkeys(names), tables, strict=False))
