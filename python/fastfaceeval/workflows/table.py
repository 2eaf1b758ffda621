"""One table of models by benchmarks, from any results."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean, median
from typing import TypeAlias

from ..engine.declaration import dataset_of, declaration_of, listed_apart, main_figures, metric_of, rules_of
from ..engine.fingerprints import shared_parts
from ..engine.metric import Metric
from ..errors import InputError, first_few, spell
from ..io.files import PathLike, is_path
from ..io.results import load_results, result_files
from ..report.leaderboard import FACTS, MEAN, Column, Entry, Leaderboard
from ..result import Result
from .differences import difference_of, pair_draws
from .naming import distinct_names
from .table_rows import Loaded, model_names, rows_of

Source: TypeAlias = Result | Sequence[Result] | PathLike


def table(
    sources: Source | Sequence[Source] | Mapping[str, Source], *, metrics: Sequence[str] | str = ()
) -> Leaderboard:
    """Returns a row for each model and the headline columns of each benchmark, or else these `metrics`.

    A source is a Result, a list of them, or saved ones. A result goes into the row of the model that it records, or
    else into that of its source. A mapping names the row of each source.
    """
    if isinstance(sources, Mapping):
        return named_table(sources.items(), metrics)
    given = [sources] if isinstance(sources, Result) or is_path(sources) else list(sources)  # type: ignore[arg-type]
    loaded = [one for name, source in zip(distinct_names(given), given, strict=True) for one in _load(name, source)]
    return _board(loaded, model_names(loaded), metrics)


def named_table(sources: Iterable[tuple[str, Source]], metrics: Sequence[str] | str = ()) -> Leaderboard:
    """Several sources may have one name, and then share a row."""
    loaded = [one for name, source in sources for one in _load(str(name), source)]
    return _board(loaded, [one.source for one in loaded], metrics)


def _load(name: str, source: Source) -> list[Loaded]:
    if not is_path(source):
        results = [source] if isinstance(source, Result) else source
        if not isinstance(results, list | tuple) or not all(isinstance(one, Result) for one in results):
            raise InputError(f"expected a Result or a path, not {type(source).__name__}")
        return [Loaded(name, "", _with_figures(one, "")) for one in results]
    paths = result_files(source)
    files = distinct_names(paths) if len(paths) > 1 else [""]
    return [
        Loaded(name, file, _with_figures(one, f"{path}: "))
        for path, file in zip(paths, files, strict=True)
        for one in load_results(path)
    ]


def _with_figures(result: Result, place: str) -> Result:
    if not main_figures(result):
        raise InputError(f"{place}a result of {result.protocol!r} has no headline figures for a table")
    return result


def _same_benchmark(first: Result, second: Result) -> bool:
    if first.protocol != second.protocol or listed_apart(first, second):
        return False
    is_known = shared_parts(first.data, second.data) or dataset_of(first) == dataset_of(second)
    return bool(is_known) and not declaration_of(first).differing_data(first, second)


def _benchmark_titles(results: Sequence[Result], notes: list[str]) -> list[str]:
    """Returns the title of each result's benchmark. Only results on the same data share one."""
    groups: list[list[int]] = []
    for at, one in enumerate(results):
        fitting = [group for group in groups if all(_same_benchmark(results[other], one) for other in group)]
        titled = [group for group in fitting if dataset_of(results[group[0]]) == dataset_of(one)]
        if fitting:
            (titled or fitting)[0].append(at)
        else:
            groups.append([at])
    titles: dict[int, str] = {}
    for group in groups:
        known = (results[at] for at in group if "title" in results[at].settings)
        title = dataset_of(next(known, results[group[0]]))
        if title in (taken := set(titles.values())):
            notes.append(f"The results on {title} are on different data, so each kind has its own columns.")
            title = next(name for count in itertools.count(2) if (name := f"{title} ({count})") not in taken)
        titles |= dict.fromkeys(group, title)
    return [titles[at] for at in range(len(results))]


def _board(loaded: Sequence[Loaded], models: Sequence[str], metrics: Sequence[str] | str) -> Leaderboard:
    if not loaded:
        raise InputError("give one or more results")
    wanted = [metrics] if isinstance(metrics, str) else list(metrics)
    _refuse_unknown(wanted, [one.result for one in loaded])
    notes: list[str] = []
    titles = _benchmark_titles([one.result for one in loaded], notes)
    benchmarks: dict[str, dict[str, Result]] = {title: {} for title in titles}
    rows: list[str] = []
    for model in dict.fromkeys(models):
        own = [at for at, name in enumerate(models) if name == model]
        its_rows = rows_of(model, [loaded[at] for at in own], [titles[at] for at in own])
        for at, row in zip(own, its_rows, strict=True):
            benchmarks[titles[at]][row] = loaded[at].result
        rows += dict.fromkeys(its_rows)
    columns = [
        _column(title, name, results, notes)
        for title, results in benchmarks.items()
        for name in _figures(list(results.values()), wanted)
    ]
    for title, results in benchmarks.items():
        members = list(results.values())
        if rules := rules_of(members):
            notes.append(f"{title}: by the {' and the '.join(rules)}.")
        notes += [f"{title}: {note}" for note in declaration_of(members[0]).comparison_notes(members)]
    facts = {row: _facts([results[row] for results in benchmarks.values() if row in results]) for row in rows}
    return Leaderboard(rows, columns + _means(columns), facts, list(dict.fromkeys(notes)), benchmarks)


def _spelt(result: Result, name: str) -> str:
    """A rate may be written in any way."""
    return metric_of(result, name).name


def _refuse_unknown(wanted: Sequence[str], results: Sequence[Result]) -> None:
    from difflib import get_close_matches

    for name in wanted:
        if not any(_spelt(one, name) in one.metrics for one in results):
            known = list(dict.fromkeys(key for one in results for key in one.metrics))
            nearest = first_few(get_close_matches(name, known, 5, 0.4) or known)
            raise InputError(f"{spell('metric')}: no result has {name!r}; the nearest are {nearest}")


def _figures(results: Sequence[Result], wanted: Sequence[str]) -> list[str]:
    if not wanted:
        return list(dict.fromkeys(name for one in results for name in main_figures(one)))
    names = dict.fromkeys(_spelt(results[0], name) for name in wanted)
    return [name for name in names if any(name in one.metrics for one in results)]


def _column(benchmark: str, name: str, results: Mapping[str, Result], notes: list[str]) -> Column:
    having = {row: one for row, one in results.items() if name in one.metrics}
    metric = metric_of(next(iter(having.values())), name)
    entries = _with_best({row: Entry(one.metrics[name], one.resolves(name)) for row, one in having.items()}, metric)
    best = next((having[row] for row, entry in entries.items() if entry.standing), None)
    for row, entry in entries.items():
        if best is None or entry.standing or not entry.resolved:
            continue
        pair = [best, having[row]]
        verdict = difference_of(pair, 1, name, pair_draws(pair)).verdict
        if verdict == "unclear":
            entries[row] = entry._replace(standing="level")
        elif verdict == "unknown":
            notes.append(f"{benchmark}: some figures have no paired intervals, so they may be level with the best.")
    return Column(benchmark, metric, entries)


def _with_best(entries: dict[str, Entry], metric: Metric) -> dict[str, Entry]:
    values = [entry.value for entry in entries.values() if entry.resolved and math.isfinite(entry.value)]
    if len(values) < 2 or not metric.better:
        return entries
    best = max(values) if metric.better == "higher" else min(values)
    return {
        row: entry._replace(standing="best") if math.isclose(entry.value, best, rel_tol=1e-12) else entry
        for row, entry in entries.items()
    }


def _means(columns: Sequence[Column]) -> list[Column]:
    """Each benchmark counts once. Models that share no benchmark, as recognisers and detectors, have their own mean."""
    if {(one.metric.unit, one.metric.better) for one in columns} not in (
        {("fraction", "higher")},
        {("fraction", "lower")},
    ):
        return []
    families: list[list[Column]] = []
    for column in columns:
        linked = [family for family in families if any(one.entries.keys() & column.entries.keys() for one in family)]
        families = [family for family in families if not any(family is one for one in linked)]
        families.append([*(one for family in linked for one in family), column])
    metric = Metric("mean", "", better=columns[0].metric.better)
    entries: dict[str, Entry] = {}
    for family in (family for family in families if len(family) > 1):
        rows = [row for row in family[0].entries if all(row in one.entries for one in family)]
        entries |= _with_best({row: _mean(family, row) for row in rows}, metric)
    return [Column(MEAN, metric, entries)] if any(len(family) > 1 for family in families) else []


def _mean(columns: Sequence[Column], row: str) -> Entry:
    values: dict[str, list[float]] = {}
    for column in columns:
        values.setdefault(column.benchmark, []).append(column.entries[row].value)
    return Entry(fmean(map(fmean, values.values())), all(one.entries[row].resolved for one in columns))


def _facts(results: Sequence[Result]) -> dict[str, float]:
    known = {name: [one.model_facts[name] for one in results if name in one.model_facts] for name in FACTS}
    return {name: median(values) if len(set(values)) > 1 else values[0] for name, values in known.items() if values}
