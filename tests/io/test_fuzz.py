"""Every reader meets seeded damage to a good file, and may answer only with a result or an InputError.

FASTFACEEVAL_FUZZ_ROUNDS sets the rounds for each reader. Keep a file that fails as a test beside its reader's others.
"""

import json
import os
import pickle
import re
import shutil
import warnings
from contextlib import suppress

import numpy as np
import pytest

import fastfaceeval as ffe
import made_up
import megafaces
import networks as nw
import scenes as sc
from fastfaceeval import synthetic
from fastfaceeval.io.attributes import load_attribute
from fastfaceeval.io.groups import load_groups
from fastfaceeval.io.image_sets import load_images
from fastfaceeval.io.landmarks import landmarks_for
from fastfaceeval.io.pair_protocols import read_protocol
from fastfaceeval.models.decoding import decode
from fastfaceeval.report.summary import formatted
from fastfaceeval.report.text import render
from fastfaceeval.workflows.suite.cells import plan_cells
from fastfaceeval.workflows.suite.description import read_suite
from packing import PACKED, write_memfile, write_tar, write_zip

ROUNDS = int(os.environ.get("FASTFACEEVAL_FUZZ_ROUNDS", 60))
TOKENS = [
    b"",
    b"\0",
    b"\n",
    b"\r",
    b'"',
    b",",
    b";",
    b" ",
    b"\t",
    b"#",
    b"-",
    b"-1",
    b"0",
    b".",
    b"nan",
    b"inf",
    b"1e400",
    b"1e38",
]
TOKENS += [
    b"9" * 10,
    b"9" * 19,
    b"9" * 5000,
    b"\xff" * 4,
    b"\xef\xbb\xbf",
    b"null",
    b"[]",
    b"{}",
    b"true",
    "²".encode(),
]
VECTORS, SCENES = nw.expected(nw.crops()), sc.make(images=4)
SCORES = "".join(
    f"g{at % 3},s{at % 4},s{at % 4 + at % 2},p{at // 4},{at // 8},{0.9 - at % 2 / 2 - at / 100}\n" for at in range(24)
)


def mutated(content, rng):
    for _ in range(rng.integers(1, 4)):
        start = int(rng.integers(len(content) + 1))
        end, token, kind = start + int(rng.geometric(0.3)) - 1, TOKENS[rng.integers(len(TOKENS))], rng.integers(6)
        if kind < 2 and (words := list(re.finditer(rb"[\w.+-]+", content))):
            start, end = words[rng.integers(len(words))].span()
        elif kind == 2:
            token, end = rng.bytes(1), start + 1
        elif kind == 3:
            token = content[(other := int(rng.integers(len(content) + 1))) : other + 40]
        elif kind == 4 and rng.random() < 0.3:
            end = len(content)
        content = content[:start] + token + content[end:]
    return content


def single(content, read, name="file.txt"):
    def build(folder):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return [folder / name], lambda: read(folder / name)

    return build


def ijb(folder):
    root, archive = synthetic.write_release(folder, synthetic.Shape(4, 8, 20, 20, 4))
    return [*sorted(root.glob("meta/*")), archive], lambda: ffe.evaluate_ijb(root, archive, task="both")


def predictions(folder):
    truth = ffe.load_ground_truth(sc.write_mats(folder / "gt", SCENES))
    return sorted(sc.write_folder(folder / "p", SCENES.predictions).rglob("*.txt")), lambda: ffe.evaluate_wider(
        folder / "p", truth
    )


def yolo(folder):
    sc.write_folder(folder, {"a": None}, lambda *_: "0 .5 .5 .2 .2\n0 .1 .2 .1 .1\n")
    return [folder / "a.txt"], lambda: ffe.load_ground_truth(folder)


def megaface(folder):
    megafaces.write(folder)
    files = [*sorted(folder.glob("lists/*"))[:2], min(folder.glob("facescrub/*/*"))]
    return files, lambda: ffe.evaluate_megaface(*megafaces.arguments(folder), ending="_model.bin", sizes=[10])


def fddb(folder):
    made_up.write_fddb(folder, *made_up.fddb(images=10))
    files = [folder / "detections.txt", folder / "sizes.txt", min(folder.glob("FDDB-folds/*"))]
    return files, lambda: ffe.evaluate_fddb(files[0], folder, sizes=files[1], analyse=True)


def blufr(folder):
    names = [f"{at}.jpg" for at in range(24)]
    path = made_up.write_blufr(folder / "config.mat", names, np.arange(24) // 4)
    return [path], lambda: ffe.evaluate_blufr(path, embeddings={"embs": VECTORS, "names": names})


def part(folder):
    ffe.evaluate_all_pairs(VECTORS, np.arange(24) // 4, shard=ffe.Shard(0, 1, folder))
    return sorted(folder.iterdir()), lambda: ffe.merge_parts(folder)


def saved_result(folder):
    document = ffe.evaluate_scores(genuine=[0.9, 0.8, 0.3], impostor=[0.1, 0.4], far=[0.5], analyse=None).to_dict() | {
        "draws": {}
    }

    def read(path):
        results = ffe.compare([path, ffe.Result.from_dict(document)])
        return render(results), formatted(results, "latex")

    return single(json.dumps(document), read, "result.json")(folder)


def mxnet(folder):
    from test_runtimes import write_mxnet

    model = write_mxnet(folder / "model")
    return sorted(folder.iterdir()), lambda: ffe.Recogniser(model, size=16, device="cpu")


def packed(name):
    def build(folder):
        pytest.importorskip("pyarrow")
        shutil.copytree(PACKED, folder, dirs_exist_ok=True)
        paths = sorted(path for path in folder.glob(f"{name.partition('.')[0]}*/**/*") if path.is_file())
        return paths or sorted(folder.glob(f"{name.partition('.')[0]}.*")), lambda: contents(folder / name)

    return build


def archive(write, name):
    return lambda folder: (
        [write(folder / name, {f"p/{at}.png": one for at, one in enumerate(PICTURES)})],
        lambda: contents(folder / name),
    )


def memfile(folder):
    write_memfile(folder / "lfw", nw.crops()[:4, :2, :2], [True, False])
    return [*sorted(folder.glob("lfw/memfile/*")), folder / "lfw_list.npy"], lambda: contents(folder / "lfw")


def contents(path):
    images = load_images(path)
    return images.each(len), images.labels(), list(images.names)


def suite(folder):
    np.savez(folder / "a.npz", embs=VECTORS, labels=np.arange(24) // 4)
    text = 'require = ["auc>0"]\n[benchmarks.b]\nprotocol = "allpairs"\nfar = [0.1]\n[models.a]\nembeddings = "a.npz"\n'
    return single(text, lambda path: plan_cells(read_suite(path, None), print), "suite.toml")(folder)


def scores(path):
    return ffe.evaluate_scores(path, analyse=True)


def image(path):
    return decode(path.read_bytes(), path.name)


COCO = {"images": [{"id": 1, "file_name": "a.jpg", "width": 9, "height": 9}], "categories": [{"id": 1, "name": "face"}]}
COCO["annotations"] = [{"image_id": 1, "category_id": 1, "bbox": [1, 2, 3, 4], "iscrowd": 0}]
PICTURES = [nw.encoded(crop[:2, :2]) for crop in nw.crops()[:4]]
RECORDS = [
    {"identity": f"p{at // 2}/{at}.jpg", "embedding": row[:3].round(2).tolist()} for at, row in enumerate(VECTORS[:6])
]
SCHLETT = {
    "similarity_scores": {"type": "mated", "scores_by_pair_ids": {"a-b": 0.5, "b-c": 0.25}},
    "quality_scores_by_sample_id_per_algorithm": {"one": {"a": 1, "b": 2, "c": 3}},
}
VOC = (
    "<annotation><size><width>9</width><height>9</height></size><object><name>face</name><difficult>0</difficult>"
    "<bndbox><xmin>1</xmin><ymin>2</ymin><xmax>3</xmax><ymax>4</ymax></bndbox></object></annotation>"
)
READERS = {
    "ijb": ijb,
    "predictions": predictions,
    "yolo": yolo,
    "megaface": megaface,
    "fddb": fddb,
    "blufr": blufr,
    "part": part,
    "result": saved_result,
    "mxnet": mxnet,
    **{name: packed(name) for name in ("train.rec", "plain.rec", "saved", "hub", "shards", "cvlface_pairs")},
    "zip": archive(write_zip, "a.zip"),
    "tgz": archive(write_tar, "a.tgz"),
    "memfile": memfile,
    "suite": suite,
    "named scores": single("group,subject_a,subject_b,probe,fold,score\n" + SCORES, scores),
    "bob": single("a a p1 0.9\na b p2 0.1\nb b p2 0.7\nb a p1 nan\n", scores),
    "pyeer": single("a 0.5\nb 0.7\nc 0.9\n", lambda path: ffe.evaluate_scores(genuine=path, impostor=[0.1])),
    "lfw": single("2 1\nA 1 2\nA 1 B 2\nB 1 2\nB 1 C 1\n", read_protocol),
    "calfw": single("a.jpg 1\nb.jpg 1\nc.jpg 0\nd.jpg 0\n", read_protocol),
    "list": single("a.jpg b.jpg 1\na.jpg c.jpg 0\n", read_protocol),
    "ytf": single(
        "split number, pair number, first, second, same\n1, 1, A/1, A/2, 1\n1, 2, A/1, B/1, 0\n", read_protocol
    ),
    "bin 2": single(pickle.dumps((PICTURES, [True, False]), 2), load_images, "a.bin"),
    "bin 5": single(
        pickle.dumps(([np.frombuffer(one, "u1").copy() for one in PICTURES], np.array([1, 0])), 5),
        read_protocol,
        "a.bin",
    ),
    "bin 3": single(
        pickle.dumps(([np.frombuffer(one, "u1") for one in PICTURES], [np.True_, np.False_]), 3), read_protocol, "a.bin"
    ),
    "labels": single(
        "label\n" + "".join(f"p{at // 4}\n" for at in range(24)), lambda path: ffe.evaluate_all_pairs(VECTORS, path)
    ),
    "groups": single("subject,group\na,x\nb,y\n", lambda path: load_groups(path).of(2, ["1.jpg", "2.jpg"], ["a", "b"])),
    "by": single("image,yaw\n1.jpg,3.5\n2.jpg,\n3.jpg,-40\n", lambda path: load_attribute(path).binned(None)),
    "landmarks": single(
        "name x y\na.jpg 1 2 3 4 5 6 7 8 9 10 0.9\nb.jpg 2 2 3 4 5 6 7 8 9 10 1\n",
        lambda path: landmarks_for(path, ["a.jpg"]),
    ),
    "wider text": single("a.jpg\n2\n1 2 3 4 0 0 0 0 0 0\n5 6 7 8 1 0 0 1 0 0\n", ffe.load_ground_truth),
    "scrfd text": single("# a.jpg 20 30\n1 2 3 4\n# b.jpg 9 9\n5 6 7 8 1\n", ffe.load_ground_truth),
    "coco": single(json.dumps(COCO), ffe.load_ground_truth, "a.json"),
    "coco results": single(
        json.dumps([{"image_id": "a", "bbox": [1, 2, 30, 40], "score": score} for score in (0.9, 0.5)]),
        lambda path: ffe.evaluate_wider(path, {"a": [[1, 2, 30, 40]]}, rule="coco"),
        "a.json",
    ),
    "fddb ellipses": single(
        "a\n2\n20 15 1.5 40 40 0.9\n9 8 0 70 30 0.5\n",
        lambda path: ffe.evaluate_fddb(path, path, sizes={"a": (99, 99)}),
    ),
    "clusters": single("0\n0\n-1\n2\n2\n1\n", lambda path: ffe.evaluate_clusters(path, [0, 0, 0, 1, 1, 2])),
    "named clusters": single(
        "file,label,cluster\na.jpg,x,0\nb.jpg,x,0\nc.jpg,y,-1\n", lambda path: ffe.evaluate_clusters(path, path)
    ),
    "spoof": single(made_up.spoof_text(*made_up.spoof(count=12)), lambda path: ffe.evaluate_spoof(path, analyse=True)),
    "voc": single(VOC, ffe.load_ground_truth, "a.xml"),
    "box table": single("file,class,x1,y1,x2,y2\na.jpg,face,1,2,30,40\nb.jpg,face,5,6,7,8\n", ffe.load_ground_truth),
    "detection table": single(
        "a.jpg 0.9 1 2 30 40\na.jpg 0.5 9 9 30 40\nb.jpg 0.7 5 6 7 8\n",
        lambda path: ffe.evaluate_wider(path, {"a": [[1, 2, 30, 40]], "b": [[5, 6, 7, 8]]}),
    ),
    "utf-16": single(("group,subject_a,subject_b,probe,fold,score\n" + SCORES).encode("utf-16"), scores),
    "embedding table": single(
        "file,e0,e1,e2\n" + "".join(f"{one['identity']},{str(one['embedding'])[1:-1]}\n" for one in RECORDS),
        ffe.evaluate_all_pairs,
    ),
    "records": single(pickle.dumps(RECORDS), ffe.evaluate_all_pairs, "a.pkl"),
    "json records": single(json.dumps(RECORDS), ffe.evaluate_all_pairs, "a.json"),
    "pickled arrays": single(
        pickle.dumps({"encodings": list(VECTORS[:4, :3]), "names": np.array(list("aabb"), object)}, 2),
        ffe.evaluate_all_pairs,
        "a.pkl",
    ),
    "qualities": single(
        "Filename;UnifiedQualityScore;Sharpness;\n" + "".join(f"p{at // 4}/{at}.jpg;{at}.5;1;\n" for at in range(8)),
        lambda path: ffe.evaluate_quality(
            embeddings={f"p{at // 4}/{at}.jpg": VECTORS[at] for at in range(8)}, quality=path
        ),
    ),
    "scores with qualities": single(
        "first,second,label,score,quality\na.jpg,b.jpg,1,0.9,3\na.jpg,c.jpg,0,0.1,4\n", ffe.evaluate_quality
    ),
    "exclusions": single(
        "identity,same_as\n1,0\n3,2\n", lambda path: ffe.evaluate_all_pairs(VECTORS, np.arange(24) // 4, exclude=path)
    ),
    "schlett": single(json.dumps(SCHLETT), ffe.evaluate_quality, "a.json"),
    "jpeg": single(nw.encoded(nw.crops()[0], "JPEG"), image),
    "png": single(PICTURES[0], image),
}


@pytest.mark.parametrize("reader", READERS)
def test_damage_gives_a_result_or_a_message(tmp_path, reader):
    paths, read = READERS[reader](tmp_path)
    assert read() is not None
    for seed in range(ROUNDS):
        rng = np.random.default_rng(seed)
        good = (path := paths[seed % len(paths)]).read_bytes()
        path.write_bytes(content := mutated(good, rng))
        try:
            with suppress(ffe.InputError), warnings.catch_warnings():
                warnings.simplefilter("ignore", UserWarning)
                warnings.simplefilter("ignore", DeprecationWarning)
                read()
        except Exception as error:
            raise AssertionError(f"seed {seed}, {path.name}: {content[:400]!r}") from error
        path.write_bytes(good)


def test_an_archive_whose_members_start_before_the_file(tmp_path):
    np.savez(path := tmp_path / "a.npz", embs=VECTORS)
    path.write_bytes(path.read_bytes()[:100] + path.read_bytes()[110:])
    with pytest.raises(ffe.InputError, match="damaged"):
        ffe.evaluate_all_pairs(path)
