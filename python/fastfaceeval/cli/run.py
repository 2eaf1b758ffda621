"""The run command."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from ..engine.model_options import RecogniserFlags
from ..engine.options import Options, option
from ..engine.outputs import Outputs
from ..errors import InputError
from ..report.leaderboard_files import as_json_list
from ..workflows.suite.run import describe_suite, run_suite
from .delivery import MACHINE_OPTIONS, STANDARD_OUTPUT, ReportFlags, deliver_json
from .flags import SHARED_HEADING, Command, read_flags, values_of
from .progress import progress_bar


class RunFlags(Options):
    """Evaluates each model on each benchmark, and writes one table and page. Finished cells are not run again."""

    suite: Path | None = option("A TOML file of models and benchmarks.", default=None, flags=["suite"])
    model: Sequence[str] = option("A model; give it once for each.", default=(), repeated=True)
    detector: Sequence[str] = option(
        "With --model, it aligns the benchmarks that have photos. Without, each detector is itself evaluated.",
        default=(),
        repeated=True,
        metavar="FILE",
    )
    data: Path | None = option("The folder under which the benchmarks are found.", default=None, metavar="DIR")
    benchmark: Sequence[str] = option(
        "Run only this one; give it once for each.", default=(), repeated=True, metavar="NAME"
    )
    flip: bool = option("Use the embeddings of the mirrored images.", default=True)
    out: Path = option("The folder for the cells, the tables and the page.", metavar="DIR")


_LOADING = {name: one for name, one in RecogniserFlags.options.items() if name != "detector"}
_REPORT = {name: one for name, one in ReportFlags.options.items() if name not in ("out", "thumbnails")}


def run(arguments: Namespace) -> None:
    flags = read_flags(RunFlags, arguments)
    report = ReportFlags(**values_of(_REPORT, arguments))
    options = {name: value for name, value in values_of(_LOADING, arguments).items() if value is not None}
    if not flags.flip:
        options["flip"] = False
    if flags.model and len(flags.detector) > 1:
        raise InputError("beside --model, one --detector aligns the photos. To evaluate both kinds, use a TOML file")
    if flags.model and flags.detector:
        options["detector"] = flags.detector[0]
    detectors = () if flags.model else flags.detector
    suite = describe_suite(flags.suite, flags.model, detectors, flags.data, flags.benchmark, report.require, options)

    def claim_json(outputs: Outputs) -> None:
        if report.json not in (None, STANDARD_OUTPUT):
            outputs.claim(report.json)

    machine = values_of(MACHINE_OPTIONS, arguments)
    with progress_bar(report.quiet) as progress:
        outcome = run_suite(
            suite, flags.out, machine["device"], machine["threads"], progress, report.announce, report.quiet, claim_json
        )
    if outcome.board:
        report.show(outcome.board.format(report.format))
        if report.json:
            deliver_json(as_json_list(list(outcome.results.values())), report.json)
        report.announce(f"The page is {flags.out / 'report.html'}, with the tables beside it")
    outcome.enforce()


COMMAND = Command(
    RunFlags.__doc__ or "",
    "--model model.onnx --model model_int8.onnx --data benchmarks --out results",
    {
        "": RunFlags.options.values(),
        "running every model": _LOADING.values(),
        SHARED_HEADING: [*MACHINE_OPTIONS.values(), *_REPORT.values()],
    },
    run,
)
