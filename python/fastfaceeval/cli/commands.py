"""What each command does."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .. import _core
from ..context import cpu_context
from ..errors import DeviceError, InputError
from ..io.files import atomic_output
from ..metrics.devices import gpu_name
from ..protocols.ijb import ablate_ijb, evaluate_ijb
from ..protocols.pairs import evaluate_pairs
from ..version import __version__
from .outputs import check_outputs, deliver, deliver_json
from .progress import ProgressBar


@contextmanager
def _run_options(arguments: Namespace) -> Iterator[dict[str, Any]]:
    bar = ProgressBar() if sys.stderr.isatty() and not arguments.quiet else None
    try:
        yield {"device": arguments.device, "threads": arguments.threads, "progress": bar}
    finally:
        if bar:
            bar.close()


def demo(arguments: Namespace) -> None:
    import tempfile

    from ..synthetic import Shape, write_release

    check_outputs(arguments)
    with tempfile.TemporaryDirectory() as folder, _run_options(arguments) as options:
        result = evaluate_ijb(*write_release(Path(folder), Shape()), task="both", **options)
    result = replace(
        result,
        settings=result.settings | {"dataset": "Synthetic data in IJB-C's format"},
        inputs={},
        notes=("The data is synthetic: these figures describe no real model or benchmark.",),
    )
    deliver([result], arguments)


def ijb(arguments: Namespace) -> None:
    pooling_given = arguments.no_flip or arguments.normalize or arguments.no_detector_score
    if arguments.ablate and (arguments.scores or arguments.distance or arguments.save_scores or pooling_given):
        raise InputError("--ablate needs --embeddings, and takes no pooling option and no --save-scores")
    if arguments.save_scores and arguments.task == "identify":
        raise InputError("--save-scores writes the scores of 1:1 pairs, so it needs --task verify or both")
    check_outputs(arguments, [arguments.embeddings or arguments.scores], arguments.root, arguments.save_scores)
    with _run_options(arguments) as options:
        options |= {"task": arguments.task, "layout": arguments.layout, "far": arguments.far}
        if arguments.ablate:
            results = ablate_ijb(arguments.root, arguments.embeddings, **options)
        else:
            options |= {"scores": arguments.scores, "distance": arguments.distance, "flip": not arguments.no_flip}
            options |= {"normalize": arguments.normalize, "detector_score": not arguments.no_detector_score}
            results = [evaluate_ijb(arguments.root, arguments.embeddings, **options)]
    deliver(results, arguments)
    if arguments.save_scores:
        with atomic_output(arguments.save_scores) as file:
            np.save(file, np.asarray(results[0].scores, np.float64))


def pairs(arguments: Namespace) -> None:
    check_outputs(arguments, [arguments.embeddings, *arguments.protocols])
    with _run_options(arguments) as options:
        options |= {"rule": arguments.rule, "flip": not arguments.no_flip, "layout": arguments.layout}
        results = [
            evaluate_pairs(path, arguments.embeddings, far=arguments.far, **options) for path in arguments.protocols
        ]
    deliver(results, arguments)


def info(arguments: Namespace) -> None:
    import json

    try:
        gpu = gpu_name(0)
    except DeviceError as error:
        gpu = f"none ({error})"
    facts = {
        "version": __version__,
        "instruction_set": _core.instruction_set(),
        "instruction_sets": _core.instruction_sets(),
        "threads": cpu_context().threads,
        "gpu": gpu,
        "python": sys.version.split()[0],
        "numpy": np.__version__,
    }
    if arguments.json != "-":
        for name, value in facts.items():
            print(f"{name.replace('_', ' '):18}{', '.join(value) if isinstance(value, list) else value}")
    if arguments.json:
        deliver_json(json.dumps(facts) + "\n", arguments.json)
