"""FaceX-Zoo's `lfw.pairs_parser` and `lfw.lfw_evaluator`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Array, NumpyArray, numeric
from ..engine.cross_validation import USUAL_FOLDS, choose_folds
from ..errors import InputError
from ..io.files import PathLike
from ..io.pair_protocols import read_protocol
from ..metrics.folds import Folds, facexzoo_rule
from .folds import as_genuine

Pair = tuple[str, str, int]


@dataclass
class PairsParser:
    pairs_file: PathLike

    def parse_pairs(self) -> list[Pair]:
        """Returns the pairs, fold after fold."""
        pairs = read_protocol(self.pairs_file)
        if pairs.images is None:
            raise InputError(f"{self.pairs_file}: its images have no names")
        order = np.concatenate(choose_folds(pairs.genuine, None, pairs.folds, pairs.fold_count).tests)
        return [(pairs.images[2 * at], pairs.images[2 * at + 1], int(pairs.genuine[at])) for at in order.tolist()]


@dataclass
class PairsParserFactory:
    """`test_set` is not needed: the format is recognised from the file."""

    pairs_file: PathLike
    test_set: str

    def get_parser(self) -> PairsParser:
        return PairsParser(self.pairs_file)


class LFWEvaluator:
    """Without a `feature_extractor`, `data_loader` is the folder of crops, and the model is run here."""

    def __init__(self, data_loader: Any, pairs_parser_factory: Any, feature_extractor: Any = None) -> None:
        self.data_loader = data_loader
        self.feature_extractor = feature_extractor
        self.pair_list = pairs_parser_factory.get_parser().parse_pairs()

    def test(self, model: Any) -> tuple[float, float]:
        if self.feature_extractor is not None:
            return self.test_one_model(self.pair_list, self.feature_extractor.extract_online(model, self.data_loader))
        from ..io.image_sets import load_images
        from ..models.recogniser import Recogniser
        from ..workflows.embed import embed

        names = list(dict.fromkeys(name for pair in self.pair_list for name in pair[:2]))
        model = model if isinstance(model, Recogniser) else Recogniser(model, preset="facexzoo", sample_check=False)
        images = load_images(self.data_loader).only(names, "the pair list")
        features = (embed(images, model, flip=False).embeddings or {})["embs"]
        return self.test_one_model(self.pair_list, dict(zip(names, features, strict=True)), is_normalize=False)

    def test_one_model(
        self, test_pair_list: Sequence[Pair], image_name2feature: Mapping[str, Array], is_normalize: bool = True
    ) -> tuple[float, float]:
        """Returns the mean accuracy and its standard error. `is_normalize` says that the features are unit vectors."""
        if missing := [name for pair in test_pair_list for name in pair[:2] if name not in image_name2feature]:
            raise InputError(f"{len(set(missing))} images have no feature; the first is {missing[0]!r}")
        sides = [
            numeric([image_name2feature[str(pair[side])] for pair in test_pair_list], "features") for side in (0, 1)
        ]
        with np.errstate(invalid="ignore"):
            if not is_normalize:
                sides = [side / np.linalg.norm(side, axis=1, keepdims=True) for side in sides]
            distances = _negated(np.einsum("ij,ij->i", *sides))
        genuine = as_genuine([pair[2] for pair in test_pair_list], len(distances))
        accuracies = facexzoo_rule(distances, genuine, Folds.cut(genuine, USUAL_FOLDS)).accuracy
        return float(accuracies.mean()), float(accuracies.std(ddof=1) / np.sqrt(USUAL_FOLDS))

    def getThreshold(self, score_list: Array, label_list: Array, num_thresholds: int = 1000) -> float:
        distances = _negated(score_list)
        genuine = as_genuine(label_list, len(distances))
        return float(-facexzoo_rule(distances, genuine, Folds.cut(genuine, 1), num_thresholds).threshold[0])


def _negated(scores: Array) -> NumpyArray:
    scores = np.asarray(scores, np.float32)
    if not np.isfinite(scores).all():
        raise InputError(f"pair {np.argmin(np.isfinite(scores))} (counting from 0) has a score that is not finite")
    return np.asarray(-scores, np.float64)
