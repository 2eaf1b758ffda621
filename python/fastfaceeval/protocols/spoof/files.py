"""Anti-spoofing scores, with each sample's class and any type of attack."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...arrays import NumpyArray, flat, to_numpy
from ...context import Context
from ...errors import InputError, first_few, spell
from ...io.cells import are_numbers, are_reals, is_missing, mostly, plain_title
from ...io.columns import Chooser, Input
from ...io.containers import as_arrays, is_container, read_container
from ...io.fields import Fields, plain_shape
from ...io.labels import as_labels, distinct_spellings, tidy, unify
from ...io.sheets import Sheet, sample_sheet
from ...io.table import Column, Table

ROLES = ("type", "video")
MOST_TYPES = 1000
UNTYPED = "attack"
_BONA_FIDE = ("bonafide", "real", "live", "genuine", "living")
_ATTACK = ("attack", "spoof", "fake", "pa")
_YES = ("1", "true", "yes")
_NO = ("0", "-1", "false", "no")
_MEANS_BONA_FIDE = tuple(start + word for start in ("is", "") for word in _BONA_FIDE)
_MEANS_ATTACK = tuple(start + word for start in ("is", "") for word in _ATTACK)
_LABELS = ("label", "labels", "target", "class", "truth", "gt", "ytrue")
_TITLES = {
    "type": ("attacktype", "spooftype", "type", "pai", "species", "paispecies"),
    "video": ("video", "videoid", "videoname", "clip"),
    "subject": ("subject", "subjectid", "claimedid", "person", "client", "clientid", "identity"),
}
_SCORES = ("score", "scores"), ("prob", "probability", "livenessscore", "liveness", "livescore")
_EVERY_TITLE = {*_MEANS_BONA_FIDE, *_MEANS_ATTACK, *_LABELS, *sum(_TITLES.values(), ()), *sum(_SCORES, ())}

Words = tuple[list[str], NumpyArray]
"""A column's distinct cells, and each row's place among them."""


@dataclass(frozen=True, eq=False)
class Samples:
    """`kinds` has 0 for a bona fide sample, and for an attack one more than its place among the `types`."""

    name: str
    scores: NumpyArray
    kinds: NumpyArray
    types: list[str]
    subjects: NumpyArray | None = None
    videos: NumpyArray | None = None
    failures: int = 0
    notes: tuple[str, ...] = ()

    def take(self, rows: NumpyArray) -> "Samples":
        subjects, videos = (None if one is None else one[rows] for one in (self.subjects, self.videos))
        return replace(self, scores=self.scores[rows], kinds=self.kinds[rows], subjects=subjects, videos=videos)

    def by_video(self) -> "Samples":
        """Returns a sample for each video, with the mean score of its frames."""
        assert self.videos is not None
        keys = np.unique(self.videos, return_inverse=True)[1]
        if self.subjects is not None:  # each person's videos may be numbered afresh
            keys = keys * len(keys) + np.unique(self.subjects, return_inverse=True)[1]
        _, firsts, owners = np.unique(keys, return_index=True, return_inverse=True)
        if (self.kinds != self.kinds[firsts][owners]).any():
            raise InputError(f"{self.name}: one video has frames of different labels or types of attack")
        return replace(self.take(firsts), scores=np.bincount(owners, self.scores) / np.bincount(owners))


@dataclass(frozen=True, eq=False)
class _Columns:
    scores: NumpyArray
    label_title: str
    labels: Words | None
    types: Words | None
    others: Mapping[str, NumpyArray]


def read_samples(context: Context, source: Input, attack_label: str | None) -> Samples:
    is_table = source.is_file and not is_container(source.path)
    columns = _from_table(context, source) if is_table else _from_arrays(source)
    if np.isinf(columns.scores).any():
        raise InputError(f"{source}: a score is infinite")
    is_attack, notes = _classes(str(source), columns, attack_label)
    kinds, types = _kinds(str(source), is_attack, columns.types)
    others = columns.others
    found = Samples(str(source), columns.scores, kinds, types, others.get("subject"), others.get("video"), 0, notes)
    if (failed := np.isnan(found.scores)).any():
        found = replace(found.take(~failed), failures=int(failed.sum()))
    if not 0 < (attacks := np.count_nonzero(found.kinds)) < len(found.kinds):
        raise InputError(
            f"{source}: both classes are needed, but it has {len(found.kinds) - attacks:,} bona fide samples "
            f"and {attacks:,} attacks"
        )
    return found


def _choose(columns: Chooser, sheet: Sheet | None) -> dict[str, int]:
    """Without a title, the content of a sheet's columns may decide."""
    roles = {role: columns.titled(role, titles) for role, titles in _TITLES.items()}
    roles["score"] = columns.titled("score", *_SCORES)
    roles["label"] = columns.titled("label", (*_MEANS_BONA_FIDE, *_MEANS_ATTACK), _LABELS)
    if roles["label"] is None and roles["type"] is None:
        roles["label"] = columns.require("label", sheet.where(_are_labels) if sheet else [])
    if roles["score"] is None:
        roles["score"] = columns.require("score", *(map(sheet.where, (are_reals, are_numbers)) if sheet else ()))
    return {role: at for role, at in roles.items() if at is not None}


def _is_label(cell: str) -> bool:
    return tidy(cell).lower() in (*_YES, *_NO) or plain_title(cell) in (*_BONA_FIDE, *_ATTACK)


def _are_labels(cells: list[str]) -> bool:
    return mostly(_is_label, cells) or any(plain_title(one) in _BONA_FIDE for one in cells)


def _from_table(context: Context, source: Input) -> _Columns:
    sheet = sample_sheet(source, _EVERY_TITLE)
    if not sheet.rows:
        raise InputError(f"{source}: expected lines of a score and a label")
    roles = _choose(sheet.chooser("score", "label", "subject", *ROLES), sheet)
    kinds: dict[str, Any] = {"score": "score", "label": "category", "type": "optional"}
    layout: dict[int, Column] = {at: (role, kinds.get(role, "text")) for role, at in roles.items()}
    table = Table.of(sheet, layout)
    read = table.read(context)

    def words(role: str) -> Words | None:
        if role not in read:
            return None
        known = np.array(sorted(table.spellings[role]))
        _check_few(source, role, len(known))
        return [table.spellings[role][key] for key in known.tolist()], np.searchsorted(known, read[role])

    title = sheet.titles[roles["label"]] if sheet.titles and "label" in roles else ""
    return _Columns(read["score"], title, words("label"), words("type"), read)


def _check_few(source: Input, role: str, count: int) -> None:
    if count > MOST_TYPES:
        raise InputError(f"{source}: its {role} column has {count:,} different values, and the limit is {MOST_TYPES:,}")


def _from_arrays(source: Input) -> _Columns:
    if not source.is_file and not hasattr(source.value, "items"):
        raise InputError(
            f"{source} must be a path, a data frame, or a mapping with a score and a label for each sample"
        )
    arrays = (
        read_container(source.path, _EVERY_TITLE) if source.is_file else as_arrays(dict(source.value.items()), source)
    )
    arrays = {key: values for key, values in arrays.items() if len(plain_shape(values)) == 1}
    keys = list(arrays)
    roles = _choose(Fields.chooser_of(source, arrays, "score", "label", "subject", *ROLES), None)
    given = {role: arrays[keys[at]] for role, at in roles.items()}
    scores = to_numpy(flat(given.pop("score"), str(source)), str(source)).astype(np.float64)
    words = {role: distinct_spellings(as_labels(values, source)) for role, values in given.items()}
    for role, (spellings, places) in words.items():
        if len(places) != len(scores):
            raise InputError(
                f"{source}: it has {len(scores):,} scores, but {len(places):,} values of {keys[roles[role]]}"
            )
        _check_few(source, role, len(spellings) if role in ("label", "type") else 0)
    title = keys[roles["label"]] if "label" in roles else ""
    return _Columns(scores, title, words.get("label"), words.get("type"), {role: one[1] for role, one in words.items()})


def _is_no_attack(cell: str) -> bool:
    return is_missing(tidy(cell)) or plain_title(cell) in ("", "none", *_BONA_FIDE)


def _classes(name: str, columns: _Columns, attack_label: str | None) -> tuple[NumpyArray, tuple[str, ...]]:
    """Returns which samples are attacks, and a note if only a convention says so."""
    by_type = None
    if columns.types and any(map(_is_no_attack, columns.types[0])):
        by_type = ~np.array(list(map(_is_no_attack, columns.types[0])))[columns.types[1]]
    if columns.labels is None:
        if by_type is None:
            raise InputError(f"{name}: it has no label, and no sample's type of attack is empty or bona fide")
        return by_type, ()
    spellings, places = columns.labels
    are_attacks, is_convention = _meanings(name, spellings, columns.label_title, attack_label)
    is_attack = np.array(are_attacks)[places]
    if by_type is not None and (by_type & ~is_attack).any():
        raise InputError(
            f"{name}: {np.count_nonzero(by_type & ~is_attack):,} samples are labelled bona fide, but have a type of "
            f"attack. If their label marks attacks, give it as {spell('attack_label', ...)}"
        )
    if not is_convention or (by_type is not None and by_type.any()):
        return is_attack, ()
    return is_attack, ("The label 1 is taken as bona fide. If it marks attacks, give it as the attack label.",)


def _meanings(name: str, spellings: list[str], title: str, attack_label: str | None) -> tuple[list[bool], bool]:
    """Returns whether each spelling marks attacks, and whether that rests on the convention that 1 is bona fide."""
    plain = [tidy(one).lower() for one in spellings]
    if attack_label is not None:
        wanted = tidy(str(attack_label)).lower()
        alike = next((words for words in (_YES, _NO) if wanted in words), (wanted,))
        if len({one for one in plain if one not in alike}) == 1 and any(one in alike for one in plain):
            return [one in alike for one in plain], False
    elif set(plain) <= {*_YES, *_NO} and not {"0", "-1"} <= set(plain):
        attacks = _YES if plain_title(title) in _MEANS_ATTACK else _NO
        return [one in attacks for one in plain], plain_title(title) not in (*_MEANS_ATTACK, *_MEANS_BONA_FIDE)
    elif set(map(plain_title, plain)) <= {*_BONA_FIDE, *_ATTACK}:
        return [plain_title(one) in _ATTACK for one in plain], False
    raise InputError(
        f"{name}: its labels are {first_few(sorted(map(repr, spellings)), 6)}. Use two, such as 1 and 0, or real and "
        f"attack, or name that of the attacks with {spell('attack_label', ...)}. If they are types of attack, "
        f"choose their column with {spell('columns', 'type=NAME')}"
    )


def _kinds(name: str, is_attack: NumpyArray, types: Words | None) -> tuple[NumpyArray, list[str]]:
    if types is None:
        return is_attack.astype(np.int16), [UNTYPED]
    spellings, places = types
    used = [spellings[at] for at in np.flatnonzero(np.bincount(places[is_attack]))]
    if (untyped := sum(map(_is_no_attack, used))) and untyped < len(used):
        raise InputError(f"{name}: some attacks have no type, while others have one")
    unified = dict.fromkeys(used, UNTYPED) if untyped else unify([(name, sorted(used))])
    names = sorted(set(map(tidy, unified.values())))
    numbers = np.array([1 + names.index(tidy(unified[one])) if one in unified else 0 for one in spellings], np.int16)
    return numbers[places] * is_attack, names
