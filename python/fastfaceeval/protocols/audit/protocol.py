"""The declaration of an audit of a labelled set."""

import numpy as np

from ...arrays import Vectors
from ...context import Context
from ...engine.embeddings import WithSource
from ...engine.exclusions import WithExclusions
from ...engine.functions import function_of
from ...engine.labelled import open_sets
from ...engine.options import Data, option
from ...engine.parts import Arrays
from ...engine.run import Run
from ...engine.sharded import Sharded, Work
from ...errors import InputError, spell
from . import cuts
from .figures import AuditFigures
from .members import Members
from .merging import finish
from .search import Search

_MOST_STRAYS = 0.2  # the share of the other set's images that may miss their own identity's centre


class Audit(AuditFigures, WithExclusions, WithSource, Sharded, name="audit"):
    """Ranked lists of suspect labels, duplicate identities and photos, and people who are in another set too.

    It changes no data. docs/audit.md has the rules.
    """

    example = "--embeddings faces.npz --against lfw.npz --threshold 0.5 --out findings"

    embeddings: Data | None = option(
        "Embeddings with labels, or with names inside a folder for each person.",
        default=None,
        role="input",
        kw_only=False,
    )
    labels: Data | None = option(
        "A label for each row, or lines of a name and a label.", default=None, role="input", kw_only=False
    )
    against: Data | None = option(
        "Also look for the identities in this other set, which need not have labels.", default=None, role="input"
    )
    against_labels: Data | None = option("The other set's labels.", default=None, role="input", needs="against")
    threshold: float | None = option(
        "The cosine from which faces are one person; by default, each list's comes from the set's impostor scores.",
        default=None,
        metavar="SCORE",
    )
    image_threshold: float | None = option(
        "Another threshold for an image and its identity's centre.", default=None, metavar="SCORE"
    )
    copy_threshold: float | None = option(
        "The cosine from which two photos are near-duplicates; usually about 0.97.", default=None, metavar="SCORE"
    )

    def check(self) -> None:
        for name in ("threshold", "image_threshold", "copy_threshold"):
            if getattr(self, name) is not None and not -1 <= getattr(self, name) <= 1:
                raise InputError(f"{spell(name)} must be a cosine, from -1 to 1")

    def prepare(self, run: Run) -> Work:
        given = [run.input("embeddings" if self.model is None else "images")]
        labels = [run.optional_input("labels")]
        if self.against is not None:
            given.append(run.input("against"))
            labels.append(run.optional_input("against_labels"))
        run.settings["dataset"] = given[0].path.stem if given[0].is_file else "audit"
        opened = open_sets(self.sources(run), given, labels, is_second_a_reference=True)
        run.settings["flip"] = opened.sources[0].mirrored is not None
        members, *others = (Members.of(opened, at) for at in range(len(given)))
        if self.threshold is None:
            cuts.refuse_too_few(members)
        people = len(members.sizes)
        dim = members.source.plain.dim
        context = run.choose_device(products=people * people * dim, values=people * dim).during("Auditing")
        with run.stage("centres"):
            fit = members.fit()
            usual = cuts.usual_impostor(Context(context.threads), members)
            self._settle_thresholds(run, context, members, fit.centres, usual)
            against = _with_centres(run, others[0]) if others else None
            if against:
                has_own = self.threshold is None and against[1].rows >= cuts.FEWEST_IDENTITIES
                own = cuts.for_identities(context, fit.centres, against[1], usual) if has_own else None
                run.settings["overlap_threshold"] = run.settings["threshold"] if own is None else own
        run.counts |= {"images": members.count, "identities": people} | opened.counts
        if unusable := members.source.rows - members.count - int(opened.excluded[0].sum() if opened.excluded else 0):
            run.note(f"{unusable:,} images have no label or no embedding, and were left out.")
        run.fingerprint(rows=members.rows, sizes=members.sizes, images=members.source.names)
        contents = [fit.centres.values, fit.with_itself, *([against[1].values] if against else [])]
        contents += [one.source.names or [] for one in (members, *others)]
        contents += [one.labels.astype(str).tolist() for one in (members, *others) if one.labels is not None]
        search = Search(context, members, fit, against, run.settings)
        return Work(search.compute, contents, members.count, contents_are_whole=True)

    def _settle_thresholds(self, run: Run, context: Context, members: Members, centres: Vectors, usual: float) -> None:
        given = self.threshold
        image = given if self.image_threshold is None else self.image_threshold
        run.settings["threshold"] = cuts.for_identities(context, centres, None, usual) if given is None else given
        run.settings["image_threshold"] = cuts.for_images(context, members, centres) if image is None else image
        run.settings["copy_threshold"] = cuts.for_copies(usual) if self.copy_threshold is None else self.copy_threshold

    @classmethod
    def finish(cls, run: Run, parts: list[Arrays]) -> None:
        finish(run, parts)


def _with_centres(run: Run, other: Members) -> tuple[Members, Vectors]:
    """The centre of a folder such as `gallery` is nobody's, and would hide everyone in it."""
    fit = other.fit()
    checked = fit.apart[~np.isnan(fit.apart)]
    if np.count_nonzero(checked < run.settings["image_threshold"]) > _MOST_STRAYS * len(checked):
        run.note(f"The labels or folders of {other.source.input} do not seem to be people, so each image stands alone.")
        other = other.one_by_one()
        fit = other.fit()
    run.counts |= {"other_images": other.count, "other_identities": len(other.sizes)}
    return other, fit.centres


audit = function_of(Audit, "audit")
