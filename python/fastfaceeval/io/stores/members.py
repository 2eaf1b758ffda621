"""What zip and tar archives share: their images are named and ordered as the unpacked folder's would be."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...arrays import NumpyArray
from ...errors import InputError
from ..names import IMAGE_SUFFIXES, left_out_note
from .packed_names import NamePacker, PackedNames
from .store import Contents, Store

_SUFFIXES = tuple(suffix.encode() for suffix in IMAGE_SUFFIXES)
_HIDDEN = re.compile(rb"/(?:\.|__MACOSX)")
_LEADING_DOTS = re.compile(rb"(?:\.?/)*")


class Members:
    """Collects the names of the images, in the whole archives or in the folder `inside` them."""

    def __init__(self, source: object, inside: str) -> None:
        self._source = source
        self._inside = os.fsencode(f"{inside}/") if inside else b""
        self._names = NamePacker(source)
        self._others: Counter[str] = Counter()

    def name_of(self, name: bytes) -> bytes | None:
        """Returns a file's name within the folder, or None if it is outside that or hidden."""
        if name.startswith((b".", b"/")):
            name = _LEADING_DOTS.sub(b"", name, count=1)
        if not name.startswith(self._inside):
            return None
        name = name[len(self._inside) :]
        return None if _HIDDEN.search(b"/" + name) else name

    def take(self, stored_name: bytes) -> bool:
        """Returns whether a file is one of the images, and if so keeps its name."""
        if (name := self.name_of(stored_name)) is None:
            return False
        if not is_image_name(name):
            self._others[os.path.splitext(os.fsdecode(name))[1].lower()] += 1
            return False
        self._names.append(name)
        return True

    def store(self, contents: Contents, files: Sequence[Path], labels: NumpyArray | None = None) -> Store:
        names = self._names.finish()
        if len(files) == 1 and not self._inside:
            names = _without_own_folder(names, files[0])
        notes = left_out_note(self._source, self._others)
        order = np.argsort(names.encoded, kind="stable")
        if (twice := names.repeated(order)) is None:
            return Store(contents, files, names, order, lambda: labels, notes=notes)
        if labels is None or len(files) == 1:
            raise InputError(f"{self._source}: it holds several images that are named {twice!r}")
        return Store(contents, files, find_labels=lambda: labels, notes=notes)  # each shard numbers its own


def is_image_name(name: bytes) -> bool:
    return name.lower().endswith(_SUFFIXES)


def _without_own_folder(names: PackedNames, archive: Path) -> PackedNames:
    """If all of lfw.zip is in a folder called lfw, the archive stands for that folder."""
    folder = os.fsencode(archive.name.partition(".")[0] + "/")
    encoded = names.encoded
    if encoded.itemsize <= len(folder) or not np.char.startswith(encoded, folder).all():
        return names
    letters = encoded.view(np.uint8).reshape(len(encoded), -1)[:, len(folder) :]
    return PackedNames(np.ascontiguousarray(letters).view(f"S{letters.shape[1]}").ravel())
