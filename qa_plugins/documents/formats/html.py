"""HTML. Nothing in it is run, and nothing that it names is fetched."""

import json
import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Any, BinaryIO

from lxml import etree

from qa_plugins.documents.blocks import LONGEST_HEADING, Block, row_block, table_rows
from qa_plugins.errors import InputError

_UNSEEN = "script style template noscript nav svg iframe object select button title del rt"
_HIDDEN = etree.XPath(
    "//@hidden | //@aria-hidden[. = 'true'] | //@role[. = 'navigation' or . = 'search']"
    " | //@class[. = 'toc'] | //@style[contains(translate(., ' ', ''), 'display:none')]"
)
_INLINE = "a b i u em strong code span tt kbd var samp font abbr small sub mark cite q wbr img"
_LEVELS = {f"h{level}": level for level in range(1, 7)} | {"dt": 7, "summary": 7, "caption": 7}
_BOXES = """p div li ul ol dl dd pre table tr td th blockquote section article aside main header
footer address figure figcaption details form fieldset legend center hr body"""
_BREAKING = {*_LEVELS, *_BOXES.split()}
_LINE = "\u2028"  # stands for <br> while white space is collapsed
_ADDRESS = re.compile(r"(?:https?|ftp)://\S{1,300}|(?:mailto|tel):([^?\s]{1,300})\S*")
_WIDEST = 100  # columns, or rows, that one cell may cover
_MOST_CELLS = 5_000_000


def blocks(stream: BinaryIO) -> Iterator[Block]:
    data = stream.read()
    try:
        return blocks_of(data.decode(json.detect_encoding(data)).encode(), "utf-8")
    except UnicodeError:
        return blocks_of(data, None)  # in the encoding that it declares


def blocks_of(data: bytes, encoding: str | None) -> Iterator[Block]:
    if b"\0" in data[:1000]:
        raise InputError("it is not text")
    parser = etree.HTMLParser(
        encoding=encoding, remove_comments=True, remove_pis=True, huge_tree=True, collect_ids=False
    )
    root = etree.fromstring(data, parser) if data.strip() else None
    if fatal := parser.error_log.filter_from_fatals():
        raise InputError(f"it is damaged ({fatal[0].message.split(',')[0].strip()})")
    if root is None:
        return
    if title := _tidy(root.findtext("head/title") or ""):
        yield Block(title[:LONGEST_HEADING], level=0)
    _clear_unseen(root)
    links = list(_links(root))
    etree.strip_tags(root, *_INLINE.split())
    yield from _flow(root)
    yield from links


def _clear_unseen(root: Any) -> None:
    for attribute in _HIDDEN(root):
        if attribute.getparent().tag not in ("html", "body"):  # which a script would show
            attribute.getparent().tag = "template"
    for element in list(root.iter("a", "br", "sup")):
        if element.tag == "br":
            element.text = _LINE
        elif element.tag == "sup":  # 10<sup>2</sup> is not 102
            element.text = re.sub(r"^(?=[-\u2212]?\d+$)", "^", element.text or "")
        elif element.text in ("#", "\u00b6", "\u00a7", "\uf0c1", "\u200b"):  # beside a heading
            element.text = ""
        elif _is_contents_entry(element):
            element.tag = "template"
    etree.strip_elements(root, *_UNSEEN.split(), with_tail=False)


def _is_contents_entry(link: Any) -> bool:
    """It has a section's words without its facts, and would be found in its place."""
    target, item = link.get("href", ""), link.getparent()
    if "#" not in target or "//" in target or (link.tail or "").strip():
        return False
    item = item.getparent() if item.tag == "span" and not (item.tail or "").strip() else item
    first = link.getprevious() is None and not (item.text or "").strip()
    last = link.getnext() is None or link.getnext().tag in ("ul", "ol")
    return first and last and item.tag == "li"


def _links(root: Any) -> Iterator[Block]:
    seen = set()
    for link in root.iter("a"):
        if not (match := _ADDRESS.fullmatch(link.get("href", ""))) or match[0] in seen:
            continue
        address, words = match[1] or match[0], _text(link)
        if words and address.rstrip("/") not in words:
            seen.add(match[0])
            before = (
                link.getparent().text if link.getprevious() is None else link.getprevious().tail
            )
            lead = _tidy((before or "")[-100:] + words[:LONGEST_HEADING]).rpartition(". ")[2]
            yield Block(f"{lead} ({address})", link=True)


def _flow(root: Any) -> Iterator[Block]:
    parts: list[str] = []
    marker, level, counts = "", None, [0]
    walk = etree.iterwalk(root, events=("start", "end"))
    for event, element in walk:
        tag, opens = element.tag, event == "start"
        if tag in _BREAKING:
            if parts and (text := _tidy("".join(parts))):
                heading = level if len(text) <= LONGEST_HEADING else None
                yield Block(text if heading else marker + text, level=heading)
                marker = ""
            parts = []
            if tag in _LEVELS:
                level = _LEVELS[tag] if opens else None
            elif tag == "li":
                counts[-1] += opens
                numbered = element.getparent().tag == "ol"
                marker = (f"{counts[-1]}. " if numbered else "- ") * opens
            elif tag in ("ol", "ul"):
                start = element.get("start", "")[:9]
                counts = (
                    [*counts, int(start) - 1 if start.isdecimal() else 0] if opens else counts[:-1]
                )
            elif opens and (tag == "pre" or tag == "table" and _holds_data(element)):
                yield from _preformatted(element) if tag == "pre" else _table(element)
                walk.skip_subtree()
                continue
        if text := element.text if opens else element.tail:
            parts.append(text)


def _tidy(text: str) -> str:
    if text.isprintable() and "  " not in text:
        return text.strip()
    if _LINE in text:
        return "\n".join(filter(None, map(_tidy, text.split(_LINE))))
    return " ".join(text.split())


def _text(element: Any) -> str:
    if not len(element):
        return _tidy(element.text or "")
    for inner in element.iterdescendants(*_BREAKING):
        inner.text, inner.tail = f" {inner.text or ''}", f" {inner.tail or ''}"
    return " ".join("".join(element.itertext()).split())


def _preformatted(element: Any) -> Iterator[Block]:
    paragraphs = "".join(element.itertext()).replace(_LINE, "\n").split("\n\n")
    return (Block(paragraph.strip()) for paragraph in paragraphs if paragraph.strip())


def _holds_data(table: Any) -> bool:
    """Old pages use tables for their layout."""
    inside = table.iterdescendants("table", "h1", "h2", "h3", "h4")
    return next(inside, None) is None and table.get("role") != "presentation"


def _table(table: Any) -> Iterator[Block]:
    if (caption := table.find("caption")) is not None and _text(caption):
        yield Block(_text(caption))
    rows = list(table.iter("tr"))
    if not rows:
        yield from (Block(text) for text in [_text(table)] if text)
    header_rows = len(list(takewhile(_names_columns, rows)))
    named_rows = len(rows) > 1 and all(row.find("th") is not None for row in rows)
    if named_rows and not header_rows:
        yield from (row_block(cells) for cells in _grid(rows) if any(cells))
    else:
        yield from table_rows(_grid(rows), header_rows)


def _names_columns(row: Any) -> bool:
    data = [cell for cell in row.iterchildren("td") if _text(cell)]
    return row.getparent().tag == "thead" or not data and row.find("th") is not None


def _grid(rows: list[Any]) -> list[list[str]]:
    grid: list[dict[int, str]] = [{} for _ in rows]
    filled = 0
    for number, row in enumerate(rows):
        column = 0
        for cell in row.iterchildren("td", "th"):
            while column in grid[number]:
                column += 1
            text, width = _text(cell), _span(cell, "colspan")
            for below in grid[number : number + _span(cell, "rowspan")]:
                below |= dict.fromkeys(range(column, column + width), text)
                filled += width * (1 + len(text) // 100)
            if filled > _MOST_CELLS:
                raise InputError(f"a table has over {_MOST_CELLS:,} cells, which is the limit")
    return [[row.get(column, "") for column in range(max(row, default=-1) + 1)] for row in grid]


def _span(cell: Any, name: str) -> int:
    value = cell.get(name, "").strip()[:9]
    return min(max(int(value), 1), _WIDEST) if value.isdecimal() else 1
