"""Factories, and the checkpoints that they are given."""

import argparse
import os
import pickle
import sys
import types

import numpy as np
import pytest

import fastfaceeval as ffe
import networks as nw

CROPS = nw.crops()
SCALED = "import networks\ndef make(factor=1, *, more=0):\n    return lambda x: (factor + more) * networks.forward(x)\n"


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def factor_of(model, **options):
    found = ffe.embed(CROPS, ffe.Recogniser(model, size=16, device="cpu", **options)).embeddings["embs"]
    ratios = np.linalg.lstsq(nw.expected(CROPS).reshape(-1, 1), found.ravel(), rcond=None)
    assert ratios[1] < 1e-5
    return round(ratios[0][0], 3)


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def test_arguments(tmp_path):
    write_files(tmp_path, {"net.py": SCALED + "def named(name):\n    return make(len(name))\n"})
    for call, factor in (("make", 1), ("make()", 1), ("make(2, more=0.5)", 2.5), ('named("a:b/(c)")', 7)):
        assert factor_of(f"{tmp_path}/net.py:{call}") == factor


@pytest.mark.parametrize("call", ["make(r100)", "make(open('x', 'w'))", "make(1)(2)", "make(1 2)", "make(*[1])"])
def test_arguments_are_only_literals(tmp_path, call):
    write_files(tmp_path, {"net.py": SCALED})
    with pytest.raises(ffe.InputError, match="must be Python literals"):
        ffe.Recogniser(f"{tmp_path}/net.py:{call}")


@pytest.mark.parametrize(
    ("named", "files"),
    [
        ("nets/__init__.py", {"nets/__init__.py": "from .base import make", "nets/base.py": SCALED}),
        ("nets/one.py", {"nets/__init__.py": SCALED, "nets/one.py": "from . import make"}),
        ("nets/one.py", {"nets/one.py": "from .base import make", "nets/base.py": SCALED}),
        ("nets/a/one.py", {"nets/a/one.py": "from ..base import make", "nets/base.py": SCALED}),
        ("nets/one.py", {"nets/one.py": "from nets.base import make", "nets/base.py": SCALED}),
        ("nets/one.py", {"nets/__init__.py": "raise ImportError", "nets/one.py": SCALED}),
        ("one.py", {"one.py": "from base import make", "base.py": SCALED}),
    ],
)
def test_packages_of_two_projects_that_share_their_names(tmp_path, named, files):
    before = list(sys.path)
    for factor in (2, 3):
        own = {name: text.replace("factor=1", f"factor={factor}") for name, text in files.items()}
        write_files(tmp_path / str(factor), own)
        assert factor_of(f"{tmp_path}/{factor}/{named}:make") == factor
    assert sys.path == before


def test_a_module_in_the_working_folder(tmp_path, monkeypatch):
    write_files(tmp_path, {"backbones/__init__.py": "from .base import make", "backbones/base.py": SCALED})
    monkeypatch.chdir(tmp_path)
    assert factor_of("backbones:make(4)") == 4


@pytest.mark.parametrize("layers", ["", "nn.BatchNorm1d(24)", "nn.LayerNorm(24)", "seeded"])
def test_a_factory_without_weights_says_so(torch, tmp_path, layers):
    code = f"""import torch
from torch import nn
def make(path=None):
    {"torch.manual_seed(1)" * (layers == "seeded")}
    module = nn.Sequential(nn.Flatten(), nn.Linear(768, 24), {layers.replace("seeded", "nn.LayerNorm(24)")})
    if path:
        module.load_state_dict(torch.load(path))
    return module
"""
    write_files(tmp_path, {"net.py": code})
    with pytest.raises(ffe.InputError, match=r"no weights are loaded.*weights=\.\.\."):
        ffe.Recogniser(f"{tmp_path}/net.py:make", size=16)
    assert ffe.Recogniser(f"{tmp_path}/net.py:make", size=16, sample_check=False).answer.shape == (1, 24)
    names = {}
    exec(code, names)
    trained = {key: value + 0.25 * value.is_floating_point() for key, value in names["make"]().state_dict().items()}
    torch.save(trained, tmp_path / "w.pth")
    assert ffe.Recogniser(f"{tmp_path}/net.py:make({str(tmp_path / 'w.pth')!r})", size=16).answer.shape == (1, 24)


def state_of(factor=1, prefix=""):
    state = nw.torch_module().state_dict()
    state["3.weight"] = factor * state["3.weight"]
    return {prefix + key: value for key, value in state.items()}


def loaded_factor(torch, tmp_path, content, zipped=True, **options):
    torch.save(content, tmp_path / "w.ckpt", _use_new_zipfile_serialization=zipped)
    return factor_of("networks:blank_module", weights=tmp_path / "w.ckpt", **options)


def test_weights_are_found_by_what_fits(torch, tmp_path):
    other_shapes = {key: torch.zeros(3) for key in state_of()}
    for content in (
        {"epoch": 68, "net_state_dict": state_of(2)},
        {"state_dict": other_shapes, "nets": [{"student": state_of(2, "module.net.")}]},
        {"last": state_of(2), "best": state_of(2)},
    ):
        assert loaded_factor(torch, tmp_path, content) == 2


def test_different_weights_that_fit_need_a_choice(torch, tmp_path):
    content = {"model": state_of(2), "all": state_of(3, "ema.")}
    with pytest.raises(ffe.InputError, match=r"under 'model', 'all\.ema'.*weights_key"):
        loaded_factor(torch, tmp_path, content)
    assert [loaded_factor(torch, tmp_path, content, weights_key=key) for key in ("model", "all.ema")] == [2, 3]
    with pytest.raises(ffe.InputError, match="no weights under 'ema'"):
        loaded_factor(torch, tmp_path, content, weights_key="ema")


def test_the_weights_of_a_deeper_network_are_refused(torch, tmp_path):
    with pytest.raises(ffe.InputError, match=r"Unexpected key.*6\.weight"):
        loaded_factor(torch, tmp_path, {"net": state_of() | {"6.weight": torch.ones(2)}})


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("zipped", [True, False])
def test_a_trainers_own_objects_are_not_built(torch, tmp_path, monkeypatch, zipped):
    lightning = types.ModuleType("old_lightning")
    lightning.Checkpoint = type("Checkpoint", (), {"__module__": "old_lightning"})
    lightning.Attributes = type("Attributes", (dict,), {"__module__": "old_lightning"})
    content = {
        "callbacks": {lightning.Checkpoint: {"best": np.float64(0.9), "all": np.arange(3), "seen": {1, 2}}},
        "hyper_parameters": lightning.Attributes(flags=argparse.Namespace(rate=0.1), hook=Payload(tmp_path / "ran")),
        "state_dict": state_of(2, "model.") | {"head.kernel": torch.nn.Parameter(torch.ones(3))},
    }
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "old_lightning", lightning)
        torch.save(content, tmp_path / "w.ckpt", _use_new_zipfile_serialization=zipped)
    assert factor_of("networks:blank_module", weights=tmp_path / "w.ckpt") == 2
    assert not (tmp_path / "ran").exists()


@pytest.mark.filterwarnings("ignore")
def test_programs_are_not_taken_as_weights(torch, tmp_path, monkeypatch):
    for path in nw.torchscript_files(tmp_path, nw.torch_module()):
        monkeypatch.setattr(torch.jit, "load", lambda *_, **__: pytest.fail("it was loaded"))
        with pytest.raises(ffe.InputError, match="holds more than tensors"):
            ffe.Recogniser("networks:blank_module", weights=path)
    with pytest.raises(ffe.InputError, match="whole pickled model"):
        loaded_factor(torch, tmp_path, nw.torch_module())


UNTRAINED = """
import functools, torch, networks
def scattered():
    module = networks.blank_module()
    module[3].reset_parameters()
    torch.nn.init.normal_(module[4].weight, 1, 0.02)
    return module
def wrapped():
    module = scattered().eval()
    return lambda batch: module(torch.from_numpy(batch)).detach()
def bound():
    return functools.partial(lambda module, batch: module(torch.from_numpy(batch)).detach(), scattered().eval())
class Holder:
    def __init__(self):
        self.module = scattered().eval()
    def __call__(self, batch):
        return self.module(torch.from_numpy(batch)).detach()
"""


@pytest.mark.parametrize("factory", ["scattered", "wrapped", "bound", "Holder"])
def test_an_untrained_network_is_found_in_any_wrapping(torch, tmp_path, factory):
    write_files(tmp_path, {"net.py": UNTRAINED})
    with pytest.raises(ffe.InputError, match="no weights are loaded"):
        ffe.Recogniser(f"{tmp_path}/net.py:{factory}", size=16)


@pytest.mark.parametrize("name", ["instance", "parallel"])
def test_weights_in_a_tuple_for_a_module_as_it_is_found(torch, tmp_path, name):
    code = "import torch, networks\ninstance = networks.blank_module()\n"
    code += "def parallel():\n    return torch.nn.DataParallel(instance)\n"
    write_files(tmp_path, {"net.py": code})
    torch.save((nw.torch_module().state_dict(), {"step": 3}), tmp_path / "w.pt")
    assert factor_of(f"{tmp_path}/net.py:{name}", weights=tmp_path / "w.pt") == 1


def test_the_cache_sees_a_change_to_an_extra_output(torch, tmp_path):
    code = "import torch\nclass Net(torch.nn.Module):\n"
    code += "    def forward(self, x):\n        return x[:, 0, 0], FACTOR * x[:, 1, 0, :1]\n"
    found = []
    for factor in ("1", "-10"):
        write_files(tmp_path, {"net.py": code.replace("FACTOR", factor)})
        found.append(ffe.embed(CROPS, ffe.Recogniser(f"{tmp_path}/net.py:Net", size=16)).embeddings["extra_1"])
    np.testing.assert_allclose(found[1], -10 * found[0], rtol=1e-6)


def test_a_checkpoint_can_set_nothing_on_the_functions_that_it_names(torch, tmp_path):
    """torch's loader writes a patch file for a "module" that has `dump_patches`."""
    marker = str(tmp_path / "marker").encode()
    function = b"ccollections\nOrderedDict\n(N(dVdump_patches\nI01\nsV__name__\nV" + marker + b"\nstb"
    record = b"(Vmodule\n" + function + b"Vsource.py\nVother text\ntQ."
    header = [0x1950A86A20F9469CFC6C, 1001, {}]
    (tmp_path / "w.ckpt").write_bytes(b"".join(pickle.dumps(one, 2) for one in header) + record + pickle.dumps([], 2))
    with pytest.raises(ffe.InputError):
        ffe.Recogniser("networks:blank_module", weights=tmp_path / "w.ckpt", size=16)
    assert [path.name for path in tmp_path.glob("*.patch")] == []
