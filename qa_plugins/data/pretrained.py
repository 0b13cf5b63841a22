"""Keeps a pretrained model's small files with the run, so that its archive stands alone."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from qa_plugins.answering.pieces import SETTINGS
from qa_plugins.archives.layout import ASSETS, asset
from qa_plugins.cache import digest
from qa_plugins.data.hub_files import from_pretrained, hub_revision, model_file
from qa_plugins.errors import InputError
from qa_plugins.files import read_json

_REVISION = "revision.json"
_TOKENIZER_FILES = (
    "tokenizer.json",
    "vocab.txt",
    "vocab.json",
    "sentencepiece.bpe.model",
    "sentencepiece.model",
    "spiece.model",
    "spm.model",
    "tokenizer.model",
)


def _kept(model_name: str, serialization_dir: str | None, write: Callable[[Path], None]) -> Path:
    def create(folder: Path) -> None:
        folder.mkdir()
        write(folder)
        if commit := hub_revision(model_name):
            (folder / _REVISION).write_text(json.dumps({model_name: commit}))

    return asset(serialization_dir, f"pretrained-{digest(model_name).hex()[:8]}", create)


def hub_revisions(folder: str | Path) -> dict[str, str]:
    """The commit of each hub model in a run folder or an unpacked archive."""
    paths = sorted(Path(folder, ASSETS).glob(f"*/{_REVISION}"))
    return {name: commit for path in paths for name, commit in read_json(path).items()}


def transformer_files(model_name: str, serialization_dir: str | None) -> Path:
    """A folder with a Hugging Face model's `config.json` and its tokenizer."""

    def write(folder: Path) -> None:
        from transformers import AutoConfig, AutoTokenizer

        config = from_pretrained(AutoConfig, model_name)
        tokenizer = from_pretrained(AutoTokenizer, model_name)
        # With none of its files a tokenizer loads all the same, as an empty one.
        model_file(model_name, *_TOKENIZER_FILES)
        if not hasattr(tokenizer, "backend_tokenizer"):
            raise InputError(f"{model_name} has no fast tokenizer, so it gives no offsets")
        tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
        (folder / SETTINGS).write_text(json.dumps(_tokenizer_settings(tokenizer, config)))
        (folder / "config.json").write_text(config.to_json_string(False))

    return _kept(model_name, serialization_dir, write)


def _tokenizer_settings(tokenizer: Any, config: Any) -> dict[str, Any]:
    """What `tokenizer.json` does not say, under transformers' names but for `is_causal`."""
    from transformers.models.auto import modeling_auto as kinds

    causal = getattr(config, "is_decoder", False) or (
        config.model_type in kinds.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
        and config.model_type not in (*kinds.MODEL_FOR_MASKED_LM_MAPPING_NAMES, "xlnet")
        and not config.is_encoder_decoder
    )
    return dict(tokenizer.special_tokens_map) | {
        "model_input_names": tokenizer.model_input_names,
        "padding_side": tokenizer.padding_side,
        "is_causal": causal,
    }


def transformer_xl_files(model_name: str, serialization_dir: str | None) -> Path:
    """A folder with `config.json` and `vocab.json`. The published `vocab.pkl` is a pickle."""

    def write(folder: Path) -> None:
        for name in ("config.json", "vocab.json"):
            shutil.copyfile(model_file(model_name, name), folder / name)

    return _kept(model_name, serialization_dir, write)
