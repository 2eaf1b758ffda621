"""From the shards' arrays to the figures."""

import numpy as np

from ...arrays import NumpyArray
from ...engine.families import ranks, verification
from ...engine.parts import Arrays
from ...engine.run import Run
from ...engine.source import count_failures
from ...errors import InputError
from ...metrics.identification import found_within
from ...metrics.impostors import among_highest, deep_enough
from ...metrics.rates import OperatingPoint, allowed_errors, just_above, unresolved
from ...metrics.similarity import FAILED_COSINE


def finish(run: Run, parts: list[Arrays]) -> None:
    """The figures without a number of distractors are those of the longest list."""
    sizes = run.settings["sizes"]
    longest = max(sizes)
    failed_distractors = _settle_failures(run, parts)
    run.check_resolution("far", run.counts["impostor"])
    ahead = {size: np.sum([part[f"ahead_{size}"] for part in parts], axis=0) for size in sizes}
    rates = {size: found_within(ahead[size], ranks.CMC_RANKS) / len(ahead[size]) for size in sizes}
    ranks.record_cmc(run, rates[longest])
    run.metrics |= _at_each_far(run, parts, longest)
    for size in sizes:
        _measure_among(run, parts, size, rates[size])
    _note_noise(run)
    ranks.note_chance(run, run.metrics["rank_1"], run.counts[f"distractors_{longest}"] + 1)
    if run.settings["analysis"]:
        _add_intervals(run, parts, longest, ahead[longest])
    count_failures(run, run.counts.get("failures_to_acquire", 0) + failed_distractors)


def _settle_failures(run: Run, parts: list[Arrays]) -> int:
    """Returns the number of distractors in the longest list that have no feature. Only the shards could see that."""
    failed = {size: sum(int(part.get(f"failed_{size}", 0)) for part in parts) for size in run.settings["sizes"]}
    longest = max(failed)
    if failed[longest] == run.counts[f"distractors_{longest}"]:
        raise InputError("no distractor has a feature; check the folder and the ending")
    if run.settings.get("missing") == "skip":
        for size, lost in failed.items():
            run.counts[f"distractors_{size}"] -= lost
        run.counts["impostor"] = _impostors(run, longest)
    return failed[longest]


def _impostors(run: Run, size: int) -> int:
    return run.counts["probes"] * run.counts[f"distractors_{size}"]


def _at_each_far(run: Run, parts: list[Arrays], size: int) -> dict[str, float]:
    fars = run.settings["far"]
    impostors = _impostors(run, size)
    highest = np.concatenate([part[f"highest_{size}"] for part in parts])
    wanted = np.array([allowed_errors(rate, impostors) for rate in fars])
    rejected, false_accepts = among_highest(highest, wanted, FAILED_COSINE)
    metrics: dict[str, float] = {}
    for rate, threshold, errors in zip(fars, just_above(rejected), false_accepts, strict=True):
        metrics |= OperatingPoint.at(threshold, parts[0]["genuine"], errors, impostors).metrics(rate)
    return metrics


def _measure_among(run: Run, parts: list[Arrays], size: int, rates: NumpyArray) -> None:
    fars = run.settings["far"]
    at_fars = _at_each_far(run, parts, size)
    tars = {name: at_fars[name] for name in (verification.TAR.named(far=rate) for rate in fars)}
    run.metrics |= {f"{name}_among_{size}": value for name, value in (ranks.rank_metrics(rates) | tars).items()}
    run.curves["cmc"][f"rate_{size}"] = rates
    beyond = unresolved("far", fars, _impostors(run, size))
    run.unresolved += [f"{rate}_among_{size}" for rate in beyond if rate not in run.unresolved]


def _note_noise(run: Run) -> None:
    for kind, fate in (("probe", "replaced"), ("distractor", "left out")):
        if f"noisy_{kind}s" in run.counts:
            run.note(
                f"{run.counts[f'noisy_{kind}s']:,} of the {run.counts[f'{kind}_noise_entries']:,} entries "
                f"in the {kind} noise list matched, and were {fate}."
            )


def _add_intervals(run: Run, parts: list[Arrays], size: int, ahead: NumpyArray) -> None:
    """The distractors stay as they are, while the probes' people are resampled."""
    from ...engine.intervals import BY_SUBJECT, add_intervals, rank_draws, verification_draws
    from ...metrics.trials import Scored

    first = parts[0]
    people = first["people"]
    scores, owners = (np.concatenate([part[f"{key}_{size}"] for part in parts]) for key in ("highest", "owners"))
    depth = deep_enough(allowed_errors(max(run.settings["far"]), run.counts["impostor"]))
    kept = scores > (np.sort(scores)[-depth] if len(scores) >= depth else -np.inf)
    others = run.counts[f"distractors_{size}"] - np.bincount(owners[kept], minlength=len(people))
    below_the_tail = Scored(np.full(len(people), -2.0), people, people, others)
    impostor = Scored.joined(Scored.each(scores[kept], people[owners[kept]]), below_the_tail)
    genuine = Scored.each(first["genuine"], first["askers"][: len(first["genuine"])])
    draws = verification_draws(run, genuine, impostor) | rank_draws(run.context, ahead, first["askers"], ranks.RANKS)
    add_intervals(run, BY_SUBJECT, draws, genuine.first, trials=len(genuine.scores))
