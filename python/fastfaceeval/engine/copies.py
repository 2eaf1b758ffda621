"""Finds the images that would be compared with themselves, which would flatter a model.

Names show that two rows are one image, and then the pair is left out. Equal vectors only suggest it, so they stop
the run unless `copies` says what to do: "skip" leaves such pairs out too, and "keep" leaves every pair in.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ..arrays import NumpyArray
from ..context import Context
from ..errors import InputError, spell
from ..io.cells import is_image_or_path
from ..io.names import endings, path_of
from ..metrics.genuine import GenuinePairs
from . import equal_rows
from .equal_rows import Pairs, are_coincidences, as_pairs
from .labelled import Faces, score_listed
from .options import option
from .protocol import Protocol
from .run import Run

_ROUNDING_OF_NAMESAKES = 2e-2  # of the distance between different photos
_MOST_NAMESAKES = 8  # a name that more rows share is not that of one image
_SAMPLED_PAIRS = 5000
_FATES = {
    "repeated_rows": "rows repeat another, and were left out.",
    "self_pairs": "pairs are of an image and itself, and were left out.",
    "unlabelled_rows": "rows have no label, and were left out.",
    "unlabelled_probes": "probes have no label, and count as having no mate.",
    "unlabelled_gallery": "gallery images have no label, and count as distractors.",
    "labels_without_embedding": "labelled images have no embedding, and were left out. "
    'If they had no face, --missing reject (in Python, missing="reject") counts them.',
}


class WithCopies(Protocol):
    """For a protocol that pairs images by their labels, and so could pair one with itself."""

    copies: str | None = option(
        "What to do with pairs that may be of one image and itself.", default=None, choices=("skip", "keep")
    )


def _choice() -> str:
    return f"Use {spell('copies', 'skip')} to leave such pairs out, or {spell('copies', 'keep')} to count them"


def _are_equal_namesakes(first: Faces, rows: NumpyArray, second: Faces, columns: NumpyArray) -> NumpyArray:
    return equal_rows.are_equal(first, rows, second, columns, equal_rows.tolerance_for(first, _ROUNDING_OF_NAMESAKES))


def _spelt_alike(names: list[str]) -> list[str]:
    """Returns the names with forward slashes and no leading dot. In one list an extension tells two files apart."""
    text = "\n".join(names)
    if "\\" not in text and "./" not in text:
        return names
    return [name.replace("\\", "/").removeprefix("./") for name in names]


def repeated_rows(faces: Faces, copies: str | None, meets_itself: bool) -> NumpyArray:
    """Returns the mask of the rows that repeat an earlier one. Equal vectors count if it `meets_itself`."""
    repeats = np.zeros(faces.rows, bool)
    if copies == "keep":
        return repeats
    names = _spelt_alike(faces.names or [])
    if len(set(names)) < len(names):
        first: dict[tuple[str, int], int] = {}
        keys = zip(names, faces.people.tolist(), strict=True)
        earlier = np.array([first.setdefault(key, row) for row, key in enumerate(keys)])
        rows = np.flatnonzero(earlier != np.arange(faces.rows))
        equal = _are_equal_namesakes(faces, rows, faces, earlier[rows])
        if meets_itself and copies is None and not equal.all() and is_image_or_path(name := names[rows[~equal][0]]):
            raise InputError(
                f"{faces.vectors.name}: it has {name!r} more than once, with different embeddings, "
                f"so that image would be paired with itself. {_choice()}"
            )
        repeats[rows if meets_itself and copies else rows[equal]] = True
    if not meets_itself:
        return repeats
    rows = equal_rows.usable_rows(faces)
    rows = rows[~repeats[rows]]
    (runs,) = equal_rows.runs_of_equals([faces], [rows], True)
    later = np.ones(len(rows), bool)
    later[np.unique(runs, return_index=True)[1]] = False
    if later.any() and copies is None and not are_coincidences([faces], rows[later]):
        a, b = faces.names_of(rows[runs == runs[later][0]][:2])
        raise InputError(
            f"{faces.vectors.name}: {later.sum():,} rows repeat an equal embedding of the same person, as {b!r} does "
            f"{a!r}. An image may be paired with itself, or the model may have collapsed. {_choice()}"
        )
    repeats[rows[later]] |= copies == "skip"
    return repeats


def _namesakes(first: Faces, second: Faces, by_person: bool) -> Pairs:
    """Returns the pairs of rows of which one's name is an ending of the other's. The second set may be large."""
    if not first.names or not second.names:
        return as_pairs([])
    whole: dict[tuple[str, int], list[int]] = defaultdict(list)
    longer: dict[tuple[str, int], list[int]] = defaultdict(list)
    for row, (name, person) in enumerate(zip(first.names, (first.people * by_person).tolist(), strict=True)):
        path, *shorter = endings(path_of(name))
        whole[path, person].append(row)
        for ending in shorter:
            longer[ending, person].append(row)
    if by_person:
        candidates = np.flatnonzero(np.isin(second.people, first.people)).tolist()
    else:
        files = {name.rpartition("/")[2] for name in first.names}
        candidates = [row for row, name in enumerate(second.names) if name.rpartition("/")[2] in files]
    pairs = []
    for column in candidates:
        paths = endings(path_of(second.names[column]))
        person = int(second.people[column]) * by_person
        found = [longer.get((paths[0], person), []), *(whole.get((path, person), []) for path in paths)]
        pairs += [(row, column) for rows in found if len(rows) <= _MOST_NAMESAKES for row in rows]
    return as_pairs(pairs)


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
    example = sets[0].names_of(rows[:1])[0]
    if len(own) == 0 or (len(others) == 0 and not is_image_or_path(example)):
        return False
    if len(others):
        lead = np.searchsorted(others, own).mean() / len(others) - 0.5
        noise = np.sqrt((1 / len(own) + 1 / len(others)) / 12)
        if lead < max(0.1, min(2.5 * noise, 0.3)):
            return False
        if lead >= max(0.3, 3 * noise):
            return True
    raise InputError(
        f"{sets[0].vectors.name} and {sets[1].vectors.name} share {len(rows):,} names, such as {example!r}, "
        f"which may be the same photos, each paired with itself. "
        f"If they are, use {spell('copies', 'skip')}; if they are different photos, use {spell('copies', 'keep')}"
    )


def _with_unnamed(
    sets: Sequence[Faces], named: Pairs, equal: Pairs, copies: str | None, labelled: Sequence[Faces]
) -> Pairs:
    """Returns the pairs that names show to be copies and, if `copies` says so, those that are only equal.

    The `labelled` sets show whether such vectors are equal by chance.
    """
    first, second = sets
    unnamed = ~np.isin(equal[0] * second.rows + equal[1], named[0] * second.rows + named[1])
    rows = equal[0][unnamed]
    columns = equal[1][unnamed]
    if copies == "skip":
        return np.concatenate([named[0], rows]), np.concatenate([named[1], columns])
    if len(rows) and not are_coincidences(labelled, rows):
        a = first.names_of(rows[:1])[0]
        b = second.names_of(columns[:1])[0]
        raise InputError(
            f"{first.vectors.name} and {second.vectors.name} have {len(rows):,} equal embeddings, such as {a!r} and "
            f"{b!r}. An image would be paired with itself, or find itself. {_choice()}"
        )
    return named


def self_pairs(context: Context, first: Faces, second: Faces, copies: str | None) -> Pairs:
    """Returns the rows of two labelled sets that show one image, and whose pairs are to be left out."""
    if copies == "keep":
        return as_pairs([])
    sets = first, second
    rows, columns = _namesakes(first, second, by_person=True)
    if copies is None and len(rows):
        equal = _are_equal_namesakes(first, rows, second, columns)
        # If one model made both sets, as equal vectors show, then unequal ones are of different photos.
        one_model = 2 * np.count_nonzero(equal & (first.slots[rows] >= 0)) > len(rows) / 10
        if one_model or not _are_the_same_photos(context, sets, rows, columns):
            rows = rows[equal]
            columns = columns[equal]
    equal_mates = equal_rows.equal_mates(context, first, second)
    return _with_unnamed(sets, (rows, columns), equal_mates, copies, sets)


def copies_among(faces: Faces, others: Faces, copies: str | None) -> Pairs:
    """Returns the rows of two sets that show one image, whatever their labels. The others may be many."""
    if copies == "keep":
        return as_pairs([])
    rows, columns = _namesakes(faces, others, by_person=False)
    equal = _are_equal_namesakes(faces, rows, others, columns)
    named = rows[equal], columns[equal]
    identical = equal_rows.identical_rows(faces, others)
    return _with_unnamed((faces, others), named, identical, copies, [faces])


def note_copies(run: Run) -> None:
    """Says what became of the rows and pairs that the run's counts show to be left out."""
    run.note(*(f"{run.counts[key]:,} {text}" for key, text in _FATES.items() if key in run.counts))
