"""The processes that torchrun has started, which fail together and so never wait for each other in vain."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..context import cpu_context
from ..errors import InputError
from ..io.files import PathLike
from .parts import Part
from .shards import Shard

_SECONDS_FOR_GLOO = 0.3


class RankFailed(InputError):
    """Another process has failed, and the message is its own."""


def under_torchrun() -> bool:
    return "TORCHELASTIC_RUN_ID" in os.environ


def threads_of_a_rank() -> int:
    return max(1, cpu_context().threads // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))


class Ranks:
    """Every exchange starts with each rank saying whether it has failed."""

    def __init__(self, distributed: Any) -> None:
        self._distributed = distributed
        self.rank: int = distributed.get_rank()
        self.size: int = distributed.get_world_size()

    def shard(self, folder: PathLike | None = None) -> Shard:
        return Shard(self.rank, self.size, folder, self._gather, self.gather_all)

    def _exchange(self, value: Any) -> list[Any]:
        everyone: list[Any] = [None] * self.size
        self._distributed.all_gather_object(everyone, value)
        return everyone

    def _check_in(self) -> None:
        if fault := next(filter(None, self._exchange(None)), None):
            raise RankFailed(fault)

    def gather_all(self, value: Any) -> list[Any]:
        self._check_in()
        return self._exchange(value)

    def _gather(self, part: Part) -> list[Part] | None:
        self._check_in()
        parts: Any = [None] * self.size if self.rank == 0 else None
        self._distributed.gather_object(part, parts)
        return None if parts is None else list(parts)

    @contextmanager
    def together(self) -> Iterator[None]:
        """If the block fails on any rank, it fails on all, and they can go on to the next."""
        try:
            yield
        except RankFailed:
            raise
        except Exception as error:
            self._exchange(f"on rank {self.rank}: {error}")
            raise
        self._check_in()


@contextmanager
def joined_ranks() -> Iterator[Ranks]:
    from datetime import timedelta

    from torch import distributed

    # A resumed shard may wait for the whole of another's work.
    distributed.init_process_group("gloo", timeout=timedelta(days=30))
    try:
        yield Ranks(distributed)
    finally:
        # torch 2.6 waits for gloo's threads while it holds the GIL, which they need to let go of their last tensors.
        time.sleep(_SECONDS_FOR_GLOO)
        distributed.destroy_process_group()
