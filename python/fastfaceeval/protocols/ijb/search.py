"""The two 1:N protocols of IJB-B and IJB-C."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...arrays import NumpyArray, Vectors, to_numpy
from ...context import Context
from ...engine.families.ranks import CMC_RANKS, FPIR_GRID, RANKS
from ...errors import InputError
from ...io.ijb import Release
from ...metrics.identification import Searches, closed_set_thresholds, search_gallery
from ...metrics.rates import rate_name
from ...metrics.similarity import FAILED_COSINE, score_pairs
from ...result import Curve

GALLERIES = ("gallery_1", "gallery_2")
CLOSED_SET_FARS = (1e-2, 1e-1)


@dataclass(frozen=True, eq=False)
class SearchLists:
    """Places among all templates. The gallery is the first one followed by the second."""

    probes: NumpyArray
    gallery: NumpyArray
    first_size: int
    mates: NumpyArray  # each probe's row in the gallery, or -1
    subjects: NumpyArray  # of the probes

    @property
    def parts(self) -> tuple[slice, slice]:
        return slice(0, self.first_size), slice(self.first_size, len(self.gallery))

    @property
    def mated_counts(self) -> list[int]:
        return [int(np.count_nonzero((self.mates >= part.start) & (self.mates < part.stop))) for part in self.parts]

    @property
    def counts(self) -> dict[str, int]:
        counts = {"probes": len(self.probes)}
        for name, part, mated in zip(GALLERIES, self.parts, self.mated_counts, strict=True):
            counts |= {name: part.stop - part.start, f"{name}_mated_probes": mated}
        return counts

    def without_failures(self, usable: NumpyArray) -> "SearchLists":
        """Keeps the templates that a mask marks. A probe whose mate is not kept has none."""
        probes = usable[self.probes]
        gallery = usable[self.gallery]
        places = np.append(np.where(gallery, np.cumsum(gallery) - 1, -1), -1)
        first_size = int(gallery[: self.first_size].sum())
        lists = SearchLists(
            self.probes[probes], self.gallery[gallery], first_size, places[self.mates[probes]], self.subjects[probes]
        )
        if 0 in lists.mated_counts:
            raise InputError("in one of the galleries, no template with an embedding has a probe with one")
        return lists


def read_search_lists(context: Context, release: Release, templates: NumpyArray) -> SearchLists:
    first, second, probes = (release.read_roster(context, role, templates) for role in (*GALLERIES, "probes"))
    subjects = np.concatenate([first.subjects, second.subjects])
    order = np.argsort(subjects)
    if len(twice := np.flatnonzero(np.diff(subjects[order]) == 0)):
        files = " and ".join(str(release.paths[role]) for role in GALLERIES)
        raise InputError(f"{files}: subject {subjects[order[twice[0]]]} has more than one gallery template")
    nearest = order[np.minimum(np.searchsorted(subjects, probes.subjects, sorter=order), len(order) - 1)]
    mates = np.where(subjects[nearest] == probes.subjects, nearest, -1)
    lists = SearchLists(
        probes.templates,
        np.concatenate([first.templates, second.templates]),
        len(first.templates),
        mates,
        probes.subjects,
    )
    for role, mated in zip(GALLERIES, lists.mated_counts, strict=True):
        if mated == 0:
            raise InputError(
                f"{release.paths[role]}: none of its subjects has a probe in {release.paths['probes'].name}"
            )
    return lists


def _search(
    context: Context, vectors: Vectors, lists: SearchLists, slots: NumpyArray
) -> tuple[list[Searches], NumpyArray]:
    """Searches each gallery, and finds the closed set's thresholds. Every listed template must be usable."""
    mated = lists.mates >= 0
    probe_rows = slots[lists.probes]
    gallery_rows = slots[lists.gallery]
    mate_scores = np.full(len(mated), np.inf, np.float32)
    listed = score_pairs(context, vectors, probe_rows[mated], gallery_rows[lists.mates[mated]])
    mate_scores[mated] = to_numpy(listed, "scores")
    context = context.during("Searching the galleries")
    probes = _rows(vectors, probe_rows)
    gallery = _rows(vectors, gallery_rows)
    searches = [
        search_gallery(
            context, probes, Vectors(gallery.values[part], gallery.name), lists.mates - part.start, mate_scores
        )
        for part in lists.parts
    ]
    return searches, closed_set_thresholds(context, probes, gallery, lists.mates, _merged(searches), CLOSED_SET_FARS)


def _merged(searches: list[Searches]) -> Searches:
    first, second = searches
    best_impostor = np.maximum(first.best_impostor, second.best_impostor)
    return Searches(first.mated | second.mated, first.mate_scores, first.ahead + second.ahead, best_impostor)


def _with_failures(found: Searches, lists: SearchLists, part: slice, usable: NumpyArray) -> Searches:
    """Adds the probes that failed. Neither they nor those whose mate failed find anything."""
    searched = usable[lists.probes]
    lost = ~searched | ((lists.mates >= 0) & ~usable[lists.gallery][lists.mates])
    places = np.maximum(np.cumsum(searched) - 1, 0)
    nothing = np.float32(FAILED_COSINE)
    return Searches(
        (lists.mates >= part.start) & (lists.mates < part.stop),
        np.where(lost, nothing, found.mate_scores[places]),
        np.where(lost, CMC_RANKS, found.ahead[places]),
        np.where(searched, found.best_impostor[places], nothing),
    )


def search_galleries(
    context: Context, vectors: Vectors, lists: SearchLists, fpirs: Sequence[float], slots: NumpyArray
) -> tuple[dict[str, float], dict[str, Curve], list[Searches]]:
    """Returns the metrics, curves and searches of the open set for each gallery, and of the merged closed set.

    `slots` are the templates' rows among the vectors, with -1 for one that failed.
    """
    usable = slots >= 0
    found, thresholds = _search(context, vectors, lists.without_failures(usable), slots)
    searches = [_with_failures(one, lists, part, usable) for one, part in zip(found, lists.parts, strict=True)]
    merged = _merged(searches)
    mated = merged.mated
    hits = [search.cmc(CMC_RANKS) for search in searches]
    cmc = {"": (hits[0] + hits[1]) / mated.sum(), "closed_set_": merged.cmc(CMC_RANKS) / mated.sum()}
    cmc |= {f"{name}_": found / count for name, found, count in zip(GALLERIES, hits, lists.mated_counts, strict=True)}
    metrics = {f"{prefix}rank_{rank}": float(rates[rank - 1]) for prefix, rates in cmc.items() for rank in RANKS}
    for name, values in _open_set_rates(searches, fpirs).items():
        metrics |= {
            f"{name}_at_fpir_{rate_name(fpir)}": float(value) for fpir, value in zip(fpirs, values, strict=True)
        }
    for far, threshold in zip(CLOSED_SET_FARS, thresholds, strict=True):
        metrics[f"closed_set_pr_at_far_{rate_name(far)}"] = float((merged.mate_scores[mated] > threshold).mean())
        metrics[f"closed_set_highest_rejected_at_far_{rate_name(far)}"] = float(threshold)
    return (
        metrics,
        {
            "cmc": {"rank": np.arange(1, CMC_RANKS + 1)} | {f"{prefix}rate": rates for prefix, rates in cmc.items()},
            "tpir": {"fpir": np.array(FPIR_GRID)} | _open_set_rates(searches, FPIR_GRID),
        },
        [*searches, merged],
    )


def _rows(vectors: Vectors, rows: NumpyArray) -> Vectors:
    adjoining = (np.diff(rows) == 1).all()
    return Vectors(
        vectors.values[int(rows[0]) : int(rows[-1]) + 1] if adjoining else vectors.values[rows], vectors.name
    )


def _open_set_rates(searches: list[Searches], fpirs: Sequence[float]) -> dict[str, NumpyArray]:
    rates = {}
    for rule in ("published_", ""):
        each = [search.tpir(fpirs, published=bool(rule)) for search in searches]
        rates[f"{rule}tpir"] = (each[0]["tpir"] + each[1]["tpir"]) / 2
        for gallery, columns in zip(GALLERIES, each, strict=True):
            rates |= {f"{gallery}_{rule}{name}": values for name, values in columns.items()}
    return rates
