"""The files that a run has opened, which no output may replace."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar

# Each file's path, by its device and inode.
opened_files: ContextVar[dict[tuple[int, int], str] | None] = ContextVar("opened_files", default=None)
# The same for the files that its outputs are to replace. Images are too many to note, so they are compared with these.
replaced_files: ContextVar[set[tuple[int, int]] | None] = ContextVar("replaced_files", default=None)


@contextmanager
def listing_inputs() -> Iterator[dict[tuple[int, int], str]]:
    """Gives the files that are opened inside the block. Any outer block knows them too, once it has ended."""
    outer = opened_files.get()
    opened: dict[tuple[int, int], str] = {}
    token = opened_files.set(opened)
    try:
        yield opened
    finally:
        opened_files.reset(token)
        if outer is not None:
            outer.update(opened)


@contextmanager
def noting_inputs() -> Iterator[None]:
    """Notes each file that is opened, such as a list that another names, so that no output replaces it."""
    outer = replaced_files.get()
    token = replaced_files.set(set() if outer is None else outer)
    try:
        with listing_inputs() if opened_files.get() is None else nullcontext():
            yield
    finally:
        replaced_files.reset(token)
