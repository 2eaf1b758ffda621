"""MegaFace challenge 1: FaceScrub probes among up to a million distractors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import NumpyArray, Vectors
from ..context import Context, Progress, cpu_context
from ..errors import InputError
from ..io.files import PathLike, describe, stamp
from ..io.identities import numbered
from ..io.megaface import PROBE_LIST, distractor_lists, feature_paths, read_features, read_list, read_noise
from ..metrics.devices import choose
from ..metrics.genuine import GenuinePairs
from ..metrics.identification import found_within
from ..metrics.impostors import MOST_KEPT, among_highest, best_impostors, deep_enough
from ..metrics.pooling import pool_templates
from ..metrics.rates import OperatingPoint, allowed_errors, checked_rates, just_above, rate_name, unresolved
from ..metrics.search import Comparison, nearest
from ..result import Result
from .common import CMC_RANKS, RANKS, fingerprints, inference_for
from .shards import Arrays, Job, Shard, prepared_level, run_job, share

FARS = (1e-6,)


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
    fars, probe_list = checked_rates(far, "far"), probe_list or Path(lists, PROBE_LIST)
    names, ids = read_list(probe_list, "path", "id")
    (people,), by_size = (
        numbered(np.array(ids)),
        {size: read_list(path, "path")[0] for size, path in distractor_lists(lists, sizes).items()},
    )
    counts = {"probes": len(names)}
    if distractor_noise is not None:
        noise = read_noise(distractor_noise)
        clean = {size: [name for name in listed if name not in noise] for size, listed in by_size.items()}
        counts |= {
            "distractor_noise_entries": len(noise),
            "noisy_distractors": len(noise.intersection(by_size[max(by_size)])),
        }
        by_size = clean
    counts |= {f"distractors_{size}": len(listed) for size, listed in by_size.items()}
    largest = counts[f"distractors_{max(by_size)}"]
    if not all(by_size.values()):
        raise InputError(f"{distractor_noise}: it leaves one of the lists with no distractor")
    if not fars or max(fars) == 1 or max(fars) * largest * len(names) >= MOST_KEPT:
        raise InputError(f"far must list rates below 1 that allow fewer than {MOST_KEPT:,} false accepts")

    if (ending is None) == (model is None):
        raise InputError("give either the feature files' ending or a model")
    if inference := inference_for(model, landmarks, flip, device, threads, progress):
        device = inference.metrics_device
    context = choose(device, threads, progress, products=len(names) * largest * 512, values=largest * 512)

    def features_of(role: str, listed: Sequence[str]) -> NumpyArray:
        root = probes if role == "probes" else distractors
        return (
            inference.embed_summed(root, listed, role)
            if inference
            else read_features(context, root, listed, ending or "")
        )

    features = features_of("probes", names)
    if probe_noise is not None:
        noise = read_noise(probe_noise)
        noisy = np.array([name.rpartition("/")[2] in noise for name in names])
        counts |= {"probe_noise_entries": len(noise), "noisy_probes": int(noisy.sum())}
        _replace_noisy(features, people, noisy, ids, probe_noise)
    trials = GenuinePairs.within(context, people)
    counts |= {"genuine": int(trials.counts.sum()), "impostor": largest * len(names)}
    if counts["genuine"] == 0:
        raise InputError(f"{probe_list}: nobody has two images, so there is no trial")

    settings = {"dataset": "MegaFace", "sizes": list(by_size), "far": fars, "ending": ending}
    data = fingerprints(probes=names, distractors=by_size[max(by_size)], noise=[str(counts.get("noisy_probes"))])
    inputs = {
        "distractors": {"path": str(distractors)},
        "probes": {"path": str(probes)},
        "probe_list": describe(probe_list),
    }
    inputs |= {
        role: describe(path)
        for role, path in (("probe_noise", probe_noise), ("distractor_noise", distractor_noise))
        if path
    }
    work = _Work(
        context.during("Searching"),
        Vectors(features, str(probes)),
        trials,
        distractors,
        by_size,
        features_of,
        max(fars),
        people,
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
            inputs,
            data,
            [features, people, *by_size.values()],
            work.compute,
            finish,
            counts["genuine"],
            inference.facts if inference else None,
            stamps,
        ),
        shard,
        analyse,
    )


def _replace_noisy(
    features: NumpyArray, people: NumpyArray, noisy: NumpyArray, ids: list[str], source: PathLike
) -> None:
    """As in the refined protocol: by the normalised sum of that person's clean features."""
    if (lost := noisy & ~np.isin(people, people[~noisy])).any():
        raise InputError(f"{source}: it lists every image of {ids[int(lost.argmax())]!r}")
    known, centres = pool_templates(features[~noisy], people[~noisy], normalize=True, device="cpu")
    features[noisy] = centres[np.searchsorted(known, people[noisy])]


@dataclass(frozen=True)
class _Work:
    context: Context
    probes: Vectors
    trials: GenuinePairs
    root: PathLike
    by_size: dict[int, list[str]]
    features_of: Callable[[str, Sequence[str]], NumpyArray]
    far: float
    people: NumpyArray
    analyse: bool

    def compute(self, index: int, total: int) -> Arrays:
        """For a share of each list's distractors, so that a shard reads only its own files."""
        scores = self.trials.scores(self.context, self.probes)
        # Each pair is two trials, one for either image as the probe.
        askers, needed = np.concatenate(self.trials.rows_of(np.arange(len(scores)))), np.tile(scores, 2)
        arrays = {"genuine": scores, "people": self.people, "askers": self.people[askers]} if index == 0 else {}
        for size, listed in self.by_size.items():
            names = listed[slice(*share(len(listed), index, total))]
            ahead, highest, owners = np.zeros(len(needed), np.int64), np.zeros(0, np.float32), np.zeros(0, np.int64)
            if names:
                distractors = Vectors(self.features_of("distractors", names), str(self.root))
                top, _ = nearest(self.context, Comparison(self.probes, distractors), min(CMC_RANKS, len(names)))
                ahead = sum((column[askers] > needed for column in top.T), ahead)
                rank = allowed_errors(self.far, self.probes.rows * len(listed))
                highest, owners = self._highest(top, distractors, deep_enough(rank) if self.analyse else rank + 1)
            arrays |= {f"ahead_{size}": ahead, f"highest_{size}": highest, f"owners_{size}": owners}
        return arrays

    def _highest(self, top: NumpyArray, distractors: Vectors, count: int) -> tuple[NumpyArray, NumpyArray]:
        """The `count` highest scores and their probes. Only a probe whose whole list is among them can have more."""
        floor = np.sort(top, axis=None)[-count] if count <= top.size else -np.inf
        full = (top[:, -1] >= floor) & (top.shape[1] < distractors.rows)
        rows, _, more = best_impostors(
            self.context, Comparison(Vectors(self.probes.values[full], self.probes.name), distractors), count
        )
        scores = np.concatenate([top[~full].ravel(), more])
        owners = np.concatenate([np.repeat(np.flatnonzero(~full), top.shape[1]), np.flatnonzero(full)[rows]])
        kept = np.argpartition(scores, -min(count, len(scores)))[-count:]
        return scores[kept], owners[kept]


def finish(result: Result, parts: list[Arrays]) -> Result:
    settings, counts, genuine = result.settings, result.counts, parts[0]["genuine"]
    metrics: dict[str, float] = {}
    cmc: Arrays = {"rank": np.arange(1, CMC_RANKS + 1)}
    for size in settings["sizes"]:
        ahead, impostors = (
            np.sum([part[f"ahead_{size}"] for part in parts], axis=0),
            counts["probes"] * counts[f"distractors_{size}"],
        )
        cmc["rate"] = cmc[f"rate_{size}"] = found_within(ahead, CMC_RANKS) / len(ahead)
        largest = {f"rank_{rank}": float(cmc["rate"][rank - 1]) for rank in RANKS}
        ranks = np.array([allowed_errors(rate, impostors) for rate in settings["far"]])
        rejected, false_accepts = among_highest(np.concatenate([part[f"highest_{size}"] for part in parts]), ranks)
        for rate, threshold, errors in zip(settings["far"], just_above(rejected), false_accepts, strict=True):
            largest |= OperatingPoint.at(threshold, genuine, errors, impostors).metrics(rate)
        kept = [*(f"rank_{rank}" for rank in RANKS), *(f"tar_at_far_{rate_name(rate)}" for rate in settings["far"])]
        metrics |= {f"{name}_among_{size}": largest[name] for name in kept}
    notes = [
        f"{counts[f'noisy_{kind}s']:,} of the {counts[f'{kind}_noise_entries']:,} entries "
        f"in the {kind} noise list matched, and were {fate}."
        for kind, fate in (("probe", "replaced"), ("distractor", "left out"))
        if f"noisy_{kind}s" in counts
    ]
    beyond = unresolved("far", settings["far"], counts["impostor"])
    result = replace(result, metrics=largest | metrics, curves={"cmc": cmc}, unresolved=beyond, notes=tuple(notes))
    return _analysed(result, parts, ahead) if settings["analysis"] else result


def _analysed(result: Result, parts: list[Arrays], ahead: NumpyArray) -> Result:
    """For the longest list of distractors, which stays as it is while the probes' people are resampled."""
    from ..metrics.trials import Scored
    from .analysis import BY_SUBJECT, rank_draws, with_curve_intervals

    context, size, first = cpu_context(result.settings["threads"]), result.settings["sizes"][-1], parts[0]
    scores, owners = (np.concatenate([part[f"{key}_{size}"] for part in parts]) for key in ("highest", "owners"))
    depth, people = deep_enough(allowed_errors(max(result.settings["far"]), result.counts["impostor"])), first["people"]
    kept = scores > (np.sort(scores)[-depth] if len(scores) >= depth else -np.inf)
    others = result.counts[f"distractors_{size}"] - np.bincount(owners[kept], minlength=len(people))
    impostor = Scored.joined(
        Scored.each(scores[kept], people[owners[kept]]), Scored(np.full(len(people), -2.0), people, people, others)
    )
    genuine = Scored.each(first["genuine"], first["askers"][: len(first["genuine"])])
    return with_curve_intervals(
        context, result, genuine, impostor, BY_SUBJECT, rank_draws(context, ahead, first["askers"], RANKS)
    )
