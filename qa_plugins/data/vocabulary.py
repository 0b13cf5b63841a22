"""A vocabulary of the widespread training words that have vectors, and the vectors' commonest."""

import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from allennlp.data import Instance, Vocabulary
from allennlp.data.fields import Field, TextField

from qa_plugins.answering.featurizers.base import Counts
from qa_plugins.answering.featurizers.features import _PASSAGES, DOCUMENT_FREQUENCIES
from qa_plugins.answering.featurizers.words import spellings
from qa_plugins.archives.layout import weights_are_stored
from qa_plugins.data.fields import SegmentField
from qa_plugins.data.vectors import NONE, read_vectors

WORDS = "tokens"
CHARACTERS = "token_characters"
MIN_COUNT = 2  # a rarer character trains the unknown one
MIN_PASSAGES = 3  # a word of fewer may be somebody's name or number, so no archive lists it


def count_items(instances: Iterable[Instance]) -> Counts:
    """For each item, how many distinct passages hold it, or have a question that does.

    Characters are counted each time that they occur.
    """
    passages: dict[object, dict[object, Field]] = defaultdict(dict)
    questions: set[str] = set()
    for instance in instances:
        passage = instance.fields.get("passage")
        if not isinstance(passage, SegmentField):
            key = tuple(map(str, passage)) if isinstance(passage, TextField) else len(passages)
            passages[key] |= {id(field): field for field in instance.fields.values()}
            continue
        fields = passages[passage.segment.text.source]
        fields[passage.segment.start] = passage
        if (question := passage.partner.text.source) not in questions:
            questions.add(question)
            fields[question] = instance["question"]
        for name in instance.fields.keys() - {"question", "passage", "metadata"}:
            fields[id(instance[name])] = instance[name]
    counter: Counts = defaultdict(lambda: defaultdict(int))
    for fields in passages.values():
        found: Counts = defaultdict(lambda: defaultdict(int))
        for field in fields.values():
            field.count_vocab_items(found)
        for namespace, items in found.items():
            counts = counter[namespace]
            for item, count in items.items():
                counts[item] += count if namespace == CHARACTERS else 1
    return counter


def _widespread(counts: dict[str, int]) -> list[str]:
    """Sorted, since the order of first sight would spell out the first passage."""
    return sorted(word for word, count in counts.items() if count >= MIN_PASSAGES)


def words_to_know(counts: dict[str, int], source: str, common: int) -> list[str]:
    if source == NONE:
        return _widespread(counts)
    wanted = {form for word in _widespread(counts) for form in spellings(word)}
    vectors = read_vectors(source, wanted, common)
    found = sum(n for word, n in counts.items() if any(f in vectors.rows for f in spellings(word)))
    print(
        f"{source}: {len(vectors.rows):,} vectors, {vectors.matrix.shape[1]} wide, "
        f"cover {found / sum(counts.values()):.1%} of a training passage's words",
        file=sys.stderr,
    )
    return list(vectors.rows)


@Vocabulary.register("qa_vectors", constructor="from_vectors")
class VectorVocabulary(Vocabulary):
    @classmethod
    def from_vectors(
        cls,
        instances: Iterable[Instance],
        pretrained_file: str = NONE,
        common_words: int = 200_000,
        serialization_dir: str | None = None,
    ) -> Vocabulary:
        """`common_words` of the vectors are kept too, for words that only prediction will see."""
        if serialization_dir is not None and weights_are_stored(serialization_dir):
            return cls.from_files(Path(serialization_dir, "vocabulary"))
        counter = count_items(instances)
        entries = {}
        if words := counter.pop(WORDS, None):
            entries[WORDS] = words_to_know(words, pretrained_file, common_words)
        if frequencies := counter.pop(DOCUMENT_FREQUENCIES, None):
            kept = _widespread(frequencies) or [_PASSAGES]
            entries[DOCUMENT_FREQUENCIES] = [f"{word} {frequencies[word]}" for word in kept]
        min_count = {CHARACTERS: MIN_COUNT} if CHARACTERS in counter else None
        return cls(counter, min_count, tokens_to_add=entries)
