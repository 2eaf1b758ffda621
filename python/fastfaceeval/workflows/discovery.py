"""Finds the catalogue's benchmarks under a folder."""

import fnmatch
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..catalogue import BENCHMARKS, Benchmark, Layout
from ..errors import InputError
from ..io.files import PathLike
from ..io.names import IMAGE_SUFFIXES
from ..io.pair_protocols import holds_pairs_of_images
from ..io.stores.kinds import ARCHIVE_ENDINGS
from ..io.stores.memfiles import is_bcolz, labels_of, memfile_of

MOST_DEPTH = 6
MOST_ENTRIES = 500  # a folder with more is taken for one of images or people, and its folders are not searched
_MOST_LISTED = 20_000
_IMAGE_OPTIONS = ("images", "probes", "gallery", "distractors")
_PICKLED_IMAGE = re.compile(rb"\x80.*(\xff\xd8\xff|\xc3\xbf\xc3\x98\xc3\xbf|PNG\r\n)", re.DOTALL)


class Found(NamedTuple):
    """`files` has a path for each option that has its file, and `missing` says what the others lack."""

    benchmark: Benchmark
    files: dict[str, Path]
    missing: dict[str, str]
    aligned: bool

    @property
    def place(self) -> Path:
        """The path that tells it from another copy of the benchmark."""
        first = next(iter(self.files.values()))
        return self.files.get("images", first) if self.benchmark.protocol == "pairs" else first


def benchmarks(data: PathLike | None = None) -> list[Benchmark] | list[Found]:
    """Returns the catalogue; or what of it is under a folder, complete or not, with any other .bin file of pairs."""
    return list(BENCHMARKS) if data is None else find_benchmarks(data)


def find_benchmarks(data: PathLike) -> list[Found]:
    if not os.path.isdir(data):
        raise InputError(f"{data}: expected a folder that holds benchmarks")
    paths = list(_walk(Path(data)))
    found: dict[object, Found] = {}
    for benchmark in BENCHMARKS:
        for layout in benchmark.layouts:
            for one in _in_layout(benchmark, layout, paths):
                # lfw.bin stands for the folder that AdaFace made of it, and a folder for its archive.
                key = benchmark.name, re.sub(r"(\.bin|\.zip|\.tgz|\.tar(\.\w+)?)$", "", os.path.abspath(one.place))
                if key not in found or (found[key].missing and not one.missing):
                    found[key] = one
    taken = {path for one in found.values() for path in one.files.values()}
    others = [path for path in paths if path.suffix == ".bin" and path not in taken and _holds_images(path)]
    return [*found.values(), *(Found(_unlisted(path), {"pairs": path}, {}, True) for path in others)]


def _unlisted(path: Path) -> Benchmark:
    return Benchmark(path.stem, path.stem, "pairs", (), "", "", ())


def _holds_images(path: Path) -> bool:
    """Weights and features also end in .bin."""
    with suppress(OSError), open(path, "rb") as file:
        return _PICKLED_IMAGE.match(file.read(1024)) is not None
    return False


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        shown = (entry for entry in itertools.islice(entries, _MOST_LISTED) if not entry.name.startswith("."))
        return sorted(shown, key=lambda entry: entry.name)
    return []


def _walk(root: Path) -> Iterator[Path]:
    """Returns the folder and what is in it, level by level, but for images."""
    yield root
    folders = [root]
    seen = {os.path.realpath(root)}
    for _ in range(MOST_DEPTH):
        inner = []
        for folder in folders:
            entries = _entries(folder)
            is_large = len(entries) > MOST_ENTRIES
            for entry in entries:
                if not entry.is_dir():
                    if not entry.name.lower().endswith(IMAGE_SUFFIXES) and entry.is_file():
                        yield Path(entry.path)
                elif not is_large and (real := os.path.realpath(entry.path)) not in seen:
                    seen.add(real)
                    inner.append(Path(entry.path))
        yield from inner
        folders = inner


def _spellings(option: str, patterns: Sequence[str]) -> list[str]:
    endings = ("", *ARCHIVE_ENDINGS) if option in _IMAGE_OPTIONS else ("",)
    return [pattern + ending for ending in endings for pattern in patterns]


def _ending_in(pattern: str, paths: Sequence[Path]) -> Iterator[Path]:
    *folders, last = pattern.removesuffix("/..").lower().split("/")
    is_last = re.compile(fnmatch.translate(last)).match
    for path in paths:
        if is_last((path.name or path.resolve().name).lower()):
            above = Path(os.path.abspath(path).lower()).parts[-1 - len(folders) : -1]
            if len(above) == len(folders) and all(map(fnmatch.fnmatchcase, above, folders)):
                yield path.parent if pattern.endswith("/..") else path


def _below(folder: Path, pattern: str) -> list[Path]:
    paths = [folder]
    for part in pattern.split("/"):
        if part == "..":
            paths = [Path(os.path.normpath(path / part)) for path in paths]
        else:
            entries = (entry for path in paths for entry in _entries(path))
            paths = [Path(entry.path) for entry in entries if fnmatch.fnmatchcase(entry.name.lower(), part.lower())]
    return paths


def _in_layout(benchmark: Benchmark, layout: Layout, paths: Sequence[Path]) -> Iterator[Found]:
    (option, patterns), *others = layout.files.items()
    for first in (path for pattern in _spellings(option, patterns) for path in _ending_in(pattern, paths)):
        if not _suits(option, first, layout):
            continue
        missing = {name: str(first / name) for name in layout.needs if not (first / name).exists()}
        if layout.needs and len(missing) == len(layout.needs) and not (first / "meta").exists():
            continue
        missing |= _faults_of_crops(first) if option == "pairs" else {}
        choices = {option: [first]}
        beside = first if patterns[0].endswith("/..") else first.parent
        for other, names in others:
            folder = first if names[0].startswith("{root}") else beside
            names = tuple(name.removeprefix("{root}/") for name in names)
            located = (path for name in _spellings(other, names) for path in _below(folder, name))
            if fitting := [path for path in dict.fromkeys(located) if _suits(other, path, layout)]:
                choices[other] = fitting
            else:
                missing[other] = os.path.normpath(folder / names[0])
        if layout.telling or not missing:
            for files in itertools.product(*choices.values()):
                yield Found(benchmark, dict(zip(choices, files, strict=True)), missing, layout.aligned)


def _suits(option: str, path: Path, layout: Layout) -> bool:
    """A folder called lfw may hold its photos, its pairs of crops, or its downloads."""
    if option == "pairs" and layout.aligned and path.is_dir():
        return holds_pairs_of_images(path)
    if option not in _IMAGE_OPTIONS or not path.is_dir():
        return option != "root" or path.is_dir()
    if holds_pairs_of_images(path):
        return False
    return layout.telling or _holds_people(path)


def _holds_people(folder: Path) -> bool:
    people = [Path(entry.path) for entry in _entries(folder) if entry.is_dir()][:5]
    photos = (any(entry.name.lower().endswith(IMAGE_SUFFIXES) for entry in _entries(one)) for one in people)
    return len(people) > 1 and all(photos)


def _faults_of_crops(path: Path) -> dict[str, str]:
    if memfile_of(path).is_file():
        return {} if labels_of(path).exists() else {"labels": str(labels_of(path))}
    return {"pairs": f"{path}.bin, since bcolz arrays are not read"} if is_bcolz(path) else {}
