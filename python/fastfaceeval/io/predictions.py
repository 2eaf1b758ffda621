"""A detector's output, from files or memory, lined up with the images of the ground truth."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..arrays import Array, NumpyArray, flat, numeric
from ..context import Context
from ..errors import InputError, first_few, spell
from .box_files import MOST_MEGABYTES, read_box_files
from .box_tables import read_detection_folder, read_detection_table, sample_of_folder
from .columns import Input
from .faces import Category, GroundTruth, by_image, offsets_of
from .fddb import PREDICTED_FOLD, are_ellipses, boxes_around
from .files import find_files
from .names import bare
from .sheets import filled_lines
from .text import read_text

UNLISTED = ("auto", "error", "skip", "face-free")


class Predictions(Mapping[Any, NumpyArray]):
    """Collects detections during a validation loop. It keeps its own copies, on the host."""

    def __init__(self) -> None:
        self._rows: dict[Any, NumpyArray] = {}

    def add(self, image: Any, boxes: Array, scores: Array = None) -> None:
        """`boxes` is N x 4 with N `scores`, or N x 5 with the score last.

        Adding an image again with the same rows, as a padding sampler does, changes nothing.
        """
        name = image.item() if hasattr(image, "item") else image
        if scores is not None:
            boxes = numeric(boxes, f"the boxes of {name!r}")
            scores = flat(scores, f"the scores of {name!r}")
            if boxes.shape != (len(scores), 4) and (boxes.size or len(scores)):
                raise InputError(
                    f"{name!r}: {len(scores)} scores need boxes of shape ({len(scores)}, 4), not {boxes.shape}"
                )
            boxes = np.column_stack([boxes.reshape(-1, 4), scores])
        rows = _as_rows(boxes, name).astype(np.float64)
        if not np.array_equal(self._rows.setdefault(name, rows), rows, equal_nan=True):
            raise InputError(f"{name!r} was added before with other boxes; start a new Predictions for each epoch")

    def add_batch(self, images: Iterable[Any], boxes: Iterable[Array], scores: Iterable[Array] | None = None) -> None:
        """Works as `add` does, with an entry for each image."""
        columns = [list(column) for column in (images, boxes, scores) if column is not None]
        if len(set(map(len, columns))) > 1:
            raise InputError(f"a batch needs one entry for each image, but the lengths are {list(map(len, columns))}")
        for entry in zip(*columns, strict=True):
            self.add(*entry)

    def __getitem__(self, image: Any) -> NumpyArray:
        return self._rows[image]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)


@dataclass(frozen=True)
class Reading:
    """How to treat what does not line up."""

    class_first: bool
    score_last: bool
    category: Category | None
    allow_missing: bool
    unlisted: str
    takes_ellipses: bool = False


@dataclass(frozen=True, eq=False)
class Detections:
    """Image i of `truth` has the rows `offsets[i]:offsets[i + 1]`. The boxes are as given, and ours to change."""

    truth: GroundTruth
    boxes: NumpyArray
    scores: NumpyArray
    offsets: NumpyArray
    missing: int
    skipped: int
    describe_row: Callable[[int, int], str]
    sparse: bool = False  # the format leaves out the images without detections
    box_format: str | None = None  # where the file's titles say it
    ellipses: NumpyArray | None = None  # if those were given; the boxes are then the ones around them

    def place(self, row: int) -> str:
        """Says where a row came from, for a message."""
        image = int(np.searchsorted(self.offsets, row, "right")) - 1
        return self.describe_row(image, int(row - self.offsets[image]))


def load_predictions(context: Context, source: Input, truth: GroundTruth, reading: Reading) -> Detections:
    if source.is_file and source.path.is_dir():
        return _from_folder(context, source, truth, reading)
    if reading.class_first:
        raise InputError("the yolo box format is for folders of text files; for arrays use cxcywh and relative")
    if source.is_file:
        return _from_file(source, truth, reading)
    arrays = {_image_name(key, truth): value for key, value in by_image(source.value, "predictions").items()}
    return _from_arrays("predictions", arrays, truth, reading, sparse=False)


def _from_file(source: Input, truth: GroundTruth, reading: Reading) -> Detections:
    """Reads the detections of all images: as COCO results, in a block for each image, or in a table."""
    from .coco import read_coco_results
    from .label_files import has_blocks, read_blocks, read_lines

    path = source.path
    is_json = path.suffix.lower() == ".json"
    lines = [] if is_json else read_lines(path)
    if not is_json and not lines:
        raise InputError(f"{path}: it is empty")
    if is_json or lines[0][1].startswith(("[", "{")):
        return _from_arrays(str(path), read_coco_results(path, truth, reading.category), truth, reading, sparse=True)
    if not has_blocks(lines):
        tables, box_format = read_detection_table(source, reading.category, reading.score_last)
        return replace(_from_arrays(str(path), tables, truth, reading, sparse=True), box_format=box_format)
    return _from_arrays(str(path), _blocks(path, read_blocks(path, lines)), truth, reading, sparse=False)


def _blocks(source: object, listed: Iterable[tuple[str, list[list[float]]]]) -> dict[str, NumpyArray]:
    blocks = {}
    for name, rows in listed:
        if name in blocks:
            raise InputError(f"{source}: it lists the image {name!r} twice")
        if len(set(map(len, rows))) > 1:
            raise InputError(f"{source}: the rows of {name!r} differ in length")
        blocks[name] = np.array(rows)
    return blocks


def _image_name(key: Any, truth: GroundTruth) -> str:
    """With COCO ground truth a key may be an image's id: surely if it is a number, perhaps if it is text."""
    if not truth.image_ids or (image := truth.image_ids.get(str(key))) is None:
        return str(key)
    if isinstance(key, str) and truth.index.find(key) not in (None, image):
        raise InputError(
            f"{key!r} is one image's id and another's name; give ids as numbers, or names with their extension"
        )
    return truth.names[image]


def _line_up(
    source: str, names: list[str], truth: GroundTruth, unlisted: str
) -> tuple[GroundTruth, list[str | None], int]:
    """Returns the truth with any added images, the name under which each image was predicted, and how many are
    skipped.
    """
    given: list[str | None] = [None] * len(truth.names)
    extra = []
    for name, image in zip(names, truth.index.find_all(names), strict=True):
        if image is None:
            extra.append(name)
        elif given[image] is not None:
            raise InputError(f"{source}: both {given[image]!r} and {name!r} are for the image {truth.names[image]!r}")
        else:
            given[image] = name
    if names and len(extra) == len(names):
        raise InputError(
            f"{source}: no name matches the ground truth; they are like {names[0]!r} and {truth.names[0]!r}"
        )
    if unlisted == "auto":
        unlisted = "skip" if truth.format == "WIDER FACE" else "face-free" if truth.relative else "error"
    if extra and unlisted == "error":
        raise InputError(
            f"{source}: {len(extra)} images are not in the ground truth, such as {extra[0]!r}. "
            f"Use {spell('unlisted', 'face-free')} to count their boxes as false positives, "
            f"or {spell('unlisted', 'skip')}"
        )
    if extra and unlisted == "face-free":
        return truth.with_face_free(extra), [*given, *extra], 0
    return truth, given, len(extra)


def _refuse_missing(source: str, missing: list[str], total: int) -> None:
    if missing:
        raise InputError(
            f"{source}: {len(missing)} of {total} images have no predictions: {first_few(missing)}. "
            f"Use {spell('allow_missing', True)} to score them as having no detections"
        )


def _from_folder(context: Context, source: Input, truth: GroundTruth, reading: Reading) -> Detections:
    folder = str(source)
    names = find_files(folder, (".txt",))
    if not names:
        raise InputError(f"{folder}: it holds no .txt files of predictions")
    if folds := [source.path / name for name in names if re.fullmatch(PREDICTED_FOLD, name)]:
        from .label_files import read_blocks, read_lines

        listed = (block for path in folds for block in read_blocks(path, read_lines(path)))
        return _from_arrays(folder, _blocks(folder, listed), truth, reading, sparse=False)
    whole_truth = truth
    truth, given, skipped = _line_up(folder, names, truth, reading.unlisted)
    present = [image for image, name in enumerate(given) if name is not None]
    prefix = os.path.join(folder, "")
    files = [name for name in given if name is not None]
    if not reading.class_first and (sample := sample_of_folder(source, files)):
        tables, box_format = read_detection_folder(sample, files, reading.category, reading.score_last)
        tables |= {name: np.zeros((0, 5)) for name in set(names) - set(files)}
        return replace(_from_arrays(folder, tables, whole_truth, reading, sparse=False), box_format=box_format)
    paths = [prefix + name for name in files]
    boxes, scores, classes, offsets, headers = read_box_files(
        context.during("Reading predictions"), paths, yolo=reading.class_first, score_last=reading.score_last
    )
    counts = np.zeros(len(given), np.int64)
    absent = [image for image, name in enumerate(given) if name is None]
    counts[present] = np.diff(offsets)
    headless = [image for image, header in zip(present, headers, strict=True) if header is None]
    if len(headless) < len(present) and not counts[headless].any():
        absent += headless  # empty where the others have headers: a write that was cut short
    # YOLO's tools write no file for an image without detections.
    if not (reading.allow_missing or reading.class_first):
        _refuse_missing(folder, [truth.names[image] for image in absent], len(given))
    for image, path, header in zip(present, paths, headers, strict=True):
        named = os.fsdecode(header or b"")
        if named and not path.endswith(f"/{named.removesuffix('.jpg')}.txt") and _names_another(truth, named, image):
            raise InputError(f"{path}: its first line names another image, {named!r}")
    every_offset = offsets_of(counts)
    kept = None
    offsets = every_offset
    if reading.class_first:
        from .coco import predicted_category
        from .label_files import classes_among

        faces = predicted_category(folder, classes_among(folder, classes), reading.category, truth, "YOLO")
        kept = np.isin(classes, list(faces))
        offsets = offsets_of(kept)[every_offset]
        boxes = boxes[kept]
        scores = scores[kept]

    def describe_row(image: int, row: int) -> str:
        path = f"{prefix}{given[image]}"
        if kept is not None:
            row = int(np.flatnonzero(kept[every_offset[image] :])[row])
        filled = [at for at, line in filled_lines(read_text(path, MOST_MEGABYTES)) if not line.startswith("#")]
        return f"{path}, line {filled[row - counts[image]]}"

    missing = 0 if reading.class_first else len(absent)
    return Detections(truth, boxes, scores, offsets, missing, skipped, describe_row, sparse=reading.class_first)


def _names_another(truth: GroundTruth, named: str, image: int) -> bool:
    stem = bare(named).rpartition("/")[2]
    return stem != bare(truth.names[image]).rpartition("/")[2] and truth.index.find(named) is not None


def _as_rows(rows: Array, name: Any) -> NumpyArray:
    if isinstance(rows, Mapping):  # as torchvision's detectors give them
        if not {"boxes", "scores"} <= rows.keys():
            raise InputError(f"the predictions for {name!r} need both boxes and scores")
        collected = Predictions()
        collected.add(name, rows["boxes"], rows["scores"])
        return collected[name]
    if not (type(rows) is np.ndarray and rows.dtype.kind == "f"):
        rows = numeric(rows, f"the predictions for {name!r}")
    if rows.ndim == 2 and rows.shape[1] >= 5:
        return rows  # type: ignore[no-any-return]
    if rows.size:
        raise InputError(f"the predictions for {name!r} must be rows of a box and a score, not of shape {rows.shape}")
    return np.zeros((0, 5))


def _ellipses(source: str, tables: list[NumpyArray]) -> NumpyArray | None:
    """Rows of six numbers are an ellipse and a score; or a box, a score up to 1 and something else."""
    widths = {table.shape[1] for table in tables if len(table)}
    if 6 not in widths:
        return None
    if len(widths) > 1:
        raise InputError(f"{source}: some rows have six numbers, as ellipses do, and others have not")
    rows = np.concatenate([table[:, :5] for table in tables], dtype=np.float64)
    if (np.abs(rows[:, 4]) <= 1).all():
        return None
    if not are_ellipses(rows):
        raise InputError(
            f"{source}: rows of six numbers must be ellipses: two radii, an angle in radians, a centre and a score"
        )
    return rows


def _from_arrays(
    source: str, arrays: dict[str, Array], truth: GroundTruth, reading: Reading, sparse: bool
) -> Detections:
    truth, given, skipped = _line_up(source, list(arrays), truth, reading.unlisted)
    absent = [] if sparse else [truth.names[image] for image, name in enumerate(given) if name is None]
    if not reading.allow_missing:
        _refuse_missing(source, absent, len(given))
    nothing = np.zeros((0, 5))
    tables = [nothing if name is None else _as_rows(arrays[name], name) for name in given]
    ellipses = _ellipses(source, tables) if reading.takes_ellipses and not reading.score_last else None
    columns = [0, 1, 2, 3, -1 if reading.score_last or ellipses is not None else 4]
    tables = [table if table.shape[1] == 5 else table[:, columns] for table in tables]
    rows = np.concatenate(tables, dtype=np.float64)
    boxes = np.ascontiguousarray(rows[:, :4]) if ellipses is None else boxes_around(ellipses)
    detections = Detections(
        truth,
        boxes,
        np.ascontiguousarray(rows[:, 4]),
        offsets_of(list(map(len, tables))),
        len(absent),
        skipped,
        lambda image, row: f"{source}, row {row} (counting from 0) of {given[image]!r}",
        sparse,
        ellipses=ellipses,
    )
    if not (boxes.min(initial=0) >= -1e9 and boxes.max(initial=0) <= 1e9 and np.isfinite(detections.scores).all()):
        row = np.argmin((np.abs(boxes) <= 1e9).all(axis=1) & np.isfinite(detections.scores))
        raise InputError(f"{detections.place(int(row))}: it holds NaN, infinity or a coordinate beyond 1e9")
    return detections
