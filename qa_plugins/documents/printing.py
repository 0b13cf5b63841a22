"""A document's text and its name, made safe for a terminal."""

import re

# JSON allows most of these raw, but terminals obey them, and readers of lines break at some.
CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """One line, which cannot move the cursor or turn the text around."""
    return CONTROL.sub("\ufffd", re.sub(r"\s+", " ", text))
