"""A suite's cells, each one model on one benchmark, with every option checked that can be without reading data."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal

from ...engine.declaration import declaration_named
from ...engine.model_options import DetectorFlags, RecogniserFlags
from ...engine.options import REQUIRED, Option
from ...engine.protocol import Protocol
from ...errors import InputError, first_few
from ...io.files import is_path
from ...io.stores.kinds import names_images
from ..gates import Requirement, add_targets
from .description import STORED, BenchmarkEntry, ModelEntry, Suite, Values, texts

ALIGNMENT = (*(name for name in DetectorFlags.options if name != "dtype"), "face", "no_face", "resize")
NAMED_AS_MODELS = ("detector", "weights")


@dataclass(frozen=True, eq=False)
class Cell:
    """`values` are the protocol's, as its command would get them. `loading` has those of the `model` or detector."""

    model_name: str
    benchmark: BenchmarkEntry
    protocol: type[Protocol]
    values: Values
    model: Any
    loading: Values
    is_aligned: bool
    gates: list[Requirement]
    own_gates: list[Requirement]  # those among them that are for this very benchmark

    def __str__(self) -> str:
        return f"{self.model_name} on {self.benchmark.title}"

    @property
    def runs_network(self) -> bool:
        return self.model is not None or self.loading.get("detector") is not None

    @property
    def sources(self) -> list[Any]:
        """The model, detector and weights, as far as it has them."""
        return [one for one in (self.model, *map(self.loading.get, NAMED_AS_MODELS)) if one is not None]

    def evaluation(self, network: object, **runtime: Any) -> Protocol:
        """`network` is the loaded model or detector, or anything in its place while the options are checked."""
        values = self.values | {key: value for key, value in runtime.items() if key in self.protocol.options}
        if self.runs_network:
            values[self.protocol.option_with_role("model" if self.model is not None else "predictions") or ""] = network
        evaluations = self.protocol.from_command(values, None)
        if len(evaluations) > 1:
            raise InputError("its files stand for several evaluations; give each a table of its own")
        return evaluations[0]


def plan_cells(suite: Suite, announce: Callable[[str], None]) -> list[Cell]:
    """Returns the cells benchmark by benchmark, or refuses the suite with all that is wrong in it."""
    faults = list(_unknown_keys(suite))
    first_with_cause: dict[str, str] = {}  # a missing model is a fault of each of its cells
    cells: list[Cell] = []
    for benchmark in suite.benchmarks if not faults else ():
        own = []
        for model in suite.models:
            try:
                own.append(_cell(suite, model, benchmark))
            except InputError as error:
                first_with_cause.setdefault(str(error), f"{model.name} on {benchmark.title}")
        cells += filter(None, own)
        if len(own) == len(suite.models) and not any(own):
            lacks = f"it lacks {first_few(list(benchmark.missing.values()))}"
            announce(f"Leaving out {benchmark.title}: {lacks if benchmark.missing else 'no model is for its protocol'}")
    faults += (f"{cell}: {cause}" for cause, cell in first_with_cause.items())
    if not faults:
        faults += _idle_models(suite, cells)
        faults += _idle_gates(suite, cells)
    if faults:
        raise InputError(suite.origin + "; ".join(dict.fromkeys(faults)))
    return cells


def _protocol(benchmark: BenchmarkEntry) -> type[Protocol]:
    protocol = declaration_named(benchmark.protocol)
    if not issubclass(protocol, Protocol) or not any(metric.headline for metric in protocol.metrics):
        raise InputError(f"benchmarks.{benchmark.name}: the protocol {benchmark.protocol} has no headline figures")
    return protocol


def _options(protocol: type[Protocol]) -> dict[str, Option]:
    """Returns those that a suite may give, by their keys in it. The pairs' `protocol` is known as `pairs` there."""
    options = {**protocol.options, **protocol.command_options.options}
    given = (one for one in options.values() if one.role in ("setting", "input", "predictions"))
    return {one.recorded_as if one.name == "protocol" else one.name: one for one in given}


def _for(model: ModelEntry, benchmark: BenchmarkEntry) -> Values:
    """A table under the name of one copy of a benchmark overrides those for all its copies."""
    names = sorted(filter(benchmark.is_called, model.on), key=lambda name: name == benchmark.name)
    return {key: value for name in names for key, value in model.on[name].items()}


def _unknown_keys(suite: Suite) -> Iterator[str]:
    def unknown(table: str, values: Mapping[str, object], known: Sequence[str]) -> Iterator[str]:
        for key in (key for key in values if key not in known):
            nearest = get_close_matches(key, known, 3)
            advice = f"Choose from {', '.join(nearest or known)}"
            if isinstance(values[key], dict) and not nearest:
                advice = 'A name with a dot needs quotes, as in [models."v1.5"]'
            yield f"{table}: {key!r} is not known here. {advice}"

    keys = {one.name: [*_options(_protocol(one)), *ALIGNMENT, "require", "aligned"] for one in suite.benchmarks}
    names = list(dict.fromkeys(name for one in suite.benchmarks for name in (one.name, one.known_as)))
    of_models = ["model", *STORED, *RecogniserFlags.options, *(key for known in keys.values() for key in known)]
    for benchmark in suite.benchmarks:
        yield from unknown(f"benchmarks.{benchmark.name}", benchmark.values, keys[benchmark.name])
    for model in suite.models:
        yield from unknown(f"models.{model.name}", model.values, list(dict.fromkeys(of_models)))
        strange = [name for name in model.on if not any(one.is_called(name) for one in suite.benchmarks)]
        yield from unknown(f"models.{model.name}, among its benchmarks", dict.fromkeys(strange), names)
        for benchmark in suite.benchmarks:
            yield from unknown(f"models.{model.name}.on.{benchmark.name}", _for(model, benchmark), keys[benchmark.name])


def _cell(suite: Suite, model: ModelEntry, benchmark: BenchmarkEntry) -> Cell | None:
    """Returns None if the model is not for this benchmark."""
    protocol = _protocol(benchmark)
    options = _options(protocol)
    own = _for(model, benchmark)
    general = _general_values(model, benchmark, own)
    given = general | benchmark.values | own
    subject = _subject(protocol, general, own)
    if subject is None:
        return None
    network = _model_source(suite.folder, given["model"]) if subject == "model" else None
    flags = {"model": RecogniserFlags.options, "detector": DetectorFlags.options, "stored": {}}[subject]
    loading = {key: value for key, value in given.items() if key in flags}
    if hasattr(network, "source_files") and (late := loading.keys() - set(ALIGNMENT)):
        raise InputError(f"the model is loaded already, so give {min(late)} to its Recogniser")
    if subject == "stored":
        options = {key: one for key, one in options.items() if not _is_for_a_model(protocol, one)}
    unneeded = {*given, "images"} if subject == "stored" else given.keys()
    lacking = [path for key, path in benchmark.missing.items() if key not in unneeded]
    if lacking and (benchmark.is_listed or own):
        raise InputError(f"it lacks {first_few(lacking)}")
    if lacking:
        return None
    loading = {key: _located(suite.folder, RecogniserFlags.options[key], key, one) for key, one in loading.items()}
    RecogniserFlags(**loading)
    values = _command_values(suite.folder, protocol, options, given)
    own_gates = _own_gates(protocol, [benchmark.values, own])
    # A gate of the suite or of a model is for the cells that can have its figure.
    general_gates = map(Requirement.parse, [*suite.require, *_conditions(model.values)])
    gates = list(dict.fromkeys([*(one for one in general_gates if one.metric_in(protocol.catalogue)), *own_gates]))
    add_targets(protocol, values, gates)
    is_aligned = _is_aligned(benchmark, benchmark.values | own)
    cell = Cell(model.name, benchmark, protocol, values, network, loading, is_aligned, gates, own_gates)
    try:
        cell.evaluation("the model")
    except TypeError as error:
        raise InputError(f"an option has a value of the wrong kind ({error})") from None
    return cell


def _subject(protocol: type[Protocol], general: Values, own: Values) -> Literal["model", "detector", "stored"] | None:
    """Returns what a cell evaluates, from a model's general values and those for this benchmark."""
    options = _options(protocol)
    if any(key in own or key in general for key in (*STORED, "scores") if key in options):
        return "stored"
    if "model" in general:
        return "model" if protocol.option_with_role("model") else None
    if "detector" in general and protocol.option_with_role("predictions"):
        return "detector"
    return "stored" if any(options[key].is_input for key in own if key in options) else None


def _is_for_a_model(protocol: type[Protocol], declared: Option) -> bool:
    """Such an input, as a benchmark's images, is left out where embeddings are stored."""
    return declared.is_input and (declared.needs == "model" or declared.name not in protocol.options)


def _general_values(model: ModelEntry, benchmark: BenchmarkEntry, own: Values) -> Values:
    """Returns the model's values that apply here: its detector is for photos, and beside one, `resize` is for crops."""
    values = dict(model.values)
    for key in STORED:
        if isinstance(values.get(key), str):
            values[key] = values[key].replace("{benchmark}", benchmark.name)
    specific = benchmark.values | own
    if "model" not in values:
        return values
    if specific.keys() & {"landmarks", "detector", "resize"}:
        return {key: value for key, value in values.items() if key not in ALIGNMENT}
    if _is_aligned(benchmark, specific):
        return {key: value for key, value in values.items() if key not in ALIGNMENT or key == "resize"}
    if "detector" in values:
        values.pop("resize", None)
    return values


def _is_aligned(benchmark: BenchmarkEntry, values: Values) -> bool:
    """A set of pairs that takes no images holds crops, and an IJB release has landmarks."""
    usually = benchmark.protocol == "ijb" or (benchmark.protocol == "pairs" and "images" not in values)
    if not isinstance(aligned := values.get("aligned", usually), bool):
        raise InputError(f"aligned must be true or false, not {aligned!r}")
    return aligned


def _model_source(folder: Path, model: Any, key: str = "model") -> Any:
    """Neither a module's name nor one on the hub is a path, but the file of `file.py:factory` is."""
    if not is_path(model):
        if isinstance(model, int | float | list | dict):
            raise InputError(f"{key} must be text in quotes, not {model!r}")
        return model
    from ...models.runtimes import factories, hub, kinds

    name = os.fspath(model)
    path = os.path.join(folder, os.path.expanduser(name)) if folder.parts else os.path.expanduser(name)
    if os.path.exists(path) or kinds.model_files(path):
        return path
    if hub.is_hub(name) or (factories.is_factory(name) and not factories.module_of(name).endswith(".py")):
        return name
    raise InputError(f"{path}: no such file")


def _located(folder: Path, declared: Option, key: str, value: Any) -> Any:
    if key in NAMED_AS_MODELS:
        return _model_source(folder, value, key)
    if not (declared.is_input or declared.parse is Path) or callable(value) or hasattr(value, "source_files"):
        return value
    if declared.is_list:
        return [folder / os.path.expanduser(one) for one in texts(value, key)]
    if not is_path(value):
        raise InputError(f"{key} must be one path in quotes, not {value!r}")
    path = folder / os.path.expanduser(value)
    if not path.exists() and not names_images(path):
        raise InputError(f"{path}: no such file or folder")
    return path


def _command_values(folder: Path, protocol: type[Protocol], options: Mapping[str, Option], given: Values) -> Values:
    every = {**protocol.options, **protocol.command_options.options}
    values = {name: None if one.default is REQUIRED else one.default for name, one in every.items()}
    for key, declared in options.items():
        if key in given:
            value = _located(folder, declared, key, given[key])
            values[declared.name] = [value] if declared.repeated else value
        elif declared.required:
            raise InputError(f"{key} is needed")
    return values


def _conditions(values: Values) -> list[str]:
    return texts(values.get("require", []), "require")


def _own_gates(protocol: type[Protocol], tables: Sequence[Values]) -> list[Requirement]:
    gates = [Requirement.parse(text) for values in tables for text in _conditions(values)]
    for gate in gates:
        if not gate.metric_in(protocol.catalogue):
            raise InputError(f"require: its protocol has no metric {gate.name!r}")
    return gates


def _idle_models(suite: Suite, cells: Sequence[Cell]) -> list[str]:
    busy = {cell.model_name for cell in cells}
    idle = (model.name for model in suite.models if model.name not in busy)
    return [
        f"{name}: no complete benchmark is for this model, which needs a model, detector, embeddings or predictions"
        for name in idle
    ]


def _idle_gates(suite: Suite, cells: Sequence[Cell]) -> Iterator[str]:
    """A misspelt gate must not pass."""
    owners = [(suite.require, cells)]
    for model in suite.models:
        own = [cell for cell in cells if cell.model_name == model.name]
        owners.append((_conditions(model.values), own))
    for conditions, members in owners:
        for gate in map(Requirement.parse, conditions):
            if not any(gate in cell.gates for cell in members):
                yield f"require: no benchmark has the metric {gate.name!r}"
