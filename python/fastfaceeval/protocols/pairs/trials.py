"""The listed pairs of one evaluation, with their folds and groups."""

import operator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...arrays import NumpyArray
from ...catalogue import BENCHMARKS, Benchmark, benchmark_called
from ...engine.cross_validation import choose_folds
from ...engine.families.groups import read_groups
from ...engine.run import Run
from ...errors import InputError, spell
from ...io.names import path_of
from ...io.pair_lists import PairList
from ...io.pair_protocols import read_protocol
from ...metrics.folds import Folds

if TYPE_CHECKING:
    from ...io.attributes import Attribute
    from ...io.groups import GroupList, Groups


class Trials(NamedTuple):
    """`genuine`, `tested` and `folds` cover the pairs of any list that fixes the threshold, and then the `pairs`."""

    pairs: PairList
    genuine: NumpyArray
    tested: NumpyArray
    folds: Folds
    groups: "Groups | None"  # of each image of the pairs
    bins: "Groups | None"  # likewise

    def keeping(self, kept: NumpyArray) -> "Trials":
        own = kept[self.tested]
        groups, bins = (one and one.take(np.repeat(own, 2)) for one in (self.groups, self.bins))
        folds = self.folds.keeping(kept)
        return Trials(self.pairs.take(own), self.genuine[kept], self.tested[kept], folds, groups, bins)


def read_lists(run: Run, folds: int | str | None) -> list[PairList]:
    """Returns the list to test, after the list that fixes its threshold if there is one."""
    pairs = read_protocol(run.input("pairs"))
    train = run.optional_input("train")
    if pairs.held_out and train is None and folds is None:
        path = Path(pairs.source)
        partner = path.with_name(path.name.replace("Test", "Train"))
        if partner == path or not partner.exists():
            raise InputError(
                f"{path}: it has no folds. Name the list that fixes the threshold with {spell('train', ...)}, "
                f"or use {spell('folds', ...)}"
            )
        train = run.inputs.add("train", partner)
    return [pairs] if train is None else [read_protocol(train), pairs]


def trials_of(run: Run, lists: list[PairList], wanted_folds: int | str | None, by: "Attribute | None") -> Trials:
    pairs = lists[-1]
    genuine = np.concatenate([one.genuine for one in lists])
    tested = np.arange(len(genuine)) >= len(genuine) - len(pairs.genuine)
    if len(lists) == 1:
        folds = choose_folds(genuine, wanted_folds, pairs.folds, pairs.fold_count)
    else:
        folds = Folds([np.flatnonzero(tested)])
    groups = read_groups(run)
    bins = by.take(_members(by.listed, pairs).members).binned(run.settings["bins"]) if by else None
    return Trials(pairs, genuine, tested, folds, _members(groups, pairs) if groups else None, bins)


def _members(listed: "GroupList", pairs: PairList) -> "Groups":
    from ...io.pair_subjects import subjects_of

    return listed.of(2 * len(pairs.genuine), pairs.images, subjects_of(pairs))


def _benchmark_of(pairs: PairList) -> Benchmark | None:
    """A list is known by its content, since anyone's may be called pairs.txt. A set of crops has only its name."""
    if pairs.images is None:
        return benchmark_called(Path(pairs.source).stem.removesuffix("_list"), "pairs")
    first = f"/{path_of(pairs.images[0])}"
    alike = (one for one in BENCHMARKS if one.first_image and first.endswith(f"/{one.first_image}"))
    by_format = benchmark_called(pairs.format, "pairs") if pairs.format.startswith("CFP") else None
    return next((one for one in alike if one.pairs == len(pairs.genuine)), by_format)


def record_list(run: Run, pairs: PairList) -> None:
    run.settings["dataset"] = pairs.format if pairs.format.startswith("CFP") else Path(pairs.source).stem
    run.settings["format"] = pairs.format
    run.note(*pairs.notes)
    if benchmark := _benchmark_of(pairs):
        run.settings.update(benchmark=benchmark.name, title=benchmark.title)
        run.note(*benchmark.size_notes(len(pairs.genuine)))
    # A list says which pairs count, so those of an image and itself are kept.
    names = pairs.images or []
    if count := sum(map(operator.eq, names[::2], names[1::2])):
        run.note(f"The list pairs an image with itself {count:,} times, which flatters a model.")
