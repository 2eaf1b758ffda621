"""Which column of a table, or which array of a file, plays which role.

A column is taken when the user names it, when its title says so, or when it is the only one that can play the
role. Otherwise the run stops and shows the option that settles it.
"""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from ..errors import InputError, first_few, spell
from ..result import InputRecord
from .cells import plain_title
from .files import describe, is_path

Columns: TypeAlias = str | Mapping[str, str | int]
ROLES = (
    *("name", "label", "subject", "group", "by", "folder", "embs", "embs_f", "failed", "points", "image"),
    *("score", "fold", "probe", "first", "second", "subject_a", "subject_b"),
    *("x1", "y1", "x2", "y2", "x", "y", "w", "h", "class"),
)
NO_COLUMN = "none"
_MOST_LISTED = 12


@dataclass(eq=False)
class Input:
    """A file or an object in memory, the columns that the user has named for it, and those that were taken."""

    option: str
    value: Any
    wanted: dict[str, str] = field(default_factory=dict)
    taken: dict[str, str] = field(default_factory=dict)
    used: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, value: Any, option: str) -> "Input":
        return value if isinstance(value, Input) else cls(option, value)

    @property
    def is_file(self) -> bool:
        return is_path(self.value)

    @property
    def path(self) -> Path:
        if not self.is_file:
            raise InputError(f"{self.option} must be a path, not {type(self.value).__name__}")
        return Path(self.value)

    def for_file(self, path: Path) -> "Input":
        """Returns the input of another file that belongs to this one, and shares its columns."""
        return Input(self.option, path, self.wanted, self.taken, self.used)

    def __str__(self) -> str:
        return os.fspath(self.value) if self.is_file else self.option


class Inputs:
    """The inputs of one run. `columns` is what --columns takes, or a mapping from roles to columns."""

    def __init__(self, columns: Columns | None = None, more_roles: Sequence[str] = ()) -> None:
        self._wanted = _parsed(columns, list(dict.fromkeys([*more_roles, *ROLES])))
        self._inputs: dict[str, Input] = {}

    def want(self, role: str, name: str) -> None:
        """Names one more column, before any input is read."""
        self._wanted[role] = name
        for one in list(self._inputs.values()):
            self.add(one.option, one.value)

    def add(self, option: str, value: Any) -> Input:
        general = {role: name for role, name in self._wanted.items() if "." not in role}
        own = {key.partition(".")[2]: name for key, name in self._wanted.items() if key.startswith(f"{option}.")}
        self._inputs[option] = Input(option, value, general | own)
        return self._inputs[option]

    def optional(self, option: str, value: Any) -> Input | None:
        return None if value is None else self.add(option, value)

    def get(self, option: str) -> Input | None:
        return self._inputs.get(option)

    def check_columns_used(self) -> None:
        """A misspelt title must not leave the choice to a guess."""
        for key, name in self._wanted.items():
            option, _, role = key.rpartition(".")
            if not any(role in one.used for one in self._inputs.values() if option in ("", one.option)):
                raise InputError(
                    f"{spell('columns', f'{key}={name}')}: no input has such a column or array for this role. "
                    f"The inputs are: {', '.join(self._inputs)}"
                )

    def describe(self) -> dict[str, InputRecord]:
        """Returns what a Result records of them."""
        records = {option: describe(one.value) for option, one in self._inputs.items()}
        for option, one in self._inputs.items():
            if one.taken:
                records[option]["columns"] = dict(one.taken)
        return records


def _parsed(columns: Columns | None, roles: Sequence[str]) -> dict[str, str]:
    if isinstance(columns, str):
        entries = [entry.partition("=")[::2] for entry in columns.split(",")]
    elif isinstance(columns, Mapping | None):
        entries = [(str(role), str(name)) for role, name in (columns or {}).items()]
    else:
        raise InputError(f"columns must be text or a mapping, not {type(columns).__name__}")
    wanted = {}
    for key, name in entries:
        key = key.strip().replace("-", "_")
        if key.rpartition(".")[2] not in roles or not name.strip() or key in wanted:
            raise InputError(
                f"{spell('columns')} takes ROLE=NAME once for each role, not {key}={name}. Roles: {' '.join(roles)}"
            )
        wanted[key] = name.strip()
    return wanted


class Chooser:
    """Gives out the columns of one input, each once. Arrays are like columns, but are not `numbered`."""

    def __init__(
        self,
        source: Input,
        roles: Sequence[str],
        titles: Sequence[str],
        examples: Sequence[str],
        ignored: Collection[int] = (),
        noun: str = "column",
        numbered: bool = True,
    ) -> None:
        self._input = source
        self._titles = titles
        self._plain = list(map(plain_title, titles))
        self._examples = examples
        self._noun = noun
        self._numbered = numbered
        self._named: dict[str, list[int]] = {}
        for role in roles:
            if role in source.wanted and (columns := self._look_up(source.wanted[role])) is not None:
                self._named[role] = columns
                source.used.add(role)
        reserved = {at for columns in self._named.values() for at in columns}
        self.free = [at for at in range(len(titles)) if at not in reserved and at not in ignored]

    def _find(self, name: str) -> int | None:
        if name in self._titles:
            return self._titles.index(name)
        if name.isdecimal() and self._numbered:
            return int(name) - 1 if len(name) < 9 and 1 <= int(name) <= len(self._titles) else None
        plain = plain_title(name)
        return self._plain.index(plain) if plain and self._plain.count(plain) == 1 else None

    def _look_up(self, name: str) -> list[int] | None:
        """Understands one column, `none`, several joined by +, and a range of them joined by a colon."""
        if (at := self._find(name)) is not None:
            return [at]
        if name == NO_COLUMN:
            return []
        parts = name.split(":" if ":" in name else "+")
        found = [at for part in parts if (at := self._find(part)) is not None]
        if len(found) < len(parts):
            return None
        return list(range(found[0], found[-1] + 1)) if ":" in name else found

    def is_named(self, role: str) -> bool:
        return role in self._named

    def named(self, role: str) -> list[int]:
        """Returns the columns that the user has named for a role."""
        self.record(role, self._named[role])
        return self._named[role]

    def with_title(self, titles: Collection[str]) -> list[int]:
        return [at for at in self.free if self._plain[at] in titles]

    def starting_with(self, prefixes: tuple[str, ...]) -> list[int]:
        return [at for at in self.free if self._plain[at].startswith(prefixes)]

    def choose(self, role: str, *candidates: Iterable[int]) -> int | None:
        """Returns the column that the user has named, or else the only one of the first candidates that has any."""
        if role in self._named:
            if len(columns := self.named(role)) > 1:
                raise InputError(f"{self._input}: in {spell('columns')}, {role} takes one {self._noun}")
            return columns[0] if columns else None
        for tier in candidates:
            if len(free := [at for at in tier if at in self.free]) > 1:
                raise self.refusal(role, free)
            if free:
                self.record(role, free)
                return free[0]
        return None

    def titled(self, role: str, *tiers: Collection[str]) -> int | None:
        """Works as `choose` does, but by title alone. A title of an earlier tier wins."""
        return self.choose(role, *map(self.with_title, tiers))

    def require(self, role: str, *candidates: Iterable[int], advice: str = "") -> int:
        if (at := self.choose(role, *candidates)) is None:
            raise self.refusal(role, [], advice)
        return at

    def set_aside(self, columns: Sequence[int]) -> None:
        self.free = [at for at in self.free if at not in columns]

    def record(self, role: str, columns: Sequence[int]) -> None:
        self.set_aside(columns)
        if columns and (len(columns) > 1 or self._plain[columns[0]] not in (plain_title(role), f"{role}s")):
            ends = [self._show(at) for at in (columns if len(columns) < 3 else (columns[0], columns[-1]))]
            self._input.taken[role] = (" and " if len(columns) < 3 else " to ").join(ends)

    def _show(self, at: int) -> str:
        title = self._titles[at][:40]
        return f"{self._noun} {repr(title) if title else at + 1}"

    def listing(self, columns: Sequence[int] | None = None) -> str:
        columns = range(len(self._titles)) if columns is None else columns
        shown = [f"{self._show(at)} ({self._examples[at][:30]})" for at in columns[: _MOST_LISTED + 1]]
        return first_few(shown, _MOST_LISTED) or "nothing"

    def refusal(self, role: str, candidates: Sequence[int], advice: str = "") -> InputError:
        if candidates:
            cause = f"the {role} could be any of these: {self.listing(candidates)}"
        else:
            cause = f"it has no {role} {self._noun}, only {self.listing()}"
        # An example would be typed in unread, so it shows every candidate or none.
        names = [self.name_of(at) for at in candidates] if 0 < len(candidates) <= 3 else ["NAME"]
        options = spell("columns", *(f"{role}={name}" for name in names))
        return InputError(f"{self._input}: {cause}. Choose with {options}{advice}")

    def name_of(self, at: int) -> str:
        """Returns what --columns calls this column."""
        title = self._titles[at]
        is_typable = title.isidentifier() or title.isdecimal()
        return title if not self._numbered or (is_typable and self._titles.count(title) == 1) else str(at + 1)
