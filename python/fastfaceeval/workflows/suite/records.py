"""Finished cells: each is a saved result, with what shows whether it is still current."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from ...engine.outputs import Outputs
from ...errors import InputError
from ...io.files import PathLike, atomic_output, find_files, is_path
from ...io.results import is_result_file
from ...models.provenance import preparation_digest
from ...result import SCHEMA, Result, as_json
from .cells import NAMED_AS_MODELS, Cell

FOLDER = "models"
_MOST_NAME_LETTERS = 60


def file_name(name: str) -> str:
    """Returns a name that every file system takes. Where it had to change, a digest keeps it distinct."""
    plain = re.sub(r"[^\w.+-]+", "_", name).strip("_.")[:_MOST_NAME_LETTERS]
    return plain if plain == name and plain else f"{plain}-{_digest([name])[:6]}"


def _digest(texts: Iterable[str]) -> str:
    digest = hashlib.sha256()
    for text in texts:
        digest.update(f"{text}\0".encode("utf-8", "surrogateescape"))
    return digest.hexdigest()


def _file_stamp(path: str) -> str:
    """The time of the last change of status also shows a file that was replaced by an older one."""
    try:
        facts = os.stat(path)
    except OSError:
        return ""
    return f"{facts.st_size} {facts.st_mtime_ns} {facts.st_ctime_ns}"


def _stamp(path: str) -> str:
    if not os.path.isdir(path):
        return _file_stamp(path)
    try:
        return _digest(f"{name} {_file_stamp(os.path.join(path, name))}" for name in find_files(path, ("",)))
    except InputError as error:
        return str(error)


def _source_mark(name: str) -> str:
    """Returns what a model's files do not show. Its folder is among those, however it was spelt."""
    from ...models.runtimes import factories, hub

    if hub.is_hub(name):
        with suppress(InputError):  # the cell itself reports that
            return f"{name} {hub.revision_of(name)}"
    folder = os.path.dirname(factories.module_of(name) if factories.is_factory(name) else name)
    return name.removeprefix(folder).lstrip("/")


def _loads_its_own_weights(cell: Cell) -> bool:
    """A factory's native libraries can read any file, and nothing shows which."""
    from ...models.runtimes.factories import is_factory

    sources = cell.loading.get("detector"), None if cell.loading.get("weights") else cell.model
    return any(source is not None and is_factory(os.fspath(source)) for source in sources)


def declared_files(cell: Cell) -> list[str]:
    """Returns the files and folders that a cell's options name."""
    from ...io.stores.kinds import matching_files
    from ...models.runtimes.kinds import model_files

    values = [*cell.values.values(), *cell.loading.values()]
    paths = [
        one for value in values for one in (value if isinstance(value, list) else [value]) if isinstance(one, Path)
    ]
    paths += [match for path in paths if not path.exists() for match in matching_files(path)]
    paths += [Path(file) for source in cell.sources for file in model_files(source)]
    return [os.path.abspath(path) for path in paths]


class Records:
    """Each file's stamp is taken once, before the work, so that a change during the run shows in the next."""

    def __init__(self, folder: PathLike, device: str) -> None:
        self._folder = Path(folder, FOLDER)
        self._device = device
        self.stamp = cache(_stamp)
        self._source_mark = cache(_source_mark)

    def path(self, cell: Cell) -> Path:
        return self._folder / file_name(cell.model_name) / f"{file_name(cell.benchmark.name)}.json"

    def claim(self, cells: Sequence[Cell], outputs: Outputs) -> None:
        for path in map(self.path, cells):
            outputs.claim(path)
            if os.path.lexists(path) and not is_result_file(path):
                raise InputError(f"{path}: it is no result of an earlier run. Move it away, or use another folder")

    def _recipe(self, cell: Cell) -> str | None:
        """Differs whenever the options do. A model that may have changed unseen has none."""
        if not all(map(is_path, cell.sources)) or _loads_its_own_weights(cell):
            return None
        speed_only = ("no_cache",)
        loading = {key: value for key, value in cell.loading.items() if key not in (*speed_only, *NAMED_AS_MODELS)}
        sources = list(map(self._source_mark, map(os.fspath, cell.sources)))
        facts = [cell.protocol.protocol_name, cell.values, sources, loading, self._device, preparation_digest()]
        return _digest([json.dumps(facts, sort_keys=True, default=_spelt), *declared_files(cell)])

    def _state(self, files: Iterable[str]) -> str:
        return _digest(map(self.stamp, files))

    def finished(self, cell: Cell) -> Result | None:
        """Returns the cell's result, if one is kept and nothing that it depends on has changed."""
        self._state(declared_files(cell))
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            document = json.loads(self.path(cell).read_bytes())
            record = document["cell"]
            is_same_work = record["recipe"] and record["recipe"] == self._recipe(cell)
            if document["schema"] == SCHEMA and is_same_work and record["state"] == self._state(record["files"]):
                return Result.from_dict(document)
        return None

    def keep(self, cell: Cell, result: Result, found_files: Iterable[str]) -> Result:
        """Saves a result, and returns it as a later run will read it."""
        files = self.watch(cell, found_files)
        record = {"recipe": self._recipe(cell), "files": files, "state": self._state(files)}
        text = json.dumps(result.to_dict() | {"cell": record}, allow_nan=False)
        with atomic_output(self.path(cell)) as file:
            file.write(f"{text}\n".encode())
        return Result.from_dict(json.loads(text))

    def watch(self, cell: Cell, found_files: Iterable[str]) -> list[str]:
        """Returns all that a cell depends on, and takes their stamps."""
        declared = declared_files(cell)
        folders = tuple(os.path.join(path, "") for path in declared)
        others = (path for path in map(os.path.abspath, found_files) if not path.startswith(folders))
        files = list(dict.fromkeys([*declared, *others]))
        self._state(files)
        return files

    def retire(self, cell: Cell) -> None:
        """The old result of a cell that has failed is kept, but under a name that is not read."""
        with suppress(OSError):
            os.replace(self.path(cell), f"{self.path(cell)}.outdated")


def _spelt(value: object) -> object:
    return os.path.abspath(value) if isinstance(value, Path) else repr(as_json(value))
