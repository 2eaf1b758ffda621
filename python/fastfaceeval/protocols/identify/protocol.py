"""The declaration of 1:N search of labelled probes in a labelled gallery, with or without distractors."""

from dataclasses import replace

import numpy as np

from ...arrays import NumpyArray, to_numpy
from ...context import Context
from ...engine.copies import WithCopies, copies_among, repeated_rows, self_pairs
from ...engine.embeddings import WithEmbeddings
from ...engine.equal_rows import FEWEST_TELLING_DIMENSIONS
from ...engine.exclusions import WithExclusions
from ...engine.families import ranks
from ...engine.fingerprints import OWN
from ...engine.functions import function_of
from ...engine.labelled import Faces, OpenSets, open_sets
from ...engine.options import Data, Rates, option
from ...engine.parts import Arrays
from ...engine.run import Analysis, Run
from ...engine.sharded import Sharded, Work
from ...errors import InputError
from ...metrics.genuine import GenuinePairs
from .figures import SearchFigures
from .merging import finish
from .search import Search

RANK_BY = ("identity", "image")
_PAIRS_FOR_A_PROBE = 10  # that take as long to resample


class Identify(SearchFigures, WithCopies, WithExclusions, WithEmbeddings, Sharded, name="identify"):
    """Ranks, mAP and, if some probes have no mate, TPIR. docs/search.md has the rules.

    Each set is embeddings; or, with a model, images.
    """

    example = "--probes probes.npz --gallery gallery.npz --distractors others.npy"

    probes: Data = option(
        "What is searched for: labelled, or with a folder for each person.", role="input", kw_only=False
    )
    gallery: Data = option("What is searched in, labelled in the same way.", role="input", kw_only=False)
    distractors: Data | None = option("More gallery rows, which show none of the probes.", default=None, role="input")
    probe_labels: Data | None = option(
        "The probes' labels, or TinyFace's probe_img_ID_pairs.mat.", default=None, role="input"
    )
    gallery_labels: Data | None = option(
        "The gallery's labels, or TinyFace's gallery_match_img_ID_pairs.mat.", default=None, role="input"
    )
    rank_by: str | None = option(
        "What a rank counts; by default identity, but image for TinyFace.", default=None, choices=RANK_BY
    )
    fpir: Rates = option(ranks.FPIR_HELP, default=ranks.FPIRS)

    def prepare(self, run: Run) -> Work:
        given = list(filter(None, map(run.optional_input, ("probes", "gallery", "distractors"))))
        labels = run.optional_input("probe_labels"), run.optional_input("gallery_labels")
        opened = open_sets(self.sources(run), given, labels)
        is_tinyface = opened.identities[1].from_tinyface
        self._settle(run, opened, is_tinyface)
        asked, *searched = (source.rows for source in opened.sources)
        dim = opened.sources[0].plain.dim
        views = [source.plain for source in opened.sources]
        context = run.choose_device(views, products=asked * sum(searched) * dim, values=(asked + sum(searched)) * dim)
        # A published benchmark is run as it is, with any duplicates that it has.
        copies = self.copies or ("keep" if is_tinyface else None)
        sets, own_images, left_out = _without_copies(context, opened.faces(context), copies)
        run.counts |= {one.option: faces.rows for one, faces in zip(given, sets, strict=True)}
        run.counts["mated_probes"] = _count_mated(sets[0], sets[1], own_images[0])
        run.counts["identities"] = len(np.unique(sets[1].people))
        run.counts |= left_out | opened.counts
        _fingerprint(run, opened, sets)

        trials = _PAIRS_FOR_A_PROBE * run.counts["probes"]
        search = Search(
            context.during("Searching"),
            sets,
            own_images,
            run.settings["rank_by"],
            names_errors=self.analysis_to_prepare(run, trials) is Analysis.WHOLE,
            guards_copies=self.copies != "keep" and self.metric == "cosine" and dim >= FEWEST_TELLING_DIMENSIONS,
        )
        contents = [*(one.vectors.values for one in sets), sets[0].people, sets[1].people]
        contents += [one.slots for one in sets if one.failures]
        return Work(search.compute, contents, trials, contents_are_whole=True)

    def _settle(self, run: Run, opened: OpenSets, is_tinyface: bool) -> None:
        probes = run.input("probes")
        run.settings.update(
            dataset="TinyFace" if is_tinyface else probes.path.stem if probes.is_file else "identification",
            flip=opened.sources[0].mirrored is not None,
            rank_by=self.rank_by or ("image" if is_tinyface else "identity"),
            fpir=self.fpir,
        )
        if run.settings["dataset"] == "TinyFace":  # a file may have that name too
            run.settings["tinyface"] = is_tinyface

    @classmethod
    def finish(cls, run: Run, parts: list[Arrays]) -> None:
        finish(run, parts)


def _count_mated(probes: Faces, gallery: Faces, own_images: NumpyArray) -> int:
    """`own_images` lists a probe once for each gallery image that is the probe itself."""
    mates = GenuinePairs.between(probes.people, gallery.people).counts - np.bincount(own_images, minlength=probes.rows)
    if not mates.any():
        cause = "each would only find itself" if len(own_images) else "their labels have nothing in common"
        raise InputError(f"no probe has a mate in the gallery: {cause}")
    return int(np.count_nonzero(mates))


def _without_copies(
    context: Context, sets: list[Faces], copies: str | None
) -> tuple[list[Faces], tuple[NumpyArray, NumpyArray], dict[str, int]]:
    """Returns the sets, the probes that are in the gallery with their rows there, and the counts of both."""
    repeats = [repeated_rows(one, copies, meets_itself=False) for one in sets[:2]]
    for distractors in sets[2:]:
        repeats.append(np.zeros(distractors.rows, bool))
        for one in sets[:2]:
            repeats[2][copies_among(one, distractors, copies)[1]] = True
    sets = [one.without(rows) for one, rows in zip(sets, repeats, strict=True)]
    left_out = {"repeated_rows": int(sum(map(np.count_nonzero, repeats)))}
    if copies != "keep" and any((one.people < 0).any() for one in sets[:2]):
        sets[:2] = _with_one_person_for_each_copy(sets[0], sets[1])
    # Whoever has no label is a person of their own, with a number that no other row has.
    strangers = 0
    for at, role in enumerate(("probes", "gallery")):
        unlabelled = sets[at].people < 0
        left_out[f"unlabelled_{role}"] = int(unlabelled.sum())
        people = np.where(unlabelled, -1 - strangers - np.cumsum(unlabelled), sets[at].people).astype(np.int32)
        sets[at] = replace(sets[at], people=people)
        strangers += int(unlabelled.sum())
    own_images = self_pairs(context, sets[0], sets[1], copies)
    left_out["self_pairs"] = len(own_images[0])
    return sets, own_images, {name: count for name, count in left_out.items() if count}


def _with_one_person_for_each_copy(probes: Faces, gallery: Faces) -> list[Faces]:
    """An image that is in both sets shows one person, even without a label. It is then found like any other copy."""
    rows, columns = copies_among(probes, gallery, "skip")
    mine = probes.people.copy()
    theirs = gallery.people.copy()
    unlabelled = np.minimum(mine[rows], theirs[columns]) < 0
    rows = rows[unlabelled]
    columns = columns[unlabelled]
    known = np.maximum(mine[rows], theirs[columns])
    mine[rows] = theirs[columns] = np.where(
        known < 0, max(mine.max(initial=0), theirs.max(initial=0)) + 1 + rows, known
    )
    return [replace(probes, people=mine), replace(gallery, people=theirs)]


def _fingerprint(run: Run, opened: OpenSets, sets: list[Faces]) -> None:
    probes, gallery, *distractors = sets
    probe_labels, probe_names = opened.listing(0, probes)
    gallery_labels, gallery_names = opened.listing(1, gallery)
    run.fingerprint(probes=probe_labels, gallery=gallery_labels, images=probe_names, gallery_images=gallery_names)
    run.fingerprint(distractors=[str(sum(one.rows for one in distractors))])
    if distractors and distractors[0].names:
        run.fingerprint(distractor_images=distractors[0].names)
    elif distractors:
        # Without names only the vectors tell two sets of distractors apart, and only under one model.
        for role, faces in (("probes", probes), ("distractors", distractors[0])):
            some = faces.vectors.values[:: faces.vectors.rows // 64 + 1]
            run.fingerprint(**{OWN + role: to_numpy(some, role).astype(np.float32).ravel()})


evaluate_identification = function_of(Identify, "evaluate_identification")
