"""MATLAB files: through SciPy up to version 7, and through h5py from 7.3."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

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
        *(MatReadError, OSError, ValueError, TypeError, LookupError),
        *(AttributeError, NotImplementedError, RecursionError, ArithmeticError, zlib.error),
    ) as error:
        raise InputError(f"{path}: it is damaged, or is not {expected} ({error!r})") from None


def read_mat(path: PathLike, names: tuple[str, ...] | None = None) -> dict[str, Any]:
    """Returns those of the named variables that it has, by default all, in the form that SciPy gives them."""
    from scipy.io import loadmat

    with open_input(path) as file, reading(path, "a MATLAB file"):
        if file.read(10) == b"MATLAB 7.3":
            return read_hdf5(path, names)
        file.seek(0)
        return {name: value for name, value in loadmat(file, variable_names=names).items() if not name.startswith("__")}


def read_variables(path: PathLike, *names: str) -> list[Any]:
    variables = read_mat(path, names)
    if missing := [name for name in names if name not in variables]:
        raise InputError(f"{path}: it is damaged, or of another kind: it has no variable {missing[0]!r}")
    return [variables[name] for name in names]


def read_hdf5(path: PathLike, names: tuple[str, ...] | None = None) -> dict[str, Any]:
    """Returns the data sets at the top of the file. Links to other files are not followed."""
    import h5py

    def value_of(stored: Any) -> Any:
        if stored.external or stored.is_virtual:
            raise ValueError(f"{stored.name} is kept in another file")
        kind = stored.attrs.get("MATLAB_class")
        if kind is None:
            return stored[()]
        if stored.attrs.get("MATLAB_empty"):
            return np.zeros((0, 0))
        values = stored[()].T  # MATLAB stores columns
        if kind == b"char":
            return np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in values])
        if kind != b"cell":
            return values
        cells = np.empty(values.shape, object)
        for place, reference in np.ndenumerate(values):
            cells[place] = value_of(stored.file[reference])
        return cells

    with reading(path, "an HDF5 file"), h5py.File(path) as file:
        own = [key for key in file if isinstance(file.get(key, getlink=True), h5py.HardLink)]
        wanted = [key for key in own if isinstance(file[key], h5py.Dataset) and (names is None or key in names)]
        return {key: value_of(file[key]) for key in wanted}
