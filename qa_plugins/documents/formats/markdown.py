"""Markdown, by way of HTML, since it may hold any."""

import re
from collections.abc import Iterator
from typing import BinaryIO

import pyromark

from qa_plugins.documents.blocks import Block
from qa_plugins.documents.formats import html
from qa_plugins.documents.formats.text import decoded

_OPTIONS = (
    pyromark.Options.ENABLE_TABLES
    | pyromark.Options.ENABLE_FOOTNOTES
    | pyromark.Options.ENABLE_STRIKETHROUGH
    | pyromark.Options.ENABLE_HEADING_ATTRIBUTES
    | pyromark.Options.ENABLE_GFM
    | pyromark.Options.ENABLE_DEFINITION_LIST
)
# pulldown-cmark's own option would also drop any later text between two rules.
_FRONT_MATTER = re.compile(r"(---|\+\+\+) *\n(?=[\w-]+ ?[:=])(.{0,5000}?\n)\1 *\n", re.S)
_BARE_TAG = re.compile(r"<([A-Za-z][\w-]{0,40})>")
_CLOSING = re.compile(r"</([\w-]{1,41})>")
_NEVER_CLOSED = ("br", "BR", "hr", "wbr", "p", "li", "tr", "td", "th")
_TITLE = re.compile(r"^title ?[:=] *[\"']?(.+?)[\"']? *$", re.M)


def blocks(stream: BinaryIO) -> Iterator[Block]:
    text = "".join(decoded(stream))
    if front := _FRONT_MATTER.match(text):
        yield from (Block(title, level=0) for title in _TITLE.findall(front[2])[:1])
        text = text[front.end() :]
    page = pyromark.html(text, options=_OPTIONS)
    if "<" in text:
        page = _with_placeholders(page)
    yield from html.blocks_of(page.encode(), "utf-8")


def _with_placeholders(page: str) -> str:
    """In `git show <object>`, the tag is a word. As HTML it would hide the rest of the file."""
    tags = {*_CLOSING.findall(page), *_NEVER_CLOSED}
    return _BARE_TAG.sub(lambda tag: tag[0] if tag[1] in tags else f"&lt;{tag[1]}&gt;", page)
