"""The compare command."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from ..engine.options import Options, option
from ..engine.protocol import Protocol
from ..errors import InputError
from ..workflows.compare import compare
from .delivery import MACHINE_OPTIONS, Delivery, ReportFlags
from .flags import Command, read_flags, values_of


class CompareFlags(Options):
    """Sets results on the same data side by side, and says whether one really beats another."""

    results: Sequence[Path] = option(
        "An --out folder, a JSON result or a score file. The first is the baseline.",
        flags=["results"],
        metavar="RESULT",
    )
    names: Sequence[str] | None = option("A name for each; by default, from its path.", default=None, metavar="NAME")
    labels: Path | None = option(
        "For InsightFace's score files: the IJBB or IJBC folder, or its pair list.", default=None, metavar="PATH"
    )
    distance: bool = option("In the score files, lower means more alike.", default=False)


_SHARED = {"columns": Protocol.options["columns"], **MACHINE_OPTIONS}


def run(arguments: Namespace) -> None:
    flags = read_flags(CompareFlags, arguments)
    paths = flags.results
    if flags.names and not len(set(flags.names)) == len(flags.names) == len(paths):
        raise InputError(f"--names needs {len(paths)} different names, one for each result")
    files = [path / "result.json" if path.is_dir() else path for path in paths]
    delivery = Delivery(read_flags(ReportFlags, arguments), [*files, flags.labels])
    sources = dict(zip(flags.names, paths, strict=True)) if flags.names else paths
    delivery.deliver(compare(sources, labels=flags.labels, distance=flags.distance, **values_of(_SHARED, arguments)))


COMMAND = Command.of(
    CompareFlags, "float32 int8 --require 'accuracy_difference_low>=-0.002'", run, _SHARED, ReportFlags.options
)
