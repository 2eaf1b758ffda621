"""A folder with a config.json, as timm, transformers and CVLface publish their models."""

import glob
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from ...errors import InputError, first_few, spell
from ...io.python_files import importing_from
from ...io.text import read_text
from ..network import Network, Request, blaming, optional
from ..preprocessing import Preset
from . import checkpoints, torch_modules
from .hub import CONFIG

_MOST_CONFIG_MEGABYTES = 16
_WEIGHTS = ("model.safetensors", "pytorch_model.bin")


def is_pretrained(name: str) -> bool:
    files = (glob.glob(os.path.join(glob.escape(name), pattern)) for pattern in ("*.safetensors", "pytorch_model*.bin"))
    return os.path.isfile(os.path.join(name, CONFIG)) and any(files)


def _read_config(path: str) -> dict[str, Any]:
    with blaming(path, "read it as JSON"):
        return dict(json.loads(read_text(path, _MOST_CONFIG_MEGABYTES)))


def check_trust(config: str, name: str, request: Request) -> bool:
    """Returns whether the model has code of its own, and refuses that unless it is trusted."""
    facts = _read_config(config)
    has_code = "AutoModel" in facts.get("auto_map", ())
    loads_kernels = "quantization_config" in facts
    if (has_code or loads_kernels) and not request.trust_remote_code:
        trust = spell("trust_remote_code", True, of="Recogniser")
        raise InputError(f"{name}: it is built by its own code, which can do anything. If you trust it, use {trust}")
    return has_code


def load(folder: str, request: Request) -> Network:
    config = os.path.join(folder, CONFIG)
    has_code = check_trust(config, folder, request)
    build = _from_own_code if has_code else _from_timm if "architecture" in _read_config(config) else _from_transformers
    with blaming(folder, "load it"):
        module, preset = build(os.path.abspath(folder))
    return replace(torch_modules.built_network(module, folder, request), preset=preset)


def _preset(mean: Any, std: Any, size: tuple[int, int]) -> Preset:
    return Preset("rgb", [255 * value for value in mean], [255 * value for value in std], size)


def _from_timm(folder: str) -> tuple[Any, Preset]:
    module = optional("timm", "pretrained").create_model(f"local-dir:{folder}", pretrained=True, num_classes=0)
    facts = module.pretrained_cfg
    _, height, width = facts["input_size"]
    return module, _preset(facts["mean"], facts["std"], (width, height))


def _from_transformers(folder: str) -> tuple[Any, Preset | None]:
    transformers = optional("transformers", "pretrained")
    transformers.logging.set_verbosity_error()  # it would list the classifier's weights, which are rightly unused
    # A config may otherwise name kernels on the hub, which are code.
    plain = {"trust_remote_code": False, "attn_implementation": "eager"}
    model, report = transformers.AutoModel.from_pretrained(folder, output_loading_info=True, **plain)
    # It fills in what is missing at random. A classifier's file has no pooler, and the class token then serves.
    missing = sorted(report["missing_keys"])
    if needed := [key for key in missing if not key.startswith("pooler.")]:
        raise ValueError(f"its file lacks the weights {first_few(needed)}")
    features = getattr(model, "get_image_features", model)

    class Pooled(optional("torch", "torch").nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, pixels: Any) -> Any:
            found = features(pixel_values=pixels)
            if not hasattr(found, "keys"):
                return found
            return found["last_hidden_state"][:, 0] if missing else found["pooler_output"]

    return Pooled(), _declared_preset(folder)


def _declared_preset(folder: str) -> Preset | None:
    if not os.path.isfile(path := os.path.join(folder, "preprocessor_config.json")):
        return None
    facts = _read_config(path)
    size = (facts.get("do_center_crop", True) and facts.get("crop_size")) or facts["size"]
    if isinstance(size, dict):
        size = size.get("shortest_edge") or (size["width"], size["height"])
    is_normalised = facts.get("do_normalize", True)
    mean, std = (facts["image_mean"], facts["image_std"]) if is_normalised else ([0], [1])
    return _preset(mean, std, (size, size) if isinstance(size, int) else size)


def _from_own_code(folder: str) -> tuple[Any, Preset | None]:
    """CVLface's code imports its neighbours and opens its files as if it were run in its own folder."""
    transformers = optional("transformers", "pretrained")
    with _working_in(folder), importing_from(None):
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=True)
        module = transformers.AutoModel.from_config(config, trust_remote_code=True)
    files = [os.path.join(folder, name) for name in _WEIGHTS]
    checkpoints.load_into(module, "its model", next(filter(os.path.isfile, files), files[0]), None)
    return module, _declared_preset(folder)


@contextmanager
def _working_in(folder: str) -> Iterator[None]:
    before = os.getcwd()
    os.chdir(folder)
    try:
        yield
    finally:
        os.chdir(before)
