"""The ways in which scores, their labels and their groups can be given."""

from typing import TYPE_CHECKING

import numpy as np

from ...arrays import NumpyArray, flat, joined
from ...engine.exclusions import excluded_images, note_excluded_pairs
from ...engine.families.groups import Sides
from ...engine.run import Run
from ...errors import InputError, spell
from ...io.score_files import ScoreSet, read_column, read_score_file

if TYPE_CHECKING:
    from ...io.groups import GroupList


def read_scores(run: Run, distance: bool, group: str | None, with_images: bool = False) -> ScoreSet:
    def column(name: str) -> NumpyArray:
        source = run.input(name)
        role = "label" if name == "labels" else "score"
        values = read_column(run.context, source, role, distance) if source.is_file else source.value
        return np.asarray(flat(values, str(source)))

    given = [name for name in ("scores", "labels", "genuine", "impostor") if run.optional_input(name)]
    if given == ["scores"] and run.input("scores").is_file:
        return read_score_file(run.context, run.input("scores"), distance, group, with_images)
    if group:
        raise InputError(f"{spell('group')} needs one file with a header")
    if given == ["scores", "labels"]:
        return ScoreSet(str(run.input("scores")), "scores and labels", column("scores"), column("labels"))
    if given != ["genuine", "impostor"]:
        raise InputError(
            f"give a score file, or scores and {spell('labels')}, or {spell('genuine')} and {spell('impostor')}"
        )
    genuine, impostor = map(column, given)
    classes = np.repeat([True, False], [len(genuine), len(impostor)])
    name = str(run.input("genuine")) if run.input("genuine").is_file else "scores"
    return ScoreSet(name, "one list for each class", joined(genuine, impostor), classes)


def without_excluded(run: Run, *sets: ScoreSet) -> list[ScoreSet]:
    """Leaves out the pairs that have an excluded image or subject."""
    if run.optional_input("exclude") is None:
        return list(sets)
    from ...io.exclusions import Listing
    from ...io.labels import text_column

    listings = []
    uses = []
    for at, data in enumerate(sets):
        if not data.images and not data.subjects:
            raise InputError(f"{data.name}: it names no images or subjects, which {spell('exclude')} needs")
        for sides in filter(None, (data.images, data.subjects)):
            names, places = data.distinct(np.concatenate(sides))
            own = (names, None) if sides is data.images else ([], text_column(names))
            listings.append(Listing(len(names), *own))
            uses.append((at, places.reshape(2, -1)))
    dropped = [np.zeros(len(data.scores), bool) for data in sets]
    for mask, (at, places) in zip(excluded_images(run, listings), uses, strict=True):
        dropped[at] |= mask[places].any(axis=0)
    note_excluded_pairs(run, np.concatenate(dropped))
    return list(map(ScoreSet.without, sets, dropped))


def groups_in_column(run: Run, data: ScoreSet) -> tuple[list[str], Sides] | None:
    """Returns the groups' names and the group of each pair, or None if the column has too many."""
    from ...io.groups import MOST_GROUPS, name_groups

    assert data.groups is not None
    spellings, places = data.distinct(data.groups)
    if len(spellings) > MOST_GROUPS:
        run.note(f"The group column has more than {MOST_GROUPS} values, so there are no figures by group.")
        return None
    names, place_of = name_groups(data.name, spellings)
    members = np.array([place_of[spelling] for spelling in spellings])[places]
    return names, Sides(members, members)


def look_up_sides(data: ScoreSet, listed: "GroupList") -> Sides:
    """A list without names has an entry for each pair."""
    if listed.keys is None:
        members = listed.of(len(data.scores), None, None).members
        return Sides(members, members)
    if data.images and listed.kind != "subject":
        images, places = data.distinct(np.concatenate(data.images))
        subjects = None
        if data.subjects:
            owners = np.empty(len(images), np.int64)
            owners[places] = np.concatenate(data.subjects)
            subjects = [data.spellings[key] for key in owners.tolist()]
        return Sides(*listed.of(len(images), images, subjects).members[places].reshape(2, -1))
    if data.subjects is None:
        advice = "give it a group column"
        if listed.what != "group":
            advice = (
                f"choose its images with {spell('columns', 'first=NAME,second=NAME')}, or give a value for each pair"
            )
        raise InputError(f"{data.name}: it names no subjects to look up in {listed.source}; {advice}")
    distinct = map(data.distinct, data.subjects)
    return Sides(*(listed.of(len(subjects), None, subjects).members[places] for subjects, places in distinct))
