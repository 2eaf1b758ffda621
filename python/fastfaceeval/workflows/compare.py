"""Results on the same data side by side, with paired intervals for their differences."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import to_numpy
from ..engine.analysis import BY_LINKED_IMAGES, BY_PAIR, OLD_DRAWS
from ..engine.common import OWN
from ..errors import InputError
from ..io.files import PathLike, describe, is_path
from ..io.numpy_files import read_arrays
from ..io.results import load_results
from ..metrics.bootstrap import TAIL, margins
from ..protocols.ijb.protocol import evaluate_ijb
from ..protocols.scores import evaluate_scores
from ..result import LOWER_IS_BETTER, Result

_DRAW_ROUNDING = 2e-8
# Under different values of these, one name stands for different figures.
_DEFINING = ("missing", "rule", "iou", "plus_one", "rank_by")


def compare(
    sources: Sequence[Any] | Mapping[str, Any],
    *,
    labels: PathLike | None = None,
    distance: bool = False,
    columns: Any = None,
    device: str = "auto",
    threads: int | None = None,
) -> list[Result]:
    """A Result for each data set, in which the first source is the baseline. docs/reports.md has the details.

    A source is a Result, a saved one, a score file, or InsightFace's scores, which need `labels`: the IJBB or
    IJBC folder, or its pair list. A mapping names the sources. `distance` is for score files.
    """
    given = list(sources.values() if isinstance(sources, Mapping) else sources)
    names = list(map(str, sources)) if isinstance(sources, Mapping) else _names(given)
    sets: list[list[Result]] = []
    for at, (name, source) in enumerate(zip(names, given, strict=True)):
        results = list(
            _load(
                source,
                labels,
                {"analyse": True, "distance": distance, "columns": columns, "device": device, "threads": threads},
            )
        )
        sizes = list(map(len, sets))
        for result in results:
            if not result.data or not result.headline:
                raise InputError(f"{name}: a result of {result.protocol!r} has no figures to compare")
            # Where sources hold several settings, such as an ablation, like is compared with like.
            alike = [members for members in sets if _difference(members[0], result) is None]
            same = next(
                (one for one in alike if len(given) == 1 or len(results) == 1 or _pooling(one[0]) == _pooling(result)),
                None,
            )
            if same is None and at > 0:
                raise InputError(
                    f"{names[0]} and {name} are results on different data: "
                    f"{_difference(sets[0][0], result) or 'their pooling differs'}"
                )
            if same is None:
                sets.append(same := [])
            several = (
                sum(
                    _difference(result, other) is None and (len(given) == 1 or _pooling(result) == _pooling(other))
                    for other in results
                )
                > 1
            )
            title = (
                result.settings.get("name") or _pooling(result) or f"{name} #{results.index(result) + 1}"
                if several
                else name
            )
            caption = f"{_caption(result)}, {title}" if len(results) > 1 and not several else title
            same.append(replace(result, settings=result.settings | {"name": title, "compared_as": caption}))
        if missing := [members for members, size in zip(sets, sizes, strict=False) if len(members) == size]:
            raise InputError(f"{name} has no result on {missing[0][0].settings.get('dataset')!r}, as {names[0]} has")
    if min(map(len, sets), default=0) < 2:
        raise InputError("give two or more results on the same data")
    inputs = {name: describe(source) for name, source in zip(names, given, strict=True)}
    return [_compared(members, inputs) for members in sets]


def _names(sources: list[Any]) -> list[str]:
    """The shortest endings of the paths that tell them apart."""
    paths = [
        Path(os.path.abspath(source)).with_suffix("").parts
        if is_path(source) and os.path.isfile(source)
        else Path(os.path.abspath(source)).parts
        if is_path(source)
        else (chr(ord("A") + at % 26),)
        for at, source in enumerate(sources)
    ]
    paths = [parts[:-1] if parts[-1] == "result" else parts for parts in paths]
    for depth in range(1, max(map(len, paths), default=0) + 1):
        if len(set(names := ["/".join(parts[-depth:]) for parts in paths])) == len(names):
            return names
    return [f"{parts[-1]} ({at})" for at, parts in enumerate(paths, 1)]


def _load(source: Any, labels: PathLike | None, options: dict[str, Any]) -> Iterator[Result]:
    if isinstance(source, Result):
        yield source
    elif not is_path(source):
        raise InputError(f"expected a Result or a path, not {type(source).__name__}")
    elif os.path.isdir(source) or Path(source).suffix == ".json":
        yield from load_results(source)
    elif Path(source).suffix not in (".npy", ".npz"):
        yield evaluate_scores(source, **options)
    else:
        arrays = {
            key: to_numpy(value, str(source))
            for key, value in read_arrays(source, ["scores", "names", "label"]).items()
        }
        scores = arrays.get("", arrays.get("scores"))
        if scores is None or (labels is None and "label" not in arrays):
            if scores is not None and min(np.atleast_2d(scores).shape) != 2 and "" in arrays:
                raise InputError(
                    f"{source}: it has scores alone; name the IJBB or IJBC folder, or its pair list, with --labels"
                )
            yield evaluate_scores(source, **options)
            return
        rows = np.atleast_2d(scores.squeeze())
        titles = arrays["names"].tolist() if len(arrays.get("names", ())) == len(rows) else [None] * len(rows)
        for row, title in zip(rows, titles, strict=True):
            try:
                result = (
                    evaluate_scores(row, arrays["label"], **options)
                    if labels is None
                    else evaluate_ijb(labels, scores=row, **options)
                )
            except InputError as error:
                raise InputError(f"{source}: {error}") from None
            yield replace(result, settings=result.settings | {"name": title})


def _pooling(result: Result) -> str:
    """As `ijb_evals` names the options."""
    return (
        "N{normalize:d}D{detector_score:d}F{flip:d}".format(**result.settings)
        if {"normalize", "detector_score", "flip"} <= result.settings.keys()
        else ""
    )


def _caption(result: Result) -> str:
    return f"{result.settings.get('dataset')} {_pooling(result)}".strip()


def _difference(a: Result, b: Result) -> str | None:
    if not (shared := {part for part in a.data.keys() & b.data.keys() if not part.startswith(("units_", OWN))}):
        return f"one is of {a.protocol} and the other of {b.protocol}, with nothing in common"
    differing = sorted(part for part in shared if a.data[part] != b.data[part])
    if not differing and a.data.get(f"{OWN}probes", 0) == b.data.get(f"{OWN}probes"):
        differing = ["distractors"] if a.data[f"{OWN}distractors"] != b.data[f"{OWN}distractors"] else []
    return f"their {' and '.join(differing)} differ, or are in another order" if differing else None


def _compared(results: list[Result], inputs: dict[str, Any]) -> Result:
    baseline = results[0]
    rows = []
    metrics = dict[str, float]()
    notes = []
    for key in _DEFINING:
        if len(values := {str(one.settings[key]) for one in results if key in one.settings}) > 1:
            notes.append(f"The results differ in {key} ({', '.join(sorted(values))}), which changes the figures too.")
    if len({one.metrics.get("threshold") for one in results} - {None}) > 1:
        thresholds = ", ".join(f"{one.metrics.get('threshold', math.nan):.6g}" for one in results)
        notes.append(f"The figures at the threshold are at each result's own: {thresholds}.")
    figures = [name for name in baseline.headline if all(name in one.metrics for one in results)]
    if not figures:
        raise InputError("the results have no figure in common")
    telling = "distractor_images", f"{OWN}probes"
    are_checked = any(len({one.data.get(part, at) for at, one in enumerate(results)}) == 1 for part in telling)
    if baseline.protocol == "identify" and baseline.counts.get("distractors") and not are_checked:
        notes.append("Not every result names its distractors, so only their number is known to be the same.")
    methods = {one.interval_method for one in results}
    method = baseline.interval_method if len(methods) == 1 else None
    draws = [one.draws for one in results]
    ignored: tuple[str, ...] = (OWN,)
    if methods == {BY_PAIR, BY_LINKED_IMAGES}:
        method = BY_PAIR
        ignored = (OWN, "units_")
        draws = [one | {name.removeprefix(OLD_DRAWS): one[name] for name in one if OLD_DRAWS in name} for one in draws]
        notes.append(
            "One result was drawn pair by pair, so all were, and the intervals may be too narrow. Run it again."
        )
    parts = [(part, own) for part, own in baseline.data.items() if not part.startswith(ignored)]
    if len({one.counts.get("folds") for one in results} - {None}) > 1:
        notes.append("The results differ in their number of folds, which changes the accuracy too.")
    if method and any(one.data.get(part, own) != own for one in results for part, own in parts):
        method = None
        notes.append("There is no verdict: the results name their subjects differently, so their draws do not pair.")
    elif method is None:
        notes.append("There is no verdict: not all the results have intervals of one kind. Save each with --out.")
    for number, other in enumerate(results[1:], 2):
        for name in figures:
            difference = other.metrics[name] - baseline.metrics[name]
            below = math.nan
            above = math.nan
            own = draws[0].get(name)
            theirs = draws[number - 1].get(name)
            if method and own is not None and theirs is not None and own.shape == theirs.shape:
                below, above = margins(theirs - own)
                # A few trials that change sides give a bootstrap too little to resample.
                least = _least_margin(baseline, name)
                below = min(below, -least)
                above = max(above, least)
                if np.mean(np.abs(difference + theirs[0] - own[0]) < _DRAW_ROUNDING) >= TAIL:
                    # So many draws show no difference at all that no correction of the margins may exclude zero.
                    below = min(below, -difference)
                    above = max(above, -difference)
            low, high = (_without_rounding_error(difference + margin) for margin in (below, above))
            gain = (low > 0) - (high < 0)
            verdict = (
                "unknown"
                if math.isnan(low)
                else ("worse", "unclear", "better")[1 + (-gain if name in LOWER_IS_BETTER else gain)]
            )
            rows.append(
                (
                    other.settings["name"],
                    name,
                    baseline.metrics[name],
                    other.metrics[name],
                    difference,
                    low,
                    high,
                    verdict,
                )
            )
            ending = f"_{number}" * (len(results) > 2)
            metrics |= {
                f"{name}_difference{part}{ending}": value
                for part, value in (("", difference), ("_low", low), ("_high", high))
            }
    titles = "result", "metric", "baseline", "value", "difference", "low", "high", "verdict"
    return Result(
        protocol="compare",
        metrics=metrics,
        settings={
            "dataset": _caption(baseline) if len(set(map(_caption, results))) == 1 else "Comparison",
            "results": [one.settings["name"] for one in results],
        },
        inputs=inputs,
        timings={},
        counts=baseline.counts,
        curves={
            "differences": {
                title: np.array(column) for title, column in zip(titles, zip(*rows, strict=True), strict=True)
            }
        },
        unresolved=baseline.unresolved,
        notes=tuple(notes),
        data=baseline.data,
        interval_method=method and f"paired {method}",
        compared=tuple(results),
    )


def _without_rounding_error(bound: float) -> float:
    """Draws are float32, so a bound that is exactly zero comes out a little to either side."""
    return 0.0 if abs(bound) < _DRAW_ROUNDING else round(bound, 12)


def _least_margin(result: Result, name: str) -> float:
    """Three trials' worth, as in the rule of three."""
    counts = result.counts
    genuine = counts.get("genuine", 0)
    impostor = counts.get("impostor", 0)
    probes = counts.get("mated_probes") or counts.get("probes", 0)
    sizes = {
        "accuracy": genuine + impostor,
        "rank": probes,
        "tpir": probes,
        "tar": genuine,
        "frr": genuine,
        "far": impostor,
    }
    trials = next((size for word, size in sizes.items() if word in name), 0)
    return 3 / trials if trials else 0.0
