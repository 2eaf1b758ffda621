"""Turns declared options into flags, and a parsed command line back into their values."""

import argparse
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar, get_args, get_origin

from ..engine.options import REQUIRED, Option, Options, alternatives
from ..errors import DeclarationError, flag_of

Flags = TypeVar("Flags", bound=Options)
SHARED_HEADING = "options of every evaluation"
_METAVARS: dict[object, str] = {int: "N", float: "X", Path: "FILE"}


class Command(NamedTuple):
    """`groups` holds its options under their headings in the help; those of the first have none."""

    description: str
    example: str
    groups: Mapping[str, Iterable[Option]]
    run: Callable[[argparse.Namespace], None]

    @classmethod
    def of(
        cls,
        flags: type[Options],
        example: str,
        run: Callable[[argparse.Namespace], None],
        *shared: Mapping[str, Option],
    ) -> "Command":
        """Returns a tool's command. The docstring of its own flags describes it."""
        groups = {
            "": [*flags.options.values()],
            SHARED_HEADING: [one for options in shared for one in options.values()],
        }
        return cls(flags.__doc__ or "", example, groups, run)

    def parser(self, name: str) -> argparse.ArgumentParser:
        parser = argparse.ArgumentParser(
            prog=f"fastfaceeval {name}",
            description=self.description.replace("%(", "%%("),
            epilog=f"example:\n  fastfaceeval {name} {self.example}" if self.example else None,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        for heading, options in self.groups.items():
            group = parser.add_argument_group(heading) if heading else parser
            for one in options:
                try:
                    if one.flags is not None:
                        group.add_argument(*flags_of(one), **_keywords(one))
                except argparse.ArgumentError:
                    raise DeclarationError(f"{name}: the command has {flags_of(one)[0]} already; use `flags`") from None
        return parser

    def parse(self, name: str, words: Sequence[str]) -> Callable[[], None]:
        return partial(self.run, self.parser(name).parse_args(words))


class _Once(argparse.Action):
    """argparse would keep the last value of a repeated flag, and drop the others in silence."""

    def __call__(
        self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, values: Any, flag: str | None = None
    ) -> None:
        seen = vars(namespace).setdefault("flags given", set())
        if self.dest in seen and getattr(namespace, self.dest) != values:
            advice = "List its values after one flag" if self.nargs == "+" else "It takes one value"
            if self.dest in ("--model", "--detector"):
                advice += "; `fastfaceeval run` evaluates several"
            parser.error(f"{flag} is given more than once. {advice}")
        seen.add(self.dest)
        setattr(namespace, self.dest, values)


def flags_of(declared: Option) -> Sequence[str]:
    return declared.flags or [flag_of(f"no_{declared.name}" if _is_on_by_default(declared) else declared.name)]


def values_of(options: Mapping[str, Option], arguments: argparse.Namespace) -> dict[str, Any]:
    values = {}
    for name, declared in options.items():
        if declared.flags is not None:
            value = getattr(arguments, flags_of(declared)[0])
            values[name] = not value if _is_on_by_default(declared) else value
    return values


def read_flags(flags: type[Flags], arguments: argparse.Namespace) -> Flags:
    return flags(**values_of(flags.options, arguments))


def _is_on_by_default(declared: Option) -> bool:
    return declared.annotation is bool and declared.default is True


def _is_positional(declared: Option) -> bool:
    return not flags_of(declared)[0].startswith("-")


def _keywords(declared: Option) -> dict[str, Any]:
    """Returns what argparse needs to know of an option."""
    default = None if declared.default is REQUIRED else declared.default
    keywords: dict[str, Any] = {"help": _help(declared).replace("%", "%%"), "default": default}
    if not _is_positional(declared):
        # Values are kept under their flags, since options of two groups may share a name.
        keywords |= {"dest": flags_of(declared)[0], "required": declared.required}
    if _is_on_by_default(declared):
        return keywords | {"action": "store_true", "default": False}
    if declared.annotation is bool or declared.kinds == (Literal[True],):
        return keywords | {"action": "store_true"}
    if declared.kinds == (bool,):
        return keywords | {"action": argparse.BooleanOptionalAction}
    keywords |= _value_keywords(declared)
    if declared.repeated and not _is_positional(declared):
        keywords |= {"action": "append", "nargs": None, "default": None if default is None else list(default)}
    elif declared.repeated:
        keywords["nargs"] = "+"
    elif _is_positional(declared) and not declared.required:
        keywords["nargs"] = "?"
    elif not _is_positional(declared):
        keywords["action"] = _Once
    return keywords


def _value_keywords(declared: Option) -> dict[str, Any]:
    keywords: dict[str, Any] = {}
    if declared.is_rates:
        return {"type": float, "nargs": "+", "metavar": declared.metavar or "RATE"}
    kinds = declared.kinds
    if declared.is_list:
        members = get_args(kinds[0])
        keywords["nargs"] = len(members) if get_origin(kinds[0]) is tuple and ... not in members else "+"
        kinds = alternatives(members[0])
    parse = keywords["type"] = declared.parse or _parser_for(declared, kinds)
    if declared.choices:
        return keywords | {"choices": declared.choices}
    usual = "DIR" if declared.role == "output folder" else _METAVARS.get(parse)
    if usual is None or _is_positional(declared):
        usual = declared.name.upper()
    return keywords | {"metavar": declared.metavar or usual}


def _parser_for(declared: Option, kinds: tuple[Any, ...]) -> Callable[[str], object]:
    if declared.is_input or declared.is_output:
        return Path
    if str in kinds:
        return _number_or_text if int in kinds else str
    for kind in (float, int, Path):
        if kind in kinds:
            return kind
    raise DeclarationError(f"the option {declared.name} needs `parse`, to read its {declared.annotation} from text")


def _number_or_text(text: str) -> int | str:
    return int(text) if text.removeprefix("-").isdecimal() and len(text) < 20 else text


def _help(declared: Option) -> str:
    text = declared.help.partition(" In Python")[0]
    if _is_on_by_default(declared):
        return f"Do not {text[0].lower()}{text[1:]}"
    default = default_text(declared)
    return f"{text} (default: {default})" if default else text


def default_text(declared: Option) -> str:
    """Returns the default as a command line would give it, or nothing if it is a switch or there is none."""
    default = declared.default
    if default is REQUIRED or default is None or isinstance(default, bool):
        return ""
    values = default if isinstance(default, tuple | list) else [default]
    return " ".join(f"{value:g}" if isinstance(value, float) else str(value) for value in values)
