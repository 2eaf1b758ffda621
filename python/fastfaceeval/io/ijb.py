"""The meta files of IJB-B and IJB-C, in InsightFace's layout."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .. import _core
from ..arrays import NumpyArray, to_numpy
from ..context import Context
from ..errors import InputError
from .files import PathLike, open_input
from .numpy_files import read_arrays
from .table import Kind, Table

_FILES = {
    "images": "face_tid_mid.txt",
    "detections": "name_5pts_score.txt",
    "pairs": "template_pair_label.txt",
    "gallery_1": "1N_gallery_{letter}1.csv",
    "gallery_2": "1N_gallery_{letter}2.csv",
    "probes": "1N_probe_mixed.csv",
}
_SOURCE = "They come with InsightFace's repackaging of IJB (recognition/_evaluation_/ijb), not with NIST's download."


@dataclass(frozen=True)
class Images:
    """One entry for each image."""

    name_hashes: NumpyArray
    templates: NumpyArray
    media: NumpyArray
    detector_scores: NumpyArray | None


@dataclass(frozen=True)
class Roster:
    """The distinct templates of a 1:N list, ascending, as places among all templates."""

    templates: NumpyArray
    subjects: NumpyArray


class Release:
    """Finds the files of the given roles, and reads them."""

    def __init__(self, root: PathLike, roles: list[str]) -> None:
        root = Path(root)
        if roles == ["pairs"] and root.is_file():  # ready-made scores need nothing else
            self.name, self.paths = root.stem, {"pairs": root}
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
        return Table(self.paths["images"], [("image", "name"), ("template", "integer"), ("media", "integer")])

    def read_images(self, context: Context) -> Images:
        table = self._image_table()
        names, templates, media = table.read(context)
        if "detections" not in self.paths:
            return Images(names, templates, media, None)
        points: list[tuple[str, Kind]] = [(f"{axis}{point}", "skip") for point in range(1, 6) for axis in "xy"]
        detections = Table(self.paths["detections"], [("image", "name"), *points, ("detector score", "real")])
        other_names, scores = detections.read(context)
        shared = min(len(names), len(other_names))
        if len(differing := np.flatnonzero(names[:shared] != other_names[:shared])):
            row = differing[0]
            raise InputError(f"{detections.place(row)}: it names another image than {table.place(row)}")
        if len(names) != len(other_names):
            raise InputError(f"{table.path} lists {len(names)} images but {detections.path} lists {len(other_names)}")
        if scores.min() < 0:
            raise InputError(f"{detections.place(int(np.argmax(scores < 0)))}: the detector score is negative")
        return Images(names, templates, media, scores)

    def in_order_of(self, images: Images, names: list[str], source: str) -> Images:
        """The images in the order of the embeddings' names, of which there are as many."""
        hashes = _core.hash_names([name.encode("utf-8", "replace") for name in names])
        if np.array_equal(hashes, images.name_hashes):
            return images
        if not (present := np.isin(images.name_hashes, hashes)).all():
            raise InputError(
                f"{self._image_table().place(int(np.argmin(present)))}: {source} has no embedding of this name"
            )
        if len(np.unique(hashes)) < len(hashes) or len(np.unique(images.name_hashes)) < len(hashes):
            raise InputError(f"{source}: its names repeat and are not in the order of {self.paths['images']}")
        rows = np.empty(len(hashes), np.int64)
        rows[np.argsort(hashes)] = np.argsort(images.name_hashes)
        scores = None if images.detector_scores is None else images.detector_scores[rows]
        return Images(hashes, images.templates[rows], images.media[rows], scores)

    def _keyed(self, role: str, columns: list[tuple[str, Kind]], templates: NumpyArray, more: bool = False) -> Table:
        return Table(self.paths[role], columns, more, templates, f"has no images in {self._prefix}_{_FILES['images']}")

    def read_pairs(self, context: Context, templates: NumpyArray) -> list[NumpyArray]:
        """Both sides as places among the distinct templates, and the labels."""
        columns: list[tuple[str, Kind]] = [("template", "key"), ("template", "key"), ("label", "label")]
        return self._with_both_classes(self._keyed("pairs", columns, templates).read(context))

    def read_labels(self, context: Context) -> NumpyArray:
        return self._with_both_classes([read_pair_labels(context, self.paths["pairs"])])[0]

    def read_pair_ids(self, context: Context) -> tuple[NumpyArray, list[NumpyArray]]:
        """The distinct templates of the pair list itself, and the columns that `read_pairs` gives."""
        table = Table(self.paths["pairs"], [("template", "integer"), ("template", "integer"), ("label", "label")])
        *sides, labels = self._with_both_classes(table.read(context))
        ids, places = np.union1d(*map(np.unique, sides)), np.empty((2, len(labels)), np.int32)
        for side, out in zip(sides, places, strict=True):
            _core.find_ids(context, ids, side, out)
        return ids, [*places, labels]

    def _with_both_classes(self, columns: list[NumpyArray]) -> list[NumpyArray]:
        labels = columns[-1]
        if labels.max() < 1 or labels.min() == 1:
            raise InputError(f"{self.paths['pairs']}: it has no {'genuine' if labels[0] < 1 else 'impostor'} pair")
        return columns

    def read_roster(self, context: Context, role: str, templates: NumpyArray) -> Roster:
        template_at, subject_at = _id_columns(self.paths[role])
        columns: list[tuple[str, Kind]] = [("other", "skip")] * (max(template_at, subject_at) + 1)
        columns[template_at], columns[subject_at] = ("template", "key"), ("subject", "integer")
        table = self._keyed(role, columns, templates, more=True)
        places, subjects = table.read(context)[:: 1 if template_at < subject_at else -1]
        distinct, offsets, order = _core.group_rows(context, places.astype(np.int64))
        first_subjects = subjects[order[offsets[:-1]]]
        if len(strays := order[subjects[order] != np.repeat(first_subjects, np.diff(offsets))]):
            raise InputError(f"{table.place(strays.min())}: an earlier line gives this template another subject")
        return Roster(distinct, first_subjects)


def read_pair_labels(context: Context, path: Path) -> NumpyArray:
    return Table(path, [("template", "skip"), ("template", "skip"), ("label", "label")]).read(context)[0]


def _id_columns(path: Path) -> tuple[int, int]:
    """Where the header puts the template and subject ids; the first two columns if it does not say."""
    with open_input(path) as file:
        head = file.read(4096).decode("utf-8-sig", "replace")
    for line in head.upper().splitlines():
        titles = [title.strip(' "').replace(" ", "_") for title in re.split("[,;\t]", line)]
        if "TEMPLATE_ID" in titles and "SUBJECT_ID" in titles:
            return titles.index("TEMPLATE_ID"), titles.index("SUBJECT_ID")
    return 0, 1


def read_scores(path: PathLike) -> NumpyArray:
    """A .npy of scores, or the `scores` of an .npz."""
    arrays, _ = read_arrays(path, ["scores"])
    if not arrays:
        raise InputError(f"{path}: it has no 'scores' array")
    return to_numpy(next(iter(arrays.values())), str(path)).squeeze()
