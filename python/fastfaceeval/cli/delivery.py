"""Where a command's results go."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..engine.declaration import Declaration
from ..engine.options import Options, option
from ..engine.outputs import Outputs
from ..engine.protocol import Protocol
from ..errors import InputError, printable
from ..io.files import atomic_output
from ..report.files import fill_report, report_files, to_json
from ..report.summary import FORMATS, formatted
from ..report.text import render
from ..result import Result
from ..workflows.gates import Requirement, enforce

STANDARD_OUTPUT = "-"
MACHINE_OPTIONS = {name: Protocol.options[name] for name in ("device", "threads")}


class ReportFlags(Options):
    """The flags of every command that gives results."""

    json: str | None = option(
        "Write the result as JSON. With -, standard output holds nothing else.", default=None, metavar="FILE"
    )
    out: Path | None = option(
        "Write report.html, result.json, figures, curves and tables.", default=None, metavar="DIR"
    )
    thumbnails: Path | None = option(
        "Show the worst pairs' faces in the report, from this folder or .bin file.", default=None, metavar="IMAGES"
    )
    format: str = option("The form of the printed table.", default="text", choices=FORMATS)
    require: Sequence[str] = option(
        "A condition such as 'tar_at_far_1e-4>=0.95'. The exit status is 1 unless all hold.",
        default=(),
        metavar="TEST",
        repeated=True,
    )
    details: bool = option("Print every table, with intervals however large the run is.", default=False)
    quiet: bool = option("Print no table and no progress bar.", default=False)

    def analyse(self, declaration: type[Declaration] | None = None) -> bool | None:
        """A report gets everything. JSON and tables get intervals where they cost little."""
        gated = [one.metric_in(declaration.catalogue) for one in self.requirements] if declaration else []
        if self.out or self.details or any(metric and metric.analysed for metric in gated):
            return True
        shows_intervals = declaration and declaration.has_brief() and not self.quiet
        return None if self.json or self.format != "text" or shows_intervals else False

    @property
    def requirements(self) -> list[Requirement]:
        return list(map(Requirement.parse, self.require))

    def announce(self, text: str) -> None:
        if not self.quiet:
            print(printable(text), file=sys.stderr)

    def show(self, text: str) -> None:
        stream = sys.stderr if self.json == STANDARD_OUTPUT else sys.stdout
        if not self.quiet:
            print(text.encode(stream.encoding, "replace").decode(stream.encoding), file=stream)


class Delivery:
    """Checks a command's outputs before any work, and writes them after it. It claims any others in `outputs`."""

    def __init__(self, flags: ReportFlags, inputs: Iterable[object] = ()) -> None:
        if flags.thumbnails and not (flags.out and flags.thumbnails.exists()):
            raise InputError("--thumbnails needs --out, and a folder of images or a .bin file that exists")
        self._flags = flags
        self._requirements = flags.requirements
        self.outputs = Outputs([*inputs, flags.thumbnails])
        if flags.json not in (None, STANDARD_OUTPUT):
            self.outputs.claim(flags.json)
        self._report = report_files(self.outputs, flags.out) if flags.out else None

    def deliver(self, results: Sequence[Result]) -> None:
        flags = self._flags
        self.outputs.check_again()
        # The table comes first, so that a full disk does not cost the figures.
        flags.show(render(results, flags.details) if flags.format == "text" else formatted(results, flags.format))
        if flags.json:
            deliver_json(to_json(results), flags.json)
        if self._report:
            paths = fill_report(self._report, results, (), flags.thumbnails)
            flags.announce(f"Wrote {self._report.folder / 'report.html'} and {len(paths) - 1} more files beside it")
        enforce(self._requirements, results)


def deliver_json(text: str, destination: str) -> None:
    if destination == STANDARD_OUTPUT:
        sys.stdout.write(text)
        return
    with atomic_output(destination) as file:
        file.write(text.encode())
