"""Word's .docx, as it reads with tracked changes accepted. Such a file has no fixed pages."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from itertools import takewhile
from typing import Any, BinaryIO

import docx
from docx.oxml import parse_xml
from docx.oxml.ns import qn
from lxml import etree

from qa_plugins.documents.blocks import LONGEST_HEADING, Block, numbered_level, table_rows
from qa_plugins.errors import InputError

MAX_UNPACKED = 500_000_000
MAX_XML = 100_000_000
_OLE = b"\xd0\xcf\x11\xe0"
_P, _TABLE, _ROW, _CELL, _TEXT, _VALUE = map(qn, ("w:p", "w:tbl", "w:tr", "w:tc", "w:t", "w:val"))
_MARKS = {qn("w:tab"): " ", qn("w:br"): "\n", qn("w:cr"): "\n", qn("w:noBreakHyphen"): "-"}
_FALLBACK = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"  # a copy
_OFF = ("0", "false", "off")
_HEADING_STYLE = re.compile(r"heading (\d)|title", re.I)
_DAMAGE = (zipfile.BadZipFile, zlib.error, etree.LxmlError, KeyError, ValueError, EOFError)


def blocks(stream: BinaryIO) -> Iterator[Block]:
    if stream.read(4) == _OLE:
        raise InputError("it is encrypted, or in Word's old format. Save it as a plain .docx")
    try:
        _check_size(zipfile.ZipFile(stream).infolist())
        document = docx.Document(stream)
        styles = {style.style_id: _level(style) for style in document.styles}
        others = [
            parse_xml(relation.target_part.blob)
            for relation in document.part.rels.values()
            if relation.reltype.endswith(("/footnotes", "/endnotes", "/header", "/footer"))
        ]
    except InputError:
        raise
    except (*_DAMAGE, AttributeError, RuntimeError, TypeError):
        raise InputError("it is damaged, or is not a Word file") from None
    yield from _flow(_as_shown(document.element), styles)
    yield from dict.fromkeys(block for part in others for block in _flow(_as_shown(part), {}))
    for link in document.element.iter(qn("w:hyperlink")):
        target = document.part.rels.get(link.get(qn("r:id")))
        if target and target.is_external and (words := _text(link)):
            address = target.target_ref.removeprefix("mailto:")
            if address.rstrip("/") not in words:
                yield Block(f"{words} ({address})", link=True)


def _check_size(members: list[zipfile.ZipInfo]) -> None:
    xml = [each for each in members if each.filename.endswith((".xml", ".rels"))]
    for kind, limit in ((members, MAX_UNPACKED), (xml, MAX_XML)):
        if sum(each.file_size for each in kind) > limit:
            raise InputError(f"it unpacks to over {limit // 10**6} MB, which is the limit")


def _level(style: Any) -> int | None:
    for _ in range(10):  # a style that is based on a heading is one
        if style is None:
            break
        if match := _HEADING_STYLE.fullmatch(style.name or ""):
            return int(match[1] or 0)
        style = getattr(style, "base_style", None)
    return None


def _as_shown(root: Any) -> Any:
    for hidden in list(root.iter(qn("w:vanish"))):
        run = hidden.getparent().getparent()
        if run is not None and run.tag == qn("w:r") and hidden.get(_VALUE) not in _OFF:
            run.clear()
    etree.strip_elements(root, qn("w:del"), qn("w:moveFrom"), qn("w:tabs"), _FALLBACK)
    return root


def _flow(parent: Any, styles: dict[str, int | None]) -> Iterator[Block]:
    for element in parent:
        if element.tag == _TABLE:
            yield from _table(element, styles)
        elif element.tag != _P:
            yield from _flow(element, styles)
        else:
            boxes = list(element.iter(qn("w:txbxContent")))
            for box in boxes:
                box.getparent().remove(box)
            contents = (_setting(element, "w:pPr", "w:pStyle") or "").startswith("TOC")
            if (text := _text(element)) and not contents:
                yield _paragraph(element, text, styles)
            for box in boxes:
                yield from _flow(box, styles)


def _paragraph(element: Any, text: str, styles: dict[str, int | None]) -> Block:
    style = _setting(element, "w:pPr", "w:pStyle") or ""
    if len(text) <= LONGEST_HEADING:
        if (level := styles.get(style)) is not None:
            return Block(text, level=level)
        if (level := numbered_level(text)) or _stands_out(element, text):
            return Block(text, level=level or 7)
    listed = _setting(element, "w:pPr", "w:numPr") is not None or style.startswith("List")
    return Block("- " * listed + text)


def _stands_out(element: Any, text: str) -> bool:
    return len(text) < 80 and text[-1] not in ".,;:" and _is_bold(element)


def _setting(element: Any, *path: str) -> str | None:
    found = element.find("/".join(map(qn, path)))
    return None if found is None else found.get(_VALUE, "")


def _is_bold(element: Any) -> bool:
    runs = [text.getparent() for text in element.iter(_TEXT) if (text.text or "").strip()]
    return all(_setting(run, "w:rPr", "w:b") not in (None, *_OFF) for run in runs)


def _text(element: Any) -> str:
    parts = (
        each.text or "" if each.tag == _TEXT else _MARKS.get(each.tag, " ")
        for each in element.iter(_TEXT, _P, *_MARKS)
    )
    lines = (" ".join(line.split()) for line in "".join(parts).split("\n"))
    return "\n".join(filter(None, lines))


def _table(table: Any, styles: dict[str, int | None]) -> Iterator[Block]:
    rows = list(table.iter(_ROW))
    nested = next(table.iterdescendants(_TABLE), None) is not None
    if nested or all(len(list(row.iter(_CELL))) < 2 for row in rows):  # it is there for layout
        yield from _flow(table, styles)
        return
    grid: list[list[str]] = [[]]
    for row in rows:
        cells = [""] * _count(_setting(row, "w:trPr", "w:gridBefore"), 0)
        for cell in row.iter(_CELL):
            text = _text(cell).replace("\n", " ")
            if _setting(cell, "w:tcPr", "w:vMerge") in ("", "continue"):
                text = "".join(grid[-1][len(cells) : len(cells) + 1])
            cells += [text] * _count(_setting(cell, "w:tcPr", "w:gridSpan"), 1)
        grid.append(cells)
    marked = takewhile(
        lambda row: _setting(row, "w:trPr", "w:tblHeader") not in (None, *_OFF), rows
    )
    header_rows = len(list(marked)) or int(_is_bold(rows[0]) and not _is_bold(table))
    yield from table_rows(grid, header_rows)


def _count(value: str | None, default: int) -> int:
    return min(int(value[:9]), 63) if value and value.isdecimal() else default  # Word's widest
