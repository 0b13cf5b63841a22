"""Finds a pretrained model's files, by folder or by `NAME[@REVISION]` on the Hugging Face hub."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any

from qa_plugins.errors import InputError

# Without one, the hub's client uses HF_TOKEN or the stored login.
hub_token: ContextVar[str | bool | None] = ContextVar("hub_token", default=None)

_WEIGHTS = ("model.safetensors", "pytorch_model.bin")


def _is_folder(model_name: str) -> bool:
    return Path(model_name).expanduser().is_dir()


def hub_revision(model_name: str) -> str | None:
    """The commit that all of a model's files come from. A folder has none."""
    if _is_folder(model_name):
        return None
    repository, _, revision = model_name.partition("@")
    with _explained(model_name):
        config = _hub_file(repository, revision or None, ["config.json"])
    if config is None:
        raise InputError(f"{model_name} has no config.json")
    return config.parent.name


def _hub_file(repository: str, revision: str | None, choices: Sequence[str]) -> Path | None:
    """What is on disk is never asked for again."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

    cached = {name: try_to_load_from_cache(repository, name, revision=revision) for name in choices}
    for path in cached.values():
        if isinstance(path, str):
            return Path(path)
    download = partial(
        hf_hub_download, repository, revision=revision, token=hub_token.get(), etag_timeout=5
    )
    for name in (name for name in choices if cached[name] is None):  # the rest are known to lack
        try:
            return Path(download(name))
        except LocalEntryNotFoundError:
            raise
        except EntryNotFoundError:
            continue
    return None


def model_file(model_name: str, *choices: str) -> Path:
    """The first of these files that the model has."""
    if commit := hub_revision(model_name):
        with _explained(model_name):
            found = _hub_file(model_name.partition("@")[0], commit, choices)
    else:
        paths = (Path(model_name, name).expanduser() for name in choices)
        found = next(filter(Path.is_file, paths), None)
    if found is None:
        raise InputError(f"{model_name} has no {' or '.join(choices)}")
    return found


@contextmanager
def _explained(model_name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # transformers lets through whatever a damaged file gives
        raise InputError(f"could not load {model_name}{_reason(model_name, error)}") from error


def _reason(model_name: str, error: BaseException) -> str:
    from huggingface_hub import errors

    repository, _, revision = model_name.partition("@")
    log_in = "run `hf auth login` or set HF_TOKEN"
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, errors.GatedRepoError):
            page = f"https://huggingface.co/{repository}"
            return f": it is gated. Ask for access at {page}, and then {log_in}."
        if isinstance(cause, errors.RevisionNotFoundError):
            return f": {repository} has no branch, tag or commit named '{revision}'"
        if isinstance(cause, errors.RepositoryNotFoundError):
            return f": it is neither a folder nor a public model. For a private one, {log_in}."
        cause = cause.__cause__
    summary = str(error).strip().partition("\n")[0]
    if _is_folder(model_name):
        return f" ({summary})"
    return (
        f", as a folder or from the Hugging Face hub ({summary}). "
        "An experiment takes a local folder in QA_ENCODER."
    )


@contextmanager
def quiet_transformers() -> Iterator[None]:
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def from_pretrained(loader: Any, model_name: str, **options: Any) -> Any:
    """transformers' `from_pretrained`: no remote code, no chatter, and the disk before the hub."""
    from huggingface_hub import try_to_load_from_cache

    folder = model_file(model_name, "config.json").parent
    options |= {"trust_remote_code": False}
    with quiet_transformers(), _explained(model_name):
        if _is_folder(model_name):
            return loader.from_pretrained(folder, **options)
        repository = model_name.partition("@")[0]
        options |= {"revision": folder.name, "token": hub_token.get()}
        # A tokenizer whose settings were never fetched would load all the same, with wrong ones.
        settings = try_to_load_from_cache(repository, "tokenizer_config.json", revision=folder.name)
        if settings is not None and any((folder / name).exists() for name in _WEIGHTS):
            try:
                return loader.from_pretrained(repository, local_files_only=True, **options)
            except OSError:
                pass
        return loader.from_pretrained(repository, **options)
