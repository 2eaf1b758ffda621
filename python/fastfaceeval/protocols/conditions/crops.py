"""The degraded crops of some images, which are made only as the model asks for them."""

import functools
import zlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...arrays import NumpyArray
from ...io.image_sets import ImageSet
from ...io.stores.store import Contents, Store
from ...models.alignment import target_points
from ...models.crops import prepare_crops
from ...models.decoding import as_rgb
from ...models.photos import photo_of
from ...models.recogniser import Recogniser
from .degradations import DEGRADATIONS, Crop
from .steps import Step


class DegradedCrops:
    """`keys` tell the images apart in any order and under any model, and seed their chance."""

    def __init__(self, model: Recogniser, images: ImageSet, keys: Sequence[str], seed: int) -> None:
        self._model = model
        self._images = images
        self._keys = keys
        self._seed = seed
        form = model.preprocessing
        self._eye_line = float(target_points(form.template, form.size)[:2, 1].mean() / form.size[1])
        self.clean = functools.lru_cache(2)(self._align)

    def _align(self, row: int) -> NumpyArray:
        return as_rgb(prepare_crops(self._model, [photo_of(self._images, row)], 1).images[0])

    def degraded(self, row: int, step: Step) -> NumpyArray:
        texts = (step.condition, self._keys[row])
        seed = [self._seed, *(zlib.crc32(text.encode("utf-8", "replace")) for text in texts)]
        return DEGRADATIONS[step.condition](Crop(self.clean(row), self._eye_line, seed), step.amount)

    def at_every_step(self, steps: Sequence[Step]) -> ImageSet:
        """Returns each image's steps in turn, so that it is read and aligned only once."""

        def read(place: int) -> NumpyArray:
            row, at = divmod(place, len(steps))
            return self.degraded(row, steps[at])

        names = [f"{key} with {step.condition} {step.amount:g}" for key in self._keys for step in steps]
        images = ImageSet.of("", Store(Contents(len(names), read), names=names))
        if not self._model.network.takes_points:
            return images
        return replace(images, landmarks=np.repeat(self._key_points(), len(steps), axis=0))

    def _key_points(self) -> NumpyArray:
        """Returns those of the clean crops, in their pixels."""
        batches = (prepare_crops(self._model, [photo_of(self._images, row)], 1) for row in range(len(self._images)))
        shares = np.array([batch.faces[0].points for batch in batches])
        return np.asarray(shares * self._model.preprocessing.size, np.float32)
