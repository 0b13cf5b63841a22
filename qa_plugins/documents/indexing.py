"""Brings an index up to date with some files."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from qa_plugins.documents.blocks import Block
from qa_plugins.documents.extraction import read_blocks
from qa_plugins.documents.index import Changes, File, Index
from qa_plugins.documents.passages import passages
from qa_plugins.documents.reports import nothing_to_read
from qa_plugins.documents.terms import name_words
from qa_plugins.documents.walking import Found, Skipped, Version, cause_of, stamp_of, walk
from qa_plugins.errors import InputError
from qa_plugins.progress import progress

_PAGES_NAMED = 10


class Update(NamedTuple):
    files: Counter[str]  # new, changed, unchanged and removed, of those that could be read
    passages: int
    skipped: list[Skipped]


def update(index: Index, paths: Sequence[str], shown: bool = False) -> Update:
    """Afterwards the index holds what is under `paths`, and nothing else."""
    walked = list(walk(paths))
    skipped = [each for each in walked if isinstance(each, Skipped)]
    found = [each for each in walked if isinstance(each, Found)]
    counts, total = Counter[str](), 0
    with index.changing() as changes:
        known = {file.path: file for file in index.files()}
        for source, name in progress(found, "reading", " files", shown):
            path = os.path.abspath(source)
            nearby = os.path.relpath(path, index.folder) if index.folder else path
            about = name_words(name).encode(errors="replace").decode()
            file, old = File(path, source, nearby, about, Version()), known.pop(path, None)
            if old and old.about == about and (version := old.version.confirmed(path)):
                file, state = (
                    old._replace(source=source, nearby=nearby, version=version),
                    "unchanged",
                )
            else:
                if old:
                    changes.remove("passage", path)
                file, state = _read(file, changes), "changed" if old and old.passages else "new"
            if file != old:
                changes.add_file(file, replace=old is not None)
            if file.passages or state == "changed":
                counts[state if file.passages else "removed"] += 1
            total += file.passages
            skipped += [Skipped(source, file.problem)] * bool(file.problem)
        for file in known.values():
            changes.remove("passage", file.path)
            changes.remove("file", file.path)
            counts["removed"] += bool(file.passages)
        # An index is emptied when its own files have gone, but not by a mistaken path.
        if (
            index.folder
            and not total
            and (not counts["removed"] or any(map(os.path.exists, known)))
        ):
            raise nothing_to_read(paths, sorted(skipped))
    return Update(counts, total, sorted(skipped))


def _read(file: File, changes: Changes) -> File:
    pictures, count = list[int | None](), 0

    def noted(blocks: Iterable[Block]) -> Iterator[Block]:
        for block in blocks:
            if not block.text:
                pictures.append(block.page)
            yield block

    try:
        stamp = stamp_of(file.path)
        with open(file.path, "rb") as stream:
            for passage in passages(noted(read_blocks(file.path, stream))):
                changes.add_passage(file, passage)
                count += 1
        version = Version.of(file.path, stamp)
    except (InputError, OSError) as error:
        if count:
            changes.remove("passage", file.path)
        return file._replace(problem=cause_of(error))
    return file._replace(version=version, passages=count, problem=_unread(pictures))


def _unread(pages: list[int | None]) -> str:
    if not pages:
        return ""
    named = ", ".join(map(str, pages[:_PAGES_NAMED])) + ", ..." * (len(pages) > _PAGES_NAMED)
    which = f"page {named} is a picture" if len(pages) == 1 else f"pages {named} are pictures"
    return f"{which}, with no text. The other pages are searched"
