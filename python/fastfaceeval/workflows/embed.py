"""From images to the standard embeddings file."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import to_numpy
from ..context import Progress, cpu_context
from ..engine.declaration import Declaration
from ..engine.inference import Inference, joined_views
from ..engine.shards import Arrays, Job, Shard, run_job, share
from ..engine.source import with_failures
from ..engine.tables import Block
from ..io.columns import Inputs
from ..io.image_sets import load_images
from ..models.provenance import preparation_digest
from ..result import Result

# What may differ between the machines of one run.
_LOCAL = ("name", "runtime", "device", "precision", "batch_size")


class Embed(Declaration, name="embed"):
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


def embed(
    images: Any,
    model: Any,
    *,
    landmarks: Any = None,
    flip: bool = True,
    columns: Any = None,
    shard: Shard | None = None,
    device: str = "auto",
    threads: int | None = None,
    progress: Progress | None = None,
) -> Any:
    """The Result, whose `embeddings` are the arrays of an embeddings file; or None if `shard` makes only a part.

    `images` is a folder, a list file, a .bin file, an IJB release, or images in memory. `model` is a
    `Recogniser`, or anything that one loads.
    """
    inputs = Inputs(columns)
    photos = load_images(inputs.add("images", images))
    inference = Inference(model, inputs.optional("landmarks", landmarks), flip, device, threads, progress)
    photos = inference.marked(photos)
    count = len(photos.names)
    inputs.check_columns_used()

    def compute(index: int, total: int) -> Arrays:
        mine = photos if total == 1 else photos.part(range(*share(count, index, total)))
        arrays = {key: to_numpy(value, key) for key, value in inference.compute(mine).items()}
        return arrays | ({"names": np.array(mine.names)} if photos.named and mine.names else {})

    settings: dict[str, Any] = {
        "dataset": os.path.basename(os.path.abspath(photos.source)) if photos.source else "images",
        "flip": bool(flip),
    }
    contents: list[Any] = []
    if shard is not None:
        recipe = inference.model.settings
        shared = [
            (key, value)
            for part in (recipe, recipe.get("detector", {}))
            for key, value in part.items()
            if key not in (*_LOCAL, "detector")
        ]
        sizes = [
            os.path.getsize(photos.place(row)) if photos.contents is None else len(photos.contents[row])
            for row in range(count)
        ]
        contents = [[repr(shared)], photos.names, np.array(sizes), [] if photos.landmarks is None else photos.landmarks]
    job = Job(
        "embed",
        settings,
        {"images": count},
        inputs.described(),
        {},
        contents,
        compute,
        finish,
        facts=inference.facts,
        stamps=lambda *shard: [preparation_digest(), *photos.part(range(*share(count, *shard))).stamps()],
        answer=None if shard is None else inference.model.answer,
    )
    return run_job(cpu_context(threads), job, shard)


def finish(result: Result, parts: list[Arrays]) -> Result:
    arrays = joined_views(parts)
    result = replace(result, embeddings=arrays, counts=result.counts | {"dimensions": arrays["embs"].shape[1]})
    failures = int(np.count_nonzero(arrays.get("failed", arrays["no_face"])))
    return with_failures(
        result, failures, None, f"{failures:,} images are failures to acquire, and will match nothing."
    )
