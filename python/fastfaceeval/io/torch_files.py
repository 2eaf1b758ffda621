"""Files of tensors that torch.save wrote, read without running anything in them."""

import zipfile
import zlib
from typing import Any

from ..errors import InputError
from .files import PathLike, open_input


def load_saved(path: PathLike) -> Any:
    """Also reads NumPy's arrays, which torch's safe loader refuses. A file of only those needs no torch."""
    from .pickles import DAMAGE, unpickle

    with open_input(path) as file:
        try:
            with zipfile.ZipFile(file) as archive:
                names = archive.namelist()
                if not any("/data/" in name for name in names):  # that is where tensors are
                    (pickled,) = (name for name in names if name.endswith("/data.pkl"))
                    return unpickle(archive.read(pickled))
        except (zipfile.BadZipFile, zlib.error, RuntimeError, OSError, *DAMAGE) as error:
            raise InputError(f"{path}: it is damaged, or holds more than arrays and dicts ({error!r:.200})") from None
    return load_tensors(path)


class _NotPlain(InputError):
    """torch's safe loader has refused a file."""


def load_tensors(path: PathLike) -> Any:
    try:
        import torch
    except ImportError:
        raise InputError(f"{path}: reading it needs torch; install fastfaceeval[torch]") from None
    with open_input(path) as file:
        if torch.__version__ < "2.6":  # torch compares this as a version, not as text
            raise InputError(f"{path}: reading it safely needs torch 2.6 or later")
        verify_archive(path)
        try:
            return torch.load(file, map_location="cpu", weights_only=True)
        except Exception as error:  # its unpickler raises whatever a damaged file leads to
            cause = next((line.strip() for line in str(error).splitlines() if "Unsupported" in line), "")
            raise _NotPlain(
                f"{path}: it is damaged, or holds more than tensors, lists and dicts. {cause[:200]}".rstrip(". ")
            ) from None


def load_checkpoint(path: PathLike) -> Any:
    """A trainer's file also holds objects of its own, such as Lightning's callbacks. They are left unbuilt."""
    try:
        return load_tensors(path)
    except _NotPlain:
        from .trainer_files import read_only_tensors

        if (content := read_only_tensors(path)) is None:
            raise
        return content


def verify_archive(path: PathLike) -> None:
    """torch does not check its archives' sums. It writes 0 for each if it was told not to compute them."""
    if not zipfile.is_zipfile(path):
        return
    try:
        with zipfile.ZipFile(path) as archive:
            damaged = archive.testzip() if all(one.CRC for one in archive.infolist() if one.file_size) else None
    except (zipfile.BadZipFile, OSError, EOFError, RuntimeError, ValueError) as error:
        damaged = str(error)
    if damaged:
        raise InputError(f"{path}: the archive is damaged: the checksum of {damaged} is wrong")
