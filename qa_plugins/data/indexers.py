"""The featurizers as TokenIndexers, which also work in a stock TextField."""

from typing import Any

import numpy as np
import torch
from allennlp.data import Token, TokenIndexer, Vocabulary
from overrides import override

from qa_plugins.answering.featurizers.base import Counts, Featurizer
from qa_plugins.answering.featurizers.contextual import PieceFeaturizer, TransformerXlFeaturizer
from qa_plugins.answering.featurizers.features import TokenFeaturizer, needs_tags
from qa_plugins.answering.featurizers.words import CharacterFeaturizer, WordFeaturizer
from qa_plugins.answering.tagging import copy_pipeline
from qa_plugins.answering.text import Segment, Text
from qa_plugins.archives.layout import asset
from qa_plugins.data.pretrained import transformer_files, transformer_xl_files


class ArrayIndexer(Featurizer, TokenIndexer):
    @override
    def count_vocab_items(self, token: Token, counter: Counts) -> None:
        self.count_text(Text.from_words([str(token.text)]), False, counter)

    @override(check_signature=False)
    def tokens_to_indices(self, tokens: list[Token], vocabulary: Vocabulary) -> dict[str, Any]:
        text = Text.from_words([str(token.text) for token in tokens])
        self.prepare([text], remember=False)
        return self.arrays(Segment(text, 0, len(text)), None, vocabulary)

    @override
    def as_padded_tensor_dict(
        self, tokens: dict[str, Any], padding_lengths: dict[str, int]
    ) -> dict[str, torch.Tensor]:
        tensors = {}
        for key, array in tokens.items():
            widths = [(0, padding_lengths[key] - len(array))] + [(0, 0)] * (array.ndim - 1)
            tensor = torch.from_numpy(np.pad(array, widths))
            tensors[key] = tensor.long() if array.dtype.kind == "i" else tensor
        return tensors


@TokenIndexer.register("qa_words")
class WordIndexer(WordFeaturizer, ArrayIndexer):
    pass


@TokenIndexer.register("qa_characters")
class CharacterIndexer(CharacterFeaturizer, ArrayIndexer):
    pass


@TokenIndexer.register("qa_features")
class FeatureIndexer(TokenFeaturizer, ArrayIndexer):
    """The `pipeline` is copied into the run, so that its archive does not need it installed."""

    def __init__(
        self,
        features: list[str] | None = None,
        pipeline: str = "en_core_web_sm",
        serialization_dir: str | None = None,
    ) -> None:
        folder = None
        if needs_tags(features):
            folder = asset(serialization_dir, "spacy", lambda path: copy_pipeline(pipeline, path))
        super().__init__(features, folder)


@TokenIndexer.register("qa_transformer")
class TransformerIndexer(PieceFeaturizer, ArrayIndexer):
    def __init__(self, model_name: str, serialization_dir: str | None = None) -> None:
        super().__init__(transformer_files(model_name, serialization_dir))


@TokenIndexer.register("qa_transformer_xl")
class TransformerXlIndexer(TransformerXlFeaturizer, ArrayIndexer):
    def __init__(self, model_name: str, serialization_dir: str | None = None) -> None:
        super().__init__(transformer_xl_files(model_name, serialization_dir))
