import numpy as np
import pytest

import fastfaceeval as ffe
import oracles

LINES = [
    line
    for fold in range(10)
    for line in [f"P{fold}_{n}\t1\t2" for n in range(6)]
    + [f"P{fold}_{n}\t1\tP{fold}_{(n + 1) % 6}\t2" for n in range(6)]
]
CLEAN = "\n".join(["10\t6", *LINES, ""])


@pytest.fixture
def source():
    rng = np.random.default_rng(0)
    names = [f"P{fold}_{n}/P{fold}_{n}_{image:04d}.jpg" for fold in range(10) for n in range(6) for image in (1, 2)]
    embs, mirrored = rng.standard_normal((60, 8)).repeat(2, axis=0) + rng.standard_normal((2, 120, 8))
    return {"embs": embs.astype(np.float32), "embs_f": mirrored.astype(np.float32), "names": names}


def evaluate(tmp_path, text, source, **options):
    (tmp_path / "pairs.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
    return ffe.evaluate_pairs(tmp_path / "pairs.txt", source, **options)


@pytest.mark.parametrize("flip", [False, True])
def test_matches_a_plain_loop(tmp_path, source, flip):
    first, second = (
        oracles.unit(source["embs"] + flip * source["embs_f"].astype(float)).reshape(10, 6, 2, 8).transpose(2, 0, 1, 3)
    )
    distances = np.hstack([((first - other) ** 2).sum(axis=2) for other in (second, np.roll(second, -1, axis=1))])
    right = np.array([((distances < step * 0.01) == (np.arange(12) < 6)).sum(axis=1) for step in range(400)])
    folds = [right[np.delete(right, fold, axis=1).sum(axis=1).argmax(), fold] / 12 for fold in range(10)]
    result = evaluate(tmp_path, CLEAN, source, flip=flip)
    assert result.curves["folds"]["accuracy"].tolist() == folds
    assert result.metrics["accuracy_std"] == pytest.approx(np.std(folds))
    assert result.metrics["accuracy_sem"] == pytest.approx(np.std(folds) / 3)
    np.testing.assert_allclose(result.scores, 1 - distances.ravel() / 2, atol=1e-6)


SAVED = {
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n").strip(),
    "spaces and blank lines": CLEAN.replace("\t", "  ").replace("\n", " \n\n"),
    "no header": "\n".join(LINES),
    "column names": "\n".join(["name,imagenum1,imagenum2,", *LINES]).replace("\t", ",").replace("\n", ",\n"),
    "genuine first": "\n".join(["10 6", *sorted(LINES, key=lambda line: line.count("\t"))]),
    "quoted": "\n".join('"' + line.replace("\t", '";"') + '"' for line in CLEAN.splitlines()),
}


@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them(tmp_path, source, form):
    assert evaluate(tmp_path, SAVED[form], source).metrics == evaluate(tmp_path, CLEAN, source).metrics


@pytest.mark.parametrize(
    "rename", [lambda name: "C:\\lfw\\" + name.replace("/", "\\"), lambda name: name.split("/")[1][:-4], str.encode]
)
def test_names_match_whatever_their_folder_and_extension(tmp_path, source, rename):
    renamed = source | {"names": [rename(name) for name in source["names"]]}
    assert evaluate(tmp_path, CLEAN, renamed).metrics == evaluate(tmp_path, CLEAN, source).metrics


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("P0_2\t1\t2", "P0_2\t1"), "line 4: expected"),
        (CLEAN.replace("P0_2\t1\t2", "P0_2\t1\t9"), "line 4: 1 of the images .* 'P0_2/P0_2_0009.jpg'"),
        (CLEAN.replace("P0_2\t1\t2\n", ""), "promises 10 folds of 6 .* 59 genuine"),
        ("\n".join(LINES[:6]), "both classes"),
        ("", "no pairs"),
        (CLEAN.replace("10\t6", "60"), "no folds"),
        (CLEAN.encode("utf-16-le"), "UTF-8"),
    ],
    ids=range(7),
)
def test_bad_lists(tmp_path, source, text, cause):
    with pytest.raises(ffe.InputError, match=cause):
        evaluate(tmp_path, text, source)


def test_bad_embeddings(tmp_path, source):
    with pytest.raises(ffe.InputError, match="no 'names'"):
        evaluate(tmp_path, CLEAN, source["embs"])
    rows = {key: np.concatenate([values, values[1:2]]) for key, values in source.items()}
    with pytest.raises(ffe.InputError, match="several embeddings are named 'P0_0/P0_0_0001"):
        evaluate(tmp_path, CLEAN, rows | {"names": [*source["names"], source["names"][0]]})
    source["embs_f"][17] = 0
    with pytest.raises(ffe.InputError, match=r"embs_f\): row 17"):
        evaluate(tmp_path, CLEAN, source)
