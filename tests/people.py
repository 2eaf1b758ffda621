"""A small labelled set, and plain versions of the figures that are taken from it."""

import numpy as np


def make(people=12, each=5, dim=16, noise=0.8, seed=0):
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(people), each)
    embs = rng.standard_normal((people, dim))[labels] + noise * rng.standard_normal((len(labels), dim))
    names = np.array([f"p{person:02}/{at:03}.jpg" for at, person in enumerate(labels)])
    return {"embs": embs.astype(np.float32), "names": names, "labels": labels}


def rows_of(faces, rows, *keys):
    return {key: faces[key][rows] for key in keys or faces}


def cosines(first, second):
    """A row of zeros matches nothing."""
    with np.errstate(invalid="ignore"):
        units = [rows / np.linalg.norm(rows.astype(float), axis=1, keepdims=True) for rows in (first, second)]
    return np.nan_to_num(units[0] @ units[1].T, nan=-np.inf)


def distances(first, second):
    return np.linalg.norm(first.astype(float)[:, None] - second, axis=2)


def tar(scores, same, far):
    impostors = np.sort(scores[~same])[::-1]
    return np.mean(scores[same] > impostors[int(far * len(impostors))])


def tar_within(scores, labels, far):
    upper = np.triu_indices(len(labels), 1)
    return tar(scores[upper], (labels[:, None] == labels)[upper], far)


def rank_1(scores, wanted, known):
    mated = np.isin(wanted, known)
    return np.mean(((known[scores.argmax(axis=1)] == wanted) & (scores.max(axis=1) > -np.inf))[mated])


def pairs_of(faces, count=200):
    """Returns the rows of genuine and impostor pairs in turn, and the list that names them."""
    rng, labels = np.random.default_rng(1), faces["labels"]
    left = rng.integers(len(labels), size=count)
    others = [
        np.flatnonzero(((labels == labels[row]) != at % 2) & (np.arange(len(labels)) != row))
        for at, row in enumerate(left)
    ]
    right = np.array(list(map(rng.choice, others)))
    listed = [(faces["names"][a], faces["names"][b], labels[a] == labels[b]) for a, b in zip(left, right, strict=True)]
    return left, right, listed
