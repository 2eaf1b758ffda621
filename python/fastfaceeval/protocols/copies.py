"""Finds the images that would be compared with themselves, which would flatter a model.

Names show that two rows are one image, and then the pair is left out. Equal vectors only suggest it, so they stop
the run unless `copies` says what to do: "skip" leaves such pairs out too, and "keep" leaves every pair in.
"""

from collections.abc import Sequence

import numpy as np

from ..arrays import NumpyArray, to_numpy
from ..context import Context
from ..errors import InputError
from ..io.cells import is_image_or_path
from ..io.names import are_one_name, path_of
from ..metrics.genuine import GenuinePairs
from .labelled import Faces, score_listed

COPIES = ("skip", "keep")
_CHOICE = "Use --copies skip to leave such pairs out, or --copies keep to count them"
_KEY_DIMENSIONS = 8
_TOLERANCE = 1e-5  # one photo's embedding moves this little from batch to batch
_SAMPLED_PAIRS = 5000
_TOGETHER = 1 << 14


def _unit_rows(faces: Faces, rows: NumpyArray, dimensions: int | None = None) -> NumpyArray:
    slots = faces.slots[rows].astype(np.int64)
    values = to_numpy(faces.vectors.values[:, :dimensions][slots], faces.vectors.name).astype(np.float64)
    return np.asarray(values / np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 1e-300))


def _are_equal(first: Faces, rows: NumpyArray, second: Faces, columns: NumpyArray) -> NumpyArray:
    """Returns whether each pair of rows is equal but for length and rounding. Two failures are equal."""
    mine, theirs = first.slots[rows] >= 0, second.slots[columns] >= 0
    equal = ~mine & ~theirs
    both = np.flatnonzero(mine & theirs)
    for start in range(0, len(both), _TOGETHER):
        some = both[start : start + _TOGETHER]
        gaps = _unit_rows(first, rows[some]) - _unit_rows(second, columns[some])
        equal[some] = np.linalg.norm(gaps, axis=1) < _TOLERANCE
    return np.asarray(equal)


def _keys(faces: Faces, rows: NumpyArray) -> NumpyArray:
    """Returns a number for each row that is nearly the same for equal vectors."""
    start = _unit_rows(faces, rows, _KEY_DIMENSIONS)
    return np.asarray(start @ np.sin(np.arange(1, start.shape[1] + 1)))


def _runs_of_equals(sets: Sequence[Faces], rows: Sequence[NumpyArray], by_person: bool) -> list[NumpyArray]:
    """Numbers the given rows of one or two sets, so that equal vectors have equal numbers."""
    sides = np.repeat(np.arange(len(sets)), list(map(len, rows)))
    every_row = np.concatenate(rows)
    keys = np.concatenate(list(map(_keys, sets, rows)))
    people = np.concatenate([one.people[some] * by_person for one, some in zip(sets, rows, strict=True)])
    order = np.lexsort((keys, people))
    continues = np.zeros(len(order), bool)
    close = np.flatnonzero((np.diff(people[order]) == 0) & (np.diff(keys[order]) < 100 * _TOLERANCE))
    for mine in range(len(sets)):
        for theirs in range(len(sets)):
            at = close[(sides[order[close]] == mine) & (sides[order[close + 1]] == theirs)]
            continues[at + 1] = _are_equal(sets[mine], every_row[order[at]], sets[theirs], every_row[order[at + 1]])
    numbers = np.empty(len(order), np.int32)
    numbers[order] = np.cumsum(~continues)
    return np.split(numbers, np.cumsum(list(map(len, rows)))[:-1])


def _are_coincidences(sets: Sequence[Faces], rows: Sequence[NumpyArray], runs: Sequence[NumpyArray]) -> bool:
    """Coarse vectors, such as one-hot ones, are often equal by chance. They are then equal across people too."""
    every_run = np.concatenate(runs)
    repeated = np.bincount(every_run)[runs[0]] > 1
    if len(np.unique(np.abs(_unit_rows(sets[0], rows[0][repeated][:1])))) < 3:
        return True
    vectors = len(np.unique(np.concatenate(_runs_of_equals(sets, rows, False))))
    return len(np.unique(every_run)) - vectors >= len(np.unique(runs[0][repeated]))


def _usable_rows(faces: Faces) -> NumpyArray:
    return np.flatnonzero((faces.slots >= 0) & (faces.people >= 0))


def repeated_rows(faces: Faces, copies: str | None, meets_itself: bool) -> NumpyArray:
    """Returns the mask of the rows that repeat an earlier one. Equal vectors count if it `meets_itself`."""
    repeats = np.zeros(faces.rows, bool)
    if copies == "keep":
        return repeats
    if faces.names and len(set(faces.names)) < faces.rows:
        first: dict[tuple[str, int], int] = {}
        keys = zip(faces.names, faces.people.tolist(), strict=True)
        earlier = np.array([first.setdefault(key, row) for row, key in enumerate(keys)])
        rows = np.flatnonzero(earlier != np.arange(faces.rows))
        equal = _are_equal(faces, rows, faces, earlier[rows])
        if (
            meets_itself
            and copies is None
            and not equal.all()
            and is_image_or_path(name := faces.names[rows[~equal][0]])
        ):
            raise InputError(
                f"{faces.vectors.name}: it has {name!r} more than once, with different embeddings, "
                f"so that image would be paired with itself. {_CHOICE}"
            )
        repeats[rows if meets_itself and copies else rows[equal]] = True
    if not meets_itself:
        return repeats
    rows = _usable_rows(faces)
    rows = rows[~repeats[rows]]
    (runs,) = _runs_of_equals([faces], [rows], True)
    later = np.ones(len(rows), bool)
    later[np.unique(runs, return_index=True)[1]] = False
    if later.any() and copies is None and not _are_coincidences([faces], [rows], [runs]):
        a, b = faces.names_of(rows[runs == runs[later][0]][:2])
        raise InputError(
            f"{faces.vectors.name}: {later.sum():,} rows repeat an equal embedding of the same person, as {b!r} does "
            f"{a!r}. An image may be paired with itself, or the model may have collapsed. {_CHOICE}"
        )
    repeats[rows[later]] |= copies == "skip"
    return repeats


def _namesakes(first: Faces, second: Faces) -> tuple[NumpyArray, NumpyArray]:
    """Returns the pairs of rows whose names are one image's. File names narrow down a large second set first."""
    if not first.names or not second.names:
        return np.zeros(0, int), np.zeros(0, int)
    wanted = {path_of(name).rpartition("/")[2] for name in first.names}
    candidates = np.flatnonzero(np.isin(second.people, first.people) | (second.people < 0)).tolist()
    theirs: dict[tuple[str, int], list[int]] = {}
    for row in candidates:
        if (file_name := path_of(second.names[row]).rpartition("/")[2]) in wanted:
            theirs.setdefault((file_name, int(second.people[row])), []).append(row)
    pairs = []
    for row, name in enumerate(first.names if theirs else ()):
        file_name = path_of(name).rpartition("/")[2]
        others = theirs.get((file_name, int(first.people[row]))) or theirs.get((file_name, -1), [])
        pairs += [(row, other) for other in others if are_one_name(name, second.names[other])]
    found = np.array(pairs, int).reshape(-1, 2)
    return found[:, 0], found[:, 1]


def _are_the_same_photos(context: Context, sets: Sequence[Faces], rows: NumpyArray, columns: NumpyArray) -> bool:
    """Namesakes with different vectors are one photo through two models, or two photos that share a name.

    One photo scores far above the person's other photos. Two photos score like them.
    """
    if sets[0].model and sets[0].model == sets[1].model:
        return False
    some = slice(None, None, len(rows) // _SAMPLED_PAIRS + 1)
    mates = GenuinePairs.between(sets[0].people, sets[1].people)
    total = int(mates.counts.sum())
    left, right = mates.rows_of(np.arange(0, total, total // (4 * _SAMPLED_PAIRS) + 1))
    differ = ~np.isin(left.astype(np.int64) * sets[1].rows + right, rows * sets[1].rows + columns)
    own, others = (
        np.sort(scores[scores > -np.inf])
        for sides in ((rows[some], columns[some]), (left[differ], right[differ]))
        for scores in [score_listed(context, GenuinePairs.listed(*sides), sets, -np.inf)]
    )
    if len(own) == 0 or len(others) == 0:
        return False
    lead = np.searchsorted(others, own).mean() / len(others) - 0.5
    noise = np.sqrt((1 / len(own) + 1 / len(others)) / 12)
    if lead < max(0.1, min(2.5 * noise, 0.3)):
        return False
    if lead < max(0.3, 3 * noise):
        raise InputError(
            f"{sets[0].vectors.name} and {sets[1].vectors.name} share {len(rows):,} names, such as "
            f"{sets[0].names_of(rows[:1])[0]!r}, which may be the same photos, each paired with itself. {_CHOICE}"
        )
    return True


def self_pairs(context: Context, first: Faces, second: Faces, copies: str | None) -> tuple[NumpyArray, NumpyArray]:
    """Returns the rows of two sets that show one image, and whose pairs are to be left out."""
    if copies == "keep":
        return np.zeros(0, int), np.zeros(0, int)
    sets = first, second
    rows, columns = _namesakes(first, second)
    same_person = first.people[rows] == second.people[columns]
    rows, columns = rows[same_person], columns[same_person]
    equal = _are_equal(first, rows, second, columns)
    if copies is None and len(rows):
        # If one model made both sets, as equal vectors show, then unequal ones are of different photos.
        one_model = 2 * np.count_nonzero(equal & (first.slots[rows] >= 0)) > len(rows) / 10
        if one_model or not _are_the_same_photos(context, sets, rows, columns):
            rows, columns = rows[equal], columns[equal]
    usable = [_usable_rows(first), _usable_rows(second)]
    usable[1] = usable[1][np.isin(second.people[usable[1]], first.people)]
    runs = _runs_of_equals(sets, usable, True)
    left, right = GenuinePairs.between(*runs).all_rows()
    left, right = usable[0][left], usable[1][right]
    unnamed = ~np.isin(left * second.rows + right, rows * second.rows + columns)
    if copies == "skip":
        return np.concatenate([rows, left[unnamed]]), np.concatenate([columns, right[unnamed]])
    if unnamed.any() and not _are_coincidences(sets, usable, runs):
        a, b = first.names_of(left[unnamed][:1])[0], second.names_of(right[unnamed][:1])[0]
        raise InputError(
            f"{first.vectors.name} and {second.vectors.name} have {unnamed.sum():,} equal embeddings of the same "
            f"people, such as {a!r} and {b!r}. An image would be paired with itself, or find itself. {_CHOICE}"
        )
    return rows, columns


def probes_among(distractors: Faces, probes: Faces, copies: str | None) -> NumpyArray:
    """Returns the mask of the distractors that are probes, by both name and vector."""
    found = np.zeros(distractors.rows, bool)
    if copies != "keep" and probes.names and distractors.names and not set(probes.names).isdisjoint(distractors.names):
        rows, columns = _namesakes(probes, distractors)
        found[columns[_are_equal(probes, rows, distractors, columns)]] = True
    return found


def copy_notes(counts: dict[str, int]) -> tuple[str, ...]:
    texts = {
        "repeated_rows": "rows repeat another, and were left out.",
        "self_pairs": "pairs are of an image and itself, and were left out.",
        "unlabelled_rows": "rows have no label, and were left out.",
        "unlabelled_probes": "probes have no label, and count as having no mate.",
        "unlabelled_gallery": "gallery images have no label, and count as distractors.",
    }
    return tuple(f"{counts[key]:,} {text}" for key, text in texts.items() if key in counts)
