"""The scored pairs whose errors a quality measure should foretell: of a pair list, of a whole set, or ready-made."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ...arrays import NumpyArray
from ...engine.copies import note_copies, repeated_rows
from ...engine.families.verification import check_direction
from ...engine.intervals import BY_PAIR, BY_SUBJECT
from ...engine.labelled import open_sets, score_listed
from ...engine.run import Run
from ...engine.source import Source, Sources, count_failures
from ...errors import InputError, spell
from ...metrics.genuine import GenuinePairs
from ...metrics.roc import as_scored, build_roc
from ...metrics.similarity import failed_score
from ..pairs.listed import FAILED, People, score_list
from ..scores.inputs import read_scores, without_excluded

MOST_PAIRS = 50_000_000  # of a whole set, each of which is held with its score and images


@dataclass(frozen=True, eq=False)
class Comparisons:
    """Higher scores mean more alike. Pair i is of the images `left[i]` and `right[i]`, if those are known."""

    name: str
    scores: NumpyArray
    genuine: NumpyArray
    left: NumpyArray | None = None
    right: NumpyArray | None = None
    images: list[str] | None = None
    source: Source | None = None  # whose rows are the images
    listed: int | None = None  # the number of pairs in the file
    places: NumpyArray | None = None  # of these pairs among those
    people: Callable[[], People] | None = None

    def units(self) -> People:
        if self.people:
            return self.people()
        own = np.arange(len(self.scores))
        return BY_PAIR, own, own

    @property
    def failed(self) -> NumpyArray | None:
        if self.left is None or self.right is None:
            return None
        return np.asarray((self.left == FAILED) | (self.right == FAILED))


def _wanted(genuine: NumpyArray, only: bool | None) -> NumpyArray:
    """`only` is True or False where one class is enough."""
    return np.ones(len(genuine), bool) if only is None else np.asarray(genuine == only)


def of_pair_list(run: Run, sources: Sources, only: bool | None, threshold: float | None) -> Comparisons:
    scored = score_list(run, sources, threshold, "a quality belongs to one image")
    pairs = scored.pairs
    places = np.flatnonzero(_wanted(pairs.genuine, only) & scored.kept)
    run.fingerprint(labels=pairs.genuine, images=pairs.images or pairs.marks, kept=places)
    left, right = scored.rows[places].T
    return Comparisons(
        pairs.source,
        scored.scores[places],
        pairs.genuine[places],
        left,
        right,
        scored.source.names or pairs.images,
        scored.source,
        len(pairs.genuine),
        places,
        lambda: scored.people(places),
    )


def of_whole_set(
    run: Run, sources: Sources, only: bool | None, threshold: float | None, copies: str | None
) -> Comparisons:
    given = run.input("images" if sources.inference else "embeddings")
    opened = open_sets(sources, [given], [run.optional_input("labels")], needs_every_label=True)
    (source,) = opened.sources
    (faces,) = opened.faces(run.context)
    faces = faces.without(faces.people < 0)
    if (repeats := repeated_rows(faces, copies, meets_itself=True)).any():
        run.counts["repeated_rows"] = int(repeats.sum())
        note_copies(run)
        faces = faces.without(repeats)
    run.counts |= opened.counts
    count_failures(run, opened.counts.get("failures_to_acquire", 0))
    run.fingerprint(people=faces.labels, images=faces.names)

    # Every pair of a set is a genuine pair of a set of one person.
    pairs = GenuinePairs.within(run.context, faces.people if only else np.zeros_like(faces.people))
    if (count := int(pairs.counts.sum())) > MOST_PAIRS:
        advice = "" if only else f", or judge the false rejects by {spell('rule', 'fixed')}, which needs no impostors"
        raise InputError(f"{given}: it gives {count:,} pairs, and the limit is {MOST_PAIRS:,}. List some pairs{advice}")
    left, right = pairs.all_rows()
    if only is False:
        left, right = (side[faces.people[left] != faces.people[right]] for side in (left, right))
        pairs = GenuinePairs.listed(left, right)
    scores = score_listed(run.context, pairs, [faces], failed_score([faces.vectors], faces.euclidean, threshold))
    genuine = np.ones(len(left), bool) if only else faces.people[left] == faces.people[right]
    found = Comparisons(
        str(given),
        scores,
        genuine,
        left,
        right,
        source.names,
        source,
        people=lambda: (BY_SUBJECT, faces.people[left], faces.people[right]),
    )
    if faces.origins is None and not faces.failures:
        return found
    rows = np.where(faces.slots < 0, FAILED, np.arange(faces.rows) if faces.origins is None else faces.origins)
    return replace(found, left=rows[left], right=rows[right])


def of_scores(run: Run, distance: bool, only: bool | None) -> Comparisons:
    with run.stage("read"):
        (data,) = without_excluded(run, read_scores(run, distance, None, with_images=True))
    try:
        scores, labels = as_scored(run.context, data.scores, data.labels)
        scores = -scores if distance else scores
        genuine = labels == 1
        is_one_class = genuine.all() or (labels < 1).all()
        auc = 1.0 if is_one_class else build_roc(run.context, scores, labels).auc
    except InputError as error:
        raise InputError(f"{data.name}: {error}") from None
    check_direction(data.name, auc, distance)
    title = run.input("scores").taken.get("score", "").lower()
    if is_one_class and ("sim" if distance else "dist") in title:  # only the title shows the direction
        switch = spell("distance", True)
        raise InputError(f"{data.name}: its scores are in {title}, so {'drop' if distance else 'use'} {switch}")
    if not np.isfinite(scores).all():
        raise InputError(f"{data.name}: a score is NaN or infinite")
    if data.failures:
        run.note(f"{data.failures:,} comparisons have no score, and were left out.")
    run.fingerprint(labels=genuine)
    kept = np.flatnonzero(_wanted(genuine, only))
    taken = kept if len(kept) < len(scores) else slice(None)  # which copies nothing
    found = Comparisons(
        data.name,
        scores[taken],
        genuine[taken],
        listed=len(scores) + data.failures + data.excluded,
        places=kept if data.rows is None else data.rows[kept],
    )
    if subjects := data.subjects:
        found = replace(found, people=lambda: (BY_SUBJECT, subjects[0][kept], subjects[1][kept]))
    if data.images is None:
        return found
    images, places = data.distinct(np.concatenate([side[kept] for side in data.images]))
    return replace(found, left=places[: len(kept)], right=places[len(kept) :], images=images)
