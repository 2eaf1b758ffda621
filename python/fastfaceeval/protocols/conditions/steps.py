"""The conditions, and the steps of each that a run takes."""

from collections.abc import Sequence
from typing import NamedTuple

from ...errors import InputError, spell

MOST_STEPS = 200


class Condition(NamedTuple):
    """`usual` are the default steps, from mild to severe. `clean` is the step that would change nothing, if any."""

    title: str
    unit: str
    usual: tuple[float, ...]
    limits: tuple[float, float]
    is_whole: bool = False
    falls: bool = False  # lower steps are worse
    clean: float | None = None


CONDITIONS = {
    "resolution": Condition("Resolution", "pixels wide", (56, 28, 20, 14), (1, 1024), is_whole=True, falls=True),
    "blur": Condition("Blur", "sigma in pixels", (1, 2, 3, 4), (0, 56)),
    "jpeg": Condition("JPEG", "quality", (40, 20, 10, 5), (1, 100), is_whole=True, falls=True),
    "noise": Condition("Noise", "sigma in levels", (10, 20, 30, 40), (0, 255)),
    "brightness": Condition("Brightness", "% of the original", (10, 25, 200, 400), (1, 10_000), clean=100),
    "mask": Condition("Covered lower face", "% of the height", (20, 30, 40, 50), (0, 99)),
    "eyes": Condition("Covered eyes", "% of the height", (10, 15, 20, 30), (0, 99)),
    "misalignment": Condition("Misalignment", "% shift, and degrees", (3, 6, 9, 12), (0, 50)),
}


class Step(NamedTuple):
    condition: str
    amount: float


def parse_steps(entries: Sequence[str]) -> list[Step]:
    """Each entry is a condition, for its usual steps, or has its own as in `jpeg=30,10`."""
    amounts: dict[str, set[float]] = {}
    for entry in entries.split() if isinstance(entries, str) else entries:
        name, has_steps, listed = (part.strip() for part in str(entry).lower().partition("="))
        if name not in CONDITIONS:
            raise InputError(
                f"{spell('conditions')}: {name!r:.100} is none of {', '.join(CONDITIONS)}. "
                "Name each by itself, with any steps as in jpeg=30,10"
            )
        found = [_amount(name, text) for text in listed.split(",")] if has_steps else CONDITIONS[name].usual
        amounts.setdefault(name, set()).update(map(float, found))
    steps = [Step(name, one) for name, own in amounts.items() for one in sorted(own, reverse=CONDITIONS[name].falls)]
    if not 1 <= len(steps) <= MOST_STEPS:
        raise InputError(f"{spell('conditions')} must give 1 to {MOST_STEPS} steps, not {len(steps)}")
    return steps


def _amount(name: str, text: str) -> float:
    """Keeps the digits that a figure's name has, so that no two steps share one."""
    condition = CONDITIONS[name]
    low, high = condition.limits
    try:
        amount = float(f"{float(text):g}") + 0.0
    except ValueError:
        amount = low - 1
    if not low <= amount <= high or (condition.is_whole and not amount.is_integer()):
        raise InputError(
            f"{spell('conditions')}: a step of {name} ({condition.unit}) is a {'whole ' if condition.is_whole else ''}"
            f"number from {low} to {high}, not {text!r:.100}"
        )
    return amount
