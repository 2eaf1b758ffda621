"""Where a call runs, and who hears of its progress."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import TYPE_CHECKING

from . import _core
from .errors import InputError

if TYPE_CHECKING:
    from ._backend import Backend

Progress = Callable[[str, float], object]
"""Is told the current stage and the share of it that is done, at most 20 times a second."""

MOST_THREADS = 4096


@dataclass(frozen=True)
class Context:
    """The kernels read `threads`, `gpu` and `gpu_memory`, and call `tick`."""

    threads: int
    progress: Progress | None = None
    stage: str = ""
    backend: "Backend" = _core
    gpu: int = -1
    gpu_memory: int = 0

    @property
    def device(self) -> str:
        return f"cuda:{self.gpu}" if self.gpu >= 0 else "cpu"

    def during(self, stage: str) -> "Context":
        return self if self.progress is None else replace(self, stage=stage)

    def tick(self, done: float) -> None:
        if self.progress is not None:
            self.progress(self.stage, done)


@dataclass(frozen=True)
class DeviceChoice:
    kind: str  # auto, cpu or cuda
    number: int | None = None

    @classmethod
    def parse(cls, device: object) -> "DeviceChoice":
        kind, colon, number = str(device).partition(":")
        if kind not in ("auto", "cpu", "cuda") or (
            colon and not (kind == "cuda" and number.isdecimal() and len(number) < 5)
        ):
            raise InputError(f"device must be auto, cpu, cuda or cuda:N, not {str(device)!r}")
        return cls(kind, int(number) if colon else None)

    @property
    def gpu(self) -> int:
        # Under torchrun each process has its own GPU.
        return int(os.environ.get("LOCAL_RANK") or 0) if self.number is None else self.number


def cpu_context(threads: int | None = None, progress: Progress | None = None) -> Context:
    if threads is None:
        threads = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not isinstance(threads, Integral) or not 1 <= threads <= MOST_THREADS:
        raise InputError(f"threads must be a whole number from 1 to {MOST_THREADS}, not {threads!r}")
    return Context(int(threads), progress)
