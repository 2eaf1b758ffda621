"""Runs an evaluation up to its first inference, so that its faults show before any long work."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..io.image_sets import ImageSet

_listener: "ContextVar[Callable[[ImageSet], None] | None]" = ContextVar("listener", default=None)


class _Ready(BaseException):
    """It is no Exception, so that no protocol takes it for a fault."""


@contextmanager
def rehearsing(listener: "Callable[[ImageSet], None]") -> Iterator[None]:
    """The block ends where inference would start. The listener is first shown the images that it would take."""
    token = _listener.set(listener)
    try:
        with suppress(_Ready):
            yield
    finally:
        _listener.reset(token)


def before_inference(*sets: "ImageSet") -> None:
    """A protocol reaches this once it has checked all that it can without its model."""
    if listener := _listener.get():
        for images in sets:
            listener(images)
        raise _Ready
