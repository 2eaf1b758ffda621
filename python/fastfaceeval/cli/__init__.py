"""The fastfaceeval command."""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence

from ..engine.tables import printable
from ..errors import DeviceError, InputError, naming_flags
from ..io.files import noting_inputs
from ..version import __version__
from ..workflows.gates import RequirementFailed

# Each is a module with add_arguments and run, whose docstring is an example.
COMMANDS = {
    "demo": "evaluate a small synthetic release; needs no download",
    "ijb": "IJB-B or IJB-C, 1:1 and 1:N",
    "pairs": "cross-validated accuracy: LFW, CFP, AgeDB, YouTube Faces and others",
    "scores": "curves and error rates from a file of scores",
    "allpairs": "exact verification over every pair of a labelled set",
    "identify": "1:N search, closed or open set, with distractors",
    "megaface": "MegaFace challenge 1",
    "embed": "run a model on images and save the embeddings",
    "check": "find the colour order and scaling that a model needs",
    "cache": "show or clear the cache of embeddings",
    "compare": "results side by side, and whether one really beats another",
    "merge": "join the parts that --shard wrote",
    "wider": "a face detector's AP, on WIDER FACE or your own boxes",
    "info": "show the version, instruction set, threads and GPU",
}


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="fastfaceeval", description="Fast, exact evaluation of face models.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(
            name,
            help=summary,
            description=summary,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        if name in argv[:1]:  # only the command that runs is loaded
            module = importlib.import_module(f".{name}", __name__)
            module.add_arguments(command)
            command.epilog = f"example:\n  {module.__doc__}"
            command.set_defaults(run=module.run)
    return parser.parse_args(argv)


def main(argv: Sequence[str] | None = None) -> int:
    try:
        arguments = parse(sys.argv[1:] if argv is None else argv)
        with naming_flags(), noting_inputs():
            arguments.run(arguments)
        sys.stdout.flush()
    except RequirementFailed as failure:
        print("\n".join(f"fastfaceeval: {printable(line)}" for line in failure.args), file=sys.stderr)
        return 1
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
    except Exception:  # Python's own status for this would be that of a failed gate
        import traceback

        traceback.print_exc()
        print("fastfaceeval: this is a fault in fastfaceeval or in code that it ran", file=sys.stderr)
        return 3
    return 0
