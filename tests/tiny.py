"""Stand-ins for pretrained things, small enough to build in a second."""

import random
from pathlib import Path
from types import SimpleNamespace

import spacy
import tokenizers
import torch
import transformers

from tests.helpers import FIXTURES, ROWS

TEXTS = [row[key] for row in ROWS for key in ("question", "context")]


def write_vectors(path, words, width=12):
    lines = []
    for word in words:
        generator = random.Random(word)
        lines.append(" ".join([word, *(f"{generator.gauss(0, 0.4):.4f}" for _ in range(width))]))
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def pipeline(path):
    nlp = spacy.blank("en")
    ruler = nlp.add_pipe("attribute_ruler")
    ruler.add([[{"LIKE_NUM": True}]], {"POS": "NUM"})
    ruler.add([[{"LOWER": {"IN": ["ran", "runs", "run"]}}]], {"POS": "VERB", "LEMMA": "run"})
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "GPE", "pattern": "Oslo"}])
    nlp.to_disk(path)
    return path


def transformer(path, family, head=True):
    if family == "roberta":
        trainer = tokenizers.ByteLevelBPETokenizer()
        trainer.train_from_iterator(
            TEXTS,
            500,
            show_progress=False,
            special_tokens=["<s>", "<pad>", "</s>", "<unk>", "<mask>"],
        )
        loader = transformers.RobertaTokenizer
    else:
        trainer = tokenizers.BertWordPieceTokenizer()
        trainer.train_from_iterator(TEXTS, 500, show_progress=False)
        loader = transformers.BertTokenizer
    path.mkdir()
    trainer.save_model(str(path))
    tokenizer = loader.from_pretrained(path)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    sizes |= {"hidden_dim": 64} if family == "distilbert" else {"intermediate_size": 64}
    config = transformers.AutoConfig.for_model(
        family,
        vocab_size=len(tokenizer),
        max_position_embeddings=194,
        initializer_range=0.1,
        **sizes,
    )
    torch.manual_seed(0)
    kind = transformers.AutoModelForQuestionAnswering if head else transformers.AutoModel
    kind.from_config(config).save_pretrained(path)
    tokenizer.save_pretrained(path)
    return path


def build_all(folder: Path):
    words = {word.strip(".,?").lower() for text in TEXTS for word in text.split()}
    return SimpleNamespace(
        vectors=write_vectors(folder / "vectors.txt", [*sorted(words - {"skarvik"}), "zebra"]),
        pipeline=pipeline(folder / "pipeline"),
        xl=FIXTURES / "transformer_xl",
        encoder=transformer(folder / "encoder", "bert", head=False),
        **{name: transformer(folder / name, name) for name in ("bert", "roberta", "distilbert")},
    )
