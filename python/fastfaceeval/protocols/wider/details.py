"""What lies behind an AP: each detection's fate, and recall by kind of face."""

from dataclasses import dataclass, field

import numpy as np

from ...arrays import NumpyArray
from ...errors import check_choice
from ...io.faces import ATTRIBUTES, GroundTruth
from ...metrics.detection import Matching

HEIGHT_EDGES = (16, 32, 64, 128, 256)


@dataclass(frozen=True, eq=False)
class BoxMatches:
    """One entry for each detection: by image in the ground truth's order, then in the order given."""

    _truth: GroundTruth = field(repr=False)
    _offsets: NumpyArray = field(repr=False)
    _matching: Matching = field(repr=False)

    @property
    def names(self) -> list[str]:
        return self._truth.names

    @property
    def subsets(self) -> tuple[str, ...]:
        return self._truth.subsets

    @property
    def image(self) -> NumpyArray:
        """A place in `names`."""
        return np.repeat(np.arange(len(self.names)), np.diff(self._offsets))

    @property
    def row(self) -> NumpyArray:
        """Among the image's detections, from 0."""
        return np.asarray(np.arange(self._offsets[-1]) - self._offsets[self.image])

    @property
    def score(self) -> NumpyArray:
        return self._matching.scores

    @property
    def iou(self) -> NumpyArray:
        """With the best face, hit or not. Under the matlab rule it is that tool's whole number."""
        return self._matching.overlaps

    @property
    def face(self) -> NumpyArray:
        """The face hit, among the image's faces from 0; -1 for none."""
        return np.where(self._matching.faces < 0, -1, self._matching.faces - self._truth.offsets[self.image])

    def outcome(self, subset: str | None = None) -> NumpyArray:
        """Returns 1 for a true positive, 0 for a false positive and -1 if ignored. The default subset is the widest."""
        subset = subset or self.subsets[-1]
        check_choice("subset", subset, self.subsets)
        return self._matching.outcomes(self._truth.counted(self.subsets.index(subset)))


def recall_breakdown(truth: GroundTruth, matching: Matching, threshold: float) -> dict[str, dict[str, NumpyArray]]:
    """Returns the recall of the faces of the widest subset, by height in pixels and by any attributes that the
    truth has.
    """
    groupings = {}
    if not truth.relative:
        bounds = zip((0, *HEIGHT_EDGES), (*HEIGHT_EDGES, "up"), strict=True)
        heights = np.round(truth.boxes[:, 3] - truth.boxes[:, 1], 6)
        groupings["height"] = np.digitize(heights, HEIGHT_EDGES), tuple(f"{low}_{high}" for low, high in bounds)
    groupings |= {name: (values, ATTRIBUTES[name]) for name, values in truth.attributes.items()}
    counted = truth.counted(len(truth.subsets) - 1)
    scores = matching.face_scores()
    tables = {}
    for name, (values, titles) in groupings.items():
        groups = {title: scores[counted & (values == index)] for index, title in enumerate(titles)}
        groups = {title: found for title, found in groups.items() if len(found)}
        tables[name] = {
            "group": np.array(list(groups), str),
            "faces": np.array([len(found) for found in groups.values()]),
            "recall": np.array([np.mean((found >= threshold) & (found > -np.inf)) for found in groups.values()]),
            "max_recall": np.array([np.mean(found > -np.inf) for found in groups.values()]),
        }
    return tables
