"""The merge command."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from ..engine.options import Options, option
from ..errors import InputError
from ..workflows.embed import OUTPUT_HELP, require_file, write_embeddings
from ..workflows.merge import merge_parts
from .delivery import MACHINE_OPTIONS, Delivery, ReportFlags
from .flags import Command, read_flags


class MergeFlags(Options):
    """Joins the parts that --shard wrote into exactly the single run's result."""

    parts: Sequence[Path] = option("A part's file, or a folder of them.", flags=["parts"], metavar="PART")
    save_embeddings: Path | None = option(OUTPUT_HELP, default=None, flags=["-o"])


def run(arguments: Namespace) -> None:
    flags = read_flags(MergeFlags, arguments)
    report = read_flags(ReportFlags, arguments)
    delivery = Delivery(report, [part for part in flags.parts if not part.is_dir()])
    if flags.save_embeddings:
        delivery.outputs.claim(flags.save_embeddings)
    result = merge_parts(flags.parts, analyse=True if report.require else report.analyse())
    if result.embeddings is not None:
        delivery.outputs.check_again()
        write_embeddings(result, require_file(flags.save_embeddings))
    elif flags.save_embeddings:
        raise InputError("-o is for the parts of `embed`, and these hold no embeddings")
    delivery.deliver([result])


COMMAND = Command.of(MergeFlags, "parts --out report", run, MACHINE_OPTIONS, ReportFlags.options)
