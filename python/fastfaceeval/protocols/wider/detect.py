"""Runs a detector over a set of photos."""

import os
from contextlib import ExitStack, closing

import numpy as np

from ...arrays import NumpyArray
from ...context import Context
from ...engine.outputs import Outputs
from ...errors import InputError, spell
from ...io.faces import GroundTruth
from ...io.files import PathLike, find_files
from ...io.image_sets import ImageSet
from ...io.images import locate_images
from ...io.names import IMAGE_SUFFIXES, NameIndex, bare
from ...models.decoding import decode
from ...models.detector import Detector
from ...models.streams import in_order


def detect_faces(
    context: Context,
    detector: Detector,
    folder: PathLike | None,
    truth: GroundTruth,
    others_too: bool,
    allow_missing: bool,
    save_to: PathLike | None,
) -> dict[str, NumpyArray]:
    """Returns rows of x, y, width, height and score for each image."""
    if folder is None:
        raise InputError(f"a detector needs the photos; name their folder with {spell('images', ...)}")
    names = truth.names
    if allow_missing:
        present = NameIndex(find_files(folder, IMAGE_SUFFIXES)).find_all(names)
        names = [name for name, at in zip(names, present, strict=True) if at is not None]
    files, others = locate_images(folder, names)
    images = ImageSet(os.fspath(folder), files + others if others_too else files)
    saved = None
    if save_to is not None:
        text_files = [f"{bare(name)}.txt" for name in images.names]
        saved = Outputs([folder, truth.source]).file_set(save_to, "predictions", text_files, adds=True)

    def detect(row: int) -> NumpyArray:
        pixels = decode(images.read(row), name := images.place(row))
        try:
            rows = detector.detect(pixels)[:, :5].astype(np.float32)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        rows[:, 2:4] -= rows[:, :2]
        if saved:
            stem = bare(images.names[row])
            lines = [stem.rpartition("/")[2], str(len(rows)), *(" ".join(map(repr, one)) for one in rows.tolist())]
            saved.write(f"{stem}.txt", os.fsencode("\n".join(lines) + "\n"))
        return rows

    predictions: dict[str, NumpyArray] = {}
    context = context.during("Detecting")
    with ExitStack() as stack:
        if saved:
            stack.enter_context(saved.replacing())
        found = stack.enter_context(closing(in_order(detect, range(len(images.names)), context.threads)))
        for name, rows in zip([*names, *others], found, strict=False):
            predictions[name] = rows
            context.tick(len(predictions) / len(images.names))
    return predictions
