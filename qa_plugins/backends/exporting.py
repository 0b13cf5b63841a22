"""Writes a reader as an export: an archive that ONNX Runtime runs, and torch still opens."""

import copy
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from qa_plugins.answering.featurizers.features import needs_tags
from qa_plugins.answering.reader import Reader
from qa_plugins.answering.spans import Logits, best_spans
from qa_plugins.answering.windows import Window
from qa_plugins.archives.layout import ASSETS, GRAPH, GRAPH_WEIGHTS
from qa_plugins.archives.manifest import Manifest
from qa_plugins.archives.packing import new_archive
from qa_plugins.backends.graph_weights import overwrite, save_graph
from qa_plugins.backends.onnx import onnx_reader, window_arrays
from qa_plugins.backends.opening import Opened
from qa_plugins.backends.text_parts import FEATURIZERS, SPLITTERS, WINDOW_SETTINGS
from qa_plugins.backends.tracing import settings_of, traced
from qa_plugins.data.pretrained import transformer_files, transformer_xl_files
from qa_plugins.datasets.examples import BadRow, Example
from qa_plugins.datasets.reading import read_examples
from qa_plugins.errors import InputError
from qa_plugins.run_files import PROVENANCE

_SAMPLE = Path(__file__).parent.parent / "sample" / "held_out.json"
_TOLERANCE = 0.01  # of a probability, in fp32, where rounding gives about a thousandth of this
_FILES = {"qa_transformer": transformer_files, "qa_transformer_xl": transformer_xl_files}


class Difference(NamedTuple):
    """Between an export and its source, on the same windows."""

    lengths: list[int]  # of each window's passage
    probability: float  # the most that moved: among the starts, the ends, or to abstaining
    same_spans: int  # windows whose best span is the same

    def __str__(self) -> str:
        return (
            f"{len(self.lengths)} windows of {min(self.lengths)} to {max(self.lengths)} tokens, "
            f"the same best span in {self.same_spans}, "
            f"probabilities within {self.probability:.1e}"
        )


def export(source: Opened, target: Path, int8: bool = False) -> dict[str, Difference]:
    """Gives the difference from `source`, by precision. `source` is of no use afterwards."""
    model, windows = source.model, _windows(source.reader)
    with new_archive(target, source.folder, [PROVENANCE]) as folder, _in_fp32():
        model.vocab.save_to_files(str(folder / "vocabulary"))
        if (source.folder / ASSETS).exists():
            shutil.copytree(source.folder / ASSETS, folder / ASSETS)
        (folder / "config.json").write_text(json.dumps(source.config, indent=2))
        _manifest(source).write(folder)
        expected = dict(source.reader.backend.logits(windows, 1))
        state, indexers = model.state_dict(), source.dataset_reader.token_indexers
        longest = max(windows, key=lambda window: len(window.passage) + len(window.question))
        example = window_arrays(longest, indexers, model.vocab, ["question", "passage"])
        differences = {}
        try:
            graph = traced(model, example)
            # A wrong trace shows in fp32, where no quantisation can be blamed for it.
            for precision in ("fp32", "int8")[: 1 + int8]:
                save_graph(copy.deepcopy(graph), state, precision == "int8", folder)
                differences[precision] = _difference(expected, onnx_reader(folder))
        except OSError:
            raise
        except Exception as error:  # the exporter's and ONNX Runtime's have no narrower base
            reason = str(error).strip().partition("\n")[0]
            raise InputError(f"this model cannot be exported to ONNX: {reason}") from error
        if not differences["fp32"].probability <= _TOLERANCE:
            raise InputError(
                f"the export differs from its source ({differences['fp32']}), so it was not "
                "written. Does a module choose its path by a length or a value?"
            )
    return differences


def save_recalibrated(source: Opened, target: Path) -> None:
    """Copies the export that `source` came from, with the calibration that its model has now."""
    model, described = source.model, ["config.json", PROVENANCE, "vocabulary", ASSETS, GRAPH]
    with new_archive(target, source.folder, described) as folder:
        Manifest.read(source.folder)._replace(calibration=model.calibration.flat()).write(folder)
        shutil.copyfile(source.folder / GRAPH_WEIGHTS, folder / GRAPH_WEIGHTS)
        overwrite(folder / GRAPH_WEIGHTS, "calibration_values", model.calibration_values)


def _windows(reader: Reader) -> list[Window]:
    """Real questions and passages, from the shortest that there can be to a full window."""
    examples, window = read_examples(str(_SAMPLE)), reader.windower.window
    text = " ".join(dict.fromkeys(each.contexts[0] for each in examples))
    words = text.split() * (window // len(text.split()) + 1)
    passages = ["", "Bo", *(" ".join(words[:n]) for n in (9, 230, window))]
    examples = [
        *(Example(each.question, (part,)) for each, part in zip(examples, passages, strict=False)),
        *(Example(" ".join(words[:n]), (passages[-1],)) for n in (1, window // 4 + 1)),
        *examples[::3],
    ]
    rows = reader.windower.windows(examples)
    return [windows[0] for windows in rows if not isinstance(windows, BadRow)]


def _difference(expected: dict[Window, Logits], export: Reader | None) -> Difference:
    assert export is not None
    backend, gaps, same = export.backend, [], 0
    for window, theirs in expected.items():
        # Through the export's own text parts, which are checked with it.
        (windows,) = export.windower.windows([window.example])
        ((_, ours),) = backend.logits(windows[:1], 1)  # type: ignore[index]
        chances = (_distributions(each, len(window.passage)) for each in (ours, theirs))
        gaps += [np.abs(p - q).sum() / 2 for p, q in zip(*chances, strict=True)]
        spans = [
            list(best_spans(window, each, backend.answer_length).scores) for each in (ours, theirs)
        ]
        same += spans[0][:1] == spans[1][:1]
    return Difference([len(window.passage) - 1 for window in expected], float(np.max(gaps)), same)


def _distributions(logits: Logits, length: int) -> list[np.ndarray]:
    start, end = logits.start[:length], logits.end[:length]
    abstaining = [logits.no_answer, logsumexp(start) + logsumexp(end)]
    return [softmax(np.array(each, np.float64)) for each in (start, end, abstaining)]


def _manifest(source: Opened) -> Manifest:
    model, windower = source.model, source.reader.windower
    config = source.config.get("validation_dataset_reader") or source.config["dataset_reader"]
    indexers = config.get("token_indexers") or {"words": "qa_words"}
    vocabulary = {
        namespace: list(model.vocab.get_token_to_index_vocabulary(namespace))
        for namespace in sorted(model.vocab.get_namespaces())
    }
    settings = {key: getattr(windower, name) for key, name in WINDOW_SETTINGS.items()}
    return Manifest(
        model.calibration.flat(),
        list(model.answer_length),
        _text_part(config.get("tokenizer") or "qa_spacy", SPLITTERS, source.folder),
        {name: _text_part(part, FEATURIZERS, source.folder) for name, part in indexers.items()},
        vocabulary,
        settings | {key: float(getattr(*at)) for key, at in settings_of(model).items()},
    )


def _text_part(config: str | dict[str, Any], kinds: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A tokenizer's or an indexer's config, with the names of assets for those of their sources."""
    part = {"type": config} if isinstance(config, str) else dict(config)
    if part.get("type") not in kinds:
        raise InputError(
            f"an export runs without AllenNLP, so it cannot use {part.get('type', 'the default')} "
            f"here. It can use: {', '.join(kinds)}"
        )
    if "model_name" in part:
        part["folder"] = _FILES[part["type"]](part.pop("model_name"), str(folder)).name
    part.pop("pipeline", None)
    if part["type"] == "qa_features" and needs_tags(part.get("features")):
        part["pipeline"] = "spacy"
    return part


@contextmanager
def _in_fp32() -> Iterator[None]:
    before = os.environ.get("QA_PRECISION", "")
    os.environ["QA_PRECISION"] = "fp32"
    try:
        yield
    finally:
        os.environ["QA_PRECISION"] = before
