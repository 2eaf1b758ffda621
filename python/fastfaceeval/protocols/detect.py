"""Runs a detector over a set of photos."""

import os
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from ..arrays import NumpyArray
from ..context import Context
from ..errors import InputError
from ..io.files import PathLike, atomic_output, find_files
from ..io.image_sets import ImageSet
from ..io.images import IMAGE_SUFFIXES, ImageIndex, bare, locate_images
from ..models.decoding import decode
from ..models.detector import Detector
from ..models.streams import in_order


def detect_faces(
    context: Context,
    detector: Detector,
    folder: PathLike | None,
    names: Sequence[str],
    others_too: bool,
    allow_missing: bool,
    save_to: PathLike | None,
) -> dict[str, NumpyArray]:
    """Rows of x, y, width, height and score for each name. Each image's file is written as soon as it is done."""
    if folder is None:
        raise InputError("a detector needs the photos; name their folder with --images")
    if allow_missing:
        present = ImageIndex(find_files(folder, IMAGE_SUFFIXES)).find_all(names)
        names = [name for name, at in zip(names, present, strict=True) if at is not None]
    files, others = locate_images(folder, names)
    images = ImageSet(os.fspath(folder), files + others * others_too)

    def detect(row: int) -> NumpyArray:
        pixels = decode(images.read(row), name := images.place(row))
        try:
            rows = detector.detect(pixels)[:, :5].astype(np.float32)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        rows[:, 2:4] -= rows[:, :2]
        if save_to is not None:
            stem = bare(images.names[row])
            lines = [stem.rpartition("/")[2], str(len(rows)), *(" ".join(map(repr, one)) for one in rows.tolist())]
            with atomic_output(Path(save_to, f"{stem}.txt")) as file:
                file.write(os.fsencode("\n".join(lines) + "\n"))
        return rows

    predictions: dict[str, NumpyArray] = {}
    context = context.during("Detecting")
    with closing(in_order(detect, range(len(images.names)), context.threads)) as found:
        for name, rows in zip([*names, *others], found, strict=False):
            predictions[name] = rows
            context.tick(len(predictions) / len(images.names))
    return predictions
