"""Reads word vectors from a GloVe or word2vec text file, or from a spaCy pipeline."""

import codecs
import itertools
import json
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from more_itertools import chunked

from qa_plugins.answering.spacy_pipelines import find_pipeline, load_pipeline
from qa_plugins.cache import Store, from_file
from qa_plugins.downloads import is_url, local_path
from qa_plugins.errors import InputError
from qa_plugins.files import open_bytes
from qa_plugins.progress import progress

NONE = "none"
_CACHE_GIGABYTES = 4
_LARGEST = float(np.finfo(np.float16).max)


class Vectors(NamedTuple):
    rows: dict[str, int]  # in the source's order, which is commonest first
    matrix: np.ndarray  # (rows, width), float16


def vectors_file(source: str) -> Path:
    """The file that holds a source's numbers."""
    if is_url(source) or Path(source).expanduser().is_file():
        return local_path(source)
    if source.isidentifier() or Path(source).expanduser().is_dir():
        return find_pipeline(source) / "vocab" / "vectors"
    raise InputError(f"{source}: no such file of word vectors (QA_VECTORS)")


def read_vectors(source: str, words: Collection[str], common: int) -> Vectors:
    """The vectors of `words`, and of the source's first `common` words."""
    path, store = vectors_file(source), Store("vectors", _CACHE_GIGABYTES)
    read = _from_file if is_url(source) or Path(source).expanduser().is_file() else _from_pipeline

    def choose() -> bytes:
        vectors = read(source, words, common)
        packed = _packed(vectors)
        if common > 1:  # a vocabulary is made of these words, and its embedder asks for them next
            from_file(path, store, lambda: packed, "1", *sorted(vectors.rows))
        return packed

    return _unpacked(from_file(path, store, choose, str(common), *sorted(words)))


def _packed(vectors: Vectors) -> bytes:
    header = json.dumps([list(vectors.rows), vectors.matrix.shape]).encode()
    return header + b"\n" + vectors.matrix.tobytes()


def _unpacked(value: bytes) -> Vectors:
    end = value.index(b"\n")
    words, shape = json.loads(value[:end])
    matrix = np.frombuffer(value, np.float16, offset=end + 1).reshape(shape).copy()
    return Vectors(dict(zip(words, itertools.count())), matrix)


def vectors_of(source: str, words: Collection[str]) -> Vectors:
    return read_vectors(source, words, common=1)


def _from_pipeline(location: str, words: Collection[str], common: int) -> Vectors:
    vocab = load_pipeline(location, keep=()).vocab
    if not vocab.vectors.n_keys or vocab.vectors.mode != "default":
        raise InputError(f"the spaCy pipeline {location} has no word vectors. Try en_core_web_lg.")
    ranked = sorted(vocab.vectors.key2row.items(), key=lambda item: item[1])
    named = ((vocab.strings[key], row) for key, row in ranked if key in vocab.strings)
    chosen = {
        word: row
        for rank, (word, row) in enumerate(named)
        if (rank < common or word in words) and word.split() == [word]
    }
    matrix = np.asarray(vocab.vectors.data)[list(chosen.values())].astype(np.float16)
    return Vectors(dict(zip(chosen, itertools.count())), matrix)


def _from_file(location: str, words: Collection[str], common: int) -> Vectors:
    wanted = {word.encode("utf-8", "replace") for word in words}
    rows: dict[str, int] = {}

    def chosen(lines: Iterator[tuple[int, bytes]], width: int) -> Iterator[tuple[int, bytes]]:
        # Only these lines are parsed, which is a tenth of GloVe 840B.
        for rank, (number, line) in enumerate(lines):
            if rank >= common and line[:200].split(None, 1)[0] not in wanted:
                continue
            fields = line.split()
            if len(fields) < width:
                raise InputError(f"{location}, line {number}: expected a word and {width} numbers")
            word = fields[0].decode("utf-8", "replace")
            # Words that hold spaces, as some of GloVe 840B's do, never match a token.
            if len(fields) == width + 1 and word not in rows and word.split() == [word]:
                rows[word] = len(rows)
                yield number, b" ".join(fields[1:])
            elif len(fields) == width and not line[:1].isspace():
                raise InputError(f"{location}, line {number}: expected a word and {width} numbers")

    with open_bytes(location) as stream:
        if stream.peek(3).startswith(codecs.BOM_UTF8):
            stream.read(3)
        bar = progress(stream, "reading vectors", " words")
        lines = ((number, line) for number, line in enumerate(bar, 1) if not line[:200].isspace())
        head = list(itertools.islice(lines, 20))
        if head and len(first := head[0][1].split()) == 2 and all(map(bytes.isdigit, first)):
            head.pop(0)  # word2vec's count and width
        counts = sorted(len(line.split()) for _, line in head)
        width = counts[(len(counts) - 1) // 2] - 1 if counts else 0
        if width < 1 or any(b"\0" in line for _, line in head):
            raise InputError(f"{location} is not a UTF-8 text file of GloVe or word2vec vectors")
        blocks = chunked(chosen(itertools.chain(head, lines), width), 10_000)
        matrices = [
            np.zeros((0, width), np.float16),
            *(_parse(block, location) for block in blocks),
        ]
    return Vectors(rows, np.concatenate(matrices))


def _parse(block: list[tuple[int, bytes]], location: str) -> np.ndarray:
    try:
        matrix = np.loadtxt([values for _, values in block], np.float32, comments=None, ndmin=2)
        if (np.abs(matrix) <= _LARGEST).all():
            return matrix.astype(np.float16)
    except ValueError:
        pass
    if len(block) == 1:
        raise InputError(f"{location}, line {block[0][0]}: the vector is not all ordinary numbers")
    return np.concatenate([_parse([line], location) for line in block])  # finds the bad line
