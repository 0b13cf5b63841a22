"""Passages in a tantivy index, in memory or in a folder.

What is known of each file is kept in the index too, so that one commit changes both or neither.
"""

import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import tantivy
from tantivy import Occur, Query

from qa_plugins.documents.passages import Passage
from qa_plugins.documents.terms import analyzer, searchable
from qa_plugins.documents.walking import MARKER, Version
from qa_plugins.errors import InputError
from qa_plugins.writing import refuse_other_folder, replacing

FORMAT = 1
_AGAIN = "Delete it and run qa index again."
_ANALYZER = "qa_english"


class File(NamedTuple):
    path: str  # absolute
    source: str  # as it was given
    nearby: str  # relative to the index, for when both have moved
    about: str  # the words of its name
    version: Version
    passages: int = 0
    problem: str = ""


def _schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    for name in ("words", "addresses"):
        builder.add_text_field(name, tokenizer_name=_ANALYZER, index_option="freq")
    for name in ("kind", "key"):  # "passage" or "file", and that with the file's path
        builder.add_text_field(name, tokenizer_name="raw", index_option="basic")
    return builder.add_bytes_field("value", stored=True).build()


class Index:
    """Any number of threads may search. They see the index as it was last opened or changed."""

    def __init__(self, folder: str | None = None, create: bool = False) -> None:
        self.folder, self._schema = folder, _schema()
        if folder and create and not os.path.exists(os.path.join(folder, MARKER)):
            _claim(Path(folder))
        with self._reading():
            if folder is None:
                self._index = tantivy.Index(self._schema)
            else:
                _check_format(folder)
                self._index = tantivy.Index(self._schema, folder) if create else self._open(folder)
            self._index.register_tokenizer(_ANALYZER, analyzer())
            self._index.config_reader("manual")
            self._searcher = self._index.searcher()

    def _open(self, folder: str) -> tantivy.Index:
        if not tantivy.Index.exists(folder):
            raise InputError(f"the index in {folder} was never finished. Run qa index again.")
        if os.access(folder, os.W_OK):
            return tantivy.Index.open(folder)
        self._links = tempfile.TemporaryDirectory()  # tantivy makes a lock file, even to read
        for path in Path(folder).resolve().iterdir():
            if path.suffix != ".lock":
                Path(self._links.name, path.name).symlink_to(path)
        return tantivy.Index.open(self._links.name)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:  # a panic in Rust is no Exception, and cannot be imported
            damage = isinstance(error, ValueError) or type(error).__name__ == "PanicException"
            if isinstance(error, InputError) or not (damage and self.folder):
                raise
            raise InputError(f"the index in {self.folder} is damaged ({error}). {_AGAIN}") from None

    def count(self, term: str, field: str = "words") -> int:
        """Of passages that hold it. Deleted ones count until their segment is merged."""
        with self._reading():
            return self._searcher.doc_freq(field, term)

    def search(self, field: str, terms: Sequence[str], limit: int) -> list[tuple[str, Passage]]:
        """The best by BM25, each with its file's path."""
        clauses = [(Occur.Should, self._term(field, term, "freq")) for term in terms]
        return self._passages(Query.boolean_query(clauses), limit)

    def first(self, limit: int) -> list[tuple[str, Passage]]:
        return self._passages(self._term("kind", "passage"), limit)

    def files(self, kind: str = "file") -> list[File]:
        return self._files(self._term("kind", kind), self.count(kind, "kind"))

    def file(self, path: str) -> File:
        return self._files(self._term("key", _key("file", path)), 1)[0]

    def _term(self, field: str, term: str, option: str = "basic") -> Query:
        return Query.term_query(self._schema, field, term, option)

    def _passages(self, query: Query, limit: int) -> list[tuple[str, Passage]]:
        return [
            (path, Passage(text, body, tuple(map(tuple, pages)), links))
            for (path, body, pages, links), text in self._values(query, limit)
        ]

    def _files(self, query: Query, limit: int) -> list[File]:
        files = (File(*value) for value, _ in self._values(query, limit))
        return [file._replace(version=Version(*file.version)) for file in files]

    def _values(self, query: Query, limit: int) -> list[tuple[Any, str]]:
        """What is stored of each as JSON, and its text if it is a passage."""
        with self._reading():
            searcher = self._searcher
            hits = searcher.search(query, max(limit, 1), count=False).hits
            stored = (searcher.doc(address)["value"] for _, address in hits)
            return [(json.loads(value), b"".join(text).decode()) for value, *text in stored]

    @contextmanager
    def changing(self) -> Iterator["Changes"]:
        """Nothing is changed unless the block ends well."""
        try:
            # One thread keeps up with the reading, and passages that tie keep their order.
            writer = self._index.writer(heap_size=250_000_000, num_threads=1)
        except ValueError as error:
            busy = "another qa index is writing it" if "LockBusy" in str(error) else error
            raise InputError(f"{self.folder} cannot be written: {busy}") from None
        try:
            self._refresh()  # now that nobody else can change it
            yield Changes(writer)
            writer.commit()
        except ValueError as error:
            if type(error) is not ValueError or not self.folder:
                raise
            raise InputError(f"{self.folder} cannot be written: {error}") from None
        finally:
            writer.wait_merging_threads()
        self._refresh()

    def _refresh(self) -> None:
        self._index.reload()
        self._searcher = self._index.searcher()


class Changes:
    def __init__(self, writer: tantivy.IndexWriter) -> None:
        self._writer = writer

    def add_passage(self, file: File, passage: Passage) -> None:
        kind = "links" if passage.links else "passage"
        document = _document(kind, _key("passage", file.path), (file.path, *passage[1:]))
        document.add_bytes("value", passage.text.encode())
        words = searchable(f"{file.about}\n{passage.text}")
        document.add_text("addresses" if passage.links else "words", words)
        self._writer.add_document(document)

    def add_file(self, file: File, replace: bool) -> None:
        if replace:
            self.remove("file", file.path)
        document = _document("file", _key("file", file.path), file)
        if file.problem:
            document.add_text("kind", "problem")
        self._writer.add_document(document)

    def remove(self, kind: str, path: str) -> None:
        self._writer.delete_documents_by_term("key", _key(kind, path))


@lru_cache(maxsize=2)
def _key(kind: str, path: str) -> str:
    return json.dumps([kind, path])  # which is ASCII, whatever bytes the path has


def _document(kind: str, key: str, value: tuple[Any, ...]) -> tantivy.Document:
    document = tantivy.Document()
    document.add_text("kind", kind)
    document.add_text("key", key)
    document.add_bytes("value", json.dumps(value).encode())
    return document


def _claim(folder: Path) -> None:
    """An index holds the documents' text, so a new folder is for its owner only."""
    refuse_other_folder(folder, MARKER, "an index")
    folder.mkdir(0o700, parents=True, exist_ok=True)
    with replacing(folder / MARKER) as draft:
        draft.write_text(json.dumps({"format": FORMAT}) + "\n")


def _check_format(folder: str) -> None:
    marker = json.loads(Path(folder, MARKER).read_bytes())
    found = marker.get("format") if isinstance(marker, dict) else None
    if found != FORMAT:
        raise InputError(
            f"the index in {folder} has format {found!r:.20}, and this version reads format "
            f"{FORMAT}. {_AGAIN}"
        )
