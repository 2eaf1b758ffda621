"""Code that the user names by its file: a model's factory, or a protocol."""

import hashlib
import importlib.util
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

from .files import open_input


def import_file(path: str) -> ModuleType:
    """Runs the file afresh each time, and not under its own name, which another file may share."""
    open_input(path).close()  # so that no output replaces it
    name = f"file_{hashlib.sha256(os.fsencode(os.path.abspath(path))).hexdigest()[:16]}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec
    assert spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    with importing_from(os.path.dirname(path)):
        spec.loader.exec_module(module)
    return module


@contextmanager
def importing_from(folder: str) -> Iterator[None]:
    """Inside the block, the modules in this folder can be imported."""
    folder = os.path.abspath(folder)
    sys.path.insert(0, folder)
    try:
        yield
    finally:
        sys.path.remove(folder)
