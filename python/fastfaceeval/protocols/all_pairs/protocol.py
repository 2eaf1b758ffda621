"""The declaration of verification over every pair of one labelled set, or of two sets."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...context import Context
from ...engine.copies import WithCopies, repeated_rows, self_pairs
from ...engine.embeddings import WithEmbeddings
from ...engine.exclusions import WithExclusions
from ...engine.families import verification
from ...engine.families.breakdown import WithBreakdown
from ...engine.families.groups import WithGroups, read_groups
from ...engine.families.verdict import leading_far
from ...engine.functions import function_of
from ...engine.labelled import Faces, OpenSets, open_sets
from ...engine.options import Data, Options, Rates, option
from ...engine.parts import Arrays, Job
from ...engine.protocol import CommandValues, Protocol
from ...engine.run import Run
from ...engine.sharded import Sharded, Work
from ...errors import InputError, spell
from ...io.groups import GroupList
from ...metrics.genuine import GenuinePairs
from ...metrics.rates import checked_rates
from ...metrics.similarity import failed_score
from .figures import AllPairsFigures
from .merging import finish, shrink
from .search import Search, impostor_ranks
from .sets import LabelledSets, groups_of

if TYPE_CHECKING:
    from ...io.attributes import Attribute

FARS = (1e-6, 1e-5, 1e-4)
SMALL_SET = 100_000_000  # pairs; up to here the whole curve is counted unasked
MOST_KEPT_BY_SHARDS = 1 << 27
MOST_WORST = 1_000_000


class _ImagesFlag(Options):
    """In Python, the images take the place of the embeddings."""

    images: Path | None = option(
        "The model's images, with a folder for each person or with labels.", default=None, role="input", metavar="DIR"
    )


class AllPairs(
    AllPairsFigures, WithBreakdown, WithGroups, WithCopies, WithExclusions, WithEmbeddings, Sharded, name="all_pairs"
):
    """The exact TAR, threshold and errors at each FAR, over every pair of a labelled set. docs/search.md has more.

    Rows with equal labels show one person.
    """

    example = "--embeddings faces.npz --far 1e-6 1e-8"
    command_options = _ImagesFlag

    embeddings: Data = option(
        "Embeddings with labels, or with names inside a folder for each person. In Python, with a model, its images.",
        role="input",
        kw_only=False,
        required=False,
    )
    labels: Data | None = option(
        "A label for each row, or lines of a name and a label.", default=None, role="input", kw_only=False
    )
    far: Rates = option(verification.FAR_HELP, default=FARS, kw_only=False)
    against: Data | None = option(
        "Compare every row with every row of this second set, instead of within the first.", default=None, role="input"
    )
    against_labels: Data | None = option("The second set's labels.", default=None, role="input", needs="against")
    threshold: float | None = option(verification.THRESHOLD_HELP, default=None, metavar="SCORE")
    worst: int = option("List this many of the highest impostor pairs, and of the lowest genuine pairs.", default=20)
    curve: bool | None = option(
        "Count the whole curve, AUC and EER, in a slower pass; by default up to 100 million pairs.", default=None
    )

    def check(self) -> None:
        self.refuse_far_without_groups()
        if self.groups is not None and self.by is not None:
            raise InputError(f"all pairs are counted by {spell('groups')} or by {spell('by')}, so give one of them")
        if max(checked_rates(self.far, "far"), default=1) == 1:
            raise InputError(f"{spell('far')} must list at least one rate, each below 1")
        if not 0 <= self.worst <= MOST_WORST:
            raise InputError(f"{spell('worst')} must be from 0 to {MOST_WORST:,}")
        if self.threshold is not None and not math.isfinite(self.threshold):
            raise InputError("the threshold must be finite")

    def input_name(self, option_name: str) -> str:
        return "images" if option_name == "embeddings" and self.model is not None else super().input_name(option_name)

    def prepare(self, run: Run) -> Work:
        by = self.read_attribute(run)
        opened = self._open(run, by.listed if by else read_groups(run))
        sizes = [source.rows for source in opened.sources]
        dim = opened.sources[0].plain.dim
        views = [source.plain for source in opened.sources]
        context = run.choose_device(views, products=_pairs(sizes) * dim, values=sum(sizes) * dim)
        sets = opened.faces(context)
        if by:
            run.settings["groups"], sets = self._in_bins(by, sets)
        elif opened.groups:
            run.settings["groups"] = opened.groups.groups.names
        sets, mated, left_out = self._without_copies(context, sets)
        run.counts |= _count_pairs(sets, mated, left_out.get("self_pairs", 0)) | left_out | opened.counts
        pairs = run.counts["genuine"] + run.counts["impostor"]
        self._settle(run, opened, pairs)
        people, images = opened.listing(0, sets[0])
        against_people, against_images = opened.listing(1, sets[1]) if len(sets) > 1 else (np.zeros(0), None)
        run.fingerprint(people=people, images=images, against=against_people, against_images=against_images)

        failed = failed_score([one.vectors for one in sets], self.metric == "euclidean", self.threshold)
        labelled = LabelledSets(sets, len(run.settings.get("groups", ())), failed)
        analysis = self.analysis_to_prepare(run, pairs)
        search = Search(context.during("Comparing all pairs"), labelled, mated, run.settings, run.counts, analysis)
        contents = [one.vectors.values for one in sets]
        contents += [one.people for one in sets]
        contents += [one.groups for one in sets if opened.groups]
        contents += [one.names or [] for one in sets]
        contents += [one.slots for one in sets if one.failures]
        return Work(search.compute, contents, pairs, contents_are_whole=True)

    def _in_bins(self, by: "Attribute", sets: list[Faces]) -> tuple[list[str], list[Faces]]:
        """Returns the bins' names, and the sets with their bins as groups."""
        bins = by.take(np.concatenate([groups_of(one) for one in sets])).binned(self.bins)
        members = np.split(bins.members, [sets[0].rows])
        return bins.names, [replace(one, groups=own) for one, own in zip(sets, members, strict=False)]

    def _open(self, run: Run, groups: GroupList | None) -> OpenSets:
        given = [run.input(self.input_name("embeddings"))]
        labels = [run.optional_input("labels")]
        if self.against is not None:
            given.append(run.input("against"))
            labels.append(run.optional_input("against_labels"))
        run.settings["dataset"] = given[0].path.stem if given[0].is_file else "all pairs"
        return open_sets(self.sources(run), given, labels, groups, needs_every_label=True)

    def _without_copies(self, context: Context, sets: list[Faces]) -> tuple[list[Faces], GenuinePairs, dict[str, int]]:
        """Returns the sets, their genuine pairs, and the counts of what was left out."""
        left_out = {"unlabelled_rows": sum(int(np.count_nonzero(one.people < 0)) for one in sets)}
        sets = [one.without(one.people < 0) for one in sets]
        repeats = [repeated_rows(one, self.copies, meets_itself=len(sets) == 1) for one in sets]
        left_out["repeated_rows"] = int(sum(map(np.count_nonzero, repeats)))
        sets = [one.without(rows) for one, rows in zip(sets, repeats, strict=True)]
        if len(sets) == 1:
            mated = GenuinePairs.within(context, sets[0].people)
        else:
            rows, columns = self_pairs(context, sets[0], sets[1], self.copies)
            mated = GenuinePairs.between(sets[0].people, sets[1].people).without(rows, columns)
            left_out["self_pairs"] = len(rows)
        return sets, mated, {name: count for name, count in left_out.items() if count}

    def _settle(self, run: Run, opened: OpenSets, pairs: int) -> None:
        impostors = run.counts["impostor"]
        fars = run.settings["far"]
        if opened.groups:
            group_far = self.shared_far(self.threshold is not None, impostors)
            if self.by is not None:
                run.settings["groups_are_bins"] = True
                group_far = group_far and leading_far(fars, impostors)
            run.settings["group_far"] = group_far
            if group_far is not None:
                fars = list(dict.fromkeys([*fars, group_far]))
        if self.shard and self.shard.total > 1 and max(impostor_ranks(fars, impostors)) >= MOST_KEPT_BY_SHARDS:
            raise InputError(
                f"a sharded run allows at most {MOST_KEPT_BY_SHARDS:,} false accepts, "
                f"so FAR up to {MOST_KEPT_BY_SHARDS / impostors:.1e}"
            )
        run.settings.update(
            flip=opened.sources[0].mirrored is not None,
            far=fars,
            threshold=None if self.threshold is None else float(self.threshold),
            worst=int(self.worst),
            curve=pairs <= SMALL_SET if self.curve is None else self.curve,
        )

    @classmethod
    def shrink(cls, job: Job, parts: list[Arrays]) -> None:
        shrink(job, parts)

    @classmethod
    def finish(cls, run: Run, parts: list[Arrays]) -> None:
        finish(run, parts)

    @classmethod
    def from_command(cls, given: CommandValues, report_folder: Path | None) -> Sequence[Protocol]:
        images = given.pop("images")
        needed, other = (given["embeddings"], images) if given["model"] is None else (images, given["embeddings"])
        if needed is None or other is not None:
            raise InputError("give either --embeddings, or --model and --images")
        return [cls(**given | {"embeddings": needed})]


def _pairs(sizes: list[int]) -> int:
    return sizes[0] * sizes[1] if len(sizes) == 2 else sizes[0] * (sizes[0] - 1) // 2


def _count_pairs(sets: list[Faces], mated: GenuinePairs, left_out: int) -> dict[str, int]:
    sizes = [one.rows for one in sets]
    genuine = int(mated.counts.sum())
    impostor = _pairs(sizes) - left_out - genuine
    if genuine == 0 or impostor == 0:
        cause = ", once each image's pair with itself is left out" if left_out else ""
        raise InputError(f"the labels give {genuine} genuine and {impostor} impostor pairs{cause}; both are needed")
    return {"genuine": genuine, "impostor": impostor, "images": sum(sizes)}


evaluate_all_pairs = function_of(AllPairs, "evaluate_all_pairs")
