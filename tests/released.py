"""The runs whose outputs are stored in stored/golden, and the code that describes the public interface."""

import contextlib
import dataclasses
import importlib
import inspect
import io
import json
import shutil
from pathlib import Path

import numpy as np

import fastfaceeval as ffe
import megafaces
import networks as nw
import scenes as sc
from fastfaceeval import cli, synthetic
from fastfaceeval.cli import commands

MEGAFACE = "megaface mega/megaface mega/facescrub _model.bin --lists mega/lists --far 0.025"
SHARDED = {
    "allpairs": "allpairs --embeddings faces.npz --far 1e-3 1e-2 --groups groups.csv",
    "identify": "identify --probes probes.npz --gallery gallery.npz --distractors others.npy",
    "megaface": MEGAFACE,
    "embed": "embed photos --model model.onnx",
}
RUNS = {
    "ijb": "ijb IJBC --embeddings IJBC.npz --task both",
    "ijb ablation": "ijb IJBC --embeddings IJBC.npz --ablate --far 1e-2",
    "ijb scores": "ijb IJBC --scores ijb_scores.npy --far 1e-2",
    "pairs": "pairs pairs.txt --embeddings faces.npz --threshold 0.4 --groups groups.csv",
    "pairs facenet": "pairs pairs.txt --embeddings faces.npz --rule facenet --distance-metric 1 --fusion concat",
    "pairs facexzoo": "pairs pairs.txt --embeddings faces.npz --rule facexzoo --no-flip",
    "pairs exact": "pairs pairs.txt --embeddings faces.npz --rule exact --folds 5",
    "pairs bin": "pairs set.bin --embeddings set.npy",
    "pairs model": "pairs photo_pairs.txt --model model.onnx --images photos",
    "scores": "scores scores.csv --threshold 0.4 --far 1e-2",
    "scores bob": "scores bob.txt --dev bob.txt --far 1e-2",
    "scores classes": "scores --genuine genuine.txt --impostor impostor.txt --distance --far 1e-2",
    "allpairs": SHARDED["allpairs"],
    "allpairs against": "allpairs --embeddings probes.npz --against gallery.npz --threshold 0.4 --far 1e-2",
    "allpairs labels": "allpairs --embeddings faces.npy --labels labels.txt --far 1e-2",
    "allpairs model": "allpairs --images photos --model model.onnx --far 0.1",
    "identify": SHARDED["identify"],
    "identify images": "identify --probes probes.npz --gallery gallery.npz --rank-by image --fpir 0.2",
    "megaface": MEGAFACE,
    "embed": "embed photos --model model.onnx -o embedded.npz",
    "check": "check set.bin --model model.onnx --sheet sheet.png",
    "wider": "wider -p boxes -g truth --breakdown",
    "wider matlab": "wider -p boxes -g truth --rule matlab",
    "wider labels": "wider -p boxes -g label.txt",
    "compare": "compare scores.csv worse.csv",
}
COMPAT = ("adaface", "facenet", "facexzoo", "insightface", "sklearn", "widerface")


def write_inputs(folder):
    rng = np.random.default_rng(0)
    people = np.arange(240) // 4
    plain = rng.standard_normal((60, 16))[people] + 0.8 * rng.standard_normal((240, 16))
    views = {"embs": np.float32(plain), "embs_f": np.float32(plain + 0.3 * rng.standard_normal((240, 16)))}
    names = np.array([f"s{person}/s{person}_{row % 4 + 1:04}.jpg" for row, person in enumerate(people)])
    is_probe = np.arange(240) % 4 == 0
    for name, rows in {"faces": people >= 0, "probes": is_probe, "gallery": ~is_probe & (people < 45)}.items():
        np.savez(folder / name, names=names[rows], **{key: values[rows] for key, values in views.items()})
    np.save(folder / "faces", views["embs"])
    with open(folder / "others.npy", "wb") as file:
        others = np.float32(rng.standard_normal((50, 16)))
        np.savez(file, embs=others, embs_f=others)
    (folder / "labels.txt").write_text("".join(f"Person {person}\n" for person in people))
    (folder / "groups.csv").write_text("".join(f"s{person},{'ab'[person % 2]}\n" for person in range(60)))

    left = rng.integers(240, size=400)
    same = np.arange(400) % 2 == 0
    right = np.where(same, left // 4 * 4 + (left + 1) % 4, (left + rng.integers(4, 236, size=400)) % 240)
    pairs = list(zip(left, right, same, strict=True))
    (folder / "pairs.txt").write_text("".join(f"{names[a]} {names[b]} {int(label)}\n" for a, b, label in pairs))
    scores = ffe.pair_scores(plain, left, right).astype(float).round(6)
    for name, values in {"scores": scores, "worse": (scores + 0.1 * rng.standard_normal(400)).round(6)}.items():
        rows = (f"{'ab'[at % 3 % 2]},{at // 80},{int(same[at])},{values[at]}\n" for at in range(400))
        (folder / f"{name}.csv").write_text("group,fold,label,score\n" + "".join(rows))
    rows = (f"s{people[b]} s{people[a]} {names[a]} {score}\n" for (a, b, _), score in zip(pairs, scores, strict=True))
    (folder / "bob.txt").write_text("".join(rows))
    np.savetxt(folder / "genuine.txt", 1 - scores[same])
    np.savetxt(folder / "impostor.txt", 1 - scores[~same])

    root, archive = synthetic.write_release(folder, synthetic.Shape(30, 90, 500, 1500, 24))
    np.save(folder / "ijb_scores", ffe.evaluate_ijb(root, archive).scores)
    megafaces.write(folder / "mega")
    crops = nw.crops()
    nw.write_pairs(folder / "photo_pairs.txt", nw.write_folder(folder / "photos", crops))
    nw.write_onnx(folder / "model.onnx")
    shutil.copy(Path(__file__).with_name("stored") / "set.bin", folder)  # its PNGs' bytes are in a fingerprint
    np.save(folder / "set", (nw.expected(crops) + 0.7 * rng.standard_normal((24, nw.DIM)))[np.ravel(nw.PAIRS)])
    scenes = sc.make()
    sc.write_mats(folder / "truth", scenes)
    sc.write_folder(folder / "boxes", scenes.predictions)
    blocks = (f"# {name}.jpg\n" + sc.usual_text(name, rows).split("\n", 2)[2] for name, rows in scenes.faces.items())
    (folder / "label.txt").write_text("".join(blocks))


def run(command):
    """Returns the command's JSON."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert cli.main([*command.split(), "--json", "-", "--quiet"]) == 0
    return json.loads(printed.getvalue())


def flattened(document):
    """Maps a path to each figure and fingerprint, and to None for each other key."""
    if isinstance(document, list):
        return {f"{at}/{path}": value for at, one in enumerate(document) for path, value in flattened(one).items()}
    found = dict.fromkeys(document) | {key: document[key] for key in ("protocol", "interval_method", "unresolved")}
    for part in ("metrics", "counts", "data", "intervals", "settings"):
        found |= {f"{part}/{key}": value for key, value in document[part].items()}
    for part in ("inputs", "timings", "worst", "draws"):
        found |= {f"{part}/{key}": None for key in document[part]}
    found |= {f"curves/{name}/{column}": None for name, curve in document["curves"].items() for column in curve}
    of_the_machine = ("settings/hardware", "settings/threads", "settings/device", "settings/model")
    return found | {key: None for key in (*of_the_machine, "counts/cached_images") if key in found}


def _parameters(name, function):
    found = {}
    for at, parameter in enumerate(inspect.signature(function).parameters.values()):
        place = "keyword" if parameter.kind == parameter.KEYWORD_ONLY else f"argument {at}"
        default = "required" if parameter.default is parameter.empty else repr(parameter.default)
        found[f"{name}({parameter.name})"] = f"{place}, {default.partition(' at 0x')[0]}"
    return found


def _signatures():
    public = {f"ffe.{name}": getattr(ffe, name) for name in ffe.__all__}
    for module in COMPAT:
        loaded = importlib.import_module(f"fastfaceeval.compat.{module}")
        own = [name for name, one in vars(loaded).items() if getattr(one, "__module__", None) == loaded.__name__]
        public |= {f"{module}.{name}": getattr(loaded, name) for name in getattr(loaded, "__all__", own)}
    found = {}
    for name, one in public.items():
        if name.partition(".")[2].startswith("_"):
            continue
        found[name] = None
        is_record = dataclasses.is_dataclass(one) and name in ("ffe.GroundTruth", "ffe.Roc")
        if callable(one) and not is_record and not (inspect.isclass(one) and issubclass(one, Exception)):
            found |= _parameters(name, one)
    return found


def _options():
    found = {}
    for command in commands.summaries():
        parser = commands.find(command).parser(command)
        for action in parser._actions[1:]:
            default = list(action.default) if isinstance(action.default, tuple) else action.default
            facts = f"nargs {action.nargs}, choices {action.choices and list(action.choices)}, default {default}"
            found |= {f"{command} {flag}": facts for flag in action.option_strings or [action.dest]}
    return found


def interface():
    return _signatures() | _options()
