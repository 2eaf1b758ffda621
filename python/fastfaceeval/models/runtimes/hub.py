"""Downloads from the Hugging Face Hub, named as `hf:owner/name[/file][@revision]`."""

import glob
import os
import re
from collections.abc import Callable
from typing import NamedTuple

from ...errors import InputError
from ..network import blaming, optional

CONFIG = "config.json"
_NAME = re.compile(r"hf:(?://)?([\w.-]+/[\w.-]+)(?:/([^@]*))?(?:@(.+))?")


class Download(NamedTuple):
    path: str
    revision: str  # the commit


def is_hub(name: str) -> bool:
    return name.startswith("hf:") and not os.path.exists(name)


def _fetch(name: str, patterns: list[str] | None, revision: str | None = None) -> Download:
    """The library keeps what it has fetched, and uses that where the Hub cannot be reached."""
    if not (match := _NAME.fullmatch(name)) or ".." in (match[2] or "").split("/"):
        raise InputError(f"{name}: expected hf:owner/name, and then perhaps /file and @revision")
    hub = optional("huggingface_hub", "hub")
    with blaming(name, "download it"):
        folder = hub.snapshot_download(match[1], revision=revision or match[3], allow_patterns=patterns)
    return Download(os.path.join(folder, (match[2] or "").strip("/")), os.path.basename(folder))


def revision_of(name: str) -> str:
    return _fetch(name, [CONFIG]).revision


def download(name: str, has_own_code: Callable[[str], bool] = lambda config: False) -> Download:
    """Takes only what is needed, since a repository often holds one model in several formats.

    `has_own_code` is shown any config.json before the rest is fetched.
    """
    match = _NAME.fullmatch(name)
    inside = glob.escape(((match and match[2]) or "").strip("/"))
    folder = f"{inside}/" if inside else ""
    # An ONNX file's weights may be in a file beside it.
    path, revision = _fetch(name, [inside, f"{inside}?data", f"{folder}{CONFIG}"])
    if os.path.isfile(path):
        return Download(path, revision)
    config = os.path.join(path, CONFIG)
    if os.path.isfile(config) and has_own_code(config):
        choices = [["*"]]
    else:
        weights = [["*.safetensors"], ["pytorch_model*.bin"]] if os.path.isfile(config) else []
        choices = [*weights, ["*.onnx", "*.onnx?data"]]
    for patterns in choices:
        _fetch(name, [folder + pattern for pattern in (*patterns, "*.json")], revision)
        if glob.glob(os.path.join(glob.escape(path), "**", patterns[0]), recursive=True):
            return Download(path, revision)
    raise InputError(f"{name}: there is no such file, nor a model of timm or transformers, nor any .onnx file")
