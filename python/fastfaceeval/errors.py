"""The exceptions that the library raises on purpose."""

from collections.abc import Sequence


class InputError(ValueError):
    """A file, array or option cannot give a right answer. The message names the cause."""


class DeviceError(RuntimeError):
    """The GPU cannot be used. The message gives CUDA's own reason."""


class DeviceMemoryError(DeviceError, MemoryError):
    """The GPU is out of memory. It stays usable for smaller work."""


def check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def first_few(items: Sequence[str], most: int = 5) -> str:
    """Returns a list for a message, which ends in dots if there are more."""
    return ", ".join([*items[:most], "..."] if len(items) > most else items)
