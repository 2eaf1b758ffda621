"""fastfaceeval info --json -"""

import json
import sys
from argparse import ArgumentParser, Namespace

import numpy as np

from .. import _core
from ..context import cpu_context
from ..errors import DeviceError
from ..metrics.devices import gpu_name
from ..version import __version__
from .options import add_json
from .outputs import deliver_json


def add_arguments(parser: ArgumentParser) -> None:
    add_json(parser)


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
    if arguments.json != "-":
        for name, value in facts.items():
            print(f"{name.replace('_', ' '):18}{', '.join(value) if isinstance(value, list) else value}")
    if arguments.json:
        deliver_json(json.dumps(facts) + "\n", arguments.json)
