"""Running a command as one shard, as all of them in turn, or under torchrun."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..engine.options import Options, option
from ..engine.ranks import joined_ranks, under_torchrun
from ..engine.shards import Shard
from ..errors import InputError


class ShardFlags(Options):
    """The flags of a protocol whose work splits into parts."""

    shard: str | None = option(
        "Compute part I of N, counted from 0; all/N computes each in turn.", default=None, metavar="I/N"
    )
    parts: Path | None = option("Where parts are kept; finished ones are reused.", default=None, metavar="DIR")

    @contextmanager
    def own_shard(self) -> Iterator[Shard | None]:
        if self.shard:
            if not (match := re.fullmatch(r"(all|\d{1,9})/(\d{1,9})", self.shard)):
                raise InputError(f"--shard takes I/N or all/N, not {self.shard!r}")
            if match[1] != "all" and self.parts is None:
                raise InputError("a shard needs a folder to write its part to (--parts)")
            yield Shard(None if match[1] == "all" else int(match[1]), int(match[2]), self.parts)
        elif under_torchrun():
            with joined_ranks() as ranks:
                yield ranks.shard(self.parts)
        elif self.parts:
            raise InputError("--parts needs --shard, or torchrun")
        else:
            yield None
