"""Chooses between the CPU and a GPU."""

import functools
import importlib
import os
import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from ..arrays import Array, Vectors, gpu_of
from ..context import Context, DeviceChoice, Progress, cpu_context
from ..errors import DeviceError, DeviceMemoryError, InputError

CUDA_MODULE = "fastfaceeval._cuda"
# The driver's control file, and the library that stands for it under WSL.
_SIGNS_OF_A_CARD = ("/dev/nvidiactl", "/usr/lib/wsl/lib/libcuda.so.1")

# Estimates for deciding whether host data repays a GPU.
CPU_PRODUCTS_PER_SECOND = 2e11  # multiply-adds, for each thread
UPLOAD_VALUES_PER_SECOND = 1e9
GPU_START_SECONDS = 1.0


@functools.cache
def cuda_module() -> Any:
    try:
        return importlib.import_module(CUDA_MODULE)
    except ImportError as error:
        raise DeviceError(
            f"this build has no CUDA back end; install it where nvcc 12 or later exists ({error})"
        ) from None


def has_card() -> bool:
    """Returns whether this process is meant to see an NVIDIA GPU, whether or not it can use one."""
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not is_hidden and any(map(os.path.exists, _SIGNS_OF_A_CARD))


def cpu_note(subject: str, failure: DeviceError) -> str:
    return f"There is a GPU, but {subject} runs on the CPU: {str(failure).rstrip('.')}."


def choose(
    device: Any,
    threads: int | None,
    progress: Progress | None,
    inputs: Iterable[Array] = (),
    *,
    products: float = 0,
    values: float = 0,
    tell: Callable[[str], None] = warnings.warn,
) -> Context:
    """`products` counts the work's multiply-adds and `values` the numbers that a GPU would have to be sent.

    `tell` hears why `auto` does without a GPU that would have been worth using.
    """
    context = cpu_context(threads, progress)
    choice = DeviceChoice.parse(device)
    if choice.kind == "cpu":
        return context
    found = (gpu_of(array.values if isinstance(array, Vectors) else array) for array in inputs)
    resident = next((gpu for gpu in found if gpu is not None), None)
    gpu = choice.gpu if resident is None or choice.number is not None else resident
    if choice.kind == "auto":
        cpu_seconds = products / (CPU_PRODUCTS_PER_SECOND * context.threads)
        if resident is None and cpu_seconds <= GPU_START_SECONDS + values / UPLOAD_VALUES_PER_SECOND:
            return context
        if failure := _distrust(gpu):
            if resident is not None or has_card():
                tell(cpu_note("scoring", failure))
            return context
    return _on_gpu(context, gpu)


def beside_model(device: str, tell: Callable[[str], None]) -> str:
    """Returns the device for the kernels where a model runs on `device`. Its runtime needs no CUDA back end of ours."""
    choice = DeviceChoice.parse(device)
    try:
        if choice.kind == "cuda":
            gpu_name(choice.gpu)
    except DeviceError as failure:
        tell(cpu_note("scoring", failure))
        return "cpu"
    return device


def _on_gpu(context: Context, gpu: int) -> Context:
    gpu_name(gpu)
    megabytes = os.environ.get("FASTFACEEVAL_GPU_MEMORY_MB") or "0"
    if not megabytes.isdecimal() or len(megabytes) > 9:
        raise InputError(f"FASTFACEEVAL_GPU_MEMORY_MB must be a whole number, not {megabytes!r}")
    return replace(context, backend=cuda_module(), gpu=gpu, gpu_memory=int(megabytes) << 20)


@functools.cache
def gpu_name(gpu: int) -> str:
    """Raises DeviceError if this GPU cannot be used."""
    try:
        return str(cuda_module().gpu_name(gpu))
    except DeviceError as error:
        raise type(error)(f"cannot use cuda:{gpu}: {error}") from None


def _distrust(gpu: int) -> DeviceError | None:
    """Returns why `auto` must not use this GPU, if it must not."""
    try:
        return _failure_of_self_check(gpu)
    except DeviceMemoryError as failure:
        return failure  # not remembered, since memory may be free next time


@functools.cache
def _failure_of_self_check(gpu: int) -> DeviceError | None:
    from .selfcheck import first_difference

    try:
        difference = first_difference(_on_gpu(cpu_context(), gpu))
    except DeviceMemoryError:
        raise
    except DeviceError as failure:
        return failure.with_traceback(None)
    return DeviceError(f"cuda:{gpu} and the CPU disagree on {difference}") if difference else None


def forget_gpus() -> None:
    gpu_name.cache_clear()
    _failure_of_self_check.cache_clear()


# CUDA does not survive a fork, so a child must ask again and `auto` then finds it unusable.
os.register_at_fork(after_in_child=forget_gpus)
