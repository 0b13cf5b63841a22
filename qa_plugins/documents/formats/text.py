"""Plain text, read a piece at a time."""

import io
import json
import re
from collections.abc import Iterator
from typing import BinaryIO

from qa_plugins.documents.blocks import ITEM, Block, Spelling, numbered_level
from qa_plugins.errors import InputError

_PIECE = 1_000_000  # characters
_COLOUR = re.compile(r"\x1b\[[\d;]{0,30}m")  # in a terminal's output that was saved
_GAP = re.compile(r"\n(?:[ \t\f]*+\n)++")
_BROKEN = re.compile(r"-(?<=[^\W_]-)[ \t]*+\n[ \t]*+(?=(\w{1,40}))")
_WORD = re.compile(r"\w*")
# A line runs on if it is full and ends no sentence, unless an item or a label follows.
_WRAPPED = re.compile(
    rf"\n(?<=[^\n]{{29}}[^\n.:;!?|]\n)[ \t]*+(?!{ITEM}\s|[A-Z][\w -]{{0,30}}:\s|[|>#$])"
)
_RULE = r"([-=~^*#+\"'`])\{}{{2,}}+"
_UNDERLINED = re.compile(
    rf"(?:{_RULE.format(1)}\n)?[ \t]*(\w[^\n]{{0,100}})\n{_RULE.format(3)}[ \t]*(?:\n|$)"
)
_HASHED = re.compile(r"(#{1,6}) ([^\n]{1,100})")


def decoded(stream: BinaryIO) -> Iterator[str]:
    """Pieces that end between paragraphs, where there are any."""
    encoding = json.detect_encoding(stream.read(4))
    stream.seek(0)
    text, rest = io.TextIOWrapper(stream, encoding), ""
    try:
        while piece := text.read(_PIECE):
            if "\0" in piece:
                raise InputError("it is not text")
            whole = _COLOUR.sub("", rest + piece)
            cuts = (whole.rfind(gap, _PIECE // 2) for gap in ("\n\n", "\n", " "))
            cut = next((cut for cut in cuts if cut > 0), len(whole))
            yield whole[:cut]
            rest = whole[cut:]
    except UnicodeError:
        raise InputError("it is not UTF-8 text. Save it again as UTF-8") from None
    yield rest


def blocks(stream: BinaryIO) -> Iterator[Block]:
    rules: dict[str, int] = {}  # each style of underline is a level, in the order met
    for piece in decoded(stream):
        if " \n" in piece:
            piece = "\n".join(line.rstrip(" ") for line in piece.split("\n"))
        for paragraph in _GAP.split(_mended(piece)):
            paragraph = paragraph.strip()
            if "\n" in paragraph and (title := _UNDERLINED.match(paragraph)):
                level = rules.setdefault(f"{title[1]}{title[3]}", len(rules) + 1)
                yield Block(title[2].strip(), level=level)
                paragraph = paragraph[title.end() :].strip()
            if title := _HASHED.fullmatch(paragraph):
                yield Block(title[2], level=len(title[1]))
            elif paragraph:
                yield Block(_WRAPPED.sub(" ", paragraph), level=numbered_level(paragraph))


def _mended(text: str) -> str:
    spelling = Spelling(text)

    def joint(broken: re.Match[str]) -> str:
        backwards = text[max(broken.start() - 40, 0) : broken.start()][::-1]
        return spelling.joint(_WORD.findall(backwards)[0][::-1], broken[1])

    return _BROKEN.sub(joint, text)
