"""Cuts a document into passages, at its headings and between its paragraphs."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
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
    trail: list[Block] = []  # the open headings, outermost first
    bare: list[Block] = []  # headings that were closed with nothing under them
    held: list[Block] = []
    length, used = 0, True
    for block in _pieces(blocks):
        full = length + len(block.text) > LENGTH * (1.5 if block.continues else 1)
        if held and (block.level is not None or block.link != held[0].link or full):
            # A line that introduces a list goes with the list.
            lead = [held.pop()] if full and len(held) > 1 and _introduces(held[-1], block) else []
            yield _passage(trail, held)
            held, length = lead, sum(len(each.text) for each in lead)
        if block.level is None:
            if block.link:
                trail = trail[:1]
            held += [*bare, block]
            bare, used, length = [], True, length + len(block.text) + 2
            continue
        while trail and (trail[-1].level or 0) >= block.level:
            closed = trail.pop()
            bare, used = bare + [closed] * (not used), True
        if sum(len(each.text) for each in bare) > LONGEST_HEADING:
            yield _passage(trail, bare)
            bare = []
        trail, used = [*trail, block], False
    if held or bare or not used:
        yield _passage(trail, held + bare)


def _introduces(last: Block, block: Block) -> bool:
    return last.text.endswith(":") and len(last.text) < 300 and block.level is None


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
    while len(headings) > 1 and sum(len(each.text) for each in headings) > _TITLE_LENGTH:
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
    return Passage(text, body, tuple(pages), bool(blocks) and blocks[-1].link)
