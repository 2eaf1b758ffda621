"""Plain float64 versions of everything that the kernels compute."""

import numpy as np

import fastfaceeval as ffe


def unit(vectors):
    vectors = np.asarray(vectors, np.float64)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def cosines(a, b):
    return unit(a) @ unit(b).T


def kernel_cosines(a, b):
    """The float32 score matrix from the CPU's list kernel, itself held against `cosines`, for exact comparisons."""
    rows, columns = np.indices((len(a), len(b))).reshape(2, -1)
    scores = ffe.pair_scores(np.vstack([a, b]), rows, len(a) + columns, device="cpu").reshape(len(a), len(b))
    np.testing.assert_allclose(scores, cosines(a, b), rtol=0, atol=1e-6)
    return scores


def pooled(embs, templates, media, mirrored=None, normalize=False, detector_scores=None):
    rows = np.asarray(embs, np.float64) + (0 if mirrored is None else mirrored)
    rows = unit(rows) if normalize else rows
    rows = rows if detector_scores is None else rows * np.asarray(detector_scores)[:, None]
    sums = [
        sum(rows[(templates == template) & (media == one)].mean(axis=0) for one in set(media[templates == template]))
        for template in np.unique(templates)
    ]
    return unit(sums)


def at_far(genuine, impostor, far):
    """Tries every threshold: the highest rejected impostor, the false accepts and the false rejects."""
    values, counts = np.unique(impostor, return_counts=True)
    above = len(impostor) - np.cumsum(counts)
    lowest = np.argmax(above / len(impostor) <= far)
    return values[lowest], above[lowest], np.count_nonzero(genuine <= values[lowest])


def iou(a, b, pixel):
    a, b = np.asarray(a, np.float64)[:, None], np.asarray(b, np.float64)[None]
    width, height = np.moveaxis(np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2]) + pixel, 2, 0)
    areas = [(box[..., 2] - box[..., 0] + pixel) * (box[..., 3] - box[..., 1] + pixel) for box in (a, b)]
    with np.errstate(all="ignore"):
        return np.where((width > 0) & (height > 0), width * height / (areas[0] + areas[1] - width * height), 0)


def adverse_vectors(kind, rng, rows, dim):
    """Data on which a screen or a summation order could go wrong."""
    noise = rng.standard_normal((rows, dim))
    vectors = {
        "gaussian": noise,
        "near duplicates": rng.standard_normal((3, dim))[rng.integers(3, size=rows)] + 1e-4 * noise,
        "ties": rng.standard_normal((7, dim))[rng.integers(7, size=rows)],
        "one-hot": np.eye(dim)[rng.integers(dim, size=rows)] * rng.choice([-1, 2], (rows, 1)),
        "same sign": 1 + 0.01 * np.abs(noise),
        "spiky": noise**5,
        "any length": noise * 10.0 ** rng.integers(-9, 9, (rows, 1)),
    }
    return vectors[kind].astype(np.float32)


KINDS = ["gaussian", "near duplicates", "ties", "one-hot", "same sign", "spiky", "any length"]
