"""Finds the embeddings, names and labels among a file's arrays, whatever their keys."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..arrays import Array, NumpyArray, to_numpy
from ..errors import InputError, spell
from .cells import is_image, is_image_or_path, mostly, pair_label
from .columns import NO_COLUMN, Chooser, Input
from .labels import are_the_same_people, as_text, text_column

# All titles are plain, as cells.plain_title makes them.
IMAGE_TITLES = tuple(
    f"{thing}{part}{plural}"
    for thing in ("image", "img", "file", "photo", "")
    for part in ("", "name", "path", "file", "id")
    for plural in ("", "s")
    if thing or part == "path"
)
PERSON_TITLES = (
    *(f"{who}{part}" for who in ("person", "subject", "identity") for part in ("", "id", "ids", "name")),
    *("label", "labels", "persons", "people", "subjects", "identities", "pid", "pids"),
)
# A class may be a person, or an attribute such as a gender.
CLASS_TITLES = ("class", "classid", "classids", "classname", "classes", "target", "targets")
LABEL_TITLES = (*PERSON_TITLES, *CLASS_TITLES)
GROUP_TITLES = ("group", "groups", "race", "ethnicity", "gender", "sex", "age", "category", "skintone", "cohort")
VECTOR_TITLES = tuple(
    f"{prefix}{word}{plural}"
    for prefix in ("", "face", "img", "image")
    for word in ("emb", "embed", "embedding", "feat", "feature", "encoding", "representation", "rep", "descriptor")
    for plural in ("", "s")
)
MIRRORED_TITLES = tuple(f"{title}{mark}" for title in VECTOR_TITLES for mark in ("f", "flip", "flipped"))
# What describes an image without saying who it shows.
_OTHER_TITLES = (*GROUP_TITLES, "fold", "split", "site", "camera", "cam", "cams", "pose", "quality", "hash")
_OTHER_PREFIXES = (
    *("target", "source", "noface", "doubtful", "failed", "score"),
    *("template", "media", "box", "bbox", "landmark", "extra", "detector"),
)
_SAMPLED = 2000


def plain_shape(value: Any) -> tuple[int, ...]:
    """Returns the shape without the axes of length 1 after the first. Of a list, the first filled item decides."""
    shape: list[int] = []
    while isinstance(value, list | tuple) and len(shape) < 8:
        shape.append(len(value))
        value = first_filled(value)
    shape += getattr(value, "shape", ())
    if len(shape) == 2 and shape[0] == 1:  # MATLAB has no vectors
        return (shape[1],)
    return (*shape[:1], *(side for side in shape[1:] if side != 1))


def first_filled(items: Sequence[Any]) -> Any:
    """Returns the first item that is neither None nor empty."""
    return next((item for item in items if item is not None and plain_shape(item)[:1] != (0,)), None)


class Fields:
    """Gives out the arrays that have an entry for each of `rows` rows, or for any number of rows if that is None."""

    def __init__(
        self, source: Input, arrays: Mapping[str, Array], rows: int | None, chooser: Chooser | None = None
    ) -> None:
        self._source = source
        self._is_standard = "embs" in arrays and "names" in arrays
        self._values = list(arrays.values())
        self._shapes = list(map(plain_shape, self._values))
        self.chooser = chooser or self.chooser_of(source, arrays)
        self._rows = rows

    @staticmethod
    def chooser_of(source: Input, arrays: Mapping[str, Array], *roles: str, noun: str = "array") -> Chooser:
        shapes = [" x ".join(map(str, plain_shape(value))) or "one value" for value in arrays.values()]
        return Chooser(source, ("name", "label", *roles), list(arrays), shapes, noun=noun, numbered=False)

    def _vectors(self, columns: Sequence[int]) -> list[int]:
        return [at for at in columns if len(self._shapes[at]) == 1 and self._rows in (None, self._shapes[at][0])]

    def _entries(self, at: int) -> NumpyArray:
        values = self._values[at]
        if isinstance(values, list | tuple) and any(isinstance(item, str | bytes) for item in values[:_SAMPLED]):
            return text_column("" if item is None else as_text(item) for item in values)
        values = to_numpy(values, str(self._source))
        return values.reshape(-1) if values.ndim == 2 and 1 in values.shape else values

    def _texts(self, at: int) -> list[str]:
        entries = self._entries(at)
        return list(map(as_text, entries[:: len(entries) // _SAMPLED + 1].tolist()))

    def _repeats(self, at: int) -> bool:
        entries = self._entries(at)
        return len(set(entries.tolist())) < len(entries)

    def _are_people(self, at: int) -> bool:
        """face_recognition's `names` are those of people."""
        return not any(map(is_image_or_path, self._texts(at))) and self._repeats(at)

    def names(self) -> list[str] | None:
        chooser = self.chooser
        vectors = self._vectors(chooser.free)
        at = chooser.choose(
            "name",
            chooser.with_title(["imagenames"]),
            (at for at in chooser.with_title(["names", "name"]) if self._may_name_images(at)),
            (at for at in chooser.with_title(IMAGE_TITLES) if at in vectors),
            (at for at in vectors if mostly(is_image, self._texts(at))),
        )
        if at is None:
            return None
        entries = self._entries(at)
        if entries.ndim != 1 or self._rows not in (None, len(entries)):
            raise InputError(
                f"{self._source}: there are {self._rows} embeddings but names has the shape {entries.shape}"
            )
        return entries.tolist() if entries.dtype.kind == "U" else list(map(as_text, entries.tolist()))

    def _may_name_images(self, at: int) -> bool:
        if at not in self._vectors([at]):
            # ijb_evals keeps its scores beside the embeddings, and `names` are then those of the scores.
            return not self.chooser.with_title(["scores"])
        others = self._vectors(self.chooser.with_title(IMAGE_TITLES))
        are_people = not self._is_standard and self._are_people(at)
        return mostly(is_image_or_path, self._texts(at)) or not (others or are_people)

    def labels(self, folders: Sequence[str] | None = None) -> Array:
        """Returns None if there are none. Beside the images' `folders`, only an array titled as people is taken."""
        chooser = self.chooser
        vectors = self._vectors(chooser.free)
        at = chooser.choose(
            "label", chooser.with_title(["labels"]), (at for at in chooser.with_title(PERSON_TITLES) if at in vectors)
        )
        if at is not None or chooser.is_named("label"):
            return None if at is None else self._entries(at)
        classes = [at for at in chooser.with_title(CLASS_TITLES) if at in vectors]
        if folders:
            if rivals := [at for at in classes if not are_the_same_people(self._entries(at).tolist(), folders)]:
                choices = spell("columns", f"label={chooser.name_of(rivals[0])}", f"label={NO_COLUMN}")
                raise InputError(
                    f"{self._source}: {chooser.listing(rivals)} and the folders in the names show different people. "
                    f"Choose with {choices} for the folders"
                )
            return None
        named = [at for at in chooser.with_title(["names", "name"]) if at in vectors]
        if classes and named and are_the_same_people(*(self._entries(at).tolist() for at in (classes[0], named[0]))):
            classes = []
        others = {*chooser.with_title(_OTHER_TITLES), *chooser.starting_with(_OTHER_PREFIXES)}
        at = chooser.choose(
            "label", classes + named, (at for at in vectors if at not in others and self._could_be_labels(at))
        )
        return None if at is None else self._entries(at)

    def _could_be_labels(self, at: int) -> bool:
        entries = self._entries(at)
        if len(self._values) > 1 and len(entries) > 2 == len(set(entries.tolist())):  # an attribute, such as glasses
            return False
        if entries.dtype.kind == "f":
            return bool(((entries == np.floor(entries)) | np.isnan(entries)).all())
        return entries.dtype.kind != "b" or len(self._values) == 1

    def failed(self) -> NumpyArray | None:
        """Returns the mask of the images in which no face was found. 0.1.0 wrote only `no_face`."""
        tiers = (filter(self._is_mask, self.chooser.with_title([title])) for title in ("failed", "noface"))
        at = self.chooser.choose("failed", *tiers)
        self._source.taken.pop("failed", None)
        if at is None:
            return None
        if at not in self._vectors([at]) or not self._is_mask(at):
            raise InputError(f"{self._source}: its mask of failures does not have 1 or 0 for each row")
        entries = self._entries(at)
        return entries if entries.dtype.kind == "b" else np.array([pair_label(str(one)) for one in entries], bool)

    def _is_mask(self, at: int) -> bool:
        """A user's own `failed` may instead list the images that were left out."""
        if str(getattr(self._values[at], "dtype", "")).endswith("bool"):
            return True
        return at in self._vectors([at]) and None not in map(pair_label, map(str, set(self._entries(at).tolist())))
