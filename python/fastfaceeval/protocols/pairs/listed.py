"""The scores of a plain pair list, for the protocols that go on from them."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ...arrays import NumpyArray
from ...engine.cross_validation import Rule
from ...engine.exclusions import excluded_pairs
from ...engine.run import Run
from ...engine.source import Source, Sources, count_failures
from ...errors import InputError
from ...io.pair_lists import PairList
from ...io.pair_protocols import read_protocol
from .analysis import people_of
from .measures import measure_cosines, measure_distances
from .trials import record_list
from .vectors import PairedVectors, Wanted, pair_up_images

if TYPE_CHECKING:
    from ...io.image_sets import ImageSet

FAILED = -1  # in place of an image that has no embedding

People = tuple[str, NumpyArray, NumpyArray]
"""The method of the intervals, and the unit that they draw for each side of each pair."""


@dataclass(frozen=True, eq=False)
class ScoredList:
    """Each pair has a score, and its two `rows` in the source. It is `kept` unless it is excluded or skipped."""

    pairs: PairList
    source: Source
    scores: NumpyArray
    rows: NumpyArray
    kept: NumpyArray

    def people(self, places: NumpyArray) -> People:
        method, numbers = people_of(self.pairs)
        return (method, places, places) if numbers is None else (method, numbers[2 * places], numbers[2 * places + 1])


def score_list(run: Run, sources: Sources, threshold: float | None, against_videos: str) -> ScoredList:
    """`against_videos` says why their pairs are refused."""
    with run.stage("read"):
        pairs = read_protocol(run.input("pairs"))
    if pairs.videos:
        raise InputError(f"{pairs.source}: its pairs are of videos, and {against_videos}")
    record_list(run, pairs)
    kept = ~excluded_pairs(run, [pairs])
    may_lack = sources.missing is not None

    def photos() -> "ImageSet":
        from .images import images_for, with_some_people

        return with_some_people(images_for([pairs], run.optional_input("images"), may_lack=may_lack), pairs)

    source = sources.open(photos)
    paired = pair_up_images([pairs], source, "sum", Rule().name, Wanted(kept, may_lack))
    paired = replace(paired.keeping(kept), usable=paired.usable & kept)
    assert paired.fused
    with source.explaining():
        scores = scores_of(run, paired, sources.euclidean, threshold)
    rows = np.full((len(scores), 2), FAILED)
    rows[paired.usable] = paired.fused.rows
    count_failures(run, paired.failures)
    return ScoredList(pairs, source, scores, rows, kept & (paired.usable | (sources.missing != "skip")))


def scores_of(run: Run, paired: PairedVectors, euclidean: bool, threshold: float | None) -> NumpyArray:
    assert paired.fused
    if euclidean:
        return measure_distances(run.context, paired.fused, paired.usable, threshold).scores
    return measure_cosines(run.context, Rule(), paired).scores
