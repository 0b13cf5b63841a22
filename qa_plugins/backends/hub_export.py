"""Writes a transformer reader as a folder that `AutoModelForQuestionAnswering` opens."""

import copy
import json
import shutil
from pathlib import Path
from typing import Any

import torch

from qa_plugins.answering.pieces import SETTINGS, Pieces, tokenizer_settings
from qa_plugins.backends.opening import Opened
from qa_plugins.data.batching import to_tensors
from qa_plugins.data.hub_files import from_pretrained, quiet_transformers
from qa_plugins.data.tokenizers import PieceTokenizer
from qa_plugins.errors import InputError
from qa_plugins.models.span import SpanModel
from qa_plugins.modules import hugging_face
from qa_plugins.modules.embedders.transformer import TransformerEmbedder
from qa_plugins.modules.heads.linear import LinearHead, LogitsHead
from qa_plugins.writing import replacing_folder

_MARKER, _KIND = "qa_export.json", "an export for transformers"
_PAIR = "Who built it?", "The bridge was built by Ada Lind in 1931, and it still stands."
_TOLERANCE = 1e-3


def export_transformers(base: Opened, target: Path) -> float:
    """Gives the largest difference between its logits and the source's, on one question."""
    embedder = _plain_transformer(base)
    with replacing_folder(target, _MARKER, _KIND) as folder, quiet_transformers():
        _as_reader(base.model, embedder).save_pretrained(folder)
        _write_tokenizer(embedder, folder)
        difference = _difference(base, embedder, folder)
        if not difference <= _TOLERANCE:
            raise InputError(f"transformers gives other logits for it (by {difference:.2g})")
        (folder / _MARKER).write_text(json.dumps({"largest_difference": difference}))
    return difference


def _plain_transformer(base: Opened) -> TransformerEmbedder:
    model = base.model
    parts = list(model.embedder.children())
    if not (
        type(model) is SpanModel
        and (model.encoder, model.interaction) == (None, None)
        and isinstance(model.head, LinearHead | LogitsHead)
        and isinstance(base.dataset_reader.tokenizer, PieceTokenizer)
        and len(parts) == 1
        and isinstance(parts[0], TransformerEmbedder)
    ):
        raise InputError(
            "transformers has no class for this model. --format transformers takes a Hugging Face "
            "reader, or one trained by the `transformer` experiment with no verifier. "
            "Any model can be exported with --format onnx."
        )
    return parts[0]


def _as_reader(model: SpanModel, embedder: TransformerEmbedder) -> Any:
    config: Any = copy.deepcopy(embedder.network.config)
    config.num_labels, config.name_or_path = 2, ""
    reader = hugging_face.empty_network(hugging_face.reader_class(config), config)
    weights = embedder.network.state_dict()
    if isinstance(model.head, LinearHead):
        weights = {f"{reader.base_model_prefix}.{name}": each for name, each in weights.items()}
        weights |= model.head.scores.state_dict(prefix="qa_outputs.")
    unused = {k: torch.zeros_like(v) for k, v in reader.state_dict().items() if "pooler." in k}
    if reader.load_state_dict(unused | weights, strict=False).missing_keys:
        raise InputError(
            f"{type(reader).__name__} has more layers than the encoder and the linear head that "
            "were trained here, so it cannot hold this model"
        )
    return reader


def _write_tokenizer(embedder: TransformerEmbedder, folder: Path) -> None:
    """As a generic one, since a model's own class would rebuild it with default settings."""
    shutil.copyfile(embedder.files / "tokenizer.json", folder / "tokenizer.json")
    pieces, settings = Pieces(embedder.files), tokenizer_settings(embedder.files)
    if not settings:  # an archive of format 1 or 2
        ids = pieces.lay_out([], []).ids
        numbers = {"pad_token": getattr(embedder.network.config, "pad_token_id", None)}
        numbers |= {"cls_token": ids[0], "sep_token": ids[-1]} if ids else {}
        name_of = pieces.tokenizer.id_to_token
        settings = {role: name_of(number) for role, number in numbers.items() if number is not None}
    settings.pop("is_causal", None)
    types = ["token_type_ids"] * embedder.has_types
    settings |= {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "model_input_names": ["input_ids", *types, "attention_mask"],
        "model_max_length": pieces.max_length,
    }
    (folder / SETTINGS).write_text(json.dumps(settings, indent=2))


@torch.no_grad()
def _difference(base: Opened, embedder: TransformerEmbedder, folder: Path) -> float:
    from transformers import AutoTokenizer

    model, instance = base.model.eval(), base.dataset_reader.text_to_instance(*_PAIR)
    passage = to_tensors([instance], base.dataset_reader, model.vocab, model.device)["passage"]
    window = instance["metadata"].metadata
    ours = model.embedder(passage)[0, 1 : len(window.passage)]  # with no autocast, so in fp32
    ours = model.head.scores(ours) if isinstance(model.head, LinearHead) else ours

    swapped = Pieces(embedder.files).passage_first
    tokenizer = from_pretrained(AutoTokenizer, str(folder))
    encoded = tokenizer(*_PAIR[:: -1 if swapped else 1], return_tensors="pt")
    output = hugging_face.pretrained_reader(str(folder))(**encoded)
    places = [at for at, side in enumerate(encoded.sequence_ids()) if side == (not swapped)]
    theirs = torch.cat([output.start_logits, output.end_logits]).T[places]
    return (ours.cpu() - theirs).abs().max().item() if ours.shape == theirs.shape else torch.inf
