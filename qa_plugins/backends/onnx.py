"""Runs an export on ONNX Runtime, with neither torch nor AllenNLP."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from qa_plugins.answering.calibration import Calibration
from qa_plugins.answering.featurizers.base import Arrays, Featurizer, Vocabulary
from qa_plugins.answering.pools import DEFAULT_BATCH_SIZE
from qa_plugins.answering.reader import Reader
from qa_plugins.answering.spans import AnswerLength, Logits
from qa_plugins.answering.windows import Window
from qa_plugins.archives.manifest import Manifest
from qa_plugins.archives.unpacking import check_version, unpacked
from qa_plugins.backends.hardware import usable_cores
from qa_plugins.backends.sessions import Sessions
from qa_plugins.backends.text_parts import StoredVocabulary, stored_featurizers, stored_windower
from qa_plugins.errors import InputError

_MOST_THREADS_A_WINDOW = 4  # its layers are too small for more
_FEWEST_FOR_WORKERS = 6  # fewer windows do not repay opening a second session


def window_arrays(
    window: Window, featurizers: dict[str, Featurizer], vocab: Vocabulary, sides: Sequence[str]
) -> Arrays:
    """A batch of one, under the names of the graph's inputs: SIDE/INDEXER/ARRAY."""
    arrays = {}
    for side in sides:
        pair = (window.question, window.passage)[:: 1 if side == "question" else -1]
        for name, featurizer in featurizers.items():
            for key, array in featurizer.arrays(pair[0], pair[1], vocab).items():
                kind = np.int64 if array.dtype.kind == "i" else array.dtype
                arrays[f"{side}/{name}/{key}"] = array[None].astype(kind)
    return arrays


class OnnxBackend:
    """One window a call, with no padding, so that no answer can depend on its batch.

    A few windows run in turn, each on several threads. Many run side by side, each on one.
    """

    pads = False

    def __init__(self, folder: Path, manifest: Manifest, source: tuple[Path, Any]) -> None:
        self.source = source  # the archive and its overrides, from which torch can open it too
        self.calibration = Calibration.from_flat(manifest.calibration)
        self.answer_length = AnswerLength(*manifest.answer_length)
        self.featurizers = stored_featurizers(manifest, folder)
        self._vocab = StoredVocabulary(manifest.vocabulary)
        self._sessions = Sessions(folder)
        self._cores = usable_cores()
        self._threads = min(self._cores, _MOST_THREADS_A_WINDOW)
        self._threads_in_use = threading.Lock()
        self._inputs = [each.name for each in self._sessions.on(self._threads).get_inputs()]
        self._sides = sorted({name.partition("/")[0] for name in self._inputs if "/" in name})
        self._settings = {
            name: np.array(value, np.float32)
            for name, value in manifest.settings.items()
            if name in self._inputs
        }

    def logits(self, windows: Sequence[Window], batch_size: int) -> Iterator[tuple[Window, Logits]]:
        if self._cores == 1 or len(windows) < _FEWEST_FOR_WORKERS:
            yield from zip(windows, map(self._alone, windows), strict=True)
            return
        # Each caller has its own, so that a server's short requests never queue behind a long one.
        workers = ThreadPoolExecutor(self._cores, "qa-worker")
        try:
            yield from zip(windows, workers.map(partial(self._run, 1), windows), strict=True)
        finally:
            workers.shutdown(cancel_futures=True)

    def _alone(self, window: Window) -> Logits:
        if not self._threads_in_use.acquire(blocking=False):
            return self._run(1, window)
        try:
            return self._run(self._threads, window)
        finally:
            self._threads_in_use.release()

    def _run(self, threads: int, window: Window) -> Logits:
        arrays = window_arrays(window, self.featurizers, self._vocab, self._sides) | self._settings
        session = self._sessions.on(threads)
        try:
            start, end, no_answer = session.run(None, {name: arrays[name] for name in self._inputs})
        except Exception as error:  # ONNX Runtime's have no narrower base
            raise InputError(f"the export's graph failed: {error}") from error
        return Logits(start[0], end[0], no_answer.item())


def onnx_reader(
    archive: Path, overrides: str | dict[str, Any] = "", batch_size: int = DEFAULT_BATCH_SIZE
) -> Reader | None:
    """None if the graph cannot follow the overrides."""
    with unpacked(archive) as folder:
        check_version(folder, archive)
        try:
            if (manifest := Manifest.read(folder).overridden(overrides)) is None:
                return None
            backend = OnnxBackend(folder, manifest, (archive.absolute(), overrides))
            windower = stored_windower(manifest, folder, list(backend.featurizers.values()))
        except InputError:
            raise
        except (ValueError, TypeError, LookupError, AttributeError, FileNotFoundError) as error:
            raise InputError(f"{archive} is not a usable export: {error!r}") from error
    return Reader(backend, windower, batch_size)
