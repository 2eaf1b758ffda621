"""Short digests of labels and lists, by which two results are known to be on the same data."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..arrays import NumpyArray

OWN = "own_"  # starts the fingerprint of a model's own output, which says nothing about the data by itself
UNITS = "units_"  # starts that of the units that were resampled, which decides only whether draws pair


def fingerprints(**parts: NumpyArray | Sequence[str] | Sequence[float] | None) -> dict[str, str]:
    """Returns a digest of each part. A mask counts whole; of other long columns, about 65,536 evenly spaced rows."""
    import hashlib

    found = {}
    for name, part in parts.items():
        if part is None:
            continue
        if not isinstance(part, np.ndarray) and not all(isinstance(one, str) for one in part[:1]):
            part = np.asarray(part)
        some: Any = part[:: len(part) >> 16 | 1]
        if isinstance(some, np.ndarray) and some.dtype.kind in "biuf":
            content = (np.packbits(np.asarray(part)) if some.dtype == bool else some.astype("<f8")).tobytes()
        else:
            content = "\n".join(some if isinstance(some, list) else map(str, some)).encode("utf-8", "replace")
        found[name] = hashlib.sha256(b"%d %b" % (len(part), content)).hexdigest()[:16]
    return found


def shared_parts(first: Mapping[str, str], second: Mapping[str, str]) -> list[str]:
    """Returns the parts of the data that both have a fingerprint of."""
    return sorted(part for part in first.keys() & second.keys() if not part.startswith((UNITS, OWN)))


def differing_parts(first: Mapping[str, str], second: Mapping[str, str]) -> list[str]:
    return [part for part in shared_parts(first, second) if first[part] != second[part]]
