"""The protocols by name. Each is imported only when it is asked for, which keeps a command's start short."""

import importlib
from typing import NamedTuple

ENTRY_POINTS = "fastfaceeval.protocols"


class Entry(NamedTuple):
    """`name` is what a Result records. The `module` holds the declaration and its `function`."""

    name: str
    module: str
    function: str
    summary: str

    @property
    def command(self) -> str:
        return self.name.replace("_", "")


BUILT_IN = (
    Entry("ijb", "protocols.ijb.protocol", "evaluate_ijb", "IJB-B or IJB-C, 1:1 and 1:N"),
    Entry("pairs", "protocols.pairs.protocol", "evaluate_pairs", "accuracy on LFW, CFP, AgeDB, YouTube Faces and more"),
    Entry("scores", "protocols.scores.protocol", "evaluate_scores", "curves and error rates from a file of scores"),
    Entry("all_pairs", "protocols.all_pairs.protocol", "evaluate_all_pairs", "verification over every pair of a set"),
    Entry("identify", "protocols.identify.protocol", "evaluate_identification", "1:N search, closed or open set"),
    Entry("megaface", "protocols.megaface.protocol", "evaluate_megaface", "MegaFace challenge 1"),
    Entry("wider", "protocols.wider.protocol", "evaluate_wider", "a detector's AP, on WIDER FACE or your own boxes"),
    Entry("embed", "workflows.embed", "embed", "run a model on images and save the embeddings"),
    Entry("check", "workflows.check.protocol", "check_preprocessing", "find a model's colour order and scaling"),
)
# A comparison is a kind of result too, though it is no protocol.
_MODULES = {entry.name: entry.module for entry in BUILT_IN} | {"compare": "workflows.differences"}
_declared: dict[str, type] = {}


def register(name: str, declaration: type) -> None:
    """A module may declare its own name again, as a notebook does. It may not take another's."""
    owner = declaration.__module__
    if name in _MODULES:
        owner = f"{__package__}.{_MODULES[name]}"
    elif name in _declared:
        owner = _declared[name].__module__
    if owner != declaration.__module__:
        raise TypeError(f"{owner} has a protocol named {name!r} already")
    _declared[name] = declaration


def find(name: str) -> type | None:
    """Returns the declaration that is built in, is defined already, or that an installed package offers."""
    if name not in _declared:
        if name in _MODULES:
            importlib.import_module(f".{_MODULES[name]}", __package__)
        else:
            _load_installed()
    return _declared.get(name)


def outside() -> dict[str, type]:
    """Returns the declarations that are not built in."""
    _load_installed()
    return {name: declaration for name, declaration in _declared.items() if name not in _MODULES}


def names() -> list[str]:
    return [*(entry.name for entry in BUILT_IN), *outside()]


def _load_installed() -> None:
    from importlib.metadata import entry_points

    for entry_point in entry_points(group=ENTRY_POINTS):
        entry_point.load()
