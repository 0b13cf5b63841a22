"""The DatasetReader: examples in any layout become windows, and windows become instances."""

import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any

import torch
from allennlp.common.checks import ConfigurationError
from allennlp.data import DatasetReader, Instance, TokenIndexer, Tokenizer
from allennlp.data.fields import Field, MetadataField, TensorField
from overrides import override

from qa_plugins.data.fields import SegmentField
from qa_plugins.data.indexers.base import ArrayIndexer
from qa_plugins.data.indexers.words import WordIndexer
from qa_plugins.data.splits import Words, remembered_words
from qa_plugins.data.text import Segment, Text
from qa_plugins.data.tokenizers import OffsetTokenizer, WordTokenizer, word_offsets
from qa_plugins.data.windows import Window, cut_windows, place_targets
from qa_plugins.errors import InputError
from qa_plugins.memory import collector_paused
from qa_plugins.progress import progress
from qa_plugins.squad.alignment import Repairs
from qa_plugins.squad.examples import BadRow, Example, Gold
from qa_plugins.squad.reading import read_examples

logger = logging.getLogger(__name__)

_GROUP_CHARACTERS = 2_000_000  # of text that is tokenised and tagged together


@DatasetReader.register("qa_squad")
class SquadReader(DatasetReader):
    """One instance for each window. No question is ever dropped here.

    A window holds up to `window` passage tokens, and the next starts `stride` tokens later.
    `question_cap` cuts longer questions to that many tokens.
    """

    def __init__(
        self,
        tokenizer: Tokenizer | None = None,
        token_indexers: dict[str, TokenIndexer] | None = None,
        window: int = 400,
        stride: int = 272,
        question_cap: int | None = None,
        max_instances: int | None = None,
        serialization_dir: str | None = None,
    ) -> None:
        super().__init__(
            max_instances,
            manual_distributed_sharding=True,
            manual_multiprocess_sharding=True,
            serialization_dir=serialization_dir,
        )
        if not 1 <= stride <= window:
            raise ConfigurationError(f"stride ({stride}) must be from 1 to window ({window})")
        if question_cap is not None and question_cap < 1:
            raise ConfigurationError(f"question_cap ({question_cap}) must be at least 1")
        self.tokenizer = tokenizer or WordTokenizer()
        self.token_indexers = token_indexers or {"words": WordIndexer()}
        self.window, self.stride, self.question_cap = window, stride, question_cap

    def windows(
        self, rows: Iterable[Example | BadRow], group_size: int = 512, known: Words | None = None
    ) -> Iterator[list[Window] | BadRow]:
        """Each row's windows, without targets. It reads at most `group_size` rows ahead."""
        split = partial(self._split, known=known or {})
        split_context = lru_cache(maxsize=1)(split)  # carries over from group to group
        for group in _groups(rows, group_size):
            examples = [row for row in group if isinstance(row, Example)]
            sources = dict.fromkeys(source for each in examples for source in each.contexts)
            contexts = {source: split_context(source) for source in sources}
            questions = {each: split(each.question.strip()) for each in examples}
            for indexer in self.token_indexers.values():
                if isinstance(indexer, ArrayIndexer):
                    indexer.prepare([*contexts.values(), *questions.values()])
            for row in group:
                if isinstance(row, Example):
                    yield self._cut(row, questions[row], [contexts[each] for each in row.contexts])
                else:
                    yield row

    @collector_paused()
    def labelled_windows(self, examples: Sequence[Example], name: str) -> list[list[Window]]:
        """Each example's windows, with targets. Prints one summary of what was repaired."""
        repairs, questions = Repairs(), []
        first = not torch.distributed.is_initialized() or torch.distributed.get_rank() == 0
        sources = (text for each in examples for text in (each.question.strip(), *each.contexts))
        known = remembered_words(sources) if type(self.tokenizer) is WordTokenizer else None
        rows = self.windows(examples, known=known)
        for windows in progress(rows, name, " questions", first, total=len(examples)):
            if isinstance(windows, BadRow):
                raise InputError(str(windows))
            place_targets(windows, repairs)
            questions.append(windows)
        logger.info("\n".join([name, *repairs.lines(names_shown=None)]))
        if first:
            summary = [f"{name}: {len(examples):,} questions", *repairs.lines()]
            print(*summary, sep="\n  ", file=sys.stderr)
        return questions

    def _split(self, source: str, known: Words) -> Text:
        if source in known:
            return Text(source, known[source], word_offsets)
        if isinstance(self.tokenizer, OffsetTokenizer):
            return self.tokenizer.split(source)
        return Text.from_tokens(self.tokenizer.tokenize(source), source)

    def _cut(self, example: Example, text: Text, contexts: list[Text]) -> list[Window] | BadRow:
        question = Segment(text, 0, min(len(text), self.question_cap or len(text)))
        length = self.window
        if isinstance(self.tokenizer, OffsetTokenizer):
            length = min(length, self.tokenizer.room(len(question)))
        if not len(question):
            return BadRow("the question is empty", example.id, example.place)
        if len(question) > self.window or length < min(self.window, len(question)) / 2:
            reason = f"the question has {len(question):,} tokens, too many for window {self.window}"
            return BadRow(reason, example.id, example.place)
        stride = max(self.stride * length // self.window, 1)
        return cut_windows(example, question, contexts, length, stride)

    def instance(self, window: Window, labelled: bool = True) -> Instance:
        fields: dict[str, Field] = {
            "question": SegmentField(window.question, window.passage),
            "passage": SegmentField(window.passage, window.question),
            "metadata": MetadataField(window),
        }
        if labelled:
            fields["span"] = TensorField(torch.tensor(window.target))
            fields["plausible_span"] = TensorField(torch.tensor(window.plausible_target))
        return Instance(fields)

    @override
    def _read(self, file_path: Any) -> Iterator[Instance]:
        # Whole questions go to each worker, since a question's windows are scored together.
        examples = list(self.shard_iterable(read_examples(str(file_path))))
        for windows in self.labelled_windows(examples, str(file_path)):
            yield from map(self.instance, windows)

    @override(check_signature=False)
    def text_to_instance(
        self, question: str, context: str, answers: Sequence[Gold] | None = None
    ) -> Instance:
        """For a context that fits one window. `windows` takes any length."""
        example = Example(question, (context,), None if answers is None else tuple(answers))
        (windows,) = self.windows([example])
        if isinstance(windows, BadRow):
            raise InputError(str(windows))
        if len(windows) > 1:
            raise InputError(f"the context needs {len(windows)} windows, so use `windows`")
        place_targets(windows, Repairs())
        return self.instance(windows[0], labelled=answers is not None)

    @override
    def apply_token_indexers(self, instance: Instance) -> None:
        instance["question"].token_indexers = self.token_indexers
        instance["passage"].token_indexers = self.token_indexers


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
