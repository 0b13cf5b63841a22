"""The embedding layer: words and characters through a highway, then features and context."""

import torch
from allennlp.data import TextFieldTensors
from allennlp.modules import Highway, TextFieldEmbedder, TokenEmbedder
from allennlp.modules.text_field_embedders import BasicTextFieldEmbedder
from allennlp.modules.token_embedders import Embedding, TokenCharactersEncoder
from overrides import override
from torch import Tensor, nn

from qa_plugins.modules.dropout import Dropout
from qa_plugins.modules.embedders.characters import CharacterEmbedder
from qa_plugins.modules.embedders.words import WordEmbedder

# These very classes: a subclass may add context.
_CONTEXT_FREE = (WordEmbedder, CharacterEmbedder, Embedding, TokenCharactersEncoder)


@TextFieldEmbedder.register("qa_highway")
class HighwayEmbedder(TextFieldEmbedder):
    """`token_embedders` are joined, projected to `hidden_dim` and sent through the highway.

    That is BiDAF's input layer (Seo et al. 2017), with a projection. `appended` embedders skip
    both. Where all the others are known to ignore a word's neighbours, a CPU embeds each distinct
    word of a batch once.
    """

    def __init__(
        self,
        token_embedders: dict[str, TokenEmbedder],
        hidden_dim: int,
        num_layers: int = 2,
        appended: dict[str, TokenEmbedder] | None = None,
        dropout: float = 0.0,
        dropout_across_time: bool = False,
    ) -> None:
        super().__init__()
        self._names, self._appended_names = sorted(token_embedders), sorted(appended or ())
        self.words = BasicTextFieldEmbedder(token_embedders)
        self.projection = nn.Linear(self.words.get_output_dim(), hidden_dim, bias=False)
        self.highway = Highway(hidden_dim, num_layers)
        self.appended = BasicTextFieldEmbedder(appended or {})
        self._dropout = Dropout(dropout, dropout_across_time)
        self._once_a_word = all(type(each) in _CONTEXT_FREE for each in token_embedders.values())

    def prepare_for_export(self) -> None:
        self._once_a_word = False

    @override
    def get_output_dim(self) -> int:
        return self.projection.out_features + self.appended.get_output_dim()

    def forward(self, text_field_input: TextFieldTensors, num_wrapping_dims: int = 0) -> Tensor:
        """Gives (batch, length, `get_output_dim()`)."""
        words = {name: text_field_input[name] for name in self._names}
        ids = [tensor for tensors in words.values() for tensor in tensors.values()]
        shape = ids[0].shape[: 2 + num_wrapping_dims]
        # On a GPU, finding the distinct words would make the host wait, and saves little.
        if self._once_a_word and ids[0].is_cpu and not self._watched():
            chosen, inverse = _distinct_rows(
                torch.cat([t.reshape(shape.numel(), -1) for t in ids], 1)
            )
            distinct = {
                name: {
                    key: t.flatten(0, len(shape) - 1)[chosen][None] for key, t in tensors.items()
                }
                for name, tensors in words.items()
            }
            embedded = self._embed(distinct, 0)[0].index_select(0, inverse).unflatten(0, shape)
        else:
            embedded = self._embed(words, num_wrapping_dims)
        if self._appended_names:
            others = {name: text_field_input[name] for name in self._appended_names}
            appended = self.appended(others, num_wrapping_dims).to(embedded.dtype)
            embedded = torch.cat([embedded, appended], -1)
        return self._dropout(embedded)

    def _watched(self) -> bool:
        """A hook, such as a saliency method's, expects a row for each token."""
        return any(each._forward_hooks for each in self.words.children())

    def _embed(self, words: TextFieldTensors, num_wrapping_dims: int) -> Tensor:
        return self.highway(self.projection(self.words(words, num_wrapping_dims)))


def _distinct_rows(rows: Tensor) -> tuple[Tensor, Tensor]:
    """The position of one copy of each distinct row, and for each row, which copy it equals.

    Rows are compared by a random linear hash of 64 bits, many times faster than `unique(dim=0)`.
    """
    factors = torch.empty(rows.size(1), dtype=torch.int64)
    factors.random_(generator=torch.Generator().manual_seed(0))
    keys, inverse = (rows * (factors | 1)).sum(1).unique(return_inverse=True)
    chosen = torch.empty_like(keys).scatter_(0, inverse, torch.arange(len(rows)))
    # Repeating a few rows keeps the number of shapes that oneDNN prepares kernels for small.
    return nn.functional.pad(chosen, (0, -len(chosen) % 32)), inverse
