"""Prepares a run folder from a trained model, with room for the new data's words."""

import copy
import shutil
import sys
from pathlib import Path
from typing import Any

from allennlp.data import Vocabulary

from qa_plugins.answering.featurizers.words import spellings
from qa_plugins.archives.layout import ASSETS, BEST_WEIGHTS, INITIAL_WEIGHTS
from qa_plugins.archives.tensors import save_tensors
from qa_plugins.backends.opening import Opened
from qa_plugins.data.vectors import NONE
from qa_plugins.data.vocabulary import CHARACTERS, MIN_COUNT, WORDS, count_items, words_to_know
from qa_plugins.datasets.reading import read_examples
from qa_plugins.modules.embedders.characters import CharacterEmbedder
from qa_plugins.modules.embedders.sieve import SieveEmbedder
from qa_plugins.modules.embedders.transformer import TransformerEmbedder
from qa_plugins.modules.embedders.words import WordEmbedder
from qa_plugins.training.loader import WindowLoader
from qa_plugins.training.negatives import negatives_lacking


def finetuning_config(base: Opened, train: str, dev: str) -> dict[str, Any]:
    """The model and its reader, under a short and gentle schedule that has to beat its start.

    A reader that sees only answerable questions forgets how to abstain, so negatives are mined.
    """
    lacking = [negatives_lacking(read_examples(path)) for path in (train, dev)]
    mixes = [{"mix": [{"negatives": n}]} if n and base.model.abstains else {} for n in lacking]
    # Refusing mined questions must not make up for missing the user's own.
    keeping = {"type": "qa_beat_the_start", "no_worse": ["HasAns_f1"] if mixes[1] else []}
    model = copy.deepcopy(base.config["model"])
    model.pop("initializer", None)  # it may name files that only the model's maker had
    (model.get("relevance") or {}).pop("cross_encoder", None)  # and this would need a download
    modules = base.model.modules()
    pretrained = any(
        isinstance(each, TransformerEmbedder | SieveEmbedder)
        and next(each.parameters()).requires_grad
        for each in modules
    )
    return {
        "dataset_reader": copy.deepcopy(base.config["dataset_reader"]) | {"max_instances": None},
        "model": model,
        "vocabulary": {"type": "qa_vectors"},  # read from the run folder
        "train_data_path": train,
        "validation_data_path": dev,
        "data_loader": {"type": "qa_windows", "batch_size": 16, "training": True} | mixes[0],
        "validation_data_loader": {"type": "qa_windows"} | mixes[1],
        "trainer": {
            "type": "qa_trainer",
            "num_epochs": 3,
            "grad_norm": 1.0 if pretrained else 5.0,
            "optimizer": {"type": "adam", "lr": _pretrained_rate(base) if pretrained else 3e-4},
            "learning_rate_scheduler": {"type": "linear_with_warmup", "warmup_steps": 0},
            "callbacks": [{"type": "tensorboard"}, keeping],
        },
    }


def _pretrained_rate(base: Opened) -> float:
    """Narrow transformers need higher rates: 2e-5 at BERT's width, and 8e-5 at MiniLM's."""
    return min(2e-5 * (768 / base.model.embedder.get_output_dim()) ** 2, 8e-5)


def remove_working_files(folder: Path) -> None:
    """Once a run has its archive, these are several times the same weights."""
    for pattern in ("checkpoint_*.th", INITIAL_WEIGHTS, BEST_WEIGHTS):
        for path in folder.glob(pattern):
            path.unlink()


def save_model_files(base: Opened, folder: Path) -> None:
    """The vocabulary and assets that the model's config needs beside it."""
    base.model.vocab.save_to_files(str(folder / "vocabulary"))
    if (base.folder / ASSETS).exists():
        shutil.copytree(base.folder / ASSETS, folder / ASSETS)


def prepare_run(base: Opened, train: str, vectors: str | None, folder: Path) -> None:
    """Leaves `folder` as a run that was stopped before its first step."""
    model = base.model
    counter = count_items(WindowLoader(base.dataset_reader, train).iter_instances())
    for module in model.modules():
        if isinstance(module, WordEmbedder) and (vectors or not module.frozen):
            source = vectors if vectors and module.frozen else NONE
            _add_words(model.vocab, counter[WORDS], source)
            module.add_words(model.vocab, source)
        if isinstance(module, CharacterEmbedder):
            common = [character for character, n in counter[CHARACTERS].items() if n >= MIN_COUNT]
            model.vocab.add_tokens_to_namespace(common, CHARACTERS)
            module.add_characters(model.vocab)
    save_model_files(base, folder)
    save_tensors(model.state_dict(), folder / INITIAL_WEIGHTS)


def _add_words(vocab: Vocabulary, counts: dict[str, int], source: str) -> None:
    known = vocab.get_token_to_index_vocabulary(WORDS)
    new = {
        word: n for word, n in counts.items() if not any(form in known for form in spellings(word))
    }
    if new:
        before = len(known)
        vocab.add_tokens_to_namespace(words_to_know(new, source, common=1), WORDS)
        print(f"{vocab.get_vocab_size(WORDS) - before:,} new words have vectors", file=sys.stderr)
