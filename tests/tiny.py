"""Stand-ins for pretrained things, small enough to build in a second."""

import random
import shutil
from functools import partial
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


def _word_pieces(path, **options):
    trainer = tokenizers.BertWordPieceTokenizer()
    trainer.train_from_iterator(TEXTS, 500, show_progress=False, **options)
    trainer.save_model(str(path))


def _byte_pairs(path):
    trainer = tokenizers.ByteLevelBPETokenizer()
    specials = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    trainer.train_from_iterator(TEXTS, 500, show_progress=False, special_tokens=specials)
    trainer.save_model(str(path))


def _sentence_pieces(path, name="spiece"):
    import sentencepiece

    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(TEXTS),
        model_prefix=path / name,
        vocab_size=300,
        pad_id=3,
        control_symbols="<sep>,<cls>,[SEP],[CLS]",
        minloglevel=2,
        num_threads=1,
    )


# How a family's tokenizer is made, where it is not as BERT's.
_TOKENIZERS = {
    **dict.fromkeys(("roberta", "longformer", "bart"), (_byte_pairs, "RobertaTokenizer")),
    **dict.fromkeys(("gpt2", "llama", "qwen2", "qwen3"), (_byte_pairs, "GPT2Tokenizer")),
    "deberta": (_byte_pairs, "DebertaTokenizer"),
    "funnel": (partial(_word_pieces, special_tokens=["<pad>", "<unk>"]), "FunnelTokenizer"),
    "splinter": (_word_pieces, "SplinterTokenizer"),
    "deberta-v2": (partial(_sentence_pieces, name="spm"), "DebertaV2Tokenizer"),
    "big_bird": (_sentence_pieces, "BigBirdTokenizer"),
    "xlnet": (_sentence_pieces, "XLNetTokenizer"),
    "t5": (_sentence_pieces, "T5Tokenizer"),
}
_SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
_SIZES |= {"intermediate_size": 64, "max_position_embeddings": 194, "initializer_range": 0.1}
_SETTINGS = {  # None leaves out one of _SIZES
    "bart": {"decoder_layers": 1, "decoder_attention_heads": 2, "encoder_ffn_dim": 8},
    "convbert": {"embedding_size": 32},
    "deberta": {"relative_attention": True, "pos_att_type": ["c2p", "p2c"]},
    "deberta-v2": {"relative_attention": True, "conv_kernel_size": 3},
    "distilbert": {"hidden_dim": 64, "intermediate_size": None},
    "funnel": {"num_hidden_layers": None, "block_sizes": [1, 1], "d_head": 16, "d_inner": 64},
    "longformer": {"attention_window": 8},
    **dict.fromkeys(("qwen2", "qwen3"), {"num_key_value_heads": 1, "head_dim": 16}),
    "squeezebert": {"embedding_size": 32},
    "t5": {"d_kv": 16, "d_ff": 64, "num_decoder_layers": 1, "decoder_start_token_id": 3},
    "xlnet": {"max_position_embeddings": None, "d_head": 16, "d_inner": 64},
}


def transformer(path, family, head=True):
    """A SentencePiece model is left as its tokenizer's only file."""
    path.mkdir()
    train, name = _TOKENIZERS.get(family, (_word_pieces, "BertTokenizer"))
    train(path)
    tokenizer = getattr(transformers, name).from_pretrained(path)
    settings = {k: v for k, v in (_SIZES | _SETTINGS.get(family, {})).items() if v is not None}
    for role in ("pad", "sep", "cls", "bos", "eos", "question"):
        if (number := getattr(tokenizer, f"{role}_token_id", None)) is not None:
            settings[f"{role}_token_id"] = number
    config = transformers.AutoConfig.for_model(family, vocab_size=len(tokenizer), **settings)
    torch.manual_seed(0)
    kind = transformers.AutoModelForQuestionAnswering if head else transformers.AutoModel
    kind.from_config(config).save_pretrained(path)
    if not any(path.glob("*.model")):
        tokenizer.save_pretrained(path)
    return path


def cross_encoder(path, encoder):
    """It shares the encoder's tokenizer, and its logits differ from text to text."""
    shutil.copytree(encoder, path)
    config = transformers.AutoConfig.from_pretrained(path, num_labels=1, initializer_range=0.3)
    transformers.BertForSequenceClassification(config).save_pretrained(path)
    return path


def build_all(folder: Path):
    words = {word.strip(".,?").lower() for text in TEXTS for word in text.split()}
    encoder = transformer(folder / "encoder", "bert", head=False)
    return SimpleNamespace(
        vectors=write_vectors(folder / "vectors.txt", [*sorted(words - {"skarvik"}), "zebra"]),
        pipeline=pipeline(folder / "pipeline"),
        xl=FIXTURES / "transformer_xl",
        encoder=encoder,
        cross_encoder=cross_encoder(folder / "cross_encoder", encoder),
        **{name: transformer(folder / name, name) for name in ("bert", "roberta", "distilbert")},
    )
