"""BLUFR's list of images, and its trials."""

from typing import NamedTuple

import numpy as np

from ...arrays import NumpyArray
from ...io.files import PathLike
from ...io.mat_files import read_variables, reading

_INDICES = ("testIndex", "galIndex", "probIndex")


class Trial(NamedTuple):
    """Each has rows of the list of images."""

    test: NumpyArray
    gallery: NumpyArray
    probes: NumpyArray

    def keeping(self, kept: NumpyArray) -> "Trial":
        return Trial(*(rows[kept[rows]] for rows in self))


class Config(NamedTuple):
    images: list[str]
    people: NumpyArray
    trials: list[Trial]


def read_config(path: PathLike) -> Config:
    names, labels, *indices = read_variables(path, "imageList", "labels", *_INDICES)
    with reading(path, "BLUFR's blufr_lfw_config.mat"):
        images = [str(name.item()) for name in names.ravel()]
        people = np.unique(labels.ravel(), return_inverse=True)[1].astype(np.int32)
        cells = zip(*(one.ravel() for one in indices), strict=True)
        trials = [Trial(*(rows.ravel().astype(np.int64) - 1 for rows in cell)) for cell in cells]
        if len(people) != len(images) or len(set(images)) < len(images) or len(trials) < 2:
            raise ValueError("it needs distinct images, a label for each, and several trials")
        for trial in trials:
            if any(rows.min() < 0 or rows.max() >= len(images) or len(np.unique(rows)) < len(rows) for rows in trial):
                raise ValueError("a trial repeats an image, or has one that is not listed")
            if len(np.unique(people[trial.gallery])) < len(trial.gallery):
                raise ValueError("a gallery has two images of one person")
    return Config(images, people, trials)
