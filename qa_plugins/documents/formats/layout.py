"""Paragraphs, headings and tables, from where lines of text stand on pages.

Text is taken in the order in which it was drawn, which follows columns.
"""

import re
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from qa_plugins.documents.blocks import ITEM, Block, Spelling, is_header, row_text

_ITEM = re.compile(rf"{ITEM} ")
_ENDED = re.compile(r"[.:!?][\"'\u201d\u2019)\]]*$")
_BROKEN = re.compile(r"(\w{0,40})(?:\ufffe|\xad\n|(?<=\w)-\n)\n?(?=(\w{0,40}))")
_CONTENTS = re.compile(r"(?:\. ?){8}[. ]{0,400}[\divx]+$")  # a line of the table of contents
_LONGEST_CELL = 300


class Run(NamedTuple):
    """A line, or the part of one that is in one cell. Several may be stacked into one."""

    text: str
    left: float
    bottom: float
    right: float
    top: float
    size: float
    bold: bool


def arranged(pages: Sequence[list[Run]]) -> list[Block]:
    spelling = Spelling("\n".join(run.text for runs in pages for run in runs))
    styles: Counter[tuple[float, bool]] = Counter()
    for runs in pages:
        for run in runs:
            styles[run.size, run.bold] += len(run.text)
    blocks: list[Block] = []
    header: list[Run] = []
    body, bold = max(styles, key=styles.__getitem__, default=(1.0, False))
    unfinished = None  # the place of a paragraph that may go on in the next column
    for page, runs in enumerate(_without_margins(pages), start=1):
        rows = _rows([_stacked(lines, spelling) for lines in _paragraphs(_in_order(runs))])
        for tabular, group in groupby(rows, lambda row: len(row) > 1):
            if tabular:
                lines, header = _table(list(group), header)
                blocks += [Block(line, page) for line in lines]
                continue
            for (box,) in group:
                block = Block(box.text, page, _level(box, body, bold))
                usual = abs(box.size - body) < 0.05 * body
                if block.level is not None:
                    header, unfinished = [], None
                if usual and unfinished is not None and box.text[0].islower():
                    unfinished = _continued(blocks, unfinished, block, spelling)
                else:
                    blocks.append(block)
                    unfinished = len(blocks) - 1 if usual else unfinished
                if usual and (block.level is not None or _ENDED.search(box.text[-9:])):
                    unfinished = None
    return [block._replace(text=block.text.replace("\ufffe", "-")) for block in blocks]


def _continued(blocks: list[Block], place: int, block: Block, spelling: Spelling) -> int:
    """Puts a block after the one that it continues, ahead of any footnotes. Gives its place."""
    before = blocks[place]
    if before.text.endswith(("\ufffe", "-")):  # a word stays on the page where it starts
        word, _, rest = block.text.partition(" ")
        blocks[place] = before._replace(text=_mended(f"{before.text}\n{word}", spelling))
        block = block._replace(text=rest)
    if not block.text:
        return place
    blocks.insert(place + 1, block._replace(continues=True))
    return place + 1


def _without_margins(pages: Sequence[list[Run]]) -> Iterator[list[Run]]:
    """Drops page numbers, and a running header or footer after the first time."""
    marks = [dict(_margin(runs, page)) for page, runs in enumerate(pages)]
    counts = Counter(key for page in marks for keys in page.values() for key in keys)
    seen = set()
    for runs, page in zip(pages, marks, strict=True):
        dropped = set()
        for run, keys in page.items():
            repeated = {key for key in keys if counts[key] >= max(min(len(pages), 3), 2)}
            if repeated & seen or repeated and run.text.isdigit():
                dropped.add(run)
            seen |= repeated
        yield [run for run in runs if run not in dropped and not _CONTENTS.search(run.text)]


def _margin(runs: list[Run], page: int) -> Iterator[tuple[Run, set[tuple]]]:
    """The first and last lines, with keys that are equal where only the page's number differs."""
    bands = _bands(runs)
    for band in (*bands[:1], *bands[-1:]):
        if len(band) > 3 and len(bands) > 1:  # a table's row
            continue
        for run in band:
            height, numbers = round(run.bottom), list(re.finditer(r"\d{1,6}", run.text[:200]))
            keys = {(height, run.text[: n.start()], int(n[0]) - page) for n in numbers}
            yield run, {(height, run.text), *(key for key in keys if _paged(run.text, key[1]))}


def _paged(text: str, before: str) -> bool:
    """Whether the number after `before` may be the page's, and not that of an invoice."""
    return not before or before.lower().endswith(("page ", "p. ", "- ", "| ")) or len(text) > 60


def _bands(runs: list[Run]) -> list[list[Run]]:
    """Runs that stand level with each other, from the top of the page."""
    bands: list[list[Run]] = []
    for run in sorted(runs, key=lambda run: -run.bottom):
        if bands and bands[-1][0].bottom - run.bottom < 0.4 * run.size:
            bands[-1].append(run)
        else:
            bands.append([run])
    return [sorted(band, key=lambda run: run.left) for band in bands]


def _in_order(runs: list[Run]) -> list[Run]:
    """A spreadsheet may be drawn a column at a time, and is then sorted into rows."""
    bands, places = _bands(runs), {run: place for place, run in enumerate(runs)}
    scattered = [
        band
        for band in bands
        if len(band) > 2
        and 3 * sum(run.text.count(" ") > 2 for run in band) <= len(band)
        and any(abs(places[one] - places[other]) > 8 for one, other in pairwise(band))
    ]
    tabular = len(scattered) > 2 and 3 * len(scattered) > len(bands)
    return [run for band in bands for run in band] if tabular else runs


def _paragraphs(runs: list[Run]) -> Iterator[list[Run]]:
    steps = [
        (above.bottom - run.bottom) / run.size
        for above, run in pairwise(runs)
        if run.size == above.size and 0.8 < (above.bottom - run.bottom) / run.size < 2.6
    ]
    spacing = 1.2 * (statistics.quantiles(steps)[0] if len(steps) > 3 else 1.3)
    lines: list[Run] = []
    for run in runs:
        if lines and not _follows(lines[-1], run, spacing):
            yield lines
            lines = []
        lines.append(run)
    if lines:
        yield lines


def _follows(above: Run, run: Run, spacing: float) -> bool:
    size, indent = max(run.size, above.size), run.left - above.left
    if not 0 < above.bottom - run.bottom <= spacing * size or run.left > above.right:
        return False
    if abs(indent) > 5 * size and abs(indent + run.right - above.right) > size:  # nor centred
        return False
    if run.text[0].islower() and not _ITEM.match(run.text) or above.text.endswith("\ufffe"):
        return True
    opens = _ENDED.search(above.text[-9:]) and (indent > 0.6 * size or _ITEM.match(run.text))
    return not opens and abs(run.size - above.size) < 0.12 * size and run.bold == above.bold


def _stacked(lines: list[Run], spelling: Spelling) -> Run:
    if len(lines) == 1:
        return lines[0]
    left, right = min(line.left for line in lines), max(line.right for line in lines)
    parts = [lines[0].text]
    for above, line in pairwise(lines):
        room = right - above.right > 0.55 * line.size * (len(line.text.partition(" ")[0]) + 3)
        hard = room and not line.text[0].islower() or _ITEM.match(line.text) and room
        parts += ["\n" if hard or above.text[-1] in "-\xad\ufffe" else " ", line.text]
    text = _mended("".join(parts), spelling)
    return lines[-1]._replace(text=text, left=left, right=right, top=lines[0].top)


def _mended(text: str, spelling: Spelling) -> str:
    if not any(mark in text for mark in ("\ufffe", "-\n", "\xad\n")):
        return text
    return _BROKEN.sub(lambda cut: cut[1] + spelling.joint(cut[1], cut[2]), text)


def _rows(boxes: list[Run]) -> list[list[Run]]:
    """Short boxes side by side are a row of cells."""
    rows: list[list[Run]] = []
    for box in boxes:
        last = rows[-1][-1] if rows else box
        beside = box.left > last.right and min(box.top, last.top) > max(box.bottom, last.bottom)
        if rows and beside and max(len(box.text), len(last.text)) <= _LONGEST_CELL:
            rows[-1].append(box)
        else:
            rows.append([box])
    return rows


def _table(rows: list[list[Run]], header: list[Run]) -> tuple[list[str], list[Run]]:
    """Lines for these rows, and their header, which a table on the page before may have given."""
    names = _cells(rows[0])
    marked = all(cell.bold for cell in rows[0]) and not all(cell.bold for cell in rows[-1])
    labelled = len(rows) > 1 and (marked or len(names) > 2 and is_header(names))
    if labelled and not (header and not marked and len(_columns(rows[0], header)) == len(names)):
        header, rows = rows[0], rows[1:]
    lines = []
    for row in rows:
        columns = _columns(row, header)
        if len(columns) < max(len(row) - 1, 2):
            lines.append(row_text(_cells(row)))
        else:
            lines.append(row_text(_cells(row), [_name(cell, header) for cell in row]))
    return lines, header


def _cells(row: list[Run]) -> list[str]:
    return [cell.text.replace("\n", " ") for cell in row]


def _name(cell: Run, header: list[Run]) -> str:
    def overlap(column: Run) -> float:
        return min(cell.right, column.right) - max(cell.left, column.left)

    nearest = max(header, key=overlap)
    return _cells([nearest])[0] if overlap(nearest) > -5 * cell.size else ""


def _columns(row: list[Run], header: list[Run]) -> set[str]:
    return {_name(cell, header) for cell in row} - {""} if header else set()


def _level(box: Run, body: float, bold_body: bool) -> float | None:
    """Larger type is a higher heading."""
    larger, bold = box.size > 1.12 * body, box.bold and not bold_body and box.size > 0.85 * body
    plain = len(box.text) > 120 or box.text[-1] in ".,;" or not re.search(r"[^\W\d]{2}", box.text)
    return -box.size if (larger or bold) and not plain else None
