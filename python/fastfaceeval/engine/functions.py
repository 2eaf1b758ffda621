"""Makes a protocol's function from its declaration."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, overload

from ..errors import DeclarationError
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
        except DeclarationError:
            raise
        except TypeError as error:
            raise TypeError(f"{name}() {error}") from error
        results = declared.evaluate()
        return returns(results) if returns else next(iter(results), None)

    evaluate.__name__ = evaluate.__qualname__ = name
    evaluate.__module__ = protocol.__module__
    evaluate.__doc__ = _documentation(protocol)
    answer = returns.__annotations__["return"] if returns else Result | None if protocol.splits_into_parts else Result
    evaluate.__signature__ = inspect.signature(protocol).replace(return_annotation=answer)  # type: ignore[attr-defined]
    evaluate.__annotations__ = {key: one.annotation for key, one in protocol.options.items()} | {"return": answer}
    return evaluate


def description_of(protocol: type[Protocol]) -> str:
    return inspect.cleandoc(protocol.__doc__ or "")


def _documentation(protocol: type[Protocol]) -> str:
    lines = [f"    {name}: {declared.help}" for name, declared in protocol.options.items()]
    return "\n".join([description_of(protocol), "", "Parameters:", *lines])
