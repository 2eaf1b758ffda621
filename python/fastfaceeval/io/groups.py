"""The group, such as an age band or a camera, of each image or subject."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import NumpyArray, to_numpy
from ..errors import InputError
from .files import is_path
from .identities import read_labels
from .images import ImageIndex

MOST_GROUPS = 100
_TITLES = ("group", "groups", "race", "ethnicity", "gender", "sex", "age", "category")


@dataclass(frozen=True)
class Groups:
    """`members[i]` is a place in `names`."""

    names: list[str]
    members: NumpyArray


@dataclass(frozen=True)
class GroupList:
    """`keys` name images or subjects. Without them the groups are those of the rows, in order."""

    source: str
    keys: list[str] | None
    groups: Groups

    def of(self, count: int, images: Sequence[str] | None, subjects: Sequence[str] | None) -> Groups:
        """An image's own entry wins over its subject's."""
        if self.keys is None:
            if len(self.groups.members) != count:
                raise InputError(f"{self.source}: expected {count} groups, one for each row")
            return self.groups
        by_subject = {key: at for at, key in enumerate(self.keys)}
        found = [by_subject.get(subject) for subject in subjects] if subjects else [None] * count
        if images and (None in found or not by_subject.keys() <= set(subjects or ())):
            own = ImageIndex(self.keys).find_all(images)
            found = [other if at is None else at for at, other in zip(own, found, strict=True)]
        if None in found:
            names = " or ".join(repr(side[found.index(None)]) for side in (images, subjects) if side)
            raise InputError(f"{self.source}: it has no group for {names or 'rows without names or subjects'}")
        return Groups(self.groups.names, self.groups.members[np.array(found)])


def load_groups(source: Any) -> GroupList:
    """From a file of two columns, a mapping, or an array with a group for each row."""
    name, keys = str(source) if is_path(source) else "groups", None
    if is_path(source):
        keys, values = read_labels(Path(source), _TITLES, two_columns=True)
    elif isinstance(source, Mapping):
        keys, values = list(map(str, source)), list(source.values())
    else:
        values = source
    values = to_numpy(values, name)
    if values.ndim != 1 or (values != values).any() or None in values.tolist():
        raise InputError(f"{name}: expected one group for each entry, with none missing")
    names, members = np.unique(values.astype(str), return_inverse=True)
    if not 1 <= len(names) <= MOST_GROUPS:
        raise InputError(f"{name}: it has {len(names):,} groups; there may be 1 to {MOST_GROUPS}, in the last column")
    spellings: dict[str, str] = {}
    for group in names.tolist():
        if (other := spellings.setdefault(group.casefold().rstrip("."), group)) != group:
            raise InputError(f"{name}: {other!r} and {group!r} may be one group; spell them alike, or further apart")
    first: dict[str, int] = {}
    for key, member in zip(keys or (), members.tolist(), strict=False):
        if first.setdefault(key, member) != member:
            raise InputError(f"{name}: it puts {key!r} in two groups")
    return GroupList(
        name, keys and list(first), Groups(names.tolist(), np.array(list(first.values())) if keys else members)
    )
