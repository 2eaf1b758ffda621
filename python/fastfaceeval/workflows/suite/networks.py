"""A suite's models and detectors, each loaded once."""

import os
import sys
import sysconfig
from collections.abc import Callable, Iterator
from typing import Any

from ...engine.model_options import DetectorFlags, RecogniserFlags
from ...io.python_files import file_of
from ...models.detector import Detector
from ...models.recogniser import Recogniser
from ...models.runtimes.factories import is_factory
from ...opened import listing_inputs
from .cells import ALIGNMENT, Cell


class Networks:
    def __init__(self, device: str, threads: int | None, quiet: bool) -> None:
        self._device = device
        self._threads = threads
        self._quiet = quiet
        self._loaded: dict[object, tuple[Any, list[str]] | Exception] = {}

    def _once(self, key: object, load: Callable[[], Any]) -> tuple[Any, list[str]]:
        """Returns what was loaded and the files that it came from, or raises the same error again."""
        if key not in self._loaded:
            try:
                with listing_inputs() as opened:
                    self._loaded[key] = load(), list(opened.values())
            except Exception as error:
                self._loaded[key] = error
        if isinstance(loaded := self._loaded[key], Exception):
            raise loaded
        return loaded

    def of(self, cell: Cell) -> tuple[Recogniser | Detector | None, list[str]]:
        """Returns what runs in a cell, and the files that loading it has shown it to depend on."""
        flags = RecogniserFlags(**cell.loading)
        detector, files = self._detector(flags)
        if cell.model is None:
            return detector, [*files, *_code_files(flags.detector)]
        if isinstance(cell.model, Recogniser):
            model = cell.model
            detector = detector or (None if cell.is_aligned else model.chosen_detector)
            resize = flags.resize or (None if detector else model.preprocessing.resize)
        else:
            own = RecogniserFlags(**{key: value for key, value in cell.loading.items() if key not in ALIGNMENT})
            model, more = self._once(
                cell.model_name, lambda: own.load(cell.model, self._device, self._threads, self._quiet)
            )
            files = [*files, *more, *_code_files(cell.model), *_code_files(flags.detector)]
            resize = flags.resize
        return model.realigned(detector, resize, flags.face or model.face, flags.no_face or model.no_face), files

    def _detector(self, flags: DetectorFlags) -> tuple[Detector | None, list[str]]:
        if flags.detector is None or isinstance(flags.detector, Detector):
            return flags.detector, []
        key = tuple(repr(getattr(flags, name)) for name in DetectorFlags.options)
        return self._once(key, lambda: flags.load_detector(self._device))


def _code_files(model: object) -> Iterator[str]:
    """A factory may use any of the user's own modules. Of those that are installed, only its own is watched."""
    if not isinstance(model, str) or not is_factory(model):
        return
    installed = (*(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")), sys.base_prefix + "/lib")
    package = model.partition(":")[0].partition(".")[0]
    for name, module in list(sys.modules.items()):
        file = file_of(module)
        root = name.partition(".")[0]
        if root in ("fastfaceeval", "__main__", "__mp_main__"):
            continue
        if os.path.isfile(file) and (root == package or not file.startswith(installed)):
            yield file
