import gzip
import zipfile

import numpy as np
import pytest
import spacy
import torch

from qa_plugins import InputError, cache
from qa_plugins.data import vectors
from qa_plugins.data.vectors import read_vectors

GLOVE = "the 1 2 3\n. . . 7 7 7\n. 4 5 6\nzoë 0 -1 1e-1\nrare 9 9 9\nthe 8 8 8\nrarer 3 3 3\n"
EXPECTED = {"the": [1, 2, 3], ".": [4, 5, 6], "zoë": [0, -1, 0.1], "rarer": [3, 3, 3]}


def check(source):
    rows, matrix = read_vectors(str(source), {"rarer", "absent", "the"}, common=4)
    assert list(rows) == list(EXPECTED)
    np.testing.assert_allclose(matrix, list(EXPECTED.values()), atol=1e-3)


@pytest.mark.parametrize(
    "text",
    [GLOVE, "7 3\n" + GLOVE.replace("\n", " \n"), "\ufeff" + GLOVE.replace("\n", "\r\n\r\n")],
)
def test_text_files(tmp_path, text):
    (tmp_path / "v.txt").write_bytes(text.encode())
    (tmp_path / "v.gz").write_bytes(gzip.compress(text.encode()))
    with zipfile.ZipFile(tmp_path / "v.zip", "w") as archive:
        archive.write(tmp_path / "v.txt", "v.txt")
    for name in ("v.txt", "v.gz", "v.zip"):
        check(tmp_path / name)


@pytest.mark.parametrize("line", ["cut 1 2", "cut 1 x 3", "cut 1 nan 3"])
def test_a_bad_line_is_named(tmp_path, line):
    (tmp_path / "v.txt").write_text(f"{GLOVE}{line}\n", encoding="utf-8")
    with pytest.raises(InputError, match="v.txt, line 8"):
        read_vectors(str(tmp_path / "v.txt"), set(), 100)


def test_a_spacy_pipeline(tmp_path):
    nlp = spacy.blank("en")
    for word, vector in (("a", [1, 2]), ("b", [3, 4]), ("c", [5, 6])):
        nlp.vocab.set_vector(word, np.array(vector, "f"))
    nlp.to_disk(tmp_path)
    rows, matrix = read_vectors(str(tmp_path), {"c"}, common=1)
    assert (list(rows), matrix.tolist()) == (["a", "c"], [[1, 2], [5, 6]])


def test_unseen_words_have_their_vectors_and_missing_ones_the_trained_unknown(reader, sources):
    embedder = reader.backend.model.embedder.words.token_embedder_words
    indexer = reader.backend.dataset_reader.token_indexers["words"]
    ids = [indexer.look_up(word, reader.backend.model.vocab) for word in ("Zebra", "Skarvik")]
    zebra, skarvik = embedder(torch.tensor(ids, device=reader.backend.model.device)).detach().cpu()
    rows, matrix = read_vectors(str(sources.vectors), {"zebra"}, 0)
    np.testing.assert_allclose(zebra / embedder.scale.cpu(), matrix[rows["zebra"]], atol=1e-3)
    assert torch.equal(skarvik, embedder.unknown.cpu()) and skarvik.abs().sum() > 0


def test_a_large_source_is_read_once_until_it_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_CACHED_FROM_BYTES", 0)
    read, calls = vectors._from_file, []
    monkeypatch.setattr(vectors, "_from_file", lambda *args: calls.append(1) or read(*args))
    (tmp_path / "v.txt").write_text(GLOVE, encoding="utf-8")
    check(tmp_path / "v.txt"), check(tmp_path / "v.txt")
    assert list(vectors.vectors_of(str(tmp_path / "v.txt"), list(EXPECTED)).rows) == list(EXPECTED)
    assert len(calls) == 1
    (tmp_path / "v.txt").write_text(GLOVE + "more 1 1 1\n", encoding="utf-8")
    check(tmp_path / "v.txt")
    assert len(calls) == 2
