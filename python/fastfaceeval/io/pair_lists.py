"""Pairs of images, in the one form that every protocol's reader gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import NumpyArray
from ..errors import InputError
from .images import ImageIndex, bare


def marks_of(images: Any) -> list[str]:
    """Enough of each encoded image to tell it from others."""
    return [f"{len(image)} {bytes(image[-48:]).hex()}" for image in images]


@dataclass(frozen=True)
class PairList:
    source: str
    format: str
    genuine: NumpyArray
    images: list[str] | None  # two for each pair; None if the images have no names
    lines: Sequence[int] | None = None  # of each pair, for messages
    folds: NumpyArray | None = None  # from 0, where the file assigns them
    fold_count: int | None = None  # where its header gives only their number
    held_out: bool = False  # it has no folds, and is meant to be tested at another list's threshold
    videos: bool = False
    notes: tuple[str, ...] = ()
    marks: list[str] | None = None  # where the images have no names, something that tells them apart

    def __post_init__(self) -> None:
        sizes = int(self.genuine.sum()), int((~self.genuine).sum())
        if min(sizes) == 0:
            raise InputError(
                f"{self.source}: both classes are needed, but it has {sizes[0]} genuine and {sizes[1]} impostor pairs"
            )

    def rows_in(self, names: list[str], source: str) -> NumpyArray:
        """Each pair's two places among the names."""
        if self.images is None:
            raise InputError(
                f"{self.source}: its images have no names, so {source} needs two rows for each pair, in order"
            )
        seen: dict[str, int] = {}
        repeated = {bare(name) for row, name in enumerate(names) if seen.setdefault(bare(name), row) != row}
        wanted = list(dict.fromkeys(self.images))
        found = zip(wanted, ImageIndex(names).find_all(wanted), strict=True)
        rows = {image: row for image, row in found if row is not None}
        if repeated and (twice := [names[row] for row in rows.values() if bare(names[row]) in repeated]):
            raise InputError(f"{source}: several embeddings are named {twice[0]!r}")
        if missing := [image for image in wanted if image not in rows]:
            pair = self.images.index(missing[0]) // 2
            kind = "videos" if self.videos else "images"
            place = f"line {self.lines[pair]}" if self.lines else f"pair {pair + 1}"
            raise InputError(
                f"{self.source}, {place}: {len(missing)} of the {kind} have no embedding in {source}. "
                f"Looked for {', '.join(map(repr, missing[:3]))}; its names are like {names[:1]}"
            )
        if len(set(rows.values())) < len({bare(image) for image in rows}):
            raise InputError(f"{source}: its names do not tell the images of {self.source} apart; keep their folders")
        return np.array([rows[image] for image in self.images]).reshape(-1, 2)
