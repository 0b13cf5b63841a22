"""The reader behind the Python API, the Predictor and the commands."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, Protocol, TypeVar

from qa_plugins.answering.answers import DEFAULT_THRESHOLD, Answer, Failure, decide
from qa_plugins.answering.calibration import Calibration
from qa_plugins.answering.nbest import NBest
from qa_plugins.answering.pools import DEFAULT_BATCH_SIZE, look_ahead, pools
from qa_plugins.answering.retrieval import Searchable, retrieved, weigh
from qa_plugins.answering.spans import AnswerLength, Logits, best_spans
from qa_plugins.answering.windower import Windower
from qa_plugins.answering.windows import Window
from qa_plugins.datasets.examples import BadRow, Example
from qa_plugins.datasets.layouts import example_from
from qa_plugins.errors import MAX_TOP_K, InputError
from qa_plugins.progress import progress

Row = Mapping[str, Any] | Example | BadRow | str  # with documents, a question is enough
Decoded = TypeVar("Decoded")


class Backend(Protocol):
    """Runs a network. Several threads may call it at once."""

    @property
    def calibration(self) -> Calibration: ...

    @property
    def answer_length(self) -> AnswerLength: ...

    def logits(self, windows: Sequence[Window], batch_size: int) -> Iterator[tuple[Window, Logits]]:
        """Each window once, in any order."""


class Reader:
    """Made by `qa_plugins.load`.

    It abstains when `no_answer_probability` is above `no_answer_threshold`: 1 always answers,
    and lower values answer less often.
    """

    def __init__(
        self, backend: Backend, windower: Windower, batch_size: int = DEFAULT_BATCH_SIZE
    ) -> None:
        if batch_size < 1:
            raise InputError(f"the batch size ({batch_size}) must be at least 1")
        self.backend, self.windower, self.batch_size = backend, windower, batch_size
        self.on_progress: Callable[[float], object] | None = None  # gets questions as they end

    @property
    def calibration(self) -> Calibration:
        return self.backend.calibration

    def answer(
        self,
        question: str,
        context: str | Sequence[str | Mapping[str, str]] | Searchable,
        *,
        top_k: int | None = None,
        no_answer_threshold: float = DEFAULT_THRESHOLD,
    ) -> Answer:
        """Answers from a passage, several, or `Documents`. Raises InputError on bad input."""
        row: dict[str, Any] = {"question": question}
        documents = context if isinstance(context, Searchable) else None
        if documents is None:
            row["contexts" if isinstance(context, list | tuple) else "context"] = context
        (result,) = self.stream(
            [row], documents, top_k=top_k, no_answer_threshold=no_answer_threshold
        )
        if isinstance(result, Failure):
            raise InputError(result.error)
        return result

    def answer_many(
        self,
        rows: Iterable[Row],
        documents: Searchable | None = None,
        *,
        top_k: int | None = None,
        no_answer_threshold: float = DEFAULT_THRESHOLD,
    ) -> list[Answer | Failure]:
        """One result for each row, in order. A bad row gives a Failure in its place.

        With `documents`, every question is answered from them, whatever context its row has.
        """
        return list(
            self.stream(rows, documents, top_k=top_k, no_answer_threshold=no_answer_threshold)
        )

    def stream(
        self,
        rows: Iterable[Row],
        documents: Searchable | None = None,
        *,
        top_k: int | None = None,
        no_answer_threshold: float = DEFAULT_THRESHOLD,
    ) -> Iterator[Answer | Failure]:
        """`answer_many` for any number of rows: it holds only a few batches of them at a time."""
        check_top_k(top_k)
        check_threshold(no_answer_threshold)
        calibration = self.calibration
        return (
            Failure(found.id, str(found))
            if isinstance(found, BadRow)
            else decide(found, calibration, no_answer_threshold, top_k is not None)
            for found in self.nbest(
                rows if documents is None else searched(rows, documents), top_k or 1
            )
        )

    def nbest(self, rows: Iterable[Row], top_k: int = 1) -> Iterator[NBest | BadRow]:
        """Each row's best spans, in order, before any decision is taken."""
        count = 3 * top_k - 2  # copies of one answer will be merged
        decode = partial(best_spans, length=self.backend.answer_length, top_k=count)
        for found in self.read(rows, decode):
            yield found if isinstance(found, BadRow) else NBest.of(found, top_k)

    def read(
        self, rows: Iterable[Row], decode: Callable[[Window, Logits], Decoded]
    ) -> Iterator[list[Decoded] | BadRow]:
        """For each row, in order, what `decode` makes of each of its windows."""
        examples = (row if isinstance(row, Example | BadRow) else example_from(row) for row in rows)
        questions = self.windower.windows(examples, min(look_ahead(self.batch_size), 512))
        for pool in pools(questions, self.batch_size):
            windows = [window for each in pool if not isinstance(each, BadRow) for window in each]
            for window in windows:
                weigh(window)
            decoded: dict[Window, Decoded] = {}
            for window, logits in self.backend.logits(windows, self.batch_size):
                decoded[window] = decode(window, logits)
                if self.on_progress:
                    self.on_progress(1 / window.siblings)
            for each in pool:
                yield each if isinstance(each, BadRow) else [decoded[window] for window in each]


def searched(rows: Iterable[Row], documents: Searchable) -> Iterator[Example | BadRow]:
    """Each question with the passages that are worth reading for it."""
    if not isinstance(documents, Searchable):
        raise InputError("documents must come from qa_plugins.Documents.open(PATH)")
    for row in [rows] if isinstance(rows, str) else rows:
        if not isinstance(row, Example | BadRow):
            row = {"question": row} if isinstance(row, str) else row
            row = example_from(row, needs_context=False)
        yield row if isinstance(row, BadRow) else retrieved(row, documents)


@contextmanager
def reporting(
    reader: Reader, name: str, total: int | None = None, shown: bool = True
) -> Iterator[Any]:
    """Shows a bar that moves with every batch, since results only come a pool at a time."""
    layout = "{desc}: {n:,.1f} questions [{elapsed}, {rate_fmt}]"
    if total:
        layout = "{l_bar}{bar}| {n:,.0f}/{total:,} [{elapsed}<{remaining}, {rate_fmt}]"
    with progress(None, name, " questions", shown, total=total, bar_format=layout) as bar:
        reader.on_progress = lambda done: bar.update(min(done, total - bar.n) if total else done)
        try:
            yield bar
        finally:
            reader.on_progress = None


def check_top_k(top_k: int | None) -> None:
    if top_k is not None and not 1 <= top_k <= MAX_TOP_K:
        raise InputError(f"top-k ({top_k}) must be from 1 to {MAX_TOP_K:,}")


def check_threshold(threshold: float) -> None:
    if not 0 <= threshold <= 1:
        raise InputError(f"the no-answer threshold ({threshold}) must be from 0 to 1")
