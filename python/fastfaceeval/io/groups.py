"""The group, such as an age band or a camera, of each image or subject."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..arrays import NumpyArray
from ..errors import InputError, spell
from .cells import is_image, is_missing, mostly
from .columns import Chooser, Input
from .containers import is_container, read_container
from .fields import GROUP_TITLES, IMAGE_TITLES, LABEL_TITLES, Fields, plain_shape
from .frames import columns_of, is_frame, split_names
from .label_lists import EITHER_TITLES, MOST_MEGABYTES, TITLES
from .labels import as_labels, distinct_spellings, folded, spellings_of, tidy, unify
from .names import NameIndex
from .sheets import read_sheet

MOST_GROUPS = 100


@dataclass(frozen=True, eq=False)
class Groups:
    """`members[i]` is a place in `names`."""

    names: list[str]
    members: NumpyArray

    def take(self, rows: Any) -> "Groups":
        return Groups(self.names, self.members[rows])


class Entries(NamedTuple):
    """What a file or mapping gives, which `GroupList` describes. `what` is the word for a value in messages."""

    source: str
    keys: list[str] | None
    values: NumpyArray
    kind: str | None
    what: str


@dataclass(frozen=True)
class GroupList:
    """`keys` name images or subjects, as `kind` says if it is known. Without keys the groups are those of the rows."""

    source: str
    keys: list[str] | None
    groups: Groups
    kind: str | None = None
    what: str = "group"

    def of(self, count: int, images: Sequence[str] | None, subjects: Sequence[str] | None) -> Groups:
        """An image's own entry wins over its subject's."""
        if self.keys is None:
            if len(self.groups.members) != count:
                raise InputError(
                    f"{self.source}: expected an image or subject and its {self.what} on each line, "
                    f"or {count} {self.what}s, one for each row; it has {len(self.groups.members):,} without names"
                )
            return self.groups
        nothing: list[int | None] = [None] * count
        by_subject = self.find_subjects(subjects) if subjects and self.kind != "name" else nothing
        by_image = self._find_images(images, by_subject) if images and self.kind != "subject" else nothing
        found = [other if own is None else own for own, other in zip(by_image, by_subject, strict=True)]
        if None in found:
            names = " or ".join(repr(side[found.index(None)]) for side in (images, subjects) if side)
            raise InputError(f"{self.source}: it has no {self.what} for {names or 'rows without names or subjects'}")
        return self.groups.take(np.array(found))

    def find_subjects(self, subjects: Sequence[str]) -> list[int | None]:
        """Returns each subject's place among the keys."""
        assert self.keys is not None
        exact = {tidy(key): at for at, key in enumerate(self.keys)}
        alike = {folded(key): at for at, key in enumerate(self.keys)}
        found = {subject: exact.get(tidy(subject), alike.get(folded(subject))) for subject in set(subjects)}
        return [found[subject] for subject in subjects]

    def _find_images(self, images: Sequence[str], by_subject: list[int | None]) -> list[int | None]:
        """A key without an extension may be a subject that only looks like an image's name, as 1 does like 1.jpg."""
        assert self.keys is not None
        if self.kind == "name" or by_subject.count(None) == len(by_subject):
            return NameIndex(self.keys).find_all(images)
        if files := [at for at, key in enumerate(self.keys) if is_image(key) or "/" in key]:
            files = sorted(set(files) - set(by_subject))
            found = NameIndex([self.keys[at] for at in files]).find_all(images)
            return [None if at is None else files[at] for at in found]
        try:
            found = NameIndex(self.keys).find_all(images)
        except InputError:
            found = [None]
        if None in found:
            return [None] * len(images)
        members = self.groups.members
        if None not in by_subject and (members[np.array(found)] != members[np.array(by_subject)]).any():
            raise InputError(
                f"{self.source}: it may list images or subjects; "
                f"say which with {spell('columns', 'name=1', 'subject=1')}"
            )
        return found


def name_groups(source: object, spellings: Iterable[str]) -> tuple[list[str], dict[str, int]]:
    """Returns the sorted names of the groups, and each spelling's place among them."""
    spellings = sorted(set(spellings))
    if missing := [spelling for spelling in spellings if is_missing(tidy(spelling))]:
        raise InputError(f"{source}: the group {missing[0]!r} marks a missing value; give those rows a group")
    unified = unify([(source, spellings)])
    names = sorted({tidy(name) for name in unified.values()})
    if not 1 <= len(names) <= MOST_GROUPS:
        raise InputError(f"{source}: it has {len(names):,} groups; there may be 1 to {MOST_GROUPS}")
    return names, {spelling: names.index(tidy(name)) for spelling, name in unified.items()}


def load_groups(given: Any) -> GroupList:
    entries = read_entries(Input.of(given, "groups"), "group")
    spellings, places = distinct_spellings(entries.values)
    names, place_of = name_groups(entries.source, spellings)
    return group_list(entries, Groups(names, np.array([place_of[spelling] for spelling in spellings])[places]))


def group_list(entries: Entries, groups: Groups) -> GroupList:
    """`groups` has a member for each entry."""
    if entries.keys is None:
        return GroupList(entries.source, None, groups, what=entries.what)
    first: dict[str, int] = {}
    for key, member in zip(entries.keys, groups.members.tolist(), strict=True):
        if first.setdefault(key if is_image(key) else tidy(key), member) != member:
            fault = f"puts {key!r} in two groups" if entries.what == "group" else f"gives {key!r} two values"
            raise InputError(f"{entries.source}: it {fault}")
    members = np.array(list(first.values()))
    return GroupList(entries.source, list(first), Groups(groups.names, members), entries.kind, entries.what)


def read_entries(source: Input, role: str) -> Entries:
    """Reads a table, a mapping, or an array with a value for each row."""
    kind = None
    if source.is_file and is_container(source.path):
        keys, values = _from_arrays(source, read_container(source.path, ()), role)
        kind = "name"
    elif source.is_file:
        keys, values, kind = _read_table(source, role)
    elif is_frame(source.value) and source.value.shape[1] > 1:
        keys, values = _from_arrays(source, columns_of(source.value), role)
        kind = "name"
    else:
        keys, values = split_names(source.value)
    return Entries(str(source), keys, as_labels(values, source), kind, _noun(role))


def _noun(role: str) -> str:
    return "group" if role == "group" else "value"


def _from_arrays(source: Input, arrays: Mapping[str, Any], role: str) -> tuple[list[str] | None, Any]:
    if len(arrays) == 1:
        return None, next(iter(arrays.values()))
    flat = {key: values for key, values in arrays.items() if len(plain_shape(values)) == 1}
    columns = Fields.chooser_of(source, flat, "name", role)
    names_at = columns.titled("name", (*IMAGE_TITLES, "name", "names"))
    listed = list(flat.values())
    values = listed[columns.require(role, columns.with_title([role, f"{role}s"]), _not_people(columns))]
    if names_at is None:
        return None, values
    names = spellings_of(as_labels(listed[names_at], source))
    if len(names) != len(as_labels(values, source)):
        raise InputError(f"{source}: it has {len(names):,} names, but not as many {_noun(role)}s")
    return names, values


def _not_people(columns: Chooser) -> list[int]:
    return [at for at in columns.free if at not in columns.with_title(LABEL_TITLES)]


def _read_table(source: Input, role: str) -> tuple[list[str] | None, list[str], str | None]:
    """Only groups are known by titles such as `age`. Any column could be the one to break errors down by."""
    is_group = role == "group"
    sheet = read_sheet(source, MOST_MEGABYTES, (*TITLES, *GROUP_TITLES))
    if not sheet.rows:
        raise InputError(f"{source}: expected lines of an image or subject and its {_noun(role)}")
    sheet.check_widths()
    columns = sheet.chooser("name", "subject", role)
    group = columns.titled(role, [role], GROUP_TITLES if is_group else ())
    files = sheet.where(lambda cells: mostly(is_image, cells))
    key = None
    kind = None
    if not columns.is_named("subject"):
        key = columns.choose("name", columns.with_title(IMAGE_TITLES), files if sheet.titles else [])
        kind = "name"
    if key is None:
        # A label column may hold the groups, if nothing else does.
        people = [title for title in LABEL_TITLES if group is not None or "label" not in title]
        key = columns.titled("subject", ["subject"], people)
        kind = "subject"
    if key is None:
        key = columns.choose("name", *(columns.with_title([title]) for title in EITHER_TITLES), files)
        kind = None
    if key is None and len(columns.free) == 1 + (group is None):
        key = columns.choose("name", columns.free[:1])
    if group is None:
        group = columns.require(role, [] if is_group else _not_people(columns), columns.free)
    if key is None and columns.free:
        raise columns.refusal("subject", columns.free, ", or name= for images")
    if key is None and sheet.index_columns and sheet.cells(0) != list(map(str, range(len(sheet.rows)))):
        raise columns.refusal("subject", [0], ", if its first column names the subjects, or else remove that column")
    keys = None if key is None else sheet.filled_cells(key, "a name")
    return keys, sheet.filled_cells(group, "a group") if is_group else sheet.cells(group), kind
