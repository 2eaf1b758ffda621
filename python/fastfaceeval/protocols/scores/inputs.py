"""The ways in which scores, their labels and their groups can be given."""

from typing import TYPE_CHECKING

import numpy as np

from ...arrays import NumpyArray, flat, joined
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


def read_groups(run: Run) -> "GroupList | None":
    if (given := run.optional_input("groups")) is None:
        return None
    from ...io.groups import load_groups

    return load_groups(given)


def groups_of_sides(
    run: Run, data: ScoreSet, listed: "GroupList | None"
) -> tuple[list[str], NumpyArray, NumpyArray] | None:
    """Returns the groups' names and the group of each side of each pair, or None if a column has too many."""
    from ...io.groups import MOST_GROUPS, name_groups

    if listed is None:
        assert data.groups is not None
        spellings, places = data.distinct(data.groups)
        if len(spellings) > MOST_GROUPS:
            run.note(f"The group column has more than {MOST_GROUPS} values, so there are no figures by group.")
            return None
        names, place_of = name_groups(data.name, spellings)
        members = np.array([place_of[spelling] for spelling in spellings])[places]
        return names, members, members
    if listed.keys is None:
        members = listed.of(len(data.scores), None, None).members
        return listed.groups.names, members, members
    if data.subjects is None:
        raise InputError(f"{data.name}: it names no subjects to look up in {listed.source}; give it a group column")
    distinct = map(data.distinct, data.subjects)
    first, second = (listed.of(len(subjects), None, subjects).members[places] for subjects, places in distinct)
    return listed.groups.names, first, second
