"""Finds pretrained models, by hub name or folder, and keeps their small files with the run."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from qa_plugins.archives.layout import asset
from qa_plugins.cache import digest
from qa_plugins.errors import InputError

_TOKENIZER_FILES = (
    "tokenizer.json",
    "vocab.txt",
    "vocab.json",
    "sentencepiece.bpe.model",
    "spiece.model",
    "spm.model",
)


def _asset_name(model_name: str) -> str:
    return f"pretrained-{digest(model_name).hex()[:8]}"


def model_file(model_name: str, *choices: str) -> Path:
    """The first of these files that the model has. What is on disk is never asked for again."""
    folder = Path(model_name).expanduser()
    if folder.is_dir():
        found = [folder / name for name in choices if (folder / name).is_file()]
    else:
        from huggingface_hub import hf_hub_download, try_to_load_from_cache
        from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

        with _explained(model_name):
            cached = (try_to_load_from_cache(model_name, name) for name in choices)
            found = [Path(path) for path in cached if isinstance(path, str)]
            for name in choices:
                try:
                    found = found or [Path(hf_hub_download(model_name, name, etag_timeout=5))]
                except LocalEntryNotFoundError:
                    raise
                except EntryNotFoundError:
                    continue
    if not found:
        raise InputError(f"{model_name} has no {' or '.join(choices)}")
    return found[0]


@contextmanager
def _explained(model_name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"could not load {model_name}, as a folder or from the Hugging Face hub ({cause}). "
            "An experiment takes a local folder in QA_ENCODER."
        ) from error


def from_pretrained(loader: Any, model_name: str, **options: Any) -> Any:
    """transformers' `from_pretrained`: no remote code, no chatter, and the disk before the hub."""
    from transformers.utils import logging

    config = model_file(model_name, "config.json")
    options |= {"trust_remote_code": False}
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        with _explained(model_name):
            if Path(model_name).expanduser().is_dir():
                return loader.from_pretrained(config.parent, **options)
            # The weights come last, so a model that has them is wholly on disk.
            if any(config.parent.glob("*.safetensors")) or any(config.parent.glob("*.bin")):
                try:
                    return loader.from_pretrained(model_name, local_files_only=True, **options)
                except OSError:
                    pass
            return loader.from_pretrained(model_name, **options)
    finally:
        logging.set_verbosity(verbosity)


def transformer_files(model_name: str, serialization_dir: str | None) -> Path:
    """A folder with a Hugging Face model's `config.json` and `tokenizer.json`."""

    def copy(folder: Path) -> None:
        from transformers import AutoConfig, AutoTokenizer

        # With none of its files on disk a tokenizer loads all the same, as an empty one.
        model_file(model_name, *_TOKENIZER_FILES)
        tokenizer = from_pretrained(AutoTokenizer, model_name)
        if not hasattr(tokenizer, "backend_tokenizer"):
            raise InputError(f"{model_name} has no fast tokenizer, so it gives no offsets")
        folder.mkdir()
        tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
        (folder / "config.json").write_text(
            from_pretrained(AutoConfig, model_name).to_json_string(False)
        )

    return asset(serialization_dir, _asset_name(model_name), copy)


def transformer_xl_files(model_name: str, serialization_dir: str | None) -> Path:
    """A folder with `config.json` and `vocab.json`. The published `vocab.pkl` is a pickle."""

    def copy(folder: Path) -> None:
        folder.mkdir()
        for name in ("config.json", "vocab.json"):
            shutil.copyfile(model_file(model_name, name), folder / name)

    return asset(serialization_dir, _asset_name(model_name), copy)
