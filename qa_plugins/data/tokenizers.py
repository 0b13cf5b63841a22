"""AllenNLP's Tokenizers over this package's splitters, and the other way round."""

import sys

from allennlp.data import Token, Tokenizer
from overrides import override

from qa_plugins.answering.pieces import PieceSplitter
from qa_plugins.answering.text import Text
from qa_plugins.answering.words import WordSplitter
from qa_plugins.data.pretrained import transformer_files


class OffsetTokenizer(Tokenizer):
    def split(self, source: str) -> Text:
        raise NotImplementedError

    @override
    def tokenize(self, text: str) -> list[Token]:
        split = self.split(text)
        spans = zip(
            split.words, split.offsets.starts.tolist(), split.offsets.ends.tolist(), strict=True
        )
        return [Token(word, idx=start, idx_end=end) for word, start, end in spans]


@Tokenizer.register("qa_spacy")
class WordTokenizer(WordSplitter, OffsetTokenizer):
    """spaCy's English rules, which need no pipeline."""


@Tokenizer.register("qa_transformer")
class PieceTokenizer(PieceSplitter, OffsetTokenizer):
    """A transformer's own pieces."""

    def __init__(self, model_name: str, serialization_dir: str | None = None) -> None:
        super().__init__(transformer_files(model_name, serialization_dir))


class StockSplitter:
    """Finds the offsets of any other tokenizer's tokens."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer

    def split(self, source: str) -> Text:
        words = (str(token.text) for token in self._tokenizer.tokenize(source))
        return Text.from_words([word for word in words if word.strip()], source)

    def room(self, question_length: int) -> int:
        return sys.maxsize
