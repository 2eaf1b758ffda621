"""The reference command, which writes a protocol's page from its declaration."""

from argparse import Namespace
from collections.abc import Iterable, Sequence

from .. import registry
from ..engine.functions import description_of
from ..engine.metric import Metric
from ..engine.options import Option, Options, option
from ..engine.protocol import Protocol
from ..errors import InputError
from ..report.tables import markdown_text
from .delivery import ReportFlags
from .evaluate import more_flags, protocol_named
from .flags import Command, default_text, flags_of, read_flags


class ReferenceFlags(Options):
    """Prints the options and metrics of a protocol as Markdown."""

    command: str | None = option(
        "The protocol's command. Without it, the page lists the protocols and the options that they share.",
        default=None,
        flags=["command"],
    )


def run(arguments: Namespace) -> None:
    command = read_flags(ReferenceFlags, arguments).command
    if command is None:
        print(index_page(), end="")
        return
    names = registry.COMMANDS | {name: name for name in registry.outside()}
    if command not in names:
        raise InputError(f"{command!r} is no protocol; choose one of {', '.join(names)}")
    print(protocol_page(command, protocol_named(names[command])), end="")


def index_page() -> str:
    rows = [
        [f"[{entry.command}]({entry.command}.md)", f"`ffe.{entry.function}`", entry.summary]
        for entry in registry.BUILT_IN
    ]
    blocks = [
        "# Reference",
        "`fastfaceeval reference` writes these pages from the protocols' declarations.",
        _table(["Command", "Function", "Does"], rows),
        "## Options of every protocol",
        _options(Protocol.options.values()),
        "## Flags of every command that gives results",
        _options(ReportFlags.options.values(), in_python=False),
    ]
    protocols = [protocol_named(entry.name) for entry in registry.BUILT_IN]
    for heading, flags in {heading: flags for one in protocols for heading, flags in more_flags(one).items()}.items():
        blocks += [f"## Flags for {heading}", _options(flags.options.values(), in_python=False)]
    return "\n\n".join(blocks) + "\n"


def protocol_page(command: str, protocol: type[Protocol]) -> str:
    blocks = [f"# {command}", markdown_text(" ".join(description_of(protocol).split()))]
    if protocol.example:
        blocks.append(f"```sh\nfastfaceeval {command} {protocol.example}\n```")
    own = [one for name, one in protocol.options.items() if Protocol.options.get(name) is not one]
    blocks += ["## Options", _options(own)]
    if protocol.command_options.options:
        blocks.append(_options(protocol.command_options.options.values(), in_python=False))
    shared = "[the options of every protocol](README.md#options-of-every-protocol)"
    more = (
        f"[the flags for {heading}](README.md#flags-for-{heading.replace(' ', '-')})"
        for heading in more_flags(protocol)
    )
    blocks.append(f"It also takes {', and '.join([shared, *more])}.")
    if protocol.metrics:
        blocks += ["## Metrics", _table(["Name", "Is", "Unit", "Better", "Headline"], map(_metric, protocol.metrics))]
    if protocol.plots:
        rows = [[f"`{plot.name}`", markdown_text(plot.caption)] for plot in protocol.plots]
        blocks += ["## Plots", _table(["Name", "Shows"], rows)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cell.replace('|', '&#124;') for cell in row)} |" for row in (heads, *rows)]
    return "\n".join([lines[0], "|---" * len(heads) + "|", *lines[1:]])


def _options(options: Iterable[Option], in_python: bool = True) -> str:
    rows = []
    for one in options:
        flags = "" if one.flags is None else ", ".join(f"`{flag}`" for flag in flags_of(one))
        choices = f" One of {', '.join(map(str, one.choices))}." if one.choices else ""
        default = str(one.default) if isinstance(one.default, bool) and in_python else default_text(one)
        row = [flags, "required" if one.required else default, markdown_text(one.help + choices)]
        rows.append([f"`{one.name}`", *row] if in_python else row)
    heads = ["Flag", "Default", "Meaning"]
    return _table(["Argument", *heads] if in_python else heads, rows)


def _metric(metric: Metric) -> list[str]:
    title = markdown_text(metric.title)
    return [f"`{metric.plain_name}`", title, metric.unit, metric.better or "", "yes" if metric.headline else ""]


COMMAND = Command.of(ReferenceFlags, "pairs", run)
