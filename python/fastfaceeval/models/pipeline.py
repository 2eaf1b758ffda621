"""Embeds a set of images: reading, decoding and inference overlap, and equal inputs are embedded once."""

import hashlib
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

import numpy as np

from ..arrays import NumpyArray
from ..context import Context
from ..errors import InputError
from ..io.image_sets import ImageSet
from ..stored import StoredMatrix
from . import sample
from .cache import Cache
from .crops import NO_FACE, Photo, prepare
from .recogniser import Recogniser
from .repeats import KEY_BYTES, Repeats
from .streams import batches, in_order

READ_TOGETHER = 32
MOST_READERS = 4


class UnusableEmbedding(InputError):
    """The model gave NaN, infinity or zeros."""


@dataclass(frozen=True, eq=False)
class Embedded:
    """The views are in a nameless temporary file, so memory does not grow with the images."""

    views: list[StoredMatrix]
    faces: NumpyArray
    counts: dict[str, int]
    notes: tuple[str, ...]
    inputs_run: int  # through the network, where a mirrored view is an input of its own
    network_seconds: float


class _Input(NamedTuple):
    row: int
    photo: Photo


def photo_of(images: ImageSet, row: int) -> Photo:
    return Photo(images.place(row), images.read(row), None if images.landmarks is None else images.landmarks[row])


def embed_photos(context: Context, model: Recogniser, images: ImageSet, flip: bool) -> Embedded:
    identity = model.identity if model.cache else None
    count = len(images)
    order = images.reading_order()
    with ExitStack() as stack:
        cache = None if identity is None else stack.enter_context(closing(Cache(f"{int(flip)}{identity}")))
        rows = _Rows(stack.enter_context(tempfile.TemporaryFile()), count, 1 + flip)
        run = _Run(context.during("Embedding"), model, images, cache, rows)
        stack.enter_context(model.network.in_use())
        if model.sample_check:
            is_tried = np.zeros(count, bool)
            is_tried[np.linspace(0, count - 1, sample.SAMPLE).astype(int)] = True
            _try_sample(run, model, images, order[is_tried[order]].tolist())
            order = order[~is_tried[order]]
        run.cover(order)
        for row, first in run.repeats:
            rows.write(row, rows.record(first))
        views = rows.matrices()
    counts = {"distinct_images": run.repeats.distinct, "cached_images": run.cached}
    notes = (cache.problem,) if cache and cache.problem else ()
    streams = min(context.threads, run.batches_run) if model.network.streams else 1
    inputs_run = (run.repeats.distinct - run.cached) * rows.views
    return Embedded(views, rows.faces, counts, notes, inputs_run, run.network_seconds / max(streams, 1))


def _try_sample(run: "_Run", model: Recogniser, images: ImageSet, tried: list[int]) -> None:
    if images.landmarks is not None:
        sample.check_landmarks([photo_of(images, row) for row in tried])
    run.cover(tried)
    distinct = list(filter(run.repeats.is_first, tried))
    sample.check_embeddings(model, np.array(list(map(run.rows.read, distinct))), run.rows.faces[distinct].tolist())


class _Rows:
    """Each view's matrix, one after the other in a file. A record is a row's views and its kind of face."""

    def __init__(self, file: BinaryIO, count: int, views: int) -> None:
        self._descriptor = file.fileno()
        self.count = count
        self.views = views
        self._width = 0
        self.faces = np.zeros(count, np.uint8)

    def _place(self, view: int, row: int) -> int:
        return (view * self.count + row) * self._width

    def write(self, row: int, record: bytes) -> None:
        width = (len(record) - 1) // self.views
        if self._width not in (0, width):
            raise InputError(f"the model gave embeddings of {self._width // 4} dimensions, and then of {width // 4}")
        self._width = width
        self.faces[row] = record[-1]
        try:
            for view in range(self.views):
                if (
                    os.pwrite(self._descriptor, record[view * width : (view + 1) * width], self._place(view, row))
                    < width
                ):
                    raise OSError("the disk is full")
        except OSError as error:
            raise OSError(f"cannot keep the embeddings in {tempfile.gettempdir()} ({error}); set TMPDIR") from None

    def record(self, row: int) -> bytes:
        views = (os.pread(self._descriptor, self._width, self._place(view, row)) for view in range(self.views))
        return b"".join(views) + bytes([int(self.faces[row])])

    def read(self, row: int) -> NumpyArray:
        return np.frombuffer(self.record(row), np.float32, self._width // 4)

    def matrices(self) -> list[StoredMatrix]:
        shape = self.count, self._width // 4
        return [
            StoredMatrix(self._descriptor, self._place(view, 0), shape, np.dtype(np.float32))
            for view in range(self.views)
        ]


class _Run:
    def __init__(self, context: Context, model: Recogniser, images: ImageSet, cache: Cache | None, rows: _Rows) -> None:
        self._context = context
        self._model = model
        self._images = images
        self._cache = cache
        self._entered = 0
        self.rows = rows
        self.repeats = Repeats(rows.count)
        self.cached = 0
        self.batches_run = 0
        self.network_seconds = 0.0

    def cover(self, rows: Sequence[int] | NumpyArray) -> None:
        model = self._model
        threads = self._context.threads
        views = self.rows.views
        # Whole batches, and enough images that handing them to a thread costs little.
        together = -(-model.batch * -(-32 // model.batch) // views)
        # Several readers hide the wait for each file. Packed images are read in order, by one.
        readers = 1 if self._images.store else min(threads, MOST_READERS)
        with (
            closing(in_order(self._read, batches(map(int, rows), READ_TOGETHER), readers)) as read,
            closing(in_order(self._work, batches(self._unknown(read), together), threads)) as finished,
        ):
            for inputs, values, faces, seconds in finished:
                if not model.network.streams:  # other runtimes stay on the caller's thread, which has their settings
                    values, seconds = self._embed(values)
                self.batches_run += 1
                self.network_seconds += seconds
                embeddings = values.reshape(len(inputs), views, -1)
                usable = np.asarray(np.isfinite(embeddings).all(axis=(1, 2)) & np.all(embeddings.any(axis=2), axis=1))
                for one, vectors, face, is_usable in zip(inputs, embeddings, faces, usable, strict=True):
                    if face == NO_FACE and model.no_face == "reject":
                        vectors = np.zeros_like(vectors)
                    elif not is_usable:
                        raise UnusableEmbedding(
                            f"{model.network.name} gives NaN, infinity or all zeros for {one.photo.name}, "
                            f"with {model.preprocessing}"
                        )
                    self.rows.write(one.row, record := vectors.tobytes() + bytes([face]))
                    if self._cache:
                        self._cache.keep(one.photo.key, record)

    def _read(self, rows: list[int]) -> list[_Input]:
        inputs = []
        for row in rows:
            name, content, landmarks, _ = photo_of(self._images, row)
            digest = hashlib.sha256(content if isinstance(content, bytes) else content.data)
            digest.update(b"" if isinstance(content, bytes) else repr(content.shape).encode())
            digest.update(b"\0" if landmarks is None else landmarks.tobytes() + b"\1")
            inputs.append(_Input(row, Photo(name, content, landmarks, digest.digest()[:KEY_BYTES])))
        return inputs

    def _unknown(self, read: Iterator[list[_Input]]) -> Iterator[_Input]:
        """Returns the inputs that are neither repeats nor in the cache."""
        for inputs in read:
            new = [one for one in inputs if not self.repeats.is_repeat(one.photo.key, one.row)]
            known = self._cache.find([one.photo.key for one in new]) if self._cache else {}
            for one in new:
                if one.photo.key in known:
                    self.rows.write(one.row, known[one.photo.key])
                    self.cached += 1
                else:
                    yield one
            self._entered += len(inputs)
            self._context.tick(self._entered / self.rows.count)

    def _work(self, inputs: list[_Input]) -> tuple[list[_Input], NumpyArray, list[int], float]:
        values, faces = prepare(self._model, [one.photo for one in inputs], self.rows.views)
        values, seconds = self._embed(values) if self._model.network.streams else (values, 0.0)
        return inputs, values, faces, seconds

    def _embed(self, values: NumpyArray) -> tuple[NumpyArray, float]:
        start = time.perf_counter()
        return self._model.embed(values), time.perf_counter() - start
