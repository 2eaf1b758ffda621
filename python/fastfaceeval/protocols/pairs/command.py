"""The command takes several protocols, each with its own embeddings or images, or with shared ones."""

from collections import defaultdict
from pathlib import Path

from ...engine.protocol import CommandValues
from ...errors import InputError
from ...io.columns import Inputs
from ...io.embeddings import load_embeddings
from ...io.pair_protocols import has_own_images, protocols_in, read_protocol


def one_for_each_protocol(given: CommandValues) -> list[CommandValues]:
    role = "embeddings" if given["model"] is None else "images"
    paths = given["protocol"]
    sources = given[role] or [None]
    if len(sources) == 1:
        # Beside lists, the images are for those, and a .bin file holds its own.
        spares = role == "images" and not all(map(has_own_images, paths))
        sources = [None if spares and has_own_images(path) else sources[0] for path in paths]
    if len(sources) != len(paths):
        raise InputError(f"give --{role} once, or once for each of the {len(paths)} protocols")
    runs = [(protocol, source) for path, source in zip(paths, sources, strict=True) for protocol in protocols_in(path)]
    if role == "embeddings" and given[role]:
        _check_shared_embeddings(runs, given)
    return [given | {"protocol": protocol, role: source} for protocol, source in runs]


def _check_shared_embeddings(runs: list[tuple[Path, Path]], given: CommandValues) -> None:
    """Rows without names are taken in a list's order, so they cannot serve two lists."""
    users = defaultdict(set)
    for protocol, source in runs:
        users[source.resolve()].add(protocol.resolve())
    for source in dict.fromkeys(source for _, source in runs if len(users[source.resolve()]) > 1 and source.is_file()):
        inputs = Inputs(given["columns"])
        lists = [read_protocol(inputs.add("pairs", path)) for path in sorted(users[source.resolve()])]
        named = load_embeddings(inputs.add("embeddings", source), given["layout"]).names is not None
        if not named or any(pairs.images is None for pairs in lists):
            raise InputError(
                f"{source}: {'a .bin file or list of labels has' if named else 'it has'} no names, so its rows follow "
                f"one protocol's order. Give each of the {len(lists)} protocols its own --embeddings"
            )
