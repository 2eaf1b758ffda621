"""A made-up release in the format of IJB-C, for the demo, the tests and the benchmarks."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .arrays import NumpyArray


@dataclass(frozen=True)
class Shape:
    subjects: int = 400
    probes: int = 3000
    images: int = 30_000
    impostors: int = 1_000_000
    dim: int = 128


def write_release(folder: Path, shape: Shape, seed: int = 0, name: str = "IJBC") -> tuple[Path, Path]:
    """Returns the release's folder and its embeddings file."""
    rng = np.random.default_rng(seed)
    count = shape.subjects + shape.probes
    subject = np.concatenate([np.arange(shape.subjects), rng.permutation(np.arange(shape.probes) % shape.subjects)])
    ids = np.sort(rng.choice(8 * count, count, replace=False)) + 1
    weights = rng.lognormal(0, 1, count) * np.where(np.arange(count) < shape.subjects, 0.2, 1)
    template = np.repeat(np.arange(count), 1 + rng.multinomial(shape.images - count, weights / weights.sum()))
    media = np.cumsum((rng.random(shape.images) < 0.3) | (np.diff(template, prepend=-1) > 0))
    detector = np.round(rng.beta(20, 1, shape.images), 3)

    def drift(vectors: NumpyArray, spread: NumpyArray | float) -> NumpyArray:
        moved = vectors + np.float32(spread) * rng.standard_normal(vectors.shape, dtype=np.float32)
        return np.asarray(moved / np.sqrt(np.float32(1) + np.square(np.float32(spread))))

    people = drift(np.zeros((shape.subjects, shape.dim), np.float32), 100)
    looks = drift(people[subject], rng.lognormal(-0.6, 0.6, (count, 1)) * (shape.dim / 128) ** 0.25)
    embs, embs_f = np.empty((2, shape.images, shape.dim), np.float32)
    for rows in np.array_split(np.arange(shape.images), shape.images // 20_000 + 1):
        embs[rows] = drift(looks[template[rows]], 0.7 / detector[rows, None])
        embs_f[rows] = drift(embs[rows], 0.3)

    meta = folder / name / "meta"
    meta.mkdir(parents=True)
    embeddings = folder / f"{name}.npz"
    stem = meta / name.lower()
    number = np.arange(shape.images) + 1
    np.savez(embeddings, embs=embs, embs_f=embs_f)
    _write(f"{stem}_face_tid_mid.txt", "{}.jpg {} {}", number, ids[template], media)
    points = " 38.295 51.696 73.532 51.501 56.025 71.737 41.549 92.365 70.730 92.204"
    _write(f"{stem}_name_5pts_score.txt", "{}.jpg" + points + " {:.3f}", number, detector)

    genuine = np.arange(shape.subjects)[:, None] == subject[shape.subjects :]
    listed = genuine.copy()
    listed.flat[rng.choice(np.flatnonzero(~genuine), shape.impostors, replace=False, shuffle=False)] = True
    left, right = np.nonzero(listed)
    labels = genuine[left, right].astype(int)
    _write(f"{stem}_template_pair_label.txt", "{} {} {}", ids[left], ids[shape.subjects + right], labels)

    letter = "G" if name == "IJBC" else "S"
    part = np.searchsorted([shape.subjects // 2, shape.subjects], template, "right")
    for index, role in enumerate((f"gallery_{letter}1", f"gallery_{letter}2", "probe_mixed")):
        columns = (column[part == index] for column in (ids[template], subject[template] + 1, number))
        _write(f"{stem}_1N_{role}.csv", "{},{},img/{}.jpg", *columns, header="TEMPLATE_ID,SUBJECT_ID,FILENAME\n")
    return meta.parent, embeddings


def _write(path: str, line: str, *columns: NumpyArray, header: str = "") -> None:
    with open(path, "w") as file:
        file.write(header)
        for first in range(0, len(columns[0]), 1 << 20):
            file.writelines(
                map(f"{line}\n".format, *(column[first : first + (1 << 20)].tolist() for column in columns))
            )
