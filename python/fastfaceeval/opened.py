"""The files that a run has opened, which no output may replace."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

opened_files: ContextVar[set[tuple[int, int]] | None] = ContextVar("opened_files", default=None)


@contextmanager
def noting_inputs() -> Iterator[None]:
    """Notes each file that is opened, such as a list that another names, so that no output replaces it."""
    outer = opened_files.get()
    token = opened_files.set(set() if outer is None else outer)
    try:
        yield
    finally:
        opened_files.reset(token)
