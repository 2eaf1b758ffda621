"""1:N search of labelled probes in a labelled gallery, with or without distractors."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...arrays import NumpyArray, to_numpy
from ...context import Context, Progress, cpu_context
from ...engine.common import CHANCE_NOTE, as_distances, is_at_chance
from ...engine.copies import COPIES, copies_among, copy_notes, repeated_rows, self_pairs
from ...engine.equal_rows import FEWEST_TELLING_DIMENSIONS, LEAST_COSINE_OF_COPIES
from ...engine.families.ranks import CMC_RANKS, FPIR_GRID, FPIRS
from ...engine.fingerprints import OWN, fingerprints
from ...engine.labelled import Faces, OpenSets, impostors_between, open_sets, score_listed
from ...engine.shards import Arrays, Job, Shard, prepared_level, run_job, share
from ...engine.source import Sources, with_failures
from ...errors import InputError, check_choice
from ...io.columns import Inputs
from ...metrics.devices import choose
from ...metrics.genuine import GenuinePairs
from ...metrics.identification import Mates, Searches, average_precisions
from ...metrics.rates import checked_rates, rate_name, unresolved
from ...metrics.search import FARTHEST, nearest
from ...result import Result
from .figures import SearchFigures

RANK_BY = ("identity", "image")
RANKS = (1, 5, 10, 20, 50)
_TOP_BATCH = 1 << 22
_COLLAPSED_COSINE = 0.99


class Identify(SearchFigures, name="identify"):
    pass


def evaluate_identification(
    probes: Any,
    gallery: Any,
    *,
    model: Any = None,
    landmarks: Any = None,
    probe_labels: Any = None,
    gallery_labels: Any = None,
    distractors: Any = None,
    rank_by: str | None = None,
    fpir: Any = FPIRS,
    flip: bool = True,
    layout: str = "auto",
    metric: str = "cosine",
    missing: str | None = None,
    copies: str | None = None,
    columns: Any = None,
    analyse: bool | None = False,
    shard: Shard | None = None,
    device: str = "auto",
    threads: int | None = None,
    progress: Progress | None = None,
) -> Any:
    """The Result with ranks, mAP and, if some probes have no mate, TPIR; or None if `shard` makes only a part.

    Each set is an embeddings file, a mapping or a matrix; or, with a `model`, images.
    docs/search.md has the options.
    """
    fpirs = checked_rates(fpir, "fpir")
    check_choice("rank_by", rank_by or RANK_BY[0], RANK_BY)
    check_choice("copies", copies or COPIES[0], COPIES)
    inputs = Inputs(columns)
    running: dict[str, Any] = {"device": device, "threads": threads, "progress": progress, "shard": shard}
    options = Sources(
        inputs, model=model, landmarks=landmarks, flip=flip, layout=layout, missing=missing, metric=metric, **running
    )
    given = [inputs.add("probes", probes), inputs.add("gallery", gallery)]
    given += [] if distractors is None else [inputs.add("distractors", distractors)]
    labels = inputs.optional("probe_labels", probe_labels), inputs.optional("gallery_labels", gallery_labels)
    opened = open_sets(options, given, labels)
    tinyface = opened.identities[1].from_tinyface
    rank_by = rank_by or ("image" if tinyface else "identity")
    asked, *searched = (source.rows for source in opened.sources)
    dim = opened.sources[0].plain.dim
    sizes = {"products": asked * sum(searched) * dim, "values": (asked + sum(searched)) * dim}
    context = choose(options.device, threads, progress, [source.plain for source in opened.sources], **sizes)
    # A published benchmark is run as it is, with any duplicates that it has.
    sets, own_images, left_out = _without_copies(
        context, opened.faces(context), copies or ("keep" if tinyface else None)
    )
    counts = {one.option: faces.rows for one, faces in zip(given, sets, strict=True)}
    mates = GenuinePairs.between(sets[0].people, sets[1].people).counts - np.bincount(
        own_images[0], minlength=sets[0].rows
    )
    counts |= {"mated_probes": int(np.count_nonzero(mates)), "identities": len(np.unique(sets[1].people))}
    if counts["mated_probes"] == 0:
        cause = "each would only find itself" if len(own_images[0]) else "their labels have nothing in common"
        raise InputError(f"no probe has a mate in the gallery: {cause}")
    counts |= left_out | opened.counts
    settings = {
        "dataset": "TinyFace" if tinyface else given[0].path.stem if given[0].is_file else "identification",
        "flip": opened.sources[0].mirrored is not None,
        "rank_by": rank_by,
        "fpir": fpirs,
    } | options.settings
    if settings["dataset"] == "TinyFace":  # a file may have that name too
        settings["tinyface"] = tinyface
    trials = 10 * counts["probes"]
    names_errors = prepared_level(analyse, trials, shard) == "whole"
    guards_copies = copies != "keep" and not options.euclidean and dim >= FEWEST_TELLING_DIMENSIONS
    work = _Work(context.during("Searching"), sets, own_images, rank_by, names_errors, guards_copies)
    contents = [*(one.vectors.values for one in sets), sets[0].people, sets[1].people]
    contents += [one.slots for one in sets if one.failures]
    data = _fingerprints(opened, sets)
    job = Job(
        "identify", settings, counts, inputs.described(), data, contents, work.compute, finish, trials, options.facts
    )
    return run_job(context, job, shard, analyse)


def _without_copies(
    context: Context, sets: list[Faces], copies: str | None
) -> tuple[list[Faces], tuple[NumpyArray, NumpyArray], dict[str, int]]:
    """Returns the sets, the probes that are in the gallery with their rows there, and the counts of both."""
    repeats = [repeated_rows(one, copies, meets_itself=False) for one in sets[:2]]
    for distractors in sets[2:]:
        repeats.append(np.zeros(distractors.rows, bool))
        for one in sets[:2]:
            repeats[2][copies_among(one, distractors, copies)[1]] = True
    sets = [one.without(rows) for one, rows in zip(sets, repeats, strict=True)]
    left_out = {"repeated_rows": int(sum(map(np.count_nonzero, repeats)))}
    if copies != "keep" and any((one.people < 0).any() for one in sets[:2]):
        sets[:2] = _with_one_person_for_each_copy(sets[0], sets[1])
    # Whoever has no label is a person of their own, with a number that no other row has.
    strangers = 0
    for at, role in enumerate(("probes", "gallery")):
        unlabelled = sets[at].people < 0
        left_out[f"unlabelled_{role}"] = int(unlabelled.sum())
        people = np.where(unlabelled, -1 - strangers - np.cumsum(unlabelled), sets[at].people).astype(np.int32)
        sets[at] = replace(sets[at], people=people)
        strangers += int(unlabelled.sum())
    own_images = self_pairs(context, sets[0], sets[1], copies)
    left_out["self_pairs"] = len(own_images[0])
    return sets, own_images, {name: count for name, count in left_out.items() if count}


def _with_one_person_for_each_copy(probes: Faces, gallery: Faces) -> list[Faces]:
    """An image that is in both sets shows one person, even without a label. It is then found like any other copy."""
    rows, columns = copies_among(probes, gallery, "skip")
    mine = probes.people.copy()
    theirs = gallery.people.copy()
    unlabelled = np.minimum(mine[rows], theirs[columns]) < 0
    rows = rows[unlabelled]
    columns = columns[unlabelled]
    known = np.maximum(mine[rows], theirs[columns])
    mine[rows] = theirs[columns] = np.where(
        known < 0, max(mine.max(initial=0), theirs.max(initial=0)) + 1 + rows, known
    )
    return [replace(probes, people=mine), replace(gallery, people=theirs)]


def _refuse_near_copies(distractors: Faces, best: NumpyArray, mate_scores: NumpyArray) -> None:
    """Only the search finds a distractor that is a probe's vector, rounded or scaled. A few are blank frames."""
    found = np.count_nonzero((best > LEAST_COSINE_OF_COPIES) & (np.abs(mate_scores) < _COLLAPSED_COSINE))
    if found > max(len(best) / 20, 2):
        raise InputError(
            f"{distractors.vectors.name}: it has the embeddings of {found:,} probes, but for rounding or length, so "
            "they would find themselves. Store the images' names in both sets, or count them with --copies keep"
        )


def _fingerprints(opened: OpenSets, sets: list[Faces]) -> dict[str, str]:
    probes, gallery, *distractors = sets
    probe_labels, probe_names = opened.listing(0, probes)
    gallery_labels, gallery_names = opened.listing(1, gallery)
    data = fingerprints(probes=probe_labels, gallery=gallery_labels, images=probe_names)
    data |= fingerprints(distractors=[str(sum(one.rows for one in distractors))], gallery_images=gallery_names)
    if distractors and distractors[0].names:
        return data | fingerprints(distractor_images=distractors[0].names)
    # Without names only the vectors tell two sets of distractors apart, and only under one model.
    for role, faces in zip(("probes", "distractors"), (probes, *distractors) if distractors else (), strict=False):
        some = faces.vectors.values[:: faces.vectors.rows // 64 + 1]
        data |= fingerprints(**{OWN + role: to_numpy(some, role).astype(np.float32).ravel()})
    return data


@dataclass(frozen=True)
class _Work:
    context: Context
    sets: list[Faces]
    own_images: tuple[NumpyArray, NumpyArray]
    rank_by: str
    names_errors: bool
    guards_copies: bool

    def compute(self, index: int, total: int) -> Arrays:
        """Searches for a share of the probes. A probe or a mate that failed is never found."""
        first, last = share(self.sets[0].rows, index, total)
        asked = self.sets[0].take(np.arange(first, last))
        gallery = self.sets[1]
        mine = (self.own_images[0] >= first) & (self.own_images[0] < last)
        pairs = GenuinePairs.between(asked.people, gallery.people)
        pairs = pairs.without(self.own_images[0][mine] - first, self.own_images[1][mine])
        scores = score_listed(self.context, pairs, [asked, gallery], -np.inf)
        owners, rows = pairs.all_rows()
        order = np.lexsort((rows, -scores, owners))
        order = order[scores[order] > -np.inf]
        found = np.bincount(asked.slots[owners[order]], minlength=asked.vectors.rows)
        mates = Mates(np.concatenate([[0], np.cumsum(found)]), scores[order], gallery.slots[rows[order]])
        searched = self._search(asked.usable, mates)
        worst = self._worst(asked.usable, mates, searched) if self.names_errors else {}
        columns = {"mated": pairs.counts > 0, "people": asked.people}
        lost = {"mate_scores": -np.inf, "best_impostor": -np.inf, "ahead": CMC_RANKS, "ap": 0, "trapezoid_ap": 0}
        for name, values in searched.items():
            columns[name] = np.full(asked.rows, lost[name], values.dtype)
            columns[name][asked.slots >= 0] = values
        for name in ("ap", "trapezoid_ap"):
            columns[name][asked.slots >= 0] *= found / np.maximum(pairs.counts[asked.slots >= 0], 1)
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
        for distractors in self.sets[2:]:
            comparison = replace(impostors_between(probes, distractors.usable), row_labels=None)
            more, best = mates.impostors_ahead(self.context, comparison, gallery.rows)
            if self.guards_copies:
                _refuse_near_copies(distractors, best, mate_scores)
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
        }

    def _worst(self, probes: Faces, mates: Mates, searched: Arrays) -> Arrays:
        """Returns the probes with the highest impostor and the lowest mate, each with the image that it met."""
        from ...engine.analysis import WORST_LISTED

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


def finish(result: Result, parts: list[Arrays]) -> Result:
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    mated = columns["mated"]
    fpirs = result.settings["fpir"]
    counts = result.counts
    distance = result.settings.get("distance", False)
    searches = Searches(
        mated, columns["mate_scores"], columns["ahead"], columns["best_impostor"], -FARTHEST if distance else -2
    )
    rates = searches.cmc(CMC_RANKS) / counts["mated_probes"]
    metrics = {f"rank_{rank}": float(rates[rank - 1]) for rank in RANKS} | {"map": float(columns["ap"][mated].mean())}
    # Parts of 0.1.0 have only the data set's name.
    if result.settings.get("tinyface", result.settings["dataset"] == "TinyFace" and "gallery_labels" in result.inputs):
        metrics["published_map"] = float(columns["trapezoid_ap"][mated].mean())
    curves = {"cmc": {"rank": np.arange(1, CMC_RANKS + 1), "rate": rates}}
    if not mated.all():
        for name, values in searches.tpir(fpirs).items():
            metrics |= {
                f"{name}_at_fpir_{rate_name(rate)}": float(value) for rate, value in zip(fpirs, values, strict=True)
            }
        curves["tpir"] = {"fpir": np.array(FPIR_GRID)} | searches.tpir(FPIR_GRID)
        result = replace(result, unresolved=unresolved("fpir", fpirs, int(np.count_nonzero(~mated))))
    at_chance = is_at_chance(metrics["rank_1"], counts["identities"] + counts.get("distractors", 0))
    notes = ((CHANCE_NOTE,) if at_chance else ()) + copy_notes(counts)
    result = replace(result, metrics=metrics, curves=curves, notes=notes)
    result = _analysed(result, searches, columns) if result.settings["analysis"] else result
    result = with_failures(result, counts.get("failures_to_acquire", 0), result.settings.get("missing"))
    return as_distances(result) if distance else result


def _analysed(result: Result, searches: Searches, columns: Arrays) -> Result:
    from ...engine.analysis import BY_SUBJECT, WORST_LISTED, rank_draws, tpir_draws, with_intervals
    from ...metrics.bootstrap import mean_draws

    context = cpu_context(result.settings["threads"])
    mated = searches.mated
    people = columns["people"][mated]
    draws = rank_draws(context, searches.ahead[mated], people, RANKS)
    draws["map"], draws["published_map"] = mean_draws(
        context, people, people, [columns[key][mated] for key in ("ap", "trapezoid_ap")]
    )
    draws |= tpir_draws(context, searches, columns["people"], result.settings["fpir"])
    worst: Any = {}
    for kind, sign in (("impostor", -1), ("genuine", 1)) if result.settings["analysis"] == "whole" else ():
        names = columns[f"{kind}_names"].tolist()
        scores = columns[f"{kind}_scores"]
        order = np.argsort(sign * scores, kind="stable")[:WORST_LISTED]
        worst[kind] = [{"first": names[at][0], "second": names[at][1], "score": float(scores[at])} for at in order]
    return with_intervals(replace(result, worst=worst), BY_SUBJECT, draws, len(people), people)
