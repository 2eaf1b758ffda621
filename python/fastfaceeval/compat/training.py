"""InsightFace's `load_bin`, `test` and training callback."""

import logging
import os
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays import NumpyArray, to_numpy
from ..engine.inference import Inference
from ..errors import InputError
from ..io.files import PathLike
from ..io.image_sets import ImageSet, load_images, numbered_images
from ..io.pair_lists import PairList
from ..io.pair_protocols import read_protocol
from ..models.crops import prepare
from ..models.photos import photos_of
from ..models.recogniser import Recogniser
from ..protocols.pairs.protocol import evaluate_pairs
from .folds import as_genuine


def _recogniser(model: Any, size: Sequence[int], **options: Any) -> Recogniser:
    return Recogniser(model, size=tuple(size)[::-1], resize="crop", sample_check=False, **options)


class View:
    """Stands for one of `load_bin`'s two tensors of N x 3 x H x W, and decodes only the rows that are asked for."""

    def __init__(self, images: ImageSet, size: Sequence[int], mirrored: bool) -> None:
        self.images = images
        self.shape = (len(images.names), 3, *size)
        self._mirrored = mirrored

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> Any:
        first, *rest = index if isinstance(index, tuple) else (index,)
        rows = np.arange(len(self))[first]
        photos = photos_of(self.images, rows.ravel().tolist())
        pixels = prepare(_recogniser(lambda batch: batch, self.shape[2:], mean=0, std=1), photos, 2).images[
            self._mirrored :: 2
        ]
        values = np.ascontiguousarray(pixels.reshape(*rows.shape, *self.shape[1:])[(*[slice(None)] * rows.ndim, *rest)])
        return sys.modules["torch"].from_numpy(values) if "torch" in sys.modules else values


def load_bin(path: PathLike, image_size: Sequence[int]) -> tuple[list[View], list[bool]]:
    images = load_images(path)
    return [View(images, image_size, mirrored) for mirrored in (False, True)], read_protocol(path).genuine.tolist()


def test(
    data_set: Any, backbone: Any, batch_size: int | None, nfolds: int = 10
) -> tuple[float, float, float, float, float, list[NumpyArray]]:
    """Returns acc1, std1, acc2, std2, xnorm, embeddings_list. As in the original, the first two are always 0."""
    plain = data_set[0][0]
    issame = data_set[1]
    images = plain.images if isinstance(plain, View) else _from_tensor(plain)
    pairs = PairList("data_set", "InsightFace .bin", as_genuine(issame, len(images.names) // 2), None)
    model = _recogniser(backbone, plain.shape[2:], batch_size=batch_size)
    views = Inference(model, None, True, "auto", None, None).embed(images)
    metrics = evaluate_pairs(pairs, views, rule="insightface", folds=nfolds).metrics
    embeddings = [to_numpy(views[key], "embeddings").astype(np.float64) for key in ("embs", "embs_f")]
    return 0.0, 0.0, metrics["accuracy"], metrics.get("accuracy_std", 0.0), metrics["xnorm"], embeddings


test.__test__ = False  # type: ignore[attr-defined]  # or pytest collects it wherever it is imported


def _from_tensor(tensor: Any) -> ImageSet:
    """Takes what the original `load_bin` gives."""
    pictures = []
    for picture in tensor:
        values = to_numpy(picture, "data_set").transpose(1, 2, 0)
        pictures.append(np.ascontiguousarray(np.clip(values, 0, 255), np.uint8))
        if (pictures[-1] != values).any():
            raise InputError("data_set must hold whole pixel values from 0 to 255, as load_bin gives them")
    return numbered_images("data_set", pictures)


class CallBackVerification:
    def __init__(
        self,
        val_targets: Sequence[str],
        rec_prefix: PathLike,
        summary_writer: Any = None,
        image_size: Sequence[int] = (112, 112),
        wandb_logger: Any = None,
    ) -> None:
        distributed = sys.modules.get("torch.distributed")
        self.rank = (
            distributed.get_rank() if distributed and distributed.is_available() and distributed.is_initialized() else 0
        )
        self.summary_writer = summary_writer
        self.wandb_logger = wandb_logger
        self.highest_acc = 0.0
        self.highest_acc_list = [0.0] * len(val_targets)
        self.ver_list: list[Any] = []
        self.ver_name_list: list[str] = []
        if self.rank == 0:
            self.init_dataset(val_targets, rec_prefix, image_size)

    def init_dataset(self, val_targets: Sequence[str], data_dir: PathLike, image_size: Sequence[int]) -> None:
        for name in val_targets:
            # InsightFace's own configurations list sets that not every download has.
            if not os.path.exists(path := os.path.join(data_dir, f"{name}.bin")):
                logging.warning("%s does not exist, so %s is not validated", path, name)
                continue
            self.ver_list.append(load_bin(path, image_size))
            self.ver_name_list.append(name)

    def ver_test(self, backbone: Any, global_step: int) -> None:
        for at, (name, data_set) in enumerate(zip(self.ver_name_list, self.ver_list, strict=True)):
            _, _, accuracy, spread, xnorm, _ = test(data_set, backbone, None)
            self.highest_acc_list[at] = max(self.highest_acc_list[at], accuracy)
            logging.info("[%s][%d]XNorm: %f", name, global_step, xnorm)
            logging.info("[%s][%d]Accuracy-Flip: %1.5f+-%1.5f", name, global_step, accuracy, spread)
            logging.info("[%s][%d]Accuracy-Highest: %1.5f", name, global_step, self.highest_acc_list[at])
            if self.summary_writer is not None:
                self.summary_writer.add_scalar(tag=name, scalar_value=accuracy, global_step=global_step)
            if self.wandb_logger:
                self.wandb_logger.log({f"Acc/val-Acc1 {name}": 0.0, f"Acc/val-Acc2 {name}": accuracy})

    def __call__(self, num_update: int, backbone: Any) -> None:
        if self.rank == 0 and num_update > 0:
            self.ver_test(backbone, num_update)
