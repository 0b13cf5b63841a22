"""A text file's lines, and the limits on them."""

import io
import itertools
import json
import re
from collections.abc import Iterator

from qa_plugins.errors import MAX_ROW_CHARACTERS, InputError

NOT_UTF8 = "the text is not UTF-8. Save the file again as UTF-8 (in Excel: CSV UTF-8)"
LARGE = 2_000_000  # characters; JSON of this length is looked over before it is parsed
_UNDECODED = re.compile("[\udc80-\udcff]")  # what `surrogateescape` makes of a stray byte
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.S)


def lines_of(stream: io.BufferedReader, name: str) -> Iterator[str]:
    encoding = json.detect_encoding(stream.peek(4)[:4])
    text = io.TextIOWrapper(stream, encoding, "surrogateescape", newline="")
    for number in itertools.count(1):
        try:
            line = text.readline(LARGE)
            if len(line) == LARGE and not line.endswith("\n"):
                refuse_clutter(line, f"{name}, line {number}")
                line += text.readline(MAX_ROW_CHARACTERS)
        except UnicodeError as error:
            raise InputError(f"{name}: {NOT_UTF8}") from error
        if not line:
            return
        if len(line) > MAX_ROW_CHARACTERS:
            raise InputError(
                f"{name}, line {number}: longer than {MAX_ROW_CHARACTERS:,} characters"
            )
        yield line.removeprefix("\ufeff")  # files joined end to end keep their byte-order marks


def undecoded(text: str) -> bool:
    return not text.isascii() and _UNDECODED.search(text) is not None


def refuse_clutter(text: str, place: str) -> None:
    """Parsing `[],[],...` takes twenty times its length in memory. Questions are never so dense."""

    def is_dense(part: str) -> bool:
        return part.count(",") + 2 * (part.count("[") + part.count("{")) > 0.36 * len(text)

    if len(text) < LARGE or not re.match(r"\s*[\[{]", text) or not is_dense(text):
        return
    if text.count('"') > LARGE or is_dense(_STRING.sub("", text)):  # not merely inside a passage
        raise InputError(f"{place}: this JSON is mostly brackets and commas, not questions")
