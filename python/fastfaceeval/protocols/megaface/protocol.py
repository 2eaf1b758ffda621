"""MegaFace challenge 1: FaceScrub probes among up to a million distractors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...arrays import NumpyArray, Vectors
from ...context import Context, Progress, cpu_context
from ...engine.common import CHANCE_NOTE, is_at_chance
from ...engine.families.ranks import CMC_RANKS, RANKS
from ...engine.fingerprints import fingerprints
from ...engine.labelled import Faces, score_listed
from ...engine.shards import Arrays, Job, Shard, prepared_level, run_job, share
from ...engine.source import Sources, with_failures
from ...errors import InputError
from ...io.columns import Inputs
from ...io.files import PathLike, stamp
from ...io.identities import Identities, number_people
from ...io.names import NameIndex
from ...metrics.api import pool_templates
from ...metrics.devices import choose
from ...metrics.genuine import GenuinePairs
from ...metrics.identification import found_within
from ...metrics.impostors import MOST_KEPT, among_highest, best_impostors, deep_enough
from ...metrics.rates import OperatingPoint, allowed_errors, checked_rates, just_above, rate_name, unresolved
from ...metrics.search import ScoreMatrix, nearest
from ...metrics.similarity import FAILED_COSINE
from ...result import Result
from .figures import MegaFaceFigures
from .files import PROBE_LIST, distractor_lists, feature_paths, read_features, read_list, read_noise

FARS = (1e-6,)
COLLAPSED_COSINE = 0.999


class MegaFace(MegaFaceFigures, name="megaface"):
    pass


def evaluate_megaface(
    distractors: PathLike,
    probes: PathLike,
    lists: PathLike,
    *,
    ending: str | None = None,
    model: Any = None,
    landmarks: Any = None,
    flip: bool = True,
    sizes: Sequence[int] | None = None,
    probe_list: PathLike | None = None,
    probe_noise: PathLike | None = None,
    distractor_noise: PathLike | None = None,
    missing: str | None = None,
    columns: Any = None,
    far: Any = FARS,
    analyse: bool | None = False,
    shard: Shard | None = None,
    device: str = "auto",
    threads: int | None = None,
    progress: Progress | None = None,
) -> Any:
    """The Result with ranks and TAR for each number of distractors; or None if `shard` makes only a part.

    `distractors` and `probes` are the folders of feature files, and `lists` the devkit's templatelists.
    With a `model` in place of an `ending`, they are the folders of images.
    """
    fars = checked_rates(far, "far")
    inputs = Inputs(columns)
    listed = inputs.add("probe_list", probe_list or Path(lists, PROBE_LIST))
    names, ids = read_list(listed.path, "path", "id")
    (people,) = number_people([Identities(str(listed), np.array(ids))])
    if len(set(names)) < len(names) or people.min() < 0:
        raise InputError(f"{listed}: it lists an image twice, or one without an id")
    by_size = {size: read_list(path, "path")[0] for size, path in distractor_lists(lists, sizes).items()}
    counts = {"probes": len(names)}
    if distractor_noise is not None:
        noise = read_noise(inputs.add("distractor_noise", distractor_noise))
        noisy = {size: _among(noise, one) for size, one in by_size.items()}
        by_size = {size: [name for name in one if name not in noisy[size]] for size, one in by_size.items()}
        counts |= {"distractor_noise_entries": len(noise), "noisy_distractors": len(noisy[max(noisy)])}
    counts |= {f"distractors_{size}": len(listed) for size, listed in by_size.items()}
    largest = counts[f"distractors_{max(by_size)}"]
    if not all(by_size.values()):
        raise InputError(f"{distractor_noise}: it leaves one of the lists with no distractor")
    if not fars or max(fars) == 1 or max(fars) * largest * len(names) >= MOST_KEPT:
        raise InputError(f"far must list rates below 1 that allow fewer than {MOST_KEPT:,} false accepts")

    if (ending is None) == (model is None):
        raise InputError("give either the feature files' ending or a model")
    running: dict[str, Any] = {"device": device, "threads": threads, "progress": progress}
    options = Sources(inputs, model=model, landmarks=landmarks, flip=flip, missing=missing, **running)
    context = choose(options.device, threads, progress, products=len(names) * largest * 512, values=largest * 512)

    def features_of(role: str, listed: Sequence[str]) -> NumpyArray:
        """An image that failed has a row of zeros."""
        root = probes if role == "probes" else distractors
        if options.inference:
            return options.inference.embed_summed(root, listed, role)
        return read_features(context, root, listed, ending or "", missing is not None)

    features = features_of("probes", names)
    if not features.any():
        raise InputError(f"{probes}: no probe has a feature; check the folder and the ending")
    if probe_noise is not None:
        noise = read_noise(inputs.add("probe_noise", probe_noise))
        is_noisy = np.isin(names, list(_among(noise, names)))
        counts |= {"probe_noise_entries": len(noise), "noisy_probes": int(is_noisy.sum())}
        _replace_noisy(features, people, is_noisy, ids, probe_noise)
    inputs.check_columns_used()
    present = np.flatnonzero(_filled_rows(features))
    failures = len(names) - len(present)
    faces = Faces(
        Vectors(features[present], str(probes)), False, names, people, people, present=present if failures else None
    )
    faces = faces.usable if missing == "skip" else faces
    names = faces.names or []
    people = faces.people
    counts |= {"probes": faces.rows} | ({"failures_to_acquire": failures} if failures else {})
    trials = GenuinePairs.within(context, people)
    counts |= {"genuine": int(trials.counts.sum()), "impostor": largest * len(names)}
    if counts["genuine"] == 0:
        raise InputError(f"{listed}: nobody has two images, so there is no trial")

    settings = {"dataset": "MegaFace", "sizes": list(by_size), "far": fars, "ending": ending} | options.settings
    data = fingerprints(probes=names, distractors=by_size[max(by_size)], noise=[str(counts.get("noisy_probes"))])
    folders = {"distractors": {"path": str(distractors)}, "probes": {"path": str(probes)}}
    work = _Work(
        context.during("Searching"),
        faces,
        trials,
        distractors,
        by_size,
        features_of,
        max(fars),
        bool(prepared_level(analyse, counts["genuine"], shard)),
    )

    def stamps(index: int, total: int) -> list[str]:
        mine = [name for listed in by_size.values() for name in listed[slice(*share(len(listed), index, total))]]
        return list(map(stamp, feature_paths(distractors, mine, ending or "")))

    return run_job(
        context,
        Job(
            "megaface",
            settings,
            counts,
            folders | inputs.described(),
            data,
            [features, people, *by_size.values()],
            work.compute,
            finish,
            counts["genuine"],
            options.facts,
            stamps,
        ),
        shard,
        analyse,
    )


def _filled_rows(features: NumpyArray) -> NumpyArray:
    """Returns the mask of the rows that are not all zeros. The first column settles nearly all of them."""
    filled = features[:, 0] != 0
    filled[~filled] = features[~filled].any(axis=1)
    return np.asarray(filled)


def _among(noise: list[str], names: list[str]) -> set[str]:
    """Returns the names that a noise list holds. The published list of distractors spells them as their lists do."""
    found = set(noise).intersection(names)
    return found or {names[at] for at in NameIndex(names).find_all(noise) if at is not None}


def _replace_noisy(
    features: NumpyArray, people: NumpyArray, noisy: NumpyArray, ids: list[str], source: PathLike
) -> None:
    """As in the refined protocol: by the normalised sum of that person's clean features."""
    clean = ~noisy & _filled_rows(features)
    if (lost := noisy & ~np.isin(people, people[clean])).any():
        raise InputError(f"{source}: it lists every image of {ids[int(lost.argmax())]!r}")
    known, centres = pool_templates(features[clean], people[clean], normalize=True, device="cpu")
    features[noisy] = centres[np.searchsorted(known, people[noisy])]


@dataclass(frozen=True)
class _Work:
    context: Context
    probes: Faces
    trials: GenuinePairs
    root: PathLike
    by_size: dict[int, list[str]]
    features_of: Callable[[str, Sequence[str]], NumpyArray]
    far: float
    analyse: bool

    def compute(self, index: int, total: int) -> Arrays:
        """For a share of each list's distractors, so that a shard reads only its own files."""
        people = self.probes.people
        scores = score_listed(self.context, self.trials, [self.probes], FAILED_COSINE)
        # Each pair is two trials, one for either image as the probe.
        askers = np.concatenate(self.trials.all_rows())
        needed = np.tile(scores, 2)
        # A mate wins a tie, as in FaceX-Zoo. That must not reward a model that makes all faces alike.
        beaten = np.where(needed > COLLAPSED_COSINE, np.nextafter(needed, np.float32(0)), needed)
        arrays = {"genuine": scores, "people": people, "askers": people[askers]} if index == 0 else {}
        for size, listed in self.by_size.items():
            names = listed[slice(*share(len(listed), index, total))]
            ahead = np.where(needed == FAILED_COSINE, CMC_RANKS, 0)
            highest = np.zeros(0, np.float32)
            owners = np.zeros(0, np.int64)
            features = self.features_of("distractors", names) if names else np.zeros((0, 1))
            usable = _filled_rows(features)
            if usable.any():
                distractors = Vectors(features if usable.all() else features[usable], str(self.root))
                matrix = ScoreMatrix(self.probes.vectors, distractors)
                top, _ = nearest(self.context, matrix, min(CMC_RANKS, distractors.rows))
                slots = self.probes.slots[askers]  # a failed probe's trials are lost whichever row this reads
                ahead = sum((column[slots] > beaten for column in top.T), ahead)
                rank = allowed_errors(self.far, self.probes.rows * len(listed))
                highest, owners = self._highest(top, distractors, deep_enough(rank) if self.analyse else rank + 1)
                owners = self.probes.rows_with_vectors[owners]
            arrays |= {f"ahead_{size}": ahead, f"highest_{size}": highest, f"owners_{size}": owners}
            arrays[f"failed_{size}"] = np.array(np.count_nonzero(~usable))
        return arrays

    def _highest(self, top: NumpyArray, distractors: Vectors, count: int) -> tuple[NumpyArray, NumpyArray]:
        """The `count` highest scores and their probes. Only a probe whose whole list is among them can have more."""
        floor = np.sort(top, axis=None)[-count] if count <= top.size else -np.inf
        full = (top[:, -1] >= floor) & (top.shape[1] < distractors.rows)
        rows, _, more = best_impostors(
            self.context,
            ScoreMatrix(Vectors(self.probes.vectors.values[full], self.probes.vectors.name), distractors),
            count,
        )
        scores = np.concatenate([top[~full].ravel(), more])
        owners = np.concatenate([np.repeat(np.flatnonzero(~full), top.shape[1]), np.flatnonzero(full)[rows]])
        kept = np.argpartition(scores, -min(count, len(scores)))[-count:]
        return scores[kept], owners[kept]


def finish(result: Result, parts: list[Arrays]) -> Result:
    settings = result.settings
    counts = result.counts
    genuine = parts[0]["genuine"]
    failed = {size: sum(int(part.get(f"failed_{size}", 0)) for part in parts) for size in settings["sizes"]}
    if failed[max(failed)] == counts[f"distractors_{max(failed)}"]:
        raise InputError("no distractor has a feature; check the folder and the ending")
    if settings.get("missing") == "skip":
        counts = counts | {f"distractors_{size}": counts[f"distractors_{size}"] - lost for size, lost in failed.items()}
        counts["impostor"] = counts["probes"] * counts[f"distractors_{max(failed)}"]
    metrics: dict[str, float] = {}
    beyond = unresolved("far", settings["far"], counts["impostor"])
    cmc: Arrays = {"rank": np.arange(1, CMC_RANKS + 1)}
    for size in settings["sizes"]:
        ahead = np.sum([part[f"ahead_{size}"] for part in parts], axis=0)
        impostors = counts["probes"] * counts[f"distractors_{size}"]
        cmc["rate"] = cmc[f"rate_{size}"] = found_within(ahead, CMC_RANKS) / len(ahead)
        largest = {f"rank_{rank}": float(cmc["rate"][rank - 1]) for rank in RANKS}
        ranks = np.array([allowed_errors(rate, impostors) for rate in settings["far"]])
        rejected, false_accepts = among_highest(
            np.concatenate([part[f"highest_{size}"] for part in parts]), ranks, FAILED_COSINE
        )
        for rate, threshold, errors in zip(settings["far"], just_above(rejected), false_accepts, strict=True):
            largest |= OperatingPoint.at(threshold, genuine, errors, impostors).metrics(rate)
        kept = [*(f"rank_{rank}" for rank in RANKS), *(f"tar_at_far_{rate_name(rate)}" for rate in settings["far"])]
        metrics |= {f"{name}_among_{size}": largest[name] for name in kept}
        beyond += tuple(
            f"{rate}_among_{size}" for rate in unresolved("far", settings["far"], impostors) if rate not in beyond
        )
    notes = [
        f"{counts[f'noisy_{kind}s']:,} of the {counts[f'{kind}_noise_entries']:,} entries "
        f"in the {kind} noise list matched, and were {fate}."
        for kind, fate in (("probe", "replaced"), ("distractor", "left out"))
        if f"noisy_{kind}s" in counts
    ]
    if is_at_chance(largest["rank_1"], counts[f"distractors_{max(failed)}"] + 1):
        notes.append(CHANCE_NOTE)
    metrics = largest | metrics
    result = replace(result, metrics=metrics, counts=counts, curves={"cmc": cmc}, unresolved=beyond, notes=tuple(notes))
    result = _analysed(result, parts, ahead) if settings["analysis"] else result
    return with_failures(result, counts.get("failures_to_acquire", 0) + failed[max(failed)], settings.get("missing"))


def _analysed(result: Result, parts: list[Arrays], ahead: NumpyArray) -> Result:
    """For the longest list of distractors, which stays as it is while the probes' people are resampled."""
    from ...engine.analysis import BY_SUBJECT, rank_draws, with_curve_intervals
    from ...metrics.trials import Scored

    context = cpu_context(result.settings["threads"])
    size = result.settings["sizes"][-1]
    first = parts[0]
    scores, owners = (np.concatenate([part[f"{key}_{size}"] for part in parts]) for key in ("highest", "owners"))
    depth = deep_enough(allowed_errors(max(result.settings["far"]), result.counts["impostor"]))
    people = first["people"]
    kept = scores > (np.sort(scores)[-depth] if len(scores) >= depth else -np.inf)
    others = result.counts[f"distractors_{size}"] - np.bincount(owners[kept], minlength=len(people))
    impostor = Scored.joined(
        Scored.each(scores[kept], people[owners[kept]]), Scored(np.full(len(people), -2.0), people, people, others)
    )
    genuine = Scored.each(first["genuine"], first["askers"][: len(first["genuine"])])
    return with_curve_intervals(
        context, result, genuine, impostor, BY_SUBJECT, rank_draws(context, ahead, first["askers"], RANKS)
    )
