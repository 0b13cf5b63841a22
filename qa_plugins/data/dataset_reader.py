"""The DatasetReader: examples in any layout become windows, and windows become instances."""

import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from allennlp.data import DatasetReader, Instance, TokenIndexer, Tokenizer
from allennlp.data.fields import Field, MetadataField, TensorField
from overrides import override

from qa_plugins.answering.cleaning import clean
from qa_plugins.answering.targets import place_targets
from qa_plugins.answering.text import Text
from qa_plugins.answering.windower import Windower
from qa_plugins.answering.windows import NO_TARGET, Window
from qa_plugins.answering.words import word_offsets
from qa_plugins.data.fields import SegmentField
from qa_plugins.data.indexers import ArrayIndexer, WordIndexer
from qa_plugins.data.splits import remembered_words
from qa_plugins.data.tokenizers import OffsetTokenizer, StockSplitter, WordTokenizer
from qa_plugins.datasets.alignment import Repairs
from qa_plugins.datasets.examples import BadRow, Example, Gold
from qa_plugins.datasets.reading import read_examples
from qa_plugins.errors import InputError
from qa_plugins.memory import collector_paused
from qa_plugins.progress import progress

logger = logging.getLogger(__name__)
_MORE_SPANS = 7  # labelled spans after the first; a fixed number keeps the batch's shape fixed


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
        self.tokenizer = tokenizer or WordTokenizer()
        self.token_indexers = token_indexers or {"words": WordIndexer()}
        ours = isinstance(self.tokenizer, OffsetTokenizer)
        splitter: Any = self.tokenizer if ours else StockSplitter(self.tokenizer)
        featurizers = [i for i in self.token_indexers.values() if isinstance(i, ArrayIndexer)]
        self.windower = Windower(splitter, featurizers, window, stride, question_cap)

    @collector_paused()
    def labelled_windows(self, examples: Sequence[Example], name: str) -> list[list[Window]]:
        """Each example's windows, with targets. Prints one summary of what was repaired."""
        repairs, questions = Repairs(), []
        first = not torch.distributed.is_initialized() or torch.distributed.get_rank() == 0
        rows = self.windower.windows(examples, split=self._remembered(examples), remember=True)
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

    def _remembered(self, examples: Sequence[Example]) -> Callable[[str], Text] | None:
        """A faster `split` for these examples, if their words are worth caching."""
        if type(self.tokenizer) is not WordTokenizer:
            return None
        sources = dict.fromkeys(t for each in examples for t in (each.question, *each.contexts))
        known = remembered_words(clean(source).text for source in sources)
        return (lambda source: Text(source, known[source], word_offsets)) if known else None

    def instance(self, window: Window, labelled: bool = True) -> Instance:
        fields: dict[str, Field] = {
            "question": SegmentField(window.question, window.passage),
            "passage": SegmentField(window.passage, window.question),
            "metadata": MetadataField(window),
        }
        if labelled:
            fields["span"] = TensorField(torch.tensor(window.target))
            more = [*window.more_targets, *[NO_TARGET] * _MORE_SPANS][:_MORE_SPANS]
            fields["more_spans"] = TensorField(torch.tensor(more))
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
        """For a context that fits one window. `windower.windows` takes any length."""
        example = Example(question, (context,), None if answers is None else tuple(answers))
        (windows,) = self.windower.windows([example])
        if isinstance(windows, BadRow):
            raise InputError(str(windows))
        if len(windows) > 1:
            raise InputError(f"the context needs {len(windows)} windows, so use `windower`")
        place_targets(windows, Repairs())
        return self.instance(windows[0], labelled=answers is not None)

    @override
    def apply_token_indexers(self, instance: Instance) -> None:
        instance["question"].token_indexers = self.token_indexers
        instance["passage"].token_indexers = self.token_indexers
