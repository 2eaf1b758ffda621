"""What reports call results and figures."""

import re

from ..result import Result
from .tables import printable

UNRESOLVED_NOTE = "* Too few impostors to resolve this rate: it allows no false accept at all."
_TITLES = {"accuracy": "Accuracy", "accuracy_at_threshold": "Accuracy at the threshold", "map": "mAP"}
_TITLES |= {"far": "FAR at the threshold", "frr": "FRR at the threshold", "ap": "AP", "auc": "AUC", "eer": "EER"}


def title(result: Result, metric: str) -> str:
    """With a star if the data cannot resolve it."""
    name = metric.removeprefix("published_")
    words = _TITLES.get(name) or re.sub(
        r"\b(tar|far|tpir|fpir|ap)\b", lambda word: word[0].upper(), name.replace("_", " ")
    )
    words = words if words == "mAP" else words[0].upper() + words[1:]
    return words + "*" * (not result.resolves(metric)) + ", published rule" * (name != metric)


def label(result: Result) -> str:
    """A short name that tells a result from the others of its run."""
    dataset = printable(str(result.settings.get("dataset", result.protocol)))
    if "compared_as" in result.settings:
        return printable(result.settings["compared_as"])
    if "name" in result.settings:
        return f"{dataset}, {printable(result.settings['name'])}"
    return f"{dataset}, {pooling_options(result)}" if "flip" in result.settings else dataset


def pooling_options(result: Result) -> str:
    words = {
        "flip": ("no flip", "flip concatenated" if result.settings.get("fusion") == "concat" else "flip summed"),
        "normalize": ("length kept", "normalized"),
    }
    words["detector_score"] = ("no detector score", "detector score")
    return ", ".join(pair[result.settings[key]] for key, pair in words.items() if key in result.settings)
