"""The bootstrap against plain oracles, and its coverage by simulation."""

import pickle

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score, roc_curve

import fastfaceeval as ffe
from fastfaceeval import _core
from fastfaceeval.context import Context
from fastfaceeval.engine.declaration import headline
from fastfaceeval.metrics import bootstrap, trials
from fastfaceeval.metrics.trials import Scored
from fastfaceeval.protocols.ijb.analysis import subjects_of_templates
from populations import coverage


def weights(units, draws=1000):
    """Draws x units."""
    places, out = np.arange(len(units), dtype=np.int32), np.empty((draws, len(units)))
    ids = np.asarray(units, np.int64)
    _core.resampled_sums(Context(2), ids, ids, places, np.ones(len(units), np.float32), False, 0, out)
    return out


def test_weights_are_independent_poisson_counts_and_never_change(instruction_set):
    drawn = weights(np.arange(400))
    assert np.bincount(drawn.astype(int).ravel())[:4] / drawn.size == pytest.approx(
        [0.368, 0.368, 0.184, 0.061], abs=0.003
    )
    for correlations in (np.corrcoef(drawn), np.corrcoef(drawn.T)):
        assert np.abs(np.triu(correlations, 1)).max() < 0.3
    # Saved results are paired through these numbers.
    assert weights([7, -3], 20).T.astype(int).tolist() == [
        [1, 1, 0, 0, 2, 0, 3, 1, 1, 0, 0, 2, 4, 1, 1, 2, 0, 0, 2, 0],
        [2, 0, 1, 0, 1, 1, 1, 1, 0, 0, 1, 1, 1, 1, 0, 3, 3, 0, 1, 0],
    ]


@pytest.mark.parametrize("interaction", [False, True])
def test_sums_of_long_runs_of_trials(instruction_set, interaction):
    rng = np.random.default_rng(0)
    first, second = rng.integers(9, size=(2, 40_000))
    bins, amounts = np.arange(40_000, dtype=np.int32) // 30_000, np.repeat(np.float32([1, 7, 0.5]), [35_000, 4999, 1])
    found = np.empty((100, 2))
    _core.resampled_sums(Context(2), first, second, bins, amounts, interaction, 128, found)
    drawn = weights(np.arange(9))[128:228] - interaction
    each = interaction + drawn[:, first] * np.where(first == second, 1 - interaction, drawn[:, second])
    np.testing.assert_array_equal(found, (each * amounts) @ np.eye(2)[bins])


def test_pairs_of_a_few_people_are_condensed_without_a_change(monkeypatch):
    rng = np.random.default_rng(0)
    genuine = Scored.each(rng.normal(2, 1, 5000).round(1), np.arange(5000) // 700 - 2)
    impostor = Scored.each(rng.normal(0, 1, 2000).round(1), *rng.integers(8, size=(2, 2000)))
    expected = trials.curve_draws(Context(1), genuine, impostor, {"tar": 0.02}, 1.0)
    shares = genuine.shares_from(np.arange(4.0))
    monkeypatch.setattr(trials, "PIECE", 1500)
    assert len(genuine.condensed(np.arange(4.0)).scores) < 100
    np.testing.assert_equal(trials.curve_draws(Context(1), genuine, impostor, {"tar": 0.02}, 1.0), expected)
    np.testing.assert_equal(genuine.shares_from(np.arange(4.0)), shares)


@pytest.mark.parametrize("digits", [0, 9])
def test_draws_equal_a_weighted_curve(digits):
    rng = np.random.default_rng(0)
    owners, (left, right) = rng.integers(50, size=300), rng.integers(50, size=(2, 2000))
    genuine, impostor = rng.normal(2, 1, 300).round(digits), rng.normal(0, 1, 2000).round(digits)
    found = [
        trials.curve_draws(
            Context(count), Scored.each(genuine, owners), Scored.each(impostor, left, right), {"tar": 0.02}, 1.0
        )
        for count in (1, 3)
    ]
    np.testing.assert_array_equal(found[0]["tar"], found[1]["tar"])
    labels, scores = np.repeat([1, 0], [300, 2000]), np.concatenate([genuine, impostor])

    def figures(w):
        others = np.where(left == right, w[left], w[left] * w[right])
        far, tar, _ = roc_curve(
            labels, scores, sample_weight=(both := np.concatenate([w[owners], others])), drop_intermediate=False
        )
        return np.array(
            [
                tar[far <= 0.02].max(),
                roc_auc_score(labels, scores, sample_weight=both),
                np.average(impostor >= 1, weights=others),
            ]
        )

    for draw, w in list(enumerate(weights(np.arange(50))))[::111]:
        assert [found[0][name][0, draw] for name in ("tar", "auc", "far")] == pytest.approx(
            figures(w) - figures(np.ones(50)), abs=1e-6
        )


@pytest.mark.parametrize("tied", [False, True])
def test_thinning_keeps_the_tail_and_the_shape(monkeypatch, tied):
    monkeypatch.setattr(trials, "STRATUM", 5000)
    scores = np.random.default_rng(0).standard_normal(1_000_000).round(1 if tied else 9)
    wanted = np.arange(len(scores)) % 7 > 0
    places, amounts = trials.thinned(scores, wanted)
    assert len(places) < 30_000
    assert wanted[places].all()
    cuts = np.array([-1, 0, 1, 2, 3, 4.0])
    exact = (scores[wanted, None] >= cuts).sum(axis=0)
    estimated = amounts @ (scores[places, None] >= cuts)
    assert estimated == pytest.approx(exact, rel=0.05)
    assert estimated[-2:].tolist() == exact[-2:].tolist()


@pytest.mark.parametrize(
    ("people", "genuine", "impostor", "known"),
    [(150, 900, 3000, True), (2000, 600, 1500, True), (10**5, 400, 1500, False)],
)
def test_intervals_cover_about_95_percent(people, genuine, impostor, known):
    assert 0.91 <= np.mean([*coverage(people, genuine, impostor, 0.02, known, runs=120).values()]) <= 0.985


def test_known_subjects_widen_the_interval(tmp_path):
    rng = np.random.default_rng(0)
    people = np.arange(3000) % 60
    scores = np.concatenate([rng.normal(2, 2, 60)[people], rng.normal(0, 1, 3000)])
    rows = [
        f"p{a},p{b},{int(a == b)},{score}\n"
        for a, b, score in zip(np.tile(people, 2), np.append(people, (people + 7) % 60), scores, strict=True)
    ]
    widths = {}
    for head in ("subject_a,subject_b", "image_a,image_b"):
        (tmp_path / "s.csv").write_text(f"{head},label,score\n" + "".join(rows))
        result = ffe.evaluate_scores(tmp_path / "s.csv", analyse=True)
        widths[result.interval_method.split()[0]] = np.ptp(result.intervals["auc"])
        assert result.worst["impostor"][0]["line"] == 3002 + scores[3000:].argmax()
        assert result.worst["genuine"][0]["first"] == f"p{scores[:60].argmin()}"
        assert "tar_at_far_1e-4" not in result.intervals
    assert widths["bootstrap"] > 4 * widths["binomial"]


def test_a_flawless_result_still_has_a_width():
    result = ffe.evaluate_scores(genuine=np.arange(100) + 200.0, impostor=np.arange(100.0), far=[0.1], analyse=True)
    assert result.intervals["tar_at_far_1e-1"] == pytest.approx((0.963, 1), abs=1e-3)
    assert result.intervals["eer"] == pytest.approx((0, 0.037), abs=1e-3)


def test_genuine_pairs_link_templates_into_subjects():
    found = subjects_of_templates(np.arange(10, 18), np.array([6, 4, 2, 5, 1]), np.array([4, 2, 0, 3, 5]))
    assert found.tolist() == [10, 11, 10, 11, 10, 11, 10, 17]


def covers_its_figures(result):
    assert {name for name in headline(result) if result.resolves(name)} <= set(result.intervals)
    assert all(map(result.resolves, result.intervals))
    assert all(
        0 <= low <= result.metrics[name] <= high <= 1 and low < high for name, (low, high) in result.intervals.items()
    )
    return result


def test_ijb_from_embeddings_or_scores_meets_the_same_draws(release):
    result = covers_its_figures(ffe.evaluate_ijb(*release, task="both", analyse=True))
    assert result.metrics.items() >= ffe.evaluate_ijb(*release, task="both").metrics.items()
    again = ffe.evaluate_ijb(release[0], scores=result.scores, analyse=True)
    np.testing.assert_array_equal(again.draws["auc"], result.draws["auc"])
    assert again.worst == result.worst


def labelled(people=80, each=5):
    rng, labels = np.random.default_rng(0), np.arange(people * each) // each
    return rng.standard_normal((people, 16))[labels] + 0.6 * rng.standard_normal((people * each, 16)), labels


@pytest.mark.parametrize("people", [20, 80])
def test_all_pairs_agrees_with_the_list_of_its_pairs(people):
    vectors, labels = labelled(people)
    result = covers_its_figures(ffe.evaluate_all_pairs(vectors, labels, [1e-3, 1e-2], analyse=True))
    left, right = np.triu_indices(len(labels), 1)
    scores, same = ffe.pair_scores(vectors, left, right), labels[left] == labels[right]
    sides = (Scored.each(scores[kind], labels[left][kind], labels[right][kind]) for kind in (same, ~same))
    draws = trials.curve_draws(Context(1), *sides, {"tar": 1e-2})["tar"]
    assert bootstrap.margins(result.draws["tar_at_far_1e-2"]) == pytest.approx(bootstrap.margins(draws), abs=0.003)
    sharded = ffe.evaluate_all_pairs(vectors, labels, [1e-3, 1e-2], analyse=True, shard=ffe.Shard(None, 3))
    assert (sharded.intervals, sharded.worst) == (result.intervals, result.worst)


def test_angles_and_suspect_labels():
    vectors, labels = labelled()
    vectors[7] = vectors[300]
    result = ffe.evaluate_all_pairs(vectors, labels, analyse=True)
    assert result.worst["impostor"][0] == {"first": 7, "second": 300, "score": pytest.approx(1), "suspect_label": True}
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    centres = unit.reshape(80, 5, -1).sum(axis=1)
    centres /= np.linalg.norm(centres, axis=1, keepdims=True)
    cosines = (unit * centres[labels]).sum(axis=1), (centres @ centres.T - 2 * np.eye(80)).max(axis=1)
    assert result.curves["identity_angles"]["mean"] == pytest.approx(
        [np.degrees(np.arccos(one)).mean() for one in cosines], abs=1e-3
    )


def test_identification():
    vectors, labels = labelled()
    sets = {
        "probes": vectors[1::5],
        "gallery": vectors[:300:5],
        "probe_labels": labels[1::5],
        "gallery_labels": labels[:300:5],
        "copies": "keep",
    }
    result = covers_its_figures(ffe.evaluate_identification(**sets, distractors=vectors[6:7], analyse=True))
    assert result.worst["impostor"][0] == {"first": "row 1", "second": "row 0", "score": pytest.approx(1)}
    sharded = ffe.evaluate_identification(**sets, distractors=vectors[6:7], analyse=True, shard=ffe.Shard(None, 3))
    assert (sharded.intervals, sharded.worst) == (result.intervals, result.worst)


def test_ap_draws_equal_the_ap_of_resampled_images(scenes, truth):
    result = covers_its_figures(ffe.evaluate_wider(scenes.predictions, truth, rule="exact", analyse=True))
    matches, faces = (
        result.matches,
        np.add.reduceat(np.append(truth.counted(2), False), truth.offsets[:-1]) * (np.diff(truth.offsets) > 0),
    )
    order = np.argsort(-matches.score, kind="stable")
    outcome, w = matches.outcome()[order], weights(np.arange(len(truth.names)))[3]
    last_of_ties = np.diff(matches.score[order], append=-1) != 0
    true, accepted = (np.cumsum(w[matches.image[order]] * kind)[last_of_ties] for kind in (outcome == 1, outcome >= 0))
    ap = np.diff(true, prepend=0) @ np.maximum.accumulate((true / np.maximum(accepted, 1))[::-1])[::-1] / (w @ faces)
    assert result.draws["ap_hard"][0, 3] == pytest.approx(ap - result.metrics["ap_hard"], abs=1e-6)


def test_pairs_that_share_an_image_are_drawn_together(tmp_path):
    rng = np.random.default_rng(0)
    embs = np.eye(20).repeat(8, axis=0) + rng.standard_normal((160, 20)) * np.repeat([0.05, 1], 80)[:, None]
    rows = [
        (a, other) for a in range(160) for b in range(a + 1, a // 8 * 8 + 8) for other in (b, (b + 8 * a + 8) % 160)
    ]
    rows = [(a, b) for a, b in rows if a != b]
    same = [a // 8 == b // 8 for a, b in rows]
    (path := tmp_path / "set.bin").write_bytes(pickle.dumps(([b"image %d" % row for row in np.ravel(rows)], same)))
    widths = [
        np.ptp(ffe.evaluate_pairs(protocol, embs[np.ravel(rows)], analyse=True).intervals["auc"])
        for protocol in (path, same)
    ]
    assert widths[0] > 3 * widths[1]
