"""The fold rules as plain loops over thresholds."""

import numpy as np


def splits(size, count):
    for test in np.array_split(np.arange(size), count):
        yield (np.setdiff1d(np.arange(size), test) if count > 1 else test), test


def accuracy(distances, same, threshold):
    return np.mean((distances < threshold) == same)


def grid(distances_for, same, count):
    """Rows of accuracy and threshold; the mean TAR and FAR; VAL, its deviation and its FAR."""
    thresholds, fine, outcomes, rates, vals = np.arange(0, 4, 0.01), np.arange(0, 4, 0.001), [], [], []
    for train, test in splits(len(same), count):
        d = distances_for(train)
        best = thresholds[np.argmax([accuracy(d[train], same[train], t) for t in thresholds])]
        outcomes.append((accuracy(d[test], same[test], best), best))
        classes = d[test][same[test]], d[test][~same[test]]
        rates.append([(members[:, None] < thresholds).mean(axis=0) for members in classes])
        cut = np.interp(1e-3, (d[train][~same[train]][:, None] < fine).mean(axis=0), fine)
        vals.append([np.mean(members < cut) for members in classes])
    vals = np.array(vals)
    return np.array(outcomes), np.mean(rates, axis=0), (vals[:, 0].mean(), vals[:, 0].std(), vals[:, 1].mean())


def exact(distances, same, count):
    found = []
    for train, test in splits(len(same), count):
        values = np.unique(distances[train])
        cuts = [values[0], *(values[1:] / 2 + values[:-1] / 2), np.nextafter(values[-1], np.inf)]
        best = cuts[np.argmax([accuracy(distances[train], same[train], cut) for cut in cuts])]
        found.append(accuracy(distances[test], same[test], best))
    return found


def facexzoo(scores, same, count):
    scores, found = scores.astype(np.float32).astype(np.float64), []
    for train, test in splits(len(same), count):
        low, high = np.float32(scores[train].min()), np.float32(scores[train].max())
        cuts = low + (high - low) / np.float32(1000) * np.arange(1, 1001)
        gains = [np.mean(scores[train][same[train]] > cut) - np.mean(scores[train][~same[train]] > cut) for cut in cuts]
        best = cuts[np.argmax(gains)]
        found.append(np.mean(np.where(same[test], scores[test] > best, scores[test] < best)))
    return found


def paired_embeddings(seed, pairs=203, dim=12):
    """Unit rows, two for each pair, with the classes alternating."""
    rng, same = np.random.default_rng(seed), np.arange(pairs) % 2 == 0
    vectors = rng.standard_normal((pairs, 2, dim)) + 0.5
    vectors[same, 1] += vectors[same, 0]
    vectors = vectors.reshape(-1, dim)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True), same
