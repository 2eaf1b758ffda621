"""The frames of YouTube Faces' videos: named embeddings, or the data set's own descriptor files."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...arrays import Array, NumpyArray, Vectors
from ...errors import InputError, check_choice, spell
from ...io.embeddings import Embeddings, indexable
from ...io.files import PathLike, find_files
from ...io.names import IMAGE_SUFFIXES, path_of

DESCRIPTORS = ("LBP", "CSLBP", "FPLBP")


@dataclass(frozen=True, eq=False)
class Videos:
    """`frames(video, limit)` gives the first frames of `names[video]`, and their mirrored views if any."""

    source: str
    names: list[str]
    frames: Callable[[int, int | None], tuple[Vectors, Vectors | None]]
    failed: NumpyArray | None = None  # marks the videos without a usable frame


def natural_order(name: str) -> list[tuple[int, str]]:
    """Puts frame 9 before frame 10."""
    return [
        (len(part.lstrip("0")), part.lstrip("0")) if part.isdecimal() else (-1, part)
        for part in re.split(r"(\d+)", name)
    ]


def from_embeddings(source: Embeddings, wanted: list[str]) -> Videos:
    """A name is either a video's, or a frame's inside that video's folder. Frames that failed are left out."""
    if source.names is None:
        raise InputError(f"{source.plain.name}: there are no 'names' to say which video each row is from")
    names = [name.replace("\\", "/") for name in source.names]
    endings = {tuple(path_of(name).split("/")[-2:]) for name in wanted}
    rows: dict[str, list[int]] = {}
    for row, name in enumerate(names):
        is_video = not name.lower().endswith(IMAGE_SUFFIXES) and tuple(path_of(name).split("/")[-2:]) in endings
        frames_of_video = rows.setdefault(name if is_video else name.rpartition("/")[0], [])
        if source.failed is None or not source.failed[row]:
            frames_of_video.append(row)
    videos = list(rows)
    views: list[tuple[Array, str]] = [(indexable(view), view.name) for view in (source.plain, source.mirrored) if view]

    def frames(video: int, limit: int | None) -> tuple[Vectors, Vectors | None]:
        mine = rows[videos[video]]
        mine = sorted(mine, key=lambda row: natural_order(names[row]))[:limit] if limit and limit < len(mine) else mine
        found = [Vectors(values[mine], f"{name}, video {videos[video]}") for values, name in views]
        return found[0], found[1] if len(found) > 1 else None

    return Videos(source.plain.name, videos, frames, np.array([not found for found in rows.values()]))


def from_descriptors(folder: PathLike, descriptor: str, aligned: bool) -> Videos:
    from ...io.mat_files import read_variables

    check_choice("descriptor", descriptor, DESCRIPTORS)
    prefix = "aligned_" if aligned else ""
    pattern = re.compile(rf"(.+)/{prefix}video_(\d+)\.mat")
    paths = {
        f"{match[1]}/{match[2]}": name for name in find_files(folder, (".mat",)) if (match := pattern.fullmatch(name))
    }
    if not paths:
        raise InputError(f"{folder}: it holds no person/{prefix}video_N.mat; see {spell('unaligned')}")
    names = list(paths)

    def frames(video: int, limit: int | None) -> tuple[Vectors, None]:
        path = os.path.join(folder, paths[names[video]])
        return Vectors(read_variables(path, f"VID_DESCS_{descriptor}")[0].T[:limit], path), None

    return Videos(os.fspath(folder), names, frames)
