"""Embeds a set of images: reading, decoding and inference overlap, and equal inputs are embedded once."""

import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import chain

import numpy as np

from ..arrays import NumpyArray
from ..context import Context
from ..errors import InputError
from ..io.embeddings import DETECTOR_SCORES, EXTRA_PREFIX
from ..io.image_sets import ImageSet
from ..stored import StoredMatrix
from . import better_form, sample, unaligned
from .answers import Answer
from .cache import Cache
from .crops import FACE, NO_FACE, prepare
from .decoding import decode
from .feeding import Finished, embed_in_batches
from .long_runs import LongRun, is_long
from .photos import Photo, photo_of, photos_of
from .precision_check import check_precision
from .recogniser import Recogniser
from .repeats import Repeats
from .rows import Record, Records, Rows
from .streams import batches, behind, bursts, in_order
from .whole_photos import embed_whole

READ_TOGETHER = 32
MOST_READERS = 4
_ANSWERED_PHOTOS = 4
# Keeping a fast model's batches one by one would cost as much as feeding it.
_SECONDS_KEPT_TOGETHER = 0.02
_PHOTOS_KEPT_TOGETHER = 128
_BYTES_KEPT_TOGETHER = 1 << 19


class UnusableEmbedding(InputError):
    """The model gave NaN, infinity or zeros."""


@dataclass(frozen=True, eq=False)
class Embedded:
    """The views and extras are in nameless temporary files, so memory does not grow with the images."""

    views: list[StoredMatrix]
    faces: NumpyArray
    extras: dict[str, NumpyArray]  # under their keys in an embeddings file
    counts: dict[str, int]
    notes: tuple[str, ...]
    inputs_run: int  # through the network, where a mirrored view is an input of its own
    network_seconds: float
    winograd_error: float | None  # if the graph was rewritten


def model_for(model: Recogniser, images: ImageSet) -> Recogniser:
    """Returns the model as it treats this set, which may be of photos or of crops."""
    sampled = (photo_of(images, row) for row in _spread(len(images), unaligned.SAMPLE).tolist())
    return model.for_sample(decode(one.content, one.name) for one in sampled if one.landmarks is None)


def embed_photos(context: Context, model: Recogniser, images: ImageSet, flip: bool) -> Embedded:
    model = model_for(model, images)
    identity = model.identity if model.cache else None
    order = images.reading_order()
    notes: list[str] = []
    long_run = LongRun(model) if is_long(model, len(images) * (1 + flip), context.threads) else None
    with ExitStack() as stack:
        cache = None if identity is None else stack.enter_context(closing(Cache(f"{int(flip)}{identity}")))
        rows = Rows(stack, len(images), 1 + flip)
        run = _Run(context.during("Embedding"), model, images, cache, rows, long_run)
        stack.enter_context(model.network.in_use())
        if model.sample_check:
            order, notes = _try_sample(run, order)
        run.cover(order)
        if not rows.fill_empty():
            raise InputError(f"{model.network.name} finds no face in any of the {len(images):,} images")
        for row, first in run.repeats:
            rows.write(row, rows.record(first))
        views = rows.matrices()
        extras = _named_details(rows.details(), run.extra_widths, model.detector is not None)
    counts = {"distinct_images": run.repeats.distinct, "cached_images": run.cached}
    if cache and cache.problem:
        notes.append(cache.problem)
    streams = min(context.threads, run.batches_run) if model.network.streams else 1
    inputs_run = (run.repeats.distinct - run.cached) * rows.views
    seconds = run.network_seconds / max(streams, 1)
    notes += long_run.notes if long_run else []
    error = long_run.error if long_run else None
    return Embedded(views, rows.faces, extras, counts, tuple(notes), inputs_run, seconds, error)


def answer_on(model: Recogniser, images: ImageSet) -> NumpyArray:
    """Returns what shows a change to a model. The user's own code for finding faces answers only to real photos."""
    if not (model.network.takes_photos or (model.detector and model.detector.is_callable)):
        return model.answer
    photos = photos_of(images, _spread(len(images), _ANSWERED_PHOTOS).tolist())
    with model.network.in_use():
        if model.network.takes_photos:
            found = [answer.vectors for photo in photos if (answer := embed_whole(model, photo, 1))]
        else:
            batch = prepare(model, photos, 1)
            found = [model.embed(batch.images, batch.points).vectors]
    return np.concatenate(found).sum(axis=0) if found else np.empty(0)


def _named_details(details: NumpyArray, extra_widths: dict[str, int], has_faces: bool) -> dict[str, NumpyArray]:
    named = {}
    for name, width in extra_widths.items():
        named[EXTRA_PREFIX + name] = details[:, 0] if width == 1 else details[:, :width]
        details = details[:, width:]
    if has_faces:
        named["boxes"] = details[:, :4]
        named[DETECTOR_SCORES] = details[:, 4]
        named["landmarks"] = details[:, 5:].reshape(-1, 5, 2)
    return named


def _try_sample(run: "_Run", order: NumpyArray) -> tuple[NumpyArray, list[str]]:
    """Embeds some of the rows first, and judges them. Returns the other rows, and any notes."""
    model = run.model
    images = run.images
    spread = _spread(len(images), sample.SAMPLE)
    pairs = better_form.genuine_sample(images) if model.has_default_form else np.empty((0, 2), int)
    is_tried = np.isin(order, np.append(spread, pairs))
    is_read = is_tried | np.isin(order, _spread(len(images), unaligned.SAMPLE))
    photos = {photo.row: photo for photo in photos_of(images, order[is_read].tolist(), keyed=True)}
    spread_photos = [photos[row] for row in spread.tolist()]
    sample.check_landmarks(spread_photos)
    if model.network.in_float32:
        _check_once(run, "precision", spread_photos, lambda: check_precision(model, spread_photos))
    tried = order[is_tried].tolist()
    run.cover(tried, photos)

    # Only the first of equal images has been embedded.
    firsts = {photos[row].key: row for row in reversed(tried)}
    distinct = list(dict.fromkeys(firsts[photo.key] for photo in spread_photos))
    with_face = [row for row in distinct if run.rows.faces[row] != NO_FACE]
    mates = [[firsts[photos[row].key] for row in pair] for pair in pairs.tolist()]
    usable = [row for pair in mates if len(set(pair)) == 2 and NO_FACE not in run.rows.faces[pair] for row in pair]
    if model.detector and model.detector.is_callable:
        sample.check_landmarks([photos[row]._replace(landmarks=run.rows.points(row)) for row in with_face])
    sample.check_faces(model, len(with_face), len(distinct))
    if len(usable) >= 2 * better_form.FEWEST_PAIRS:
        paired = [photos[row] for row in usable]
        _check_once(run, "form", paired, lambda: better_form.check_form(model, paired, run.rows.vectors(usable)))
    if len(distinct) >= sample.FEWEST:
        sample.check_embeddings(model, run.rows.vectors(with_face))
    return order[~is_tried], unaligned.notes(model, list({one.key: one for one in photos.values()}.values()))


def _spread(count: int, most: int) -> NumpyArray:
    return np.unique(np.linspace(0, count - 1, most).astype(int))


def _check_once(run: "_Run", name: str, photos: list[Photo], check: Callable[[], None]) -> None:
    """The cache keeps a pass, so that a repeated run needs no inference at all."""
    key = hashlib.sha256(name.encode() + b"".join(photo.key for photo in photos)).digest()
    if run.cache and run.cache.find([key]):
        return
    check()
    if run.cache:
        run.cache.keep(key, b"")


def _is_enough_to_keep(parts: list[Finished]) -> bool:
    last = parts[-1]
    return (
        last.seconds >= _SECONDS_KEPT_TOGETHER  # the streams of a slow model finish in waves
        or len(parts) * len(last.photos) >= _PHOTOS_KEPT_TOGETHER
        or len(parts) * sum(one.vectors.nbytes for one in last.answers) >= _BYTES_KEPT_TOGETHER
    )


class _Run:
    def __init__(
        self,
        context: Context,
        model: Recogniser,
        images: ImageSet,
        cache: Cache | None,
        rows: Rows,
        long_run: LongRun | None,
    ) -> None:
        self._context = context
        self._long_run = long_run
        self._entered = 0
        self._has_answered = False
        self.model = model
        self.images = images
        self.cache = cache
        self.rows = rows
        self.repeats = Repeats(rows.count)
        self.extra_widths = model.extra_widths
        self.cached = 0
        self.batches_run = 0
        self.network_seconds = 0.0

    def cover(self, rows: Sequence[int] | NumpyArray, known: dict[int, Photo] | None = None) -> None:
        """`known` has the photos of the rows, if they have been read."""

        def read_some(some: list[int]) -> list[Photo]:
            return [known[row] for row in some] if known else photos_of(self.images, some, keyed=True)

        # Several readers hide the wait for each file. Packed images are read in order, by one.
        readers = 1 if self.images.store else min(self._context.threads, MOST_READERS)
        embed = self._embed_whole if self.model.network.takes_photos else self._embed_crops
        with closing(in_order(read_some, batches(map(int, rows), READ_TOGETHER), readers)) as read:
            embed(chain.from_iterable(map(self._unknown, self._counted(read))))

    def _counted(self, read: Iterator[list[Photo]]) -> Iterator[list[Photo]]:
        for photos in read:
            yield photos
            self._entered += len(photos)
            self._context.tick(self._entered / self.rows.count)

    def _unknown(self, photos: list[Photo]) -> list[Photo]:
        """Returns the photos that are neither repeats nor in the cache."""
        new = self.repeats.new_among(photos)
        known = self.cache.find([photo.key for photo in new]) if self.cache else {}
        if known:
            for photo in new:
                if photo.key in known:
                    self.rows.write(photo.row, Record.unpacked(known[photo.key]))
            self.cached += len(known)
            new = [photo for photo in new if photo.key not in known]
        return new

    def _embed_crops(self, photos: Iterator[Photo]) -> None:
        finished = embed_in_batches(self.model, photos, self.rows.views, self._context.threads, self._long_run)
        with closing(finished):
            behind(self._keep_batches, bursts(finished, _SECONDS_KEPT_TOGETHER, _is_enough_to_keep))

    def _keep_batches(self, parts: list[Finished]) -> None:
        self.batches_run += len(parts)
        self.network_seconds += sum(part.seconds for part in parts)
        faces = [face for part in parts for face in part.faces]
        self._keep(
            [photo for part in parts for photo in part.photos],
            Answer.joined([answer for part in parts for answer in part.answers]),
            [face.kind for face in faces],
            np.array([face.row for face in faces]) if self.model.detector else None,
        )

    def _embed_whole(self, photos: Iterator[Photo]) -> None:
        """One photo at a time, on the caller's thread, since few such libraries allow more."""
        no_face = Record(b"", b"", NO_FACE)
        for photo in photos:
            start = time.perf_counter()
            answer = embed_whole(self.model, photo, self.rows.views)
            self.network_seconds += time.perf_counter() - start
            if answer:
                self._keep([photo], answer, [FACE], None)
                continue
            self.rows.write(photo.row, no_face)
            if self.cache:
                self.cache.keep(photo.key, no_face.packed())

    def _keep(self, photos: list[Photo], answer: Answer, kinds: list[int], faces: NumpyArray | None) -> None:
        """The extras that are kept are those of the plain view."""
        model = self.model
        embeddings = answer.vectors.reshape(len(photos), self.rows.views, -1)
        usable = np.isfinite(embeddings).all(axis=(1, 2)) & np.all(embeddings.any(axis=2), axis=1)
        if self._has_answered:
            answer = answer._replace(extras=answer.extras_like(self.extra_widths))
        self._has_answered = True
        self.extra_widths = answer.widths
        columns = [
            *(values[:: self.rows.views] for values in answer.extras.values()),
            *([] if faces is None else [faces]),
        ]
        details = np.concatenate([np.empty((len(photos), 0)), *columns], axis=1, dtype=np.float32)
        if model.no_face == "reject" and NO_FACE in kinds:
            rejected = np.equal(kinds, NO_FACE)
            embeddings[rejected] = 0
            details[rejected] = np.nan
            usable |= rejected
        if not usable.all():
            name = photos[usable.argmin()].name
            raise UnusableEmbedding(
                f"{model.network.name} gives NaN, infinity or all zeros for {name}, with {model.given}"
            )
        records = Records([photo.row for photo in photos], embeddings, details, kinds)
        self.rows.write_all(records)
        if self.cache:
            for at, photo in enumerate(photos):
                self.cache.keep(photo.key, records.record(at).packed())
