"""Options that are declared once, as the fields of a frozen dataclass."""

import dataclasses
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from inspect import Parameter, Signature
from numbers import Real
from types import NoneType, SimpleNamespace, UnionType
from typing import (
    TYPE_CHECKING,
    Any,
    ClassVar,
    Literal,
    NamedTuple,
    Protocol,
    TypeAlias,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

from ..errors import DeclarationError, InputError, check_choice, spell
from ..io.files import PathLike, is_path
from ..metrics.rates import checked_rates

if TYPE_CHECKING:
    from typing_extensions import dataclass_transform
else:

    def dataclass_transform(**_):  # only type checkers read it, and Python 3.10 lacks it
        return lambda declared: declared


Data: TypeAlias = PathLike | Sized
"""A file or folder, or its content in memory: an array, a tensor, a list, a mapping or a data frame."""

Rates: TypeAlias = float | Iterable[float]
"""Fractions from 0 to 1. Once the options are checked, they are a list."""


class Loaded(Protocol):
    """A `Recogniser` or a `Detector`."""

    source_files: list[Any]


Role: TypeAlias = Literal["setting", "input", "predictions", "model", "output", "output folder", "runtime"]
REQUIRED: Any = dataclasses.MISSING


class Option(NamedTuple):
    """What `option` was told, with the field's name and annotation."""

    help: str
    default: Any
    role: Role
    choices: Sequence[object]
    needs: str
    recorded_as: str
    flags: Sequence[str] | None
    metavar: str
    parse: Callable[[str], object] | None
    repeated: bool
    required: bool
    kw_only: bool = True
    name: str = ""
    annotation: Any = None
    kinds: tuple[Any, ...] = ()  # the types that the annotation allows, but for None
    is_rates: bool = False

    @property
    def is_input(self) -> bool:
        return self.role in ("input", "predictions")

    @property
    def is_list(self) -> bool:
        return len(self.kinds) == 1 and get_origin(self.kinds[0]) in (Sequence, list, tuple)

    @property
    def is_output(self) -> bool:
        return self.role in ("output", "output folder")

    def checked(self, value: Any) -> Any:
        """Returns the value in the form that a protocol works with."""
        if value is None and (self.default is None or NoneType in get_args(self.annotation)):
            return None
        if value is None and self.default is REQUIRED:
            raise InputError(f"{spell(self.name)} is needed, and cannot be None")
        if value is None and self.kinds in ((int,), (float,)):
            return self.default
        if self.is_rates:
            return checked_rates(value, spell(self.name))
        if self.is_input and self.is_list and is_path(value):
            return [value]
        if self.is_list and isinstance(value, Real):
            return [value]
        if self.is_list and (isinstance(value, Mapping) or not isinstance(value, Iterable | os.PathLike)):
            raise InputError(f"{spell(self.name)} must be a list, not {type(value).__name__}")
        if self.choices:
            check_choice(self.name, value, self.choices)
        elif self.kinds == (bool,) and isinstance(value, str):
            raise InputError(f"{spell(self.name)} must be True or False, not {value!r}")
        elif self.kinds in ((int,), (float,)) and not hasattr(value, "__float__"):
            raise InputError(f"{spell(self.name)} must be a number, not {value!r}")
        return self.kinds[0](value) if self.kinds in ((bool,), (float,)) else value


def option(
    help: str,
    *,
    default: Any = REQUIRED,
    role: Role = "setting",
    kw_only: bool = True,
    choices: Sequence[object] = (),
    needs: str = "",
    recorded_as: str = "",
    flags: Sequence[str] | None = (),
    metavar: str = "",
    parse: Callable[[str], object] | None = None,
    repeated: bool = False,
    required: bool = True,
) -> Any:
    """Declares a field as an argument of the function, a flag of the command, and an entry of the result.

    Parameters:
        help: A sentence that suits the function and the command. If the default is True, it is an imperative.
            The command leaves out whatever follows the words "In Python".
        role: A `setting` is recorded in the settings. An `input` is recorded with its digest, and no output may
            replace it; `predictions` are an input that a detector may make. A `model` gets the flags that load one.
            An `output` or `output folder` is checked before the work. A `runtime` option changes no figure.
        kw_only: False lets a Python caller give it by position.
        needs: Another option, without which this one is refused.
        recorded_as: An input's key in the result, if that is not the field's name.
        flags: By default `--name`. A name without dashes is a positional argument, and None gives no flag.
        parse: Turns the command line's text into the value, where the annotation does not say how.
        repeated: The command takes it several times, and `from_command` gets a list.
        required: False lets the command leave out an option without a default, for `from_command` to fill in.
    """
    if role not in get_args(Role) or not help.strip():
        raise DeclarationError(f"an option needs a sentence of help, and one of the roles {', '.join(get_args(Role))}")
    default = tuple(default) if isinstance(default, list) else default
    required = required and default is REQUIRED
    declared = Option(help, default, role, choices, needs, recorded_as, flags, metavar, parse, repeated, required)
    return dataclasses.field(default=default, kw_only=kw_only, metadata={"option": declared})


@dataclass_transform(kw_only_default=True, frozen_default=True, eq_default=False, field_specifiers=(option,))
class Options:
    """Each subclass becomes a frozen dataclass. `options` lists the positional, its own, and then the inherited."""

    options: ClassVar[Mapping[str, Option]] = {}
    _own_options: ClassVar[Mapping[str, Option]] = {}
    __signature__: ClassVar[Signature] = Signature()

    def __init_subclass__(cls, **more: Any) -> None:
        documentation = cls.__doc__  # which `dataclass` would make up, if there is none
        own = {name for name, value in vars(cls).items() if isinstance(value, dataclasses.Field)}
        for name in own:
            if any(hasattr(base, name) and name not in getattr(base, "options", ()) for base in cls.__bases__):
                raise DeclarationError(
                    f"{cls.__name__}: an option cannot be called {name!r}, which its base class uses"
                )
        # The methods below serve every subclass. Generating them for each would add a tenth to a small command.
        dataclasses.dataclass(init=False, eq=False, repr=False, match_args=False)(cls)
        cls.__doc__ = documentation
        fields = dataclasses.fields(cls)  # type: ignore[arg-type]
        if plain := [field.name for field in fields if "option" not in field.metadata]:
            raise DeclarationError(f"{cls.__name__}.{plain[0]}: declare it with option(), or annotate it as a ClassVar")
        cls._own_options = {field.name: _declared(field, cls.__module__) for field in fields if field.name in own}
        found: dict[str, Option] = {}
        for base in cls.__mro__:
            found |= {name: one for name, one in vars(base).get("_own_options", {}).items() if name not in found}
        by_position = {field.name: found[field.name] for field in fields if not field.kw_only}
        cls.options = by_position | found
        cls.__signature__ = Signature(list(map(_parameter, cls.options.values())))
        super().__init_subclass__(**more)

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        given = self.__signature__.bind(*arguments, **keywords).arguments
        for name, declared in self.options.items():
            value = given.get(name, declared.default)
            if declared.needs and value is not declared.default and given.get(declared.needs) is None:
                raise InputError(f"{spell(name)} needs {spell(declared.needs)}")
            vars(self)[name] = declared.checked(value)
        for base in reversed(type(self).__mro__):
            if "check" in vars(base):
                vars(base)["check"](self)

    def check(self) -> None:
        """Refuses options that do not go together, before anything is read. That of every base class runs too."""

    if not TYPE_CHECKING:

        def __setattr__(self, name, value):
            raise dataclasses.FrozenInstanceError(
                f"cannot assign to {name!r}: options are frozen, and need no @dataclass"
            )


def _parameter(declared: Option) -> Parameter:
    kind = Parameter.KEYWORD_ONLY if declared.kw_only else Parameter.POSITIONAL_OR_KEYWORD
    default = Parameter.empty if declared.default is REQUIRED else declared.default
    return Parameter(declared.name, kind, default=default, annotation=declared.annotation)


def _declared(field: "dataclasses.Field[Any]", module: str) -> Option:
    annotation = field.type
    if isinstance(annotation, str):  # as under `from __future__ import annotations`
        holder = SimpleNamespace(__annotations__={field.name: annotation})
        annotation = get_type_hints(holder, vars(sys.modules[module]))[field.name]
    declared: Option = field.metadata["option"]
    kinds = alternatives(annotation)
    choices = declared.choices
    if len(kinds) == 1 and get_origin(kinds[0]) is Literal and kinds[0] != Literal[True]:
        choices = get_args(kinds[0])
        kinds = (type(choices[0]),)
    return declared._replace(
        name=field.name,
        kw_only=bool(field.kw_only),
        annotation=annotation,
        kinds=kinds,
        choices=choices,
        is_rates=kinds == get_args(Rates),
    )


def alternatives(annotation: Any) -> tuple[Any, ...]:
    """Returns the types that an annotation allows, but for None."""
    members = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
    return tuple(member for member in members if member is not NoneType)
