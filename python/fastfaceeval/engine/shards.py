"""One process's share of a run."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from ..io.files import PathLike
from .options import option
from .outputs import Outputs
from .protocol import Protocol

if TYPE_CHECKING:
    from .parts import Arrays, Part

MOST_SHARDS = 100_000


@dataclass(frozen=True)
class Shard:
    """Part `index` of `total`, counted from 0; with no index, every part in turn.

    Parts are kept in `folder`, and one that is already there is not computed again. `gather` hands every
    process's part to one of them, and None to the others; `gather_all` hands every process's arrays to all.
    """

    index: int | None
    total: int
    folder: PathLike | None = None
    gather: "Callable[[Part], list[Part] | None] | None" = None
    gather_all: "Callable[[Arrays], list[Arrays]] | None" = None

    def __post_init__(self) -> None:
        if not 1 <= self.total <= MOST_SHARDS or not 0 <= (self.index or 0) < self.total:
            raise InputError(
                f"a shard is I/N, with I from 0 to N - 1 and N up to {MOST_SHARDS:,}, not {self.index}/{self.total}"
            )
        if self.folder is None and self.makes_only_a_part:
            raise InputError("a shard needs a folder to write its part to")

    @property
    def makes_only_a_part(self) -> bool:
        return self.index is not None and self.gather is None

    def path_of(self, index: int) -> Path:
        return Path(self.folder or "", f"part-{index:0{len(str(self.total))}}-of-{self.total}.npz")

    def claim_folder(self, outputs: Outputs) -> None:
        """Refuses a folder that lies among the data, or that cannot be written."""
        if self.folder is not None:
            outputs.claim(Path(self.folder, "part"))


class WithShard(Protocol):
    """For a protocol whose work can be shared among processes."""

    shard: Shard | None = option(
        "This process's share: a part, where the protocol splits, or under torchrun some of a model's images.",
        default=None,
        role="runtime",
        flags=None,
    )

    def check(self) -> None:
        if not isinstance(self.shard, Shard | None):
            raise InputError(f"shard must be a Shard, as in Shard(0, 2, 'parts'), not {self.shard!r}")
        if self.shard and self.shard.folder is not None and not self.splits_into_parts:
            raise InputError("this protocol does not split into parts, so its shard takes no folder")


def band_of_triangle(size: int, index: int, total: int) -> tuple[int, int]:
    """Works as `share` does on the rows of an upper triangle, so that the bands are equal in area."""
    first, last = (size - math.isqrt(size * size * (total - at) // total) for at in (index, index + 1))
    return first, last


def share(size: int, index: int, total: int) -> tuple[int, int]:
    """Returns the first of a shard's items, and the one after its last."""
    return size * index // total, size * (index + 1) // total
