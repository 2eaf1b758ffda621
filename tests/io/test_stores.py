"""Packed images give what their unpacked folder gives. Those in stored/packed were written by the real libraries."""

import json
import os
import pickle
import shutil
import struct
import tarfile
import weakref
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fastfaceeval as ffe
import networks as nw
from fastfaceeval import synthetic
from fastfaceeval.cli import main
from fastfaceeval.io.image_sets import load_images
from fastfaceeval.models.decoding import as_rgb, decode
from packing import PACKED, PACKED_PAIRS, write_memfile, write_tar, write_zip

CROPS = nw.crops()
PEOPLE = np.arange(24) // 4
PNGS = list(map(nw.encoded, CROPS))


@pytest.fixture(autouse=True)
def names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    nw.write_onnx(tmp_path / "m.onnx")
    return nw.write_folder(tmp_path / "photos", CROPS)


@pytest.fixture
def pyarrow():
    return pytest.importorskip("pyarrow")


def pixels(source):
    return np.array(load_images(source).each(lambda content: as_rgb(decode(content, "an image"))))


def all_pairs(source, **options):
    return ffe.evaluate_all_pairs(source, model="m.onnx", far=[0.1], **options).metrics


REAL = [
    "train.rec",
    "train.idx",
    "plain.rec",
    "saved",
    "hub",
    "hub/data",
    "hub/data/test-*",
    "shards",
    "shards/faces-{000..001}.tar",
]


@pytest.mark.parametrize("name", REAL)
def test_files_of_the_real_libraries(name):
    if name.startswith(("saved", "hub")):
        pytest.importorskip("pyarrow")
    assert np.array_equal(pixels(PACKED / name), CROPS)
    assert np.array_equal(load_images(PACKED / name).labels(), PEOPLE)
    assert all_pairs(PACKED / name) == all_pairs("photos")


def test_embed_keeps_the_labels():
    assert main(["embed", str(PACKED / "shards"), "--model", "m.onnx", "-o", "faces.npz"]) == 0
    assert ffe.evaluate_all_pairs("faces.npz", far=[0.1]).metrics == all_pairs("photos")


@pytest.mark.parametrize("name", ["train.rec", "plain.rec"])
def test_recordio_without_its_index(name):
    assert np.array_equal(pixels(shutil.copy(PACKED / name, ".")), CROPS)


def test_a_record_that_holds_the_magic_is_joined_again():
    assert load_images(PACKED / "plain.rec").read(0).endswith(b"\x0a\x23\xd7\xce" * 2 + b"end")


@pytest.mark.parametrize("name", ["train", "plain"])
@pytest.mark.parametrize("kept", [slice(3, None), slice(-3)])
def test_an_index_that_lacks_images(name, kept):
    shutil.copy(PACKED / f"{name}.rec", ".")
    Path(f"{name}.idx").write_text("".join((PACKED / f"{name}.idx").read_text().splitlines(True)[kept]))
    with pytest.raises(ffe.InputError, match="does not list every record"):
        load_images(f"{name}.rec")


def test_records_that_are_fewer_than_the_header_promises():
    third = int((PACKED / "train.idx").read_text().splitlines()[3].split()[1])
    Path("train.rec").write_bytes((PACKED / "train.rec").read_bytes()[third:])
    with pytest.raises(ffe.InputError, match="promises 24 images, but there are 21"):
        load_images("train.rec")


@pytest.mark.parametrize(
    ("files", "count"), [(["a.png", "a.seg.png", "a.cls"], 2), (["a.png", "b.png", "a.cls", "b.cls"], 0)]
)
def test_a_label_needs_one_image_beside_it(files, count):
    write_tar("shard.tar", {name: b"7" if name.endswith("cls") else PNGS[0] for name in files})
    with pytest.raises(ffe.InputError, match=f"{count} images adjoin the label of 'a'"):
        load_images("shard.tar")


def test_a_picture_beside_packed_images_is_not_taken_for_the_set():
    shutil.copytree(PACKED / "hub", "hub")
    Path("hub/teaser.png").write_bytes(PNGS[0])
    with pytest.raises(ffe.InputError, match=r"both loose images, as teaser\.png, and packed"):
        load_images("hub")


ARCHIVES = {
    "faces.zip": write_zip,
    "deflated.zip": lambda path, files: write_zip(path, files, zipfile.ZIP_DEFLATED),
    "faces.tar": write_tar,
    "gnu.tar": lambda path, files: write_tar(path, files, tarfile.GNU_FORMAT),
    "ustar.tar": lambda path, files: write_tar(path, files, tarfile.USTAR_FORMAT),
    "faces.tgz": write_tar,
    "faces.tar.bz2": write_tar,
    "faces.tar.xz": write_tar,
}


@pytest.mark.parametrize("archive", ARCHIVES)
@pytest.mark.parametrize("folder", ["", "./", "Zoë/" + "deep/" * 22])
def test_an_archive_is_its_folder(names, archive, folder):
    clutter = {"__MACOSX/P000/._a.png": b"?", "P000/.hidden.png": b"?", "README.txt": b"?"}
    files = {folder + name: content for name, content in [*zip(names, PNGS, strict=True), *clutter.items()][::-1]}
    ARCHIVES[archive](archive, files)
    assert list(load_images(archive).names) == [folder.removeprefix("./") + name for name in names]
    assert all_pairs(archive) == all_pairs("photos")
    nw.write_pairs(Path("pairs.txt"), names)
    packed, plain = (ffe.evaluate_pairs("pairs.txt", images=one, model="m.onnx") for one in (archive, "photos"))
    assert packed.metrics == plain.metrics


@pytest.mark.parametrize("form", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_images_after_a_member_of_more_than_8_gib(form):
    video = tarfile.TarInfo("a.mp4")
    video.size = 9 << 30
    with open("big.tar", "wb") as file:
        file.write(video.tobuf(form))
        file.seek(video.size, os.SEEK_CUR)  # which leaves a hole, and takes no disk
        file.write(write_tar("rest.tar", {"b.png": PNGS[0]}).read_bytes())
    assert np.array_equal(pixels("big.tar"), CROPS[:1])


def test_a_flipped_bit_anywhere_in_a_tar_header():
    whole = write_tar("a.tar", {"a.png": PNGS[0]}).read_bytes()
    for at in range(512):
        Path("a.tar").write_bytes(whole[:at] + bytes([whole[at] ^ 2]) + whole[at + 1 :])
        with pytest.raises(ffe.InputError, match="no tar header at byte 0"):
            load_images("a.tar")


def test_a_lazy_path_is_never_replaced(names):
    shutil.copy(f"photos/{names[0]}", "image.npz")
    with pytest.raises(ffe.InputError, match="is an input"):
        ffe.embed([(f"photos/{names[1]}", 0), ("image.npz", 1)], "m.onnx", save_embeddings="image.npz")
    assert Path("image.npz").read_bytes() == PNGS[0]


def test_zip64(names, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 100)
    monkeypatch.setattr(zipfile, "ZIP_FILECOUNT_LIMIT", 5)
    assert np.array_equal(pixels(write_zip("wide.zip", dict(zip(names, PNGS, strict=True)))), CROPS)


def test_a_folder_inside_an_archive(names):
    write_zip("all.zip", {f"test/{name}": png for name, png in zip(names, PNGS, strict=True)} | {"train/a.png": b"?"})
    assert all_pairs("all.zip/test") == all_pairs("photos")


@pytest.mark.parametrize("name", ["train.rec", "shards/faces-000.tar", "saved/data-00000-of-00002.arrow", "a.zip"])
def test_a_file_that_is_cut_short(names, name, pyarrow):
    whole = PACKED / name if name != "a.zip" else write_zip(name, dict(zip(names, PNGS, strict=True)))
    Path(cut := f"cut{whole.suffix}").write_bytes(whole.read_bytes()[:7001])
    with pytest.raises(ffe.InputError, match="damaged or cut short"):
        pixels(cut)


def test_a_flipped_bit_in_a_zip(names):
    content = bytearray(write_zip("a.zip", dict(zip(names, PNGS, strict=True))).read_bytes())
    content[500] ^= 1
    Path("a.zip").write_bytes(content)
    with pytest.raises(ffe.InputError, match="checksum"):
        pixels("a.zip")


def test_a_missing_shard():
    with pytest.raises((ffe.InputError, OSError), match=r"faces-002\.tar"):
        load_images(PACKED / "shards/faces-{000..002}.tar")


def test_splits_are_never_mixed(pyarrow):
    shutil.copytree(PACKED / "hub", "hub")
    shutil.copy("hub/data/test-00000-of-00002.parquet", "hub/data/train-00000-of-00001.parquet")
    with pytest.raises(ffe.InputError, match="several sets"):
        load_images("hub")


@pytest.mark.parametrize("compression", ["uncompressed", "zstd"])
def test_columns_of_a_table(names, pyarrow, compression):
    from pyarrow import feather

    table = pyarrow.table({"mask": PNGS[::-1], "photo": PNGS, "person": [f"p{one}" for one in PEOPLE]})
    feather.write_feather(table, "faces.feather", compression, chunksize=5)
    with pytest.raises(ffe.InputError, match=r"(?s)mask.*photo"):
        all_pairs("faces.feather")
    assert all_pairs("faces.feather", columns={"image": "photo"}) == all_pairs("photos")


def pair_metrics(source):
    return ffe.evaluate_pairs(source, model="m.onnx", folds=2).metrics


def the_pairs_as_bin():
    same = [left // 4 == right // 4 for left, right in PACKED_PAIRS]
    Path("set.bin").write_bytes(pickle.dumps(([PNGS[row] for row in np.ravel(PACKED_PAIRS)], same)))
    return "set.bin", same


def test_cvlface_pairs(pyarrow):
    assert pair_metrics(PACKED / "cvlface_pairs") == pair_metrics(the_pairs_as_bin()[0])


@pytest.mark.parametrize("name", ["lfw", "lfw_list.npy", "lfw/memfile/mem_file.dat"])
def test_adaface_memfiles(name):
    original, same = the_pairs_as_bin()
    write_memfile(Path("lfw"), CROPS[np.ravel(PACKED_PAIRS)], same)
    assert np.array_equal(pixels(name), CROPS[np.ravel(PACKED_PAIRS)])
    assert pair_metrics("lfw") == pair_metrics(original)


def test_bcolz_points_to_the_bin_file(capsys):
    for folder in ("lfw/meta", "lfw/data"):
        Path(folder).mkdir(parents=True)
    Path("lfw/meta/sizes").write_text("{}")
    assert main(["pairs", "lfw", "--model", "m.onnx"]) == 2
    assert "lfw.bin" in capsys.readouterr().err


def test_cvlface_ijb(pyarrow, tmp_path):
    torch = pytest.importorskip("torch")
    root, _ = synthetic.write_release(tmp_path, synthetic.Shape(4, 8, 24, 20, 4))
    images = np.loadtxt(root / "meta/ijbc_face_tid_mid.txt", int, usecols=(1, 2))
    pairs = np.loadtxt(root / "meta/ijbc_template_pair_label.txt", int)
    metadata = {"faceness_scores": np.loadtxt(root / "meta/ijbc_name_5pts_score.txt", usecols=11)}
    metadata |= dict(zip(("templates", "medias", "p1", "p2", "label"), [*images.T, *pairs.T], strict=True))
    torch.save(metadata, shutil.copytree(PACKED / "cvlface_crops", tmp_path / "data/IJBC_gt_aligned") / "metadata.pt")
    plain = ffe.evaluate_ijb(root, {"embs": nw.expected(CROPS), "embs_f": nw.expected(CROPS, True)})
    assert ffe.evaluate_ijb("data/IJBC_gt_aligned", model="m.onnx").scores == pytest.approx(plain.scores, abs=1e-5)
    assert main(["run", "--model", "m.onnx", "--data", "data", "--out", "out"]) == 0
    assert json.loads(Path("out/result.json").read_text())[0]["metrics"]["auc"] == plain.metrics["auc"]


class Lazy:
    """Counts how many of its images are alive at once."""

    alive = most = 0

    def __init__(self, count, item=lambda image, label: image):
        self.count, self.item = count, item

    def __len__(self):
        return self.count

    def __getitem__(self, at):
        if at >= self.count:
            raise IndexError(at)
        image = np.roll(CROPS[at % 24], at // 24)
        self.alive += 1
        self.most = max(self.most, self.alive)
        weakref.finalize(image, lambda: setattr(self, "alive", self.alive - 1))
        return self.item(image, PEOPLE[at % 24])


def test_a_sequence_stays_lazy():
    images = Lazy(6000)
    assert len(ffe.embed(images, ffe.Recogniser("m.onnx", sample_check=False), threads=2).embeddings["embs"]) == 6000
    assert images.most < 1000


@pytest.mark.parametrize(
    "item",
    [
        lambda image, label: (image, label),
        lambda image, label: (Image.fromarray(image), f"p{label}"),
        lambda image, label: {"image": {"bytes": nw.encoded(image), "path": None}, "label": int(label)},
        lambda image, label: (image.transpose(2, 0, 1), label),
    ],
)
def test_data_sets_bring_their_labels(item):
    assert all_pairs(Lazy(24, item)) == all_pairs("photos")


def test_a_data_set_that_scales_its_images():
    with pytest.raises(ffe.InputError, match="Leave out any transform"):
        all_pairs(Lazy(24, lambda image, label: (image / 255, label)))


def shard(rows):
    return {f"P{PEOPLE[row]}/{row:02}.png": PNGS[row] for row in rows}


@pytest.mark.parametrize("form", ["test-{:05}-of-00003.tar", "faces-{:03}.tar"])
def test_a_missing_shard_is_refused(form):
    os.mkdir("set")
    for at in (0, 2):
        write_tar(Path("set", form.format(at)), shard(range(8 * at, 8 * at + 8)))
    for given in ("set", "set/*.tar"):
        with pytest.raises(ffe.InputError, match="only 2 of the 3 shards"):
            load_images(given)
    assert len(load_images("set/*-[0-9]*")) == 16
    write_tar(Path("set", form.format(1)), shard(range(8, 16)))
    assert np.array_equal(pixels("set"), CROPS)


def test_an_illustration_does_not_stand_for_the_shards_beside_it():
    os.mkdir("set")
    write_tar(Path("set/faces-000.tar"), shard(range(24)))
    Path("set/teaser.png").write_bytes(PNGS[0])
    with pytest.raises(ffe.InputError, match="both loose images"):
        load_images("set")


def test_labels_in_the_samples_json():
    files = {}
    for row, person in enumerate(PEOPLE.tolist()):
        stem = f"{row // 8:03}/{row:05}"
        files |= {f"{stem}.json": json.dumps({"label": person, "width": 16}).encode(), f"{stem}.png": PNGS[row]}
    write_tar(Path("faces.tar"), files)
    assert all_pairs("faces.tar") == all_pairs("photos")


def test_records_whose_ids_are_all_zero():
    with open("zero.rec", "wb") as file:
        for person, image in zip(PEOPLE, PNGS, strict=True):
            record = struct.pack("<IfQQ", 0, person, 0, 0) + image
            file.write(struct.pack("<II", 0xCED7230A, len(record)) + record + bytes(-len(record) % 4))
    assert all_pairs("zero.rec") == all_pairs("photos")


def test_parquets_checksums_and_categorical_names(pyarrow, names):
    from pyarrow import parquet

    table = pyarrow.table({"image": PNGS, "path": pyarrow.array(list(names)).dictionary_encode()})
    parquet.write_table(table, "a.parquet", compression="none", write_page_checksum=True)
    assert all_pairs("a.parquet") == all_pairs("photos")
    content = bytearray(Path("a.parquet").read_bytes())
    content[content.index(PNGS[5]) + 100] ^= 1
    Path("a.parquet").write_bytes(content)
    with pytest.raises(ffe.InputError, match="checksum"):
        load_images("a.parquet").each(len)


def test_a_hub_folder_of_pairs(pyarrow):
    from pyarrow import parquet

    os.makedirs("agedb_30/data")
    columns = {"image": [PNGS[row] for row in np.ravel(nw.PAIRS)], "is_same": np.repeat(nw.SAME, 2)}
    parquet.write_table(pyarrow.table(columns), "agedb_30/data/test-00000-of-00001.parquet")
    assert ffe.evaluate_pairs("agedb_30", model="m.onnx").counts["genuine"] == sum(nw.SAME)
