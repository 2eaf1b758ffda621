"""The fastfaceeval command."""

import os
import sys
from collections.abc import Sequence

from ..errors import DeviceError, InputError
from ..report.text import printable
from .arguments import build_parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    try:
        arguments.run(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("fastfaceeval: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again at exit
        return 141
    except (InputError, DeviceError, OSError, MemoryError) as error:
        cause = f"out of memory: {error}" if type(error) is MemoryError else str(error)
        print(f"fastfaceeval: error: {printable(cause)}", file=sys.stderr)
        return 2
    return 0
