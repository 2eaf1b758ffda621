"""Gives a protocol the embeddings of its images, and a record of how they were made."""

import copy
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Array, NumpyArray, to_numpy
from ..context import Progress, cpu_context
from ..errors import InputError
from ..io.embeddings import DETECTOR_SCORES, EXTRA_PREFIX, is_output_key
from ..io.files import PathLike
from ..io.image_sets import ImageSet, listed_images
from ..metrics import devices
from ..models.crops import DOUBTFUL_FACE, NO_FACE
from ..models.decoding import decode
from ..models.detector import FACE_COLUMNS, Detector
from ..models.photos import photo_of
from ..models.pipeline import embed_photos
from ..models.preprocessing import check_one_alignment
from ..models.recogniser import POINTS_UNUSED, Recogniser
from ..models.streams import in_order
from .model_record import FACE_FAULTS, InferenceRecord
from .parts import Arrays, joined_views
from .rehearsal import before_inference
from .run import Run
from .shards import Shard, share

_SCORED = ("embs", "embs_f", "failed")


class Inference:
    """`record` is what a Result is told of it. `shard` spreads the images over torchrun's ranks."""

    def __init__(
        self,
        model: Any,
        landmarks: Any,
        flip: bool,
        device: str,
        threads: int | None,
        progress: Progress | None,
        shard: Shard | None = None,
    ) -> None:
        self._context = cpu_context(threads, progress)
        self._landmarks = landmarks
        self._flip = bool(flip)
        self._shard = shard
        self.outputs: dict[str, NumpyArray] = {}  # the further ones, for the images that were embedded last
        self.model = model if isinstance(model, Recogniser) else Recogniser(model, device=device, threads=threads)
        check_one_alignment(landmarks, self.model.chosen_detector, self.model.preprocessing.resize)
        if landmarks is not None and self.model.network.takes_photos:
            raise InputError("a model that takes photos finds the faces for itself, so it takes no landmarks")
        if landmarks is not None and not self.model.uses_points:
            raise InputError(POINTS_UNUSED)
        notes = list(self.model.notes)
        self.metrics_device = devices.beside_model(device, notes.append)
        devices.choose(self.metrics_device, threads, None)
        self.record: InferenceRecord = {
            "model": self.model.settings,
            "inputs": {},
            "counts": {},
            "no_face": [],
            "doubtful_face": [],
            "notes": notes,
            "seconds": 0.0,
            "parameters": self.model.network.parameters,
            "inputs_run": 0,
            "network_seconds": 0.0,
        }

    @classmethod
    def for_run(cls, run: Run, model: Any, flip: bool, shard: Shard | None = None) -> "Inference":
        """Takes the run's landmarks, device and threads, and tells the run what the model does."""
        inference = cls(model, run.optional_input("landmarks"), flip, run.device, run.threads, run.progress, shard)
        run.inference.append(inference.record)
        return inference

    def for_crops(self) -> "Inference":
        """Returns the inference of crops that this model's alignment has made. The run is told nothing of it."""
        other = copy.copy(self)
        other.model = self.model.for_crops()
        other.record = copy.deepcopy(self.record)
        return other

    @property
    def output_keys(self) -> list[str] | None:
        """A live model shows its outputs only when it runs, and has None."""
        if self.model.network.digest is None:
            return None
        keys = [EXTRA_PREFIX + name for name in self.model.extra_widths]
        return [*keys, DETECTOR_SCORES] if self.model.detector else keys

    def attach_landmarks(self, images: ImageSet, only_set: bool = True) -> ImageSet:
        """Returns the images with the user's landmarks. A detector or resize also replaces a data set's own."""
        if self.model.chosen_detector or self.model.preprocessing.resize or self.model.network.takes_photos:
            return replace(images, landmarks=None)
        return images.with_landmarks(self._landmarks, only_set)

    def embed(self, images: ImageSet, role: str = "images") -> dict[str, Array]:
        """Returns the views of the images under InsightFace's keys, and the mask of those that `failed`."""
        before_inference(images)
        shard = self._shard
        if shard is None or shard.gather_all is None or shard.index is None:
            arrays = self.compute(images, role)
        else:
            mine = self.compute(images.part(range(*share(len(images.names), shard.index, shard.total))), role)
            single_values = [key for key in mine if is_output_key(key) and mine[key].ndim == 1]
            needed = {key: to_numpy(mine[key], key) for key in (*_SCORED, *FACE_FAULTS, *single_values) if key in mine}
            arrays = joined_views(shard.gather_all(needed))
            self._record_faces(images, arrays)
            self.record["counts"] = {}  # they are of this rank alone
        self.outputs = {key: values for key, values in arrays.items() if is_output_key(key)}
        return {key: arrays[key] for key in _SCORED if key in arrays}

    def embed_summed(self, folder: PathLike, names: Sequence[str], role: str) -> NumpyArray:
        """Returns the sum of the views of each listed file, which is zero for one that failed."""
        views = self.embed(self.attach_landmarks(listed_images(folder, list(names), "the list"), False), role)
        return np.asarray(sum(to_numpy(views[key], key) for key in ("embs", "embs_f") if key in views))

    def compute(self, images: ImageSet, role: str = "images") -> dict[str, Array]:
        """Embeds these images alone, which already have any landmarks."""
        if not images.names:
            return {}
        start = time.perf_counter()
        record = self.record
        found = embed_photos(self._context, self.model, images, self._flip)
        record["dimensions"] = found.views[0].shape[1]
        record["inputs_run"] += found.inputs_run
        record["network_seconds"] += found.network_seconds
        record["seconds"] += time.perf_counter() - start
        if found.winograd_error is not None:
            record["model"] = record["model"] | {"winograd_error": found.winograd_error}
        record["inputs"][role] = {"path": images.source or None}
        record["counts"] = {key: record["counts"].get(key, 0) + count for key, count in found.counts.items()}
        masks = {"no_face": found.faces == NO_FACE, "doubtful_face": found.faces == DOUBTFUL_FACE}
        masks["failed"] = masks["no_face"] & (self.model.no_face == "reject")
        self._record_faces(images, masks)
        record["notes"] += [*found.notes, *images.notes]
        record["alignment"] = (
            "landmarks" if images.landmarks is not None else "detector" if self.model.detector else None
        )
        given = {} if images.landmarks is None else {"landmarks": images.landmarks}
        return dict(zip(("embs", "embs_f"), found.views, strict=False)) | masks | found.extras | given

    def _record_faces(self, images: ImageSet, masks: Arrays) -> None:
        for kind in FACE_FAULTS:
            self.record[kind] += [images.place(row) for row in np.flatnonzero(masks[kind]).tolist()]


def with_detected_landmarks(images: ImageSet, detector: Any, face: str, threads: int | None) -> ImageSet:
    """Detects once, for images that are embedded many times. A photo without a face gets NaN."""
    finder = detector if isinstance(detector, Detector) else Detector(detector)
    order = images.reading_order()
    photos = (photo_of(images, row) for row in order.tolist())
    chosen = in_order(
        lambda photo: finder.choose(decode(photo.content, photo.name), face), photos, cpu_context(threads).threads
    )
    faces = np.full((len(images), FACE_COLUMNS), np.nan, np.float32)
    for row, found in zip(order, chosen, strict=True):
        if found is not None:
            faces[row] = found
    return replace(images, landmarks=faces[:, 5:].reshape(-1, 5, 2), boxes=faces[:, :5])
