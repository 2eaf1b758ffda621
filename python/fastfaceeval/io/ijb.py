"""The meta files of IJB-B and IJB-C, in InsightFace's layout."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from .. import _core
from ..arrays import NumpyArray, to_numpy
from ..context import Context
from ..errors import InputError
from .fields import IMAGE_TITLES
from .files import PathLike
from .numpy_files import read_arrays
from .table import Column, Kind, Table

_FILES = {
    "images": "face_tid_mid.txt",
    "detections": "name_5pts_score.txt",
    "pairs": "template_pair_label.txt",
    "gallery_1": "1N_gallery_{letter}1.csv",
    "gallery_2": "1N_gallery_{letter}2.csv",
    "probes": "1N_probe_mixed.csv",
}
_TITLES = {
    "image": (*IMAGE_TITLES, "name"),
    "template": ("templateid", "template", "tid"),
    "media": ("mediaid", "media", "mid", "sightingid"),
    "detector score": ("detectorscore", "score", "faceness"),
    "first template": ("templateid1", "template1", "t1", "p1"),
    "second template": ("templateid2", "template2", "t2", "p2"),
    "label": ("label", "same", "issame"),
    "subject": ("subjectid", "subject"),
}
_SOURCE = "They come with InsightFace's repackaging of IJB (recognition/_evaluation_/ijb), not with NIST's download."


@dataclass(frozen=True, eq=False)
class Images:
    """One entry for each image."""

    name_hashes: NumpyArray
    templates: NumpyArray
    media: NumpyArray
    detector_scores: NumpyArray | None

    def take(self, rows: NumpyArray) -> "Images":
        scores = None if self.detector_scores is None else self.detector_scores[rows]
        return Images(self.name_hashes[rows], self.templates[rows], self.media[rows], scores)


@dataclass(frozen=True, eq=False)
class Roster:
    """The distinct templates of a 1:N list, ascending, as places among all templates."""

    templates: NumpyArray
    subjects: NumpyArray


class Release:
    """Finds the files of the given roles, and reads them."""

    def __init__(self, root: PathLike, roles: list[str]) -> None:
        root = Path(root)
        if roles == ["pairs"] and root.is_file():  # ready-made scores need nothing else
            self.name = root.stem
            self.paths = {"pairs": root}
            return
        if not root.is_dir():
            raise InputError(f"{root}: no such folder; expected the IJBB or IJBC folder that holds meta/")
        meta = root / "meta" if (root / "meta").is_dir() else root
        present = [prefix for prefix in ("ijbb", "ijbc") if any(meta.glob(f"{prefix}_*"))]
        named = [prefix for prefix in present if prefix in root.resolve().name.lower().replace("-", "")]
        if len(named or present) != 1:
            raise InputError(
                f"{root}: expected meta/ijbb_*.txt or meta/ijbc_*.txt, but found {'both' if present else 'neither'}. "
                f"Name the IJBB or IJBC folder itself. {_SOURCE}"
            )
        prefix = self._prefix = (named or present)[0]
        self.name = f"IJB-{prefix[-1].upper()}"
        letter = "S" if prefix == "ijbb" else "G"
        self.paths = {role: meta / f"{prefix}_{_FILES[role].format(letter=letter)}" for role in roles}
        if missing := [path.name for path in self.paths.values() if not path.exists()]:
            raise InputError(f"{meta} lacks meta files: {', '.join(missing)}. {_SOURCE}")

    def _image_table(self) -> Table:
        return _table(self.paths["images"], [("image", "name"), ("template", "integer"), ("media", "integer")])

    def read_images(self, context: Context) -> Images:
        table = self._image_table()
        names, templates, media = map(table.read(context).__getitem__, ("image", "template", "media"))
        if "detections" not in self.paths:
            return Images(names, templates, media, None)
        points: list[Column] = [(f"{axis}{point}", "skip") for point in range(1, 6) for axis in "xy"]
        detections = _table(self.paths["detections"], [("image", "name"), *points, ("detector score", "real")])
        other_names, scores = map(detections.read(context).__getitem__, ("image", "detector score"))
        shared = min(len(names), len(other_names))
        if len(differing := np.flatnonzero(names[:shared] != other_names[:shared])):
            row = differing[0]
            raise InputError(f"{detections.place(row)}: it names another image than {table.place(row)}")
        if len(names) != len(other_names):
            raise InputError(f"{table.path} lists {len(names)} images but {detections.path} lists {len(other_names)}")
        if scores.min() < 0:
            raise InputError(f"{detections.place(int(np.argmax(scores < 0)))}: the detector score is negative")
        return Images(names, templates, media, scores)

    def rows_of(self, images: Images, names: list[str], source: str) -> NumpyArray:
        """Returns each image's place among the embeddings' names, or -1."""
        hashes = _core.hash_names([name.encode("utf-8", "replace") for name in names])
        if np.array_equal(hashes, images.name_hashes):
            return np.arange(len(names))
        order = np.argsort(hashes)
        if (np.diff(hashes[order]) == 0).any() or len(np.unique(images.name_hashes)) < len(images.name_hashes):
            raise InputError(f"{source}: its names repeat and are not in the order of {self.paths['images']}")
        rows = order[np.minimum(np.searchsorted(hashes, images.name_hashes, sorter=order), len(order) - 1)]
        return np.where(hashes[rows] == images.name_hashes, rows, -1)

    def place_of_image(self, image: int) -> str:
        return self._image_table().place(image)

    def _keyed(self, table: Table, templates: NumpyArray) -> Table:
        return replace(table, keys=templates, unknown_key=f"has no images in {self._prefix}_{_FILES['images']}")

    def _read_pairs(self, context: Context, table: Table) -> list[NumpyArray]:
        columns = table.read(context)
        return self._with_both_classes([columns[role] for role in ("first template", "second template", "label")])

    def read_pairs(self, context: Context, templates: NumpyArray) -> list[NumpyArray]:
        """Returns both sides as places among the distinct templates, and the labels."""
        return self._read_pairs(context, self._keyed(_pair_table(self.paths["pairs"], "key"), templates))

    def read_labels(self, context: Context) -> NumpyArray:
        return self._with_both_classes([read_pair_labels(context, self.paths["pairs"])])[0]

    def read_pair_ids(self, context: Context) -> tuple[NumpyArray, list[NumpyArray]]:
        """Returns the distinct templates of the pair list itself, and the columns that `read_pairs` gives."""
        *sides, labels = self._read_pairs(context, _pair_table(self.paths["pairs"], "integer"))
        ids = np.union1d(*map(np.unique, sides))
        places = np.empty((2, len(labels)), np.int32)
        for side, out in zip(sides, places, strict=True):
            _core.find_ids(context, ids, side, out)
        return ids, [*places, labels]

    def _with_both_classes(self, columns: list[NumpyArray]) -> list[NumpyArray]:
        labels = columns[-1]
        if labels.max() < 1 or labels.min() == 1:
            raise InputError(f"{self.paths['pairs']}: it has no {'genuine' if labels[0] < 1 else 'impostor'} pair")
        return columns

    def read_roster(self, context: Context, role: str, templates: NumpyArray) -> Roster:
        layout: list[Column] = [("template", "key"), ("subject", "integer")]
        table = self._keyed(Table.with_layout(self.paths[role], layout, _TITLES, more_columns=True), templates)
        places, subjects = map(table.read(context).__getitem__, ("template", "subject"))
        distinct, offsets, order = _core.group_rows(context, places.astype(np.int64))
        first_subjects = subjects[order[offsets[:-1]]]
        if len(strays := order[subjects[order] != np.repeat(first_subjects, np.diff(offsets))]):
            raise InputError(f"{table.place(strays.min())}: an earlier line gives this template another subject")
        return Roster(distinct, first_subjects)


def _table(path: Path, layout: list[Column]) -> Table:
    return Table.with_layout(path, layout, _TITLES)


def _pair_table(path: Path, kind: Kind) -> Table:
    return _table(path, [("first template", kind), ("second template", kind), ("label", "label")])


def read_pair_labels(context: Context, path: Path) -> NumpyArray:
    return _pair_table(path, "skip").read(context)["label"]


def read_scores(path: PathLike) -> NumpyArray:
    """Reads a .npy of scores, or the `scores` of an .npz."""
    arrays = read_arrays(path, ["scores"])
    if not arrays:
        raise InputError(f"{path}: it has no 'scores' array")
    return to_numpy(next(iter(arrays.values())), str(path)).squeeze()
