"""The measures that come with the embeddings, and each pair's level under any measure."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from ...arrays import NumpyArray, to_numpy
from ...engine.source import Source
from ...errors import InputError, first_few, spell
from ...io.embeddings import EXTRA_PREFIX, indexable
from ...io.names import NameIndex
from ..pairs.listed import FAILED
from .comparisons import Comparisons
from .files import Measure

LENGTH = "length"
_ROWS_TOGETHER = 4096
_LEAST_SPREAD = 0.005  # of lengths; unit vectors that were rounded to 8 bits or two decimals vary by less


class Levels(NamedTuple):
    """A pair has the lower quality of its images. `of_pairs` has those, or places among the ascending `qualities`."""

    of_pairs: NumpyArray
    qualities: NumpyArray | None = None

    def as_qualities(self, levels: NumpyArray) -> NumpyArray:
        return levels.astype(np.float64) if self.qualities is None else self.qualities[levels]


def lengths_of(source: Source) -> Measure:
    """Returns the length of the sum of each image's views."""
    plain_lengths = np.empty(source.rows)
    lengths = np.empty(source.rows)
    views = [indexable(view) for view in (source.plain, source.mirrored) if view]
    for first in range(0, source.rows, _ROWS_TOGETHER):
        part = slice(first, first + _ROWS_TOGETHER)
        rows = [to_numpy(view[part], "the embeddings").astype(np.float64) for view in views]
        plain_lengths[part] = np.sqrt(np.einsum("ij,ij->i", rows[0], rows[0]))
        summed = sum(rows[1:], rows[0])
        lengths[part] = np.sqrt(np.einsum("ij,ij->i", summed, summed))
    usable = plain_lengths[np.isfinite(plain_lengths) & (plain_lengths > 0)]
    if usable.std() < _LEAST_SPREAD * usable.mean():
        raise InputError(
            f"{source.input}: every embedding has been scaled to a length of {usable.mean():.3g}, so its length says "
            "nothing of its quality. Keep the model's own output, or name the output that holds the length"
        )
    return Measure(LENGTH, str(source.input), lengths, by_pair=False)


def key_of_output(name: str, keys: Collection[str]) -> str:
    """Returns the key under which a further output of the model is kept."""
    if found := [key for key in (name, EXTRA_PREFIX + name) if key in keys]:
        return found[0]
    outputs = first_few([key.removeprefix(EXTRA_PREFIX) for key in keys], 8)
    raise InputError(
        f"{spell('quality', name)} is no file, nor {LENGTH}, nor a further output of the model"
        + (f"; those are {outputs}" if outputs else ", of which there are none")
    )


def output_of(name: str, outputs: Mapping[str, NumpyArray], source: Source) -> Measure:
    values = np.asarray(outputs[key_of_output(name, outputs)])
    if values.size != source.rows:
        raise InputError(f"{source.input}: a quality is one number for each image, and {name} is {values.shape}")
    return Measure(name, str(source.input), values.ravel(), by_pair=False)


def levels_of(measure: Measure, pairs: Comparisons) -> Levels:
    """An image that has no embedding needs no quality, and has the lowest."""
    if _is_by_pair(measure, pairs):
        values = measure.values[pairs.places].astype(np.result_type(measure.values, np.float32), copy=False)
        if (failed := pairs.failed) is not None:
            values[failed] = -np.inf
        if np.isnan(values).any():
            assert pairs.places is not None
            raise InputError(
                f"{measure.source}: {measure.name} is NaN for pair {pairs.places[np.isnan(values)][0] + 1}"
            )
        return Levels(values)
    if pairs.left is None or pairs.right is None:
        raise InputError(
            f"{pairs.name}: it does not name the two images of each pair. Choose their columns with "
            f"{spell('columns', 'first=NAME,second=NAME')}, or give one quality for each pair"
        )
    count = pairs.source.rows if pairs.source else len(pairs.images or ())
    is_used = np.zeros(count + 1, bool)
    is_used[pairs.left] = is_used[pairs.right] = True
    used = np.flatnonzero(is_used[:FAILED])
    values = np.full(count + 1, -np.inf)
    values[used] = measure.values[used if measure.images is None else _rows_by_name(measure, pairs, used)]
    if np.isnan(values).any():
        row = int(np.isnan(values).argmax())
        image = repr(pairs.images[row]) if pairs.images else f"row {row}"
        raise InputError(f"{measure.source}: {measure.name} is NaN for {image}")
    qualities, levels = np.unique(values, return_inverse=True)
    levels = levels.astype(np.int32)
    return Levels(np.minimum(levels[pairs.left], levels[pairs.right]), qualities)


def _is_by_pair(measure: Measure, pairs: Comparisons) -> bool:
    if measure.images is not None:
        return False
    rows = pairs.source.rows if pairs.source else None
    sizes = {kind: size for kind, size in ((True, pairs.listed), (False, rows)) if measure.by_pair in (None, kind)}
    fitting = [kind for kind, size in sizes.items() if size == len(measure.values)]
    if len(fitting) == 1:
        return fitting[0]
    ways = [f"the {size:,} {'pairs' if kind else 'embeddings'}" for kind, size in sizes.items() if size is not None]
    need = (
        f", which could follow {' or '.join(ways)}"
        if fitting
        else "".join(f", and not one for each of {one}" for one in ways)
    )
    raise InputError(f"{measure.source}: it has {len(measure.values):,} qualities without names{need}. Name each image")


def _rows_by_name(measure: Measure, pairs: Comparisons, used: NumpyArray) -> NumpyArray:
    assert measure.images is not None
    if pairs.images is None:
        raise InputError(f"{measure.source}: it names its images, but those of {pairs.name} have no names")
    if len(set(measure.images)) < len(measure.images):
        seen: dict[str, float] = {}
        for name, value in zip(measure.images, measure.values.tolist(), strict=True):
            if seen.setdefault(name, value) != value and not np.isnan([seen[name], value]).all():
                raise InputError(f"{measure.source}: it gives {name!r} two qualities, {seen[name]:g} and {value:g}")
    wanted = [pairs.images[row] for row in used.tolist()]
    try:
        found = NameIndex(measure.images).find_all(wanted)
    except InputError as error:
        raise InputError(f"{measure.source} and {pairs.name}: {error}") from None
    if None in found:
        raise InputError(
            f"{measure.source}: {found.count(None):,} of the images have no quality, such as "
            f"{wanted[found.index(None)]!r}; its names are like {measure.images[:1]}"
        )
    return np.array(found, np.int64)
