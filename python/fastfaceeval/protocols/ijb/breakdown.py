"""The bin of each template, from the values of its images."""

from collections.abc import Sequence

import numpy as np

from ...errors import InputError
from ...io.attributes import Attribute
from ...io.groups import Groups
from ...io.ijb import Images, Release


def bins_of_templates(attribute: Attribute, edges: Sequence[float] | None, release: Release, images: Images) -> Groups:
    """Returns a member for each template, in the order of their ids."""
    entries = attribute.entries
    count = len(images.templates)
    if entries.kind == "subject" or (entries.keys is None and len(attribute.values) != count):
        raise InputError(
            f"{entries.source}: expected an image and its value on each line, or {count:,} values in order"
        )
    rows = np.arange(count) if entries.keys is None else release.rows_of(images, entries.keys, entries.source)
    if rows.min() < 0:
        raise InputError(
            f"{release.place_of_image(int(rows.argmin()))}: {entries.source} has no value for this image, "
            f"nor for {np.count_nonzero(rows < 0) - 1:,} others"
        )
    return attribute.take(rows).pooled(np.unique(images.templates, return_inverse=True)[1]).binned(edges)
