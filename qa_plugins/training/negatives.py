"""Unanswerable questions, made by asking each of a passage that only looks right."""

import random
import re
from collections.abc import Iterator, Sequence
from itertools import islice

import tantivy

from qa_plugins.datasets.examples import Example

_SEARCHED = 20  # passages for each question
_DRAWN_FROM = 3  # the very best match is too often one that answers in other words
_WANTED = 0.5  # unanswerable questions for each answerable one, as in SQuAD 2.0
_WORD = re.compile(r"\w+")


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def negatives_lacking(examples: Sequence[Example]) -> float:
    """How many to mine for each answerable question, so that abstaining is taught and tested."""
    answerable = sum(bool(each.answers) for each in examples)
    return max(_WANTED - (len(examples) - answerable) / answerable, 0.0) if answerable else 0.0


class NegativeMiner:
    """Finds, by BM25, the passages of `examples` that are most like a question."""

    def __init__(self, examples: Sequence[Example]) -> None:
        self._passages = list(dict.fromkeys(text for each in examples for text in each.contexts))
        self._plain = [f" {' '.join(_words(text))} " for text in self._passages]
        self._asked = {(each.question, text) for each in examples for text in each.contexts}
        builder = tantivy.SchemaBuilder()
        builder.add_text_field("text", tokenizer_name="en_stem")
        builder.add_integer_field("number", stored=True)
        self._index = tantivy.Index(builder.build())
        writer = self._index.writer(num_threads=1)
        for number, text in enumerate(self._plain):
            writer.add_document(tantivy.Document(text=text, number=number))
        writer.commit()
        writer.wait_merging_threads()
        self._index.reload()
        self._searcher = self._index.searcher()

    def negative(self, example: Example, generator: random.Random) -> Example | None:
        """The question on a similar passage without its answer's words, if there is one."""
        found = list(islice(self._lacking(example), _DRAWN_FROM))
        if not found:
            return None
        passage = generator.choice(found)
        return Example(example.question, (passage,), (), id=example.id, place=example.place)

    def _lacking(self, example: Example) -> Iterator[str]:
        answers = [f" {' '.join(_words(gold.text))} " for gold in example.answers or ()]
        query, _ = self._index.parse_query_lenient(" ".join(_words(example.question)), ["text"])
        for _, address in self._searcher.search(query, _SEARCHED, count=False).hits:
            number = self._searcher.doc(address)["number"][0]
            its_own = (example.question, self._passages[number]) in self._asked
            if not (its_own or any(answer in self._plain[number] for answer in answers)):
                yield self._passages[number]
