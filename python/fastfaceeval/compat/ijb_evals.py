"""InsightFace's ijb_evals.py and Keras_insightface's IJB_evals.py, from a model, or saved embeddings or scores.

Run it as `python -m fastfaceeval.compat.ijb_evals -d DATA -s IJBC -R embeddings.npz`.
"""

import argparse
import glob
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import NumpyArray, to_numpy
from ..context import cpu_context
from ..engine.families.ranks import RANKS, TPIR_PLOT
from ..engine.families.score_plots import ROC_PLOT
from ..engine.families.verification import CURVE_POINTS
from ..engine.outputs import Outputs
from ..engine.plots import Plot
from ..errors import DeviceError, InputError, printable
from ..io.embeddings import load_embeddings
from ..io.files import atomic_output
from ..io.ijb import Release, read_pair_labels
from ..io.numpy_files import read_arrays
from ..metrics.api import roc
from ..metrics.rates import rate_name
from ..protocols.ijb.protocol import FARS, ablate_ijb, evaluate_ijb
from ..protocols.ijb.search import GALLERIES
from ..report.tables import markdown
from ..result import Result


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-m", "--model_file", help=".onnx, TorchScript, Keras, or MXNet's prefix,epoch")
    parser.add_argument("-d", "--data_path", default="./", help="the folder that holds IJBB and IJBC")
    parser.add_argument("-s", "--subset", default="IJBC", help="IJBB or IJBC")
    parser.add_argument("-b", "--batch_size", type=int, help="default: chosen for the runtime and device")
    parser.add_argument("-R", "--save_result", type=Path, help="the .npz to write, or without -m to read")
    parser.add_argument("-L", "--save_label", action="store_true", help="also store the labels")
    parser.add_argument(
        "-E", "--save_embeddings", action="store_true", help="store the embeddings too; without -m, the scores"
    )
    parser.add_argument(
        "-B", "--is_bunch", action="store_true", help="all eight of N (normalise), D (detector score), F (flip)"
    )
    parser.add_argument("-N", "--is_one_2_N", action="store_true", help="1:N instead of 1:1")
    parser.add_argument("-F", "--force_reload", action="store_true", help="with -m, do not use cached embeddings")
    parser.add_argument("-P", "--plot_only", nargs="*", help="saved .npz and .npy scores, and a pair list for labels")
    return parser.parse_args(argv)


def _arrays(path: Path | str, keys: Sequence[str] | None = None) -> dict[str, NumpyArray]:
    arrays = read_arrays(path) if keys is None else read_arrays(path, keys)
    return {key: to_numpy(value, str(path)) for key, value in arrays.items()}


def _named(name: str, curves: dict[str, Any], metrics: dict[str, float], impostor: int = 0) -> Result:
    return Result("ijb", metrics, {"dataset": name}, {}, {}, {"impostor": impostor}, curves)


def _show_verification(results: list[Result]) -> None:
    rows = [["", *(f"{far:g}" for far in FARS), "AUC"]]
    for result in results:
        values = [result.metrics[f"published_tar_at_far_{rate_name(far)}"] for far in FARS] + [result.metrics["auc"]]
        rows.append([printable(result.settings["dataset"]), *(f"{value:g}" for value in values)])
    print(markdown(rows))
    _plot(results, ROC_PLOT)


def _plot(results: list[Result], plot: Plot) -> None:
    """In a window, where there is a screen."""
    from matplotlib import pyplot

    from ..report.plots import draw, panels_of

    if pyplot.get_backend().lower() != "agg":
        draw(pyplot.figure(), panels_of(plot, results))
        pyplot.show()


def _plot_only(patterns: list[str], one_to_n: bool) -> None:
    scores = {}
    labels = None
    for pattern in filter(None, (pattern.replace(",", "").strip() for pattern in patterns)):
        for path in sorted(glob.glob(pattern, recursive=True)) or [pattern]:
            if path.endswith(".txt"):
                labels = read_pair_labels(cpu_context(), Path(path))
                continue
            arrays = _arrays(path, ["scores", "names", "label"])
            labels = arrays.get("label") if labels is None else labels
            if "" in arrays:
                scores[Path(path).stem] = arrays[""]
            elif len(arrays.get("scores", ())) == len(arrays.get("names", ())) > 0:
                scores.update(zip(map(str, arrays["names"]), arrays["scores"], strict=True))
            else:
                raise InputError(f"{path}: it has no scores with names")
    if not scores or any((values.ndim == 2 and len(values) == 2) != one_to_n for values in scores.values()):
        raise InputError("expected files of 1:1 scores, or with -N files of 1:N curves")
    if one_to_n:
        print(
            markdown(
                [["", *(f"{far:g}" for far in next(iter(scores.values()))[0, ::25])]]
                + [[printable(name), *(f"{tpir:g}" for tpir in values[1, ::25])] for name, values in scores.items()]
            )
        )
        _plot(
            [
                _named(name, {"tpir": {"fpir": values[0], "published_tpir": values[1]}}, {})
                for name, values in scores.items()
            ],
            TPIR_PLOT,
        )
        return
    if labels is None:
        raise InputError("there are no labels: add the pair list's .txt, or a file saved with -L")
    curves = ((name, roc(scores=values, labels=labels)) for name, values in scores.items())
    _show_verification(
        [
            _named(name, {"roc": one.points(CURVE_POINTS)}, one.metrics(FARS, published=True), one.impostor)
            for name, one in curves
        ]
    )


def _identify(root: Path, embeddings: dict[str, Any], name: str) -> dict[str, Any]:
    result = evaluate_ijb(root, embeddings, task="identify")
    for prefix, title in (
        ("gallery_1_", ">>>> Gallery 1\n"),
        ("gallery_2_", ">>>> Gallery 2\n"),
        ("", ">>>> Mean\n[Mean] "),
    ):
        print(title + ", ".join(f"top{rank}: {result.metrics[f'{prefix}rank_{rank}']:f}" for rank in RANKS))
    curve = result.curves["tpir"]
    names = [
        "fpir",
        *(f"{gallery}_published_{name}" for gallery in GALLERIES for name in ("tpir", "threshold")),
        "published_tpir",
    ]
    rows = [[f"{curve[name][row]:g}" for name in names] for row in range(0, 101, 25)]
    print(markdown([["far", "g1_tpir", "g1_thresh", "g2_tpir", "g2_thresh", "mean_tpir"], *rows]))
    return {"scores": [[curve["fpir"], curve["published_tpir"]]], "names": [name]}


def _embeddings(path: Path) -> dict[str, Any]:
    """The script's `names` are those of its scores, so the images' names are kept as `image_names`."""
    found = load_embeddings(path, "single")
    if found.mirrored is None:
        raise InputError(f"{path}: it must hold embs and embs_f")
    arrays = {"embs": found.plain.values, "embs_f": found.mirrored.values}
    return arrays | {
        key: one for key, one in (("image_names", found.names), ("failed", found.failed)) if one is not None
    }


def _embedded(root: Path, arguments: argparse.Namespace) -> dict[str, Any]:
    from ..io.image_sets import ijb_images
    from ..models.recogniser import Recogniser
    from ..workflows.embed import embed

    images = ijb_images(Release(root, ["images", "detections"]), None)
    # The script divides by 128, as FaceX-Zoo does, but in RGB.
    model = Recogniser(
        arguments.model_file,
        preset="facexzoo",
        colour="rgb",
        batch_size=arguments.batch_size,
        cache=not arguments.force_reload,
    )
    arrays = embed(images, model).embeddings or {}
    return {key: arrays[key] for key in ("embs", "embs_f")}


def _run(arguments: argparse.Namespace) -> None:
    if arguments.plot_only:
        return _plot_only(arguments.plot_only, arguments.is_one_2_N)
    if not (arguments.model_file or arguments.save_result):
        raise InputError("give a model with -m, or saved embs and embs_f with -R")
    root = Path(arguments.data_path, arguments.subset)
    path = arguments.save_result
    if path is None:
        stem = Path(arguments.model_file.partition(",")[0]).stem
        path = Path("IJB_result", f"{stem}_{arguments.subset}_{'1N' if arguments.is_one_2_N else '11'}.npz")
    saves = bool(arguments.model_file or arguments.save_embeddings)
    if saves:
        Outputs([root, arguments.model_file]).claim(path)
    drops_embeddings = arguments.model_file and not (arguments.save_embeddings or arguments.force_reload)
    if drops_embeddings and path.exists() and read_arrays(path, ["embs"]):
        raise InputError(f"{path}: its embeddings would be lost; leave out -m to use them, or add -E or -F")
    embeddings = _embedded(root, arguments) if arguments.model_file else _embeddings(path)
    results: list[Result] = []
    if arguments.is_one_2_N:
        saved = _identify(root, embeddings, path.stem)
    else:
        if arguments.is_bunch:
            results = ablate_ijb(root, embeddings, keep_scores=saves)[::-1]
            names = [
                "{}_N{normalize:d}D{detector_score:d}F{flip:d}".format(path.stem, **one.settings) for one in results
            ]
        else:
            results = [evaluate_ijb(root, embeddings)]
            names = [path.stem]
        saved = {
            "names": names,
            "scores": np.array([one.scores for one in results], np.float64) if saves else None,
        }
    if saves:
        if arguments.save_label:
            saved["label"] = Release(root, ["pairs"]).read_labels(cpu_context()).astype(np.int64)
        with atomic_output(path) as file:
            kept = _arrays(path) if not arguments.model_file else embeddings if arguments.save_embeddings else {}
            everything: dict[str, Any] = kept | saved
            if "image_names" in embeddings:
                everything["image_names"] = embeddings["image_names"]
            np.savez(file, **everything)
    if results:
        _show_verification(
            [
                _named(name, one.curves, one.metrics, one.counts["impostor"])
                for name, one in zip(saved["names"], results, strict=True)
            ]
        )


def main(argv: Sequence[str] | None = None) -> int:
    try:
        _run(parse_arguments(argv))
    except (InputError, DeviceError, OSError) as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
