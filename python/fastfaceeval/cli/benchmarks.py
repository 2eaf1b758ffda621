"""The benchmarks command."""

import json
import os
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from ..catalogue import BENCHMARKS, Benchmark, Layout
from ..engine.options import Options, option
from ..engine.outputs import Outputs
from ..errors import printable
from ..result import as_json
from ..workflows.discovery import Found, find_benchmarks
from .delivery import STANDARD_OUTPUT, ReportFlags, deliver_json
from .flags import Command, read_flags


class BenchmarksFlags(Options):
    """Lists the benchmarks that `run` finds by itself, with their files, headline metrics, papers and sources."""

    data: Path | None = option("Say which are under this folder, and what they lack.", default=None, metavar="DIR")
    json: str | None = option("Write the list as JSON; - is standard output.", default=None, metavar="FILE")


def run(arguments: Namespace) -> None:
    flags = read_flags(BenchmarksFlags, arguments)
    if flags.json not in (None, STANDARD_OUTPUT):
        Outputs([]).claim(flags.json)
    if flags.data is None:
        text = "\n\n".join(map(_entry, BENCHMARKS))
        records = list(map(_record, BENCHMARKS))
    else:
        found = find_benchmarks(flags.data)
        text = _findings(found)
        records = [_record(one.benchmark) | {"files": one.files, "missing": [*one.missing.values()]} for one in found]
    ReportFlags(json=flags.json).show(text)
    if flags.json:
        deliver_json(json.dumps(as_json(records)) + "\n", flags.json)


def _record(benchmark: Benchmark) -> dict[str, object]:
    return benchmark._asdict() | {"layouts": [layout._asdict() for layout in benchmark.layouts]}


def _file(pattern: str) -> str:
    if pattern.endswith("/.."):
        return f"the folder of {pattern.removesuffix('/..')}"
    return pattern.removeprefix("{root}/")


def _layout(layout: Layout) -> str:
    first, *others = (" or ".join(map(_file, names)) for names in layout.files.values())
    inside = f" (with {', '.join(layout.needs)})" if layout.needs else ""
    return "; ".join([first + inside, *others])


def _entry(benchmark: Benchmark) -> str:
    lines = [("protocol", benchmark.protocol), ("headline", ", ".join(benchmark.headline))]
    lines += [("or" if at else "files", _layout(layout)) for at, layout in enumerate(benchmark.layouts)]
    lines += [("paper", benchmark.paper), ("source", benchmark.source)]
    return "\n".join([f"{benchmark.name}: {benchmark.title}", *(f"  {key:10}{value}" for key, value in lines)])


def _findings(found: Sequence[Found]) -> str:
    width = max((len(one.benchmark.name) for one in found), default=0)
    lines = []
    for one in found:
        files = ", ".join(map(os.fspath, one.files.values()))
        lacks = f"; it lacks {', '.join(one.missing.values())}" if one.missing else ""
        lines.append(
            printable(f"{one.benchmark.name:{width}}  {'incomplete' if lacks else 'found':10}  {files}{lacks}")
        )
    present = {one.benchmark.name for one in found}
    if absent := [one.name for one in BENCHMARKS if one.name not in present]:
        lines.append(f"Not found: {', '.join(absent)}")
    return "\n".join(lines)


COMMAND = Command.of(BenchmarksFlags, "--data benchmarks", run)
