"""Runs a detector over a set of photos."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from typing import TypeAlias

import numpy as np

from ...arrays import NumpyArray
from ...context import Context
from ...engine.outputs import Outputs
from ...engine.rehearsal import before_inference
from ...errors import InputError, spell
from ...io.faces import GroundTruth
from ...io.files import PathLike
from ...io.image_sets import ImageSet, content_size, photos_in
from ...io.names import NameIndex, bare
from ...io.stores.store import Content, bytes_in
from ...models.decoding import decode
from ...models.detector import Detector
from ...models.streams import in_order

MOST_BYTES_HELD = 512 << 20
_Read: TypeAlias = tuple[int, Content]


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
    images = photos_in(folder)
    if allow_missing:
        present = NameIndex(images.names).find_all(names)
        names = [name for name, at in zip(names, present, strict=True) if at is not None]
    images = images.led_by(names)
    if not others_too:
        images = images.part(range(len(names)))
    saved = None
    if save_to is not None:
        text_files = [f"{bare(name)}.txt" for name in images.names]
        saved = Outputs([folder, truth.source]).file_set(save_to, "predictions", text_files, adds=True)

    before_inference(images)

    def detect(read: _Read) -> tuple[int, NumpyArray]:
        row, content = read
        pixels = decode(content, name := images.place(row))
        try:
            rows = detector.detect(pixels)[:, :5].astype(np.float32)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        rows[:, 2:4] -= rows[:, :2]
        if saved:
            stem = bare(images.names[row])
            lines = [stem.rpartition("/")[2], str(len(rows)), *(" ".join(map(repr, one)) for one in rows.tolist())]
            saved.write(f"{stem}.txt", os.fsencode("\n".join(lines) + "\n"))
        return row, rows

    boxes: dict[int, NumpyArray] = {}
    context = context.during("Detecting")
    with ExitStack() as stack:
        if saved:
            stack.enter_context(saved.replacing())
        contents = ((row, images.read(row)) for row in images.reading_order().tolist())
        for group in _by_input_size(contents, images, detector) if detector.minds_shapes else [contents]:
            with closing(in_order(detect, group, context.threads)) as found:
                for row, rows in found:
                    boxes[row] = rows
                    context.tick(len(boxes) / len(images))
    return {name: boxes[row] for row, name in enumerate([*names, *images.names[len(names) :]])}


def _by_input_size(contents: Iterable[_Read], images: ImageSet, detector: Detector) -> Iterator[Iterable[_Read]]:
    """Returns groups of photos that give the detector one shape. They are still read in their stored order."""
    groups = defaultdict(list)
    held = 0
    for row, content in contents:
        groups[detector.input_size(content_size(content, images.place(row)))].append((row, content))
        held += bytes_in(content)
        while held > MOST_BYTES_HELD:
            largest = groups.pop(max(groups, key=lambda size: len(groups[size])))
            held -= sum(bytes_in(one) for _, one in largest)
            yield largest
    yield from groups.values()
