"""Sets results on the same data side by side."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from ..arrays import to_numpy
from ..engine.declaration import dataset_of, declaration_of, headline, listed_apart
from ..engine.fingerprints import shared_parts
from ..engine.tables import curve_of
from ..errors import InputError, spell
from ..io.columns import Columns
from ..io.files import PathLike, describe, is_path
from ..io.numpy_files import read_arrays
from ..io.results import load_results
from ..protocols.ijb.protocol import evaluate_ijb
from ..protocols.scores.protocol import evaluate_scores
from ..result import InputRecord, Result, Settings
from .differences import SEVERAL_SETS, difference_of, pair_draws
from .naming import distinct_names

ResultSource: TypeAlias = Result | PathLike


def compare(
    sources: Sequence[ResultSource] | Mapping[str, ResultSource],
    *,
    labels: PathLike | None = None,
    distance: bool = False,
    columns: Columns | None = None,
    device: str = "auto",
    threads: int | None = None,
) -> list[Result]:
    """Returns a Result for each data set, in which the first source is the baseline. docs/reports.md has the details.

    A source is a Result, a saved one, a score file, or InsightFace's scores, which need `labels`: the IJBB or
    IJBC folder, or its pair list. A mapping names the sources. `distance` is for score files.
    """
    if isinstance(sources, Mapping):
        named = {str(name): source for name, source in sources.items()}
    else:
        given = list(sources)
        named = dict(zip(distinct_names(given), given, strict=True))
    loader = _Loader(labels, distance, columns, device, threads)
    loaded = _by_model({name: list(loader.load(source)) for name, source in named.items()})
    sets: list[list[Result]] = []
    left_out: list[_LeftOut] = []
    for name, results in loaded.items():
        left_out += _sort_into(sets, results, name, list(loaded))
    sets = [members for members in sets if len(members) > 1]
    if not sets:
        raise InputError(left_out[0].cause if left_out else "give two or more results on the same data")
    inputs = {name: describe(source) for name, source in named.items()}
    causes = {one.benchmark: one.cause for one in reversed(left_out)}
    notes = [f"{benchmark} is left out: {cause}." for benchmark, cause in reversed(causes.items())]
    return [_side_by_side(members, inputs, notes) for members in sets]


class _LeftOut(NamedTuple):
    benchmark: str
    cause: str


def _by_model(loaded: dict[str, list[Result]]) -> dict[str, list[Result]]:
    """A suite's results stand for each of its models."""
    split: dict[str, list[Result]] = {}
    for name, results in loaded.items():
        models = dict.fromkeys(one.settings.get("model_name") for one in results)
        if len(models) < 2 or None in models:
            split[name] = results
            continue
        for model in models:
            own = [one for one in results if one.settings["model_name"] == model]
            split[f"{name}/{model}" if len(loaded) > 1 else str(model)] = own
    return split


class _Loader(NamedTuple):
    """The options under which a source that holds only scores is evaluated."""

    labels: PathLike | None
    distance: bool
    columns: Columns | None
    device: str
    threads: int | None

    def load(self, source: ResultSource) -> Iterator[Result]:
        if isinstance(source, Result):
            yield source
        elif not is_path(source):
            raise InputError(f"expected a Result or a path, not {type(source).__name__}")
        elif os.path.isdir(source) or Path(source).suffix == ".json":
            yield from load_results(source)
        else:
            yield from self._evaluate(source)

    def _evaluate(self, source: PathLike) -> Iterator[Result]:
        options: Settings = self._asdict() | {"analyse": True}
        release = options.pop("labels")
        stored = read_arrays(source, ["scores", "names", "label"]) if Path(source).suffix in (".npy", ".npz") else {}
        arrays = {key: to_numpy(value, str(source)) for key, value in stored.items()}
        scores = arrays.get("", arrays.get("scores"))
        if scores is None or (self.labels is None and "label" not in arrays):
            if "" in arrays and min(np.atleast_2d(arrays[""]).shape) != 2:
                raise InputError(
                    f"{source}: it has scores alone; name the IJBB or IJBC folder, or its pair list, "
                    f"with {spell('labels', ...)}"
                )
            yield evaluate_scores(source, **options)
            return
        # InsightFace's scripts save a row of scores for each model or pooling.
        rows = np.atleast_2d(scores.squeeze())
        titles = arrays["names"].tolist() if len(arrays.get("names", ())) == len(rows) else [None] * len(rows)
        for row, title in zip(rows, titles, strict=True):
            try:
                if release is None:
                    result = evaluate_scores(row, arrays["label"], **options)
                else:
                    result = evaluate_ijb(release, scores=row, **options)
            except InputError as error:
                raise InputError(f"{source}: {error}") from None
            yield replace(result, settings=result.settings | {"name": title})


def _sort_into(sets: list[list[Result]], results: list[Result], name: str, names: list[str]) -> list[_LeftOut]:
    """Adds each result of one source to the set on its data, and returns what is left out.

    Only the first source may start a set, and a set that another source lacks is dropped.
    """
    left_out = []
    sizes = list(map(len, sets))
    # Where several sources hold several variants, such as an ablation, like is compared with like.
    by_variant = len(names) > 1 and len(results) > 1

    def belong_together(first: Result, second: Result) -> bool:
        is_like = not by_variant or _code(first) == _code(second)
        return is_like and not _data_difference(first, second) and not listed_apart(first, second)

    for place, result in enumerate(results, 1):
        if not result.data or not headline(result):
            raise InputError(f"{name}: a result of {result.protocol!r} has no headline figures to compare")
        members = next((members for members in sets if belong_together(members[0], result)), None)
        if members is None:
            if name != names[0]:
                left_out.append(_without_partner(sets, result, names[0], name, len(results)))
                continue
            members = []
            sets.append(members)
        if sum(belong_together(result, other) for other in results) > 1:
            title = caption = result.settings.get("name") or _code(result) or f"{name} #{place}"
        else:
            title = name
            caption = f"{_caption(result)}, {name}" if len(results) > 1 else name
        members.append(replace(result, settings=result.settings | {"name": title, "compared_as": caption}))
    lacking = [members for members, size in zip(sets, sizes, strict=False) if len(members) == size]
    sets[:] = [members for members in sets if not any(members is one for one in lacking)]
    return left_out + [
        _LeftOut(_caption(members[0]), f"{name} has no result on {_caption(members[0])}") for members in lacking
    ]


def _without_partner(sets: list[list[Result]], result: Result, baseline: str, name: str, count: int) -> _LeftOut:
    """Where a result was plainly meant to have a partner, the cause says how they differ."""
    firsts = [members[0] for members in sets]
    meant = [one for one in firsts if dataset_of(one) == dataset_of(result) or len(firsts) == count == 1]
    if not meant:
        return _LeftOut(_caption(result), f"{name} has a result on {_caption(result)}, and not all others do")
    cause = _data_difference(meant[0], result) or "their pooling or their names differ"
    return _LeftOut(_caption(result), f"{baseline} and {name} are results on different data: {cause}")


def _code(result: Result) -> str:
    return declaration_of(result).variant_code(result)


def _caption(result: Result) -> str:
    return f"{dataset_of(result)} {_code(result)}".strip()


def _data_difference(first: Result, second: Result) -> str:
    """Returns why two results are not on the same data, or nothing if they are."""
    if not shared_parts(first.data, second.data):
        return f"one is of {first.protocol} and the other of {second.protocol}, with nothing in common"
    differing = declaration_of(first).differing_data(first, second)
    return f"their {' and '.join(differing)} differ, or are in another order" if differing else ""


def _side_by_side(results: list[Result], inputs: dict[str, InputRecord], more_notes: list[str]) -> Result:
    baseline = results[0]
    figures = [name for name in headline(baseline) if all(name in one.metrics for one in results)]
    if not figures:
        raise InputError("the results have no figure in common")
    pairing = pair_draws(results)
    rows = []
    metrics: dict[str, float] = {}
    for at in range(1, len(results)):
        for name in figures:
            rows.append(difference_of(results, at, name, pairing))
            metrics |= rows[-1].figures(f"_{at + 1}" if len(results) > 2 else "")
    notes = [note for one in dict.fromkeys(map(declaration_of, results)) for note in one.comparison_notes(results)]
    unjudged = dict.fromkeys(row.metric for row in rows if row.verdict == "unknown" and baseline.resolves(row.metric))
    if pairing.method and unjudged:
        notes.append(f"There is no verdict on figures that lack an interval: {', '.join(unjudged)}.")
    return Result(
        protocol="compare",
        metrics=metrics,
        settings={
            "dataset": _caption(baseline) if len(set(map(_caption, results))) == 1 else SEVERAL_SETS,
            "results": [one.settings["name"] for one in results],
        },
        inputs=inputs,
        timings={},
        counts=baseline.counts,
        curves={"differences": curve_of(rows)},
        unresolved=baseline.unresolved,
        notes=tuple(dict.fromkeys(notes + pairing.notes + more_notes)),
        data=baseline.data,
        interval_method=pairing.method and f"paired {pairing.method}",
        compared=tuple(results),
    )
