"""Writes the files beside it with the real libraries, from the images of `networks.crops()`.

mxnet needs NumPy 1, so run `write.py PHOTOS mxnet` and `write.py PHOTOS datasets webdataset` in separate environments.
PHOTOS is what `networks.write_folder` makes of those images.
"""

import sys
from pathlib import Path

HERE = Path(__file__).parent
MAGIC = b"\x0a\x23\xd7\xce"
PAIRS = [(0, 1), (0, 5), (4, 6), (9, 14), (12, 13), (20, 3), (21, 22), (16, 8), (17, 18), (7, 23)]


def mxnet(photos):
    from mxnet import recordio

    def write(name, records):
        file = recordio.MXIndexedRecordIO(str(HERE / f"{name}.idx"), str(HERE / f"{name}.rec"), "w")
        for key, label, content in records:
            file.write_idx(key, recordio.pack(recordio.IRHeader(0, label, key, 0), content))
        file.close()

    # InsightFace: the images from key 1, then the header at key 0, then a record for each person's range of keys.
    images = [(at + 1, [at // 4, 0], path.read_bytes()) for at, path in enumerate(photos)]
    people = [(25 + person, [1 + 4 * person, 5 + 4 * person], b"") for person in range(6)]
    write("train", [*images, (0, [25, 31], b""), *people])
    # im2rec: one label, any order. The writer cuts a record wherever it holds the magic on a boundary of four bytes.
    padded = [content + bytes(-len(content) % 4) + MAGIC * 2 + b"end" for _, _, content in images]
    write("plain", [(at, at // 4, padded[at]) for at in reversed(range(24))])


def datasets(photos):
    import datasets as hf
    from PIL import Image

    folder = hf.load_dataset("imagefolder", data_dir=str(photos[0].parents[1]), split="train")
    folder.save_to_disk(HERE / "saved", num_shards=2)
    embedded = hf.load_from_disk(HERE / "saved")
    for shard in range(2):
        embedded.shard(2, shard).to_parquet(HERE / f"hub/data/test-{shard:05}-of-00002.parquet", batch_size=5)

    rows = [(2 * at + side, pair) for at, pair in enumerate(PAIRS) for side in range(2)][::-1]
    pairs = {
        "image": [Image.open(photos[pair[index % 2]]).copy() for index, pair in rows],
        "index": [index for index, _ in rows],
        "is_same": [left // 4 == right // 4 for _, (left, right) in rows],
    }
    hf.Dataset.from_dict(pairs).save_to_disk(HERE / "cvlface_pairs")
    crops = {"image": [Image.open(path).copy() for path in photos], "index": list(range(24))}
    hf.Dataset.from_dict(crops).save_to_disk(HERE / "cvlface_crops")


def webdataset(photos):
    import webdataset as wds

    (HERE / "shards").mkdir(exist_ok=True)
    with wds.ShardWriter(str(HERE / "shards/faces-%03d.tar"), maxcount=12, mtime=0) as shards:
        for at, path in enumerate(photos):
            shards.write({"__key__": f"{at:06}", "png": path.read_bytes(), "cls": at // 4})


if __name__ == "__main__":
    for library in sys.argv[2:]:
        globals()[library](sorted(Path(sys.argv[1]).glob("*/*.png")))
