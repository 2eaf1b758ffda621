"""One shard's search for its share of the probes."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ...arrays import NumpyArray, quotient
from ...context import Context
from ...engine.equal_rows import LEAST_COSINE_OF_COPIES
from ...engine.families.ranks import CMC_RANKS
from ...engine.labelled import Faces, impostors_between, score_listed
from ...engine.parts import Arrays
from ...engine.shards import share
from ...errors import InputError, spell
from ...metrics.genuine import GenuinePairs
from ...metrics.identification import Mates, average_precisions, best_first
from ...metrics.search import nearest
from ...result import WORST_LISTED

MATES_AT_ONCE = 1 << 20
_TOP_BATCH = 1 << 20
_COLLAPSED_COSINE = 0.99


@dataclass(frozen=True, eq=False)
class Search:
    context: Context
    sets: list[Faces]
    own_images: tuple[NumpyArray, NumpyArray]
    rank_by: str
    names_errors: bool
    guards_copies: bool

    def compute(self, index: int, total: int) -> Arrays:
        """Searches for a share of the probes, so many at a time that their mates take little memory."""
        first, last = share(self.sets[0].rows, index, total)
        offsets = GenuinePairs.between(self.sets[0].people[first:last], self.sets[1].people).offsets
        starts = [first, *(first + 1 + np.flatnonzero(np.diff(offsets[:-1] // MATES_AT_ONCE))).tolist()]
        found = [self._search_rows(start, end) for start, end in pairwise([*starts, last])]
        arrays = {name: np.concatenate([one[name] for one in found]) for name in found[0]}
        if (meets_copy := arrays.pop("meets_copy")).any():
            _refuse_near_copies(self.sets[2], meets_copy)
        return arrays

    def _search_rows(self, first: int, last: int) -> Arrays:
        """A probe or a mate that failed is never found."""
        asked = self.sets[0].take(np.arange(first, last))
        gallery = self.sets[1]
        mine = (self.own_images[0] >= first) & (self.own_images[0] < last)
        pairs = GenuinePairs.between(asked.people, gallery.people)
        pairs = pairs.without(self.own_images[0][mine] - first, self.own_images[1][mine])
        scores = score_listed(self.context, pairs, [asked, gallery], -np.inf)
        owners, rows = pairs.all_rows()
        order = best_first(owners, scores)
        order = order[scores[order] > -np.inf]
        found = np.bincount(asked.slots[owners[order]], minlength=asked.vectors.rows)
        mates = Mates(np.concatenate([[0], np.cumsum(found)]), scores[order], gallery.slots[rows[order]])
        searched = self._search(asked.usable, mates)
        worst = self._worst(asked.usable, mates, searched) if self.names_errors else {}
        columns = {"mated": pairs.counts > 0, "people": asked.people}
        lost = {"mate_scores": -np.inf, "best_impostor": -np.inf, "ahead": CMC_RANKS, "ap": 0, "trapezoid_ap": 0}
        lost["meets_copy"] = False
        for name, values in searched.items():
            columns[name] = np.full(asked.rows, lost[name], values.dtype)
            columns[name][asked.slots >= 0] = values
        for name in ("ap", "trapezoid_ap"):
            columns[name][asked.slots >= 0] *= quotient(found, pairs.counts[asked.slots >= 0])
        return columns | worst

    def _search(self, probes: Faces, mates: Mates) -> Arrays:
        """The distractors rank behind the gallery on a tie."""
        gallery = self.sets[1].usable
        mated = np.diff(mates.offsets) > 0
        best_mates = mates.offsets[:-1][mated]
        ahead, best_impostor = mates.impostors_ahead(self.context, impostors_between(probes, gallery), 0)
        first_ahead = np.zeros(probes.rows, np.int64)
        first_ahead[mated] = ahead[best_mates]
        mate_scores = np.full(probes.rows, -np.inf, np.float32)
        mate_scores[mated] = mates.scores[best_mates]
        if self.rank_by == "identity":
            self._count_identities(probes, first_ahead)
        meets_copy = np.zeros(probes.rows, bool)
        for distractors in self.sets[2:]:
            comparison = replace(impostors_between(probes, distractors.usable), row_labels=None)
            more, best = mates.impostors_ahead(self.context, comparison, gallery.rows)
            if self.guards_copies:
                meets_copy |= (best > LEAST_COSINE_OF_COPIES) & (np.abs(mate_scores) < _COLLAPSED_COSINE)
            ahead += more
            best_impostor = np.maximum(best_impostor, best)
            first_ahead[mated] += more[best_mates]
        plain, trapezoid = average_precisions(mates.offsets, ahead)
        return {
            "mate_scores": mate_scores,
            "best_impostor": best_impostor,
            "ahead": np.where(mated, np.minimum(first_ahead, CMC_RANKS), CMC_RANKS),
            "ap": plain,
            "trapezoid_ap": trapezoid,
            "meets_copy": meets_copy,
        }

    def _worst(self, probes: Faces, mates: Mates, searched: Arrays) -> Arrays:
        """Returns the probes with the highest impostor and the lowest mate, each with the image that it met."""
        mate_scores = searched["mate_scores"]
        best_impostor = searched["best_impostor"]
        mated = np.flatnonzero(np.diff(mates.offsets))
        weak = mated[np.argsort(mate_scores[mated], kind="stable")[:WORST_LISTED]]
        alarming = np.argsort(-best_impostor, kind="stable")[:WORST_LISTED]
        alarming = alarming[best_impostor[alarming] > -np.inf]
        met = {}
        for faces in self.sets[:0:-1] if len(alarming) else ():
            scores, rows = nearest(self.context, impostors_between(probes, faces.usable, alarming), 1)
            for at in np.flatnonzero(scores[:, 0] == best_impostor[alarming]).tolist():
                met[at] = faces.usable.names_of(rows[at])[0]
        sides = {
            "genuine": (weak, self.sets[1].usable.names_of(mates.rows[mates.offsets[weak]]), mate_scores),
            "impostor": (alarming, [met[at] for at in range(len(alarming))], best_impostor),
        }
        arrays = {}
        for kind, (chosen, others, values) in sides.items():
            pairs = zip(probes.names_of(chosen), others, strict=True)
            names = [[name if isinstance(name, str) else f"row {name}" for name in pair] for pair in pairs]
            arrays[f"{kind}_names"] = np.array(names, str).reshape(-1, 2)
            arrays[f"{kind}_scores"] = values[chosen]
        return arrays

    def _count_identities(self, probes: Faces, ahead: NumpyArray) -> None:
        """Turns counts of the images before each probe's mate into counts of people, exact up to CMC_RANKS."""
        gallery = self.sets[1].usable
        sizes = np.sort(np.unique(gallery.people, return_counts=True)[1])
        rows = np.flatnonzero(ahead > 1)
        if sizes[-1] == 1 or len(rows) == 0:
            return
        # No list of this many images can hold fewer than CMC_RANKS people.
        depths = np.minimum(ahead, sizes[-CMC_RANKS:].sum())
        rows = rows[np.argsort(depths[rows])]
        for batch in np.array_split(rows, min(len(rows), len(rows) * int(depths.max()) // _TOP_BATCH + 1)):
            _, found = nearest(self.context, impostors_between(probes, gallery, batch), int(depths[batch].max()))
            # A place beyond a probe's depth repeats its first, which adds no person.
            seen = gallery.people[np.where(np.arange(found.shape[1]) < depths[batch, None], found, found[:, :1])]
            ahead[batch] = 1 + np.count_nonzero(np.diff(np.sort(seen, axis=1), axis=1), axis=1)


def _refuse_near_copies(distractors: Faces, meets_copy: NumpyArray) -> None:
    """Only the search finds a distractor that is a probe's vector, rounded or scaled. A few are blank frames."""
    found = np.count_nonzero(meets_copy)
    if found > max(len(meets_copy) / 20, 2):
        raise InputError(
            f"{distractors.vectors.name}: it has the embeddings of {found:,} probes, but for rounding or length, so "
            "they would find themselves. Store the images' names in both sets, "
            f"or count them with {spell('copies', 'keep')}"
        )
