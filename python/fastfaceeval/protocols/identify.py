"""1:N search of labelled probes in a labelled gallery, with or without distractors."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import NumpyArray, Vectors
from ..context import Context, Progress, cpu_context
from ..errors import InputError, check_choice
from ..io.embeddings import load_embeddings
from ..io.files import describe, is_path
from ..io.identities import identities, is_tinyface_list, numbered
from ..metrics.devices import choose
from ..metrics.genuine import GenuinePairs
from ..metrics.identification import Mates, Searches, average_precisions
from ..metrics.rates import checked_rates, rate_name, unresolved
from ..metrics.search import Comparison, nearest
from ..result import Result
from .common import CHANCE_NOTE, CMC_RANKS, FPIR_GRID, FPIRS, fingerprints, inference_for
from .labelled import Faces
from .shards import Arrays, Job, Shard, prepared_level, run_job, share

RANK_BY = ("identity", "image")
RANKS = (1, 5, 10, 20, 50)
_TOP_BATCH = 1 << 22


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
    tinyface = is_tinyface_list(gallery_labels)
    rank_by = rank_by or ("image" if tinyface else "identity")
    check_choice("rank_by", rank_by, RANK_BY)
    given = {"probes": probes, "gallery": gallery} | ({} if distractors is None else {"distractors": distractors})
    sets_given, labels = list(given.values()), (probe_labels, gallery_labels)
    if inference := inference_for(model, landmarks, flip, device, threads, progress, shard):
        sets_given = list(inference.embed_sets(given, labels))
        layout, device = "single", inference.metrics_device
    sources = [load_embeddings(source, layout) for source in sets_given]
    if len(set(dims := [source.plain.dim for source in sources])) > 1:
        raise InputError(f"{', '.join(given)} differ in dimensions: {', '.join(map(str, dims))}")
    if flip and len({source.mirrored is None for source in sources}) > 1:
        raise InputError("only some of the sets have mirrored embeddings (embs_f); add the rest, or use --no-flip")
    known = list(map(identities, sources, labels))
    people = numbered(*known)
    counts = {role: source.plain.rows for role, source in zip(given, sources, strict=True)}
    counts |= {"mated_probes": int(np.isin(people[0], people[1]).sum()), "identities": len(np.unique(people[1]))}
    if counts["mated_probes"] == 0:
        raise InputError("no probe has a mate in the gallery: their labels have nothing in common")
    searched = counts["gallery"] + counts.get("distractors", 0)
    sizes = {"products": counts["probes"] * searched * dims[0], "values": (counts["probes"] + searched) * dims[0]}
    context = choose(device, threads, progress, [source.plain for source in sources], **sizes)
    sets = [Faces.of(context, source, flip) for source in sources]
    if sets[0].names and sets[1].names and (both := set(sets[0].names) & set(sets[1].names)):
        row, other = sets[0].names.index(name := min(both)), sets[1].names.index(name)
        if (sets[0].vectors.values[row] == sets[1].vectors.values[other]).all():
            raise InputError(f"{name!r} is both a probe and a gallery image, so it would find itself")

    settings = {
        "dataset": "TinyFace" if tinyface else Path(probes).stem if is_path(probes) else "identification",
        "flip": sets[0].flipped,
        "rank_by": rank_by,
        "fpir": checked_rates(fpir, "fpir"),
    }
    data = fingerprints(
        probes=known[0], gallery=known[1], images=sources[0].names, distractors=[str(counts.get("distractors", 0))]
    )
    given |= {"probe_labels": probe_labels, "gallery_labels": gallery_labels}
    inputs = {role: describe(source) for role, source in given.items() if source is not None}
    trials = 10 * counts["probes"]
    work = _Work(
        context.during("Searching"),
        sets,
        people[0],
        people[1],
        rank_by,
        prepared_level(analyse, trials, shard) == "whole",
    )
    contents = [*(one.vectors.values for one in sets), *people]
    facts = inference.facts if inference else None
    return run_job(
        context,
        Job("identify", settings, counts, inputs, data, contents, work.compute, finish, trials, facts),
        shard,
        analyse,
    )


@dataclass(frozen=True)
class _Work:
    context: Context
    sets: list[Faces]
    probe_people: NumpyArray
    gallery_people: NumpyArray
    rank_by: str
    names_errors: bool

    def compute(self, index: int, total: int) -> Arrays:
        """For a share of the probes. The distractors rank behind the gallery on a tie."""
        first, last = share(len(self.probe_people), index, total)
        probes, gallery, people = self.sets[0].part(first, last), self.sets[1].vectors, self.probe_people[first:last]
        pairs = GenuinePairs.between(people, self.gallery_people)
        scores, offsets = pairs.scores(self.context, probes, gallery), pairs.offsets
        owners, rows = pairs.rows_of(np.arange(len(scores)))
        order = np.lexsort((rows, -scores, owners))
        mates, mated = Mates(offsets, scores[order], rows[order]), pairs.counts > 0

        ahead, best_impostor = mates.impostors_ahead(
            self.context, Comparison(probes, gallery, False, people, self.gallery_people), 0
        )
        first_ahead, mate_scores = np.zeros(len(people), np.int64), np.zeros(len(people), np.float32)
        first_ahead[mated], mate_scores[mated] = ahead[offsets[:-1][mated]], mates.scores[offsets[:-1][mated]]
        if self.rank_by == "identity":
            self._count_identities(probes, first_ahead)
        for distractors in self.sets[2:]:
            more, best = mates.impostors_ahead(self.context, Comparison(probes, distractors.vectors), gallery.rows)
            ahead, best_impostor = ahead + more, np.maximum(best_impostor, best)
            first_ahead[mated] += more[offsets[:-1][mated]]
        plain, trapezoid = average_precisions(offsets, ahead)
        found = {"mated": mated, "mate_scores": mate_scores, "best_impostor": best_impostor, "people": people}
        if self.names_errors:
            found |= self._worst(first, mates, mated, mate_scores, best_impostor)
        return found | {"ahead": np.minimum(first_ahead, CMC_RANKS), "ap": plain, "trapezoid_ap": trapezoid}

    def _worst(
        self, first: int, mates: Mates, mated: NumpyArray, mate_scores: NumpyArray, best_impostor: NumpyArray
    ) -> Arrays:
        """The probes with the highest impostor and the lowest mate, each with the image that it met."""
        from .analysis import WORST_LISTED

        weak = np.flatnonzero(mated)[np.argsort(mate_scores[mated], kind="stable")[:WORST_LISTED]]
        alarming = np.argsort(-best_impostor, kind="stable")[
            : min(WORST_LISTED, np.count_nonzero(best_impostor > -np.inf))
        ]
        probes, met = Vectors(self.sets[0].vectors.values[alarming + first], "probes"), {}
        for faces in self.sets[:0:-1] if len(alarming) else ():
            labels = (
                (self.probe_people[alarming + first], self.gallery_people) if faces is self.sets[1] else (None, None)
            )
            scores, rows = nearest(self.context, Comparison(probes, faces.vectors, False, *labels), 1)
            for at in np.flatnonzero(scores[:, 0] == best_impostor[alarming]).tolist():
                met[at] = faces.names_of(rows[at])[0]
        sides = {
            "genuine": (weak, self.sets[1].names_of(mates.rows[mates.offsets[weak]]), mate_scores),
            "impostor": (alarming, [met[at] for at in range(len(alarming))], best_impostor),
        }
        arrays = {}
        for kind, (chosen, others, values) in sides.items():
            arrays[f"{kind}_names"] = np.array(
                [
                    [name if isinstance(name, str) else f"row {name}" for name in pair]
                    for pair in zip(self.sets[0].names_of(chosen + first), others, strict=True)
                ],
                str,
            ).reshape(-1, 2)
            arrays[f"{kind}_scores"] = values[chosen]
        return arrays

    def _count_identities(self, probes: Vectors, ahead: NumpyArray) -> None:
        """Turns counts of the images before each probe's mate into counts of people, exact up to CMC_RANKS."""
        sizes, rows = np.sort(np.unique(self.gallery_people, return_counts=True)[1]), np.flatnonzero(ahead > 1)
        if sizes[-1] == 1 or len(rows) == 0:
            return
        # No list of this many images can hold fewer than CMC_RANKS people.
        depths = np.minimum(ahead, sizes[-CMC_RANKS:].sum())
        rows = rows[np.argsort(depths[rows])]
        for batch in np.array_split(rows, min(len(rows), len(rows) * int(depths.max()) // _TOP_BATCH + 1)):
            comparison = Comparison(Vectors(probes.values[batch], probes.name), self.sets[1].vectors)
            _, found = nearest(self.context, comparison, int(depths[batch].max()))
            seen = np.sort(
                np.where(np.arange(found.shape[1]) < depths[batch, None], self.gallery_people[found], -1), axis=1
            )
            ahead[batch] = np.count_nonzero(np.diff(seen, axis=1, prepend=-1), axis=1)


def finish(result: Result, parts: list[Arrays]) -> Result:
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    mated, fpirs, counts = columns["mated"], result.settings["fpir"], result.counts
    searches = Searches(mated, columns["mate_scores"], columns["ahead"], columns["best_impostor"])
    rates = searches.cmc(CMC_RANKS) / counts["mated_probes"]
    metrics = {f"rank_{rank}": float(rates[rank - 1]) for rank in RANKS} | {"map": float(columns["ap"][mated].mean())}
    if result.settings["dataset"] == "TinyFace":
        metrics["published_map"] = float(columns["trapezoid_ap"][mated].mean())
    curves = {"cmc": {"rank": np.arange(1, CMC_RANKS + 1), "rate": rates}}
    if not mated.all():
        for name, values in searches.tpir(fpirs).items():
            metrics |= {
                f"{name}_at_fpir_{rate_name(rate)}": float(value) for rate, value in zip(fpirs, values, strict=True)
            }
        curves["tpir"] = {"fpir": np.array(FPIR_GRID)} | searches.tpir(FPIR_GRID)
        result = replace(result, unresolved=unresolved("fpir", fpirs, int(np.count_nonzero(~mated))))
    at_chance = metrics["rank_1"] < min(0.5, 3 / (counts["identities"] + counts.get("distractors", 0)))
    result = replace(result, metrics=metrics, curves=curves, notes=(CHANCE_NOTE,) * at_chance)
    return _analysed(result, searches, columns) if result.settings["analysis"] else result


def _analysed(result: Result, searches: Searches, columns: Arrays) -> Result:
    from ..metrics.bootstrap import mean_draws
    from .analysis import BY_SUBJECT, WORST_LISTED, rank_draws, tpir_draws, with_intervals

    context, mated = cpu_context(result.settings["threads"]), searches.mated
    people = columns["people"][mated]
    draws = rank_draws(context, searches.ahead[mated], people, RANKS)
    draws["map"], draws["published_map"] = mean_draws(
        context, people, people, [columns[key][mated] for key in ("ap", "trapezoid_ap")]
    )
    draws |= tpir_draws(context, searches, columns["people"], result.settings["fpir"])
    worst = {}
    for kind, sign in (("impostor", -1), ("genuine", 1)) if result.settings["analysis"] == "whole" else ():
        names, scores = columns[f"{kind}_names"].tolist(), columns[f"{kind}_scores"]
        order = np.argsort(sign * scores, kind="stable")[:WORST_LISTED]
        worst[kind] = [{"first": names[at][0], "second": names[at][1], "score": float(scores[at])} for at in order]
    return with_intervals(replace(result, worst=worst), BY_SUBJECT, draws, len(people), people)
