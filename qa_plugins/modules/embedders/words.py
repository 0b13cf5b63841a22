"""Word vectors that stay frozen, but for the unknown word's."""

import json

import torch
from allennlp.data import Vocabulary
from allennlp.modules import TokenEmbedder
from overrides import override
from torch import Tensor, nn

from qa_plugins.answering.featurizers.words import UNKNOWN_INDEX
from qa_plugins.archives.layout import asset, weights_are_stored
from qa_plugins.data.vectors import NONE, Vectors, vectors_of
from qa_plugins.errors import InputError
from qa_plugins.modules.dropout import Dropout

_SPREAD = 0.4  # GloVe's standard deviation, to which vectors from any source are scaled


@TokenEmbedder.register("qa_words")
class WordEmbedder(TokenEmbedder):
    """`pretrained_file` sets the width. With `none`, vectors of `embedding_dim` are trained.

    A word that the source lacks shares the trained unknown vector.
    """

    def __init__(
        self,
        vocab: Vocabulary,
        pretrained_file: str = NONE,
        embedding_dim: int = 64,
        train_unknown: bool = True,
        dropout: float = 0.0,
        vocab_namespace: str = "tokens",
        serialization_dir: str | None = None,
    ) -> None:
        super().__init__()
        self._namespace = vocab_namespace
        vectors = None
        if pretrained_file != NONE and not weights_are_stored(serialization_dir):
            vectors = vectors_of(pretrained_file, self._words(vocab, UNKNOWN_INDEX + 1))
        found = {
            "width": vectors.matrix.shape[1] if vectors else embedding_dim,
            "frozen": bool(vectors),
        }
        path = asset(
            serialization_dir, f"{vocab_namespace}.json", lambda p: p.write_text(json.dumps(found))
        )
        shape = json.loads(path.read_text())

        size = vocab.get_vocab_size(vocab_namespace), shape["width"]
        self.frozen: bool = shape["frozen"]
        table = (
            torch.zeros(size, dtype=torch.float16) if self.frozen else torch.randn(size) * _SPREAD
        )
        self.weight = nn.Parameter(table, requires_grad=not self.frozen)
        # 1 or 0. AllenNLP's tools subtract and average whatever is stored, which booleans refuse.
        self.known: Tensor = nn.Buffer(torch.ones(size[0]))
        self.scale = nn.Buffer(torch.ones(()))
        self.unknown = nn.Parameter(torch.zeros(size[1]), requires_grad=train_unknown)
        self.known[UNKNOWN_INDEX] = 0
        self._dropout = Dropout(dropout)
        if vectors:
            self._fill(vocab, vectors, UNKNOWN_INDEX + 1)
            spread = torch.from_numpy(vectors.matrix[:50_000]).float().square().mean().sqrt()
            self.scale.fill_(_SPREAD / spread.clamp(min=1e-6))

    def _words(self, vocab: Vocabulary, first: int) -> list[str]:
        words = vocab.get_index_to_token_vocabulary(self._namespace)
        return [words[index] for index in range(first, len(words))]

    def _fill(self, vocab: Vocabulary, vectors: Vectors, first: int) -> None:
        rows = torch.tensor(
            [vectors.rows.get(word, -1) for word in self._words(vocab, first)]
        ).long()
        self.weight[first:] = torch.from_numpy(vectors.matrix)[rows]
        self.known[first:] = rows >= 0

    def add_words(self, vocab: Vocabulary, source: str) -> None:
        """Grows to a vocabulary that has been extended, with vectors from `source`."""
        first, width = self.weight.shape
        added = vocab.get_vocab_size(self._namespace) - first
        self.weight.data = torch.cat([self.weight, self.unknown.to(self.weight).expand(added, -1)])
        self.known = torch.cat([self.known, self.known.new_ones(added)])
        if self.frozen and added:
            vectors = vectors_of(source, self._words(vocab, first))
            index = vocab.get_token_index(next(iter(vectors.rows)), self._namespace)
            commonest = torch.from_numpy(vectors.matrix[0])
            if not (UNKNOWN_INDEX < index < first and self.weight[index].equal(commonest)):
                raise InputError(f"{source} is not the {width}-wide vectors that the model has")
            self._fill(vocab, vectors, first)

    @override
    def get_output_dim(self) -> int:
        return self.weight.size(1)

    def forward(self, tokens: Tensor) -> Tensor:
        """(batch, length) of ids to (batch, length, width)."""
        vectors = nn.functional.embedding(tokens, self.weight).float() * self.scale
        return self._dropout(torch.where(self.known[tokens, None] > 0, vectors, self.unknown))
