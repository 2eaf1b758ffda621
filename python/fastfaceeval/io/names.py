"""The one rule by which a name in one list is found in another."""

import itertools
import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence

from ..errors import InputError

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".jpe", ".avif", ".png", ".bmp"),
    *(".webp", ".tif", ".tiff", ".pgm", ".ppm", ".gif"),
)


def left_out_note(source: object, suffixes: Counter[str]) -> tuple[str, ...]:
    """Says how many files of each type were passed over among a set's images, if any were."""
    kinds = ", ".join(f"{kind or 'no extension'} ({count:,})" for kind, count in suffixes.most_common(8))
    return (f"Files in {source} that are of no known image type were left out: {kinds}.",) if suffixes else ()


def bare(name: str) -> str:
    """Returns the name with forward slashes, and without the extension of an image or of its text file."""
    name = name.strip().replace("\\", "/")
    if name[-4:].lower() == ".txt":
        name = name[:-4]
    return name.rpartition(".")[0] if name.lower().endswith(IMAGE_SUFFIXES) else name


def path_of(name: str) -> str:
    """Returns what is compared of a name: it is bare, in NFC, and has no empty or dotted folders."""
    path = bare(name) if name.isascii() else unicodedata.normalize("NFC", bare(name))
    if path.startswith((".", "/")) or "//" in path or "./" in path:
        return "/".join(part for part in path.split("/") if part not in ("", ".", ".."))
    return path


def _suffix(name: str) -> str:
    name = name.strip().lower().removesuffix(".txt")
    return os.path.splitext(name)[1] if name.endswith(IMAGE_SUFFIXES) else ""


def _ends_with(path: str, ending: str) -> bool:
    return f"/{path}".endswith(f"/{ending}")


def endings(path: str) -> list[str]:
    """Returns the path, and then each shorter ending of it in whole parts."""
    parts = path.split("/")
    return ["/".join(parts[first:]) for first in range(len(parts))]


def below_root(paths: Sequence[str]) -> list[str]:
    """Returns the paths without the folders that they all start with."""
    outermost = (end(paths, default="").split("/")[:-1] for end in (min, max))
    shared = itertools.takewhile(lambda folders: folders[0] == folders[1], zip(*outermost, strict=False))
    root = sum(len(folder) + 1 for folder, _ in shared)
    return [path[root:] for path in paths]


class NameIndex:
    """Two names are one image if one is an ending of the other in whole path parts, and no other fits as well.

    Extensions count only where they alone tell two names apart.
    """

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._places = dict(zip(names, range(len(names)), strict=True))
        self._whole: _Endings | None = None

    def _endings(self) -> "_Endings":
        self._whole = self._whole or _Endings(self._names, list(map(path_of, self._names)))
        return self._whole

    def find(self, name: str) -> int | None:
        return self._places[name] if name in self._places else self._endings().find(name, path_of(name))

    def find_all(self, names: Sequence[str]) -> list[int | None]:
        """Returns each name's place, or None. If no name is found, the two lists may differ in their root folders."""
        found = list(map(self._places.get, names))
        if None not in found:
            return found
        known = self._endings()
        paths = list(map(path_of, names))
        found = [
            known.find(name, path) if place is None else place
            for name, path, place in zip(names, paths, found, strict=True)
        ]
        if found.count(None) == len(found):
            known = _Endings(self._names, below_root(known.paths))
            paths = below_root(paths)
            found = known.find_below_roots(names, paths)
        return known.settle_claims(names, paths, found)


class _Endings:
    """`paths` are those of the names. Every ending of a path leads to its places."""

    def __init__(self, names: Sequence[str], paths: list[str]) -> None:
        self.names = names
        self.paths = paths
        self._last_with_path = dict(zip(paths, range(len(paths)), strict=True))
        self._twins: dict[str, dict[str, int]] = defaultdict(dict)
        if len(self._last_with_path) < len(paths):
            for place, path in enumerate(paths):
                self._twins[path][_suffix(names[place])] = place
        self._longer: dict[str, str | None] | None = None

    def _path_ending_in(self) -> dict[str, str | None]:
        """Maps each proper ending to its path, or to None if several paths have it."""
        if self._longer is None:
            self._longer = {}
            for path in self._last_with_path:
                for ending in endings(path)[1:]:
                    self._longer[ending] = None if ending in self._longer else path
        return self._longer

    def find(self, name: str, path: str) -> int | None:
        known: str | None = path
        if path not in self._last_with_path:
            known = self._path_ending_in().get(path, path)
        if known is None:
            raise InputError(f"{name!r} could be any of several images; name its folder too")
        while known and known not in self._last_with_path:
            known = known.partition("/")[2]
        twins = self._twins.get(known, {})
        if len(twins) < 2:
            return self._last_with_path.get(known)
        if _suffix(name) not in twins:
            raise InputError(f"{name!r} could be any of the files with the extensions {', '.join(twins)}")
        return twins[_suffix(name)]

    def find_below_roots(self, names: Sequence[str], paths: list[str]) -> list[int | None]:
        """A dropped folder may have been a person's, so where file names repeat the rest must be equal."""
        repeats = len({path.rpartition("/")[2] for path in self._last_with_path}) < len(self._last_with_path)
        return [
            None if repeats and path not in self._last_with_path else self.find(name, path)
            for name, path in zip(names, paths, strict=True)
        ]

    def settle_claims(self, names: Sequence[str], paths: list[str], found: list[int | None]) -> list[int | None]:
        """One known name never stands for two different images."""
        if len(set(found)) == len(found):
            return found
        claims: dict[int | None, dict[tuple[str, str], str]] = defaultdict(dict)
        for name, path, place in zip(names, paths, found, strict=True):
            claims[place][path, _suffix(name)] = name
        losers = set()
        for place, rivals in claims.items():
            if place is not None and len(rivals) > 1:
                losers.update(self._worse_fits(place, rivals))
        if not losers:
            return found
        keys = zip(paths, map(_suffix, names), strict=True)
        return [None if key in losers else place for key, place in zip(keys, found, strict=True)]

    def _worse_fits(self, place: int, rivals: dict[tuple[str, str], str]) -> list[tuple[str, str]]:
        """Returns the rivals that another fits better. Those that remain must be spellings of one name."""
        own_path = self.paths[place]
        own_suffix = _suffix(self.names[place])
        kept = list(rivals)
        if any(path == own_path for path, _ in kept):
            kept = [(path, suffix) for path, suffix in kept if len(path) <= len(own_path)]
        if own_suffix and any(suffix == own_suffix for _, suffix in kept):
            kept = [(path, suffix) for path, suffix in kept if suffix in ("", own_suffix)]
        longest = max(kept, key=lambda key: (len(key[0]), key[1]))
        for path, suffix in kept:
            if not _ends_with(longest[0], path) or (suffix and longest[1] and suffix != longest[1]):
                raise InputError(
                    f"{self.names[place]!r} could be either {rivals[longest]!r} or {rivals[path, suffix]!r}; "
                    "its list does not tell them apart, so keep their folders and extensions"
                )
        return [key for key in rivals if key not in kept]
