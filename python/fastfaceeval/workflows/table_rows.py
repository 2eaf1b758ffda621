"""Which row of a table each result goes into. Different models never share one."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from ..engine.declaration import declaration_of
from ..result import Result
from .naming import distinct_names


class Loaded(NamedTuple):
    """`source` names what the user gave, and `file` the result's own file within that, if it is a folder of several."""

    source: str
    file: str
    result: Result


class _Model(NamedTuple):
    identity: Hashable
    name: str
    is_file: bool = False


def _network_of(result: Result) -> dict[str, str]:
    return result.settings.get("model") or result.settings.get("detector") or {}


def _models_of(loaded: Sequence[Loaded]) -> list[_Model]:
    digests = defaultdict(set)
    for one in loaded:
        if digest := _network_of(one.result).get("sha256"):
            digests[one.result.settings.get("model_name")].add(digest)

    def model_of(one: Loaded) -> _Model:
        network = _network_of(one.result)
        if name := one.result.settings.get("model_name"):
            is_shared = len(digests[name]) > 1  # as when two runs each had a model.onnx
            return _Model((name, is_shared and network.get("sha256", one.source)), str(name))
        if network.get("sha256"):
            return _Model((network["sha256"], network.get("preprocessing")), str(network["name"]), is_file=True)
        return _Model(one.source, one.source)

    return list(map(model_of, loaded))


def model_names(loaded: Sequence[Loaded]) -> list[str]:
    """Returns a name for each result's model. Where several would have one name, each gets its source too."""
    models = _models_of(loaded)
    files = list(dict.fromkeys(model.name for model in models if model.is_file))
    short = dict(zip(files, distinct_names(files), strict=True))
    names = {model.identity: short[model.name] if model.is_file else model.name for model in models}
    sources: dict[Hashable, object] = {}
    for model, one in zip(models, loaded, strict=True):
        sources.setdefault(model.identity, one.source)
    numbers: dict[Hashable, object] = {identity: at for at, identity in enumerate(names, 1)}
    for extras in (sources, numbers):
        uses = Counter(names.values())
        names = {key: f"{name} ({extras[key]})" if uses[name] > 1 else name for key, name in names.items()}
    return [names[model.identity] for model in models]


def rows_of(model: str, loaded: Sequence[Loaded], benchmarks: Sequence[str]) -> list[str]:
    """Takes one model's results and their benchmarks, and returns the row of each.

    If it has different results on a benchmark, all its rows get the first kind of label that tells them apart.
    """
    figures = [(title, repr(one.result.metrics)) for title, one in zip(benchmarks, loaded, strict=True)]
    kinds: list[Callable[[Loaded], str]] = [
        lambda one: "",
        lambda one: declaration_of(one.result).variant(one.result),
        lambda one: "" if one.source == model else one.source,
        lambda one: one.file,
    ]
    for kind in kinds:
        labels = list(map(kind, loaded))
        cells = set(zip(labels, benchmarks, strict=True))
        if len(cells) == len(set(zip(labels, figures, strict=True))):
            return [f"{model}, {label}" if label else model for label in labels]
    # Nothing says which results belong together, so none share a row.
    distinct = list(dict.fromkeys(figures))
    return [f"{model}, #{distinct.index(one) + 1}" for one in figures]
