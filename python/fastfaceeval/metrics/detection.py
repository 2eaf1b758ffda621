"""Matching of detections to faces, and precision-recall curves."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .. import _core
from ..arrays import NumpyArray
from ..context import Context
from .box_batch import BoxBatch

FALSE_POSITIVE = 0
TRUE_POSITIVE = 1
IGNORED = -1
GRID = 1000


@dataclass(frozen=True, eq=False)
class Matching:
    """What each detection hit. It does not depend on which faces count."""

    scores: NumpyArray
    overlaps: NumpyArray  # with the best face
    faces: NumpyArray  # the face that each detection hits, or -1
    finders: NumpyArray  # the highest-scoring detection on each face, or -1

    def face_scores(self) -> NumpyArray:
        """Returns the highest threshold at which each face is found; minus infinity if never."""
        scores = np.full(len(self.finders), -np.inf)
        found = self.finders >= 0
        scores[found] = self.scores[self.finders[found]]
        return scores

    def outcomes(self, counted: NumpyArray) -> NumpyArray:
        outcomes = np.where(np.append(counted, True), np.int8(FALSE_POSITIVE), np.int8(IGNORED))[self.faces]
        outcomes[self.finders[counted & (self.finders >= 0)]] = TRUE_POSITIVE
        return outcomes


@dataclass(frozen=True, eq=False)
class Curve:
    """By falling threshold, in the detector's units. Precision is NaN while nothing is accepted."""

    threshold: NumpyArray
    precision: NumpyArray
    recall: NumpyArray

    def recall_at_precision(self, precision: float) -> float:
        return float(self.recall[self.precision >= precision].max(initial=0))

    def best_f1(self) -> tuple[float, float]:
        """Returns the best F1 and the highest threshold that gives it."""
        found = np.flatnonzero(self.recall > 0)
        if len(found) == 0:
            return 0.0, np.inf
        f1 = 2 / (1 / self.precision[found] + 1 / self.recall[found])
        return float(f1.max()), float(self.threshold[found[f1.argmax()]])


def match(context: Context, batch: BoxBatch, scores: NumpyArray, least_overlap: float) -> Matching:
    """`batch.a` holds the detections and `batch.b` the faces."""
    best = np.empty(len(scores), np.int64)
    overlaps = np.empty(len(scores))
    context = context.during("Matching boxes")
    context.backend.best_boxes(context, batch, best, overlaps)
    claims = _core.claim_faces(context, batch.a_offsets, batch.b_offsets, best, overlaps, scores, least_overlap)
    return Matching(scores, overlaps, *claims)


@dataclass(frozen=True, eq=False)
class ScoreBins:
    """Counts on WIDER FACE's 1,000 thresholds, by the kinds of csrc/cpu/matches.hpp."""

    detections: NumpyArray
    found: NumpyArray
    lowest: NumpyArray

    @classmethod
    def count(cls, context: Context, matching: Matching, membership: NumpyArray, matlab: bool) -> "ScoreBins":
        scores = matching.scores
        faces = np.flatnonzero(matching.finders >= 0).astype(np.int32)
        low, high = (float(scores.min()), float(scores.max())) if len(scores) else (0.0, 1.0)
        detections, lowest = _core.bin_scores(context, scores, matching.faces, membership, low, high, matlab)
        found, _ = _core.bin_scores(context, scores[matching.finders[faces]], faces, membership, low, high, matlab)
        return cls(detections, found, lowest)

    def curve(self, subset: int, faces: int) -> Curve:
        kinds = [kind for kind in range(8) if kind >> subset & 1]
        true = self.found[kinds, :GRID].sum(axis=0).cumsum()
        accepted = self.detections[[*kinds, 8], :GRID].sum(axis=0).cumsum()
        with np.errstate(invalid="ignore"):
            return Curve(np.minimum.accumulate(self.lowest[:GRID]), true / accepted, true / faces)


def exact_curves(matching: Matching, counted: Sequence[NumpyArray]) -> list[Curve]:
    """Returns each subset's curve, with a point at each distinct score of a true positive."""
    curves = []
    face_scores = matching.face_scores()
    misses = np.sort(matching.scores[matching.faces < 0])
    hits = np.flatnonzero(matching.faces >= 0)
    for faces in counted:
        scores, counts = np.unique(face_scores[faces & (matching.finders >= 0)], return_counts=True)
        is_counted = faces[matching.faces[hits]]
        on_faces = np.sort(matching.scores[hits][is_counted])
        accepted = sum(len(part) - np.searchsorted(part, scores) for part in (misses, on_faces))
        true = counts[::-1].cumsum()
        curves.append(Curve(scores[::-1], true / np.flip(accepted), true / np.count_nonzero(faces)))
    return curves


def average_precision(recall: NumpyArray, precision: NumpyArray) -> float:
    """Returns PASCAL VOC's AP: each gain in recall times the best precision at that recall or beyond."""
    gains = np.diff(recall, prepend=0)
    best_from_here = np.fmax.accumulate(precision[::-1])[::-1]
    return float(np.sum(gains[gains != 0] * best_from_here[gains != 0]))
