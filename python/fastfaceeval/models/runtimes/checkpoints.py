"""Finds a network's weights in a checkpoint, by which tensors fit it."""

import importlib
import sys
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

from ...errors import InputError, first_few, spell
from ...io.files import open_input
from ...io.torch_files import load_checkpoint
from ..network import blaming
from . import hub

State: TypeAlias = Mapping[str, Any]
_MOST_DICTS = 100_000


def load_into(module: Any, name: str, weights: str, key: str | None) -> None:
    """`key` chooses among several sets of weights that fit."""
    path = hub.download(weights)[0] if hub.is_hub(weights) else weights
    open_input(path).close()
    with blaming(weights, f"load it into {name}"):
        if path.endswith(".safetensors"):
            content = importlib.import_module("safetensors.torch").load_file(path)
        else:
            content = load_checkpoint(path)
        module.load_state_dict(_fitting(content, module.state_dict(), weights, key))


def _states(content: Any) -> Iterator[tuple[str, State]]:
    """Returns each dict that holds tensors, with the keys that lead to it. A pickle's dicts may hold each other."""
    is_tensor = sys.modules["torch"].is_tensor
    pending = [("", content)]
    seen: set[int] = set()
    for place, value in pending:
        if id(value) in seen or len(seen) > _MOST_DICTS:
            continue
        seen.add(id(value))
        if isinstance(value, Mapping) and any(map(is_tensor, value.values())):
            yield place, {key: one for key, one in value.items() if isinstance(key, str)}
        listed = enumerate(value) if isinstance(value, list | tuple) else ()
        items = value.items() if isinstance(value, Mapping) else listed
        pending += [(f"{place}{key}."[-500:], one) for key, one in items if isinstance(one, Mapping | list | tuple)]


def _candidates(content: Any, own: State) -> dict[str, State]:
    """Returns each dict, and each part of one under a prefix such as `module.` that could be the network."""
    names = list(own)
    marks = {*names[:1], *names[len(names) // 2 :][:1]}
    found: dict[str, State] = {}
    for place, state in _states(content):
        prefixes = {key.removesuffix(mark) for mark in marks for key in state if key.endswith(f".{mark}")}
        for prefix in ("", *sorted(prefixes)):
            part = {key.removeprefix(prefix): one for key, one in state.items() if key.startswith(prefix)}
            found[(place + prefix).removesuffix(".")] = part
    return found


def _misfits(state: State, own: State) -> list[str]:
    """Returns the network's tensors that are missing, or have another shape."""
    needed = (key for key in own if not key.endswith("num_batches_tracked"))
    return [key for key in needed if key not in state or _shape(state[key]) != _shape(own[key])]


def _shape(value: Any) -> tuple[int, ...]:
    return tuple(getattr(value, "shape", ()))


def _fitting(content: Any, own: State, path: str, key: str | None) -> State:
    """If none fits, the nearest is returned, for torch to say what is wrong with it."""
    candidates = _candidates(content, own)
    if not candidates:
        raise InputError(f"{path}: it holds no state dict. If it is a whole pickled model, save its state_dict()")
    misfits = {place: len(_misfits(state, own)) for place, state in candidates.items()}
    whole = [place for place, count in misfits.items() if not count]
    if key is not None and key not in candidates:
        raise InputError(f"{path}: it has no weights under {key!r}, but under {_listed(whole or list(candidates))}")
    if key is not None or not whole:
        return candidates[min(misfits, key=misfits.__getitem__) if key is None else key]
    if not all(_are_equal(candidates[whole[0]], candidates[place], own) for place in whole[1:]):
        raise InputError(
            f"{path}: it holds different weights that fit, under {_listed(whole)}. "
            f"Choose with {spell('weights_key', ..., of='Recogniser')}"
        )
    return min((candidates[place] for place in whole), key=len)


def _listed(places: list[str]) -> str:
    return first_few(list(map(repr, places)), 8)


def _are_equal(first: State, second: State, own: State) -> bool:
    torch = sys.modules["torch"]
    shared = (key for key in own if torch.is_tensor(first.get(key)) and torch.is_tensor(second.get(key)))
    return all(torch.equal(first[key], second[key]) for key in shared)
