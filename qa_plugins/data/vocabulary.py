"""A vocabulary of the training words that have vectors, and of the vectors' common words."""

import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from allennlp.data import Instance, Vocabulary

from qa_plugins.answering.featurizers.base import Counts
from qa_plugins.answering.featurizers.features import DOCUMENT_FREQUENCIES
from qa_plugins.answering.featurizers.words import spellings
from qa_plugins.archives.layout import weights_are_stored
from qa_plugins.data.vectors import NONE, read_vectors

WORDS = "tokens"
CHARACTERS = "token_characters"
MIN_COUNT = 2  # rarer characters, and rarer words without vectors, train the unknown one


def count_items(instances: Iterable[Instance]) -> Counts:
    counter: Counts = defaultdict(lambda: defaultdict(int))
    for instance in instances:
        instance.count_vocab_items(counter)
    return counter


def words_to_know(counts: dict[str, int], source: str, common: int) -> list[str]:
    if source == NONE:
        return [word for word, count in counts.items() if count >= MIN_COUNT]
    vectors = read_vectors(source, {form for word in counts for form in spellings(word)}, common)
    found = sum(n for word, n in counts.items() if any(f in vectors.rows for f in spellings(word)))
    print(
        f"{source}: {len(vectors.rows):,} vectors, {vectors.matrix.shape[1]} wide, "
        f"cover {found / sum(counts.values()):.1%} of the training tokens",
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
            entries[DOCUMENT_FREQUENCIES] = sorted(f"{word} {n}" for word, n in frequencies.items())
        min_count = {CHARACTERS: MIN_COUNT} if CHARACTERS in counter else None
        return cls(counter, min_count, tokens_to_add=entries)
