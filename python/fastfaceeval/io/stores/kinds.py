"""Recognises packed images by their names: one file, a folder or pattern of shards, or a folder in an archive."""

import glob
import importlib
import itertools
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ...errors import InputError, first_few
from ..columns import Input
from ..text import read_json
from .memfiles import LABELS_ENDING, bcolz_refusal, is_bcolz, memfile_of, read_memfile
from .store import Store, damaged

MOST_SHARDS = 1_000_000
_SPLIT = re.compile(r"(?<![a-z])(train|test|validation|valid|val|dev)(?![a-z])")
_COUNTED_SHARD = re.compile(r"(.*-)(\d{1,9})-of-(\d{1,9})(?:-\w+)?(\..+)")
_SHARD = re.compile(r"(.*[-_]|)(\d{2,9})()(\.\D.*)")
_RANGE = re.compile(r"\{(\d{1,9})\.\.(\d{1,9})\}")


class _Kind(NamedTuple):
    """`reader` takes the input and its files. That of an archive also takes a folder inside it."""

    endings: tuple[str, ...]
    module: str
    reader: str
    is_archive: bool = False

    def read(self, source: Input, paths: Sequence[Path], *inside: str) -> Store:
        store: Store = getattr(importlib.import_module(f".{self.module}", __package__), self.reader)(
            source, paths, *inside
        )
        return store


_ARROW = _Kind((".arrow", ".feather"), "arrow_tables", "read_arrow")
_KINDS = (
    _Kind((".rec",), "recordio", "read_recordio"),
    _Kind((".zip",), "zips", "read_zips", is_archive=True),
    _Kind((".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz"), "tars", "read_tars", is_archive=True),
    _Kind((".parquet",), "arrow_tables", "read_parquet"),
    _ARROW,
)
ARCHIVE_ENDINGS = tuple(ending for kind in _KINDS if kind.is_archive for ending in kind.endings)
_NOT_READ = {".7z": "7-Zip", ".rar": "RAR", ".zst": "Zstandard", ".lmdb": "LMDB", ".tfrecord": "TFRecord"}


def _kind_of(name: str) -> _Kind | None:
    return next((kind for kind in _KINDS if name.lower().endswith(kind.endings)), None)


def _memfile_folder(path: Path) -> Path | None:
    """The set's folder may also be named by its labels or its memfile."""
    for folder in (path, Path(str(path).removesuffix(LABELS_ENDING)), path.parent, path.parent.parent):
        memfile = memfile_of(folder)
        if path in (folder, Path(f"{folder}{LABELS_ENDING}"), memfile, memfile.parent) and memfile.is_file():
            return folder
    return None


def is_saved_dataset(folder: Path) -> bool:
    return (folder / "state.json").is_file() and (folder / "dataset_info.json").is_file()


def is_packed(path: Path) -> bool:
    return _kind_of(path.name) is not None


def names_images(path: Path) -> bool:
    """Returns whether a path that does not exist is a pattern of shards, or a folder inside an archive."""
    return any(one.is_file() and is_packed(one) for one in [*path.parents, *matching_files(path)[:1]])


def open_store(source: Input) -> Store | None:
    """Returns None for a plain folder, and for a file of any other kind."""
    path = source.path
    if folder := _memfile_folder(path):
        return read_memfile(folder)
    if is_bcolz(path):
        raise bcolz_refusal(path)
    if is_saved_dataset(path):
        return _ARROW.read(source, _saved_files(path))
    if path.is_dir():
        return None
    if path.exists():
        if name := _NOT_READ.get(path.suffix.lower()):
            raise InputError(f"{path}: {name} files are not read; give the images as a folder, a zip or a tar")
        path = path.with_suffix(".rec") if path.suffix == ".idx" else path
        kind = _kind_of(path.name)
        return kind and kind.read(source, [path])
    for archive in path.parents:
        if archive.is_file() and (kind := _kind_of(archive.name)) and kind.is_archive:
            return kind.read(source, [archive], path.relative_to(archive).as_posix())
    shards = matching_files(path)
    if not re.search(r"[\[?{]", path.name):  # such a pattern chooses among them
        _refuse_gaps(source, shards)
    return _of_one_kind(source, shards)


def open_shards(source: Input, files: Sequence[str]) -> Store | None:
    """Opens the packed images among a folder's files, unless they are of several splits or configurations."""
    shards = [name for name in files if _kind_of(name)]
    sets = {(os.path.dirname(name), *_SPLIT.findall(os.path.basename(name).lower())): name for name in shards[::-1]}
    if len(sets) > 1:
        raise InputError(
            f"{source}: it holds several sets, as in {first_few(sorted(sets.values()))}. Name the folder of one, "
            "or its files with a pattern in quotes, such as 'data/test-*'"
        )
    if shards and is_saved_dataset(folder := (source.path / shards[0]).parent):
        return _ARROW.read(source, _saved_files(folder))
    paths = [source.path / name for name in shards]
    _refuse_gaps(source, paths)
    return _of_one_kind(source, paths)


def _refuse_gaps(source: Input, paths: Sequence[Path]) -> None:
    """An interrupted download leaves out shards. Their numbers have leading zeros, or say of how many."""
    series: dict[tuple[Path, str, str, str, int], list[int]] = {}
    for path in filter(is_packed, paths):
        if found := _COUNTED_SHARD.fullmatch(path.name) or _SHARD.fullmatch(path.name):
            start, number, total, ending = found.groups()
            series.setdefault((path.parent, start, total, ending, len(number)), []).append(int(number))
    for (_, start, total, _, digits), numbers in series.items():
        expected = int(total) if total else max(numbers) - min(min(numbers), 1) + 1
        if len(numbers) < expected and (total or (len(numbers) > 1 and min(numbers) < 10 ** (digits - 1))):
            raise InputError(
                f"{source}: it has only {len(numbers):,} of the {expected:,} shards {start + '?' * digits}. "
                f"Fetch the others; or to use just these, name them with a pattern in quotes, such as '{start}[0-9]*'"
            )


def _of_one_kind(source: Input, paths: Sequence[Path]) -> Store | None:
    shards = [path for path in paths if _kind_of(path.name)]
    kinds = {_kind_of(path.name): path.name for path in shards}
    if len(kinds) > 1:
        raise InputError(f"{source}: it holds images in several formats, as in {first_few([*kinds.values()])}")
    kind = next(iter(kinds), None)
    return kind and kind.read(source, shards)


def matching_files(pattern: Path) -> list[Path]:
    """Understands the shell's wildcards, and WebDataset's ranges such as {000..127}, whose files must all exist."""
    text = os.fspath(pattern)
    if not (numbers := _RANGE.search(text)):
        return sorted(map(Path, glob.glob(text)))
    numbered = itertools.islice(range(int(numbers[1]), int(numbers[2]) + 1), MOST_SHARDS)
    return [Path(f"{text[: numbers.start()]}{at:0{len(numbers[1])}}{text[numbers.end() :]}") for at in numbered]


def _saved_files(folder: Path) -> list[Path]:
    """The folder may also hold the caches of `map`, which are no part of the set."""
    state = folder / "state.json"
    try:
        files = [folder / os.path.basename(one["filename"]) for one in read_json(state, 64)["_data_files"]]
    except (LookupError, TypeError):
        files = []
    if not files:
        raise damaged(state, "it lists no data files")
    return files
