"""Makes a protocol's function from its declaration."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, overload

from ..result import Result
from .protocol import Protocol

if TYPE_CHECKING:
    from .sharded import Sharded

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")


@overload
def function_of(protocol: "Callable[Arguments, Sharded]", name: str) -> Callable[Arguments, Result | Any]: ...
@overload
def function_of(protocol: Callable[Arguments, Protocol], name: str) -> Callable[Arguments, Result]: ...
@overload
def function_of(
    protocol: Callable[Arguments, Protocol], name: str, returns: Callable[[list[Result]], Answer]
) -> Callable[Arguments, Answer]: ...
def function_of(protocol: Any, name: str, returns: Callable[[list[Result]], Any] | None = None) -> Any:
    """Returns a function with the protocol's options as its arguments, which `help` and type checkers see.

    It gives the Result, or None where a shard makes only a part; or else what `returns` makes of the results.
    `name` is the one that the function is given in the protocol's module.
    """

    def evaluate(*arguments: Any, **options: Any) -> Any:
        try:
            declared = protocol(*arguments, **options)
        except TypeError as error:
            raise TypeError(str(error).replace(f"{protocol.__qualname__}.__init__", name)) from error
        results = declared.evaluate()
        return returns(results) if returns else next(iter(results), None)

    evaluate.__name__ = evaluate.__qualname__ = name
    evaluate.__module__ = protocol.__module__
    evaluate.__doc__ = _documentation(protocol)
    evaluate.__signature__ = _signature(protocol, returns)  # type: ignore[attr-defined]
    return evaluate


def description_of(protocol: type[Protocol]) -> str:
    """Returns the declaration's own docstring. For a class without one, `dataclass` writes its signature there."""
    text = inspect.cleandoc(protocol.__doc__ or "")
    return "" if text.startswith(f"{protocol.__name__}(") else text


def _documentation(protocol: type[Protocol]) -> str:
    lines = [f"    {name}: {declared.help}" for name, declared in protocol.options.items()]
    return "\n".join([description_of(protocol), "", "Parameters:", *lines])


def _signature(protocol: type[Protocol], returns: Callable[..., Any] | None) -> inspect.Signature:
    parameters = inspect.signature(protocol).parameters
    answer = returns.__annotations__["return"] if returns else Result
    return inspect.Signature([parameters[name] for name in protocol.options], return_annotation=answer)
