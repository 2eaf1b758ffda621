"""The table command."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from ..engine.options import Options, option
from ..engine.outputs import Outputs
from ..errors import InputError
from ..report.leaderboard_files import board_files, write_board
from ..workflows.table import named_table, table
from .delivery import ReportFlags
from .flags import Command, read_flags, values_of


class TableFlags(Options):
    """Prints saved results as one table, with a row for each model and the headline figures of each benchmark."""

    results: Sequence[Path] = option(
        "An --out folder, a JSON result, or a folder that holds several.", flags=["results"], metavar="RESULT"
    )
    metric: Sequence[str] = option(
        "Show this figure in place of the headline ones; give it once for each.",
        default=(),
        repeated=True,
        metavar="NAME",
    )
    names: Sequence[str] | None = option(
        "The row of each RESULT; equal names share one. By default, the model that it records, or else its path.",
        default=None,
        metavar="NAME",
    )
    out: Path | None = option("Write the table in every format, and the page with plots.", default=None, metavar="DIR")


_REPORT = {name: ReportFlags.options[name] for name in ("format", "quiet")}


def run(arguments: Namespace) -> None:
    flags = read_flags(TableFlags, arguments)
    report = ReportFlags(**values_of(_REPORT, arguments))
    if flags.names and len(flags.names) != len(flags.results):
        raise InputError(f"--names needs {len(flags.results)} names, one for each result")
    metrics = [name.strip() for names in flags.metric for name in names.split(",")]
    if flags.names:
        board = named_table(zip(flags.names, flags.results, strict=True), metrics)
    else:
        board = table(flags.results, metrics=metrics)
    files = board_files(Outputs([]), flags.out) if flags.out else None
    report.show(board.format(report.format))
    if files:
        write_board(files, board, board.named_results())
        report.announce(f"The page is {files.folder / 'report.html'}, with the tables beside it")


COMMAND = Command.of(TableFlags, "float32 int8 --format latex", run, _REPORT)
