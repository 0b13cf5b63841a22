"""Our experiments with the reports' settings, and allennlp-models' at the same sizes."""

from pathlib import Path
from typing import Any

from allennlp.common import Params

from qa_plugins.configs import experiments_folder

STOCK = "stock-"


def config(name: str, work: Path, data: Path) -> Params:
    """`name` is an experiment, or `stock-bidaf` or `stock-qanet`. It does not validate."""
    vectors = str(work / "vectors.txt")
    variables = {"QA_TRAIN": str(data), "QA_VECTORS": vectors, "QA_TEACHER": ""}
    path = experiments_folder() / "ablations" / f"{name.removeprefix(STOCK)}_report.jsonnet"
    ours = Params.from_file(path, ext_vars=variables).params
    del ours["validation_data_path"], ours["validation_data_loader"]
    ours["trainer"] |= {"num_epochs": 1, "callbacks": []}
    return Params(_stock(ours, name.removeprefix(STOCK), work) if name.startswith(STOCK) else ours)


def _stock(ours: dict[str, Any], name: str, work: Path) -> dict[str, Any]:
    hidden = ours["model"]["embedder"]["hidden_dim"]
    characters = {
        "type": "character_encoding",
        "embedding": {"embedding_dim": 64, "vocab_namespace": "token_characters"},
        "encoder": {
            "type": "cnn",
            "embedding_dim": 64,
            "num_filters": 64,
            "ngram_filter_sizes": [5],
        },
    }
    words = {
        "type": "embedding",
        "pretrained_file": str(work / "vectors.txt"),
        "embedding_dim": 300,
        "trainable": False,
        "projection_dim": hidden - 64,  # so that its highway is as narrow as ours
    }
    width = 2 * hidden if name == "bidaf" else hidden
    model: dict[str, Any] = {
        "type": name,
        "text_field_embedder": {
            "token_embedders": {"tokens": words, "token_characters": characters}
        },
        "num_highway_layers": 2,
        "matrix_attention" if name == "bidaf" else "matrix_attention_layer": {
            "type": "linear",
            "combination": "x,y,x*y",
            "tensor_1_dim": width,
            "tensor_2_dim": width,
        },
    }
    if name == "bidaf":
        lstm = {"type": "lstm", "bidirectional": True, "hidden_size": hidden}
        model["phrase_layer"] = lstm | {"input_size": hidden}
        model["modeling_layer"] = lstm | {"input_size": 8 * hidden, "num_layers": 2, "dropout": 0.2}
        model["span_end_encoder"] = lstm | {"input_size": 14 * hidden}
    else:
        sizes = ("input_dim", "hidden_dim", "attention_projection_dim", "feedforward_hidden_dim")
        blocks = {"type": "qanet_encoder", "num_attention_heads": 8, **dict.fromkeys(sizes, hidden)}
        model["phrase_layer"] = blocks | {
            "num_blocks": 1,
            "num_convs_per_block": 4,
            "conv_kernel_size": 7,
        }
        model["modeling_layer"] = blocks | {
            "num_blocks": 7,
            "num_convs_per_block": 2,
            "conv_kernel_size": 5,
        }
    return {
        "dataset_reader": {
            "type": "squad2",
            "tokenizer": {"type": "spacy", "language": str(work / "blank"), "pos_tags": False},
            "token_indexers": {
                "tokens": {"type": "single_id"},
                "token_characters": {"type": "characters", "min_padding_length": 5},
            },
        },
        "train_data_path": ours["train_data_path"],
        "model": model,
        "data_loader": {
            "batch_sampler": {"type": "bucket", "batch_size": ours["data_loader"]["batch_size"]}
        },
        "trainer": {
            "num_epochs": 1,
            "grad_norm": 5.0,
            "optimizer": ours["trainer"]["optimizer"],
            "moving_average": {"type": "exponential"},
            "run_confidence_checks": False,
        },
    }
