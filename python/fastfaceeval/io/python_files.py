"""Code that the user names by its file: a model's factory, or a protocol."""

import hashlib
import importlib.util
import os
import sys
from types import ModuleType


def import_file(path: str) -> ModuleType:
    """Runs the file afresh each time, and not under its own name, which another file may share."""
    name = f"file_{hashlib.sha256(os.fsencode(os.path.abspath(path))).hexdigest()[:16]}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec
    assert spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
