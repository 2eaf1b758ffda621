"""What stock libraries can do at their best. They check no input.

As a script, `rivals.py ROOT EMBEDDINGS` evaluates IJB 1:1 from files and prints six TARs and the AUC.
"""

import sys
from pathlib import Path

import numpy as np

FARS = [1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1]


def block_scores(unit, left, right):
    """One BLAS product of the distinct left and right rows, then a gather."""
    sides = []
    for rows in (left, right):
        named = np.zeros(len(unit), bool)
        named[rows] = True
        sides.append((unit[named], (named.cumsum(dtype=np.int32) - 1)[rows]))
    (a, i), (b, j) = sides
    return (a @ b.T).take(i * len(b) + j)


def gathered_scores(unit, left, right, batch=100_000):
    cuts = range(0, len(left), batch)
    return np.concatenate([(unit[left[at : at + batch]] * unit[right[at : at + batch]]).sum(1) for at in cuts])


def sorted_metrics(scores, labels):
    """Six TARs and the AUC."""
    genuine, impostor = scores[labels == 1], scores[labels != 1]
    genuine.sort()
    impostor.sort()
    wins = sum(impostor.searchsorted(genuine, side).sum() for side in ("left", "right"))
    rejected = impostor[[len(impostor) - 1 - int(far * len(impostor)) for far in FARS]]
    return [*(1 - genuine.searchsorted(rejected, "right") / len(genuine)), wins / 2 / len(genuine) / len(impostor)]


def partitioned_ranks(probes, galleries, mates):
    """Ranks 1, 5 and 10, pooled over the galleries; `mates` counts through both."""
    found, first = np.zeros(10), 0
    for gallery in galleries:
        scores = probes @ gallery.T
        top = scores.argpartition(-10, axis=1)[:, -10:]
        top = np.take_along_axis(top, (-np.take_along_axis(scores, top, 1)).argsort(axis=1), 1)
        found += (top == mates[:, None] - first).sum(axis=0)
        first += len(gallery)
    return (found.cumsum() / len(probes))[[0, 4, 9]]


def fold_accuracies(vectors, same):
    """InsightFace's accuracy over ten equal folds, vectorised; no curves and no VAL."""
    distances = np.square(vectors[0::2] - vectors[1::2]).sum(axis=1)
    correct = ((distances < np.arange(0, 4, 0.01)[:, None]) == same).reshape(400, 10, -1).sum(axis=2)
    return correct[(correct.sum(axis=1, keepdims=True) - correct).argmax(axis=0), np.arange(10)] / (len(same) / 10)


def ijb_from_files(root, archive):
    import zipfile

    from pyarrow import csv
    from scipy.sparse import csr_array

    def table(name, **types):
        options = csv.ReadOptions(autogenerate_column_names=True, block_size=4 << 20), csv.ParseOptions(" ", False)
        wanted = csv.ConvertOptions(column_types=types, include_columns=list(types))
        return [part.to_numpy() for part in csv.read_csv(next(root.glob(f"meta/*{name}.txt")), *options, wanted)]

    templates, media = table("tid_mid", f1="int64", f2="int64")
    (weights,) = table("5pts_score", f11="float32")
    left, right, labels = table("pair_label", f0="int32", f1="int32", f2="int8")
    ids, owner = np.unique(templates, return_inverse=True)
    clip = np.unique(owner * (media.max() + 1) + media, return_inverse=True)[1]
    mixing = csr_array((weights / np.bincount(clip)[clip].astype(np.float32), (owner, np.arange(len(owner)))))

    pooled, raw = 0, np.memmap(archive, np.uint8, "r")
    for member in zipfile.ZipFile(archive).infolist():
        npy = member.header_offset + raw[member.header_offset :][:256].tobytes().index(b"\x93NUMPY")
        values = raw[npy + 10 + int(raw[npy + 8 : npy + 10].view("<u2")[0]) : npy + member.file_size]
        pooled = pooled + mixing @ values.view(np.float32).reshape(len(owner), -1)
    pooled /= np.sqrt(np.einsum("ij,ij->i", pooled, pooled))[:, None]
    place = np.zeros(ids[-1] + 1, np.int32)
    place[ids] = range(len(ids))
    return sorted_metrics(block_scores(pooled, place[left], place[right]), labels)


if __name__ == "__main__":
    print(*(f"{value:.6f}" for value in ijb_from_files(Path(sys.argv[1]), sys.argv[2])))
