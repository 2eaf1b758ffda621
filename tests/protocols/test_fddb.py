"""FDDB, against pixel masks with SciPy's assignment, and against the official program's curves."""

import tarfile

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

import fastfaceeval as ffe
import made_up
import networks as nw
from fastfaceeval.cli import main

FACES, FOUND = made_up.fddb()
Y, X = np.mgrid[: made_up.SIZE[1], : made_up.SIZE[0]]
COMMAND = "fddb -p detections.txt -g FDDB-folds --sizes sizes.txt"


def mask(row):
    if len(row) == 4:
        left, top, right, bottom = np.rint(np.float32([*row[:2], *(row[:2] + row[2:])]))
        return (left <= X) & (right >= X) & (top <= Y) & (bottom >= Y)
    angle = np.radians(np.rint(np.degrees(row[2])))
    turned = (X - np.rint(row[3]) + 1j * (Y - np.rint(row[4]))) * np.exp(-1j * angle)
    return (turned.real / (int(row[0]) + 0.4)) ** 2 + (turned.imag / (int(row[1]) + 0.4)) ** 2 <= 1


def plain_curve(faces, found):
    """Returns false positives, true positives and the sum of overlaps at each score, from the highest."""
    cuts = np.unique(np.concatenate([rows[:, -1] for rows in found.values()]))[::-1]
    sums = np.zeros((len(cuts), 3))
    for name, rows in found.items():
        truths = list(map(mask, faces[name]))
        overlaps = [[(one & face).sum() / (one | face).sum() for face in truths] for one in map(mask, rows[:, :-1])]
        for at, cut in enumerate(cuts):
            taken = np.reshape(overlaps, (len(rows), len(truths)))[rows[:, -1] >= cut]
            pairs = taken[linear_sum_assignment(taken, maximize=True)]
            sums[at] += len(taken) - (pairs > 0.5).sum(), (pairs > 0.5).sum(), pairs.sum()
    return sums


def as_ellipses(found):
    return {
        name: np.column_stack(
            [rows[:, [3, 2]] / 2, np.full(len(rows), 1.5), rows[:, :2] + rows[:, 2:4] / 2, rows[:, 4]]
        ).round(3)
        for name, rows in found.items()
    }


def evaluate(predictions="detections.txt", **options):
    return ffe.evaluate_fddb(predictions, "FDDB-folds", **{"sizes": "sizes.txt", "fp": [5, 30]} | options)


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made_up.write_fddb(tmp_path, FACES, FOUND)


@pytest.mark.parametrize("shape", ["boxes", "ellipses"])
@pytest.mark.parametrize("seed", range(4))
def test_every_point_of_the_curve(tmp_path, monkeypatch, seed, shape):
    faces, found = made_up.fddb(seed)
    found = found if shape == "boxes" else as_ellipses(found)
    made_up.write_fddb(tmp_path / "own", faces, found)
    monkeypatch.chdir("own")
    result, plain = evaluate(), plain_curve(faces, found)
    count = sum(map(len, faces.values()))
    curve = result.arrays
    ours = np.column_stack([curve["false_positives"], curve["true_positives"], curve["continuous"] * count])
    assert ours == pytest.approx(plain, abs=1e-9)
    assert result.settings["shape"] == shape
    _, hits, overlap = plain[plain[:, 0] <= 30][-1] / count
    assert (result.metrics["recall_at_fp_30"], result.metrics["continuous_at_fp_30"]) == pytest.approx((hits, overlap))


def test_the_curve_files():
    result = evaluate(save_curves="curves")
    discrete, continuous = np.loadtxt("curves/DiscROC.txt"), np.loadtxt("curves/ContROC.txt")
    assert discrete[-1] == pytest.approx([0, 0, np.finfo(float).max], rel=1e-5)  # one image has no detection
    columns = [result.arrays[name][::-1] for name in ("recall", "false_positives", "threshold", "continuous")]
    assert np.column_stack([discrete, continuous[:, 0]])[:-1] == pytest.approx(np.column_stack(columns), rel=1e-5)


def test_every_form_of_the_predictions_and_sizes(tmp_path):
    expected = evaluate().metrics
    (tmp_path / "folds").mkdir()
    for fold in range(10):
        own = {f"{name}.jpg": rows for name, rows in list(FOUND.items())[fold::10]}
        text = made_up.blocks(own).replace("\n3\n", "\n3.0\n").replace("\n", "\r\n")
        (tmp_path / f"folds/fold-{fold + 1:02}-out.txt").write_bytes(text.encode())
    assert evaluate("folds").metrics == expected
    assert evaluate(dict(reversed(FOUND.items())), sizes=dict.fromkeys(FACES, made_up.SIZE)).metrics == expected
    (tmp_path / "sizes.csv").write_text("height,width,file\n" + "".join(f"90,120,{name}.jpg\n" for name in FACES))
    assert evaluate(sizes="sizes.csv").metrics == expected
    for name in FACES:
        (path := tmp_path / f"photos/{name}.jpg").parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(nw.encoded(np.zeros((90, 120, 3), np.uint8), "JPEG"))
    assert evaluate(sizes=None, images="photos").metrics == expected


def test_a_detector_and_a_suite(tmp_path):
    nw.write_detector(tmp_path / "d.onnx", "yunet")
    faces = {f"2002/img_{at}": np.array([[8, 8, 0, 16 * (at % 3) + 8, 24]]) for at in range(10)}
    made_up.write_fddb(tmp_path / "data", faces, {})
    (tmp_path / "data/originalPics/2002").mkdir(parents=True)
    for at in range(10):
        photo = nw.in_photo(250 - 5 * at, 16 * (at % 4))[0]
        (tmp_path / f"data/originalPics/2002/img_{at}.png").write_bytes(nw.encoded(photo))
    single = "fddb -g data/FDDB-folds --detector d.onnx --images data/originalPics --json one.json"
    assert main(single.split()) == main(["run", "--detector", "d.onnx", "--data", "data", "--out", "all"]) == 0
    (one,), (cell,) = ffe.load_results("one.json"), ffe.load_results("all/result.json")
    assert one.metrics["recall_at_fp_1000"] == 0.3
    assert cell.metrics == one.metrics


def test_no_detections():
    result = evaluate({name: [] for name in FACES}, analyse=True)
    assert (result.metrics["recall_at_fp_5"], result.metrics["threshold_at_fp_5"]) == (0, np.inf)
    assert "There are no detections." in result.notes


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("sizes.txt", lambda text: text.partition("\n")[2], "sizes.txt: it lacks the sizes of 1 image"),
        ("sizes.txt", lambda text: text.replace("120 90", "12 9"), "sizes.txt: by its sizes"),
        ("sizes.txt", lambda text: text.replace("120 90", "0 90"), "sizes.txt: a width or height must"),
        ("detections.txt", lambda text: text.replace("img_", "other_"), "detections.txt"),
        ("detections.txt", lambda text: text[: text.rindex("2002/")], "detections.txt"),
        ("detections.txt", lambda text: text + text, "twice"),
        ("FDDB-folds/FDDB-fold-01-ellipseList.txt", lambda _: "a\n1\n1 2 30 40\n", "for boxes use `wider`"),
    ],
)
def test_bad_files(tmp_path, capsys, file, change, message):
    (tmp_path / file).write_text(change((tmp_path / file).read_text()))
    assert main(COMMAND.split()) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fddb -p detections.txt -g FDDB-folds", "the folds do not give the images' sizes"),
        (f"{COMMAND} --fp -1", "--fp must be"),
        ("wider -p detections.txt -g FDDB-folds", "use `fastfaceeval fddb`"),
        ("wider -p detections.txt -g FDDB-folds/FDDB-fold-01-ellipseList.txt", "use `fastfaceeval fddb`"),
    ],
)
def test_bad_commands(capsys, command, message):
    assert main(command.split()) == 2
    assert message in capsys.readouterr().err


def unpack(archive, folder):
    with tarfile.open(archive) as packed:
        packed.extractall(folder, filter="data")


@pytest.mark.parametrize("name", ["mtcnn", "faceboxes", "mtcnn_ellipses", "s3fd_horizon"])
def test_the_official_curves(data, tmp_path, name):
    for archive in ("truth", name):
        unpack(data / f"fddb/{archive}.tar.xz", tmp_path / archive)
    result = ffe.evaluate_fddb(f"{name}/detections.txt", "truth", sizes="truth/sizes.txt", save_curves="ours")
    assert (result.counts["faces"], result.counts["images"]) == (5171, 2845)
    for file, tolerances in (("DiscROC.txt", [1.01 / 5171, 1, 0]), ("ContROC.txt", [3e-4, 1])):
        assert (np.abs(np.loadtxt(f"ours/{file}") - np.loadtxt(f"{name}/{file}")) <= tolerances).all()
