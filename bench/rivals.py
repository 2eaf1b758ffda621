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


def all_pairs_threshold(unit, labels, far, tile=2048):
    """The highest impostor score that the FAR rejects."""
    sizes, best, cutoff = np.bincount(labels), np.zeros(0, np.float32), -1
    depth = int(far * (len(unit) * (len(unit) - 1) - sizes @ (sizes - 1)) // 2) + 1
    for top in range(0, len(unit), tile):
        for left in range(top, len(unit), tile):
            block = unit[top : top + tile] @ unit[left : left + tile].T
            cutoff = cutoff if len(best) else np.quantile(block[::8], 0.99)
            rows, columns = np.divmod(places := np.flatnonzero(block >= cutoff), block.shape[1])
            kept = (columns + left > rows + top) & (labels[rows + top] != labels[columns + left])
            best = np.sort(np.append(best, block.take(places[kept])))[-depth:]
            cutoff = best[0] if len(best) == depth else cutoff
    return best[0]


def wider_aps(nested, folder):
    from cython_bbox import bbox_overlaps
    from scipy.io import loadmat

    truth = loadmat(folder / "wider_face_val.mat", variable_names=["event_list", "file_list", "face_bbx_list"])
    subsets = [loadmat(folder / f"wider_{name}_val.mat")["gt_list"] for name in ("easy", "medium", "hard")]
    scores, hits, counted, faces = [], [], [[], [], []], 0
    for at, event in enumerate(truth["event_list"][:, 0]):
        for image, name in enumerate(truth["file_list"][at, 0][:, 0]):
            rows, boxes = nested[event[0]][name[0]], truth["face_bbx_list"][at, 0][image, 0].astype(float)
            scores.append(rows[:, 4])
            hits.append(np.full(len(rows), -1))
            if len(rows) and len(boxes):
                table = bbox_overlaps(*(np.hstack([one[:, :2], one[:, :2] + one[:, 2:4]]) for one in (rows, boxes)))
                hits[-1] = np.where(table.max(axis=1) >= 0.5, table.argmax(axis=1) + faces, -1)
            for members, subset in zip(counted, subsets, strict=True):
                members.append(subset[at, 0][image, 0].ravel().astype(int) + faces - 1)
            faces += len(boxes)
    scores, hits, aps = np.concatenate(scores), np.concatenate(hits), []
    bins = np.ceil(1000 * (scores.max() - scores) / np.ptp(scores)).clip(1).astype(int)
    found = np.full(faces + 1, 1001)
    np.minimum.at(found, hits, bins)
    for members in map(np.concatenate, counted):
        true = np.bincount(found[members], minlength=1002)[:1001]
        accepted = np.bincount(bins[np.isin(hits, members) | (hits < 0)], minlength=1001).cumsum()
        aps.append(true @ np.maximum.accumulate((true.cumsum() / np.maximum(accepted, 1))[::-1])[::-1] / len(members))
    return aps


def ijb_from_files(root, archive):
    import zipfile

    from pyarrow import csv
    from scipy.sparse import csr_array

    def table(name, **types):
        options = (
            csv.ReadOptions(autogenerate_column_names=True, block_size=4 << 20),
            csv.ParseOptions(delimiter=" ", quote_char=False),
        )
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


def blufr(config, unit, names):
    """Returns the published VR and DIR, from one BLAS product and a partition for each threshold."""
    from scipy.io import loadmat

    listed = loadmat(config)
    rows = {name.rpartition("/")[2]: row for row, name in enumerate(names.tolist())}
    unit, people = unit[[rows[name.item()] for name in listed["imageList"].ravel()]], listed["labels"].ravel()
    scores, figures = unit @ unit.T, []

    def cut(impostors, rate):
        at = len(impostors) - max(int(rate * len(impostors) + 0.5), 1)
        return np.partition(impostors, at)[at]

    for trial in zip(*(listed[key].ravel() for key in ("testIndex", "galIndex", "probIndex")), strict=True):
        test, gallery, probes = (one.ravel().astype(int) - 1 for one in trial)
        own = np.concatenate([scores[row].take(test[:at]) for at, row in enumerate(test)])
        same = np.concatenate([people[test[:at]] == people[row] for at, row in enumerate(test)])
        found = scores[probes][:, gallery]
        best, mated = found.max(axis=1), np.isin(people[probes], people[gallery])
        is_found = (people[gallery[found.argmax(axis=1)]] == people[probes]) & (best >= cut(best[~mated], 1e-2))
        figures.append([(own[same] >= cut(own[~same], 1e-3)).mean(), is_found[mated].mean()])
    return np.mean(figures, axis=0) - np.std(figures, axis=0, ddof=1)


def meta_files():
    return [np.loadtxt(f"{name}.meta", np.int64) for name in ("found", "truth")]


def bcubed_f(clusters, people):
    cells, sizes = np.unique(clusters << 32 | people, return_counts=True)
    sides = (clusters, cells >> 32), (people, cells & 0xFFFFFFFF)
    precision, recall = ((sizes**2 / np.bincount(labels)[own]).sum() / len(labels) for labels, own in sides)
    return 2 * precision * recall / (precision + recall)


def coco_ap(found, truth):
    from hotcoco import COCO, COCOeval

    labelled = COCO(truth)
    evaluation = COCOeval(labelled, labelled.loadRes(found), "bbox")
    for step in (evaluation.evaluate, evaluation.accumulate, evaluation.summarize):
        step()
    return evaluation.stats[0]
