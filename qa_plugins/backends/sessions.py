"""ONNX Runtime's sessions for one graph, and the threads that run them."""

import os
import threading
from pathlib import Path
from typing import Any

import numpy as np

from qa_plugins.archives.layout import GRAPH, GRAPH_WEIGHTS
from qa_plugins.errors import InputError

# Its official builds report to Microsoft, unless this is set before they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

_LEVELS = onnxruntime.GraphOptimizationLevel
_PROVIDERS = ["CPUExecutionProvider"]


def optimize(graph: Path) -> None:
    """Folds and fuses a graph of our own in place, in the ways that suit every processor."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = _LEVELS.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(graph.with_stem("optimized"))
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.add_session_config_entry("session.disable_prepacking", "1")
    onnxruntime.InferenceSession(graph, options, _PROVIDERS, enable_fallback=False)
    graph.with_stem("optimized").replace(graph)


class Sessions:
    """One session for each number of threads, made when it is first needed."""

    def __init__(self, folder: Path) -> None:
        self._graph, weights = (folder / GRAPH).read_bytes(), folder / GRAPH_WEIGHTS
        # Sessions share the mapping, which outlives its file. Windows would not delete the file.
        self._weights = (
            np.fromfile(weights, np.uint8) if os.name == "nt" else np.memmap(weights, mode="c")
        )
        self._sessions: dict[tuple[int, int], Any] = {}
        self._lock = threading.Lock()

    def on(self, threads: int) -> Any:
        key = os.getpid(), threads  # a forked process has none of its parent's threads
        if key not in self._sessions:
            with self._lock:
                self._sessions[key] = self._sessions.get(key) or self._open(threads)
        return self._sessions[key]

    def _open(self, threads: int) -> Any:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4  # errors are raised as well
        options.graph_optimization_level = _LEVELS.ORT_DISABLE_ALL  # `optimize` has done that
        options.enable_mem_pattern = False  # a plan for each length seen would add up
        options.add_external_initializers_from_files_in_memory(
            [GRAPH_WEIGHTS], [self._weights], [len(self._weights)]
        )
        for key, value in {
            "session.use_external_initializer_file_buffers_directly": "1",
            # A tensor may name any file as its data. Under this path there can be none.
            "session.model_external_initializers_file_folder_path": os.devnull,
            "session.load_model_format": "ONNX",
            "session.force_spinning_stop": "1",  # idle threads sleep between calls
        }.items():
            options.add_session_config_entry(key, value)
        try:
            return onnxruntime.InferenceSession(
                self._graph,
                options,
                _PROVIDERS,
                read_config_from_model=False,
                enable_fallback=False,
            )
        except Exception as error:  # its errors have no narrower base
            raise InputError(f"ONNX Runtime cannot open the export's graph: {error}") from error
