"""Running a command as one shard, as all of them in turn, or under torchrun."""

import os
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

from ..context import cpu_context
from ..engine.parts import Arrays, Part, part_name
from ..engine.shards import Shard
from ..errors import InputError
from ..result import Result
from .models import model_files, model_options
from .options import add_common, run_options
from .outputs import check_outputs, deliver, show


def add_sharding(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--shard", metavar="I/N", help="compute part I of N, counted from 0; all/N computes each in turn"
    )
    parser.add_argument("--parts", type=Path, metavar="DIR", help="where parts are kept; finished ones are reused")
    add_common(parser)


@contextmanager
def _shard(arguments: Namespace) -> Iterator[Shard | None]:
    if arguments.shard:
        if not (match := re.fullmatch(r"(all|\d{1,9})/(\d{1,9})", arguments.shard)):
            raise InputError(f"--shard takes I/N or all/N, not {arguments.shard!r}")
        if match[1] != "all" and (arguments.json or arguments.out or arguments.require):
            raise InputError(
                "one shard has no result: it writes to --parts, and `merge` takes --json, --out and --require"
            )
        yield Shard(None if match[1] == "all" else int(match[1]), int(match[2]), arguments.parts)
    elif "TORCHELASTIC_RUN_ID" in os.environ:
        with torchrun(arguments) as shard:
            yield shard
    elif arguments.parts:
        raise InputError("--parts needs --shard, or torchrun")
    else:
        yield None


@contextmanager
def torchrun(arguments: Namespace) -> Iterator[Shard]:
    from torch import distributed

    # A resumed shard may wait for the whole of another's work.
    distributed.init_process_group("gloo", timeout=timedelta(days=30))
    rank = distributed.get_rank()
    size = distributed.get_world_size()
    if arguments.threads is None:
        arguments.threads = max(1, cpu_context().threads // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))
    arguments.quiet |= rank > 0

    def gather(part: Part) -> list[Part] | None:
        parts: Any = [None] * size if rank == 0 else None
        distributed.gather_object(part, parts)
        return None if parts is None else list(parts)

    def gather_all(arrays: Arrays) -> list[Arrays]:
        everyone: Any = [None] * size
        distributed.all_gather_object(everyone, arrays)
        return list(everyone)

    try:
        yield Shard(rank, size, getattr(arguments, "parts", None), gather, gather_all)
    finally:
        distributed.destroy_process_group()


def run_sharded(
    evaluate: Callable[..., Result | None],
    arguments: Namespace,
    inputs: Iterable[str],
    names: Iterable[str],
    **fixed: Any,
) -> None:
    """`inputs` are the options that name files, and `names` the others that the protocol takes."""
    check_outputs(
        arguments,
        [*(getattr(arguments, name) for name in inputs), *model_files(arguments)],
        [arguments.parts and arguments.parts / "part"],
    )
    with _shard(arguments) as shard, run_options(arguments, *inputs, *names) as options:
        result = evaluate(shard=shard, **(options | fixed), **model_options(arguments))
    if result is not None:
        deliver([result], arguments)
    elif shard and shard.folder and shard.index is not None:
        show(
            f"Part {shard.index} of {shard.total} is in {Path(shard.folder, part_name(shard.index, shard.total))}",
            arguments,
        )
