"""Tar archives and WebDataset shards. Python's own reader takes longer over a header than we over a whole image."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from ... import _core
from ...arrays import NumpyArray
from ...errors import InputError
from ..cells import plain_title
from ..columns import Input
from ..fields import PERSON_TITLES
from .members import Members, is_image_name
from .packed_names import NamePacker, text_array
from .spans import Reader, Spans, unpacking_reader
from .store import Contents, Store, damaged

_BLOCK = 512
_END = bytes(_BLOCK)
_FILE_KINDS = b"0\x007"
_LINK_KINDS = b"12S"  # and sparse files
_EXTENDED_HEADER = b"x"
_LONG_NAME = b"L"
_LONG_LINK_TARGET = b"K"
_MOST_HEADER_BYTES = 1 << 20
_MOST_LABEL_BYTES = 1024
_MOST_RECORD_BYTES = 1 << 16
_MOST_SIZE_DIGITS = 18
_OVERRIDE = re.compile(rb"^\d+ (path|size)=(.*)$", re.MULTILINE)
_LABEL_ENDING = b".cls"


def read_tars(source: Input, paths: Sequence[Path], inside: str = "") -> Store:
    """In WebDataset, adjoining files with one name before the first dot are a sample, and its .cls is the label."""
    spans = Spans(unpacking_reader)
    members = Members(source, inside)
    labels = _Labels(source)
    for path in paths:
        read = spans.begin(path)
        for name, start, size in _files(path, read):
            if name.endswith(_LABEL_ENDING) and size <= _MOST_LABEL_BYTES and members.name_of(name):
                labels.add_label(name, read(size, start).strip())
            elif name.endswith(b".json") and size <= _MOST_RECORD_BYTES and (label := _label_in(read(size, start))):
                labels.add_spare_label(name, label)
            elif members.take(name):
                spans.add(start, size)
                labels.add_image(name)
        labels.end_sample()
    return members.store(Contents(len(spans), spans.read), paths, labels.finish())


def _label_in(record: bytes) -> bytes:
    """Returns the value of a sample's only key that names a person, or nothing."""
    try:
        found = [value for key, value in json.loads(record).items() if _names_person(key)]
    except (ValueError, AttributeError, RecursionError):
        return b""
    return str(found[0]).encode("utf-8", "replace") if len(found) == 1 and type(found[0]) in (int, str) else b""


@lru_cache(256)
def _names_person(key: str) -> bool:
    return key == "cls" or plain_title(key) in PERSON_TITLES


class _Labels:
    """Gives each image the label of its sample, whether that comes before or after it."""

    def __init__(self, source: Input) -> None:
        self._source = source
        self._labels = NamePacker(source)
        self._sample = b""
        self._label = b""
        self._spare_label = b""
        self._images = 0

    def _enter(self, name: bytes) -> None:
        sample = name[: name.find(b".", name.rfind(b"/") + 1)]
        if sample != self._sample:
            self.end_sample()
            self._sample = sample

    def add_image(self, name: bytes) -> None:
        self._enter(name)
        self._images += 1

    def add_label(self, name: bytes, label: bytes) -> None:
        self._enter(name)
        self._label = label

    def add_spare_label(self, name: bytes, label: bytes) -> None:
        """It counts only for a sample of one image, since a .json file may describe anything."""
        self._enter(name)
        self._spare_label = label

    def end_sample(self) -> None:
        if self._label and self._images != 1:
            advice = "a sample must have one" if self._images else "pack the files in the order of their names"
            sample = os.fsdecode(self._sample)
            raise InputError(f"{self._source}: {self._images} images adjoin the label of {sample!r}; {advice}")
        for _ in range(self._images):
            self._labels.append(self._label or (self._spare_label if self._images == 1 else b""))
        self._label = self._spare_label = b""
        self._images = 0

    def finish(self) -> NumpyArray | None:
        labels = self._labels.finish()
        if (labels.encoded == b"").all():
            return None
        if labels.encoded.itemsize < 19 and np.char.isdigit(labels.encoded).all():
            return labels.encoded.astype(np.int64)
        return text_array(labels)


def _files(path: Path, read: Reader) -> Iterator[tuple[bytes, int, int]]:
    """Returns each file's name, offset and size."""
    start = 0
    overrides: dict[bytes, bytes] = {}
    while (block := read(_BLOCK, start)) != _END:
        if (header := _core.tar_header(block)) is None:
            raise damaged(path, f"there is no tar header at byte {start:,}")
        kind, name, size = header
        start += _BLOCK
        if kind in (_EXTENDED_HEADER, _LONG_NAME):
            text = read(min(size, _MOST_HEADER_BYTES), start)
            overrides.update({b"path": text.rstrip(b"\0")} if kind == _LONG_NAME else _OVERRIDE.findall(text))
        elif kind != _LONG_LINK_TARGET:
            if overrides:
                name = overrides.get(b"path") or name
                size = _stated_size(path, overrides[b"size"]) if overrides.get(b"size") else size
                overrides = {}
            if kind in _FILE_KINDS and not name.endswith(b"/"):
                yield name, start, size
            elif kind in _LINK_KINDS and is_image_name(name):
                raise InputError(f"{path}: {os.fsdecode(name)!r} is a link; pack it with tar -h --hard-dereference")
        start += size + -size % _BLOCK
    # A compressed file's checksum is at its end.
    while rest := read(1 << 20, start):
        if rest.strip(b"\0"):
            raise InputError(f"{path}: more follows its end, as if archives had been joined with cat; use tar -A")
        start += len(rest)


def _stated_size(path: Path, text: bytes) -> int:
    if not (text.isdigit() and len(text) <= _MOST_SIZE_DIGITS):
        raise damaged(path, "an extended header states an impossible size")
    return int(text)
