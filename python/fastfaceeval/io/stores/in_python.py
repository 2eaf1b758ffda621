"""Images that a Python caller holds, or makes when they are asked for."""

import os
import threading
from collections.abc import Callable, Mapping
from contextvars import copy_context
from typing import Any

import numpy as np

from ...arrays import NumpyArray, to_numpy
from ...errors import InputError
from ..cells import plain_title
from ..fields import PERSON_TITLES
from ..files import PathLike, check_not_replaced, is_path, open_input
from .store import Content, Contents, Store, check_image_size

_IMAGE_KEYS = ("image", "img", "jpg", "jpeg", "png", "bytes")
_LABEL_KEYS = (*PERSON_TITLES, "cls")


def read_image_file(path: PathLike) -> bytes:
    with open_input(path) as file:
        check_image_size(path, os.fstat(file.fileno()).st_size)
        return file.read()


def as_content(image: Any) -> Content:
    if isinstance(image, bytes | bytearray):
        return bytes(image)
    if is_path(image):
        check_not_replaced([image])
        return read_image_file(image)
    if isinstance(image, Mapping):  # as `datasets` gives an image that it has not decoded
        return as_content(image.get("bytes") or image.get("path"))
    pixels = to_numpy(image.convert("RGB") if hasattr(image, "convert") else image, "an image")
    if pixels.ndim == 3 and pixels.shape[0] == 3 != pixels.shape[2]:
        pixels = pixels.transpose(1, 2, 0)
    if pixels.dtype != np.uint8 or pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,)) or pixels.size == 0:
        advice = ". Leave out any transform that scales it" if pixels.dtype.kind == "f" else ""
        raise InputError(f"an image must be height x width x 3 of uint8, not {pixels.shape} of {pixels.dtype}{advice}")
    return np.ascontiguousarray(pixels)


def _image_and_label(item: Any) -> tuple[Any, Any]:
    """An item is an image, an image and its label, or a record with keys for them."""
    if isinstance(item, tuple | list) and len(item) == 2 and not isinstance(item[0], tuple | list):
        return item[0], item[1]
    if isinstance(item, tuple):
        raise InputError(f"an item must be an image, or an image and its label, but this one has {len(item)} parts")
    if not isinstance(item, Mapping):
        return item, None
    images, labels = ([key for key in item if plain_title(str(key)) in known] for known in (_IMAGE_KEYS, _LABEL_KEYS))
    if len(images) != 1 or len(labels) > 1:
        raise InputError(f"a record must have one image and at most one label, but its keys are {list(item)}")
    return item if images == ["bytes"] else item[images[0]], item[labels[0]] if labels else None


def lazy_store(count: int, fetch: Callable[[int], Any], known_labels: Any = None) -> Store:
    """Asks for one item at a time, since a data set may share one open file among its calls.

    Unless the labels are known, finding them takes each item that has not been read yet.
    """
    lock = threading.Lock()
    seen: list[Any] = [None] * count
    run_context = copy_context()  # it knows the run's outputs, which a reader's thread does not

    def take(place: int) -> Any:
        with lock:
            image, label = _image_and_label(fetch(place))
        seen[place] = label.tolist() if hasattr(label, "tolist") else label
        return image

    def read(place: int) -> Content:
        try:
            return run_context.copy().run(as_content, take(place))
        except InputError as error:
            raise InputError(f"image {place} (counting from 0): {error}") from None

    def find_labels() -> NumpyArray | None:
        if known_labels is not None:
            return to_numpy(known_labels, "the images' targets")
        for place in range(count):
            if seen[place] is None:
                take(place)
            if seen[0] is None:
                return None
        return np.array(seen) if isinstance(seen[0], int | float | str) else None

    return Store(Contents(count, read), find_labels=find_labels)
