"""Models that the user's code builds, named as `module:factory` or `file.py:factory(arguments)`."""

import ast
import importlib
import os
import re
import sys
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Any

from ...errors import InputError, spell
from ...io.python_files import file_of, import_file, importing_from
from ..network import Network, Request, blaming, digest_of
from . import checkpoints, hub, live, torch_modules, untrained

WEIGHTS_NEED_A_FACTORY = "weights go with a module:factory that builds a torch module"
_NAME = re.compile(r"(.+?):([A-Za-z_][\w.]*)(\(.*\))?", re.DOTALL)


def is_factory(name: str) -> bool:
    return not os.path.exists(name) and not hub.is_hub(name) and _NAME.fullmatch(name) is not None


def _parts(name: str) -> tuple[str, str, str]:
    match = _NAME.fullmatch(name)
    assert match
    return match[1], match[2], match[3] or "()"


def module_of(name: str) -> str:
    """Returns the module's name, or its file."""
    return _parts(name)[0]


def _arguments(name: str, text: str) -> tuple[list[Any], dict[str, Any]]:
    """Only literals are read, so nothing in the text runs."""
    try:
        call = ast.parse(f"call{text}", mode="eval").body
        if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name):
            raise ValueError
        by_name = {str(one.arg): ast.literal_eval(one.value) for one in call.keywords}
        return list(map(ast.literal_eval, call.args)), by_name
    except (SyntaxError, ValueError, TypeError, RecursionError):
        raise InputError(
            f"{name}: a factory's arguments must be Python literals, with text in quotes. "
            """In a shell, quote the whole name too, as in 'backbones:get_model("r100")'"""
        ) from None


def build(name: str) -> Any:
    module, factory, text = _parts(name)
    by_position, by_name = _arguments(name, text)
    is_file = module.endswith(".py")
    with importing_from(module if is_file else None), blaming(name, "build the model"):
        code = import_file(module) if is_file else importlib.import_module(module)
        found = attrgetter(factory)(code)
        is_built = live.is_torch(found) or live.is_keras(found)
        return found if is_built and not (by_position or by_name) else found(*by_position, **by_name)


def code_digest(name: str) -> str:
    """Tells factories apart by their call and their module's text, wherever that is. Call it after `build`."""
    module, factory, text = _parts(name)
    file = module if module.endswith(".py") else file_of(sys.modules.get(module))
    return digest_of(f"{factory}{text}".encode(), Path(file).read_bytes() if os.path.isfile(file) else b"")


def load(name: str, request: Request) -> Network:
    model = build(name)
    is_torch = live.is_torch(model) and not request.takes_photos
    if is_torch and isinstance(model, sys.modules["torch"].nn.DataParallel):
        model = model.module
    if request.weights is not None:
        if not is_torch:
            raise InputError(WEIGHTS_NEED_A_FACTORY)
        checkpoints.load_into(model, name, request.weights, request.weights_key)
    elif request.sample_check and untrained.is_untrained(model, lambda: build(name)):
        raise InputError(
            f"{name}: no weights are loaded: it builds an untrained network. Name them with "
            f"{spell('weights', ..., of='Recogniser')}; or, if this is intended, use "
            f"{spell('sample_check', False, of='Recogniser')}"
        )
    if is_torch:
        return torch_modules.built_network(model, name, request)
    return replace(live.network_of(model, request, name), code_digest=code_digest(name))
