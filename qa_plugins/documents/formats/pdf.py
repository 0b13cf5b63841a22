"""PDF. PDFium says where each word is; `layout` finds the paragraphs, headings and tables."""

import ctypes
import math
import re
import statistics
import threading
from collections.abc import Iterator
from contextlib import closing
from typing import Any, BinaryIO

import pypdfium2
from pypdfium2 import raw

from qa_plugins.documents.blocks import ITEM, Block
from qa_plugins.documents.formats.layout import arranged
from qa_plugins.documents.formats.runs import Run
from qa_plugins.errors import InputError

MAX_PAGES = 20_000
_LOCK = threading.Lock()  # PDFium is not thread-safe, even across documents
_WORD = re.compile(r"[^\s\0\ufffe]+\ufffe?")  # U+FFFE is a hyphen at a line's end
_ANY = re.compile(".")
_MARKER = re.compile(rf"{ITEM}|[A-Z\d]{{1,2}}(?:\.\d+)+\.?|[^\w\s]")
_BOLD = re.compile(rb"bold|black|heavy|demi|-medi$|(?:CM|SF)BX", re.I)
_CELL_GAP = 1.1  # in heights of a line

Word = re.Match[str]
Box = tuple[float, float, float, float]  # left, bottom, right, top


def blocks(stream: BinaryIO) -> Iterator[Block]:
    data = stream.read()
    try:
        with _LOCK, closing(pypdfium2.PdfDocument(data)) as document:
            if len(document) > MAX_PAGES:
                raise InputError(f"it has {len(document):,} pages; the limit is {MAX_PAGES:,}")
            pages = [_page(document, number) for number in range(len(document))]
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise InputError("it is encrypted, and needs a password") from None
        raise InputError("it is damaged, or is not a PDF") from None
    yield from arranged([runs or [] for runs in pages])
    yield from (Block("", number) for number, runs in enumerate(pages, start=1) if runs is None)


def _page(document: Any, number: int) -> list[Run] | None:
    """None for a page that is drawn, but holds no text."""
    with closing(document[number]) as page, closing(page.get_textpage()) as characters:
        text, count = characters.get_text_range(), characters.count_chars()
        if len(text) != count:  # then its offsets are not PDFium's
            codes = (raw.FPDFText_GetUnicode(characters, index) for index in range(count))
            text = "".join("\ufffe" if code == 2 else chr(min(code, 0x10FFFF)) for code in codes)
        if not text.strip():
            return None if raw.FPDFPage_CountObjects(page) else []
        return list(_runs(characters.raw, text))


def _runs(characters: Any, text: str) -> Iterator[Run]:
    """Words that stand close together. PDFium's own lines break at superscripts."""
    words: list[str] = []
    first = last = 0
    left = bottom = right = top = 0.0
    found = list(_WORD.finditer(text))
    turns = statistics.mode([_turns(characters, word.start()) for word in found[::10]] or [0])
    for word, box in _boxes(characters, found, turns):
        height = max(top - bottom, box[3] - box[1])
        level = min(top, box[3]) - max(bottom, box[1]) > 0.4 * min(top - bottom, box[3] - box[1])
        reach = 4 if len(words) == 1 and _MARKER.fullmatch(words[0]) else _CELL_GAP
        if words and level and max(box[0] - right, left - box[2]) < reach * height:
            words.append(
                " " * (box[0] - right > 0.1 * height or word[0][0] not in ",.;:)]") + word[0]
            )
            left, right = min(left, box[0]), max(right, box[2])
            if box[3] - box[1] > 1.2 * (top - bottom):  # it began with a footnote's mark
                bottom, top, first = box[1], box[3], word.start()
        else:
            if words:
                yield _run(characters, words, (left, bottom, right, top), first, last, turns)
            words, first, (left, bottom, right, top) = [word[0]], word.start(), box
        last = word.start()
    if words:
        yield _run(characters, words, (left, bottom, right, top), first, last, turns)


def _turns(characters: Any, index: int) -> int:
    angle = raw.FPDFText_GetCharAngle(characters, index)
    return round(angle / (math.pi / 2)) % 4 if math.isfinite(angle) else 0


def _boxes(characters: Any, words: list[Word], turns: int) -> Iterator[tuple[Word, Box]]:
    """Boxes are turned so that most of the page's text runs from left to right."""
    one, other = raw.FS_RECTF(), raw.FS_RECTF()
    for word in words:
        raw.FPDFText_GetLooseCharBox(characters, word.start(), one)
        raw.FPDFText_GetLooseCharBox(characters, word.end() - 1, other)
        box = (
            min(one.left, other.left),
            min(one.bottom, other.bottom),
            max(one.right, other.right),
            max(one.top, other.top),
        )
        for _ in range(turns):
            box = -box[3], box[0], -box[1], box[2]
        drift = one.left - other.left if turns % 2 else one.bottom - other.bottom
        stacked = abs(drift) > 0.45 * (box[3] - box[1]) and len(word[0]) > 1 and word[0].isascii()
        if stacked and _turns(characters, word.start()) == turns:  # a column of single digits
            yield from _boxes(characters, list(_ANY.finditer(word.string, *word.span())), turns)
        elif math.isfinite(sum(box)):
            yield word, box


def _run(characters: Any, words: list[str], box: Box, first: int, last: int, turns: int) -> Run:
    matrix, name, sizes, bold = raw.FS_MATRIX(), ctypes.create_string_buffer(128), [], True
    for index in {first, last}:
        raw.FPDFText_GetMatrix(characters, index, matrix)
        scale = math.hypot(matrix.c, matrix.d)
        sizes.append(abs(raw.FPDFText_GetFontSize(characters, index)) * scale)
        named = raw.FPDFText_GetFontInfo(characters, index, name, len(name), None)
        bold = bold and bool(named and _BOLD.search(name.value))
    text = "".join(words).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    sideways = _turns(characters, first) != turns  # a stamp in the margin, which is no heading
    size = round(max(sizes), 1) if math.isfinite(sum(sizes)) and not sideways else 1.0
    return Run(text, *box, max(size, 1.0), bold)
