"""The exceptions that the library raises on purpose, and the wording that their messages share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

# Not a context variable, since worker threads write messages too.
_commands_running = 0
_suite_files_checked = 0


class InputError(ValueError):
    """A file, array or option cannot give a right answer. The message names the cause."""


class DeviceError(RuntimeError):
    """The GPU cannot be used. The message gives CUDA's own reason."""


class DeviceMemoryError(DeviceError, MemoryError):
    """The GPU is out of memory. It stays usable for smaller work."""


class DeclarationError(TypeError):
    """A protocol is declared wrongly, or does not do what it declares. The message says how to mend it."""


class RequirementFailed(Exception):
    """A result does not meet a gate. Each argument is a line that says how."""


def printable(text: str) -> str:
    """Returns the text without control characters, which a terminal would obey."""
    return text if text.isprintable() else "".join(char if char.isprintable() else "?" for char in text)


@contextmanager
def naming_flags() -> Iterator[None]:
    """Inside the block, messages name options as the command line spells them."""
    global _commands_running
    _commands_running += 1
    try:
        yield
    finally:
        _commands_running -= 1


@contextmanager
def naming_keys() -> Iterator[None]:
    """Inside the block, messages name options as a suite's TOML file spells them."""
    global _suite_files_checked
    _suite_files_checked += 1
    try:
        yield
    finally:
        _suite_files_checked -= 1


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def spell(name: str, *values: object, of: str = "") -> str:
    """Returns an option as this caller would write it: `--missing skip` in a command, `missing="skip"` in Python.

    Several values are alternatives, and `...` stands for any. `of` is the class that takes it in Python.
    """
    if _commands_running and not _suite_files_checked:
        if values and isinstance(values[0], bool):
            return flag_of(name if values[0] else f"no_{name}")
        return f"{flag_of(name)} {' or '.join(str(value) for value in values if value is not ...)}".rstrip()
    literals = ["..." if value is ... else f'"{value}"' if isinstance(value, str) else str(value) for value in values]
    if _suite_files_checked:
        return f"{name} = {' or '.join(literals).replace('True', 'true').replace('False', 'false')}" if values else name
    argument = f"{name}={' or '.join(literals)}" if values else name
    return f"{of}({argument})" if of else argument


def spell_together(of: str, **options: object) -> str:
    """Returns several options of a class as this caller would write them."""
    spelt = [spell(name, _as_words(value) if _commands_running else value) for name, value in options.items()]
    return " ".join(spelt) if _commands_running else f"{of}({', '.join(spelt)})"


def _as_words(value: object) -> str:
    values = value if isinstance(value, tuple) else [value]
    return " ".join(f"{one:g}" if isinstance(one, float) else str(one) for one in values)


def missing_advice() -> str:
    return f"use {spell('missing', 'reject', 'skip')}"


def check_choice(name: str, value: object, choices: Sequence[object]) -> None:
    if value not in choices:
        raise InputError(f"{spell(name)} must be one of {', '.join(map(str, choices))}, not {value!r}")


def first_few(items: Sequence[str], most: int = 5) -> str:
    """Returns a list for a message, which ends in dots if there are more."""
    return ", ".join([*items[:most], "..."] if len(items) > most else items)
