"""One table of models by benchmarks, from any results."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from statistics import fmean, median
from typing import NamedTuple, TypeAlias

from ..engine.declaration import dataset_of, declaration_of, listed_apart, main_figures, metric_of
from ..engine.fingerprints import shared_parts
from ..engine.metric import Metric
from ..errors import InputError, first_few, spell
from ..io.files import PathLike, is_path
from ..io.results import load_results
from ..report.leaderboard import FACTS, Column, Entry, Leaderboard
from ..result import Result
from .differences import difference_of, pair_draws
from .naming import distinct_names

Source: TypeAlias = Result | Sequence[Result] | PathLike


class _Placed(NamedTuple):
    row: str
    source: str
    result: Result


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
    loaded = [(name, result) for name, one in zip(distinct_names(given), given, strict=True) for result in _load(one)]
    rows = _row_names(loaded)
    return _board([_Placed(row, *one) for row, one in zip(rows, loaded, strict=True)], metrics)


def named_table(sources: Iterable[tuple[str, Source]], metrics: Sequence[str] | str = ()) -> Leaderboard:
    """Several sources may have one name, and then share a row."""
    return _board([_Placed(str(name), str(name), one) for name, source in sources for one in _load(source)], metrics)


def _load(source: Source) -> list[Result]:
    results = [source] if isinstance(source, Result) else load_results(source) if is_path(source) else source
    if not isinstance(results, list | tuple) or not all(isinstance(one, Result) for one in results):
        raise InputError(f"expected a Result or a path, not {type(source).__name__}")
    for one in results:
        if not main_figures(one):
            place = f"{source}: " if is_path(source) else ""
            raise InputError(f"{place}a result of {one.protocol!r} has no headline figures for a table")
    return list(results)


def _model_of(source: str, result: Result) -> tuple[Hashable, str, bool]:
    """Returns what tells a result's model from others, a name for it, and whether that name is a path."""
    settings = result.settings
    if name := settings.get("model_name"):
        return ("named", name), str(name), False
    network = settings.get("model") or settings.get("detector") or {}
    if network.get("sha256"):
        return (network["sha256"], network.get("preprocessing")), str(network["name"]), True
    return ("source", source), source, False


def _row_names(loaded: Sequence[tuple[str, Result]]) -> list[str]:
    """Different models never share a row, though their files may share a name."""
    models = [_model_of(*one) for one in loaded]
    names = {key: name for key, name, _ in models}
    paths = {key: name for key, name, is_file in models if is_file}
    distinct = list(dict.fromkeys(paths.values()))
    short = dict(zip(distinct, distinct_names(distinct), strict=True))
    names |= {key: short[path] for key, path in paths.items()}
    sources = {key: source for (key, _, _), (source, _) in reversed(list(zip(models, loaded, strict=True)))}
    for extra in (sources.__getitem__, lambda key: list(sources)[::-1].index(key) + 1):
        uses = Counter(names.values())
        names = {key: f"{name} ({extra(key)})" if uses[name] > 1 else name for key, name in names.items()}
    return [names[key] for key, _, _ in models]


def _same_benchmark(first: Result, second: Result) -> bool:
    if first.protocol != second.protocol or listed_apart(first, second):
        return False
    is_known = shared_parts(first.data, second.data) or dataset_of(first) == dataset_of(second)
    return bool(is_known) and not declaration_of(first).differing_data(first, second)


def _by_benchmark(placed: Sequence[_Placed]) -> list[list[_Placed]]:
    groups: list[list[_Placed]] = []
    for one in placed:
        fitting = [group for group in groups if all(_same_benchmark(other.result, one.result) for other in group)]
        titled = [group for group in fitting if dataset_of(group[0].result) == dataset_of(one.result)]
        if fitting:
            (titled or fitting)[0].append(one)
        else:
            groups.append([one])
    return groups


def _by_row(group: Sequence[_Placed]) -> dict[str, Result]:
    """Where a model has different results on one benchmark, as in an ablation, each gets a row."""
    rows: dict[str, Result] = {}
    for row in dict.fromkeys(one.row for one in group):
        own = list({repr(one.result.metrics): one for one in group if one.row == row}.values())
        variants = [declaration_of(one.result).variant(one.result) for one in own]
        options = ([""] * len(own), variants, [one.source for one in own], [f"#{at + 1}" for at in range(len(own))])
        extras = next(option for option in options if len(set(option)) == len(own))
        rows |= {f"{row}, {extra}" if extra else row: one.result for extra, one in zip(extras, own, strict=True)}
    return rows


def _board(placed: Sequence[_Placed], metrics: Sequence[str] | str) -> Leaderboard:
    if not placed:
        raise InputError("give one or more results")
    wanted = [metrics] if isinstance(metrics, str) else list(metrics)
    benchmarks: dict[str, dict[str, Result]] = {}
    notes = []
    for group in _by_benchmark(placed):
        known = (one.result for one in group if "title" in one.result.settings)
        title = dataset_of(next(known, group[0].result))
        if title in benchmarks:
            notes.append(f"The results on {title} are on different data, so each kind has its own columns.")
            title = next(name for at in range(2, len(placed) + 1) if (name := f"{title} ({at})") not in benchmarks)
        benchmarks[title] = _by_row(group)
    _refuse_unknown(wanted, [one.result for one in placed])
    columns = [
        _column(title, name, results, notes)
        for title, results in benchmarks.items()
        for name in _figures(list(results.values()), wanted)
    ]
    for title, results in benchmarks.items():
        members = list(results.values())
        notes += [f"{title}: {note}" for note in declaration_of(members[0]).comparison_notes(members)]
    places = {one.row: at for at, one in reversed(list(enumerate(placed)))}
    rows = list(dict.fromkeys(row for results in benchmarks.values() for row in results))
    rows.sort(key=lambda row: min(at for name, at in places.items() if row == name or row.startswith(f"{name}, ")))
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
    return [Column("Mean", metric, entries)] if any(len(family) > 1 for family in families) else []


def _mean(columns: Sequence[Column], row: str) -> Entry:
    values: dict[str, list[float]] = {}
    for column in columns:
        values.setdefault(column.benchmark, []).append(column.entries[row].value)
    return Entry(fmean(map(fmean, values.values())), all(one.entries[row].resolved for one in columns))


def _facts(results: Sequence[Result]) -> dict[str, float]:
    known = {name: [one.model_facts[name] for one in results if name in one.model_facts] for name in FACTS}
    return {name: median(values) if len(set(values)) > 1 else values[0] for name, values in known.items() if values}
