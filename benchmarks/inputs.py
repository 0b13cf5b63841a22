"""The files that the benchmarks run on, cut from the user's SQuAD file."""

import json
import random
import sys
from pathlib import Path

import numpy as np
import spacy
from more_itertools import chunked

from qa_plugins.data.tokenizers import WordTokenizer
from qa_plugins.datasets.examples import Example
from qa_plugins.datasets.reading import read_examples

TRAINING_BATCHES = 4  # of 64 rows
COMMAND_QUESTIONS = 1024  # for the whole `train` command
PREDICTION_PASSAGES = 48  # drawn at random, with all their questions


def prepare(data: Path, work: Path) -> None:
    examples, generator = read_examples(str(data)), random.Random(0)
    _write_squad(work / "train.json", _typical_batches(examples, generator, TRAINING_BATCHES))
    passages = list(dict.fromkeys(example.contexts for example in examples))
    chosen = set(generator.sample(passages, min(PREDICTION_PASSAGES, len(passages))))
    rows = [
        {"id": each.id, "question": each.question, "passage": each.contexts[0]}
        for each in examples
        if each.contexts in chosen
    ]
    (work / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    longer = _typical_batches(examples, generator, COMMAND_QUESTIONS // 64)
    _write_squad(work / "longer.json", longer)
    words = WordTokenizer().split(" ".join(passage[0] for passage in passages[:500])).words
    vector = " ".join(f"{value:.4f}" for value in np.random.default_rng(0).normal(0, 0.4, 300))
    lines = (f"{word} {vector}\n" for word in dict.fromkeys(words))
    (work / "vectors.txt").write_text("".join(lines), encoding="utf-8")
    spacy.blank("en").to_disk(work / "blank")  # stock would download a pipeline, and run it


def _typical_batches(
    examples: list[Example], generator: random.Random, count: int
) -> list[Example]:
    """Evenly spaced batches of a sorted pool. So few random rows would be mostly padding."""
    pool = generator.sample(examples, min(4096, len(examples)))
    pool.sort(key=lambda each: len(WordTokenizer().split(each.contexts[0])))
    batches = list(chunked(pool, 64))
    step = max(len(batches) // count, 1)
    return [each for batch in batches[step // 2 :: step] for each in batch]


def _write_squad(path: Path, examples: list[Example]) -> None:
    paragraphs = [
        {
            "context": each.contexts[0],
            "qas": [
                {
                    "id": each.id,
                    "question": each.question,
                    "answers": [
                        {"text": text, "answer_start": start} for text, start in each.answers or ()
                    ],
                    "is_impossible": not each.answers,
                }
            ],
        }
        for each in examples
    ]
    path.write_text(json.dumps({"data": [{"paragraphs": paragraphs}]}))


if __name__ == "__main__":
    prepare(*map(Path, sys.argv[1:]))
