"""Every file that a run writes: never over an input, and in a folder only over what an earlier run wrote there.

A folder's files are written as one set. A hidden manifest lists each file of the set with its SHA-256, so a
file that the user has added or edited is never replaced or deleted.
"""

import fcntl
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from ..errors import InputError, first_few
from ..io.files import PathLike, identity_of, is_path, overwritten_input
from ..io.results import is_result_file
from ..opened import opened_files, replaced_files

_COPYING_SECONDS = 2
_DRAWING_SECONDS = 0.05  # at the least, between the result and the page of 0.1.0
_SET_ASIDE = ".fastfaceeval-replaced"


def _head(path: Path) -> bytes:
    with suppress(OSError), open(path, "rb") as file:
        return file.read(4096)
    return b""


def _check_writable(target: Path, shown: Path) -> None:
    folder = next(parent for parent in Path(os.path.realpath(target)).parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{shown}: cannot write there, since {folder} is not a writable folder")


class Outputs:
    """Refuses, before any work, an output that would harm an input or another output, or could not be written."""

    def __init__(self, inputs: Iterable[Any]) -> None:
        """Inputs that are not paths are passed over."""
        paths = [Path(source) for source in inputs if is_path(source)]
        self._files = {identity_of(path) for path in paths if path.is_file()}
        self._folders = [path for path in paths if path.is_dir()]
        self._claimed: set[Path] = set()
        self._named: list[Path] = []

    def claim(self, path: PathLike) -> None:
        """For a file that the user has named, and so is willing to replace."""
        path = Path(path)
        if path.is_dir():
            raise InputError(f"{path}: this is a folder; name a file")
        if path.exists() and not path.is_file():
            return  # a device or pipe
        target = Path(os.path.realpath(path))
        if target in self._claimed:
            raise InputError(f"{path}: two outputs name the same file")
        self._claimed.add(target)
        self._named.append(path)
        if (own := identity_of(path)) and (replaced := replaced_files.get()) is not None:
            replaced.add(own)
        self.refuse_input(path)
        self._refuse_data_folder(path, may_be_data=True)
        _check_writable(target, path)

    def check_again(self) -> None:
        """After the work, the files that it found through its inputs are known too."""
        for path in self._named:
            self.refuse_input(path)

    def refuse_input(self, path: Path) -> None:
        own = identity_of(path)
        if own is not None and (own in self._files or own in (opened_files.get() or ())):
            raise overwritten_input(path)

    def _refuse_data_folder(self, path: Path, may_be_data: bool) -> None:
        own = identity_of(path)
        above = {
            identity_of(parent) for way in (os.path.abspath, os.path.realpath) for parent in Path(way(path)).parents
        }
        for folder in self._folders:
            linked = may_be_data and own is not None and not is_result_file(path) and _links_to(folder, {own, *above})
            if identity_of(folder) in above or linked:
                shown = path if may_be_data else path.parent
                raise InputError(f"{shown}: outputs are never written into the data folder {folder}")

    def file_set(self, folder: PathLike, kind: str, names: Iterable[str], adds: bool = False) -> "FileSet":
        """Checks a set of files that is to hold at least these names."""
        files = FileSet(Path(folder), kind, self, adds)
        names = list(names)
        self._refuse_data_folder(files.manifest, may_be_data=False)
        _check_writable(files.manifest, files.folder)
        for name in names:
            self.refuse_input(path := Path(folder, name))
            if Path(os.path.realpath(folder), name) in self._claimed:
                raise InputError(f"{path}: two outputs name the same file")
        self._claimed.update(Path(os.path.realpath(folder), name) for name in names)
        files.check_room_for(names)
        return files


def _links_to(folder: Path, wanted: set[Any]) -> bool:
    """Returns whether a symbolic link in the folder leads to one of the wanted files or folders."""
    pending = [folder]
    while pending:
        with suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                if entry.is_symlink() and identity_of(entry.path) in wanted:
                    return True
                if entry.is_dir(follow_symlinks=False):
                    pending.append(Path(entry.path))
    return False


def _digest(content: bytes) -> str:
    import hashlib

    return hashlib.sha256(content).hexdigest()


class FileSet:
    """The files of one `kind` in a folder, such as a report. A new set replaces the last one whole, or not at all.

    A set that `adds` leaves the earlier files of other names, as one split's detections leave another's.
    """

    def __init__(self, folder: Path, kind: str, outputs: Outputs, adds: bool) -> None:
        self._adds = adds
        self.folder = folder
        self.manifest = folder / f".fastfaceeval-{kind}"
        self._kind = kind
        self._outputs = outputs
        self._draft = folder
        self._digests: dict[str, str] = {}

    def check_room_for(self, names: Iterable[str]) -> None:
        """Waits for any run that is replacing the set. Such a run has made the manifest before any of its files."""
        if present := [name for name in names if os.path.lexists(self.folder / name)]:
            with ExitStack() as stack:
                with suppress(OSError):  # there may be no manifest, or no locks
                    fcntl.flock(stack.enter_context(open(self.manifest, "rb")), fcntl.LOCK_SH)
                self._refuse_foreign(present, self._listed().keys() | self._known_without_manifest())

    def is_whole_with(self, contents: Mapping[str, bytes]) -> bool:
        """Returns whether the set is all there, and has these contents under these names."""
        listed = self._listed()
        is_whole = listed.keys() == {name for _, name in self._entries()}
        return is_whole and all(listed.get(name) == _digest(content) for name, content in contents.items())

    def _entries(self) -> list[tuple[str, str]]:
        lines = self.manifest.read_bytes().splitlines() if self._is_plain(self.manifest.name) else []
        return [os.fsdecode(line).partition("  ")[::2] for line in lines]

    def _listed(self) -> dict[str, str]:
        """Returns the digests of the files that an earlier run wrote, and that are still as it left them."""
        return {
            name: digest
            for digest, name in self._entries()
            if self._is_plain(name) and _digest((self.folder / name).read_bytes()) == digest
        }

    def _is_plain(self, name: str) -> bool:
        """A link, or a name that leads out of the folder, is never one of the set."""
        path = self.folder / name
        with suppress(ValueError, OSError):
            return path.is_file() and os.path.realpath(path) == os.path.join(os.path.realpath(self.folder), name)
        return False

    def _known_without_manifest(self) -> set[str]:
        """A result shows what it is. The page of 0.1.0 lists the files that were written just before it."""
        if self._kind != "report":
            return set()
        result = self.folder / "result.json"
        page = self.folder / "report.html"
        known = {result.name} if is_result_file(result) else set()
        if listed := re.search(rb'<meta name="files" content="(result\.json [\w. ]*)">', _head(page)):
            latest = page.stat().st_mtime
            if known and latest - result.stat().st_mtime < _DRAWING_SECONDS:  # a copy has its files in any order
                latest += _COPYING_SECONDS
            names = filter(self._is_plain, listed[1].decode().split())
            known |= {"report.html", *(name for name in names if (self.folder / name).stat().st_mtime <= latest)}
        return set(filter(self._is_plain, known))

    def _refuse_foreign(self, names: Iterable[str], known: set[str]) -> None:
        if foreign := [name for name in names if name not in known and os.path.lexists(self.folder / name)]:
            raise InputError(
                f"{self.folder} holds {first_few(foreign)}, which no earlier run is "
                "known to have written as it is now. Nothing was replaced: move it away, or use another folder"
            )

    def write(self, name: str, content: bytes) -> Path:
        """Adds a file to the new set, inside `replacing`, and returns where it will be. Threads may call it at once."""
        path = self._draft / "new" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            path.write_bytes(content)
        except OSError as error:
            raise OSError(error.errno, error.strerror, os.fspath(self.folder / name)) from None
        self._digests[name] = _digest(content)
        return self.folder / name

    @contextmanager
    def replacing(self) -> Iterator[None]:
        """The new files are drafted in a hidden folder, and take their places when the block ends."""
        import shutil

        self._draft = self.folder / f".fastfaceeval-draft-{os.urandom(4).hex()}"
        (self._draft / "new").mkdir(parents=True)
        try:
            yield
            self._commit()
        finally:
            shutil.rmtree(self._draft, ignore_errors=True)

    def withdraw(self) -> None:
        """Removes the last set, if there is one."""
        if self.manifest.exists():
            with self.replacing():
                pass

    def _commit(self) -> None:
        with open(os.open(self.manifest, os.O_RDWR | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW, 0o666), "ab", 0) as file:
            with suppress(OSError):  # some network file systems have no locks
                fcntl.flock(file, fcntl.LOCK_EX)
            listed = self._listed()
            known = listed.keys() | self._known_without_manifest()
            try:
                for name in self._digests:
                    self._outputs.refuse_input(self.folder / name)
                self._refuse_foreign(self._digests, known)
            except InputError as error:
                kept = self.folder / f"{self._kind}-{self._draft.name.rpartition('-')[2]}"
                os.rename(self._draft / "new", kept)
                raise InputError(f"{error}. This run's files are in {kept}") from None
            in_use = opened_files.get() or {}
            others = known - self._digests.keys()
            staying = {name for name in others if self._adds or identity_of(self.folder / name) in in_use}
            digests = {name: listed[name] for name in sorted(staying & listed.keys())} | self._digests
            listing = b"".join(os.fsencode(f"{digest}  {name}\n") for name, digest in digests.items())
            file.write(b"\n" + listing)  # a run that is killed from here on leaves only files that are known
            self._swap(known - staying, listed)
            file.truncate(0)
            file.write(listing)

    def _swap(self, old: set[str], listed: dict[str, str]) -> None:
        """An old file without a digest may have been edited, so it is set aside and not deleted."""
        moves = [
            (self.folder / name, self._draft / f"old-{at}" if name in listed else self.folder / _SET_ASIDE / name)
            for at, name in enumerate(old)
        ]
        moves += [(self._draft / "new" / name, self.folder / name) for name in self._digests]
        done = []
        try:
            for source, target in moves:
                target.parent.mkdir(parents=True, exist_ok=True)
                os.replace(source, target)
                done.append((source, target))
        except BaseException:
            for source, target in reversed(done):
                os.rename(target, source)
            raise
