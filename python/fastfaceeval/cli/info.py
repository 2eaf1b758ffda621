"""The info command."""

import json
import sys
from argparse import Namespace

import numpy as np

from .. import _core
from ..context import cpu_context
from ..engine.options import Options, option
from ..errors import DeviceError
from ..metrics.devices import gpu_name
from ..version import __version__
from .delivery import STANDARD_OUTPUT, deliver_json
from .flags import Command, read_flags


class InfoFlags(Options):
    """Shows the version, the instruction set, the threads and the GPU."""

    json: str | None = option("Write them as JSON; - is standard output.", default=None, metavar="FILE")


def run(arguments: Namespace) -> None:
    try:
        gpu = gpu_name(0)
    except DeviceError as error:
        gpu = f"none ({error})"
    facts = {
        "version": __version__,
        "instruction_set": _core.instruction_set(),
        "instruction_sets": _core.instruction_sets(),
        "threads": cpu_context().threads,
        "gpu": gpu,
        "python": sys.version.split()[0],
        "numpy": np.__version__,
    }
    destination = read_flags(InfoFlags, arguments).json
    if destination != STANDARD_OUTPUT:
        for name, value in facts.items():
            print(f"{name.replace('_', ' '):18}{', '.join(value) if isinstance(value, list) else value}")
    if destination:
        deliver_json(json.dumps(facts) + "\n", destination)


COMMAND = Command.of(InfoFlags, "--json -", run)
