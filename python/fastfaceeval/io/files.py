"""Opening inputs and writing outputs."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias, TypeGuard

from ..errors import InputError
from ..opened import opened_files, replaced_files
from ..result import InputRecord

PathLike: TypeAlias = str | os.PathLike[str]


def is_path(source: object) -> TypeGuard[PathLike]:
    return isinstance(source, str) or hasattr(type(source), "__fspath__")  # a test for os.PathLike takes far longer


def open_input(path: PathLike) -> BinaryIO:
    try:
        facts = os.stat(path)
        if not stat.S_ISREG(facts.st_mode):
            raise InputError(f"{path}: expected a regular file, not a folder or pipe")
        if (opened := opened_files.get()) is not None:
            opened[facts.st_dev, facts.st_ino] = os.fspath(path)
        return open(path, "rb")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def identity_of(path: PathLike) -> tuple[int, int] | None:
    """Is equal for all names of one file, whether they are symbolic or hard links."""
    try:
        facts = os.stat(path)
    except OSError:
        return None
    return facts.st_dev, facts.st_ino


def overwritten_input(path: PathLike) -> InputError:
    return InputError(f"{path}: this is an input, and would be overwritten")


def check_not_replaced(inputs: Iterable[PathLike]) -> None:
    """Refuses inputs that one of the run's outputs is to replace."""
    if replaced := replaced_files.get():
        for path in inputs:
            if identity_of(path) in replaced:
                raise overwritten_input(path)


def describe(source: Any) -> InputRecord:
    """Returns what a Result records of an input."""
    if not is_path(source):
        return {"path": None}
    if not os.path.isfile(source):
        return {"path": os.fspath(source)}
    return {"path": os.fspath(source), "bytes": os.stat(source).st_size}


def stamp(path: PathLike) -> str:
    """Changes when the file is written, or goes."""
    try:
        facts = os.stat(path)
    except OSError:
        return ""
    return f"{facts.st_size} {facts.st_mtime_ns}"


def file_digest(path: PathLike) -> InputRecord:
    """Returns the SHA-256 of the file; or, above 512 MiB, of 256 evenly spaced MiB of it."""
    import hashlib

    digest = hashlib.sha256()
    with open_input(path) as file:
        size = os.fstat(file.fileno()).st_size
        sampled = size > 512 << 20
        for offset in range(0, size, -(-size // 256) if sampled else 1 << 20):
            digest.update(os.pread(file.fileno(), 1 << 20, offset))
    return {"sha256_of_sample": digest.hexdigest()} if sampled else {"sha256": digest.hexdigest()}


@contextmanager
def atomic_output(path: PathLike) -> Iterator[BinaryIO]:
    """The file appears whole when the block ends, or not at all."""
    if os.path.exists(path) and not os.path.isfile(path):  # a device or pipe must not be replaced
        with open(path, "wb") as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{os.urandom(8).hex()}.part")
    try:
        with open(draft, "xb") as file:
            if target.exists():
                os.chmod(draft, stat.S_IMODE(target.stat().st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(draft)):
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None  # a full disk names no file by itself
    finally:
        draft.unlink(missing_ok=True)


def find_files(folder: PathLike, suffixes: tuple[str, ...]) -> list[str]:
    """Returns sorted paths relative to the folder, at any depth. Hidden files and folders are left out."""
    found = []
    pending = [""]
    seen = set()
    while pending:
        prefix = pending.pop()
        place = os.path.join(folder, prefix)
        try:
            facts = os.stat(place)
            if (facts.st_dev, facts.st_ino) in seen:
                continue  # links can form a loop
            seen.add((facts.st_dev, facts.st_ino))
            for entry in os.scandir(place):
                if entry.name.startswith((".", "__MACOSX")):
                    continue
                if entry.is_dir():
                    pending.append(f"{prefix}{entry.name}/")
                elif entry.name.lower().endswith(suffixes):
                    found.append(prefix + entry.name)
        except OSError as error:
            raise InputError(f"{place}: {error.strerror}") from None
    return sorted(found)
