"""Runs the command as a whole process."""

import gc
import os
import sys


def _collect_from_now_on() -> None:
    gc.freeze()
    gc.enable()


def program() -> int:
    # Once NumPy loads, its idle BLAS threads would spin for 2**28 cycles on the cores that the kernels need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    gc.disable()  # imports make many objects and no garbage
    from .cli import main

    status = main(once_loaded=_collect_from_now_on)
    gc.freeze()  # at exit Python would search every module for cycles, which takes a tenth of a small run
    return status


if __name__ == "__main__":
    sys.exit(program())
