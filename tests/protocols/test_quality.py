"""Error-versus-discard curves, against plain versions of the three rules and the originals' own results."""

import json
import lzma
from itertools import combinations

import numpy as np
import pytest

import fastfaceeval as ffe
import networks as nw
from fastfaceeval.cli import main

RNG = np.random.default_rng(0)
PEOPLE = np.arange(120) // 4
NOISE = RNG.uniform(0.2, 2, 120)
VECTORS = np.float32(RNG.standard_normal((30, 16))[PEOPLE] + NOISE[:, None] * RNG.standard_normal((120, 16)))
NAMES = [f"p{person}/{row}.jpg" for row, person in enumerate(PEOPLE)]
QUALITY = (-NOISE + RNG.normal(0, 0.2, 120)).round(1)
SET = {"embs": VECTORS, "names": NAMES}
ALL = np.array(list(combinations(range(120), 2)))
IS_SAME = PEOPLE[ALL[:, 0]] == PEOPLE[ALL[:, 1]]
PAIRS = ALL[IS_SAME | (RNG.random(len(ALL)) < 0.05)]
SAME = PEOPLE[PAIRS[:, 0]] == PEOPLE[PAIRS[:, 1]]
SCORES = ffe.pair_scores(VECTORS, *PAIRS.T)
LOWER = QUALITY[PAIRS].min(axis=1)
SHARES = np.arange(0, 0.98, 0.05)


def plain_area(is_error, quality, limit=0.2):
    levels = np.unique(quality)
    edges = np.minimum([*((quality < level).mean() for level in levels), 1], limit)
    return (np.diff(edges) * [is_error[quality >= level].mean() for level in levels]).sum()


def plain_frr_area(scores, quality):
    return plain_area(scores < np.quantile(scores.astype(float), 0.05), quality)


def plain_published(scores, same, quality, rule, far):
    for share in SHARES:
        left = np.argsort(quality, kind="stable")[int(share * len(scores)) :]
        genuine, impostor = scores[left][same[left]], np.sort(scores[left][~same[left]])[::-1]
        if len(genuine) == 0 or len(impostor) <= (100 if rule == "magface" else 0):
            yield np.nan
        elif rule == "magface":
            yield (genuine <= impostor[(len(impostor) - 1) // 1000]).mean()
        else:
            cuts = np.unique(scores[left])
            yield (genuine <= cuts[np.argmin([abs((impostor >= cut).mean() - far) for cut in cuts])]).mean()


AREA = plain_frr_area(SCORES[SAME], LOWER[SAME])


def write(path, rows, head=""):
    path.write_text(head + "".join(f"{row}\n" for row in rows))
    return path


@pytest.fixture
def pairs(tmp_path):
    rows = (f"{NAMES[a]} {NAMES[b]} {int(same)}" for (a, b), same in zip(PAIRS, SAME, strict=True))
    return write(tmp_path / "pairs.txt", rows)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("rule", ["crfiqa", "magface"])
def test_published_rules_with_ties(rule, seed):
    rng = np.random.default_rng(seed)
    same = rng.random(rng.choice([12, 200, 2500])) < 0.4
    scores = (rng.normal(2 * same)).round(seed % 3)
    quality = rng.integers(rng.choice([3, 1000]), size=len(same))
    options = {"far": [0, 1e-2, 0.25, 1]} if rule == "crfiqa" else {}
    result = ffe.evaluate_quality(scores, labels=same, quality=quality, rule=rule, **options)
    columns = list(result.curves["published_edc"].values())[1:]
    for far, found in zip(result.settings["far"], columns, strict=True):
        np.testing.assert_allclose(found, list(plain_published(scores, same, quality, rule, far)), atol=1e-12)
    assert result.metrics["pauc"] == pytest.approx(plain_frr_area(scores[same], quality[same]), abs=1e-12)


@pytest.mark.parametrize("limit", [0.01, 0.2, 1])
def test_false_accepts_at_a_threshold(pairs, limit):
    result = ffe.evaluate_quality(pairs, SET, quality=QUALITY, errors="far", threshold=0.3, limit=limit)
    assert result.metrics["pauc"] == pytest.approx(plain_area(SCORES[~SAME] >= 0.3, LOWER[~SAME], limit))


@pytest.mark.parametrize(
    ("head", "form"),
    [
        ("", "/data/{0} {1}"),
        ("", "{1}\t{0}"),
        ("", "{1}"),
        (",path,label,quality\n", "{2},{0},{2},{1}"),
        ("Filename;Sharpness;UnifiedQualityScore;UnifiedQualityScore.scalar;\n", "{0};3.5;{1};7;"),
    ],
)
def test_tables(pairs, tmp_path, head, form):
    table = write(tmp_path / "q.csv", map(form.format, NAMES, QUALITY, range(120)), head)
    assert ffe.evaluate_quality(pairs, SET, quality=table).metrics["pauc"] == pytest.approx(AREA)


def test_every_way_to_give_qualities_and_pairs(pairs, tmp_path):
    by_name = dict(zip(NAMES[::-1], QUALITY[::-1], strict=True))
    np.savez(tmp_path / "q.npz", names=NAMES, fiqa=QUALITY)
    np.savez(tmp_path / "faces.npz", **SET, extra_fiqa=QUALITY)
    rows = [f"{NAMES[a]},{NAMES[b]},{QUALITY[a]},{QUALITY[b]}" for a, b in PAIRS]
    head = "image_a,image_b,quality_a,quality_b,label,score\n"
    scores = write(tmp_path / "s.csv", map("{},{:d},{:.9f}".format, rows, map(int, SAME), SCORES), head)
    results = [
        *(ffe.evaluate_quality(pairs, SET, quality=one) for one in (by_name, list(QUALITY), LOWER, tmp_path / "q.npz")),
        ffe.evaluate_quality(pairs, tmp_path / "faces.npz", quality="fiqa"),
        ffe.evaluate_quality(pairs, VECTORS[PAIRS.ravel()], quality=by_name),
        ffe.evaluate_quality(embeddings=SET, quality=by_name),
        ffe.evaluate_quality(embeddings=VECTORS, labels=PEOPLE, quality=QUALITY),
        ffe.evaluate_quality(scores),
        ffe.evaluate_quality(scores, quality=by_name),
        ffe.evaluate_quality(-SCORES, labels=SAME, quality=LOWER, distance=True),
    ]
    assert [one.metrics["pauc"] for one in results] == pytest.approx([AREA] * len(results))


def test_all_pairs_with_their_impostors():
    scores, lower = ffe.pair_scores(VECTORS, *ALL.T), QUALITY[ALL].min(axis=1)
    result = ffe.evaluate_quality(embeddings=SET, quality=QUALITY, errors="far", threshold=0.3)
    assert result.metrics["pauc"] == pytest.approx(plain_area(scores[~IS_SAME] >= 0.3, lower[~IS_SAME]))
    curve = ffe.evaluate_quality(embeddings=SET, quality=QUALITY, rule="magface").curves["published_edc"]
    np.testing.assert_allclose(curve["frr_at_far_1e-3"], list(plain_published(scores, IS_SAME, lower, "magface", 0)))


@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize("missing", ["reject", "skip"])
def test_an_image_without_a_face_is_an_error_of_the_lowest_quality(pairs, listed, missing):
    failed = np.arange(120) % 11 == 0
    lost = failed[PAIRS[SAME]].any(axis=1)
    is_error, lower = (SCORES[SAME] < 0.2) | lost, np.where(lost, -np.inf, LOWER[SAME])
    kept = ~lost | (missing == "reject")
    faces = SET | {"embs": VECTORS * ~failed[:, None]}
    quality = np.where(failed, np.nan, QUALITY)
    result = ffe.evaluate_quality(pairs if listed else None, faces, quality=quality, threshold=0.2, missing=missing)
    assert result.metrics["pauc"] == pytest.approx(plain_area(is_error[kept], lower[kept]))


def test_distances(pairs):
    distances = np.linalg.norm(VECTORS[PAIRS[SAME, 0]] - VECTORS[PAIRS[SAME, 1]], axis=1)
    for protocol in (pairs, None):
        result = ffe.evaluate_quality(protocol, SET, quality=QUALITY, metric="euclidean", threshold=8)
        assert result.metrics["pauc"] == pytest.approx(plain_area(distances > 8, LOWER[SAME]))
        assert result.metrics["threshold"] == 8


def test_several_measures_are_ranked_in_one_plot(pairs, tmp_path, capsys):
    table = write(tmp_path / "q.csv", map("{},{},{}".format, NAMES, -QUALITY, QUALITY), "file,reversed,good\n")
    np.savez(tmp_path / "e.npz", **SET)
    command = ["quality", str(pairs), "--embeddings", str(tmp_path / "e.npz"), "--quality", str(table)]
    assert main(command) == 2
    assert "--columns quality=reversed" in capsys.readouterr().err
    more = [
        "--columns",
        "quality=reversed+good",
        "--quality",
        "length",
        "--rule",
        "crfiqa",
        "--out",
        str(tmp_path / "r"),
    ]
    assert main([*command, *more]) == 0
    printed = capsys.readouterr().out
    assert printed.index("\ngood") < printed.index("\nreversed")
    assert "Discarding by reversed is worse than by chance" in printed
    results = ffe.load_results(tmp_path / "r")
    assert [one.settings["measure"] for one in results] == ["reversed", "good", "length"]
    assert results[1].intervals["pauc"][0] < AREA < results[1].intervals["pauc"][1]
    assert {path.name for path in tmp_path.glob("r/*.png")} == {"edc.png", "published_edc.png"}
    assert main([*command, *more[:-2], "--json", str(table)]) == 2


def test_a_further_output_of_the_model(tmp_path):
    def model(batch):
        return {"embedding": nw.forward(batch), "brightness": batch.mean(axis=(1, 2, 3))}

    crops = nw.crops()
    nw.write_folder(tmp_path / "photos", crops)
    options = {"model": ffe.Recogniser(model, size=nw.SIDE), "images": tmp_path / "photos", "starting_error": 0.3}
    found, given = ffe.evaluate_quality(quality=["brightness", crops.mean(axis=(1, 2, 3))], **options)
    assert found.metrics == given.metrics
    with pytest.raises(ffe.InputError, match="those are brightness"):
        ffe.evaluate_quality(quality="sharpness", **options)


def test_a_constant_quality_discards_nothing(pairs):
    result = ffe.evaluate_quality(pairs, SET, quality=np.ones(120))
    assert result.metrics["pauc"] == pytest.approx(0.2 * result.metrics["starting_error"])
    assert "same quality" in result.notes[0]


UNIT = VECTORS / np.linalg.norm(VECTORS, axis=1, keepdims=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"quality": dict(zip(NAMES[1:], QUALITY[1:], strict=True))}, "1 of the images have no quality, such as 'p0/0"),
        ({"quality": np.where(np.arange(120) == 5, np.nan, QUALITY)}, "NaN for 'p1/5.jpg'"),
        ({"quality": QUALITY[:-1]}, "119 qualities without names"),
        ({"quality": {"names": [*NAMES, NAMES[0]], "q": [*QUALITY, 9]}}, "two qualities"),
        ({"quality": "length", "embeddings": SET | {"embs": UNIT.astype("f2"), "embs_f": UNIT[::-1]}}, "length of 1"),
        ({"quality": None}, "give the images' qualities"),
        ({"quality": "absent"}, "no file, nor length"),
        ({"embeddings": VECTORS, "labels": np.arange(120)}, "no genuine pairs"),
        ({"threshold": 0.3, "starting_error": 0.1}, "either"),
        ({"limit": 20}, "fraction"),
        ({"far": [0.5]}, "crfiqa"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ffe.InputError, match=message):
        ffe.evaluate_quality(**{"embeddings": SET, "quality": QUALITY} | options)


@pytest.fixture(scope="module")
def expected(data):
    return json.loads((data.parent / "expected/quality.json").read_text())


def check_fixed(evaluate, expected, threshold_tolerance):
    for limit, area in expected["pauc"].items():
        result = evaluate(limit=float(limit))
        assert result.metrics["pauc"] == pytest.approx(area, abs=1e-9)
        assert result.metrics["best_pauc"] == pytest.approx(expected["area_under_theoretical_best"][limit], abs=1e-9)
    for share, error in expected["error_at_discard"].items():
        assert result.metrics[f"error_discarding_{share}"] == pytest.approx(error, abs=1e-9)
    assert result.metrics["threshold"] == pytest.approx(expected["threshold"], abs=threshold_tolerance)
    assert result.counts["comparisons"] == expected["comparisons"]
    assert result.counts["distinct_qualities"] + 1 == expected["points"]  # the original adds one for drawing


@pytest.mark.parametrize("case", ["dasec_example", "dasec_example_0_to_100"])
def test_schletts_example(data, expected, tmp_path, case):
    document = json.loads(lzma.decompress((data / "quality/dasec_example.json.xz").read_bytes()))
    for qualities in document["quality_scores_by_sample_id_per_algorithm"].values() if "100" in case else ():
        low, high = min(qualities.values()), max(qualities.values())
        qualities |= {name: round(100 * (value - low) / (high - low)) for name, value in qualities.items()}
    path = write(tmp_path / "example.json", [json.dumps(document)])
    for at, figures in enumerate(expected[case]["fixed"].values()):
        check_fixed(lambda at=at, **more: ffe.evaluate_quality(path, **more)[at], figures, 1e-9)


def test_lfw_by_length(data, expected):
    def on(protocol, **options):
        faces = data / "lfw/mobilefacenet.npz"
        return lambda **more: ffe.evaluate_quality(protocol, faces, quality="length", **options, **more)

    pairs, figures = data / "lfw/pairs.txt", expected["lfw_norm"]
    check_fixed(on(pairs), figures["fixed_fnmr_start_0.05"], 1e-6)
    check_fixed(on(pairs, threshold=0.4), figures["fixed_fnmr_threshold_0.4"], 0)
    check_fixed(on(pairs, errors="far"), figures["fixed_fmr_start_0.05"], 1e-6)
    check_fixed(on(None, threshold=0.5), expected["lfw_norm_all_genuine_pairs"]["fixed_fnmr_threshold_0.5"], 0)
    result = on(pairs)(rule="crfiqa")
    for far, rates in figures["crfiqa"]["fnmr"].items():
        np.testing.assert_allclose(result.curves["published_edc"][f"frr_at_far_{far}"], rates, atol=1e-9, rtol=0)
        assert result.metrics[f"published_auc_at_far_{far}"] == pytest.approx(figures["crfiqa"]["auc"][far], abs=1e-9)
    rates = on(pairs)(rule="magface").curves["published_edc"]["frr_at_far_1e-3"]
    np.testing.assert_allclose(rates[~np.isnan(rates)], figures["magface"]["fnmr_at_fmr_1e-3"], atol=1e-9, rtol=0)


def test_doubtful_files_are_not_guessed_at(pairs, tmp_path):
    backwards = write(tmp_path / "q.csv", map("{},{}".format, range(119, -1, -1), QUALITY[::-1]), "id,quality\n")
    with pytest.raises(ffe.InputError, match="name=id"):
        ffe.evaluate_quality(pairs, SET, quality=backwards)
    np.savez(tmp_path / "q.npz", img_list=NAMES[::-1], quality=QUALITY[::-1])
    assert ffe.evaluate_quality(pairs, SET, quality=tmp_path / "q.npz").metrics["pauc"] == pytest.approx(AREA)
    rows = map("{:.9f},1,{}".format, 1 - SCORES[SAME], LOWER[SAME])
    distances = write(tmp_path / "d.csv", rows, "distance,label,quality\n")
    with pytest.raises(ffe.InputError, match="use distance=True"):
        ffe.evaluate_quality(distances)
    assert ffe.evaluate_quality(distances, distance=True).metrics["pauc"] == pytest.approx(AREA)


def test_a_starting_error_that_cannot_be_had(pairs):
    assert "not 5 %" in ffe.evaluate_quality(np.ceil(SCORES * 2).clip(1), labels=SAME, quality=LOWER).notes[0]
    faces = SET | {"embs": VECTORS * (np.arange(120) % 5 > 0)[:, None]}
    with pytest.raises(ffe.InputError, match="lack a face"):
        ffe.evaluate_quality(pairs, faces, quality=QUALITY, missing="reject")
