"""IJB-B and IJB-C as CVLface packs them: a saved Hugging Face set of aligned crops, beside a metadata.pt."""

import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

import numpy as np

from .. import _core
from ..arrays import NumpyArray, numeric
from ..context import Context
from ..errors import InputError
from .files import PathLike
from .ijb import Images, Release
from .torch_files import load_saved

METADATA = "metadata.pt"
_BY_IMAGES = {227_630: "IJB-B", 469_375: "IJB-C"}
_KEYS = ("templates", "medias", "faceness_scores", "p1", "p2", "label")


def find_release(root: PathLike, roles: list[str]) -> Release:
    is_packed = Path(root, METADATA).is_file() and not Path(root, "meta").is_dir()
    return PackedRelease(root, roles) if is_packed else Release(root, roles)


class PackedRelease(Release):
    """Its images have no names, and it has no lists for 1:N."""

    def __init__(self, root: PathLike, roles: list[str]) -> None:
        self.root = Path(root)
        self._path = self.root / METADATA
        if "probes" in roles:
            raise InputError(f"{root}: CVLface's layout has no 1:N lists; those are in InsightFace's IJB folders")
        self.paths = dict.fromkeys(("images", "pairs"), self._path)
        letter = re.search(r"ijb[-_]?([bc])", self.root.resolve().name.lower())
        by_name = f"IJB-{letter[1].upper()}" if letter else self.root.resolve().name
        self.image_count = len(self._arrays["templates"])
        self.name = _BY_IMAGES.get(self.image_count, by_name)

    @cached_property
    def _arrays(self) -> dict[str, NumpyArray]:
        saved = load_saved(self._path)
        if not isinstance(saved, Mapping) or not saved.keys() >= set(_KEYS):
            raise InputError(f"{self._path}: expected CVLface's metadata of IJB, with {', '.join(_KEYS)}")
        arrays = {key: numeric(saved[key], f"{self._path} ({key})").ravel() for key in _KEYS}
        for keys in (_KEYS[:3], _KEYS[3:]):
            if len({len(arrays[key]) for key in keys}) > 1 or not len(arrays[keys[0]]):
                raise InputError(f"{self._path}: {', '.join(keys)} are empty, or differ in length")
        for key, values in arrays.items():
            if values.dtype.kind == "f" and not np.isfinite(values).all():
                raise InputError(f"{self._path}: {key} holds NaN or infinity")
        if arrays["faceness_scores"].min() < 0 or np.abs(arrays["label"]).max() > 1:
            raise InputError(f"{self._path}: a detector score is negative, or a label is neither 0 nor 1")
        return arrays

    def _ids(self, key: str) -> NumpyArray:
        return np.require(self._arrays[key], np.int64, ["C", "A"])

    def read_images(self, context: Context) -> Images:
        templates = self._ids("templates")
        scores = self._arrays["faceness_scores"].astype(np.float64)
        return Images(np.arange(len(templates)), templates, self._ids("medias"), scores)

    def rows_of(self, images: Images, names: list[str], source: str) -> NumpyArray:
        raise InputError(
            f"{source}: {self._path} has no names to match its names with; give a row for each image, without names"
        )

    def read_pairs(self, context: Context, templates: NumpyArray) -> list[NumpyArray]:
        places = np.empty((2, len(self._arrays["label"])), np.int32)
        for key, out in zip(("p1", "p2"), places, strict=True):
            _core.find_ids(context, templates, self._ids(key), out)
            if out.min() < 0:
                raise InputError(f"{self._path}: the template {self._ids(key)[out.argmin()]} in {key} has no images")
        return [*places, self.read_labels(context)]

    def read_labels(self, context: Context) -> NumpyArray:
        return self._with_both_classes([(self._arrays["label"] == 1).view(np.int8)])[0]

    def read_pair_ids(self, context: Context) -> tuple[NumpyArray, list[NumpyArray]]:
        ids = np.union1d(self._ids("p1"), self._ids("p2"))
        return ids, self.read_pairs(context, ids)
