"""Small files of FDDB, BLUFR, a clustering and anti-spoofing."""

import numpy as np
from scipy.io import savemat

from scenes import cells

SIZE = (120, 90)
TYPES = ("", "print", "replay", "mask")


def fddb(seed=0, images=20):
    """Returns each image's ellipses, and its boxes with their scores. The faces overlap, and some leave the image."""
    rng, faces, found = np.random.default_rng(seed), {}, {}
    for image in range(images):
        name, count = f"2002/08/11/big/img_{image}", rng.integers(1, 5)
        major = rng.uniform(12, 30, count)
        centres = rng.uniform(10, 80, (count, 2))
        faces[name] = np.column_stack([major, 0.7 * major, rng.uniform(1.2, 1.9, count), centres]).round(4)
        near = faces[name][rng.integers(count, size=0 if image == 3 else 2 * count + 1)]
        reach = near[:, [1, 0]] * rng.uniform(0.7, 1.2, (len(near), 2))
        corners = near[:, 3:] - reach + rng.normal(0, 4, reach.shape)
        found[name] = np.column_stack([corners, 2 * reach, rng.random(len(near))]).round(2)
    return faces, found


def blocks(tables, ending=""):
    return "".join(
        f"{name}\n{len(rows)}\n" + "".join(" ".join(map(str, row)) + f"{ending}\n" for row in rows.tolist())
        for name, rows in tables.items()
    )


def write_fddb(folder, faces, found):
    (folder / "FDDB-folds").mkdir(parents=True)
    for fold in range(10):
        own = dict(list(faces.items())[fold::10])
        (folder / f"FDDB-folds/FDDB-fold-{fold + 1:02}-ellipseList.txt").write_text(blocks(own, "  1"))
    (folder / "sizes.txt").write_text("".join(f"{name} {SIZE[0]} {SIZE[1]}\n" for name in faces))
    (folder / "detections.txt").write_text(blocks(found))


def blufr_trials(people, count=3, enrolled=0.5):
    """Each trial is its test set, gallery and probes, and leaves out a person or two in ten."""
    rng, (everyone, firsts) = np.random.default_rng(0), np.unique(people, return_index=True)
    for _ in range(count):
        chosen = rng.permutation(len(everyone))[: int(0.85 * len(everyone))]
        test = np.flatnonzero(np.isin(people, everyone[chosen]))
        gallery = firsts[chosen[: int(enrolled * len(chosen))]]
        yield test, gallery, np.setdiff1d(test, gallery)


def write_blufr(path, names, people, trials=None):
    columns = zip(*(trials or blufr_trials(people)), strict=True)
    indices = (cells([rows[:, None] + 1 for rows in column]) for column in columns)
    variables = dict(zip(("testIndex", "galIndex", "probIndex"), indices, strict=True))
    images = cells([str(name).rpartition("/")[2] for name in names])
    savemat(path, variables | {"imageList": images, "labels": np.asarray(people)[:, None] + 1}, do_compression=True)
    with open(path, "r+b") as file:
        file.write(b"MATLAB 5.0 MAT-file".ljust(116))  # without the time, so that the fuzz test repeats
    return path


def spoof(seed=0, count=600):
    """Returns scores that tie often, and each one's type of attack, which is empty if it is bona fide."""
    rng = np.random.default_rng(seed)
    kinds = rng.choice(4, count, p=[0.4, 0.3, 0.25, 0.05])
    return rng.normal(np.array([0.7, 0.3, 0.35, 0.55])[kinds], 0.14).clip(0, 1).round(3), np.array(TYPES)[kinds]


def spoof_text(scores, types):
    rows = (
        f"s{at % 40},{not kind},{kind},{score}\n" for at, (score, kind) in enumerate(zip(scores, types, strict=True))
    )
    return "claimed_id,is_bonafide,attack_type,score\n" + "".join(rows)


def clustering(seed=0, count=300):
    """Returns each item's cluster, and its identity."""
    rng = np.random.default_rng(seed)
    people = rng.integers(count // 8, size=count)
    strays = rng.integers(-count // 8, count // 8, count).clip(-1)
    return np.where(rng.random(count) < 0.2, strays, people // 1.2).astype(int), people


def large_clustering(count, identities):
    """The same at any size, by a hash, so that the reference results hold without a file."""
    items = np.arange(count)
    people, hashes = items * identities // count, (items * 2654435761 % 2**32) >> 16
    cases = [hashes % 100 < 5, hashes % 100 < 8, people % 10 == 1]
    return np.select(cases, [identities + items, (people + 1 + hashes % 7) % identities, people - 1], people), people


def write_all(folder, names):
    """`names` are those of the embeddings, each in its person's folder."""
    write_fddb(folder, *fddb())
    people = np.unique([str(name).rpartition("/")[0] for name in names], return_inverse=True)[1]
    write_blufr(folder / "blufr_lfw_config.mat", names, people)
    for seed, name in enumerate(("pad_test.csv", "pad_dev.csv")):
        (folder / name).write_text(spoof_text(*spoof(seed)))
    for name, labels in zip(("predicted.meta", "truth.meta"), clustering(), strict=True):
        np.savetxt(folder / name, labels, "%d")
