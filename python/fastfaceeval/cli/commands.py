"""Finds the command that is asked for, among the protocols and the tools. Only that one is loaded."""

import argparse
import importlib
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from .. import registry
from ..errors import InputError
from ..version import __version__

if TYPE_CHECKING:
    from .flags import Command

# Each is a module of this package with a `COMMAND`.
TOOLS = {
    "run": "many models on many benchmarks, in one table",
    "benchmarks": "list the known benchmarks, or find them in a folder",
    "table": "saved results as a table of models by benchmarks",
    "demo": "evaluate a small synthetic release; needs no download",
    "compare": "results side by side, and whether one really beats another",
    "merge": "join the parts that --shard wrote",
    "cache": "show or clear the cache of embeddings",
    "reference": "print the options and metrics of protocols as Markdown",
    "info": "show the version, instruction set, threads and GPU",
}


def parse(argv: Sequence[str]) -> Callable[[], None]:
    """Returns what runs the command line."""
    parser = argparse.ArgumentParser(
        prog="fastfaceeval",
        usage="%(prog)s [--plugin FILE] COMMAND ...",
        description="Fast, exact evaluation of face models.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        add_help=False,
    )
    parser.add_argument("-h", "--help", action="store_true", help="Show this; after a command, show its options.")
    parser.add_argument("--version", action="version", version=__version__, help="Show the version.")
    parser.add_argument(
        "--plugin",
        action="append",
        default=[],
        metavar="FILE",
        help="First run this .py file, which declares a protocol.",
    )
    parser.add_argument("words", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    arguments = parser.parse_args(argv)
    for path in arguments.plugin:
        _load_plugin(path)
    if arguments.help:
        parser.epilog = "\n".join(["commands:", *(f"  {name:11} {text}" for name, text in summaries().items())])
        parser.print_help()
        parser.exit()
    command = find(arguments.words[0]) if arguments.words else None
    if command is None:
        given = f"{arguments.words[0]!r} is no command; " if arguments.words else ""
        parser.error(f"{given}choose one of {', '.join(summaries())}. Any --plugin goes before the command")
    return command.parse(arguments.words[0], arguments.words[1:])


def find(name: str) -> "Command | None":
    if name in TOOLS:
        command: Command = importlib.import_module(f".{name}", __package__).COMMAND
        return command
    if name not in registry.COMMANDS and name not in registry.outside():
        return None
    from .evaluate import command_of

    return command_of(registry.COMMANDS.get(name, name))


def summaries() -> dict[str, str]:
    found = {entry.command: entry.summary for entry in registry.BUILT_IN} | TOOLS
    for name, declaration in registry.outside().items():
        found.setdefault(name, (declaration.__doc__ or "").strip().partition("\n")[0])
    return found


def _load_plugin(path: str) -> None:
    from ..io.python_files import import_file

    if not path.endswith(".py"):
        raise InputError(f"{path}: --plugin takes a .py file")
    import_file(path)
    declared = registry.outside()
    if not declared:
        raise InputError(f'{path}: it declares no protocol with a name, as in class Mine(Protocol, name="mine")')
    if taken := declared.keys() & {*TOOLS, *registry.COMMANDS}:
        raise InputError(f"{path}: there is a command called {taken.pop()} already")
