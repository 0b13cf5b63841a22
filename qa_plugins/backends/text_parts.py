"""Builds the splitter, featurizers and vocabulary that an export's manifest describes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from qa_plugins.answering.featurizers.base import Featurizer
from qa_plugins.answering.featurizers.contextual import PieceFeaturizer, TransformerXlFeaturizer
from qa_plugins.answering.featurizers.features import TokenFeaturizer
from qa_plugins.answering.featurizers.words import CharacterFeaturizer, WordFeaturizer
from qa_plugins.answering.pieces import PieceSplitter
from qa_plugins.answering.windower import Windower
from qa_plugins.answering.words import WordSplitter
from qa_plugins.archives.layout import asset_path
from qa_plugins.archives.manifest import Manifest
from qa_plugins.errors import require

# Under the names that their AllenNLP wrappers are registered by.
SPLITTERS: dict[str, Any] = {"qa_spacy": WordSplitter, "qa_transformer": PieceSplitter}
FEATURIZERS: dict[str, Any] = {
    "qa_words": WordFeaturizer,
    "qa_characters": CharacterFeaturizer,
    "qa_features": TokenFeaturizer,
    "qa_transformer": PieceFeaturizer,
    "qa_transformer_xl": TransformerXlFeaturizer,
}
WINDOW_SETTINGS = {f"dataset_reader.{name}": name for name in ("window", "stride", "question_cap")}
_ASSET_ARGUMENTS = ("folder", "pipeline")


class StoredVocabulary:
    def __init__(self, tokens: dict[str, list[str]]) -> None:
        self._indices = {
            namespace: dict(zip(each, range(len(each)), strict=True))
            for namespace, each in tokens.items()
        }

    def get_token_to_index_vocabulary(self, namespace: str) -> dict[str, int]:
        return self._indices.get(namespace, {})


def stored_featurizers(manifest: Manifest, folder: Path) -> dict[str, Featurizer]:
    return {name: _built(FEATURIZERS, part, folder) for name, part in manifest.featurizers.items()}


def stored_windower(
    manifest: Manifest, folder: Path, featurizers: Sequence[Featurizer]
) -> Windower:
    cuts: dict[str, Any] = {name: manifest.settings[key] for key, name in WINDOW_SETTINGS.items()}
    return Windower(_built(SPLITTERS, manifest.splitter, folder), featurizers, **cuts)


def _built(kinds: dict[str, Any], part: dict[str, Any], folder: Path) -> Any:
    if part["type"] == "qa_spacy" or "pipeline" in part:
        require("spacy")
    arguments = {
        key: asset_path(folder, value) if key in _ASSET_ARGUMENTS else value
        for key, value in part.items()
        if key != "type"
    }
    return kinds[part["type"]](**arguments)
