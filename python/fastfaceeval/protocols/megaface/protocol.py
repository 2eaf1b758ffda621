"""The declaration of MegaFace challenge 1: FaceScrub probes among up to a million distractors."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from ...arrays import NumpyArray, Vectors
from ...engine.embeddings import WithFlip, WithModel
from ...engine.families import verification
from ...engine.functions import function_of
from ...engine.labelled import Faces
from ...engine.options import Rates, option
from ...engine.parts import Arrays
from ...engine.run import Run
from ...engine.sharded import Sharded, Work
from ...engine.source import Sources
from ...errors import InputError, spell
from ...io.columns import Input
from ...io.files import PathLike
from ...io.identities import Identities, number_people
from ...io.names import NameIndex
from ...metrics.api import pool_templates
from ...metrics.genuine import GenuinePairs
from ...metrics.impostors import MOST_KEPT
from .figures import MegaFaceFigures
from .files import PROBE_LIST, distractor_lists, read_features, read_list, read_noise
from .merging import finish
from .search import Search, filled_rows

FARS = (1e-6,)
_USUAL_DIMENSIONS = 512  # for choosing a device before any feature is read


class MegaFace(MegaFaceFigures, WithFlip, WithModel, Sharded, name="megaface"):
    """MegaFace challenge 1: ranks and TAR for each number of distractors. docs/search.md has the rules."""

    example = "features/megaface features/facescrub _r100.bin --lists devkit/templatelists"
    instead_of_model = ("ending",)

    distractors: PathLike = option(
        "The folder of MegaFace's feature files, or with a model of its images.",
        role="input",
        kw_only=False,
        flags=["distractors"],
    )
    probes: PathLike = option("The same of FaceScrub.", role="input", kw_only=False, flags=["probes"])
    lists: PathLike = option("The devkit's templatelists folder.", role="input", kw_only=False, metavar="DIR")
    ending: str | None = option(
        "What follows an image's path in its feature file's name, such as _r100.bin or .npy.",
        default=None,
        flags=["ending"],
    )
    sizes: Sequence[int] | None = option(
        "The numbers of distractors; by default, that of every list.", default=None, flags=["-s", "--sizes"]
    )
    probe_list: PathLike | None = option(
        f"The list of probes; by default, {PROBE_LIST} among the lists.",
        default=None,
        role="input",
        flags=["-p", "--probe-list"],
    )
    probe_noise: PathLike | None = option("The refined protocol's facescrub_noises.txt.", default=None, role="input")
    distractor_noise: PathLike | None = option(
        "The refined protocol's megaface_noises.txt.", default=None, role="input"
    )
    far: Rates = option(verification.FAR_HELP, default=FARS)

    def prepare(self, run: Run) -> Work:
        listed = run.optional_input("probe_list") or run.inputs.add("probe_list", Path(self.lists, PROBE_LIST))
        names, ids, people = _read_probe_list(listed)
        run.counts["probes"] = len(names)
        by_size = self._read_distractor_lists(run)
        longest = by_size[max(by_size)]
        fars = run.settings["far"]
        if not fars or max(fars) == 1 or max(fars) * len(longest) * len(names) >= MOST_KEPT:
            raise InputError(
                f"{spell('far')} must list rates below 1 that allow fewer than {MOST_KEPT:,} false accepts"
            )
        run.settings.update(dataset="MegaFace", sizes=list(by_size), far=fars, ending=self.ending)
        if self.model is None:
            run.options["flip"] = None  # whoever wrote the features decided that
        sources = self.sources(run, shares_images=False)
        values = len(longest) * _USUAL_DIMENSIONS
        context = run.choose_device(products=len(names) * values, values=values)

        features = self._features(run, sources, "probes", names)
        if not features.any():
            raise InputError(f"{self.probes}: no probe has a feature; check the folder and the ending")
        if noise := run.optional_input("probe_noise"):
            _replace_noisy_probes(run, noise, features, names, ids, people)
        probes = self._probes(run, features, names, people)
        trials = GenuinePairs.within(context, probes.people)
        genuine = int(trials.counts.sum())
        if genuine == 0:
            raise InputError(f"{listed}: nobody has two images, so there is no trial")
        run.counts |= {"genuine": genuine, "impostor": len(longest) * probes.rows}
        run.fingerprint(probes=probes.names, distractors=longest, noise=[str(run.counts.get("noisy_probes"))])

        search = Search(
            context.during("Searching"),
            probes,
            trials,
            self.distractors,
            by_size,
            partial(self._features, run, sources, "distractors"),
            max(fars),
            for_intervals=bool(self.analysis_to_prepare(run, genuine)),
        )
        contents = [features, probes.people, *by_size.values()]
        return Work(
            search.compute, contents, genuine, partial(search.stamps, self.ending or ""), contents_are_whole=True
        )

    def _read_distractor_lists(self, run: Run) -> dict[int, list[str]]:
        """Returns the names in each list, less any that are noise."""
        by_size = {size: read_list(path, "path")[0] for size, path in distractor_lists(self.lists, self.sizes).items()}
        if given := run.optional_input("distractor_noise"):
            noise = read_noise(given)
            noisy = {size: _among(noise, names) for size, names in by_size.items()}
            by_size = {size: [name for name in names if name not in noisy[size]] for size, names in by_size.items()}
            run.counts |= {"distractor_noise_entries": len(noise), "noisy_distractors": len(noisy[max(noisy)])}
        if not all(by_size.values()):
            raise InputError(f"{self.distractor_noise}: it leaves one of the lists with no distractor")
        run.counts |= {f"distractors_{size}": len(names) for size, names in by_size.items()}
        return by_size

    def _features(self, run: Run, sources: Sources, role: str, names: Sequence[str]) -> NumpyArray:
        """An image that failed has a row of zeros."""
        root = self.probes if role == "probes" else self.distractors
        if sources.inference:
            return sources.inference.embed_summed(root, names, role)
        return read_features(run.context, root, names, self.ending or "", self.missing is not None)

    def _probes(self, run: Run, features: NumpyArray, names: list[str], people: NumpyArray) -> Faces:
        present = np.flatnonzero(filled_rows(features))
        failures = len(names) - len(present)
        vectors = Vectors(features[present], str(self.probes))
        probes = Faces(vectors, False, names, people, people, present=present if failures else None)
        if self.missing == "skip":
            probes = probes.usable
        run.counts["probes"] = probes.rows
        if failures:
            run.counts["failures_to_acquire"] = failures
        return probes

    @classmethod
    def finish(cls, run: Run, parts: list[Arrays]) -> None:
        finish(run, parts)


def _read_probe_list(listed: Input) -> tuple[list[str], list[str], NumpyArray]:
    """Returns each probe's name, its id, and the number of its person."""
    names, ids = read_list(listed.path, "path", "id")
    (people,) = number_people([Identities(str(listed), np.array(ids))])
    if len(set(names)) < len(names) or people.min() < 0:
        raise InputError(f"{listed}: it lists an image twice, or one without an id")
    return names, ids, people


def _among(noise: list[str], names: list[str]) -> set[str]:
    """Returns the names that a noise list holds. The published list of distractors spells them as their lists do."""
    found = set(noise).intersection(names)
    return found or {names[at] for at in NameIndex(names).find_all(noise) if at is not None}


def _replace_noisy_probes(
    run: Run, given: Input, features: NumpyArray, names: list[str], ids: list[str], people: NumpyArray
) -> None:
    """As in the refined protocol, each becomes the normalised sum of that person's clean features."""
    noise = read_noise(given)
    noisy = np.isin(names, list(_among(noise, names)))
    run.counts |= {"probe_noise_entries": len(noise), "noisy_probes": int(noisy.sum())}
    clean = ~noisy & filled_rows(features)
    if (lost := noisy & ~np.isin(people, people[clean])).any():
        raise InputError(f"{given}: it lists every image of {ids[int(lost.argmax())]!r}")
    known, centres = pool_templates(features[clean], people[clean], normalize=True, device="cpu")
    features[noisy] = centres[np.searchsorted(known, people[noisy])]


evaluate_megaface = function_of(MegaFace, "evaluate_megaface")
