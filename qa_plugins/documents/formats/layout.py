"""Paragraphs, headings and tables, from where lines of text stand on pages.

Text is taken in the order in which it was drawn, which follows columns.
"""

import re
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from qa_plugins.documents.blocks import ITEM, Block, Spelling, has_header, row_block
from qa_plugins.documents.formats.runs import Run, beside, tidied

_ITEM = re.compile(rf"{ITEM} ")
_ENDED = re.compile(r"[.:!?][\"'\u201d\u2019)\]]*$")
_BROKEN = re.compile(r"(\w{0,40})(?:\ufffe|\xad\n|(?<=\w)-\n)\n?(?=(\w{0,40}))")
# An address, a path, an option or a code that is broken at a line's end
_RUNS_ON = re.compile(r"(?:://|\w[@_\u2013]| --)\n\w|\w/\n[\w-]+[./]\w")
_LONGEST_CELL = 300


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
    for page, runs in enumerate(tidied(pages), start=1):
        rows = _rows([_stacked(lines, spelling) for lines in _paragraphs(runs)])
        for tabular, group in groupby(rows, lambda row: len(row) > 1):
            if tabular:
                cells, header = _table(list(group), header)
                blocks += [row_block(_cells(row), _names(row, header), page) for row in cells]
                continue
            for (box,) in group:
                block = Block(box.text, page, _level(box, body, bold))
                usual = abs(box.size - body) < 0.05 * body
                if block.level is not None or len(box.text) > _LONGEST_CELL:
                    header = []
                if usual and unfinished is not None and box.text[0].islower() and not block.level:
                    unfinished = _continued(blocks, unfinished, block, spelling)
                else:
                    blocks.append(block)
                    unfinished = len(blocks) - 1 if usual else unfinished
                if block.level is not None or usual and _ENDED.search(box.text[-9:]):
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


def _paragraphs(runs: list[Run]) -> Iterator[list[Run]]:
    steps = [
        (above.bottom - run.bottom) / run.size
        for above, run in pairwise(runs)
        if run.size == above.size and 0.8 < (above.bottom - run.bottom) / run.size < 2.6
    ]
    spacing = 1.2 * (statistics.quantiles(steps)[0] if len(steps) > 3 else 1.3)
    lines: list[Run] = []
    for run, after in zip(runs, [*runs[1:], None], strict=False):
        above = lines[-1] if lines else run
        wide = after and (above.right > after.left or above.text[-1] == ":")
        opens_row = wide and after and beside(run, after)
        if lines and (opens_row or not _follows(above, run, spacing)):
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
        return abs(run.size - above.size) < 0.25 * size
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
        joint = "\n" if hard or above.text[-1] in "-\xad\ufffe" else " "
        runs_on = _RUNS_ON.search(f"{above.text[-3:]}\n{line.text[:40]}")
        parts += ["" if runs_on else joint, line.text]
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
        short = max(len(box.text), len(last.text)) <= _LONGEST_CELL
        tall = all(each.top - each.bottom > 1.8 * each.size for each in (last, box))
        if rows and beside(last, box) and short and not (tall and box.text[0].islower()):
            rows[-1].append(box)
        else:
            rows.append([box])
    return rows


def _table(rows: list[list[Run]], header: list[Run]) -> tuple[list[list[Run]], list[Run]]:
    """The rows under the header, and the header, which a table before them may have given."""
    first, cells = rows[0], list(map(_cells, rows))
    marked = all(cell.bold for cell in first) and not all(cell.bold for cell in rows[-1])
    goes_on = len(first) == len(header) and _names(first, header)
    repeated = cells[0] == _cells(header)
    if len(rows) > 1 and (marked or repeated or has_header(cells) and not goes_on):
        return rows[1:], first
    return rows, header


def _cells(row: list[Run]) -> list[str]:
    return [cell.text.replace("\n", " ") for cell in row]


def _names(row: list[Run], header: list[Run]) -> list[str]:
    """The header over each cell, or nothing at all if the row does not fit under it."""
    names, under = _cells(header), [[_overlap(cell, top) for top in header] for cell in row]
    places = [each.index(max(each)) if max(each, default=0) > 0 else None for each in under]
    found = [place for place in places if place is not None]
    if len(row) == len(header) and found and all(p in (None, n) for n, p in enumerate(places)):
        return names
    if len(set(found)) < max(len(found), len(row) - 1, 2):
        return []
    return ["" if place is None else names[place] for place in places]


def _overlap(one: Run, other: Run) -> float:
    return min(one.right, other.right) - max(one.left, other.left)


def _level(box: Run, body: float, bold_body: bool) -> float | None:
    """Larger type is a higher heading."""
    larger, bold = box.size > 1.12 * body, box.bold and not bold_body and box.size > 0.85 * body
    plain = len(box.text) > 120 or box.text[-1] in ".,;:" or not re.search(r"[^\W\d]{2}", box.text)
    return -box.size if (larger or bold) and not plain else None
