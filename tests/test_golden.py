"""What 0.1.0 gave. The store is never written again: each intended difference is listed here instead."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import fastfaceeval as ffe
import released

GOLDEN = Path(__file__).with_name("stored") / "golden"
OUTPUTS = json.loads((GOLDEN / "outputs.json").read_text())

# Patterns for "run: path" and for entries of the interface. CHANGELOG.md explains each change.
ADDED = [
    r"ffe\.\w+\((columns|missing|metric|copies|exclude|by|bins|fpir|no_face|boxes|analyse|save_\w+|sheet|baselines|name)\)",
    r"ffe\.(Recogniser|Detector)\((weights_key|trust_remote_code|takes_photos|template|dtype|winograd)\)",
    r"\w+ --(weights-key|trust-remote-code|takes-photos|template|dtype|no-winograd)",
    r"ffe\.Validator\((data|all_metrics)\)",
    r"\w+ --(columns|missing|metric|copies|exclude|by|bins|details|fpir|no-face)",
    r"ffe\.Result\((short_thresholds|baselines|arrays|model_facts)\)",
    r"(?!compare)[\w ]+: (\d/)?settings/\w+",  # every option is recorded
    r"(ijb|megaface)[\w ]*: (\d/)?inputs/(root|lists)",
    r".+: (\d/)?model_facts(/\w+)?",
    r"pairs bin: draws/by_pair/.+",
    r"(allpairs|identify).*: data/((against|gallery)_images|own_(probes|distractors))",
    r".+: (\d/)?((metrics|intervals)/(tar_over_people|(high_)?held_out_far).*|counts/people_with_genuine_pairs)",
    r".+: (\d/)?intervals/(threshold_at_far|far_group|frr_group)_.+",
    r"wider.*: counts/images_without_detections",
    r"ffe\.evaluate_wider\(max_detections\)|wider --max-detections",
]
CHANGED = [
    r"ffe\.(Validator|evaluate_pairs)\(rule\)|pairs --rule",
    r"ffe\.Validator\(options\)",  # it only follows more keywords
    r"ffe\.evaluate_wider\(boxes\)|wider --(boxes|rule)",
    r"pairs bin: (interval_method|data/units_of_pairs|intervals/.+)",
]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("golden")
    released.write_inputs(folder)
    return folder


def alike(old, new):
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(alike, old, new))
    return new == (pytest.approx(old, rel=1e-5, abs=1e-6) if isinstance(old, float) else old)


def unintended(old, new, prefix=""):
    def differs(key):
        if key not in old:
            return not any(re.fullmatch(pattern, prefix + key) for pattern in ADDED)
        same = key in new and alike(old[key], new[key])
        return not same and not any(re.fullmatch(pattern, prefix + key) for pattern in CHANGED)

    return {key: (old.get(key, "absent"), new.get(key, "absent")) for key in old | new if differs(key)}


@pytest.mark.parametrize("name", released.RUNS)
def test_figures_and_keys(inputs, monkeypatch, name):
    monkeypatch.chdir(inputs)
    assert unintended(OUTPUTS[name], released.flattened(released.run(released.RUNS[name])), f"{name}: ") == {}


def test_signatures_and_options():
    """A wholly new function or command breaks nothing."""

    def owner(key):
        return re.split(r"[ (]", key)[0]

    old = json.loads((GOLDEN / "interface.json").read_text())
    owners = set(map(owner, old))
    assert unintended(old, {key: value for key, value in released.interface().items() if owner(key) in owners}) == {}


@pytest.mark.parametrize("name", ["allpairs", "identify", "megaface"])
def test_parts_merge(name):
    merged = released.flattened(released.run(f"merge {GOLDEN}/parts-{name}"))
    assert unintended(OUTPUTS[name], merged | {"settings/shards": 1}, f"{name}: ") == {}


def test_parts_of_embeddings_merge(inputs):
    merged = ffe.merge_parts(GOLDEN / "parts-embed").embeddings
    fresh = ffe.embed(inputs / "photos", inputs / "model.onnx").embeddings
    assert merged["names"].tolist() == fresh["names"].tolist()
    np.testing.assert_allclose(merged["embs_f"], fresh["embs_f"], atol=1e-5)


@pytest.mark.parametrize("name", ["allpairs", "identify"])  # MegaFace's parts depend on their files' times
def test_a_run_goes_on_from_its_parts(inputs, monkeypatch, tmp_path, name):
    monkeypatch.chdir(inputs)
    shutil.copy(min((GOLDEN / f"parts-{name}").iterdir()), tmp_path)
    resumed = released.flattened(released.run(f"{released.SHARDED[name]} --shard all/2 --parts {tmp_path}"))
    assert unintended(OUTPUTS[name], resumed | {"settings/shards": 1}, f"{name}: ") == {}


def test_results_that_were_drawn_pair_by_pair_still_compare(inputs, monkeypatch):
    monkeypatch.chdir(inputs)
    fresh = ffe.Result.from_dict(released.run(released.RUNS["pairs bin"]))
    (compared,) = ffe.compare([GOLDEN / "bin-result.json", fresh])
    assert compared.metrics["accuracy_difference_low"] < 0 < compared.metrics["accuracy_difference_high"]
    assert "pair by pair" in compared.notes[-1]
