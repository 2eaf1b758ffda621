"""What a suite is made of, from a TOML file or from a list of models and a folder of data."""

import os
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from ... import registry
from ...catalogue import BY_NAME
from ...errors import InputError, first_few
from ...io.files import PathLike
from ...io.text import read_text
from ..discovery import Found, find_benchmarks
from ..naming import distinct_names

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

Values: TypeAlias = dict[str, Any]
MOST_MEGABYTES = 16
STORED = ("embeddings", "predictions")


class ModelEntry(NamedTuple):
    """`values` are for every benchmark, and `on` has more for some, by their names."""

    name: str
    values: Values
    on: dict[str, Values]


class BenchmarkEntry(NamedTuple):
    """`known_as` is its name in the catalogue, or the one that the suite gives. `missing` is as in `Found`."""

    name: str
    known_as: str
    title: str
    protocol: str
    values: Values
    missing: Mapping[str, str]
    is_listed: bool  # the user has named it, so it may not be passed over

    def is_called(self, name: str) -> bool:
        return name.lower() in (self.name.lower(), self.known_as.lower(), self.title.lower())


class Suite(NamedTuple):
    """Paths among the values are relative to `folder`. `origin` starts each message about them."""

    models: list[ModelEntry]
    benchmarks: list[BenchmarkEntry]
    require: list[str]
    folder: Path = Path()
    origin: str = ""


def suite_of(
    models: Sequence[Any] | Mapping[str, Any], key: str, values: Values, benchmarks: list[BenchmarkEntry]
) -> Suite:
    """`key` says whether the models are each a `model` or a `detector`. All get the same `values`."""
    named = models if isinstance(models, Mapping) else dict(zip(distinct_names(models), models, strict=True))
    return Suite([ModelEntry(str(name), values | {key: one}, {}) for name, one in named.items()], benchmarks, [])


def read_suite(path: PathLike, data: PathLike | None) -> Suite:
    """`data` overrides the file's own folder of data."""
    try:
        content = tomllib.loads(read_text(path, MOST_MEGABYTES))
        return _suite(content, Path(path).parent, data)._replace(origin=f"{path}: ")
    except tomllib.TOMLDecodeError as error:
        hint = ". Write a Windows path in 'single quotes'" if "scape" in str(error) or "hex" in str(error) else ""
        raise InputError(f"{path}: this is not valid TOML: {error}{hint}") from None
    except RecursionError:
        raise InputError(f"{path}: it is nested too deeply") from None
    except InputError as error:
        raise InputError(str(error) if str(error).startswith(str(path)) else f"{path}: {error}") from None


def _suite(content: Values, folder: Path, data: PathLike | None) -> Suite:
    if unknown := content.keys() - {"data", "require", "models", "benchmarks"}:
        raise InputError(f"{min(unknown)!r} is none of data, require, [models.NAME] and [benchmarks.NAME]")
    if data is None and "data" in content:
        data = folder / os.path.expanduser(_text(content["data"], "data"))
    listed = content.get("benchmarks", {})
    if isinstance(listed, list) and all(isinstance(name, str) for name in listed):
        listed = {name: {} for name in listed}
    benchmarks = benchmark_entries(data, _tables(listed, "benchmarks"))
    models = [_model(name, values) for name, values in _tables(content.get("models", {}), "models").items()]
    if not models:
        raise InputError('it has no model. Add a table such as [models.r50], with model = "r50.onnx"')
    return Suite(models, benchmarks, texts(content.get("require", []), "require"), folder)


def _text(value: Any, key: str) -> str:
    if not isinstance(value, str):
        raise InputError(f"{key} must be text in quotes, not {value!r}")
    return value


def texts(value: Any, key: str) -> list[str]:
    return [_text(one, key) for one in (value if isinstance(value, list | tuple) else [value])]


def _tables(value: Any, key: str) -> dict[str, Values]:
    """Returns tables by their names, with each key spelt as in Python."""
    if not isinstance(value, dict) or not all(isinstance(table, dict) for table in value.values()):
        raise InputError(f"expected a table [{key}.NAME] for each of them")
    return {name: {key.replace("-", "_"): one for key, one in table.items()} for name, table in value.items()}


def _model(name: str, values: Values) -> ModelEntry:
    on = _tables(values.pop("on", {}), f"models.{name}.on")
    for key in (key for key in STORED if isinstance(values.get(key), dict)):
        for benchmark, path in values.pop(key).items():
            on.setdefault(benchmark, {})[key] = path
    return ModelEntry(name, values, on)


def benchmark_entries(data: PathLike | None, listed: Mapping[str, Values]) -> list[BenchmarkEntry]:
    """Returns the listed benchmarks, or if none is listed, all that are under the folder."""
    found = [] if data is None else find_benchmarks(data)
    if not listed and not found:
        cause = (
            "no benchmark is listed, and there is no folder of data"
            if data is None
            else f"{data}: it holds no known benchmark"
        )
        raise InputError(f"{cause}. `fastfaceeval benchmarks` lists the files that each needs")
    entries = _found_entries(found, data or "")
    if not listed:
        return entries
    return [entry for name, values in listed.items() for entry in _listed_entries(name, dict(values), entries, data)]


def _found_entries(found: Sequence[Found], data: PathLike) -> list[BenchmarkEntry]:
    """Several copies of a benchmark are told apart by their paths."""
    complete = Counter(one.benchmark.name for one in found if not one.missing)
    copies = Counter(one.benchmark.name for one in found)
    entries = []
    for one in found:
        name = one.benchmark.name
        title = one.benchmark.title
        if complete[name] > 1 or (one.missing and copies[name] > 1):
            place = os.path.relpath(one.place, data)
            name = f"{name} ({place})"
            title = f"{title} ({place})"
        # An absolute path is relative to no suite's folder.
        values: Values = {option: Path(os.path.abspath(path)) for option, path in one.files.items()}
        values["aligned"] = one.aligned
        entries.append(
            BenchmarkEntry(name, one.benchmark.name, title, one.benchmark.protocol, values, one.missing, False)
        )
    return entries


def _listed_entries(
    name: str, values: Values, found: Sequence[BenchmarkEntry], data: PathLike | None
) -> list[BenchmarkEntry]:
    known = BY_NAME.get(name.lower())
    title = _text(values.pop("title"), "title") if "title" in values else None
    command = _text(values.pop("protocol", ""), f"benchmarks.{name}.protocol")
    protocol = registry.COMMANDS.get(command, command)
    if protocol and (known is None or known.protocol != protocol):
        return [BenchmarkEntry(name, name, title or name, protocol, values, {}, True)]
    if known and (not known.layouts or any(next(iter(layout.files)) in values for layout in known.layouts)):
        return [BenchmarkEntry(name, known.name, title or known.title, known.protocol, values, {}, True)]
    copies = [one for one in found if one.is_called(name)]
    copies = [one for one in copies if not one.missing] or copies[:1]
    if not copies and known:
        place = "there is no folder of data" if data is None else f"it is not under {data}"
        raise InputError(f"benchmarks.{name}: {place}. `fastfaceeval benchmarks` lists the files that it needs")
    if not copies:
        others = first_few(list(dict.fromkeys([*(one.known_as for one in found), *BY_NAME])), 30)
        raise InputError(f"benchmarks.{name}: give its protocol and files, or use one of the names {others}")
    return [
        one._replace(
            name=name if len(copies) == 1 else one.name,
            title=title if title and len(copies) == 1 else one.title,
            values=one.values | values,
            is_listed=True,
        )
        for one in copies
    ]
