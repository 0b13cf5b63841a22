"""The character CNN."""

import torch
from allennlp.data import Vocabulary
from allennlp.modules import TokenEmbedder
from overrides import override
from torch import Tensor, nn

from qa_plugins.answering.featurizers.words import UNKNOWN_INDEX
from qa_plugins.device import active_dtype
from qa_plugins.modules.dropout import Dropout
from qa_plugins.modules.masking import mask_bias


@TokenEmbedder.register("qa_characters")
class CharacterEmbedder(TokenEmbedder):
    """Convolution, max-pool and ReLU (Kim 2014), over a word's characters.

    The kernel is centred, so a one-letter word has features.
    """

    def __init__(
        self,
        vocab: Vocabulary,
        embedding_dim: int = 64,
        num_filters: int = 64,
        kernel_size: int = 5,
        dropout: float = 0.0,
        vocab_namespace: str = "token_characters",
    ) -> None:
        super().__init__()
        self._namespace = vocab_namespace
        self.embedding = nn.Embedding(vocab.get_vocab_size(vocab_namespace), embedding_dim, 0)
        self.convolution = nn.Conv2d(
            embedding_dim, num_filters, (1, kernel_size), padding=(0, kernel_size // 2)
        )
        self._dropout, self._exported = Dropout(dropout), False

    def add_characters(self, vocab: Vocabulary) -> None:
        """Grows to a vocabulary that has been extended. New characters start as the unknown one."""
        weight = self.embedding.weight
        added = vocab.get_vocab_size(self._namespace) - len(weight)
        weight.data = torch.cat([weight, weight[UNKNOWN_INDEX].expand(added, -1)]).detach()

    @override
    def get_output_dim(self) -> int:
        return self.convolution.out_channels

    def prepare_for_export(self) -> None:
        self._exported = True

    def forward(self, token_characters: Tensor) -> Tensor:
        """(..., characters) of ids, where 0 is padding, to (..., num_filters)."""
        characters = token_characters.flatten(0, -2)  # (words, characters)
        pooled = (self._unpadded if self._exported else self._as_image)(characters)
        return pooled.relu().unflatten(0, token_characters.shape[:-1])

    def _as_image(self, characters: Tensor) -> Tensor:
        table = self.embedding.weight.to(active_dtype(self.embedding.weight))
        embedded = self._dropout(nn.functional.embedding(characters, table, 0))
        # As one image with a row for each word and its channels last: the layout that oneDNN wants.
        features = self.convolution(embedded[None].permute(0, 3, 1, 2))[..., : characters.size(1)]
        features = features + mask_bias(characters > 0, features.dtype)
        return nn.functional.max_pool2d(features, (1, characters.size(1)))[0, :, :, 0].T

    def _unpadded(self, characters: Tensor) -> Tensor:
        """The same, as one product over the real characters, which are about a quarter of all."""
        size, real = self.convolution.kernel_size[1], (characters > 0).flatten()
        table = nn.functional.pad(self.embedding.weight, (0, 0, 1, 0))  # row 0 lies past an edge
        wide = nn.functional.pad(characters + 1, (size // 2, size // 2))
        around = torch.stack([wide[:, n : n + characters.size(1)] for n in range(size)], -1)
        around = around.flatten(0, 1).index_select(0, real.nonzero()[:, 0])  # (real ones, size)
        kernel = self.convolution.weight[:, :, 0].mT.flatten(1)
        embedded = nn.functional.embedding(around, table).flatten(1)
        features = nn.functional.linear(embedded, kernel, self.convolution.bias)
        # Padding repeats its word's last character, which leaves the maximum as it is.
        return nn.functional.embedding((real.cumsum(0) - 1).view_as(characters), features).amax(1)
