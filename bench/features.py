"""Each feature's made-up files at any scale, each way to call it, and its rival. The shapes are ones not tuned for.

`features.py FEATURE WAY` runs one way on the files in the current folder, and prints its seconds, peak MB and answer.
Imports are inside the functions, so that a process pays only for its own.
"""

import sys
import time
from pathlib import Path

import numpy as np

import rivals


def people(count, each, dim, spread=1.6):
    rng = np.random.default_rng(count)
    vectors = rng.standard_normal((count * each, dim), np.float32)
    vectors.reshape(count, each, dim)[:] += rng.standard_normal((count, 1, dim), np.float32) / spread
    return vectors, np.arange(count * each) // each


def unit(vectors):
    return vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]


def faiss_search(probes, gallery, k):
    import faiss

    return faiss.knn(unit(probes), unit(gallery), k, metric=faiss.METRIC_INNER_PRODUCT)


def library():
    import fastfaceeval

    return fastfaceeval


def from_tests(name):
    import importlib

    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    return importlib.import_module(name)


class Ijb:
    """230,000 images of 96 dimensions and 7 million pairs. Rival: pyarrow, SciPy and BLAS."""

    command, metric = "ijb IJBC --embeddings IJBC.npz", "auc"

    def write(self, scale):
        from fastfaceeval import synthetic

        side = scale**0.5
        synthetic.write_release(
            Path(), synthetic.Shape(int(1500 * side), int(12_000 * side), int(230_000 * scale), int(7e6 * scale), 96)
        )

    def load(self):
        return Path("IJBC"), "IJBC.npz"

    def api(self, *files):
        return library().evaluate_ijb(*files).metrics["auc"]

    def compat(self, *_):
        from fastfaceeval.compat import ijb_evals

        ijb_evals.main(["-R", "IJBC.npz"])

    def rival(self, *files):
        return rivals.ijb_from_files(*files)[-1]


class Pairs:
    """7,000 pairs of 384 dimensions, not yet of unit length. Rival: vectorised NumPy, accuracy alone."""

    command, metric = "pairs pairs.txt --embeddings e.npy", "accuracy"

    def write(self, scale):
        count = max(int(350 * scale), 2) * 20
        vectors = people(count, 2, 384, 2.5)[0]
        vectors[3::4] = vectors[3::4][::-1] * -1
        np.save("e.npy", vectors)
        Path("pairs.txt").write_text("".join(f"a{at}.jpg b{at}.jpg {1 - at % 2}\n" for at in range(count)))

    def load(self):
        return (np.load("e.npy"),)

    def api(self, vectors):
        return library().evaluate_pairs("pairs.txt", vectors).metrics["accuracy"]

    def compat(self, vectors):
        from fastfaceeval.compat import insightface

        return insightface.evaluate(unit(vectors), np.loadtxt("pairs.txt", usecols=2) == 1)[2].mean()

    def rival(self, vectors):
        return rivals.fold_accuracies(unit(vectors), np.loadtxt("pairs.txt", usecols=2) == 1).mean()


class Scores:
    """2 million scores, a tenth genuine. Rival: pyarrow and NumPy's sort."""

    command, metric = "scores s.csv", "auc"

    def write(self, scale):
        import pyarrow as pa
        from pyarrow import csv

        rng = np.random.default_rng(0)
        labels = (rng.random(int(2e6 * scale)) < 0.1).astype(np.int8)
        csv.write_csv(pa.table({"label": labels, "score": rng.normal(0.3 * labels, 0.1).round(6)}), "s.csv")

    def load(self):
        from pyarrow import csv

        table = csv.read_csv("s.csv", convert_options=csv.ConvertOptions(column_types={"label": "int8"}))
        return table["score"].to_numpy(), table["label"].to_numpy()

    def api(self, scores, labels):
        return library().roc(scores=scores, labels=labels).metrics(rivals.FARS)["auc"]

    def compat(self, scores, labels):
        from fastfaceeval.compat.sklearn import roc_auc_score

        return roc_auc_score(labels, scores)

    def rival(self, *data):
        return rivals.sorted_metrics(*data)[-1]


class AllPairs:
    """30,000 vectors of 192 dimensions at FAR 1e-5; scaled in pairs. Rival: BLAS tiles with a rising cut-off."""

    command, metric = "allpairs --embeddings e.npz --far 1e-5 --no-curve", "threshold_at_far_1e-5"

    def write(self, scale):
        vectors, labels = people(int(5000 * scale**0.5), 6, 192)
        np.savez("e.npz", embs=vectors, labels=labels)

    def load(self):
        return tuple(np.load("e.npz").values())

    def api(self, *data):
        return library().evaluate_all_pairs(*data, [1e-5], curve=False).metrics[self.metric]

    def rival(self, vectors, labels):
        return rivals.all_pairs_threshold(unit(vectors), labels, 1e-5)


class Identify:
    """3,000 probes among 60,000 of 256 dimensions; scaled in products. Rival: faiss, ranks alone."""

    command, metric = "identify --probes p.npz --gallery g.npz", "rank_1"

    def write(self, scale):
        vectors, labels = people(int(60_000 * scale**0.5), 2, 256)
        np.savez("p.npz", embs=vectors[::40], labels=labels[::40])
        np.savez("g.npz", embs=vectors[1::2], labels=labels[1::2])

    def load(self):
        return dict(np.load("p.npz")), dict(np.load("g.npz"))

    def api(self, *sets):
        return library().evaluate_identification(*sets).metrics["rank_1"]

    def rival(self, probes, gallery):
        return np.mean(
            gallery["labels"][faiss_search(probes["embs"], gallery["embs"], 100)[1][:, 0]] == probes["labels"]
        )


class MegaFace:
    """800 probes and 20,000 feature files of 256 dimensions. Rival: NumPy and faiss, rank 1 alone."""

    command, metric = "megaface f f .bin --lists lists", "rank_1"

    def write(self, scale):
        import json

        (probes, labels), others = people(40, 20, 256), people(int(20_000 * scale), 1, 256)[0]
        for folder in ("f", "lists"):
            Path(folder).mkdir()
        for at, vector in enumerate(np.concatenate([probes, others])):
            Path(f"f/{at}.bin").write_bytes(np.int32([256, 1, 4, 5]).tobytes() + vector.tobytes())
        Path("lists/facescrub_features_list.json").write_text(
            json.dumps({"path": [*range(800)], "id": labels.tolist()})
        )
        Path(f"lists/megaface_features_list.json_{len(others)}_1").write_text(
            json.dumps({"path": [*range(800, at + 1)]})
        )

    def load(self):
        return ()

    def api(self):
        return library().evaluate_megaface("f", "f", "lists", ending=".bin").metrics["rank_1"]

    def rival(self):
        import json

        lists = [json.loads(path.read_text()) for path in sorted(Path("lists").iterdir())]
        probes, others = (
            np.array([np.fromfile(f"f/{name}.bin", np.float32)[4:] for name in one["path"]]) for one in lists
        )
        mates = np.equal.outer(lists[0]["id"], lists[0]["id"]) & ~np.eye(800, dtype=bool)
        return (unit(probes) @ unit(probes).T >= faiss_search(probes, others, 100)[0][:, :1])[mates].mean()


class Wider:
    """3,000 images with 160,000 detections. Rival: NumPy with cython_bbox, one pass for all subsets."""

    command, metric = "wider -p p -g gt", "ap_hard"

    def write(self, scale):
        scenes = from_tests("scenes")
        made = scenes.make(images=int(3000 * scale))
        scenes.write_mats(Path("gt"), made)
        scenes.write_folder(
            Path("p"),
            {
                name: rows + np.eye(5)[4] * np.arange(len(rows))[:, None] * 1e-6
                for name, rows in made.predictions.items()
            },
        )

    def load(self):
        nested = {}
        for path in Path("p").glob("*/*.txt"):
            nested.setdefault(path.parent.name, {})[path.stem] = np.array(path.read_text().split()[2:], float).reshape(
                -1, 5
            )
        return (nested,)

    def api(self, nested):
        return library().evaluate_wider(nested, "gt").metrics["ap_hard"]

    def compat(self, nested):
        from fastfaceeval.compat.widerface import wider_evaluation

        return wider_evaluation(nested, "gt")[2]

    def rival(self, nested):
        return rivals.wider_aps(nested, Path("gt"))[2]


class Coco:
    """The same detections as COCO's JSON, by its rule. Rival: hotcoco."""

    command, metric = "wider -p found.json -g truth.json --rule coco", "ap"

    def write(self, scale):
        import json

        scenes = from_tests("scenes")
        made = scenes.make(images=int(3000 * scale))
        truth = library().load_ground_truth(scenes.write_mats(Path("gt"), made))
        Path("truth.json").write_text(json.dumps(scenes.as_coco(truth)))
        found = [
            {"image_id": image, "category_id": 1, "bbox": row[:4], "score": row[4]}
            for image, rows in enumerate(made.predictions.values(), 1)
            for row in rows.tolist()
        ]
        Path("found.json").write_text(json.dumps(found))

    def load(self):
        return "found.json", "truth.json"

    def api(self, *files):
        return library().evaluate_wider(*files, rule="coco").metrics["ap"]

    def rival(self, *files):
        return rivals.coco_ap(*files)


class Fddb:
    """3,000 images with 18,000 detections. Its rival is in test_other_benchmarks.py."""

    command, metric, rival = "fddb -p detections.txt -g FDDB-folds --sizes sizes.txt", None, None

    def write(self, scale):
        made_up = from_tests("made_up")
        made_up.write_fddb(Path(), *made_up.fddb(images=int(3000 * scale)))

    def load(self):
        return "detections.txt", "FDDB-folds"

    def api(self, *files):
        library().evaluate_fddb(*files, sizes="sizes.txt")


class Blufr:
    """Ten trials on 6,000 vectors of 256 dimensions; scaled in pairs. Rival: BLAS with a partition."""

    command, metric = "blufr config.mat --embeddings e.npz", "published_vr_at_far_1e-3"

    def write(self, scale):
        made_up = from_tests("made_up")
        vectors, labels = people(int(2000 * scale**0.5), 3, 256)
        names = [f"{row}.jpg" for row in range(len(labels))]
        np.savez("e.npz", embs=vectors, names=names)
        made_up.write_blufr("config.mat", names, labels, list(made_up.blufr_trials(labels, 10)))

    def load(self):
        return (dict(np.load("e.npz")),)

    def api(self, stored):
        return library().evaluate_blufr("config.mat", embeddings=stored).metrics[self.metric]

    def rival(self, stored):
        return rivals.blufr("config.mat", unit(stored["embs"]), stored["names"])[0]


class Clusters:
    """A million items in no order. Rival: NumPy, BCubed alone."""

    command, metric = "clusters found.meta --labels truth.meta", "bcubed_f"

    def write(self, scale):
        clusters, labels = from_tests("made_up").clustering(count=int(1e6 * scale))
        for name, column in (("found.meta", clusters.clip(0)), ("truth.meta", labels)):
            Path(name).write_text("".join(f"{one}\n" for one in column.tolist()))

    def load(self):
        return rivals.meta_files()

    def api(self, *labels):
        return library().evaluate_clusters(*labels).metrics[self.metric]

    def rival(self, *labels):
        return rivals.bcubed_f(*labels)


class Spoof:
    """200,000 samples with three types of attack. Its rival is in test_other_benchmarks.py."""

    command, metric, rival = "spoof s.csv", None, None

    def write(self, scale):
        made_up = from_tests("made_up")
        Path("s.csv").write_text(made_up.spoof_text(*made_up.spoof(count=int(2e5 * scale))))

    def load(self):
        return ("s.csv",)

    def api(self, path):
        library().evaluate_spoof(path)


class Model:
    """600 crops, all different, through MobileFaceNet with flip. Rival: the usual onnxruntime loop."""

    command, metric = "embed set.bin --model m.onnx --no-cache --no-sample-check -o e.npz", None

    def write(self, scale):
        import pickle

        import graphs
        from test_model_speed import photo

        rng, count = np.random.default_rng(0), int(300 * scale)
        Path("set.bin").write_bytes(
            pickle.dumps(([photo(rng, 112) for _ in range(2 * count)], [at % 2 for at in range(count)]))
        )
        graphs.mobilefacenet("m.onnx")

    def load(self):
        return ()

    def api(self):
        library().embed("set.bin", library().Recogniser("m.onnx", cache=False, sample_check=False))

    def rival(self):
        import runpy

        sys.argv[1:] = "set.bin", "m.onnx", "onnxruntime"
        runpy.run_path(str(Path(__file__).with_name("usual_loop.py")))


class Report(Scores):
    """The same scores with --out. It has no rival."""

    command, api, compat, rival = "scores s.csv --out report", None, None, None


class Compare:
    """Three saved results on 200,000 scores, with their paired intervals. It has no rival."""

    command, metric, rival = "compare 0/result.json 1/result.json 2/result.json", None, None

    def write(self, scale):
        from fastfaceeval.report.files import to_json

        rng = np.random.default_rng(0)
        labels = rng.random(int(2e5 * scale)) < 0.1
        for at in range(3):
            result = library().evaluate_scores(rng.normal(0.3 * labels, 0.1), labels, analyse=True)
            Path(str(at)).mkdir()
            Path(f"{at}/result.json").write_text(to_json([result]))

    def load(self):
        return ([f"{at}/result.json" for at in range(3)],)

    def api(self, paths):
        library().compare(paths)


class Check(Model):
    """Eight preprocessings on a .bin of 60 pairs, or of 600 at ten times that, through MobileFaceNet. No rival."""

    command, rival = "check set.bin --model m.onnx --no-cache --sheet sheet.png", None

    def write(self, scale):
        super().write(max(scale / 5, 0.07))

    def api(self):
        library().check_preprocessing("set.bin", library().Recogniser("m.onnx", cache=False))


class Validator(Model):
    """One call in a training loop, on those crops, with a model that costs little. Rival: arrays kept decoded."""

    command = None

    def write(self, scale):
        super().write(max(scale, 0.07))

    def load(self):
        import pickle

        import cv2

        images, same = pickle.loads(Path("set.bin").read_bytes())
        crops = np.array([cv2.imdecode(np.frombuffer(one, np.uint8), cv2.IMREAD_COLOR) for one in images])
        return library().Validator({"set": "set.bin"}), crops[..., ::-1].transpose(0, 3, 1, 2).astype(np.float32), same

    def network(self, batch):
        return batch[:, :, 4::8, 4::8].reshape(len(batch), -1)

    def api(self, validator, *_):
        validator(self.network)

    def rival(self, _, crops, same):
        batches = [(part / 255 - 0.5) / 0.5 for part in np.array_split(crops, len(crops) // 16)]
        vectors = np.concatenate([self.network(batch) + self.network(batch[..., ::-1]) for batch in batches])
        rivals.fold_accuracies(unit(vectors[: len(same) // 10 * 20]), np.array(same[: len(same) // 10 * 10], bool))


KINDS = Ijb, Pairs, Scores, AllPairs, Identify, MegaFace, Wider, Coco, Fddb, Blufr, Clusters, Spoof
KINDS += Model, Report, Compare, Check, Validator
FEATURES = {kind.__name__.lower(): kind() for kind in KINDS}


def measure(feature, way):
    """`command` and `script` are timed from outside, as whole processes; the others here, after a first call."""
    if way == "command":
        from fastfaceeval.cli import main

        device = [] if isinstance(feature, Compare) else ["--device", "cpu"]
        assert main([*feature.command.split(), *device]) == 0
        return None, None
    data, work, times = feature.load(), getattr(feature, "rival" if way == "script" else way), []
    if way == "script":
        return None, work(*data)
    while len(times) < 50 and sum(times) < (5 if len(times) < 2 else 1):
        start, answer = time.perf_counter(), work(*data)
        times.append(time.perf_counter() - start)
    return np.median(times[1:] or times), answer


if __name__ == "__main__":
    seconds, answer = measure(FEATURES[sys.argv[1]], sys.argv[2])
    print(seconds, int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6, answer)
