"""Simulated people who differ in how well they match themselves and others. The true rates are known."""

from statistics import NormalDist

import numpy as np

import fastfaceeval as ffe
from fastfaceeval.context import cpu_context
from fastfaceeval.metrics import bootstrap
from fastfaceeval.metrics.generalisation import threshold_draws
from fastfaceeval.metrics.trials import Scored, curve_draws

MEAN, OWN, SHARED = 4.0, 1.0, 0.3


def coverage(people, genuine, impostor, far, known, runs):
    spread, other_spread, normal = np.hypot(1, OWN), np.sqrt(1 + 2 * SHARED**2), NormalDist()
    truth = {
        "tar": 1 - NormalDist(MEAN, spread).cdf(other_spread * normal.inv_cdf(1 - far)),
        "eer": normal.cdf(-MEAN / (spread + other_spread)),
        "auc": normal.cdf(MEAN / np.hypot(spread, other_spread)),
    }
    truth["threshold"] = other_spread * normal.inv_cdf(1 - far)
    covered = dict.fromkeys(truth, 0)
    for seed in range(runs):
        rng = np.random.default_rng([people, seed])
        own, shared, ids = rng.normal(0, OWN, people), rng.normal(0, SHARED, people), rng.integers(1 << 60, size=people)
        owners, left = rng.integers(people, size=genuine), rng.integers(people, size=impostor)
        right = (left + rng.integers(1, people, size=impostor)) % people
        mates, others = (
            MEAN + own[owners] + rng.normal(size=genuine),
            shared[left] + shared[right] + rng.normal(size=impostor),
        )
        units = ([ids[owners]], [ids[left], ids[right]]) if known else ([ids[:genuine]], [ids[-impostor:]])
        draws = curve_draws(cpu_context(), Scored.each(mates, *units[0]), Scored.each(others, *units[1]), {"tar": far})
        curve = ffe.roc(genuine=mates, impostor=others)
        for name, value, count in (
            ("tar", curve.tar_at_far(far), genuine),
            ("eer", curve.eer, None),
            ("auc", curve.auc, None),
        ):
            low, high = bootstrap.interval(value, draws[name], count)
            covered[name] += bool(low <= truth[name] <= high)
        (of_threshold,) = threshold_draws(cpu_context(), Scored.each(others, *units[1]), {"": far}).values()
        below, above = bootstrap.margins(of_threshold)
        covered["threshold"] += bool(below <= truth["threshold"] - curve.threshold_at_far(far) <= above)
    return {name: count / runs for name, count in covered.items()}
