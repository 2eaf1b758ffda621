"""Ground truth as text: WIDER FACE's own, RetinaFace's and SCRFD's label files, and YOLO folders."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..arrays import NumpyArray
from ..context import Context
from ..errors import InputError
from .box_files import read_box_files, refuse_ellipses
from .columns import Input
from .faces import ATTRIBUTES, Category, GroundTruth, choose_category, offsets_of, to_corners, to_pixels
from .files import PathLike, find_files
from .names import IMAGE_SUFFIXES, bare
from .text import read_text

MOST_MEGABYTES = 1024
_WIDER_COLUMNS = {"blur": 4, "illumination": 6, "invalid": 7, "occlusion": 8, "pose": 9}

Lines = list[tuple[int, str]]


def read_lines(path: Path) -> Lines:
    lines = enumerate(map(str.strip, read_text(path, MOST_MEGABYTES).split("\n")), 1)
    return [(number, line) for number, line in lines if line]


def has_blocks(lines: Lines) -> bool:
    """Returns whether an image's name stands above its rows, so that the file is no table."""
    return (
        len(lines) < 2
        or any(line.removesuffix(".0").isdecimal() for _, line in lines[1:4])
        or bool(_row(lines[1][1]) and not re.search(r"[\s,;]", lines[0][1]))
    )


def read_label_file(source: Input, category: Category | None) -> GroundTruth:
    path = source.path
    lines = read_lines(path)
    first_row = next((line for _, line in lines if not line.startswith("#")), "0")
    if lines and lines[0][1].startswith("#") and re.match(r"[-+.\d][^,;]*$", first_row):
        return _read_hashed(path, lines)
    if has_blocks(lines):
        return _read_counted(path, lines)
    from .box_tables import read_truth_table

    return read_truth_table(source, category)


def _row(line: str) -> list[float] | None:
    try:
        values = list(map(float, line.split()))
    except ValueError:
        return None
    return values if len(values) >= 4 and all(abs(value) <= 1e9 for value in values[:4]) else None


def _bad_row(path: Path, number: int, line: str) -> InputError:
    return InputError(f"{path}, line {number}: expected a box of four finite numbers, not {line[:60]!r}")


def read_blocks(path: Path, lines: Lines) -> Iterator[tuple[str, list[list[float]]]]:
    """Reads blocks of a name line, a count line, then that many rows."""
    at = 0
    while at < len(lines):
        number, name = lines[at]
        count = lines[at + 1][1].removesuffix(".0") if at + 1 < len(lines) else ""
        if not (count.isdecimal() and len(count) < 10):
            raise InputError(
                f"{path}, line {number}: expected an image name followed by its number of faces (WIDER FACE, FDDB), "
                f"or '# name' (RetinaFace, SCRFD), not {name[:60]!r}"
            )
        count_line = lines[at + 1][0]
        rows = []
        at += 2
        while at < len(lines) and (row := _row(lines[at][1])):
            rows.append(row)
            at += 1
        if int(count) == 0 and len(rows) == 1 and not any(rows[0]):
            rows = []  # the training list's placeholder
        if len(rows) < int(count) and at < len(lines) and len(lines[at][1].split()) >= 4:
            raise _bad_row(path, *lines[at])
        if len(rows) != int(count):
            raise InputError(f"{path}, line {count_line}: the count is {count} but {len(rows)} rows follow")
        yield name, rows


def _read_counted(path: Path, lines: Lines) -> GroundTruth:
    blocks = list(read_blocks(path, lines))
    rows = [row for _, faces in blocks for row in faces]
    table = np.array([(row + [0] * 6)[:10] for row in rows], np.float64).reshape(-1, 10)
    refuse_ellipses(path, table)
    labelled = all(len(row) >= 10 for row in rows)
    return GroundTruth(
        source=str(path),
        format="WIDER FACE text",
        names=[name for name, _ in blocks],
        offsets=offsets_of([len(faces) for _, faces in blocks]),
        boxes=to_corners(table[:, :4].copy(), "xywh"),
        membership=np.array([len(row) < 10 or not row[_WIDER_COLUMNS["invalid"]] for row in rows], np.uint8),
        read_attributes={name: table[:, _WIDER_COLUMNS[name]] for name in ATTRIBUTES if labelled}.copy,
    )


def _read_hashed(path: Path, lines: Lines) -> GroundTruth:
    """SCRFD's headers end with the image's size, and its boxes are corners."""
    names = []
    sizes = []
    starts = []
    rows: list[list[float]] = []
    for number, line in lines:
        if line.startswith("#"):
            sized = re.fullmatch(r"(.*\S)\s+(\d{1,9})\s+(\d{1,9})", line[1:][-1000:].strip())
            names.append(sized[1] if sized else line[1:].strip())
            sizes += [(int(sized[2]), int(sized[3]))] if sized else []
            starts.append(len(rows))
            if sizes and len(sizes) != len(names):
                raise InputError(f"{path}, line {number}: some headers give an image size (SCRFD) and some do not")
        elif row := _row(line):
            if sizes and (row[2] < row[0] or row[3] < row[1]):
                raise InputError(
                    f"{path}, line {number}: with image sizes in the headers (SCRFD), boxes are x1 y1 x2 y2"
                )
            rows.append(row)
        else:
            raise _bad_row(path, number, line)
    boxes = np.array([row[:4] for row in rows], np.float64).reshape(-1, 4)
    return GroundTruth(
        source=str(path),
        format="SCRFD" if sizes else "RetinaFace",
        names=names,
        offsets=np.array([*starts, len(rows)], np.int64),
        boxes=to_corners(boxes, "xyxy" if sizes else "xywh"),
        # A lone fifth value of 1 is SCRFD's flag for a face to ignore.
        membership=np.array([not (sizes and row[4:] == [1]) for row in rows], np.uint8),
        sizes=np.array(sizes, np.float64) if sizes else None,
    )


def classes_among(source: PathLike, classes: NumpyArray) -> set[int]:
    if len(fractional := classes[classes != np.floor(classes)]):
        raise InputError(f"{source}: a YOLO row starts with a class number, not {fractional[0]}")
    return {int(value) for value in np.unique(classes)}


def _images_beside(labels: Path) -> Path | None:
    """Returns the images' folder by YOLO's convention: the same path with `images` for its last `labels`, or
    else the folder itself.
    """
    parts = labels.absolute().parts
    if "labels" in parts:
        last = len(parts) - 1 - parts[::-1].index("labels")
        if (images := Path(*parts[:last], "images", *parts[last + 1 :])).is_dir():
            return images
    return labels if find_files(labels, IMAGE_SUFFIXES) else None


def read_yolo_truth(
    context: Context, folder: Path, files: list[str], images: PathLike | None, category: Category | None
) -> GroundTruth:
    files = [name for name in files if os.path.basename(name) != "classes.txt"]
    if not files:
        raise InputError(f"{folder}: it holds neither WIDER FACE's four .mat files, nor VOC or YOLO label files")
    paths = [os.path.join(folder, name) for name in files]
    boxes, _, classes, offsets, headers = read_box_files(context, paths, yolo=True, scored=False)
    if headed := [name for name, header in zip(files, headers, strict=True) if header is not None]:
        raise InputError(
            f"{folder / headed[0]}: this is not a YOLO label file; for one list of all images, name that file"
        )
    if len(outside := np.flatnonzero((np.abs(boxes - 0.5) > 1).any(axis=1))):
        name = files[np.searchsorted(offsets, outside[0], "right") - 1]
        raise InputError(f"{folder / name}: YOLO coordinates are shares of the image, not {boxes[outside[0]].tolist()}")
    present = classes_among(folder, classes)
    kept = np.isin(classes, list(choose_category(folder, present, category)))
    offsets = offsets_of(kept)[offsets]
    boxes = to_corners(boxes[kept], "yolo")
    names = [bare(name) for name in files]
    sizes = None
    if images := images or _images_beside(folder):
        from .image_sets import photos_in

        photos = photos_in(images).led_by(names)  # the others have no faces
        names = list(photos.names)
        offsets = np.pad(offsets, (0, len(names) + 1 - len(offsets)), "edge")
        sizes = photos.pixel_sizes()
        to_pixels(boxes, offsets, sizes)
    membership = np.ones(len(boxes), np.uint8)
    return GroundTruth(
        str(folder),
        "YOLO",
        names,
        offsets,
        boxes,
        membership,
        plus_one=False,
        relative=sizes is None,
        sizes=sizes,
        category=category,
        has_other_classes=len(present) > 1,
    )
