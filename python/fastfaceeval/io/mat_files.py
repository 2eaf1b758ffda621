"""MATLAB files, through SciPy."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..errors import InputError
from .files import PathLike, open_input


@contextmanager
def reading(path: PathLike, expected: str) -> Iterator[None]:
    from scipy.io.matlab import MatReadError

    try:
        yield
    except InputError:
        raise
    except (
        MatReadError,
        OSError,
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        NotImplementedError,
        zlib.error,
    ) as error:
        raise InputError(f"{path}: it is damaged, or is not {expected} ({error!r})") from None


def read_mat(path: PathLike, names: tuple[str, ...] | None = None) -> dict[str, Any]:
    """Those of the named variables that it has; by default all."""
    from scipy.io import loadmat

    with open_input(path) as file, reading(path, "a MATLAB file of version 7 or older"):
        return {name: value for name, value in loadmat(file, variable_names=names).items() if not name.startswith("__")}


def read_variables(path: PathLike, *names: str) -> list[Any]:
    variables = read_mat(path, names)
    if missing := [name for name in names if name not in variables]:
        raise InputError(f"{path}: it is damaged, or of another kind: it has no variable {missing[0]!r}")
    return [variables[name] for name in names]
