"""Embeds report 2's token features."""

import torch
from allennlp.modules import TokenEmbedder
from overrides import override
from torch import Tensor, nn

from qa_plugins.answering.featurizers.features import TAG_FEATURES, VALUE_FEATURES, checked
from qa_plugins.answering.tagging import ENTITY_COUNT, POS_COUNT


@TokenEmbedder.register("qa_features")
class FeatureEmbedder(TokenEmbedder):
    """Tags get trained vectors, and the other features are one number each."""

    def __init__(
        self, features: list[str] | None = None, pos_dim: int = 12, entity_dim: int = 8
    ) -> None:
        super().__init__()
        chosen = checked(features)
        shapes = {"pos": (POS_COUNT, pos_dim), "entity": (ENTITY_COUNT, entity_dim)}
        tables = {name: nn.Embedding(*shapes[name]) for name in TAG_FEATURES if name in chosen}
        for table in tables.values():
            nn.init.normal_(table.weight, std=0.3)
        self.tags = nn.ModuleDict(tables)
        self._tags_dim = sum(table.embedding_dim for table in tables.values())
        self._columns = [column for column, name in enumerate(VALUE_FEATURES) if name in chosen]

    @override
    def get_output_dim(self) -> int:
        return self._tags_dim + len(self._columns)

    def forward(self, tags: Tensor, values: Tensor) -> Tensor:
        """(batch, length, 2) tags and (batch, length, 4) values, to (batch, length, width)."""
        embedded = [table(tags[..., TAG_FEATURES.index(name)]) for name, table in self.tags.items()]
        return torch.cat([*embedded, *(values[..., column, None] for column in self._columns)], -1)
