"""LFW's pairs.txt."""

from dataclasses import dataclass

import numpy as np

from ..arrays import NumpyArray
from ..errors import InputError
from .files import PathLike, read_text
from .images import bare

MOST_MEGABYTES = 256
HEADERLESS_FOLDS = 10


@dataclass(frozen=True)
class PairList:
    """`images` holds two names for each pair, without folder or extension."""

    path: PathLike
    images: list[str]
    lines: list[int]
    genuine: NumpyArray
    folds: NumpyArray

    def rows_in(self, names: list[str], source: str) -> NumpyArray:
        """Each pair's two places among the names of embeddings."""
        rows: dict[str, int] = {}
        for row, name in enumerate(names):
            stem = bare(name).rpartition("/")[2]
            rows[stem] = -1 if stem in rows else row
        if missing := {image: at for at, image in reversed(list(enumerate(self.images))) if image not in rows}:
            first = sorted(missing, key=missing.__getitem__)[:3]
            raise InputError(
                f"{self.path}, line {self.lines[missing[first[0]] // 2]}: {len(missing)} of the images have no "
                f"embedding in {source}. Looked for {', '.join(map(repr, first))}; its names are like {names[:1]}"
            )
        found = np.array([rows[image] for image in self.images])
        if found.min() < 0:
            raise InputError(f"{source}: several embeddings are named {self.images[int(np.argmin(found))]!r}")
        return found.reshape(-1, 2)


def read_pairs(path: PathLike) -> PairList:
    text = read_text(path, MOST_MEGABYTES)
    header: list[int] = []
    labels: list[bool] = []
    images, lines = [], []
    for number, line in enumerate(text.splitlines(), 1):
        fields = [field.strip('"') for field in line.replace(",", " ").replace(";", " ").split()]
        fields = [field for field in fields if field]
        numeric = [field.isdecimal() and len(field) < 10 for field in fields]
        if not fields or line.startswith("#"):
            continue
        if not labels and not header and len(fields) <= 2 and all(numeric):
            header = [int(field) for field in fields]
            continue
        if len(fields) == 3 and numeric[1] and numeric[2]:
            sides = (fields[0], fields[1]), (fields[0], fields[2])
        elif len(fields) == 4 and numeric[1] and numeric[3]:
            sides = (fields[0], fields[1]), (fields[2], fields[3])
        elif not labels and not any(numeric[1:]):
            continue  # a title, or column names
        else:
            raise InputError(f"{path}, line {number}: expected 'name 1 2' or 'name 1 other_name 2', not {line[:60]!r}")
        images += [f"{person}_{int(image):04d}" for person, image in sides]
        lines.append(number)
        labels.append(len(fields) == 3)
    genuine = np.array(labels, bool)
    return PairList(path, images, lines, genuine, _folds(path, genuine, header))


def _folds(path: PathLike, genuine: NumpyArray, header: list[int]) -> NumpyArray:
    """Cuts each class into equal runs, which gives the official folds even if all genuine pairs come first."""
    sizes = int(genuine.sum()), int((~genuine).sum())
    found = f"it has {sizes[0]} genuine and {sizes[1]} impostor pairs"
    if len(header) == 1:
        raise InputError(f"{path}: its header gives no folds, as in LFW's development lists; use pairs.txt")
    if min(sizes) == 0:
        raise InputError(f"{path}: both classes are needed, but {found}")
    count = header[0] if header else HEADERLESS_FOLDS
    if header and sizes != (header[0] * header[1],) * 2:
        raise InputError(
            f"{path}: its header promises {header[0]} folds of {header[1]} pairs of each class, but {found}"
        )
    if count < 2:
        raise InputError(f"{path}: cross-validation needs at least 2 folds")
    if sizes[0] % count or sizes[1] % count:
        raise InputError(f"{path}: {found}, which do not make {count} equal folds")
    folds = np.empty(len(genuine), np.int64)
    for members, size in zip((genuine, ~genuine), sizes, strict=True):
        folds[members] = np.arange(size) // (size // count)
    return folds
