"""InsightFace's .bin files, which are pickles of (images, issame)."""

import numpy as np

from ..arrays import NumpyArray
from ..errors import InputError
from .files import PathLike, open_input
from .pickles import DAMAGE, as_bytes, unpickle


def read_bin(path: PathLike) -> tuple[list[bytes] | NumpyArray, NumpyArray]:
    """Returns two items for each pair, encoded images or else rows of embeddings, and whether each is genuine."""
    with open_input(path) as file:
        try:
            items, labels = unpickle(file.read())
            labels = list(map(float, labels))
            if isinstance(items, list):
                # One item may be listed many times; it is converted once.
                images = {key: as_bytes(item) for key, item in {id(item): item for item in items}.items()}
                items = [images[id(item)] for item in items]
            elif items.dtype.kind != "f":
                items = list(map(as_bytes, items))
        except DAMAGE as error:
            raise InputError(
                f"{path}: it is damaged, or is not a pickle of images and labels ({error!r:.200})"
            ) from None
    if len(items) != 2 * len(labels) or not set(labels) <= {1, 0, -1}:
        raise InputError(
            f"{path}: expected two images for each true or false label, not {len(items)} for {len(labels)}"
        )
    return items, np.array(labels) == 1
