"""Work on several threads, with answers in order and few of them in memory."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")

BYTES_FOR_EACH_THREAD = 64 << 20


def in_order(
    work: Callable[[Item], Answer],
    items: Iterable[Item],
    threads: int,
    weigh: Callable[[Item], int] = lambda _: 0,
) -> Generator[Answer, None, None]:
    """`weigh` gives the bytes that an item holds until its answer is taken. Close the generator to stop the threads."""
    pool = ThreadPoolExecutor(threads)
    pending = deque[tuple[Future[Answer], int]]()
    held = 0
    try:
        for item in items:
            weight = weigh(item)
            pending.append((pool.submit(work, item), weight))
            held += weight
            while len(pending) > 2 * threads or (len(pending) > 1 and held > threads * BYTES_FOR_EACH_THREAD):
                held -= pending[0][1]
                yield pending.popleft()[0].result()
        while pending:
            yield pending.popleft()[0].result()
    finally:
        pool.shutdown(cancel_futures=True)


def behind(work: Callable[[Item], None], items: Iterable[Item]) -> None:
    """Works on each item on another thread, while this one makes the next. The earliest error is the one raised."""
    pending = deque[Future[None]]()
    with ThreadPoolExecutor(1) as pool:
        try:
            for item in items:
                pending.append(pool.submit(work, item))
                if len(pending) > 1:
                    pending[0].result()
                    pending.popleft()
        finally:
            for future in pending:
                future.result()


def batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def bursts(items: Iterable[Item], seconds: float, is_full: Callable[[list[Item]], bool]) -> Iterator[list[Item]]:
    """Gives together the items that come within so many seconds. Those before an error or Ctrl-C are given too."""
    burst = []
    given = time.monotonic()
    try:
        for item in items:
            burst.append(item)
            if time.monotonic() - given >= seconds or is_full(burst):
                yield burst
                burst = []
                given = time.monotonic()
    except (Exception, KeyboardInterrupt):
        if burst:
            yield burst
        raise
    if burst:
        yield burst
