"""Examples become windows: cleaned, split into tokens and cut to a model's length."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Protocol

from qa_plugins.answering.cleaning import clean
from qa_plugins.answering.featurizers.base import Featurizer
from qa_plugins.answering.text import Segment, Text
from qa_plugins.answering.windows import Window, cut_windows
from qa_plugins.datasets.examples import BadRow, Example
from qa_plugins.errors import InputError

_GROUP_CHARACTERS = 2_000_000  # of text that is tokenised and tagged together


class Splitter(Protocol):
    def split(self, source: str) -> Text: ...

    def room(self, question_length: int) -> int:
        """The most passage tokens that the model can read beside such a question."""


class Windower:
    """A window holds up to `window` passage tokens, and the next starts `stride` tokens later.

    `question_cap` cuts longer questions to that many tokens.
    """

    def __init__(
        self,
        splitter: Splitter,
        featurizers: Sequence[Featurizer] = (),
        window: int = 400,
        stride: int = 272,
        question_cap: int | None = None,
    ) -> None:
        if not 1 <= stride <= window:
            raise InputError(f"stride ({stride}) must be from 1 to window ({window})")
        if question_cap is not None and question_cap < 1:
            raise InputError(f"question_cap ({question_cap}) must be at least 1")
        self.splitter, self.featurizers = splitter, featurizers
        self.window, self.stride, self.question_cap = window, stride, question_cap

    def windows(
        self,
        rows: Iterable[Example | BadRow],
        group_size: int = 512,
        split: Callable[[str], Text] | None = None,
        remember: bool = False,
    ) -> Iterator[list[Window] | BadRow]:
        """Each row's windows, without targets. It reads at most `group_size` rows ahead.

        Nothing about the texts reaches the disk unless `remember` allows it, as training does.
        """
        read = partial(_read, split or self.splitter.split)
        read_context = lru_cache(maxsize=1)(read)  # carries over from group to group
        for group in _groups(rows, group_size):
            examples = [row for row in group if isinstance(row, Example)]
            sources = dict.fromkeys(source for each in examples for source in each.contexts)
            contexts = {source: read_context(source) for source in sources}
            questions = {each: read(each.question) for each in examples}
            for featurizer in self.featurizers:
                featurizer.prepare([*contexts.values(), *questions.values()], remember)
            for row in group:
                if isinstance(row, Example):
                    yield self._cut(row, questions[row], [contexts[each] for each in row.contexts])
                else:
                    yield row

    def _cut(self, example: Example, text: Text, contexts: list[Text]) -> list[Window] | BadRow:
        question = Segment(text, 0, min(len(text), self.question_cap or len(text)))
        length = min(self.window, self.splitter.room(len(question)))
        if not len(question):
            return BadRow("the question is empty", example.id, example.place)
        if len(question) > self.window or length < min(self.window, len(question)) / 2:
            reason = (
                f"the question is too long: its {len(question):,} tokens leave this reader "
                "no room for the text"
            )
            return BadRow(reason, example.id, example.place)
        stride = max(self.stride * length // self.window, 1)
        return cut_windows(example, question, contexts, length, stride)


def _read(split: Callable[[str], Text], original: str) -> Text:
    cleaned = clean(original)
    text = split(cleaned.text)
    text.cleaned = cleaned
    return text


def _groups(rows: Iterable[Example | BadRow], size: int) -> Iterator[list[Example | BadRow]]:
    group: list[Example | BadRow] = []
    characters = 0
    for row in rows:
        group.append(row)
        characters += sum(map(len, row.contexts)) if isinstance(row, Example) else 0
        if len(group) >= size or characters >= _GROUP_CHARACTERS:
            yield group
            group, characters = [], 0
    if group:
        yield group
