"""Code that the user names: a model's factory, or a protocol."""

import ast
import hashlib
import importlib.util
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

from .files import open_input

# The folder of each top-level module that has been imported from beside the user's code.
_origins: dict[str, Path] = {}


def import_file(path: str) -> ModuleType:
    """Runs the file afresh each time, and not under its own name, which another file may share."""
    with open_input(path) as source:
        nodes = ast.walk(ast.parse(source.read(), path))
    file = Path(os.path.abspath(path))
    name = f"file_{hashlib.sha256(os.fsencode(file)).hexdigest()[:16]}"
    levels = max((node.level for node in nodes if isinstance(node, ast.ImportFrom)), default=0)
    _forget(name)
    with importing_from(path):
        if not levels:
            return _run(name, importlib.util.spec_from_file_location(name, file))
        # It imports its neighbours as those in a package, so its package is made too.
        root = _outermost_package(file.parents[min(levels, len(file.parents)) - 1])
        spec = ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = [str(root)]
        has_code = (root / "__init__.py").is_file()
        _run(name, importlib.util.spec_from_file_location(name, root / "__init__.py") if has_code else spec)
        inside = [part for part in file.with_suffix("").relative_to(root).parts if part != "__init__"]
        return importlib.import_module(".".join([name, *inside]))


def _run(name: str, spec: ModuleSpec | None) -> ModuleType:
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    if spec.loader:
        spec.loader.exec_module(module)
    return module


def _outermost_package(folder: Path) -> Path:
    while folder != folder.parent and (folder.parent / "__init__.py").is_file():
        folder = folder.parent
    return folder


def _forget(package: str) -> None:
    for name in [name for name in sys.modules if name.partition(".")[0] == package]:
        del sys.modules[name]


@contextmanager
def importing_from(file: str | None) -> Iterator[None]:
    """Inside the block, the modules beside a file and beside its package can be imported, as can those in the
    working folder. Two projects may each have a `models`, so one that came from another's folder is forgotten.
    """
    own = Path(os.path.abspath(file)).parent if file else Path.cwd()
    nearby = [_outermost_package(own).parent, Path.cwd()] if file else []
    folders = [own, *nearby]
    for name, origin in list(_origins.items()):
        home = next(
            (folder for folder in folders if (folder / name).is_dir() or (folder / f"{name}.py").is_file()), None
        )
        if home not in (None, origin):
            _forget(name)
            del _origins[name]
    before = set(sys.modules)
    # Only the file's own folder goes before what is installed.
    added = [str(folder) for folder in nearby if str(folder) not in sys.path]
    sys.path[:] = [str(own), *sys.path, *added]
    importlib.invalidate_caches()
    try:
        yield
    finally:
        for folder in (str(own), *added):
            sys.path.remove(folder)
        _note_origins(set(sys.modules) - before, folders)


def _note_origins(names: set[str], folders: list[Path]) -> None:
    for name in names:
        package = name.partition(".")[0]
        file = file_of(sys.modules[name])
        for folder in folders if file else ():
            if Path(file) == folder / f"{package}.py" or Path(file).is_relative_to(folder / package):
                _origins[package] = folder


def file_of(module: object) -> str:
    """Returns nothing if it has none. A lazy module would load on any other access."""
    file = getattr(module, "__dict__", {}).get("__file__")
    return file if isinstance(file, str) else ""
