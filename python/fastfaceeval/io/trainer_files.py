"""The tensors of a checkpoint that also holds other objects. None of those is imported, built or called."""

import sys
import tarfile
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, BinaryIO

from .files import PathLike, open_input
from .pickles import GuardedUnpickler

_OLD_MAGIC = (0x1950A86A20F9469CFC6C).to_bytes(10, "little")


class _Unbuilt(dict[Any, Any]):
    """Stands for any object. It keeps only the items of one that was a dict, as weights may be among them."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        pass

    def __hash__(self) -> int:  # type: ignore[override]
        return id(self)

    def __setstate__(self, state: Any) -> None:
        pass

    def __call__(self, *arguments: Any) -> "_Unbuilt":
        return _Unbuilt()

    def append(self, item: Any) -> None:
        pass

    add = append


class _Sealed:
    """A function on which a pickle can set nothing. torch's loader would act on attributes such as `dump_patches`."""

    __slots__ = ("_function",)

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def __setstate__(self, state: Any) -> None:
        pass

    def __call__(self, *arguments: Any) -> Any:
        return self._function(*arguments)


def _tensor(storage: Any, offset: int, size: Any, stride: Any, *others: Any) -> Any:
    return sys.modules["torch"]._utils._rebuild_tensor(storage, offset, size, stride)


class _Unpickler(GuardedUnpickler):
    def find_class(self, module: str, name: str) -> Callable[..., Any]:
        if module == "torch._utils" and name in ("_rebuild_tensor", "_rebuild_tensor_v2"):
            return _Sealed(_tensor)
        if module == "torch._utils" and name == "_rebuild_parameter":
            return _Sealed(lambda tensor, *others: tensor)
        if (module, name) == ("collections", "OrderedDict"):
            return _Sealed(_filled)
        return type("Unbuilt", (_Unbuilt,), {})


def _filled(items: Any = ()) -> _Unbuilt:
    found = _Unbuilt()
    found.update(items)
    return found


def _is_plain_checkpoint(file: BinaryIO) -> bool:
    """torch.load would hand TorchScript and its oldest tar files to other loaders, which run code."""
    start = file.read(32)
    if start.startswith(b"PK\3\4"):  # asked of its own reader, since two may disagree about one archive
        return "constants.pkl" not in sys.modules["torch"]._C.PyTorchFileReader(file.name).get_all_records()
    return _OLD_MAGIC in start and not tarfile.is_tarfile(file.name)


def read_only_tensors(path: PathLike) -> Any:
    """Returns None if the file is damaged, or is no checkpoint."""
    unpickling = SimpleNamespace(
        __name__=__name__, Unpickler=_Unpickler, load=lambda file, **options: _Unpickler(file, **options).load()
    )
    with open_input(path) as file:
        try:
            if not _is_plain_checkpoint(file):
                return None
            file.seek(0)
            return sys.modules["torch"].load(file, "cpu", unpickling, weights_only=False, encoding="latin1")
        except Exception:  # an unpickler raises whatever a damaged file leads to
            return None
