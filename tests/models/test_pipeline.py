"""Repeats, the cache, the sample check and misses."""

import hashlib
import itertools
import os
import sqlite3
import stat
import time
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fastfaceeval as ffe
import networks as nw
from fastfaceeval.io.image_sets import ImageSet, numbered_images
from fastfaceeval.models import cache, provenance, streams
from fastfaceeval.models.buffers import Buffers
from fastfaceeval.models.photos import photos_of

CROPS = nw.crops(30)


@pytest.fixture
def model(tmp_path):
    return nw.write_onnx(tmp_path / "m.onnx")


def cached(images, model, **options):
    result = ffe.embed(images, ffe.Recogniser(model, **options))
    return result.counts["cached_images"]


def test_equal_inputs_are_embedded_once():
    seen, rows = [], np.random.default_rng(0).integers(40, size=500)
    model = ffe.Recogniser(lambda batch: seen.append(len(batch)) or nw.forward(batch), size=16)
    np.testing.assert_allclose(ffe.embed(CROPS[rows], model).embeddings["embs"], nw.expected(CROPS[rows]), atol=1e-5)
    assert sum(seen) == 2 * 40
    assert cache.cache_files() == []


def test_one_photo_with_two_faces_is_embedded_twice(model):
    photo, points = nw.in_photo(CROPS[0])
    photo[:16, :16] = CROPS[9]
    found = ffe.embed([photo, photo], model, landmarks=[points, points - (32, 16)]).embeddings["embs"]
    np.testing.assert_allclose(found, nw.expected(CROPS[[0, 9]]), atol=1e-5)


def test_threads_change_nothing(model):
    one, many = (ffe.embed(CROPS, ffe.Recogniser(model, cache=False), threads=count).embeddings for count in (1, 5))
    np.testing.assert_array_equal(one["embs_f"], many["embs_f"])
    assert cache.cache_files() == []


def test_the_cache_is_keyed_by_content_model_and_preprocessing(model, tmp_path):
    names = nw.write_folder(folder := tmp_path / "photos", CROPS)
    assert [cached(folder, model), cached(folder, model)] == [0, 120]
    (folder / names[5]).write_bytes(nw.encoded(255 - CROPS[5]))
    assert [cached(folder, model), cached(folder, model, colour="bgr")] == [119, 0]
    np.testing.assert_allclose(
        ffe.embed(folder, model).embeddings["embs"][5], nw.expected([255 - CROPS[5]])[0], atol=1e-5
    )
    assert cached(folder, nw.write_onnx(model, dense=2 * nw.DENSE)) == 0
    assert {stat.S_IMODE(path.stat().st_mode) for path in (cache.cache_folder(), *cache.cache_files())} == {
        0o700,
        0o600,
    }
    assert ffe.clear_cache() > 0
    assert cached(folder, model) == 0


def test_finished_work_survives_a_bad_image(model, tmp_path):
    names = nw.write_folder(folder := tmp_path / "photos", CROPS)
    (folder / names[-2]).write_bytes(b"broken")
    with pytest.raises(ffe.InputError, match=names[-2]):
        ffe.embed(folder, model)
    (folder / names[-2]).unlink()
    assert cached(folder, model) > 100


@pytest.mark.parametrize("damage", ["header", "cut", "values"])
def test_a_damaged_cache_is_repaired(model, damage):
    cached(CROPS, model)
    (path,) = cache.cache_files()
    if damage == "values":
        database = sqlite3.connect(path)
        with database:
            database.execute("UPDATE entries SET value = randomblob(length(value))")
        database.close()
    else:
        path.write_bytes(b"x" * 5000 if damage == "header" else path.read_bytes()[:9000])
    result = ffe.embed(CROPS, model)
    np.testing.assert_allclose(result.embeddings["embs"], nw.expected(CROPS), atol=1e-5)
    assert result.notes == ()
    cached(CROPS, model)
    assert cached(CROPS, model) == 120


def test_a_full_cache_costs_no_result(model, monkeypatch):
    connect = sqlite3.connect

    def cramped(*arguments, **options):
        database = connect(*arguments, **options)
        database.execute("PRAGMA max_page_count = 3")
        return database

    monkeypatch.setattr(sqlite3, "connect", cramped)
    result = ffe.embed(CROPS, model)
    np.testing.assert_allclose(result.embeddings["embs"], nw.expected(CROPS), atol=1e-5)
    assert "disk is full" in result.notes[0]


def test_a_full_temporary_folder_is_named(model, monkeypatch):
    monkeypatch.setattr(os, "pwrite", lambda *_: 0)
    with pytest.raises(OSError, match="TMPDIR"):
        ffe.embed(CROPS, model)


def test_runs_share_one_cache(model, monkeypatch):
    monkeypatch.setattr(cache, "COMMIT_SECONDS", 0)
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(lambda _: ffe.embed(CROPS, model), range(4)):
            np.testing.assert_allclose(result.embeddings["embs"], nw.expected(CROPS), atol=1e-5)
            assert result.notes == ()
    assert cached(CROPS, model) == 120


def test_embeddings_do_not_pile_up_in_memory():
    images = list(np.random.default_rng(0).integers(256, size=(2000, 16, 16, 3), dtype=np.uint8))
    model = ffe.Recogniser(lambda batch: np.tile(batch.reshape(len(batch), -1), 4), size=16)
    tracemalloc.start()
    embeddings = ffe.embed(images, model, threads=2).embeddings
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (embeddings["embs"].nbytes + embeddings["embs_f"].nbytes) / 8


def test_scaling_twice_stops_the_run(tmp_path):
    path = nw.write_onnx(tmp_path / "m.onnx", scaling=[("Sub", 127.5), ("Div", 127.5)])
    with pytest.raises(ffe.InputError, match=r"all alike .* Recogniser\(mean=0, std=1\)"):
        ffe.embed(CROPS, ffe.Recogniser(path, mean=127.5, std=127.5))
    assert cached(CROPS, path, mean=127.5, std=127.5, sample_check=False) == 16


def test_files_of_other_types_are_counted(model, tmp_path):
    names = nw.write_folder(folder := tmp_path / "photos", CROPS[:8])
    for name, suffix in zip(names, (".HEIC", ".jfif"), strict=False):
        (folder / name).rename((folder / name).with_suffix(suffix))
    result = ffe.embed(folder, model)
    assert (result.counts["images"], result.notes[0].partition("left out: ")[2]) == (7, ".heic (1).")


def test_a_face_with_a_low_score_is_reported(model, tmp_path):
    photos = {name: nw.in_photo(CROPS[0] // 4 + level)[0] for name, level in (("clear", 190), ("dim", 40))}
    for _ in range(2):
        result = ffe.embed(photos, ffe.Recogniser(model, detector=nw.write_detector(tmp_path / "d.onnx", "yunet")))
        assert result.worst == {"doubtful_face": [{"image": "dim"}]}


def test_a_part_is_not_reused_once_an_image_has_changed(model, tmp_path):
    (image := tmp_path / "a.bmp").write_bytes(nw.encoded(CROPS[0], "BMP"))
    for _ in range(2):
        ffe.embed(image, model, shard=ffe.Shard(None, 1, tmp_path / "parts"))
    image.write_bytes(nw.encoded(CROPS[9], "BMP"))
    with pytest.raises(ffe.InputError, match="other data"):
        ffe.embed(image, model, shard=ffe.Shard(None, 1, tmp_path / "parts"))


def test_photos_need_alignment(model):
    photos = [nw.in_photo(crop)[0] for crop in CROPS[:3]]
    with pytest.raises(ffe.InputError, match=r"96 x 64.*detector=.* or landmarks="):
        ffe.embed(photos, model)
    wide = np.pad(CROPS[:3], ((0, 0), (0, 0), (4, 4), (0, 0)))
    np.testing.assert_allclose(
        ffe.embed(wide, ffe.Recogniser(model, resize="crop")).embeddings["embs"], nw.expected(CROPS[:3]), atol=1e-5
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda p: p / 96, "shares"),
        (lambda p: p.T.reshape(5, 2), "MTCNN"),
        (lambda p: p * 4, "outside"),
        (lambda p: p[[1, 0, 2, 4, 3]], "do not form a face"),
    ],
)
def test_landmarks_of_another_convention_stop_the_run(model, change, message):
    photo, points = nw.in_photo(CROPS[0])
    with pytest.raises(ffe.InputError, match=message):
        ffe.embed([photo], model, landmarks=[change(points)])


@pytest.mark.parametrize("value", [np.nan, np.inf, 0])
def test_unusable_output_names_its_image(value):
    model = ffe.Recogniser(lambda batch: np.where(batch[:, :1, 0, 0] == 1, value, nw.forward(batch)), size=16)
    with pytest.raises(ffe.InputError, match="NaN, infinity or all zeros for white"):
        ffe.embed({"other": CROPS[0] // 2, "white": np.full((16, 16, 3), 255, np.uint8)}, model)


@pytest.mark.parametrize("kind", ["yunet", "scrfd", "callable"])
def test_misses_are_reported_and_kept(model, tmp_path, kind):
    crops = nw.crops(2, low=60)
    photos = {f"{at}.png": nw.in_photo(crop)[0] for at, crop in enumerate(crops)} | {
        "dark.png": np.ones((64, 96, 3), np.uint8)
    }

    def find(photo):
        return [[32, 16, 48, 32, 1, *nw.in_photo(0)[1].ravel()]] if photo.max() > 1 else []

    detector = find if kind == "callable" else nw.write_detector(tmp_path / "d.onnx", kind)
    for _ in range(2):
        result = ffe.embed(photos, ffe.Recogniser(model, detector=detector))
        np.testing.assert_allclose(result.embeddings["embs"][:-1], nw.expected(crops), atol=1e-5)
        assert result.embeddings["no_face"].tolist() == [False] * 8 + [True]
        assert (result.worst["no_face"], result.counts["images_without_face"]) == ([{"image": "dark.png"}], 1)
    with pytest.raises(ffe.InputError, match="finds no face in 8 of 8"):
        ffe.embed(crops, ffe.Recogniser(model, detector=lambda _: None))


def test_a_run_says_that_it_writes_to_the_cache(model, caplog):
    caplog.set_level("WARNING", "fastfaceeval")
    ffe.embed(CROPS, ffe.Recogniser(model, cache=False))
    assert not caplog.text
    ffe.embed(CROPS, model)
    assert str(cache.cache_folder()) in caplog.text


def test_old_embeddings_leave_the_cache(model, monkeypatch):
    now = time.time()
    for days, images in ((0, CROPS[:50]), (20, CROPS[50:]), (31, CROPS[50:51])):
        monkeypatch.setattr(cache.time, "time", lambda days=days: now + days * 86_400)
        cached(images, model)
        for path in cache.cache_files():
            os.utime(path, (cache.time.time(),) * 2)
    assert cached(CROPS, model) == 70


def test_the_cache_keeps_to_its_size(tmp_path, monkeypatch):
    monkeypatch.setenv("FASTFACEEVAL_CACHE_MB", "3")
    models = [nw.write_onnx(tmp_path / f"{at}.onnx", dense=np.tile(nw.DENSE, (40, 1)) * at) for at in range(1, 6)]
    for model in models:
        cached(CROPS, model)
        assert cache.cache_bytes() <= 3_000_000
    assert (cached(CROPS, models[-1]), cached(CROPS, models[0])) == (120, 0)


def test_a_change_to_the_preparation_outdates_the_cache(model, monkeypatch):
    cached(CROPS, model)
    provenance.preparation_digest.cache_clear()
    monkeypatch.setattr(provenance, "_SOURCES", provenance._SOURCES[:1])
    try:
        assert cached(CROPS, model) == 0
    finally:
        provenance.preparation_digest.cache_clear()


def test_parts_are_not_reused_once_the_models_code_has_changed(tmp_path):
    def embed(forward, index):
        return ffe.embed(CROPS, ffe.Recogniser(forward, size=16), shard=ffe.Shard(index, 2, tmp_path))

    embed(lambda batch: nw.forward(batch), 0)
    with pytest.raises(ffe.InputError, match="another model"):
        embed(lambda batch: np.abs(nw.forward(batch)), None)
    embed(lambda batch: np.abs(nw.forward(batch)), 1)
    with pytest.raises(ffe.InputError, match="answers"):
        ffe.merge_parts(tmp_path)


def test_files_of_any_size_are_read_whole(tmp_path):
    contents = {f"{size}\udce9.png": os.urandom(size) for size in (0, 1, 5000, 1 << 18, (1 << 18) + 1)}
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    found = ImageSet(str(tmp_path), list(contents)).read_several(range(len(contents)))
    assert found == list(contents.values())


@pytest.mark.parametrize(
    ("make", "cause"), [(str, "No such file"), (os.mkdir, "regular file"), (os.mkfifo, "regular file")]
)
def test_what_is_no_file_is_named(tmp_path, make, cause):
    make(tmp_path / "a.png")
    with pytest.raises(ffe.InputError, match=rf"a\.png: .*{cause}"):
        ImageSet(str(tmp_path), ["a.png"]).read_several([0])


def test_a_model_may_keep_its_input():
    crops = np.random.default_rng(0).integers(256, size=(400, 16, 16, 3), dtype=np.uint8)
    kept = []

    def forward(batch):
        kept.append((batch[::2, 0], batch[::2, 0].copy()))
        return nw.forward(batch)

    ffe.embed(crops, ffe.Recogniser(forward, size=16, sample_check=False))
    assert all(np.array_equal(view, copy) for view, copy in kept)


@pytest.mark.parametrize("later", [lambda vectors: (vectors[:, :-1], vectors[:, 0]), np.array])
@pytest.mark.parametrize("call", [1, 4])
def test_outputs_that_change_their_width(later, call):
    calls = itertools.count()

    def forward(batch):
        vectors = nw.forward(batch)
        return later(vectors) if next(calls) >= call else (vectors, vectors[:, 0])

    with pytest.raises(ffe.InputError, match=", and then "):
        ffe.embed(CROPS, ffe.Recogniser(forward, size=16))


@pytest.mark.parametrize("count", [36, 37, 69])
def test_an_output_as_long_as_the_last_batch_is_no_extra(count):
    model = ffe.Recogniser(lambda batch: (nw.forward(batch), np.ones(10)), size=16, sample_check=False)
    assert not [key for key in ffe.embed(CROPS[:count], model).embeddings if key.startswith("extra")]


def test_a_kept_input_does_not_keep_the_other_buffers():
    buffers = Buffers()
    kept, dropped = buffers.floats((4,)), buffers.floats((4,))
    memory = weakref.ref(dropped.base.base.obj)
    del dropped
    assert memory() is not None
    del buffers
    assert memory() is None
    assert kept.shape == (4,)


@pytest.mark.parametrize("stop", [KeyboardInterrupt, OSError])
def test_what_came_before_a_stop_is_worked_on(stop):
    def items():
        yield from range(5)
        raise stop

    done = []
    with pytest.raises(stop):
        streams.behind(done.extend, streams.bursts(items(), 1000, lambda burst: len(burst) == 2))
    assert done == [0, 1, 2, 3, 4]
    with pytest.raises(ZeroDivisionError):
        streams.behind(lambda item: 1 / (item - 4), items())


def test_work_before_a_bad_image_is_kept(model):
    options = {"sample_check": False, "threads": 1}
    with pytest.raises(ffe.InputError, match="not an image"):
        cached([*CROPS[:64], b"?"], model, **options)
    assert cached(CROPS[:64], model, **options) == 64


@pytest.mark.parametrize("size", [0, 2047, 2048, 5000, 1 << 14, (1 << 14) + 1])
def test_a_key_covers_the_whole_content(size):
    content = np.random.default_rng(size).bytes(size)
    (photo,) = photos_of(numbered_images("", [content]), [0], keyed=True)
    assert photo.key == hashlib.sha256(content + b"\0").digest()[:16]


def test_a_models_stop_iteration_is_not_the_end_of_the_images():
    def model(batch):
        next(budget)
        return nw.forward(batch)

    budget = iter(range(8))
    images = np.random.default_rng(0).integers(256, size=(1000, nw.SIDE, nw.SIDE, 3), dtype=np.uint8)
    with pytest.raises(RuntimeError, match="StopIteration"):
        ffe.embed(images, ffe.Recogniser(model, size=nw.SIDE, sample_check=False))
