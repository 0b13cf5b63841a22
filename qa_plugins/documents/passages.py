"""Cuts a document into passages, at its headings and between its paragraphs."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, pairwise
from typing import NamedTuple

from qa_plugins.documents.blocks import LONGEST_HEADING, Block

LENGTH = 1000  # characters; a paragraph may run to half as much again before it is cut
SENTENCE_END = re.compile(
    r"[.!?](?<![ .][A-Z]\.)(?<![MD][rs]\.)[\"\u201d)]? (?![a-z\d])|[\n\u3002]"
)
_TITLE_LENGTH = 240
_CUTS = [
    re.compile(pattern, re.S)
    for pattern in (
        r".*(?:[a-z\d)\]][.!?][\"'\u201d)]?\s+(?=[^a-z])|[\u3002\uff01\uff1f\u0964])",
        r".*(?:\n|[.!?;] )",
        r".*\s",
    )
]


class Passage(NamedTuple):
    """`text` opens with the headings that it stands under, which end at `body`."""

    text: str
    body: int = 0
    pages: tuple[tuple[int, int], ...] = ()  # each stretch's first character, and its page
    links: bool = False  # it lists link targets, and is searched only for an address

    def page_at(self, offset: int) -> int | None:
        return next((page for start, page in reversed(self.pages) if start <= offset), None)


class Hit(NamedTuple):
    """A passage that was found for a question."""

    passage: Passage
    source: str
    score: float  # the log-odds that it is the one, up to a constant
    share: float  # of the question's words that it holds, from 0 to 1, by their rarity
    stale: bool  # the file has changed or gone since it was read


def sentences(text: str) -> list[tuple[int, int]]:
    return list(pairwise([0, *(end.end() for end in SENTENCE_END.finditer(text)), len(text)]))


def passages(blocks: Iterable[Block]) -> Iterator[Passage]:
    title: list[Block] = []
    for links, part in groupby(_pieces(blocks), lambda block: block.link):
        for trail, held in _sections(chain(title, part) if links else part):
            title = title or trail[:1]
            yield _passage(trail, held)


def _sections(blocks: Iterable[Block]) -> Iterator[tuple[list[Block], list[Block]]]:
    """Runs of paragraphs, each with the headings that are open there, outermost first."""
    trail: list[Block] = []
    held: list[Block] = []
    length, bare = 0, False  # whether the last heading has nothing under it yet
    for block in blocks:
        full = length + len(block.text) > LENGTH * (1.5 if block.continues else 1)
        if held and (block.level is not None or full or block.row or held[-1].row):
            lead = _lead(held, block)
            if rest := held[:-1] if lead == held[-1:] else held:
                yield trail, rest
            held, length = lead, _length(lead)
        if block.level is None:
            held.append(block)
            length, bare = length + len(block.text) + 2, False
            continue
        outer = [each for each in trail if (each.level or 0) < block.level]
        if bare and len(outer) < len(trail):
            last = trail[-1]
            both = (
                f"{last.text}\n{block.text}"  # one heading on two lines, or two names for a thing
            )
            if (last.level, last.page) == (block.level, block.page) and len(both) < LONGEST_HEADING:
                block = block._replace(text=both)
            else:
                yield trail[:-1], [last]
        elif bare and _length([*trail, block]) > _TITLE_LENGTH:  # passages will not carry them all
            yield trail[:-1], trail[-1:]
        trail, bare = [*outer, block], True
    if held or bare:
        yield (trail, held) if held else (trail[:-1], trail[-1:])


def _length(blocks: list[Block]) -> int:
    return sum(len(block.text) for block in blocks)


def _lead(held: list[Block], block: Block) -> list[Block]:
    """The line that introduces a list goes with it, and a caption with each row of its table.

    A row is a passage of its own, since a reader takes a cell from the wrong one of several.
    """
    line = held[0] if held[-1].row else held[-1]
    if line.row or len(line.text) > LONGEST_HEADING or block.level is not None:
        return []
    return [line] if block.row or line.text.endswith(":") and not held[-1].row else []


def _pieces(blocks: Iterable[Block]) -> Iterator[Block]:
    """A long paragraph comes in pieces that overlap by a sentence."""
    for block in blocks:
        text, start = block.text, 0
        while len(text) - start > 1.5 * LENGTH:
            end = _cut(text, start + LENGTH // 2, start + LENGTH)
            yield block._replace(text=text[start:end].strip(), level=None)
            block = block._replace(continues=False, level=None)
            start = _cut(text, end - LENGTH // 4, end - 20)
        if text:
            yield block._replace(text=text[start:].strip()) if start else block


def _cut(text: str, first: int, last: int) -> int:
    """The last of the best places between these two."""
    return next((found.end() for cut in _CUTS if (found := cut.match(text, first, last))), last)


def _passage(trail: list[Block], blocks: list[Block]) -> Passage:
    headings = [
        outer
        for outer, inner in zip(trail, [*trail[1:], None], strict=False)
        if not (inner and outer.level == 0 and inner.text in outer.text)  # a title, said again
    ]
    while len(headings) > 1 and _length(headings) > _TITLE_LENGTH:
        del headings[len(headings) > 2]  # the document's own title goes last
    text, body, pages = "", 0, list[tuple[int, int]]()
    for number, block in enumerate([*headings, *blocks]):
        if text:
            text += " " if block.continues and number > len(headings) else "\n\n"
        if number == len(headings):
            body = len(text)
        if block.page and not (pages and pages[-1][1] == block.page):
            pages.append((len(text), block.page))
        text += block.text
    return Passage(text, body, tuple(pages), blocks[0].link)
