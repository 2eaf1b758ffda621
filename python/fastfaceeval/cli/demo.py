"""The demo command."""

import tempfile
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from ..protocols.ijb.protocol import evaluate_ijb
from ..synthetic import Shape, write_release
from .delivery import MACHINE_OPTIONS, Delivery, ReportFlags
from .flags import Command, read_flags, values_of
from .progress import progress_bar

_REPORT = {**ReportFlags.options, "out": ReportFlags.options["out"]._replace(default=Path("fastfaceeval-demo"))}


def run(arguments: Namespace) -> None:
    flags = read_flags(ReportFlags, arguments)
    delivery = Delivery(flags)
    with tempfile.TemporaryDirectory() as folder, progress_bar(flags.quiet) as progress:
        release = write_release(Path(folder), Shape())
        machine = values_of(MACHINE_OPTIONS, arguments)
        result = evaluate_ijb(*release, task="both", analyse=flags.analyse(), progress=progress, **machine)
    settings = result.settings | {"dataset": "Synthetic data in IJB-C's format"}
    note = "The data is synthetic: these figures describe no real model or benchmark."
    delivery.deliver([replace(result, settings=settings, inputs={}, notes=(note,))])


COMMAND = Command(
    "Evaluates a small synthetic release in IJB-C's format, and writes its report.",
    "--out demo",
    {"": [*MACHINE_OPTIONS.values(), *_REPORT.values()]},
    run,
)
