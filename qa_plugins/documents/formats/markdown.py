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
_FRONT_MATTER = re.compile(r"(---|\+\+\+)\n(?=[\w-]+ ?[:=])(.{0,5000}?\n)\1\n", re.S)
_TITLE = re.compile(r"^title ?[:=] *[\"']?(.+?)[\"']?$", re.M)


def blocks(stream: BinaryIO) -> Iterator[Block]:
    text = "".join(decoded(stream))
    if front := _FRONT_MATTER.match(text):
        yield from (Block(title, level=0) for title in _TITLE.findall(front[2])[:1])
        text = text[front.end() :]
    yield from html.blocks_of(pyromark.html(text, options=_OPTIONS).encode(), "utf-8")
