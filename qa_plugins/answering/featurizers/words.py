"""Featurizers for words and for their characters."""

import numpy as np

from qa_plugins.answering.featurizers.base import Arrays, Counts, Featurizer, Vocabulary, add_counts
from qa_plugins.answering.text import Segment, Text
from qa_plugins.errors import InputError

UNKNOWN_INDEX = 1  # in every padded namespace


def spellings(word: str) -> tuple[str, ...]:
    """The forms to look a word up under, in order."""
    return word, word.lower(), word.capitalize(), word.upper()


class WordFeaturizer(Featurizer):
    """Looks a word up as written, then lower-cased, capitalised and upper-cased."""

    def __init__(self, namespace: str = "tokens") -> None:
        super().__init__()
        self.namespace = namespace

    def count_text(self, text: Text, is_passage: bool, counter: Counts) -> None:
        add_counts(counter[self.namespace], text.words)

    def look_up(self, word: str, vocab: Vocabulary) -> int:
        known = vocab.get_token_to_index_vocabulary(self.namespace)
        # `or` also keeps a literal @@PADDING@@ in a user's text from masking itself out.
        return next((known[form] for form in spellings(word) if form in known), 0) or UNKNOWN_INDEX

    def arrays(self, segment: Segment, partner: Segment | None, vocab: Vocabulary) -> Arrays:
        ids = self.looked_up(segment.words, vocab, self.namespace)
        return {"tokens": np.fromiter(ids, np.int32, len(segment))}


class CharacterFeaturizer(Featurizer):
    """Cuts or pads every word to the same length, so that no word depends on its batch."""

    def __init__(self, namespace: str = "token_characters", word_length: int = 16) -> None:
        super().__init__()
        if word_length < 1:
            raise InputError("word_length must be at least 1")
        self.namespace, self.word_length = namespace, word_length

    def count_text(self, text: Text, is_passage: bool, counter: Counts) -> None:
        add_counts(counter[self.namespace], "".join(text.words))

    def look_up(self, word: str, vocab: Vocabulary) -> bytes:
        known = vocab.get_token_to_index_vocabulary(self.namespace)
        ids = [known.get(character, UNKNOWN_INDEX) for character in word[: self.word_length]]
        return np.array(ids + [0] * (self.word_length - len(ids)), np.int32).tobytes()

    def arrays(self, segment: Segment, partner: Segment | None, vocab: Vocabulary) -> Arrays:
        packed = b"".join(self.looked_up(segment.words, vocab, self.namespace))
        return {"token_characters": np.frombuffer(packed, np.int32).reshape(-1, self.word_length)}
