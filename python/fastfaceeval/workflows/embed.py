"""From images to the standard embeddings file."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array, to_numpy
from ..engine.embeddings import MODEL_HELP, Model, WithFlip, WithLandmarks
from ..engine.functions import function_of
from ..engine.options import Data, option
from ..engine.parts import Arrays, Job, joined_views
from ..engine.protocol import CommandValues, Protocol
from ..engine.run import Run
from ..engine.sharded import Sharded, Work
from ..engine.shards import share
from ..engine.source import count_failures
from ..engine.tables import Block
from ..errors import InputError
from ..io.files import PathLike, atomic_output
from ..io.image_sets import ImageSet, load_images
from ..io.numpy_files import write_arrays
from ..io.spools import Spool, Spooled
from ..io.stores.packed_names import text_array
from ..result import Result, Settings, as_json

# What may differ between the machines of one run.
_LOCAL = ("name", "runtime", "device", "precision", "winograd", "batch_size")
OUTPUT_HELP = "The .npz that takes the embeddings."


class Embed(WithFlip, WithLandmarks, Sharded, name="embed"):
    """Runs a model on images. The result's `embeddings` are the arrays of an embeddings file."""

    example = "photos --model model.onnx --detector yunet.onnx -o faces.npz"

    images: Data = option(
        "A folder, a list of paths, a .bin file, packed images, or the IJBB or IJBC folder.",
        role="input",
        kw_only=False,
        flags=["images"],
    )
    model: Model = option(MODEL_HELP, role="model", kw_only=False)
    save_embeddings: PathLike | None = option(OUTPUT_HELP, default=None, role="output", flags=["-o"])

    def check(self) -> None:
        if self.save_embeddings is None:
            return
        if Path(self.save_embeddings).suffix != ".npz":
            raise InputError(f"{self.save_embeddings}: embeddings are saved as FILE.npz")
        if self.shard and self.shard.makes_only_a_part:
            raise InputError("one shard writes only its part, so the file for the embeddings is named when merging")

    def prepare(self, run: Run) -> Work:
        from ..engine.inference import Inference
        from ..models.pipeline import answer_on
        from ..models.provenance import preparation_digest

        listed = load_images(run.input("images"))
        inference = Inference.for_run(run, self.model, self.flip)
        photos = inference.attach_landmarks(listed)
        run.device = "cpu"  # the device was the model's, and no kernel runs
        run.settings["dataset"] = os.path.basename(os.path.abspath(photos.source)) if photos.source else "images"
        run.settings["flip"] = self.flip
        run.counts["images"] = len(photos.names)

        def part_of(index: int, total: int) -> ImageSet:
            return photos if total == 1 else photos.part(range(*share(len(photos.names), index, total)))

        def compute(index: int, total: int) -> Arrays:
            mine = part_of(index, total)
            arrays = {key: to_numpy(value, key) for key, value in inference.compute(mine).items()}
            if photos.named and mine.names:
                arrays["names"] = text_array(mine.names)
            if mine.names and (labels := mine.labels()) is not None:
                arrays["labels"] = text_array(labels.tolist()) if labels.dtype == object else labels
            return arrays

        if self.shard is None:
            return Work(compute)
        return Work(
            compute,
            _contents(photos, inference.model.settings),
            stamps=lambda index, total: [
                preparation_digest(),
                f"winograd {inference.model.winograd}",
                *part_of(index, total).stamps(),
            ],
            answer=answer_on(inference.model, photos),
            contents_are_whole=True,
        )

    @classmethod
    def shrink(cls, job: Job, parts: list[Arrays]) -> None:
        held: list[dict[str, Any]] = [*parts]
        spool = next((part["embs"].spool for part in held if isinstance(part.get("embs"), Spooled)), None) or Spool()
        for part in held[-2:]:
            part |= {key: Spooled(spool, values) for key, values in part.items() if not isinstance(values, Spooled)}

    @classmethod
    def finish(cls, run: Run, parts: list[Arrays]) -> None:
        arrays = run.embeddings = joined_views(parts)
        if "boxes" in arrays and np.isnan(arrays["detector_scores"]).all():  # a pack's detector has seen no photo
            del arrays["boxes"], arrays["detector_scores"]
        if "landmarks" in arrays and np.isnan(arrays["landmarks"]).all():
            del arrays["landmarks"]
        run.settings["analysis"] = None  # there are no figures to analyse
        run.counts["dimensions"] = arrays["embs"].shape[1]
        failures = int(np.count_nonzero(arrays.get("failed", arrays["no_face"])))
        count_failures(run, failures, f"{failures:,} images are failures to acquire, and will match nothing.")

    def save(self, result: Result) -> None:
        if self.save_embeddings is not None:
            write_embeddings(result, self.save_embeddings)

    @classmethod
    def from_command(cls, given: CommandValues, report_folder: Path | None) -> Sequence[Protocol]:
        if not (given["shard"] and given["shard"].makes_only_a_part):
            require_file(given["save_embeddings"])
        return [cls(**given)]

    @classmethod
    def tables(cls, result: Result) -> list[Block]:
        counts = result.counts
        line = f"Embedded {counts['images']:,} images in {counts['dimensions']:,} dimensions"
        if "distinct_images" in counts:
            line += f": {counts['distinct_images']:,} distinct, {counts['cached_images']:,} of them from the cache"
        return [line]

    @classmethod
    def lead(cls, result: Result) -> list[Block]:
        return cls.tables(result)


def _contents(photos: ImageSet, model: Settings) -> list[Array]:
    """Returns what shows that two shards embed the same photos in the same way."""
    recipe = [
        (key, value)
        for part in (model, model.get("detector", {}))
        for key, value in part.items()
        if key not in (*_LOCAL, "detector")
    ]
    landmarks: Array = [] if photos.landmarks is None else photos.landmarks
    return [[repr(recipe)], list(photos.names), np.array(photos.sizes()), landmarks]


def require_file(path: Path | None) -> Path:
    """A command keeps the embeddings nowhere else."""
    if path is None or path.suffix != ".npz":
        raise InputError("name the file for the embeddings with -o FILE.npz")
    return path


def write_embeddings(result: Result, path: PathLike) -> None:
    """Writes the standard .npz, with the settings that made it as JSON."""
    arrays: dict[str, Any] = dict(result.embeddings or {}, settings=np.array(json.dumps(as_json(result.settings))))
    with atomic_output(path) as file:
        write_arrays(file, arrays)


embed = function_of(Embed, "embed")
