"""Running a command as one shard, as all of them in turn, or under torchrun."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..context import cpu_context
from ..engine.options import Options, option
from ..engine.parts import Arrays, Part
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
        elif "TORCHELASTIC_RUN_ID" in os.environ:
            with _torchrun(self.parts) as shard:
                yield shard
        elif self.parts:
            raise InputError("--parts needs --shard, or torchrun")
        else:
            yield None


def threads_of_a_rank() -> int:
    return max(1, cpu_context().threads // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))


@contextmanager
def _torchrun(folder: Path | None) -> Iterator[Shard]:
    from datetime import timedelta

    from torch import distributed

    # A resumed shard may wait for the whole of another's work.
    distributed.init_process_group("gloo", timeout=timedelta(days=30))
    rank = distributed.get_rank()
    size = distributed.get_world_size()

    def gather(part: Part) -> list[Part] | None:
        parts: Any = [None] * size if rank == 0 else None
        distributed.gather_object(part, parts)
        return None if parts is None else list(parts)

    def gather_all(arrays: Arrays) -> list[Arrays]:
        everyone: Any = [None] * size
        distributed.all_gather_object(everyone, arrays)
        return list(everyone)

    try:
        yield Shard(rank, size, folder, gather, gather_all)
    finally:
        distributed.destroy_process_group()
