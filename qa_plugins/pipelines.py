"""A stand-in for the `pipeline("question-answering")` that transformers 5.3 removed."""

import copy
import os
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from qa_plugins.answering.pipeline_decoding import PipelineDecoder, PipelineWindower, Result
from qa_plugins.answering.reader import Reader
from qa_plugins.data.hub_files import from_pretrained, hub_token, quiet_transformers
from qa_plugins.datasets.examples import BadRow, Example
from qa_plugins.errors import MAX_TOP_K, InputError, require
from qa_plugins.loading import load

TASK = "question-answering"
_LEAST = dict.fromkeys(("top_k", "max_answer_len", "max_seq_len", "max_question_len"), 1)
_LEAST |= {"batch_size": 1, "doc_stride": 0}
_SWITCHES = ("handle_impossible_answer", "align_to_words")
_WITHOUT_EFFECT = ("padding", "truncation", "num_workers", "framework", "use_fast")


class QuestionAnsweringPipeline:
    """Made by `pipeline`. Its options are defaults, which each call can override."""

    task = TASK

    def __init__(self, reader: Reader, **options: Any) -> None:
        self.reader, self._options = reader, _checked(options)

    def __call__(self, *inputs: Any, **options: Any) -> Any:
        """One result for one question, a list for several, and an iterator for a generator.

        A result is a dict, or a list of them if `top_k` finds several.
        """
        if "question" in options or "context" in options:
            rows = _paired(options.pop("question", None), options.pop("context", None))
        else:
            rows = _rows(inputs or [options.pop(key) for key in ("X", "data") if key in options])
        results = self._results(rows, self._options | _checked(options))
        if isinstance(rows, Iterator):
            return results
        found = list(results)
        return found[0] if len(found) == 1 else found

    def _results(
        self, rows: Iterable[Any], options: dict[str, Any]
    ) -> Iterator[Result | list[Result]]:
        reader = copy.copy(self.reader)  # other threads may be calling with other options
        reader.batch_size = options.get("batch_size", reader.batch_size)
        cuts = map(options.get, ("max_seq_len", "doc_stride", "max_question_len"))
        reader.windower = PipelineWindower(reader.windower, *cuts)
        decoder = PipelineDecoder(
            reader.windower.splitter,
            options.get("top_k", 1),
            options.get("max_answer_len", 15),
            options.get("align_to_words", True),
        )
        for windows in reader.read(map(_example, rows), decoder.window):
            if isinstance(windows, BadRow):
                raise InputError(str(windows))
            found = decoder.results(windows, options.get("handle_impossible_answer", False))
            yield found[0] if len(found) == 1 else found


def _checked(options: dict[str, Any]) -> dict[str, Any]:
    given = {"top_k" if k == "topk" else k: v for k, v in options.items() if v is not None}
    for name, value in given.items():
        if name in _LEAST and not (hasattr(value, "__index__") and value >= _LEAST[name]):
            raise InputError(f"{name} ({value!r}) must be a whole number, at least {_LEAST[name]}")
        if name not in (*_LEAST, *_SWITCHES, *_WITHOUT_EFFECT):  # transformers let them pass too
            warnings.warn(f"the pipeline ignores the option '{name}'", stacklevel=3)
    if given.get("top_k", 1) > MAX_TOP_K:
        raise InputError(f"top_k ({given['top_k']}) must be at most {MAX_TOP_K:,}")
    return given


def _paired(question: Any, context: Any) -> Iterable[Any]:
    if isinstance(question, str) or not isinstance(question, Iterable):
        return [{"question": question, "context": context}]
    questions = list(question)
    single = isinstance(context, str) or not isinstance(context, Iterable)
    contexts = [context] * len(questions) if single else list(context)
    if len(questions) != len(contexts):
        raise InputError(f"there are {len(questions)} questions and {len(contexts)} contexts")
    return [{"question": q, "context": c} for q, c in zip(questions, contexts, strict=True)]


def _rows(inputs: Any) -> Iterable[Any]:
    if not inputs:
        raise InputError("give question= and context=, or rows that have those keys")
    if len(inputs) == 2 and all(isinstance(each, str) for each in inputs):
        return _paired(*inputs)
    first = inputs[0]
    many = isinstance(first, Iterable) or hasattr(first, "__getitem__")  # as torch's Dataset has
    return first if len(inputs) == 1 and many and not isinstance(first, Mapping | str) else inputs


def _example(row: Any) -> Example:
    if hasattr(row, "question_text"):  # transformers' SquadExample
        row = {"question": row.question_text, "context": row.context_text}
    if not isinstance(row, Mapping):
        raise InputError(f"found {type(row).__name__}; expected a dict of question and context")
    for key in ("question", "context"):
        if not (isinstance(row[key], str) and row[key]):
            raise InputError(f"the {key} must be a string that is not empty")
    return Example(row["question"], (row["context"],))


def pipeline(
    task: str | None = None,
    model: Any = None,
    *,
    tokenizer: Any = None,
    revision: str | None = None,
    token: str | bool | None = None,
    device: Any = None,
    device_map: Any = None,
    **options: Any,
) -> QuestionAnsweringPipeline:
    """`model` is a hub name, any MODEL, a Reader, or a transformers model with its `tokenizer`."""
    if task not in (None, TASK):
        raise InputError(f"this pipeline does only '{TASK}', not '{task}'")
    if isinstance(model, Reader):
        return QuestionAnsweringPipeline(model, **options)
    model = "builtin:compact" if model is None else model
    cuda_device = _cuda_device(device_map if device is None else device)
    before = hub_token.set(token)
    try:
        if isinstance(model, str | os.PathLike) and tokenizer in (None, model):
            reader = load(_location(os.fspath(model), revision), cuda_device=cuda_device)
        else:
            reader = _from_parts(model, tokenizer, revision, cuda_device)
    finally:
        hub_token.reset(before)
    return QuestionAnsweringPipeline(reader, **options)


def _location(name: str, revision: str | None) -> str:
    path = os.path.expanduser(name)
    local = os.path.exists(path) or os.path.isabs(path) or name.endswith(".tar.gz")
    if not (local or name.startswith(("builtin:", ".")) or "://" in name):
        name = f"hf://{name}"
    return f"{name}@{revision}" if revision and name.startswith("hf://") else name


def _from_parts(
    model: Any, tokenizer: Any, revision: str | None, cuda_device: int | None
) -> Reader:
    require("transformers")
    from transformers import AutoTokenizer

    from qa_plugins.modules.hugging_face import pretrained_reader

    def named(part: Any, revision: str | None = None) -> str:
        return _location(os.fspath(part), revision).removeprefix("hf://")

    if isinstance(model, str | os.PathLike):
        model = pretrained_reader(named(model, revision))
    if tokenizer is None and not model.name_or_path:
        raise InputError("a model that is given as an object needs its tokenizer=")
    if not hasattr(tokenizer, "save_pretrained"):
        tokenizer = from_pretrained(AutoTokenizer, named(tokenizer or model.name_or_path))
    with tempfile.TemporaryDirectory(prefix="qa_plugins-") as folder, quiet_transformers():
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return load(folder, cuda_device=cuda_device)


def _cuda_device(device: Any) -> int | None:
    """None leaves the choice to `load`."""
    kind, _, index = str(device).partition(":")
    if kind in ("None", "auto", "mps"):
        return None
    if kind == "cpu":
        return -1
    try:
        return max(int(index or 0) if kind == "cuda" else int(kind), -1)
    except ValueError:
        raise InputError(f"the device {device!r} is not cpu, cuda, cuda:N or a number") from None
